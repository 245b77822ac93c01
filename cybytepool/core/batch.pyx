"""Batch writes: loading a batch's input, grouping it where that pays, and staging it."""

from libc.stdint cimport INT64_MAX

from cybytepool.core.errors cimport value_error
from cybytepool.core.grouping cimport (
    GROUPED_RUN, Groups, check_groups, next_place, plan_groups, should_group,
)
from cybytepool.core.ints cimport RUN, STREAM_ID, VALUE, ints_check, load_ids, load_ints
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span, pool_reserve
from cybytepool.core.records cimport load_records, records_check, records_num_bytes
from cybytepool.core.staged cimport (
    Staged, new_staged, staged_free, staged_reserve, undo_note_staged, write_staged_records,
    write_staged_vints,
)
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.core.vint cimport MAX_VINT_SIZE


cdef int commit(
    Streams* streams, Staged* staged, const Span* records, int64_t count
) except -1 nogil:
    """Write all of these records, or vints if there are none, or else write nothing."""
    cdef Undo undo
    undo_begin(&undo, streams.pool)
    undo_note_staged(&undo, staged, streams)
    try:
        if records == NULL:
            write_staged_vints(staged, count)
        else:
            write_staged_records(staged, records, count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    return 0


# Vints

cdef int streams_commit_vints(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count
) except -1 nogil:
    """Write all of these vints, or none. `values` is overwritten."""
    cdef Staged staged = Staged(streams, <uint32_t*>ids, values, 0, count)
    return commit(streams, &staged, NULL, count)


cdef int write_grouped_vints(
    Streams* streams, const Ints* ids, const Ints* values, int64_t start, int64_t count
) except -1 nogil:
    cdef uint32_t[RUN] given_ids
    cdef uint64_t[RUN] given_values
    cdef Staged staged = new_staged()
    cdef Groups groups
    cdef int64_t first = 0
    cdef int64_t run, place, i
    try:
        staged_reserve(&staged, count)
        plan_groups(&groups, streams, ids, start, count)
        while first < count:
            run = min(<int64_t>RUN, count - first)
            load_ids(ids, start + first, run, given_ids)
            load_ints(values, VALUE, start + first, run, given_values)
            for i in range(run):
                place = next_place(&groups, given_ids[i])
                staged.ids[place] = given_ids[i]
                staged.words[place] = given_values[i]
            first += run
        check_groups(&groups)
        commit(streams, &staged, NULL, count)
    finally:
        staged_free(&staged)
    return 0


cdef int streams_write_vints(
    Streams* streams, Ints ids, Ints values, int64_t* written
) except -1 nogil:
    """Write values[i] to stream ids[i]."""
    cdef uint32_t[RUN] run_ids
    cdef uint64_t[RUN] run_values
    cdef Staged in_order = Staged(streams, &run_ids[0], &run_values[0], 0, RUN)
    cdef Pacer pacer = new_pacer()
    cdef int64_t count, run
    written[0] = 0
    if ids.size != values.size:
        value_error("there are %lld ids and %lld values", ids.size, values.size)
    ints_check(&ids, STREAM_ID)
    ints_check(&values, VALUE)
    pool_reserve(streams.pool, usual_size(ids.size, 0))
    while written[0] < ids.size:
        count = min(<int64_t>GROUPED_RUN, ids.size - written[0])
        run = min(<int64_t>RUN, count)
        load_ids(&ids, written[0], run, run_ids)
        if should_group(streams, run_ids, count, count * MAX_VINT_SIZE):
            write_grouped_vints(streams, &ids, &values, written[0], count)
            written[0] += count
            pace(&pacer, count)
        else:
            load_ints(&values, VALUE, written[0], run, run_values)
            in_order.done = 0
            try:
                write_staged_vints(&in_order, run)
            finally:
                written[0] += in_order.done
            pace(&pacer, run)
    return 0


# Byte records

cdef int write_grouped_records(
    Streams* streams, const Ints* ids, const Records* records, int64_t start, int64_t count
) except -1 nogil:
    cdef uint32_t[RUN] given_ids
    cdef Span[RUN] given
    cdef Span* grouped = <Span*>allocate(count, sizeof(Span))
    cdef Staged staged = new_staged()
    cdef Groups groups
    cdef int64_t first = 0
    cdef int64_t run, place, i
    try:
        staged_reserve(&staged, count)
        plan_groups(&groups, streams, ids, start, count)
        while first < count:
            run = min(<int64_t>RUN, count - first)
            load_ids(ids, start + first, run, given_ids)
            load_records(records, start + first, run, INT64_MAX, given)
            for i in range(run):
                place = next_place(&groups, given_ids[i])
                staged.ids[place] = given_ids[i]
                grouped[place] = given[i]
            first += run
        check_groups(&groups)
        commit(streams, &staged, grouped, count)
    finally:
        staged_free(&staged)
        deallocate(grouped)
    return 0


cdef int streams_write_many(
    Streams* streams, Ints ids, Records records, int64_t* written
) except -1 nogil:
    """Write record i to stream ids[i]."""
    cdef uint32_t[RUN] run_ids
    cdef uint64_t[RUN] cursors
    cdef Span[RUN] spans
    cdef Staged in_order = Staged(streams, &run_ids[0], &cursors[0], 0, RUN)
    cdef Pacer pacer = new_pacer()
    cdef int64_t count, run, size
    written[0] = 0
    if records.size != ids.size:
        value_error(
            "there are %lld ids and %lld offsets; n records need n + 1 offsets",
            ids.size, records.size + 1,
        )
    ints_check(&ids, STREAM_ID)
    records_check(&records, INT64_MAX)
    pool_reserve(streams.pool, usual_size(ids.size, records_num_bytes(&records, 0, ids.size)))
    while written[0] < ids.size:
        count = min(<int64_t>GROUPED_RUN, ids.size - written[0])
        run = min(<int64_t>RUN, count)
        load_ids(&ids, written[0], run, run_ids)
        size = records_num_bytes(&records, written[0], count)
        if should_group(streams, run_ids, count, size):
            write_grouped_records(streams, &ids, &records, written[0], count)
            written[0] += count
            pace(&pacer, count + size)
        else:
            load_records(&records, written[0], run, INT64_MAX, spans)
            pace(&pacer, run + records_num_bytes(&records, written[0], run))
            in_order.done = 0
            try:
                write_staged_records(&in_order, spans, run)
            finally:
                written[0] += in_order.done
    return 0
