"""Batch writes.

A write touches two places that are seldom in the cache: the stream's cursor, and the
tail of its slice, which the cursor names. A batch knows its ids in advance, so it
fetches each cursor some records ahead, and each tail once its cursor has arrived.
"""

from libc.stdint cimport INT64_MAX
from libc.string cimport memset

from cybytepool.core.arrays cimport (
    MAX_STREAM_ID, STREAM_ID, VALUE, ints_check, load_ids, load_offsets, load_values,
    records_check,
)
from cybytepool.core.errors cimport Pacer, new_pacer, pace, value_error
from cybytepool.core.machine cimport leading_zeros, prefetch_write, unlikely
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pool cimport Pool, pool_at, pool_limit
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, LAST_LEVEL_SIZE, SliceWriter, writer_address, writer_write_vint,
)
from cybytepool.core.streams cimport (
    PAGE_STREAMS, Cursor, StreamsMark, cursor_load, cursor_store, streams_cover,
    streams_cursor, streams_mark, streams_open, streams_rollback, streams_write,
)
from cybytepool.core.vint cimport vint_size


cdef enum:
    RUN = 1024         # records loaded at a time: they stay in the first-level cache
    CURSOR_AHEAD = 32  # records; each of the two steps must outlast a trip to memory
    TAIL_AHEAD = 16

    # With very many streams the wait is for the page tables, which no prefetch hides.
    # Sorting records roughly by id makes neighbours share pages. It costs about 3 ns a
    # record, so it pays only once the cursors alone are far larger than the cache.
    GROUPED_STREAMS = 1 << 19
    GROUPED_RUN = 1 << 16  # records sorted at a time: 768 KiB, for the second-level cache
    GROUP_BITS = 8

    # The most that one vint can take from the pool, with what it may leave unused.
    WORST_VINT = 2 * (PAGE_STREAMS * FIRST_LEVEL_SIZE + LAST_LEVEL_SIZE)


cdef inline void prefetch_tail(const Pool* pool, const Cursor* cursor) noexcept nogil:
    prefetch_write(pool_at(pool, writer_address(cursor_load(cursor))))


cdef inline uint32_t highest(const uint32_t* ids, int64_t count) noexcept nogil:
    cdef uint32_t top = 0
    cdef int64_t i
    for i in range(count):
        top = max(top, ids[i])
    return top


cdef int prepare(Streams* streams, const uint32_t* ids, int64_t count) except -1 nogil:
    """Make looking ahead safe, and do it for the first records."""
    cdef uint32_t top = highest(ids, count)
    cdef int64_t i
    if top > MAX_STREAM_ID:
        value_error("id is %lld; a stream id must be from 0 to %lld", top, MAX_STREAM_ID)
    streams_open(streams, ids[0])  # now there is a block for blank cursors to point into
    streams_cover(streams, top)
    for i in range(min(count, <int64_t>CURSOR_AHEAD)):
        prefetch_write(streams_cursor(streams, ids[i]))
    for i in range(min(count, <int64_t>TAIL_AHEAD)):
        prefetch_tail(streams.pool, streams_cursor(streams, ids[i]))
    return 0


cdef int write_run(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count, int64_t* written
) except -1 nogil:
    """Write vints in order, and add their number to `written`.

    Each value written is replaced by its stream's tail before it, for streams_rollback.
    """
    prepare(streams, ids, count)
    cdef Pool* pool = streams.pool
    cdef Cursor* cursor
    cdef SliceWriter writer
    cdef uint64_t value, tail
    cdef int64_t i = 0
    cdef int64_t size = 0
    try:
        while i < count:
            if i + CURSOR_AHEAD < count:
                prefetch_write(streams_cursor(streams, ids[i + CURSOR_AHEAD]))
            if i + TAIL_AHEAD < count:
                prefetch_tail(pool, streams_cursor(streams, ids[i + TAIL_AHEAD]))
            cursor = streams_cursor(streams, ids[i])
            writer = cursor_load(cursor)
            if unlikely(writer.bits == 0):
                cursor = streams_open(streams, ids[i])
                writer = cursor_load(cursor)
            value = values[i]
            tail = writer.bits
            writer_write_vint(pool, &writer, value)
            cursor_store(cursor, writer)
            values[i] = tail
            size += vint_size(value)
            i += 1
    finally:
        if i:
            streams.size = max(streams.size, <int64_t>highest(ids, i) + 1)
        streams.totals.num_vints += i
        streams.totals.vint_bytes += size
        written[0] += i
    return 0


