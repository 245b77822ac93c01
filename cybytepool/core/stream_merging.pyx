"""Appending one set of streams to another."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

from cybytepool.core.errors cimport value_error
from cybytepool.core.export cimport copy_part, measure_part
from cybytepool.core.gather cimport Selection, next_window, select
from cybytepool.core.ints cimport RUN, load_ids
from cybytepool.core.memory cimport deallocate, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span, pool_reserve
from cybytepool.core.staged cimport (
    Staged, highest, new_staged, staged_free, staged_reserve, undo_note_staged,
    write_staged,
)
from cybytepool.core.streams cimport streams_cover, streams_num_bytes
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep


cdef struct Merging:
    Selection source
    const Ints* ids
    Staged staged
    uint8_t* data  # of a run of the source's streams
    int64_t capacity


cdef int merge_run(Merging* merging, int64_t start, int64_t count) except -1 nogil:
    cdef int64_t[RUN + 1] offsets
    cdef uint32_t[RUN] ids
    cdef Span[RUN] records
    cdef Staged* staged = &merging.staged
    cdef int64_t num_records = 0
    cdef int64_t i
    offsets[0] = 0
    measure_part(&merging.source, start, count, offsets)
    merging.data = <uint8_t*>with_capacity(merging.data, &merging.capacity, offsets[count], 1)
    copy_part(&merging.source, start, count, offsets, merging.data)
    if staged.done + count > staged.capacity:
        staged_reserve(staged, 2 * (staged.done + count))
    if merging.ids:
        load_ids(merging.ids, start, count, ids)
    for i in range(count):
        if offsets[i + 1] > offsets[i]:  # an empty one would make a page for nothing
            staged.ids[staged.done + num_records] = ids[i] if merging.ids else <uint32_t>(start + i)
            records[num_records] = Span(merging.data + offsets[i], offsets[i + 1] - offsets[i])
            num_records += 1
    return write_staged(staged, records, num_records)


cdef int64_t size_needed(const Ints* ids) except -1 nogil:
    cdef uint32_t[RUN] run
    cdef int64_t start = 0
    cdef int64_t size = 0
    cdef int64_t count
    while start < ids.size:
        count = min(<int64_t>RUN, ids.size - start)
        load_ids(ids, start, count, run)
        size = max(size, <int64_t>highest(run, count) + 1)
        start += count
    return size


cdef int streams_merge(Streams* streams, const Streams* other, const Ints* ids) except -1 nogil:
    if streams == other:
        value_error("streams cannot be merged into themselves: merge a copy")
    if ids and ids.size != other.size:
        value_error("there are %lld ids and %lld streams to merge", ids.size, other.size)
    cdef int64_t size = max(streams.size, size_needed(ids) if ids else other.size)
    cdef Merging merging = Merging(select(other, NULL), ids, new_staged(), NULL, 0)
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t end = 0
    cdef int64_t count
    cdef Undo undo
    pool_reserve(streams.pool, 2 * streams_num_bytes(other))
    undo_begin(&undo, streams.pool)
    undo_note_staged(&undo, &merging.staged, streams)
    try:
        while True:
            if start == end:
                count = next_window(other, &start)
                if count == 0:
                    break
                end = start + count
            count = min(<int64_t>RUN, end - start)
            merge_run(&merging, start, count)
            pace(&pacer, 8 * RUN + merging.capacity)
            start += count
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
    return 0
