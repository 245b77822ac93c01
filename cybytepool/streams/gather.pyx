"""Measuring and copying streams, a group at a time."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from cybytepool.core.pool cimport Pool, left_in_block, pool_at
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, LAST_LEVEL, LAST_LEVEL_SIZE, LEVEL_SIZE, LINK_SIZE, Slice, SliceWriter,
    follow_link, is_last, writer_address, writer_level, writer_room,
)
from cybytepool.inputs.integers cimport ANY, integers_or_all, load_integers
from cybytepool.runtime.errors cimport index_error
from cybytepool.runtime.machine cimport likely, prefetch, prefetch_far, unlikely
from cybytepool.runtime.pacing cimport in_steps, next_index, next_step, pace
from cybytepool.runtime.workers cimport run_tasks, share, share_by_size, tasks_for, threads_for
from cybytepool.storage.runs cimport (
    RunPage, Runs, check_ahead, check_run, page_runs, runs_locate, runs_next_page, runs_page,
)
from cybytepool.storage.sections cimport sink_size, sink_write
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.pages cimport first_slice, refuse_streams, runs_of
from cybytepool.streams.trails cimport Trail, survey, trails_free
from cybytepool.structs cimport PAGE_BITS, PAGE_IDS, Page, cursor_of, streams_num_bytes


cdef enum:
    WIDE_COPY = 32  # slices are copied in pieces of this size: one for the first four levels
    SLACK = LAST_LEVEL_SIZE + WIDE_COPY  # the most that copying one slice reads and writes
    BLOCK_END = 2 * LAST_LEVEL_SIZE      # over SLACK, and a block's last slice begins within it
    PREFETCHED_BYTES = 1 << 18      # for one group: they must stay in the second-level cache
    STREAM_SIZE = 16                # about what one takes beside its bytes
    TRAIL_AHEAD = 24                # slices
    LEAST_STREAMS = 1 << 13         # for each thread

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

cdef int select(const Streams* streams, const Integers* ids, Selection* out) except -1 nogil:
    catch_up(streams)
    out[0] = selection_of(streams, ids)
    return check_ahead(runs_of(streams), ids.size if ids else INT64_MAX)


@cython.no_gc
cdef class Chosen:
    def __dealloc__(self):
        trails_free(&self.trails)


cdef Chosen choose_streams(const Streams* streams, object ids, bint reads_now):
    cdef Chosen made = Chosen.__new__(Chosen)
    made.ids, made.selection = ids, selection_of(streams, integers_or_all(ids, &made.integers))
    if reads_now:
        select(streams, made.selection.ids, &made.selection)
    made.selection.trails = &made.trails
    return made


cdef inline bint find_runs(const Streams* streams, int64_t id, RunPage* page) except -1 nogil:
    return id < runs_of(streams).size and runs_page(runs_of(streams), id >> PAGE_BITS, page)


cdef int find_neighbours(const Streams* streams, int64_t first, Group* group) except -1 nogil:
    cdef const Page* page = streams.pages[first >> PAGE_BITS]
    cdef int64_t start = first_slice(page, first).address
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
    if group.has_runs:
        for i in range(group.size):
            page_runs(runs_of(streams), &runs, (first & (PAGE_IDS - 1)) + i, 1, &group.runs[i])


cdef int find_chosen(const Selection* selection, int64_t start, Group* group) except -1 nogil:
    cdef const Streams* streams = selection.streams
    cdef uint64_t[PAGE_IDS] ids
    cdef int64_t i
    load_integers(selection.ids, ANY, start, group.size, ids)
    for i in range(group.size):
        if likely(ids[i] < <uint64_t>streams.size):
            prefetch(cursor_of(streams, ids[i]))
            prefetch(&streams.pages[ids[i] >> PAGE_BITS].start)
        elif <int64_t>ids[i] < -1 and selection.ids.is_signed:
            index_error("ids[%lld] is %lld; an id must be -1 or more", start + i, ids[i])
    group.has_runs = runs_of(streams).size != 0
    for i in range(group.size):
        if likely(ids[i] < <uint64_t>streams.size):
            group.writers[i] = cursor_of(streams, ids[i])[0]
            group.starts[i] = first_slice(streams.pages[ids[i] >> PAGE_BITS], ids[i]).address
        else:
            group.writers[i].bits = group.starts[i] = 0
    if group.has_runs:
        for i in range(group.size):
            runs_locate(runs_of(streams), min(ids[i], <uint64_t>streams.size), &group.runs[i])


cdef inline bint next_group(Steps* step, Group* group) except -1 nogil:
    """next_step, a page at a time. So one that goes on where it stopped finds its trails again."""
    if not next_step(step):
        return False
    step.count = min(step.count, PAGE_IDS - (step.start & (PAGE_IDS - 1)))
    group.size = step.count
    return True


cdef inline int find_group(const Selection* selection, int64_t start, Group* group) except -1 nogil:
    if selection.ids:
        return find_chosen(selection, start, group)
    return find_neighbours(selection.streams, start, group)


cdef inline Walk walk_of(const Group* group, int64_t i) noexcept nogil:
    return Walk(Slice(group.starts[i], FIRST_LEVEL_SIZE, 0), writer_address(group.writers[i]))


# Measuring

cdef int measure_group(
    const Selection* selection, const Group* group, int64_t* sizes
) except -1 nogil:
    """A cursor tells a stream's length, unless that has reached the last level.

    One that is over the selection's `longest` is measured only until that shows.
    """
    cdef const Pool* pool = selection.streams.pool
    cdef int64_t longest = selection.longest
    cdef Walk[PAGE_IDS] walks
    cdef int64_t[PAGE_IDS] places
    cdef int64_t depth = -1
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
    while count and next_index(&depth, INT64_MAX):
        kept = 0
        for i in range(count):
            walk = walks[i]
            if is_last(walk.slice, walk.end):
                sizes[places[i]] += walk.end - walk.slice.address
                continue
            sizes[places[i]] += walk.slice.size - LINK_SIZE
            follow_link(pool, &walk.slice, walk.end)
            prefetch(pool_at(pool, walk.slice.address) + walk.slice.size - LINK_SIZE)
            walks[kept] = walk
            places[kept] = places[i]
            kept += sizes[places[i]] <= longest
        count = kept


cdef int leave_out_long(const Selection* selection, Group* group) except -1 nogil:
    cdef int64_t[PAGE_IDS] sizes
    cdef int64_t i
    measure_group(selection, group, sizes)
    for i in range(group.size):
        if sizes[i] > selection.longest:
            group.writers[i].bits = group.starts[i] = group.runs[i].size = 0


cdef struct Job:  # for several threads
    const Selection* selection
    int64_t start
    int64_t count
    int64_t* offsets
    uint8_t* data
    int64_t num_tasks


cdef int measure_task(void* context, int64_t task, int _thread) except -1 nogil:
    """The first tasks are the smallest: of ids in the order first seen, the first are longest."""
    cdef const Job* job = <const Job*>context
    cdef int64_t cube = job.num_tasks * job.num_tasks * job.num_tasks
    cdef int64_t first = share(job.count, task * task * task, cube)
    cdef int64_t end = share(job.count, (task + 1) * (task + 1) * (task + 1), cube)
    cdef Steps step = in_steps(job.start + first, job.start + end, PAGE_IDS)
    cdef Group group
    while next_group(&step, &group):
        find_group(job.selection, step.start, &group)
        measure_group(job.selection, &group, job.offsets + step.start - job.start + 1)


cdef int64_t measure_streams(
    const Selection* selection, int64_t start, int64_t count, int64_t* offsets
) except -1 nogil:
    cdef int threads = threads_for(count, LEAST_STREAMS)
    cdef Job job = Job(selection, start, count, offsets, NULL, tasks_for(threads))
    cdef int64_t total = offsets[0]
    cdef int64_t i
    run_tasks(measure_task, &job, job.num_tasks, threads)
    for i in range(count):
        total += offsets[i + 1]
        offsets[i + 1] = total
    return total


cdef int64_t size_of_all(const Selection* selection) except -1 nogil:
    cdef Steps step = in_steps(0, selection.size, PAGE_IDS)
    cdef int64_t[PAGE_IDS] sizes
    cdef int64_t total = 0
    cdef int64_t i
    cdef Group group
    while next_group(&step, &group):
        find_group(selection, step.start, &group)
        measure_group(selection, &group, sizes)
        for i in range(group.size):
            total += sizes[i]
    return total


# Copying

cdef bint prefetch_group(const Pool* pool, const Group* group, bint is_scattered) except -1 nogil:
    """Follow the chains side by side, so that their misses overlap. All are at one level.

    Return whether some were too long for that.
    """
    cdef int64_t[PAGE_IDS] addresses
    cdef int64_t[PAGE_IDS] ends
    cdef Slice reached = Slice(0, FIRST_LEVEL_SIZE, 0)
    cdef int64_t count = 0
    cdef int64_t fetched = 0
    cdef int64_t kept, i
    cdef Walk walk
    if is_scattered:
        for i in range(group.size):
            if group.writers[i].bits:
                prefetch(pool_at(pool, group.starts[i]))
            if group.has_runs and group.runs[i].size:
                prefetch_slice(group.runs[i].data, min(group.runs[i].size, LAST_LEVEL_SIZE))
    for i in range(group.size):
        walk = walk_of(group, i)
        addresses[count], ends[count] = walk.slice.address, walk.end
        count += not is_last(walk.slice, walk.end)
    while count > 1 and fetched < PREFETCHED_BYTES:  # one chain has nothing to overlap with
        kept = 0
        for i in range(count):
            walk = Walk(Slice(addresses[i], reached.size, reached.level), ends[i])
            follow_link(pool, &walk.slice, walk.end)
            prefetch_slice(pool_at(pool, walk.slice.address), walk.slice.size)
            addresses[kept], ends[kept] = walk.slice.address, walk.end
            kept += not is_last(walk.slice, walk.end)
        reached = walk.slice
        fetched += count * reached.size
        count = kept
    return count > 1


cdef const Trail* trails_of(
    Trails* trails, const Pool* pool, const Group* group, int64_t start
) except NULL nogil:
    if not trails.items or not trails.first <= start <= trails.first + trails.count - group.size:
        trails.first, trails.count = start, group.size
        survey(trails, pool, group.starts, group.writers)
    return trails.items + (start - trails.first)


cdef inline int64_t fetch_ahead(const Trail* trail, int64_t num_fetched) noexcept nogil:
    """Call it for each slice that is copied. It returns how many have been fetched."""
    cdef int64_t end = min(num_fetched + (1 if num_fetched else TRAIL_AHEAD), trail.size)
    cdef int64_t i, line
    for i in range(num_fetched, end):
        for line in range(5):
            prefetch_far(trail.slices[i] + 56 * line)
    return end


cdef uint8_t* copy_exactly(
    Sink* sink, const uint8_t* data, int64_t size, bint has_slack
) except NULL nogil:
    if not sink.is_fixed and sink.limit - sink.next < SLACK:  # now, so that the next are quick
        sink.make_room(sink)
    sink_write(sink, data, size)
    if not has_slack:  # a long chain comes here at the end of each block
        pace()
    return sink.next


cdef inline uint8_t* copy_piece(
    Sink* sink, uint8_t* out, const uint8_t* data, int64_t size, bint has_slack
) except NULL nogil:
    """`out` stands for sink.next, so that it can stay in a register."""
    cdef int64_t done = WIDE_COPY
    if likely(has_slack and sink.limit - out >= SLACK):
        memcpy(out, data, WIDE_COPY)
        while done < size:
            memcpy(out + done, data + done, WIDE_COPY)
            done += WIDE_COPY
        return out + size
    sink.next = out
    return copy_exactly(sink, data, size, has_slack)


cdef int64_t copy_group(
    const Selection* selection, const Group* group, const Trail* trails, Sink* sink, int64_t* ends
) except -1 nogil:
    cdef const Streams* streams = selection.streams
    cdef Pool pool = Pool(streams.pool.blocks, 0, 0, 0, 0, NULL, NULL)  # it stays in a register
    cdef bint has_runs = group.has_runs
    cdef uint8_t* out = sink.next
    cdef int64_t address, size, ahead, i
    cdef bint is_done
    cdef Span run
    cdef Walk walk
    for i in range(group.size):
        if has_runs and group.runs[i].size:
            run = group.runs[i]
            check_run(runs_of(streams), run)
            out = copy_piece(sink, out, run.data, run.size, run.size <= LAST_LEVEL_SIZE)
        walk = walk_of(group, i)
        is_done = group.writers[i].bits == 0
        ahead = 0
        while not is_done:
            if trails:
                ahead = fetch_ahead(&trails[i], ahead)
            address = walk.slice.address
            size = walk.slice.size - LINK_SIZE
            is_done = is_last(walk.slice, walk.end)
            if is_done:
                size = walk.end - address
            else:
                follow_link(&pool, &walk.slice, walk.end)
            out = copy_piece(
                sink, out, pool_at(&pool, address), size, left_in_block(address) >= BLOCK_END
            )
        if ends:
            ends[i] = sink.passed + (out - sink.start)
            if unlikely(ends[i] >= selection.enough):
                sink.next = out
                return i + 1
    sink.next = out
    return group.size


cdef int64_t copy_neighbouring_runs(
    const Selection* selection, int64_t first, int64_t count, Sink* sink, int64_t* ends
) except -1 nogil:
    """Streams of one page that have no chains lie together."""
    cdef const Runs* all_runs = runs_of(selection.streams)
    cdef int64_t place = first & (PAGE_IDS - 1)
    cdef int64_t end = sink_size(sink)
    cdef Span runs = Span(NULL, 0)
    cdef Span run
    cdef RunPage page
    cdef bint has_runs = find_runs(selection.streams, first, &page)
    cdef int64_t i
    if ends:
        for i in range(count):
            if has_runs:
                page_runs(all_runs, &page, place + i, 1, &run)
                end += run.size
            ends[i] = end
            if unlikely(end >= selection.enough):
                count = i + 1
                break
    if has_runs:
        page_runs(all_runs, &page, place, count, &runs)
        check_run(all_runs, runs)
    sink_write(sink, runs.data, runs.size)
    return count


cdef int64_t gather(
    const Selection* selection, int64_t start, int64_t count, Sink* sink, int64_t* ends
) except -1 nogil:
    cdef const Streams* streams = selection.streams
    cdef Steps step = in_steps(start, start + count, PAGE_IDS)
    cdef bint is_large = streams_num_bytes(streams) + streams.size * STREAM_SIZE > PREFETCHED_BYTES
    cdef bint takes_all = not selection.ids and selection.longest == INT64_MAX
    cdef Trails own = Trails(NULL, 0, 0)
    cdef Trails* all_trails = selection.trails if selection.trails else &own
    cdef const Trail* trails
    cdef Group group
    try:
        while sink_size(sink) < selection.enough and next_group(&step, &group):
            if takes_all and streams.pages[step.start >> PAGE_BITS].start < 0:
                step.count = copy_neighbouring_runs(selection, step.start, group.size, sink, ends)
            else:
                find_group(selection, step.start, &group)
                if selection.longest < INT64_MAX:
                    leave_out_long(selection, &group)
                trails = NULL
                if is_large and prefetch_group(streams.pool, &group, selection.ids != NULL):
                    trails = trails_of(all_trails, streams.pool, &group, step.start)
                step.count = copy_group(selection, &group, trails, sink, ends)
            ends = ends + step.count if ends else NULL
    finally:
        trails_free(&own)
    return step.start + step.count - start


cdef int refuse_more(Sink* sink) except -1 nogil:
    cdef const Streams* streams = <const Streams*>sink.owner
    return refuse_streams(streams, "there is more than was written: something was overwritten")


cdef Sink fixed_sink(const Streams* streams, uint8_t* room, int64_t size) noexcept nogil:
    return Sink(room, room, room + size, 0, refuse_more, <void*>streams, True)


cdef int gather_exactly(
    const Selection* selection, int64_t start, int64_t count, Span room, int64_t* ends
) except -1 nogil:
    cdef const Streams* streams = selection.streams
    cdef uint8_t nowhere
    cdef uint8_t* out = <uint8_t*>room.data if room.size else &nowhere  # so that it is never NULL
    cdef Sink sink = fixed_sink(streams, out, room.size)
    gather(selection, start, count, &sink, ends)
    if sink.next != sink.limit:
        refuse_streams(streams, "there is less than was written: something was overwritten")


cdef int copy_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t first = share_by_size(job.offsets, job.count, task, job.num_tasks)
    cdef int64_t end = share_by_size(job.offsets, job.count, task + 1, job.num_tasks)
    cdef Span room = Span(job.data + job.offsets[first], job.offsets[end] - job.offsets[first])
    return gather_exactly(job.selection, job.start + first, end - first, room, NULL)


cdef int copy_streams(
    const Selection* selection, int64_t start, int64_t count, const int64_t* offsets, uint8_t* data
) except -1 nogil:
    cdef int threads = threads_for(offsets[count] - offsets[0], LEAST_COPIED)
    cdef Job job = Job(selection, start, count, <int64_t*>offsets, data, tasks_for(threads))
    return run_tasks(copy_task, &job, job.num_tasks, threads)


cdef bint next_window(const Streams* streams, Steps* window) except -1 nogil:
    if not next_step(window):
        return False
    cdef const Runs* runs = runs_of(streams)
    cdef int64_t num_pages = (streams.size + PAGE_IDS - 1) >> PAGE_BITS
    cdef int64_t first = window.start >> PAGE_BITS
    cdef int64_t stored = runs_next_page(runs, first)
    while first < num_pages and first != stored and streams.pages[first].start < 0:
        first += 1
    cdef int64_t end = first
    while end < min(num_pages, first + (window.size >> PAGE_BITS)) and (
        streams.pages[end].start >= 0 or runs_next_page(runs, end) == end
    ):
        end += 1
    window.start = first << PAGE_BITS
    window.count = min(end << PAGE_BITS, streams.size) - window.start
    return window.count > 0
