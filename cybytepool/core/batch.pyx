"""Batch writes.

A write touches two places that are seldom in the cache: the stream's cursor, and the
tail of its slice, which the cursor names. A batch knows its ids in advance, so it
fetches each cursor some records ahead, and each tail once its cursor has arrived.
Where even that is not enough, it first groups its records: see grouping.pxd.
"""

from libc.stdint cimport INT64_MAX

from cybytepool.core.arrays cimport (
    MAX_STREAM_ID, STREAM_ID, VALUE, ints_check, load_ids, load_offsets, load_values,
    record_at, records_check,
)
from cybytepool.core.errors cimport Pacer, new_pacer, pace, value_error
from cybytepool.core.grouping cimport (
    GROUPED_RUN, MAX_RUN_BYTES, Groups, count_groups, highest, next_place, should_group,
)
from cybytepool.core.machine cimport prefetch, prefetch_write, unlikely
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pool cimport Pool, Span, pool_at
from cybytepool.core.slices cimport SliceWriter, writer_address, writer_write_vint
from cybytepool.core.streams cimport (
    Cursor, StreamsMark, cursor_load, cursor_store, refuse_id, streams_cover, streams_cursor,
    streams_mark, streams_open, streams_rollback, streams_write,
)
from cybytepool.core.vint cimport MAX_VINT_SIZE, vint_size


cdef enum:
    RUN = 1024         # records loaded at a time: they stay in the first-level cache
    CURSOR_AHEAD = 64  # records: each of the two steps must outlast a trip to memory
    TAIL_AHEAD = 24


# Looking ahead

cdef struct Lookahead:
    Cursor* cursors[RUN + CURSOR_AHEAD]  # each record's, then padding
    int64_t top                          # the highest id


cdef inline void prefetch_tail(const Pool* pool, const Cursor* cursor) noexcept nogil:
    prefetch_write(pool_at(pool, writer_address(cursor_load(cursor))))


cdef inline void look_ahead(const Pool* pool, const Lookahead* ahead, int64_t i) noexcept nogil:
    prefetch_write(ahead.cursors[i + CURSOR_AHEAD])
    prefetch_tail(pool, ahead.cursors[i + TAIL_AHEAD])


cdef int begin_run(
    Streams* streams, const uint32_t* ids, int64_t count, Lookahead* ahead
) except -1 nogil:
    """Find the cursors of at most RUN records, and look ahead for the first ones."""
    cdef int64_t i
    ahead.top = highest(ids, count)
    if ahead.top > MAX_STREAM_ID:
        refuse_id(ahead.top)
    streams_open(streams, ids[0])  # now there is a block for blank cursors to point into
    streams_cover(streams, ahead.top)
    for i in range(count):
        ahead.cursors[i] = streams_cursor(streams, ids[i])
    for i in range(CURSOR_AHEAD):
        ahead.cursors[count + i] = ahead.cursors[0]
    for i in range(min(count, <int64_t>CURSOR_AHEAD)):
        prefetch_write(ahead.cursors[i])
    for i in range(min(count, <int64_t>TAIL_AHEAD)):
        prefetch_tail(streams.pool, ahead.cursors[i])
    return 0


# Vints

cdef int write_vint_run(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count, int64_t* written
) except -1 nogil:
    """Write vints in order, and add their number to `written`.

    Each value written is replaced by its stream's tail before it, for streams_rollback.
    """
    cdef Lookahead ahead
    cdef Pool* pool = streams.pool
    cdef Cursor* cursor
    cdef SliceWriter writer
    cdef uint64_t value, tail
    cdef int64_t i = 0
    cdef int64_t size = 0
    begin_run(streams, ids, count, &ahead)
    try:
        while i < count:
            look_ahead(pool, &ahead, i)
            cursor = ahead.cursors[i]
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
            streams.size = max(streams.size, (ahead.top if i == count else highest(ids, i)) + 1)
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
            write_vint_run(streams, ids + done, values + done, run, &done)
    finally:
        if done < count:
            streams_rollback(streams, mark, ids, values, done)
    return 0


cdef int write_grouped_vints(
    Streams* streams, const Ints* ids, const Ints* values, int64_t start, int64_t count
) except -1 nogil:
    # Three arrays in one allocation, widest items first.
    cdef uint64_t* grouped_values = <uint64_t*>allocate(count * (8 + 4 + 4))
    cdef uint32_t* grouped_ids = <uint32_t*>(grouped_values + count)
    cdef uint32_t* given_ids = grouped_ids + count
    cdef uint64_t[RUN] given_values
    cdef Groups groups
    cdef int64_t first = 0
    cdef int64_t run, place, i
    try:
        load_ids(ids, start, count, given_ids)
        count_groups(&groups, given_ids, count)
        while first < count:
            run = min(<int64_t>RUN, count - first)
            load_values(values, start + first, run, given_values)
            for i in range(run):
                place = next_place(&groups, given_ids[first + i])
                grouped_ids[place] = given_ids[first + i]
                grouped_values[place] = given_values[i]
            first += run
        streams_commit_vints(streams, grouped_ids, grouped_values, count)
    finally:
        deallocate(grouped_values)
    return 0


