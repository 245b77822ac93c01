"""Passing over rows."""

from libc.stdint cimport INT64_MAX, uint64_t, uint8_t
from libc.string cimport memmove

from cybytepool.core.slices cimport read_bytes, reader_eof
from cybytepool.rows.cells cimport ROW_SLACK, find_row, refuse_row
from cybytepool.rows.fields cimport FLOAT
from cybytepool.runtime.machine cimport leading_zeros, load64, unlikely
from cybytepool.runtime.memory cimport allocate, deallocate, resized
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step, pace
from cybytepool.storage.sections cimport sink_put, sink_size
from cybytepool.streams.decode cimport count_vints
from cybytepool.streams.gather cimport gather
from cybytepool.structs cimport PAGE_IDS


cdef enum:
    BUFFER_SIZE = 4096
    MOST_STREAMS = 4 * PAGE_IDS  # at a time

cdef struct Cutter:
    Sink sink             # its buffer begins with a row
    Tails tails
    int64_t num_dropped   # rows, of the stream that it begins in

    int64_t ends[MOST_STREAMS]  # in `sink`. INT64_MAX until they are known
    int64_t num_streams
    int64_t num_done
    Sink* out             # or NULL
    int64_t* out_ends     # its size after each stream
    int64_t* counts       # each stream's rows, if there is no `out`


# Rows that lie together

cdef inline bint has_only_vints(Fields fields) noexcept nogil:
    cdef int64_t f
    for f in range(fields.size):
        if fields.items[f].kind >= FLOAT:
            return False
    return True


cdef inline const uint8_t* skip_back(
    const uint8_t* start, const uint8_t* end, int64_t* count
) noexcept nogil:
    """Over up to `count` vints before `end`, which follows one. It leaves how many it lacked."""
    cdef uint64_t marks
    cdef int64_t left = count[0] + 1  # last bytes, up to that of the vint before them
    cdef int64_t found
    while end - start >= 8:
        marks = ~load64(end - 8) & 0x8080808080808080ULL
        found = (marks >> 7) * 0x0101010101010101ULL >> 56
        if found >= left:
            for _ in range(found - left):
                marks &= marks - 1
            count[0] = 0
            return end - (leading_zeros(marks & -marks) >> 3)
        end, left = end - 8, left - found
    while end > start:
        left -= end[-1] < 0x80
        if left == 0:
            break
        end -= 1
    count[0] = max(left - 1, 0)
    return end


cdef int cut_vints(Tails tails, Span data, Tail* tail) except -1 nogil:
    cdef int64_t width = tails.fields.size
    cdef const uint8_t* end = data.data + data.size
    cdef int64_t count = 0
    cdef int64_t lacking
    while end > data.data and end[-1] >= 0x80:
        end -= 1
    if width > 1 or tails.last == 0:
        count = count_vints(data.data, end - data.data)
        lacking = count % width
        end = skip_back(data.data, end, &lacking)
    cdef int64_t wanted = min(tails.last, data.size) * width
    lacking = wanted
    cdef const uint8_t* start = skip_back(data.data, end, &lacking)
    tail.rows, tail.count, tail.num_before = Span(start, end - start), wanted - lacking, count
    if width > 1:
        tail.count, tail.num_before = tail.count // width, (count - tail.count) // width


cdef inline int64_t skip_rows(
    Fields fields, const uint8_t** next, const uint8_t* end, int64_t most
) except -1 nogil:
    """Return how many there were."""
    cdef const uint8_t* row = next[0]
    cdef const uint8_t* after
    cdef int64_t count = -1
    while next_index(&count, most) and row < end:
        after = find_row(fields, row, end, NULL)
        if unlikely(after == NULL):
            break
        row = after
    next[0] = row
    return count


cdef int cut(Tails tails, Span data, Tail* tail) except -1 nogil:
    """The tail of those rows that are whole. It goes `last` rows at a time, and then back."""
    cdef const uint8_t* end = data.data + data.size
    cdef const uint8_t* next = data.data
    cdef const uint8_t* older = next
    cdef const uint8_t* newer = next
    if has_only_vints(tails.fields):
        return cut_vints(tails, data, tail)
    cdef int64_t step = skip_rows(tails.fields, &next, end, tails.last if tails.last else INT64_MAX)
    cdef int64_t count = step
    while step == tails.last and step:
        older, newer = newer, next
        step = skip_rows(tails.fields, &next, end, tails.last)
        count += step
    if tails.last == 0:
        older = next
    elif count > tails.last:
        skip_rows(tails.fields, &older, end, step)
    tail.rows, tail.count = Span(older, next - older), min(count, tails.last)
    tail.num_before = count - tail.count


