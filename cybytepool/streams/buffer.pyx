"""When to put writes off, and the memory that they wait in."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from cybytepool.core.slices cimport FIRST_LEVEL_SIZE, LAST_LEVEL_SIZE
from cybytepool.pool.blocks cimport Blocks, can_buffer, enlarge_table
from cybytepool.runtime.interpreter cimport has_gil
from cybytepool.runtime.lock cimport DRAINING, end_turn, take_turn
from cybytepool.runtime.machine cimport Span, copy_short
from cybytepool.runtime.memory cimport allocate_zeros, deallocate, grow_array, resized
from cybytepool.runtime.pacing cimport MUCH_WORK
from cybytepool.runtime.system cimport atomic_add, load_under_eight, trim_heap
from cybytepool.streams.drain cimport QUEUE_BYTES, Queue, drain
from cybytepool.streams.pages cimport open_cursor
from cybytepool.structs cimport (
    HEADER_SIZE, LINEUP_SIZE, LONGEST_BUFFERED, PAGE_BITS, PAGE_IDS, RANGE_BITS, RANGE_IDS,
    SIZE_BITS, WRITE_SLACK, Page, Range, WriteBuffer, buffer_bytes, has_page, page_bit, queue_word,
)


cdef enum:
    LEAST_GROWTH = 256        # of a range's bytes
    MOST_SIZE = 1 << 28       # so that no drain takes over a second
    MOST_UNDOABLE = 1 << 18   # writes, during which nothing can be drained
    LEAST_RETURNED = 1 << 20  # to the system
    SAMPLE = 32               # writes of a lineup that are looked at
    WIDE_RECORD = 128         # bytes: copying such a one twice costs as much as a miss
    # Addresses that a drain may take for each byte of the buffer. The smallest write can take a
    # slice of the last level, and an eighth more covers what is left unused between slices.
    RESERVED = LAST_LEVEL_SIZE * 9 // 8 // (HEADER_SIZE + 1)

thresholds = Thresholds(
    pages_for_queue=64, bytes_for_queue=1 << 16, pages_for_ranges=512, writes_for_ranges=1 << 14,
    least_size=1 << 19,
)


cdef inline int64_t scatter_needed(const Streams* streams) noexcept nogil:
    """Scattered writes before ranges are used. With fewer, an early read would undo the gain."""
    return thresholds.writes_for_ranges * (1 + (streams.num_pages >> 12) + (streams.capacity >> 16))


cdef uint32_t pages_made(const Streams* streams, int64_t id) noexcept nogil:
    """A bit for each in its range."""
    cdef uint32_t made = 0
    cdef int64_t page
    for page in range(RANGE_IDS >> PAGE_BITS):
        made |= <uint32_t>has_page(streams, (id & -RANGE_IDS) + page * PAGE_IDS) << page
    return made


cdef void judge_lineup(
    Streams* streams, Lineup* lineup, int64_t num_bytes, int64_t num_coming
) noexcept nogil:
    """Set its `is_scattered`, and count the writes that ranges would help, less the others."""
    cdef WriteBuffer* buffer = &streams.buffer
    cdef int64_t count = lineup.count
    cdef int64_t seen = min(count, <int64_t>SAMPLE)
    cdef int64_t jumps = 0
    cdef int64_t id
    lineup.is_scattered = False
    if streams.num_pages < thresholds.pages_for_ranges or count == 0:
        return
    for id in lineup.ids[count - seen : count]:
        jumps += (id ^ buffer.last_id) >> RANGE_BITS != 0
        buffer.last_id = id
    if streams.num_pages >= 4 * thresholds.pages_for_ranges:
        lineup.is_scattered = 2 * jumps > seen
    if num_bytes > WIDE_RECORD * count:
        jumps = 0
    elif lineup.is_scattered:
        count += num_coming
    buffer.scatter += (2 * jumps - seen) * count // seen
    buffer.scatter = max(0, min(buffer.scatter, 2 * scatter_needed(streams)))


# Memory

cdef int64_t size_allowed(const Streams* streams) noexcept nogil:
    """An eighth of the least that the streams hold, which comes to about a tenth of the whole."""
    cdef int64_t pages = streams.num_pages * (sizeof(Page) + PAGE_IDS * FIRST_LEVEL_SIZE)
    cdef int64_t chains = min(streams_num_bytes(streams), streams.pool.position)
    cdef int64_t held = pages + chains + streams.capacity * sizeof(Page*)
    cdef int64_t size = max(thresholds.least_size, min(held // 8, <int64_t>MOST_SIZE))
    return size + streams.buffer.num_ranges * sizeof(Range)


cdef int64_t growth_for(const WriteBuffer* buffer, int64_t id, int64_t size) noexcept nogil:
    cdef const Range* buffered = &buffer.ranges[id >> RANGE_BITS]
    if buffered.limit - buffered.next >= size + WRITE_SLACK:
        return 0
    return (buffered.limit - buffered.start) // 4 + size + LEAST_GROWTH


cdef void add_to_size(Streams* streams, int64_t change) noexcept nogil:
    atomic_add(&(<Blocks>streams.pool.owner).reserved, RESERVED * change)
    if atomic_add(&streams.buffer.size, change) == 0:
        (<Blocks>streams.pool.owner).is_unsettled = True  # so that settling notices the buffer


cdef int cover_ranges(Streams* streams, int64_t id) except -1 nogil:
    cdef WriteBuffer* buffer = &streams.buffer
    cdef int64_t covered = buffer.num_ranges
    cdef int64_t needed = (max(id, (streams.capacity << PAGE_BITS) - 1) >> RANGE_BITS) + 1
    grow_array(&buffer.ranges, &buffer.num_ranges, needed, sizeof(Range))
    memset(buffer.ranges + covered, 0, (buffer.num_ranges - covered) * sizeof(Range))
    if buffer.num_ranges > covered:
        add_to_size(streams, (buffer.num_ranges - covered) * sizeof(Range))


cdef void free_ranges(Streams* streams) noexcept nogil:
    cdef Range* buffered
    for buffered in streams.buffer.ranges[: streams.buffer.num_ranges]:
        add_to_size(streams, buffered.start - buffered.limit)
        deallocate(buffered.start)
        buffered.start = buffered.next = buffered.limit = NULL


cdef void drop_buffer(Streams* streams) noexcept nogil:
    cdef WriteBuffer* buffer = &streams.buffer
    cdef int64_t size = buffer.size
    cdef bint is_large = size > LEAST_RETURNED and 4 * size > size_allowed(streams)
    free_ranges(streams)
    deallocate(buffer.ranges)
    deallocate(buffer.queue)
    buffer.ranges, buffer.queue = NULL, NULL
    buffer.num_ranges = buffer.scatter = 0
    buffer.bytes_at_stop = streams_num_bytes(streams)
    if size:
        add_to_size(streams, -buffer.size)  # last, as it lets other readers in
    if is_large:  # which is rare, since the streams have then grown by a share of themselves
        trim_heap()


# Draining

cdef int drain_all(Streams* streams) except -1 nogil:
    if streams.buffer.size < MUCH_WORK or not has_gil():
        return drain(streams)
    with gil:
        with nogil:
            return drain(streams)


cdef int stop_buffering(Streams* streams) except -1 nogil:
    if streams.buffer.size:
        drain_all(streams)
    drop_buffer(streams)


cdef int drain_for_readers(Streams* streams) except -1 nogil:
    """One at a time, among all the streams of the pool."""
    take_turn((<Blocks>streams.pool.owner).lock, DRAINING)
    try:
        if streams.buffer.size:
            stop_buffering(streams)
    finally:
        end_turn((<Blocks>streams.pool.owner).lock)


# Writing

cdef inline bint may_wait(const Streams* streams, int64_t size) noexcept nogil:
    return 0 <= size <= LONGEST_BUFFERED and can_buffer(streams.pool)


cdef bint prepare_range(Streams* streams, int64_t id, int64_t size) except -1 nogil:
    cdef WriteBuffer* buffer = &streams.buffer
    cdef int64_t scatter = buffer.scatter
    if buffer.queue:
        stop_buffering(streams)
        buffer.scatter = scatter  # which stopping forgets
    if not buffer.ranges and scatter < scatter_needed(streams):
        return False
    if scatter and may_wait(streams, size):
        cover_ranges(streams, id)
        if buffer.size + growth_for(buffer, id, size) > size_allowed(streams):
            drain_all(streams)
            if buffer.size + growth_for(buffer, id, size) > size_allowed(streams):
                free_ranges(streams)
        return True
    stop_buffering(streams)
    return False


cdef int prepare_for_undo(Streams* streams, int64_t num_vints) except -1 nogil:
    return stop_buffering(streams) if num_vints > MOST_UNDOABLE else prepare_range(streams, 0, 0)


cdef int write_to_range(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef WriteBuffer* buffer = &streams.buffer
    cover_ranges(streams, id)
    cdef Range* buffered = &buffer.ranges[id >> RANGE_BITS]
    cdef int64_t growth = growth_for(buffer, id, size)
    cdef int64_t used = buffered.next - buffered.start
    cdef int64_t capacity = buffered.limit - buffered.start + growth
    enlarge_table(streams.pool, streams.pool.stop + RESERVED * growth)
    if growth:
        buffered.start = <uint8_t*>resized(buffered.start, capacity, 1)
        buffered.next, buffered.limit = buffered.start + used, buffered.start + capacity
        add_to_size(streams, growth)
    open_cursor(streams, id)
    buffered.pages = buffered.pages | page_bit(id) if buffered.pages else pages_made(streams, id)
    buffer_bytes(buffer.ranges, id, data, size)


cdef void remove_from_range(Streams* streams, int64_t id, int64_t size) noexcept nogil:
    cdef Range* buffered = &streams.buffer.ranges[id >> RANGE_BITS]
    buffered.next -= size + (2 * HEADER_SIZE if size >> SIZE_BITS else HEADER_SIZE)
    buffered.pages = 0  # some may be dropped too


# Lone writes

cdef inline bint queue_takes(const Queue* queue, int64_t size) noexcept nogil:
    cdef int64_t room = min(<int64_t>LONGEST_BUFFERED, QUEUE_BYTES - queue.size)
    return queue.lineup.count < LINEUP_SIZE and 0 <= size <= room


cdef void enqueue(Streams* streams, int64_t id, const uint8_t* data, int64_t size) noexcept nogil:
    cdef Queue* queue = <Queue*>streams.buffer.queue
    if 0 < size <= 4:
        queue_word(streams, id, <uint32_t>load_under_eight(data, size), size)
    else:
        copy_short(&queue.data[queue.size], data, size)
        queue.records[queue.lineup.count] = Span(&queue.data[queue.size], size)
        queue.lineup.records = queue.records
        queue.size += size
        queue_word(streams, id, 0, 0)


cdef int prepare_lone_write(Streams* streams, int64_t id, int64_t size) except -1 nogil:
    """Get ready for a lone write that no queue has room for."""
    cdef WriteBuffer* buffer = &streams.buffer
    enlarge_table(streams.pool, streams.pool.stop + RESERVED * sizeof(Queue))
    if buffer.queue:
        judge_lineup(streams, buffer.queue, (<Queue*>buffer.queue).size, 0)
        drain(streams)
    if buffer.ranges or buffer.scatter >= scatter_needed(streams):
        prepare_range(streams, id, size)
    elif not may_wait(streams, size):
        stop_buffering(streams)
    elif not buffer.queue:
        buffer.queue = <Lineup*>allocate_zeros(1, sizeof(Queue))
        add_to_size(streams, sizeof(Queue))


cdef bint put_off(Streams* streams, int64_t id, const uint8_t* data, int64_t size) except -1 nogil:
    cdef WriteBuffer* buffer = &streams.buffer
    if not buffer.queue or not queue_takes(<Queue*>buffer.queue, size):
        prepare_lone_write(streams, id, size)
    if buffer.ranges:
        write_to_range(streams, id, data, size)
    elif buffer.queue:
        if not has_page(streams, id):
            open_cursor(streams, id)
        enqueue(streams, id, data, size)
    return buffer.size != 0