cdef int streams_write_vints(
    Streams* streams, Ints ids, Ints values, int64_t* written
) except -1 nogil:
    """Write values[i] to stream ids[i]."""
    cdef uint32_t[RUN] run_ids
    cdef uint64_t[RUN] run_values
    cdef Pacer pacer = new_pacer()
    cdef int64_t count, run
    written[0] = 0
    if ids.size != values.size:
        value_error("there are %lld ids and %lld values", ids.size, values.size)
    ints_check(&ids, STREAM_ID)
    ints_check(&values, VALUE)
    while written[0] < ids.size:
        count = min(<int64_t>GROUPED_RUN, ids.size - written[0])
        run = min(<int64_t>RUN, count)
        load_ids(&ids, written[0], run, run_ids)
        if should_group(streams, run_ids, count, count * MAX_VINT_SIZE):
            write_grouped_vints(streams, &ids, &values, written[0], count)
            written[0] += count
            pace(&pacer, count)
        else:
            load_values(&values, written[0], run, run_values)
            write_vint_run(streams, run_ids, run_values, run, written)
            pace(&pacer, run)
    return 0


# Byte records

cdef int write_record_run(
    Streams* streams, const uint32_t* ids, const Span* records, uint64_t* tails, int64_t count,
    int64_t* written,
) except -1 nogil:
    """Write records in order, note their streams' tails before, and count them in `written`."""
    cdef Lookahead ahead
    cdef int64_t i
    begin_run(streams, ids, count, &ahead)
    for i in range(count):
        look_ahead(streams.pool, &ahead, i)
        if i + TAIL_AHEAD < count:
            prefetch(records[i + TAIL_AHEAD].data)
        tails[i] = cursor_load(streams_cursor(streams, ids[i])).bits
        streams_write(streams, ids[i], records[i].data, records[i].size)
        written[0] += 1
    return 0


cdef int write_grouped_records(
    Streams* streams, const Ints* ids, const Records* records, int64_t start, int64_t count
) except -1 nogil:
    # Four arrays in one allocation, widest items first. There is one offset more than records.
    cdef Span* grouped = <Span*>allocate(count * (sizeof(Span) + 8 + 4 + 4) + 8)
    cdef uint64_t* offsets = <uint64_t*>(grouped + count)
    cdef uint64_t* tails = offsets  # once those have been used
    cdef uint32_t* grouped_ids = <uint32_t*>(offsets + count + 1)
    cdef uint32_t* given_ids = grouped_ids + count
    cdef StreamsMark mark = streams_mark(streams)
    cdef Groups groups
    cdef int64_t done = 0
    cdef int64_t run, place, i
    try:
        load_ids(ids, start, count, given_ids)
        load_offsets(records, start, count, INT64_MAX, offsets)
        count_groups(&groups, given_ids, count)
        for i in range(count):
            place = next_place(&groups, given_ids[i])
            grouped_ids[place] = given_ids[i]
            grouped[place] = record_at(records, offsets + i)
        while done < count:
            run = min(<int64_t>RUN, count - done)
            write_record_run(streams, grouped_ids + done, grouped + done, tails + done, run, &done)
    finally:
        try:
            if done < count:
                streams_rollback(streams, mark, grouped_ids, tails, done)
        finally:
            deallocate(grouped)
    return 0


cdef int streams_write_many(
    Streams* streams, Ints ids, Records records, int64_t* written
) except -1 nogil:
    """Write record i to stream ids[i]."""
    cdef uint32_t[RUN] run_ids
    cdef uint64_t[RUN + 1] offsets
    cdef Span[RUN] spans
    cdef uint64_t* unused_tails = offsets  # records written in order are never undone
    cdef uint64_t last
    cdef Pacer pacer = new_pacer()
    cdef int64_t count, run, i
    written[0] = 0
    if records.offsets.size != ids.size + 1:
        value_error(
            "there are %lld ids and %lld offsets; n records need n + 1 offsets",
            ids.size, records.offsets.size,
        )
    ints_check(&ids, STREAM_ID)
    records_check(&records, INT64_MAX)
    while written[0] < ids.size:
        count = min(<int64_t>GROUPED_RUN, ids.size - written[0])
        run = min(<int64_t>RUN, count)
        load_ids(&ids, written[0], run, run_ids)
        load_offsets(&records, written[0], run, INT64_MAX, offsets)
        load_offsets(&records, written[0] + count, 0, INT64_MAX, &last)
        if should_group(streams, run_ids, count, last - offsets[0]):
            write_grouped_records(streams, &ids, &records, written[0], count)
            written[0] += count
            pace(&pacer, count + last - offsets[0])
        else:
            while run > 1 and offsets[run] - offsets[0] > MAX_RUN_BYTES:
                run >>= 1
            for i in range(run):
                spans[i] = record_at(&records, &offsets[i])
            pace(&pacer, run + offsets[run] - offsets[0])
            write_record_run(streams, run_ids, spans, unused_tails, run, written)
    return 0