cdef int find_tail(Tails tails, Span stream, Tail* tail) except -1 nogil:
    cut(tails, stream, tail)
    if unlikely(tail.rows.data + tail.rows.size != stream.data + stream.size):
        refuse_row()


# Streams that pass through the buffer

cdef int begin(Cutter* cutter, Tails tails) except -1 nogil:
    cdef uint8_t* buffer = <uint8_t*>allocate(BUFFER_SIZE + ROW_SLACK, 1)
    cutter.sink = Sink(buffer, buffer, buffer + BUFFER_SIZE, 0, make_room, cutter, False)
    cutter.tails = tails
    cutter.num_dropped = cutter.num_streams = cutter.num_done = 0


cdef const uint8_t* finish_streams(Cutter* cutter) except NULL nogil:
    """Those that have ended in the buffer. Return where the next begins."""
    cdef Sink* sink = &cutter.sink
    cdef const uint8_t* start = sink.start
    cdef const uint8_t* end
    cdef Tail tail
    while cutter.num_done < cutter.num_streams and cutter.ends[cutter.num_done] <= sink_size(sink):
        end = sink.start + (cutter.ends[cutter.num_done] - sink.passed)
        find_tail(cutter.tails, Span(start, end - start), &tail)
        if cutter.out:
            sink_put(cutter.out, tail.rows.data, tail.rows.size)
            cutter.out_ends[cutter.num_done] = sink_size(cutter.out)
        else:
            cutter.counts[cutter.num_done] = cutter.num_dropped + tail.num_before
        start, cutter.num_dropped = end, 0
        cutter.num_done += 1
    return start


cdef int make_room(Sink* sink) except -1 nogil:
    """The buffer doubles if the tail fills half, so no row is passed over more than a few times."""
    cdef Cutter* cutter = <Cutter*>sink.owner
    cdef const uint8_t* start = finish_streams(cutter)
    cdef Tail tail
    cut(cutter.tails, Span(start, sink.next - start), &tail)
    cdef int64_t left = sink.next - tail.rows.data
    cdef int64_t capacity = sink.limit - sink.start
    cutter.num_dropped += tail.num_before
    sink.passed += tail.rows.data - sink.start
    memmove(sink.start, tail.rows.data, left)
    if 2 * left > capacity:
        sink.start = <uint8_t*>resized(sink.start, 2 * capacity + ROW_SLACK, 1)
        sink.limit = sink.start + 2 * capacity
    sink.next = sink.start + left
    return pace()


cdef int64_t read_last(
    Tails tails, const Pool* pool, SliceReader* reader, Sink* out
) except -1 nogil:
    cdef Cutter cutter
    cdef Sink* sink = &cutter.sink
    cdef Tail tail
    begin(&cutter, tails)
    try:
        while not reader_eof(reader):
            make_room(sink)
            sink.next += read_bytes(pool, reader, sink.next, sink.limit - sink.next)
        find_tail(tails, Span(sink.start, sink.next - sink.start), &tail)
        sink_put(out, tail.rows.data, tail.rows.size)
        return tail.count
    finally:
        deallocate(sink.start)


cdef int64_t cut_streams(
    Tails tails, const Selection* selection, int64_t start, int64_t count, Sink* out,
    int64_t* results,
) except -1 nogil:
    cdef Steps step = in_steps(0, count, MOST_STREAMS)
    cdef Cutter cutter
    cdef int64_t i
    begin(&cutter, tails)
    cutter.out = out
    try:
        while (not out or sink_size(out) < selection.enough) and next_step(&step):
            for i in range(step.count):
                cutter.ends[i] = INT64_MAX
            cutter.num_streams, cutter.num_done = step.count, 0
            cutter.sink.next, cutter.sink.passed = cutter.sink.start, 0
            cutter.out_ends = cutter.counts = results + step.start
            step.count = gather(
                selection, start + step.start, step.count, &cutter.sink, cutter.ends
            )
            finish_streams(&cutter)
    finally:
        deallocate(cutter.sink.start)
    return step.start + step.count


cdef int64_t gather_last(
    Tails tails, const Selection* selection, int64_t start, int64_t count, Sink* out, int64_t* ends
) except -1 nogil:
    if tails.last == INT64_MAX:
        return gather(selection, start, count, out, ends)
    return cut_streams(tails, selection, start, count, out, ends)


cdef int count_rows(
    Fields fields, const Selection* selection, int64_t start, int64_t count, int64_t* counts
) except -1 nogil:
    cut_streams(Tails(fields, 0), selection, start, count, NULL, counts)
