# Writing a step of a batch: up to LOAD_STEP vints or records, each whole or not at all.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.runtime.machine cimport Span
from cybytepool.structs cimport Streams


cdef struct Writes:
    const Integers* ids
    const Integers* values  # of vints
    int64_t start           # in those two
    int64_t count
    const Span* records     # unless NULL, these are written instead of the values
    # Set only under an Undo. It gets what each write's cursor was or, if it is put off, its size.
    uint64_t* before

# It adds one to `done[0]` for each write that is made.
cdef int write_step(Streams* streams, Writes step, int64_t* done) except -1 nogil


cdef inline uint32_t highest_id(const uint32_t* ids, int64_t count) noexcept nogil:
    cdef uint32_t top = 0
    cdef int64_t i
    for i in range(count):
        top = max(top, ids[i])
    return top
