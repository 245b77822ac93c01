# Reading streams out whole. `offsets` has room for one item more than there are streams.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.storage.runs cimport OwnedRuns
from cybytepool.storage.sections cimport Source, Target
from cybytepool.streams.gather cimport Selection
from cybytepool.structs cimport Output, Streams

# All streams. `data` has room for streams_num_bytes, and `values` for count_all_vints.
cdef int export_all(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil
cdef int64_t count_all_vints(const Streams* streams) except -1 nogil
cdef int export_all_vints(const Streams* streams, int64_t* offsets, Output* values) except -1 nogil

# Decode `count` of a selection's streams. `ends`, unless NULL, gets the values up to each one's.
cdef int gather_vints(
    const Selection* selection, int64_t start, int64_t count, int64_t* ends, Output* values
) except -1 nogil

cdef int64_t take_vints(  # returns how many there are
    const Streams* streams, Integers ids, int64_t* offsets, Output* values
) except -1 nogil

# As (offsets, array). `ids` is NULL for all.
cdef tuple export_bytes(const Streams* streams, const Integers* ids)
cdef tuple export_vints(const Streams* streams, const Integers* ids, object dtype, Output out)

cdef Output output_of(object dtype)  # its width and limit, with no room yet
cdef object decode_vints(
    const uint8_t* data, int64_t* offsets, int64_t count, int64_t first, object dtype, Output out
)


# Streams as runs, and how much of those was written as vints. docs/files.md has the format.
cdef int store_streams(Target target, const Streams* streams) except -1

# These give the streams runs, and return what keeps those valid.
cdef OwnedRuns open_streams(Source source, Streams* streams)
cdef OwnedRuns compact_streams(Streams* streams)
