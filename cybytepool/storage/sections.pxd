# An object is stored as a list of numbers and a list of sections. A Target takes them in order.

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport Memory
from cybytepool.storage.mapped cimport MappedFile


cdef enum:
    SECTION_SLACK = 32  # bytes that can be read past the end of any section

cdef struct Sink:  # where a long output goes: a buffer, and what to do when that is full
    uint8_t* start
    uint8_t* next
    uint8_t* limit
    int64_t passed                                # bytes before `start`
    int (*make_room)(Sink* sink) except -1 nogil  # by emptying the buffer, or enlarging it
    void* owner
    bint is_fixed                                 # so make_room can only raise

cdef class Target:  # in memory
    cdef readonly list numbers
    cdef readonly list sections
    cdef Sink sink
    cdef bint is_file

    cdef Sink* begin(self, int64_t size) except NULL  # a section, of about this size
    cdef int end(self) except -1
    cdef int add(self, const void* data, int64_t size) except -1

cdef Memory new_section(int64_t size)
cdef int sink_write(Sink* sink, const void* data, int64_t size) except -1 nogil


cdef inline int64_t sink_size(const Sink* sink) noexcept nogil:
    return sink.passed + (sink.next - sink.start)


cdef inline int sink_put(Sink* sink, const uint8_t* data, int64_t size) except -1 nogil:
    """sink_write, for what is mostly short. Sixteen bytes can be read at `data`."""
    if unlikely(size > 16 or sink.limit - sink.next < 16):
        return sink_write(sink, data, size)
    memcpy(sink.next, data, 16)
    sink.next += size


# What a Target was given, to be taken back in the same order. None of it is trusted.
@cython.final
cdef class Source:
    cdef readonly list numbers
    cdef readonly list sections
    cdef bint is_file     # so it has what a pickle leaves out
    cdef MappedFile file  # or None
    cdef list unchecked   # its sections that were taken, and are to be checked whole

    cdef int64_t number(self, int64_t least, int64_t most) except? -1
    cdef Memory section(self, int64_t size=*)
    cdef int check_sections(self) except -1
