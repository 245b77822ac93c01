"""Batch writes: checking the input, and then writing it part by part."""

from libc.stdint cimport INT64_MAX

from cybytepool.core.errors cimport value_error
from cybytepool.core.grouping cimport (
    Batch, Scratch, grouped_length, new_scratch, scratch_free, write_part,
)
from cybytepool.core.ints cimport RUN, STREAM_ID, VALUE, ints_check, load_ids, load_ints
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span, pool_reserve
from cybytepool.core.records cimport load_records, records_check, records_num_bytes
from cybytepool.core.staged cimport (
    Staged, undo_note_staged, write_staged,
)
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep


cdef int write_in_order(Streams* streams, const Batch* batch, int64_t* written) except -1 nogil:
    """The next run. Each record is whole or absent by itself, so there is nothing to undo."""
    cdef uint32_t[RUN] ids
    cdef uint64_t[RUN] words
    cdef Span[RUN] records
    cdef Staged staged = Staged(streams, &ids[0], &words[0], 0, RUN)
    cdef int64_t count = min(<int64_t>RUN, batch.ids.size - written[0])
    load_ids(batch.ids, written[0], count, ids)
    try:
        if batch.values:
            load_ints(batch.values, VALUE, written[0], count, words)
            write_staged(&staged, NULL, count)
        else:
            load_records(batch.records, written[0], count, INT64_MAX, records)
            write_staged(&staged, records, count)
    finally:
        written[0] += staged.done
    return 0


cdef int write_grouped(
    Streams* streams, const Batch* batch, Scratch* scratch, int64_t count, int64_t* written
) except -1 nogil:
    cdef Undo undo
    undo_begin(&undo, streams.pool)
    try:
        write_part(&undo, scratch, streams, batch, written[0], count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    written[0] += count
    return 0


cdef int write_batch(Streams* streams, Batch batch, int64_t* written) except -1 nogil:
    cdef Scratch scratch = new_scratch()
    cdef Pacer pacer = new_pacer()
    cdef int64_t work = 0
    cdef int64_t count, before
    try:
        while written[0] < batch.ids.size:
            pace(&pacer, work)
            before = written[0] + streams.totals.raw_bytes
            count = grouped_length(streams, &batch, written[0])
            if count:
                write_grouped(streams, &batch, &scratch, count, written)
            else:
                write_in_order(streams, &batch, written)
            work = written[0] + streams.totals.raw_bytes - before
    finally:
        scratch_free(&scratch)
    return 0


cdef int streams_write_vints(
    Streams* streams, Ints ids, Ints values, int64_t* written
) except -1 nogil:
    """Write values[i] to stream ids[i]."""
    written[0] = 0
    if ids.size != values.size:
        value_error("there are %lld ids and %lld values", ids.size, values.size)
    ints_check(&ids, STREAM_ID)
    ints_check(&values, VALUE)
    pool_reserve(streams.pool, usual_size(ids.size, 0))
    return write_batch(streams, Batch(&ids, &values, NULL), written)


cdef int streams_write_many(
    Streams* streams, Ints ids, Records records, int64_t* written
) except -1 nogil:
    """Write record i to stream ids[i]."""
    written[0] = 0
    if records.size != ids.size:
        value_error(
            "there are %lld ids and %lld offsets; n records need n + 1 offsets",
            ids.size, records.size + 1,
        )
    ints_check(&ids, STREAM_ID)
    records_check(&records, INT64_MAX)
    pool_reserve(streams.pool, usual_size(ids.size, records_num_bytes(&records, 0, ids.size)))
    return write_batch(streams, Batch(&ids, NULL, &records), written)


cdef int streams_commit_vints(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count
) except -1 nogil:
    """Write all of these vints, or none. `values` is overwritten."""
    cdef Staged staged = Staged(streams, <uint32_t*>ids, values, 0, count)
    cdef Undo undo
    undo_begin(&undo, streams.pool)
    undo_note_staged(&undo, &staged, streams)
    try:
        write_staged(&staged, NULL, count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    return 0
