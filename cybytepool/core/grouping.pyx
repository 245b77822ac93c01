"""Staging a batch's records, in groups or in order."""

from libc.stdint cimport INT64_MAX, uint32_t, uint64_t
from libc.string cimport memcmp, memset

from cybytepool.core.errors cimport value_error
from cybytepool.core.ints cimport RUN, VALUE, load_ids, load_ints
from cybytepool.core.machine cimport leading_zeros
from cybytepool.core.memory cimport deallocate, resized
from cybytepool.core.pool cimport pool_limit
from cybytepool.core.records cimport load_records, records_num_bytes
from cybytepool.core.runs cimport PAGE_BITS, PAGE_IDS
from cybytepool.core.slices cimport FIRST_LEVEL_SIZE, LAST_LEVEL_SIZE
from cybytepool.core.staged cimport (
    staged_free, staged_reserve, undo_note_staged, write_staged_records,
    write_staged_vints,
)
from cybytepool.core.vint cimport MAX_VINT_SIZE


cdef enum:
    GROUP_BITS = 8           # 64 groups, or 1,024, were no faster
    NUM_GROUPS = 256
    GROUPED_RUN = 1 << 16    # records sorted at a time: they fit the second-level cache
    MAX_RUN_BYTES = 1 << 24  # of records written between chances for Ctrl-C

    # Sorting costs about 3 ns a record. It pays for enough records, once the places being
    # written are spread over more memory than the processor keeps translations for.
    FEWEST_GROUPED = 1 << 13
    SPREAD_BYTES = 1 << 24
    SAMPLE = 128  # ids looked at, to see whether a batch is in order already

    # The most that a record takes from the pool beyond twice its size, waste included.
    WORST_OVERHEAD = 2 * (PAGE_IDS * FIRST_LEVEL_SIZE + LAST_LEVEL_SIZE)

cdef struct Groups:
    uint32_t places[NUM_GROUPS]  # where each group's next record goes
    uint32_t ends[NUM_GROUPS]
    uint32_t count
    int shift


cdef void scratch_free(Scratch* scratch) noexcept nogil:
    staged_free(&scratch.staged)
    deallocate(scratch.records)


cdef bint should_group(
    const Streams* streams, const Ints* ids, int64_t start, int64_t count
) except -1 nogil:
    cdef int64_t tails = streams.num_pages * PAGE_IDS * LAST_LEVEL_SIZE
    cdef uint32_t[SAMPLE + 1] sample
    cdef int64_t jumps = 0
    cdef int64_t i
    if count < FEWEST_GROUPED or min(tails, streams.pool.position) < SPREAD_BYTES:
        return False
    load_ids(ids, start, SAMPLE + 1, sample)
    for i in range(SAMPLE):
        jumps += (sample[i] ^ sample[i + 1]) >> PAGE_BITS != 0
    return jumps > SAMPLE >> 2


cdef int64_t grouped_length(
    const Streams* streams, const Batch* batch, int64_t start
) except -1 nogil:
    cdef int64_t count = min(<int64_t>GROUPED_RUN, batch.ids.size - start)
    if not should_group(streams, batch.ids, start, count):
        return 0
    cdef int64_t size = (
        count * MAX_VINT_SIZE if batch.values else records_num_bytes(batch.records, start, count)
    )
    # Near its cap the pool is written in order, so that it fills to the last record.
    cdef int64_t room = pool_limit(streams.pool) - streams.pool.position
    return count if size <= MAX_RUN_BYTES and 2 * size + count * WORST_OVERHEAD <= room else 0


cdef inline int64_t group_of(const Groups* groups, uint32_t id) noexcept nogil:
    return min(id >> groups.shift, <uint32_t>NUM_GROUPS - 1)


cdef inline int plan_groups(
    Groups* groups, const Streams* streams, const Ints* ids, int64_t start, int64_t count
) except -1 nogil:
    """Count each group's records. Ids that are higher than any so far go in the last."""
    cdef uint32_t[RUN] run_ids
    cdef int64_t done = 0
    cdef int64_t run, i
    groups.shift = max(0, 64 - leading_zeros(streams.size - 1 | 1) - GROUP_BITS)
    groups.count = count
    memset(groups.ends, 0, sizeof(groups.ends))
    while done < count:
        run = min(<int64_t>RUN, count - done)
        load_ids(ids, start + done, run, run_ids)
        for i in range(run):
            groups.ends[group_of(groups, run_ids[i])] += 1
        done += run
    for i in range(NUM_GROUPS):
        groups.places[i] = groups.ends[i - 1] if i else 0
        groups.ends[i] += groups.places[i]
    return 0


cdef inline int64_t next_place(Groups* groups, uint32_t id) noexcept nogil:
    cdef uint32_t* place = &groups.places[group_of(groups, id)]
    place[0] += 1
    return min(place[0], groups.count) - 1


cdef int stage_in_groups(
    Scratch* scratch, const Streams* streams, const Batch* batch, int64_t start, int64_t count
) except -1 nogil:
    cdef uint32_t* staged_ids = scratch.staged.ids
    cdef uint64_t* staged_values = scratch.staged.words
    cdef uint32_t[RUN] ids
    cdef uint64_t[RUN] values
    cdef Span[RUN] records
    cdef int64_t end = start + count
    cdef int64_t run, place, i
    cdef Groups groups
    plan_groups(&groups, streams, batch.ids, start, count)
    while start < end:
        run = min(<int64_t>RUN, end - start)
        load_ids(batch.ids, start, run, ids)
        if batch.values:
            load_ints(batch.values, VALUE, start, run, values)
            for i in range(run):
                place = next_place(&groups, ids[i])
                staged_ids[place] = ids[i]
                staged_values[place] = values[i]
        else:
            load_records(batch.records, start, run, INT64_MAX, records)
            for i in range(run):
                place = next_place(&groups, ids[i])
                staged_ids[place] = ids[i]
                scratch.records[place] = records[i]
        start += run
    if memcmp(groups.places, groups.ends, sizeof(groups.ends)):  # the ids were read twice
        value_error("another thread changed the batch while it was being read")
    return 0


cdef int stage_in_order(
    Scratch* scratch, const Batch* batch, int64_t start, int64_t count
) except -1 nogil:
    cdef int64_t done = 0
    cdef int64_t run
    load_ids(batch.ids, start, count, scratch.staged.ids)
    if batch.values:
        return load_ints(batch.values, VALUE, start, count, scratch.staged.words)
    while done < count:
        run = min(<int64_t>RUN, count - done)
        load_records(batch.records, start + done, run, INT64_MAX, scratch.records + done)
        done += run
    return 0


cdef int write_part(
    Undo* undo, Scratch* scratch, Streams* streams, const Batch* batch, int64_t start,
    int64_t count,
) except -1 nogil:
    staged_reserve(&scratch.staged, count)
    if batch.records and count > scratch.capacity:
        scratch.records = <Span*>resized(scratch.records, count, sizeof(Span))
        scratch.capacity = count
    if should_group(streams, batch.ids, start, count):
        stage_in_groups(scratch, streams, batch, start, count)
    else:
        stage_in_order(scratch, batch, start, count)
    undo_note_staged(undo, &scratch.staged, streams)
    if batch.values:
        return write_staged_vints(&scratch.staged, count)
    return write_staged_records(&scratch.staged, scratch.records, count)
