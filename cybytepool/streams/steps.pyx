"""Encoding a step, and sending it to the buffer or to its slices."""

from libc.stdint cimport uint8_t

from cybytepool.inputs.integers cimport LOAD_STEP, VALUE, as_narrow, load_ids, load_integers
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, SHORT_VINT_BITS, put_vint, spread
from cybytepool.streams.buffer cimport cover_ranges, judge_lineup, prepare_range, write_to_range
from cybytepool.streams.lineup cimport look_ahead, next_record, write_lineup
from cybytepool.streams.pages cimport open_cursor, streams_cover
from cybytepool.structs cimport (
    MAX_STREAM_ID, PAGE_BITS, Lineup, Range, buffer_bytes, buffer_word, count_writes, cursor_of,
    line_up,
)


cdef struct LongVints:
    Span records[LOAD_STEP]
    uint8_t data[LOAD_STEP * MAX_VINT_SIZE]


cdef int64_t load_step_ids(Writes step, uint32_t* out) except -1 nogil:
    """Return the highest."""
    cdef const uint32_t* ids = as_narrow(step.ids, step.start, step.count, out)
    cdef uint32_t top = 0
    cdef int64_t i
    if ids:
        for i in range(step.count):
            out[i] = ids[i]
            top = max(top, out[i])
    if ids and top <= MAX_STREAM_ID:
        return top
    load_ids(step.ids, step.start, step.count, out)  # which says what is wrong
    return highest_id(out, step.count)


cdef inline int64_t encode_words(const uint32_t* values, Lineup* lineup) noexcept nogil:
    """Return the size of all, or -1 if one is too long. The compiler uses vectors here."""
    cdef uint32_t bits = 0
    cdef uint32_t total = 0
    cdef uint32_t value, second, third, fourth, size
    cdef int64_t i
    for i in range(lineup.count):
        value = values[i]
        second = -<uint32_t>(value >= 1 << 7)
        third = -<uint32_t>(value >= 1 << 14)
        fourth = -<uint32_t>(value >= 1 << 21)
        size = 1 - second - third - fourth
        lineup.sizes[i] = size
        lineup.words[i] = spread(value) | second & 0x80 | third & 0x8000 | fourth & 0x800000
        bits |= value
        total += size
    return -1 if bits >> SHORT_VINT_BITS else <int64_t>total


cdef int64_t encode_step(Writes step, Lineup* lineup, LongVints* vints) except -1 nogil:
    """As words if all are short enough, and otherwise as records. Return the size of all."""
    cdef uint64_t[LOAD_STEP] values
    cdef uint8_t* start = vints.data
    cdef int64_t i
    cdef const uint32_t* narrow = as_narrow(step.values, step.start, step.count, <uint32_t*>values)
    cdef int64_t size = encode_words(narrow, lineup) if narrow else -1
    if size >= 0:
        return size
    load_integers(step.values, VALUE, step.start, step.count, values)
    for i in range(step.count):
        vints.records[i] = Span(start, put_vint(start, values[i]) - start)
        start += vints.records[i].size
    lineup.records = vints.records
    return start - &vints.data[0]


cdef inline int64_t size_at(const Lineup* lineup, int64_t i) noexcept nogil:
    return lineup.records[i].size if lineup.records else lineup.sizes[i]


cdef int64_t size_of_first(const Lineup* lineup, int64_t count) noexcept nogil:
    cdef int64_t size = 0
    cdef int64_t i
    for i in range(count):
        size += size_at(lineup, i)
    return size


cdef inline void fill_ranges(Range* ranges, Lineup* lineup) noexcept nogil:
    """The hot loops. They stop at a write that needs memory."""
    cdef const uint32_t* ids = lineup.ids
    cdef const Span* records = lineup.records
    cdef int64_t count = lineup.count
    cdef int64_t i = lineup.done
    if records:
        while i < count and buffer_bytes(ranges, ids[i], records[i].data, records[i].size):
            i += 1
    else:
        while i < count and buffer_word(ranges, ids[i], lineup.words[i], lineup.sizes[i]):
            i += 1
    lineup.done = i


cdef int write_to_ranges(Streams* streams, Lineup* lineup) except -1 nogil:
    """It returns early if the buffering ends."""
    cdef const uint32_t* ids = lineup.ids
    cdef uint8_t[4] room
    cdef Span record
    cdef int64_t i
    if lineup.before:
        for i in range(lineup.count):
            lineup.before[i] = size_at(lineup, i)
    fill_ranges(streams.buffer.ranges, lineup)
    while lineup.done < lineup.count:
        record = next_record(lineup, room)
        if not lineup.before and not prepare_range(streams, ids[lineup.done], record.size):
            break
        write_to_range(streams, ids[lineup.done], record.data, record.size)
        lineup.done += 1
        fill_ranges(streams.buffer.ranges, lineup)


cdef int write_to_slices(Streams* streams, Lineup* lineup) except -1 nogil:
    cdef const uint32_t* ids = lineup.ids
    cdef int64_t count = lineup.count
    cdef int64_t i
    open_cursor(streams, ids[lineup.done])  # now there is a block for blank cursors to point into
    cdef Streams local = streams[0]  # or each store below might have changed it
    for i in range(lineup.done, count):
        line_up(lineup, i, cursor_of(&local, ids[i]))
    look_ahead(streams.pool, lineup)
    write_lineup(streams.pool, lineup)
    while lineup.done < count:
        i = lineup.done
        open_cursor(streams, ids[i])
        while i < count and (ids[i] ^ ids[lineup.done]) >> PAGE_BITS == 0:
            lineup.cursors[i] = cursor_of(streams, ids[i])
            i += 1
        write_lineup(streams.pool, lineup)


cdef int write_step(Streams* streams, Writes step, int64_t* done) except -1 nogil:
    cdef LongVints vints
    cdef Lineup lineup
    cdef int64_t size
    cdef int64_t top = load_step_ids(step, lineup.ids)
    lineup.count, lineup.done = step.count, 0
    lineup.records, lineup.before = step.records, step.before
    if step.records:
        size = size_of_first(&lineup, step.count)
    else:
        size = encode_step(step, &lineup, &vints)
    judge_lineup(streams, &lineup, size, step.ids.size - step.start - step.count)
    streams_cover(streams, top)
    try:
        if not step.before:
            prepare_range(streams, top, 0)
        if streams.buffer.ranges:
            cover_ranges(streams, top)
            write_to_ranges(streams, &lineup)
        if lineup.done < step.count:
            write_to_slices(streams, &lineup)
    finally:
        if lineup.done < step.count:
            size, top = size_of_first(&lineup, lineup.done), highest_id(lineup.ids, lineup.done)
        if lineup.done:
            count_writes(streams, top, 0 if step.records else lineup.done, size)
        done[0] += lineup.done
