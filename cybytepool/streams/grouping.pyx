"""Staging a batch's records, in groups or in order."""

from libc.stdint cimport INT64_MAX, uint32_t, uint64_t

from cybytepool.core.slices cimport FIRST_LEVEL_SIZE, LAST_LEVEL_SIZE
from cybytepool.inputs.integers cimport LOAD_STEP, VALUE, load_ids, load_integers
from cybytepool.inputs.strings cimport guess_num_bytes, load_strings
from cybytepool.pool.blocks cimport pool_limit
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport leading_zeros, unlikely
from cybytepool.runtime.memory cimport allocate_zeros, deallocate, resized
from cybytepool.runtime.vint cimport MAX_VINT_SIZE
from cybytepool.runtime.workers cimport run_tasks, share, threads_for
from cybytepool.streams.staged cimport (
    highest_id, staged_free, staged_reserve, undo_note_staged, write_staged,
)
from cybytepool.streams.team_writing cimport ready_for_team, write_as_team
from cybytepool.structs cimport PAGE_BITS, PAGE_IDS


cdef enum:
    GROUP_BITS = 8           # 64 groups, or 1,024, were no faster
    NUM_GROUPS = 1 << GROUP_BITS
    MOST_GROUPED = 1 << 20   # records sorted at a time: the more, the closer their cursors lie
    MOST_BYTES = 1 << 26     # and their bytes, which are read out of order

    # Sorting costs about 2 ns a record. It pays for enough records, once the places being
    # written are spread over more memory than the processor keeps translations for.
    FEWEST_GROUPED = 1 << 13
    SPREAD_BYTES = 1 << 24
    SAMPLE = 128  # ids looked at, to see whether a batch is in order already

    # The most that a record takes from the pool beyond twice its size, waste included.
    WORST_OVERHEAD = 2 * (PAGE_IDS * FIRST_LEVEL_SIZE + LAST_LEVEL_SIZE)

cdef struct Share:  # of the records, which one task counts and then stages
    uint32_t places[NUM_GROUPS]  # where its next record of each group goes
    uint32_t ends[NUM_GROUPS]
    uint32_t top                 # its highest id
    int64_t num_bytes

cdef struct Sorting:
    Scratch* scratch
    const Batch* batch
    int64_t start
    int64_t count
    int shift
    int num_shares
    Share* shares


cdef void scratch_free(Scratch* scratch) noexcept nogil:
    staged_free(&scratch.staged)
    deallocate(scratch.records)


