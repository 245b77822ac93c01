"""Measuring and copying streams, a group at a time."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from cybytepool.core.errors cimport index_error
from cybytepool.core.ints cimport ANY, load_ints
from cybytepool.core.machine cimport likely, prefetch, unlikely
from cybytepool.core.mapped cimport check_mapped
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Pool, Span, left_in_block, pool_at
from cybytepool.core.runs cimport (
    PAGE_BITS, PAGE_IDS, RunPage, page_runs, runs_locate, runs_next_page, runs_page,
)
from cybytepool.core.sink cimport sink_size, sink_write
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, LAST_LEVEL, LAST_LEVEL_SIZE, LEVEL_SIZE, LINK_SIZE, Slice, SliceWriter,
    is_last, step, writer_address, writer_level, writer_room,
)
from cybytepool.core.streams cimport Page, first_slice, streams_cursor


cdef enum:
    STEP = 32  # slices are copied in steps of this size: one for each of the first four levels
    SLACK = LAST_LEVEL_SIZE + STEP  # the most that copying one slice reads and writes
    PREFETCHED_BYTES = 1 << 19      # for one group: they must stay in the second-level cache

cdef struct Group:
    int64_t size
    bint has_runs
    Span runs[PAGE_IDS]
    int64_t starts[PAGE_IDS]       # of the chains
    SliceWriter writers[PAGE_IDS]  # zero if there is no chain

cdef struct Walk:  # a chain that is being followed
    Slice slice
    int64_t end

# The length of a stream that has just filled its first slice of each level.
cdef int64_t[LAST_LEVEL] FULL_LENGTH = [
    FIRST_LEVEL_SIZE - 1 + sum([LEVEL_SIZE[each] - LINK_SIZE for each in range(1, level + 1)])
    for level in range(LAST_LEVEL)
]


cdef inline void prefetch_slice(const uint8_t* data, int64_t size) noexcept nogil:
    cdef int64_t line
    for line in range((size + 63) >> 6):
        prefetch(data + 64 * line)
    prefetch(data + size - 1)


# Finding a group's streams

cdef inline void find_chain(const Page* page, int64_t id, Group* group, int64_t i) noexcept nogil:
    group.writers[i] = page.cursors[id & (PAGE_IDS - 1)]
    group.starts[i] = first_slice(page, id).address if page.start >= 0 else 0


cdef inline bint find_runs(const Streams* streams, int64_t id, RunPage* page) except -1 nogil:
    return id < streams.runs.size and runs_page(&streams.runs, id >> PAGE_BITS, page)


cdef int find_neighbours(const Streams* streams, int64_t first, Group* group) except -1 nogil:
    cdef const Page* page = streams.pages[first >> PAGE_BITS]
    cdef int64_t start = first_slice(page, first).address if page.start >= 0 else 0
    cdef int64_t stride = FIRST_LEVEL_SIZE if page.start >= 0 else 0
    cdef RunPage runs
    cdef int64_t i
    memcpy(group.writers, &page.cursors[first & (PAGE_IDS - 1)], group.size * sizeof(SliceWriter))
    for i in range(group.size):
        group.starts[i] = start
        start += stride
    if group.size == PAGE_IDS and first + PAGE_IDS < streams.size:
        prefetch_slice(<const uint8_t*>streams.pages[(first >> PAGE_BITS) + 1], sizeof(Page))
    group.has_runs = find_runs(streams, first, &runs)
    for i in range(group.size if group.has_runs else 0):
        page_runs(&streams.runs, &runs, (first & (PAGE_IDS - 1)) + i, 1, &group.runs[i])
    return 0


cdef int find_chosen(const Selection* selection, int64_t start, Group* group) except -1 nogil:
    cdef const Streams* streams = selection.streams
    cdef uint64_t[PAGE_IDS] ids
    cdef int64_t i
    load_ints(selection.ids, ANY, start, group.size, ids)
    for i in range(group.size):
        if likely(ids[i] < <uint64_t>streams.size):
            prefetch(streams_cursor(streams, ids[i]))
            prefetch(&streams.pages[ids[i] >> PAGE_BITS].start)
        elif <int64_t>ids[i] < -1 and selection.ids.is_signed:
            index_error("ids[%lld] is %lld; an id must be -1 or more", start + i, ids[i])
    group.has_runs = streams.runs.size != 0
    for i in range(group.size):
        if likely(ids[i] < <uint64_t>streams.size):
            find_chain(streams.pages[ids[i] >> PAGE_BITS], ids[i], group, i)
        else:
            group.writers[i].bits = group.starts[i] = 0
    for i in range(group.size if group.has_runs else 0):
        runs_locate(&streams.runs, min(ids[i], <uint64_t>streams.size), &group.runs[i])
    return 0


cdef inline int64_t group_size(
    const Selection* selection, int64_t start, int64_t end
) noexcept nogil:
    return min(end - start, PAGE_IDS - (0 if selection.ids else start & (PAGE_IDS - 1)))


cdef inline int find_group(const Selection* selection, int64_t start, Group* group) except -1 nogil:
    if selection.ids:
        return find_chosen(selection, start, group)
    return find_neighbours(selection.streams, start, group)


cdef inline Walk walk_of(const Group* group, int64_t i) noexcept nogil:
    return Walk(Slice(group.starts[i], FIRST_LEVEL_SIZE, 0), writer_address(group.writers[i]))


# Measuring

cdef int measure_group(const Pool* pool, const Group* group, int64_t* sizes) except -1 nogil:
    """A cursor tells a stream's length, unless that has reached the last level."""
    cdef Walk[PAGE_IDS] walks
    cdef int64_t[PAGE_IDS] places
    cdef Pacer pacer = new_pacer()
    cdef int64_t count = 0
    cdef int64_t kept, i
    cdef int level
    cdef Walk walk
    for i in range(group.size):
        sizes[i] = group.runs[i].size if group.has_runs else 0
        level = writer_level(group.writers[i])
        if unlikely(level == LAST_LEVEL):
            walks[count] = walk_of(group, i)
            places[count] = i
            count += 1
        elif group.writers[i].bits:
            sizes[i] += FULL_LENGTH[level] - writer_room(group.writers[i])
    while count:
        pace(&pacer, 64 * count)
        kept = 0
        for i in range(count):
            walk = walks[i]
            if is_last(walk.slice, walk.end):
                sizes[places[i]] += walk.end - walk.slice.address
                continue
            sizes[places[i]] += walk.slice.size - LINK_SIZE
            step(pool, &walk.slice, walk.end)
            prefetch(pool_at(pool, walk.slice.address) + walk.slice.size - LINK_SIZE)
            walks[kept] = walk
            places[kept] = places[i]
            kept += 1
        count = kept
    return 0