cdef int streams_commit_vints(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count
) except -1 nogil:
    """Write all of these vints, or none. `values` is overwritten."""
    cdef StreamsMark mark = streams_mark(streams)
    cdef Pacer pacer = new_pacer()
    cdef int64_t done = 0
    cdef int64_t run
    try:
        while done < count:
            run = min(<int64_t>RUN, count - done)
            pace(&pacer, run)
            write_run(streams, ids + done, values + done, run, &done)
    finally:
        if done < count:
            streams_rollback(streams, mark, ids, values, done)
    return 0


cdef int write_grouped(
    Streams* streams, const Ints* ids, const Ints* values, int64_t start, int64_t count
) except -1 nogil:
    """Write all of these records or none, after a stable sort on the top bits of their ids."""
    cdef uint64_t* sorted_values = <uint64_t*>allocate(count * 16)
    cdef uint32_t* sorted_ids = <uint32_t*>(sorted_values + count)
    cdef uint32_t* given_ids = sorted_ids + count
    cdef uint64_t[RUN] given_values
    cdef uint32_t[(1 << GROUP_BITS) + 1] places
    cdef uint32_t place
    cdef int64_t first, run, i
    cdef int shift
    try:
        load_ids(ids, start, count, given_ids)
        shift = max(0, 64 - leading_zeros(highest(given_ids, count) | 1) - GROUP_BITS)
        memset(places, 0, sizeof(places))
        for i in range(count):
            places[(given_ids[i] >> shift) + 1] += 1
        for i in range(1 << GROUP_BITS):
            places[i + 1] += places[i]
        first = 0
        while first < count:
            run = min(<int64_t>RUN, count - first)
            load_values(values, start + first, run, given_values)
            for i in range(run):
                place = places[given_ids[first + i] >> shift]
                places[given_ids[first + i] >> shift] = place + 1
                sorted_ids[place] = given_ids[first + i]
                sorted_values[place] = given_values[i]
            first += RUN
        streams_commit_vints(streams, sorted_ids, sorted_values, count)
    finally:
        deallocate(sorted_values)
    return 0


cdef inline bint should_group(const Streams* streams, int64_t count) noexcept nogil:
    # Near its cap the pool is written in order, so that it fills to the last record.
    return (
        streams.num_pages * PAGE_STREAMS >= GROUPED_STREAMS
        and count >= GROUPED_RUN >> 2
        and count * WORST_VINT < pool_limit(streams.pool) - streams.pool.position
    )


cdef int streams_write_vints(
    Streams* streams, Ints ids, Ints values, int64_t* written
) except -1 nogil:
    """Write values[i] to stream ids[i]."""
    cdef uint32_t[RUN] run_ids
    cdef uint64_t[RUN] run_values
    cdef Pacer pacer = new_pacer()
    cdef int64_t count
    written[0] = 0
    if ids.size != values.size:
        value_error("there are %lld ids and %lld values", ids.size, values.size)
    ints_check(&ids, STREAM_ID)
    ints_check(&values, VALUE)
    while written[0] < ids.size:
        count = min(<int64_t>GROUPED_RUN, ids.size - written[0])
        if should_group(streams, count):
            write_grouped(streams, &ids, &values, written[0], count)
            written[0] += count
        else:
            count = min(<int64_t>RUN, count)
            load_ids(&ids, written[0], count, run_ids)
            load_values(&values, written[0], count, run_values)
            write_run(streams, run_ids, run_values, count, written)
        pace(&pacer, count)
    return 0


cdef int streams_write_many(
    Streams* streams, Ints ids, Records records, int64_t* written
) except -1 nogil:
    """Write record i to stream ids[i]."""
    cdef uint32_t[RUN] run_ids
    cdef uint64_t[RUN + 1] offsets
    cdef Pacer pacer = new_pacer()
    cdef int64_t count, size, i
    written[0] = 0
    if records.offsets.size != ids.size + 1:
        value_error(
            "there are %lld ids and %lld offsets; n records need n + 1 offsets",
            ids.size, records.offsets.size,
        )
    ints_check(&ids, STREAM_ID)
    records_check(&records, INT64_MAX)
    while written[0] < ids.size:
        count = min(<int64_t>RUN, ids.size - written[0])
        load_ids(&ids, written[0], count, run_ids)
        load_offsets(&records, written[0], count, INT64_MAX, offsets)
        prepare(streams, run_ids, count)
        for i in range(count):
            if i + CURSOR_AHEAD < count:
                prefetch_write(streams_cursor(streams, run_ids[i + CURSOR_AHEAD]))
            if i + TAIL_AHEAD < count:
                prefetch_tail(streams.pool, streams_cursor(streams, run_ids[i + TAIL_AHEAD]))
            size = offsets[i + 1] - offsets[i]
            pace(&pacer, size + 1)
            streams_write(streams, run_ids[i], records.data.data + offsets[i], size)
            written[0] += 1
    return 0
