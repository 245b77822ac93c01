"""Trying each of a stream's last bytes as the start of a row."""

from libc.stdint cimport int32_t, uint8_t

from cybytepool.core.slices cimport SliceReader, read_bytes, reader_tell
from cybytepool.rows.cells cimport ROW_SLACK, find_row
from cybytepool.rows.encoder cimport room_for_row
from cybytepool.rows.fields cimport STRING, Fields
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport pace
from cybytepool.storage.sections cimport sink_write
from cybytepool.streams.single cimport open_end


cdef enum:
    MOST_TRIED = 1 << 14  # bytes

cdef struct Reading:  # of the rows from some byte to the end
    int32_t count     # or -1, if they do not end there
    int32_t size      # of the last ones that are wanted

cdef struct Workspace:
    uint8_t data[2 * MOST_TRIED + ROW_SLACK]
    Reading readings[MOST_TRIED + 1]  # by how far back they begin


cdef int64_t longest_row(Fields fields) noexcept nogil:
    cdef int64_t size = room_for_row(fields, NULL)
    cdef int64_t f
    for f in range(fields.size):
        size += fields.items[f].longest if fields.items[f].kind == STRING else 0
    return size


cdef int64_t size_of_tail(
    Tails tails, int64_t longest, Span tried, Reading* readings
) noexcept nogil:
    """The size of the last rows, or -1 if the readings never agree on it."""
    cdef const uint8_t* end = tried.data + tried.size
    cdef int64_t agreed = -1  # the size that every reading has given,
    cdef int64_t since = 0    # from the one that begins so far back
    cdef const uint8_t* next
    cdef Reading reading
    cdef int32_t back
    readings[0] = Reading(0, 0)
    for back in range(1, tried.size + 1):
        next = find_row(tails.fields, end - back, end - max(back - longest, 0), NULL)
        reading = readings[end - next] if next else Reading(-1, 0)
        if reading.count >= 0:
            reading.size = back if reading.count < tails.last else reading.size
            reading.count += 1
            if reading.count < tails.last:
                agreed = -1
            elif reading.size != agreed:
                agreed, since = reading.size, back
        readings[back] = reading
        if agreed >= 0 and back - since >= longest:
            return agreed
    return -1


cdef int64_t go_near_end(const Streams* streams, int64_t id, SliceReader* near) except -1 nogil:
    """Leave at least MOST_TRIED bytes if there are so many, and under twice that. Return the
    stream's size.
    """
    cdef int64_t passed = open_end(streams, id, MOST_TRIED, near)
    cdef SliceReader ahead = near[0]
    cdef SliceReader behind = ahead
    while read_bytes(streams.pool, &ahead, NULL, MOST_TRIED) == MOST_TRIED:
        near[0], behind = behind, ahead
        pace()
    return passed + reader_tell(&ahead)


cdef bint read_from_end(Tails tails, const Streams* streams, int64_t id, Sink* out) except -1 nogil:
    cdef int64_t longest = longest_row(tails.fields)
    cdef SliceReader reader
    if longest >= MOST_TRIED or tails.last >= MOST_TRIED:
        return False
    cdef int64_t tried = min(go_near_end(streams, id, &reader) // longest, <int64_t>MOST_TRIED)
    cdef Workspace* workspace = <Workspace*>allocate(1, sizeof(Workspace))
    cdef uint8_t* end = workspace.data
    cdef int64_t size
    try:
        end += read_bytes(streams.pool, &reader, end, 2 * MOST_TRIED)
        size = size_of_tail(tails, longest, Span(end - tried, tried), workspace.readings)
        if size >= 0:
            sink_write(out, end - size, size)
        return size >= 0
    finally:
        deallocate(workspace)
