"""Batch writes, and merging."""

from libc.stdint cimport INT64_MAX, uint32_t, uint8_t
from libc.string cimport memset

from cybytepool.inputs.integers cimport LOAD_STEP, STREAM_ID, VALUE, check_integers, load_ids
from cybytepool.inputs.strings cimport check_strings, load_strings
from cybytepool.pool.calls cimport pool_reserve
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport deallocate, grow_array
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.streams.buffer cimport stop_buffering
from cybytepool.streams.gather cimport Selection, copy_streams, measure_streams, next_window, select
from cybytepool.streams.pages cimport streams_cover
from cybytepool.streams.staged cimport (
    Staged, staged_free, staged_reserve, undo_note_staged, write_staged,
)
from cybytepool.streams.steps cimport Writes, highest_id, write_step
from cybytepool.structs cimport streams_num_bytes


cdef int check_batch(const Batch* batch) except -1 nogil:
    cdef int64_t count = batch.ids.size
    if batch.values and batch.values.size != count:
        value_error("there are %lld ids and %lld values", count, batch.values.size)
    if batch.records and batch.records.size != count:
        value_error(
            "there are %lld ids and %lld offsets; n records need n + 1 offsets",
            count, batch.records.size + 1,
        )
    check_integers(batch.ids, STREAM_ID)
    if batch.values:
        return check_integers(batch.values, VALUE)
    check_strings(batch.records, INT64_MAX)
    return 0


cdef int write_checked(Streams* streams, const Batch* batch, int64_t* written) except -1 nogil:
    cdef Steps step = in_steps(written[0], batch.ids.size, LOAD_STEP)
    cdef Writes some = Writes(batch.ids, batch.values, 0, 0, NULL, NULL)
    cdef Span[LOAD_STEP] records
    while next_step(&step):
        if batch.records:
            load_strings(batch.records, step.start, step.count, INT64_MAX, records)
            some.records = records
        some.start, some.count = step.start, step.count
        write_step(streams, some, written)


cdef int write_batch(Streams* streams, const Batch* batch, int64_t* written) except -1 nogil:
    if written[0] == 0:
        check_batch(batch)
        pool_reserve(streams.pool, batch.ids.size)
    return write_checked(streams, batch, written)


# Merging

cdef struct Merging:
    Selection source
    const Integers* ids
    Staged staged
    uint8_t* data  # of some of the source's streams
    int64_t capacity


cdef int merge_window(Merging* merging, Steps window) except -1 nogil:
    cdef int64_t[LOAD_STEP + 1] offsets
    cdef uint32_t[LOAD_STEP] ids
    cdef Span[LOAD_STEP] records
    cdef Staged* staged = &merging.staged
    cdef int64_t num_records = 0
    cdef int64_t i
    offsets[0] = 0
    cdef int64_t size = measure_streams(&merging.source, window.start, window.count, offsets)
    grow_array(&merging.data, &merging.capacity, size, 1)
    copy_streams(&merging.source, window.start, window.count, offsets, merging.data)
    if staged.done + window.count > staged.capacity:
        staged_reserve(staged, 2 * (staged.done + window.count))
    if merging.ids:
        load_ids(merging.ids, window.start, window.count, ids)
    for i in range(window.count):
        if offsets[i + 1] > offsets[i]:  # an empty one would make a page for nothing
            staged.ids[staged.done + num_records] = ids[i] if merging.ids else window.start + i
            records[num_records] = Span(merging.data + offsets[i], offsets[i + 1] - offsets[i])
            num_records += 1
    return write_staged(staged, records, num_records)


cdef int64_t size_needed(const Integers* ids) except -1 nogil:
    cdef uint32_t[LOAD_STEP] loaded
    cdef Steps step = in_steps(0, ids.size, LOAD_STEP)
    cdef int64_t size = 0
    while next_step(&step):
        load_ids(ids, step.start, step.count, loaded)
        size = max(size, <int64_t>highest_id(loaded, step.count) + 1)
    return size


cdef int merge_streams(Streams* streams, const Streams* other, const Integers* ids) except -1 nogil:
    if streams == other:
        value_error("streams cannot be merged into themselves: merge a copy")
    if ids and ids.size != other.size:
        value_error("there are %lld ids and %lld streams to merge", ids.size, other.size)
    cdef int64_t size = max(streams.size, size_needed(ids) if ids else other.size)
    cdef Steps window = in_steps(0, other.size, LOAD_STEP)
    cdef Merging merging
    cdef Undo undo
    memset(&merging, 0, sizeof(Merging))
    merging.ids = ids
    select(other, NULL, &merging.source)
    stop_buffering(streams)
    pool_reserve(streams.pool, streams_num_bytes(other))
    undo_begin(&undo, streams.pool)
    undo_note_staged(&undo, &merging.staged, streams)
    try:
        while next_window(other, &window):
            merge_window(&merging, window)
        if size:
            streams_cover(streams, size - 1)
        streams.size = max(streams.size, size)
        streams.totals.raw_bytes -= other.totals.vint_bytes
        streams.totals.vint_bytes += other.totals.vint_bytes
        streams.totals.num_vints += other.totals.num_vints
        undo_keep(&undo)
    finally:
        undo_end(&undo)
        staged_free(&merging.staged)
        deallocate(merging.data)
