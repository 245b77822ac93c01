# Where a long output goes: a buffer, and what to do when that is full.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.mapped cimport Mapped


cdef struct Sink:
    uint8_t* start
    uint8_t* next
    uint8_t* limit
    int64_t passed                                 # bytes before `start`
    int (*make_room)(Sink* sink) except -1 nogil   # by emptying the buffer, or enlarging it
    void* owner                                    # NULL if it cannot make room
    const Mapped* mapped                           # a file to blame if it then overflows

cdef Sink fixed_sink(uint8_t* data, int64_t size, const Mapped* mapped) noexcept nogil
cdef int sink_write(Sink* sink, const void* data, int64_t size) except -1 nogil
cdef int check_filled(const Sink* fixed) except -1 nogil


cdef inline int64_t sink_size(const Sink* sink) noexcept nogil:
    return sink.passed + (sink.next - sink.start)
