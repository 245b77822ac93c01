"""Sharing staged writes out among threads, and adding up what they did."""

from libc.string cimport memset

from cybytepool.core.pool cimport BYTE_BLOCK_MASK, BYTE_BLOCK_SHIFT, Pool, left_in_block, pool_at
from cybytepool.core.slices cimport FIRST_LEVEL_SIZE, LAST_LEVEL_SIZE
from cybytepool.pool.blocks cimport Blocks
from cybytepool.pool.calls cimport pool_reserve
from cybytepool.runtime.memory cimport allocate_zeros, deallocate
from cybytepool.runtime.system cimport atomic_load, atomic_replace
from cybytepool.runtime.workers cimport MOST_THREADS, run_tasks, share
from cybytepool.streams.pages cimport streams_cover
from cybytepool.streams.staged cimport Write, write_staged
from cybytepool.structs cimport PAGE_BITS, PAGE_IDS, Totals


cdef enum:
    TASKS_A_THREAD = 4  # so that one that is held up does less
    CHUNK_SIZE = 4096

cdef struct Member:
    Pool pool
    Streams streams
    char padding[64]    # so that no two share a cache line

cdef struct Team:
    const Staged* staged
    const Span* records
    Member* members
    int64_t starts[TASKS_A_THREAD * MOST_THREADS + 1]  # of each task
    int64_t ends[TASKS_A_THREAD * MOST_THREADS]        # of what it has written
    int64_t front


cdef bint ready_for_team(
    Streams* streams, int64_t count, int64_t top, int64_t num_bytes
) except -1 nogil:
    cdef Pool* pool = streams.pool
    # Chunks waste a little, so a cap would be met at another record than on one thread.
    if (<Blocks>pool.owner).max_bytes >= 0 or (<Blocks>pool.owner).is_foreign:
        return False
    cdef int64_t pages = min(count, (top >> PAGE_BITS) + 1) * PAGE_IDS * FIRST_LEVEL_SIZE
    cdef int64_t most = 2 * (pages + 2 * num_bytes + count * LAST_LEVEL_SIZE)
    most += (MOST_THREADS + 1) * CHUNK_SIZE
    streams_cover(streams, top)
    pool_reserve(pool, most)
    return pool.position + most <= (<Blocks>pool.owner).num_ready << BYTE_BLOCK_SHIFT


cdef int64_t take_chunk(Pool* pool, int64_t size) except -1 nogil:
    """Threads that write at once each have a copy of the pool, whose room is one chunk.

    They claim chunks from a shared front, so addresses still rise along a chain. The blocks
    have been made ready, but not zeroed.
    """
    cdef int64_t front, start, stop
    while True:
        front = atomic_load(<int64_t*>pool.owner)
        start = front if size <= left_in_block(front) else front + left_in_block(front)
        stop = start + min(<int64_t>CHUNK_SIZE, left_in_block(start))
        if atomic_replace(<int64_t*>pool.owner, front, stop):
            break
    memset(pool_at(pool, front), 0, start - front)
    memset(pool_at(pool, start), 0, stop - start)
    pool.stop = stop
    return start


cdef int write_task(void* context, int64_t task, int thread) except -1 nogil:
    cdef Team* team = <Team*>context
    cdef Staged staged = team.staged[0]
    cdef int64_t count = team.starts[task + 1] - team.starts[task]
    staged.streams = &team.members[thread].streams
    staged.done = team.starts[task]
    try:
        return write_staged(&staged, team.records + staged.done if team.records else NULL, count)
    finally:
        team.ends[task] = staged.done


cdef void begin_team(Team* team, const Streams* streams, int num_threads) noexcept nogil:
    cdef Member* member
    cdef int thread
    team.front = (streams.pool.position + 15) & ~15  # past 2 GiB a slice must be aligned
    for thread in range(num_threads):
        member = &team.members[thread]
        member.pool = streams.pool[0]
        member.pool.position = member.pool.stop = 0
        member.pool.take_block = take_chunk
        member.pool.owner = &team.front
        member.streams = streams[0]
        member.streams.pool = &member.pool
        member.streams.totals = Totals(0, 0, 0)
        member.streams.num_pages = 0


cdef void end_team(Team* team, Streams* streams, int num_threads) noexcept nogil:
    cdef Pool* pool = streams.pool
    cdef const Member* member
    cdef int thread
    pool.position = team.front
    pool.stop = max(pool.stop, (team.front + BYTE_BLOCK_MASK) & ~<int64_t>BYTE_BLOCK_MASK)
    if pool.position < pool.stop:
        memset(pool_at(pool, pool.position), 0, pool.stop - pool.position)
    for thread in range(num_threads):
        member = &team.members[thread]
        if member.pool.stop == team.front:  # the rest of the last chunk need not be wasted
            pool.position = member.pool.position
        streams.size = max(streams.size, member.streams.size)
        streams.num_pages += member.streams.num_pages
        streams.totals.num_vints += member.streams.totals.num_vints
        streams.totals.vint_bytes += member.streams.totals.vint_bytes
        streams.totals.raw_bytes += member.streams.totals.raw_bytes


cdef int write_as_team(
    Staged* staged, const Span* records, const uint32_t* ends, int num_groups, int num_threads
) except -1 nogil:
    cdef int64_t count = ends[num_groups - 1]
    cdef int num_tasks = TASKS_A_THREAD * num_threads
    cdef int group = 0
    cdef int task
    cdef Team team
    team.staged = staged
    team.records = records
    team.starts[0] = 0
    for task in range(num_tasks):
        while ends[group] < share(count, task + 1, num_tasks):
            group += 1
        team.ends[task] = team.starts[task]
        team.starts[task + 1] = ends[group]
    team.members = <Member*>allocate_zeros(num_threads, sizeof(Member))
    begin_team(&team, staged.streams, num_threads)
    try:
        run_tasks(write_task, &team, num_tasks, num_threads)
    finally:
        end_team(&team, staged.streams, num_threads)
        deallocate(team.members)
        for task in range(num_tasks):  # mark those that were not made, for the undo log
            count = team.starts[task + 1] - team.ends[task]
            memset(staged.writes + team.ends[task], 0, count * sizeof(Write))
        staged.done = team.starts[num_tasks]
    return 0