cdef int measure(
    const Selection* selection, int64_t start, int64_t count, int64_t* sizes
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t end = start + count
    cdef Group group
    while start < end:
        pace(&pacer, 8 * PAGE_IDS)
        group.size = group_size(selection, start, end)
        find_group(selection, start, &group)
        measure_group(selection.streams.pool, &group, sizes)
        start += group.size
        sizes += group.size
    return 0


# Copying

cdef int prefetch_group(const Pool* pool, const Group* group, bint is_scattered) except -1 nogil:
    """Follow the chains side by side, so that their misses overlap. All are at one level."""
    cdef int64_t[PAGE_IDS] addresses
    cdef int64_t[PAGE_IDS] ends
    cdef Slice reached = Slice(0, FIRST_LEVEL_SIZE, 0)
    cdef int64_t count = 0
    cdef int64_t fetched = 0
    cdef int64_t kept, i
    cdef Walk walk
    for i in range(group.size if is_scattered else 0):
        if group.writers[i].bits:
            prefetch(pool_at(pool, group.starts[i]))
        if group.has_runs and group.runs[i].size:
            prefetch_slice(group.runs[i].data, min(group.runs[i].size, <int64_t>LAST_LEVEL_SIZE))
    for i in range(group.size):
        walk = walk_of(group, i)
        addresses[count], ends[count] = walk.slice.address, walk.end
        count += not is_last(walk.slice, walk.end)
    while count > 1 and fetched < PREFETCHED_BYTES:  # one chain has nothing to overlap with
        kept = 0
        for i in range(count):
            walk = Walk(Slice(addresses[i], reached.size, reached.level), ends[i])
            step(pool, &walk.slice, walk.end)
            prefetch_slice(pool_at(pool, walk.slice.address), walk.slice.size)
            addresses[kept], ends[kept] = walk.slice.address, walk.end
            kept += not is_last(walk.slice, walk.end)
        reached = walk.slice
        fetched += count * reached.size
        count = kept
    return 0


cdef inline uint8_t* copy_piece(
    Sink* sink, uint8_t* out, const uint8_t* data, int64_t size, bint has_slack, Pacer* pacer
) except NULL nogil:
    """`out` stands for sink.next, so that it can stay in a register."""
    cdef int64_t done = STEP
    if likely(has_slack and sink.limit - out >= SLACK):
        memcpy(out, data, STEP)
        while done < size:
            memcpy(out + done, data + done, STEP)
            done += STEP
        return out + size
    sink.next = out
    if sink.owner and sink.limit - out < SLACK:  # now, so that the next pieces are quick again
        sink.make_room(sink)
    sink_write(sink, data, size)
    pace(pacer, size + 4096)  # a long chain comes here about once in a block
    return sink.next


cdef int copy_group(
    const Streams* streams, const Group* group, Sink* sink, int64_t* ends, Pacer* pacer
) except -1 nogil:
    cdef Pool pool = streams.pool[0]  # no store can change it, so it stays in registers
    cdef bint has_runs = group.has_runs
    cdef uint8_t* out = sink.next
    cdef int64_t address, size, i
    cdef bint is_done
    cdef Span run
    cdef Walk walk
    for i in range(group.size):
        if has_runs and group.runs[i].size:
            run = group.runs[i]
            check_mapped(streams.runs.mapped, run.data, run.size)
            out = copy_piece(sink, out, run.data, run.size, run.size <= LAST_LEVEL_SIZE, pacer)
        walk = walk_of(group, i)
        is_done = group.writers[i].bits == 0
        while not is_done:
            address = walk.slice.address
            size = walk.slice.size - LINK_SIZE
            is_done = is_last(walk.slice, walk.end)
            if is_done:
                size = walk.end - address
            else:
                step(&pool, &walk.slice, walk.end)
            out = copy_piece(
                sink, out, pool_at(&pool, address), size, left_in_block(address) >= SLACK, pacer
            )
        if ends:
            ends[i] = sink.passed + (out - sink.start)
    sink.next = out
    return 0


cdef int copy_neighbouring_runs(
    const Streams* streams, int64_t first, int64_t count, Sink* sink, int64_t* ends
) except -1 nogil:
    """Streams of one page that have no chains lie together."""
    cdef int64_t place = first & (PAGE_IDS - 1)
    cdef int64_t end = sink_size(sink)
    cdef Span runs = Span(NULL, 0)
    cdef Span run
    cdef RunPage page
    cdef int64_t i
    if find_runs(streams, first, &page):
        page_runs(&streams.runs, &page, place, count, &runs)
        check_mapped(streams.runs.mapped, runs.data, runs.size)
    for i in range(count if ends else 0):
        if runs.size:
            page_runs(&streams.runs, &page, place + i, 1, &run)
            end += run.size
        ends[i] = end
    return sink_write(sink, runs.data, runs.size)


cdef int gather(
    const Selection* selection, int64_t start, int64_t count, Sink* sink, int64_t* ends
) except -1 nogil:
    cdef const Streams* streams = selection.streams
    cdef Pacer pacer = new_pacer()
    cdef int64_t end = start + count
    cdef int64_t before
    cdef Group group
    while start < end:
        before = sink_size(sink)
        group.size = group_size(selection, start, end)
        if not selection.ids and streams.pages[start >> PAGE_BITS].start < 0:
            copy_neighbouring_runs(streams, start, group.size, sink, ends)
        else:
            find_group(selection, start, &group)
            prefetch_group(streams.pool, &group, selection.ids != NULL)
            copy_group(streams, &group, sink, ends, &pacer)
        pace(&pacer, group.size + sink_size(sink) - before)
        start += group.size
        ends = ends + group.size if ends else NULL
    return 0


cdef int64_t next_window(const Streams* streams, int64_t* start) except -1 nogil:
    """Move `start`, which begins a page, past pages that are empty. Return how many ids from
    there on are in pages that may not be, or 0 at the end.
    """
    cdef int64_t num_pages = (streams.size + PAGE_IDS - 1) >> PAGE_BITS
    cdef int64_t first = (start[0] + PAGE_IDS - 1) >> PAGE_BITS
    cdef int64_t stored = runs_next_page(&streams.runs, first)
    while first < num_pages and first != stored and streams.pages[first].start < 0:
        first += 1
    cdef int64_t end = first
    while end < min(num_pages, first + (WINDOW >> PAGE_BITS)) and (
        streams.pages[end].start >= 0 or runs_next_page(&streams.runs, end) == end
    ):
        end += 1
    start[0] = first << PAGE_BITS
    return max(0, min(end << PAGE_BITS, streams.size) - start[0])
