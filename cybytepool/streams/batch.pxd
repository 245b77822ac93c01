# Writing to many streams in one call, which hides the wait for memory.

from libc.stdint cimport int64_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.inputs.strings cimport Strings
from cybytepool.structs cimport Streams


cdef struct Batch:  # value or record i goes to stream ids[i]
    const Integers* ids
    const Integers* values  # Exactly one of these two is set.
    const Strings* records

# It goes on from record `written[0]`. Bad input is refused before anything is written. If it fails
# later, the first `written[0]` records are stored whole and the others not at all.
cdef int write_batch(Streams* streams, const Batch* batch, int64_t* written) except -1 nogil

# The same for a batch that is known to be sound.
cdef int write_checked(Streams* streams, const Batch* batch, int64_t* written) except -1 nogil

# Append stream i of `other` to stream i, or to ids[i] unless `ids` is NULL: all, or none.
cdef int merge_streams(Streams* streams, const Streams* other, const Integers* ids) except -1 nogil