cdef bint should_group(
    const Streams* streams, const Integers* ids, int64_t start, int64_t count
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
    cdef int64_t count = min(<int64_t>MOST_GROUPED, batch.ids.size - start)
    cdef int64_t room = pool_limit(streams.pool) - streams.pool.position
    cdef int64_t size
    # Near its cap the pool is written in order, so that it fills to the last record.
    while should_group(streams, batch.ids, start, count):
        size = count * MAX_VINT_SIZE
        if batch.records:
            size = guess_num_bytes(batch.records, start, count)
        if size <= MOST_BYTES and 2 * size + count * WORST_OVERHEAD <= room:
            return count
        count >>= 1
    return 0


# Sorting. Ids that are higher than any so far go in the last group.

cdef inline uint32_t group_of(uint32_t id, int shift) noexcept nogil:
    return min(id >> shift, <uint32_t>NUM_GROUPS - 1)


cdef int count_share(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Sorting* sorting = <const Sorting*>context
    cdef Share* mine = &sorting.shares[task]
    cdef int64_t start = sorting.start + share(sorting.count, task, sorting.num_shares)
    cdef int64_t end = sorting.start + share(sorting.count, task + 1, sorting.num_shares)
    cdef int shift = sorting.shift
    cdef uint32_t[LOAD_STEP] ids
    cdef int64_t some, i
    while start < end:
        some = min(<int64_t>LOAD_STEP, end - start)
        load_ids(sorting.batch.ids, start, some, ids)
        for i in range(some):
            mine.ends[group_of(ids[i], shift)] += 1
        start += some
    return 0


cdef inline uint32_t next_place(Share* mine, uint32_t group) except? 0xFFFFFFFF nogil:
    if unlikely(mine.places[group] == mine.ends[group]):  # the ids are read twice
        value_error("another thread changed the batch while it was being read")
    mine.places[group] += 1
    return mine.places[group] - 1


cdef int stage_share(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Sorting* sorting = <const Sorting*>context
    cdef const Batch* batch = sorting.batch
    cdef Share mine = sorting.shares[task]
    cdef int64_t start = sorting.start + share(sorting.count, task, sorting.num_shares)
    cdef int64_t end = sorting.start + share(sorting.count, task + 1, sorting.num_shares)
    cdef uint32_t* staged_ids = sorting.scratch.staged.ids
    cdef uint64_t* staged_values = <uint64_t*>sorting.scratch.staged.writes
    cdef Span* staged_records = sorting.scratch.records
    cdef int shift = sorting.shift
    cdef uint32_t[LOAD_STEP] ids
    cdef uint64_t[LOAD_STEP] values
    cdef Span[LOAD_STEP] records
    cdef int64_t some, place, i
    while start < end:
        some = min(<int64_t>LOAD_STEP, end - start)
        load_ids(batch.ids, start, some, ids)
        mine.top = max(mine.top, highest_id(ids, some))
        if batch.values:
            load_integers(batch.values, VALUE, start, some, values)
            for i in range(some):
                place = next_place(&mine, group_of(ids[i], shift))
                staged_ids[place] = ids[i]
                staged_values[place] = values[i]
        else:
            load_strings(batch.records, start, some, INT64_MAX, records)
            for i in range(some):
                place = next_place(&mine, group_of(ids[i], shift))
                staged_ids[place] = ids[i]
                staged_records[place] = records[i]
                mine.num_bytes += records[i].size
        start += some
    sorting.shares[task] = mine
    return 0


cdef int stage_in_groups(Sorting* sorting) except -1 nogil:
    """The last share then has the groups' ends, the highest id and the bytes in all."""
    cdef Share* last = &sorting.shares[sorting.num_shares - 1]
    cdef uint32_t place = 0
    cdef int group, task
    run_tasks(count_share, sorting, sorting.num_shares, sorting.num_shares)
    for group in range(NUM_GROUPS):
        for task in range(sorting.num_shares):
            sorting.shares[task].places[group] = place
            place += sorting.shares[task].ends[group]
            sorting.shares[task].ends[group] = place
    run_tasks(stage_share, sorting, sorting.num_shares, sorting.num_shares)
    for task in range(sorting.num_shares - 1):
        last.top = max(last.top, sorting.shares[task].top)
        last.num_bytes += sorting.shares[task].num_bytes
    return 0


cdef int stage_in_order(
    Scratch* scratch, const Batch* batch, int64_t start, int64_t count
) except -1 nogil:
    cdef int64_t done = 0
    cdef int64_t some
    load_ids(batch.ids, start, count, scratch.staged.ids)
    if batch.values:
        return load_integers(batch.values, VALUE, start, count, <uint64_t*>scratch.staged.writes)
    while done < count:
        some = min(<int64_t>LOAD_STEP, count - done)
        load_strings(batch.records, start + done, some, INT64_MAX, scratch.records + done)
        done += some
    return 0


cdef int write_part(
    Undo* undo, Scratch* scratch, Streams* streams, const Batch* batch, int64_t start,
    int64_t count,
) except -1 nogil:
    staged_reserve(&scratch.staged, count)
    if batch.records and count > scratch.capacity:
        scratch.records = <Span*>resized(scratch.records, count, sizeof(Span))
        scratch.capacity = count
    undo_note_staged(undo, &scratch.staged, streams)
    cdef const Span* records = scratch.records if batch.records else NULL
    if not should_group(streams, batch.ids, start, count):
        stage_in_order(scratch, batch, start, count)
        return write_staged(&scratch.staged, records, count)

    cdef int threads = threads_for(count, FEWEST_GROUPED)
    cdef int shift = max(<int>PAGE_BITS, 64 - leading_zeros(streams.size - 1 | 1) - GROUP_BITS)
    cdef Share* shares = <Share*>allocate_zeros(threads, sizeof(Share))
    cdef const Share* whole = &shares[threads - 1]
    cdef Sorting sorting = Sorting(scratch, batch, start, count, shift, threads, shares)
    try:
        stage_in_groups(&sorting)
        if threads > 1 and ready_for_team(streams, count, whole.top, whole.num_bytes):
            return write_as_team(&scratch.staged, records, &whole.ends[0], NUM_GROUPS, threads)
        return write_staged(&scratch.staged, records, count)
    finally:
        deallocate(shares)
