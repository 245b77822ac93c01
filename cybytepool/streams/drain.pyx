"""Draining ranges. Each thread has its own copy of the pool, and takes whole blocks for it."""

from libc.stdint cimport UINT64_MAX, uint16_t, uint32_t, uint64_t
from libc.string cimport memmove, memset

from cybytepool.core.pool cimport BYTE_BLOCK_SIZE, Pool, pool_at
from cybytepool.pool.blocks cimport Blocks, take_bare_block, take_memory
from cybytepool.runtime.interpreter cimport known_thread, nap
from cybytepool.runtime.lock cimport DRAINING
from cybytepool.runtime.machine cimport load64, store32, unlikely
from cybytepool.runtime.pacing cimport next_index, pace
from cybytepool.runtime.system cimport atomic_add, atomic_load, atomic_replace
from cybytepool.runtime.workers cimport MOST_TASKS, MOST_THREADS, run_tasks, share, threads_for
from cybytepool.streams.lineup cimport look_ahead, write_lineup
from cybytepool.structs cimport (
    HEADER_SIZE, PAGE_BITS, PAGE_IDS, RANGE_BITS, RANGE_IDS, SIZE_BITS, Page, Range, WriteBuffer,
    line_up,
)


cdef enum:
    LEAST_DRAINED = 1 << 19  # bytes for each thread, which leaves a block unfilled

cdef struct Member:
    Pool pool
    char padding[64]  # so that no two share a cache line

cdef struct DrainJob:
    const Streams* streams
    int64_t num_tasks
    int64_t front      # the first block that no member has taken
    int64_t is_taking  # one is moving that on
    bint avoids_gil    # for a read from cimport, which a thread that has the GIL may be awaiting
    Member members[MOST_THREADS]


cdef const uint8_t* line_up_writes(
    Page** pages, const uint8_t* next, const uint8_t* end, Lineup* lineup, Span* records
) noexcept nogil:
    """Take as many as fit, and return where the rest begin."""
    cdef int64_t count = 0
    cdef uint64_t word, id, size
    cdef uint64_t sizes_less_one = 0
    while next < end and count < LINEUP_SIZE:
        word = load64(next)
        id, size = word >> SIZE_BITS & (RANGE_IDS - 1), word & ((1 << SIZE_BITS) - 1)
        word >>= 8 * HEADER_SIZE
        sizes_less_one |= size - 1
        line_up(lineup, count, &pages[id >> PAGE_BITS].cursors[id & (PAGE_IDS - 1)])
        lineup.words[count] = <uint32_t>(word & ~(UINT64_MAX << 8 * size))
        lineup.sizes[count] = <uint32_t>size
        if unlikely(size == 0):
            size, next = <uint16_t>word, next + HEADER_SIZE
        records[count] = Span(next + HEADER_SIZE, size)
        next += HEADER_SIZE + size
        count += 1
    lineup.count, lineup.done, lineup.before = count, 0, NULL
    lineup.is_scattered = False
    lineup.records = records if sizes_less_one >= 4 else NULL
    return next


cdef int drain_range(Pool* pool, Page** pages, Range* buffered) except -1 nogil:
    cdef const uint8_t* next = buffered.start
    cdef Span[LINEUP_SIZE] records
    cdef const uint8_t* after
    cdef Lineup lineup
    lineup.done = 0
    buffered.pages = 0  # so that its next write sees to the table of blocks
    try:
        while next < buffered.next:
            after = line_up_writes(pages, next, buffered.next, &lineup, records)
            look_ahead(pool, &lineup)
            write_lineup(pool, &lineup)
            next, lineup.done = after, 0
            pace()
    finally:
        if lineup.done:
            next = records[lineup.done - 1].data + records[lineup.done - 1].size
        memmove(buffered.start, next, buffered.next - next)
        buffered.next -= next - buffered.start


cdef int drain_queue(Pool* pool, Queue* queue) except -1 nogil:
    cdef Lineup* lineup = &queue.lineup
    cdef int64_t i
    if lineup.records:
        for i in range(lineup.done, lineup.count):
            if lineup.sizes[i]:
                store32(<uint8_t*>&lineup.words[i], lineup.words[i])
                queue.records[i] = Span(<uint8_t*>&lineup.words[i], lineup.sizes[i])
    if lineup.count:
        look_ahead(pool, lineup)
        write_lineup(pool, lineup)
    lineup.count = lineup.done = queue.size = 0
    lineup.records = NULL


cdef int drain_task(void* context, int64_t task, int thread) except -1 nogil:
    cdef DrainJob* job = <DrainJob*>context
    cdef const WriteBuffer* buffer = &job.streams.buffer
    cdef int64_t number = share(buffer.num_ranges, task, job.num_tasks) - 1
    cdef int64_t end = share(buffer.num_ranges, task + 1, job.num_tasks)
    cdef Page** pages
    while next_index(&number, end):
        if buffer.ranges[number].next != buffer.ranges[number].start:
            pages = job.streams.pages + (number << (RANGE_BITS - PAGE_BITS))
            drain_range(&job.members[thread].pool, pages, &buffer.ranges[number])


cdef int64_t take_block(Pool* pool, int64_t _size) except -1 nogil:
    """A stream is one member's, whose blocks rise, so addresses still rise along its chain."""
    cdef DrainJob* job = <DrainJob*>pool.owner
    while not atomic_replace(&job.is_taking, False, True):
        nap()
    cdef int64_t address = job.front
    try:
        if job.avoids_gil:
            take_bare_block(job.streams.pool, address)
        else:
            take_memory(job.streams.pool, address + 1, address + 1)
        job.front += BYTE_BLOCK_SIZE
    finally:
        atomic_replace(&job.is_taking, True, False)
    memset(pool_at(pool, address), 0, BYTE_BLOCK_SIZE)
    pool.stop = address + BYTE_BLOCK_SIZE
    return address


cdef int drain(Streams* streams) except -1 nogil:
    cdef Pool* pool = streams.pool
    cdef DrainJob job
    cdef Pool* member
    cdef int64_t size = 0
    cdef int64_t i
    for i in range(streams.buffer.num_ranges):
        size += streams.buffer.ranges[i].next - streams.buffer.ranges[i].start
    cdef int threads = threads_for(size, LEAST_DRAINED)
    job.streams, job.front, job.is_taking = streams, pool.stop, False
    cdef bint is_for_read = atomic_load(&(<Blocks>pool.owner).lock.turn) == DRAINING
    job.avoids_gil = is_for_read and not (known_thread() and known_thread().call.num_holds)
    job.num_tasks = 1 if threads == 1 else min(streams.buffer.num_ranges, MOST_TASKS)
    for i in range(threads):
        member = &job.members[i].pool
        member[0] = pool[0]
        member.take_block, member.owner = take_block, &job
        member.position = pool.stop if i else pool.position
    try:
        if streams.buffer.queue:
            return drain_queue(&job.members[0].pool, <Queue*>streams.buffer.queue)
        return run_tasks(drain_task, &job, job.num_tasks, threads)
    finally:
        for i in range(threads):
            member = &job.members[i].pool
            if member.stop > pool.stop or i == 0:  # others may be reading these two
                atomic_add(&pool.stop, member.stop - pool.stop)
                atomic_add(&pool.position, member.position - pool.position)
