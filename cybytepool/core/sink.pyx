"""Writing to a sink."""

from libc.string cimport memcpy

from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.pacing cimport PACE_WORK, Pacer, new_pacer, pace

cdef uint8_t nowhere


cdef int refuse_more(Sink* sink) except -1 nogil:
    return refuse_stored(sink.mapped, "there is more than was written: something was overwritten")


cdef Sink fixed_sink(uint8_t* data, int64_t size, const Mapped* mapped) noexcept nogil:
    """For an output whose size is known."""
    data = data if size else &nowhere  # so that `next` is never NULL
    return Sink(data, data, data + size, 0, refuse_more, NULL, mapped)


cdef int check_filled(const Sink* fixed) except -1 nogil:
    if fixed.next != fixed.limit:
        refuse_stored(fixed.mapped, "there is less than was written: something was overwritten")
    return 0


cdef int sink_write(Sink* sink, const void* data, int64_t size) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t run
    while size:
        if sink.next == sink.limit:
            sink.make_room(sink)
        run = min(size, <int64_t>(sink.limit - sink.next), <int64_t>PACE_WORK)
        pace(&pacer, run)
        memcpy(sink.next, data, run)
        sink.next += run
        data = <const uint8_t*>data + run
        size -= run
    return 0
