"""Marking long keys, and reading from their marks."""

from libc.stdint cimport INT64_MAX, uint64_t, uint8_t
from libc.string cimport memset

from cybytepool.core.slices cimport LAST_LEVEL_SIZE, SliceReader, reader_eof, reader_tell
from cybytepool.inputs.integers cimport ANY, load_integers
from cybytepool.pool.blocks cimport Blocks
from cybytepool.pool.calls cimport reader_read
from cybytepool.rows.cells cimport ROW_SLACK, find_row, refuse_row
from cybytepool.rows.fields cimport Fields
from cybytepool.rows.tails cimport Tail, cut, find_tail
from cybytepool.runtime.interpreter cimport known_thread
from cybytepool.runtime.lock cimport end_turn, take_turn
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate, deallocate, grow_array
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step, pace
from cybytepool.runtime.system cimport atomic_add, atomic_replace
from cybytepool.storage.sections cimport sink_put, sink_size, sink_write
from cybytepool.streams.gather cimport fixed_sink, gather
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport PAGE_IDS


cdef enum:
    MARKS_PAGE = 16  # keys

cdef struct Walk:  # along one key's rows
    Fields fields
    const Streams* streams
    int64_t id
    SliceReader reader
    uint8_t* data  # some that have been copied
    int64_t capacity


# The table

cdef void row_index_clear(RowIndex* index) noexcept nogil:
    cdef Marks* page
    cdef Marks marks
    for page in index.pages[: index.capacity]:
        for marks in page[: MARKS_PAGE if page else 0]:
            deallocate(marks.items)
        deallocate(page)
    deallocate(index.pages)
    memset(index, 0, sizeof(RowIndex))


cdef int enlarge(
    RowIndex* index, void* pointer, int64_t* capacity, int64_t needed, int64_t size
) except -1 nogil:
    """grow_array, with zeros that are counted."""
    cdef int64_t old = capacity[0]
    if needed > old:
        grow_array(pointer, capacity, needed, size)
        memset((<char**>pointer)[0] + old * size, 0, (capacity[0] - old) * size)
        atomic_add(&index.bytes_used, (capacity[0] - old) * size)


cdef Marks* marks_of(RowIndex* index, int64_t id) except NULL nogil:
    enlarge(index, &index.pages, &index.capacity, id // MARKS_PAGE + 1, sizeof(void*))
    cdef Marks** page = &index.pages[id // MARKS_PAGE]
    cdef int64_t capacity = MARKS_PAGE if page[0] else 0
    enlarge(index, page, &capacity, MARKS_PAGE, sizeof(Marks))
    return &page[0][id % MARKS_PAGE]


cdef bint is_marked(RowIndex* index, const Pool* pool, int64_t id) noexcept nogil:
    cdef const Marks* page = NULL
    if not atomic_replace(&(<Blocks>pool.owner).lock.turn, 0, <int64_t>known_thread()):
        return False
    if not index.is_changing and id // MARKS_PAGE < index.capacity:
        page = index.pages[id // MARKS_PAGE]
    cdef bint has_marks = page != NULL and page[id % MARKS_PAGE].last > 0
    end_turn((<Blocks>pool.owner).lock)
    return has_marks


# One long key

cdef int move_on_to(Walk* walk, Mark* mark) except -1 nogil:
    """On the way, give it a slice that begins shortly before it."""
    cdef SliceReader* reader = &walk.reader
    cdef int64_t distance = mark.offset - reader_tell(reader)
    reader_read(walk.streams.pool, reader, NULL, max(distance - 2 * LAST_LEVEL_SIZE, 0))
    if reader.following.size and reader.passed <= mark.offset:
        mark.slice, mark.slice_offset = reader.following, reader.passed
    reader_read(walk.streams.pool, reader, NULL, mark.offset - reader_tell(reader))


cdef int go_to(Walk* walk, Mark* mark) except -1 nogil:
    cdef SliceReader* reader = &walk.reader
    open_stream(walk.streams, walk.id, reader)
    if mark.slice.size:
        reader.next, reader.following, reader.passed = reader.stop, mark.slice, mark.slice_offset
    else:  # a run is passed in one step
        reader.next += min(mark.offset, <int64_t>(reader.stop - reader.next))
    return move_on_to(walk, mark)


cdef int copy_next(Walk* walk, SliceReader* reader, int64_t most, Span* some) except -1 nogil:
    grow_array(&walk.data, &walk.capacity, most + ROW_SLACK, 1)
    some[0] = Span(walk.data, reader_read(walk.streams.pool, reader, walk.data, most))


cdef int pass_rows(Walk* walk, Mark* mark) except -1 nogil:
    """Move both past some. A long row goes by itself, so that no read of later ones passes it."""
    cdef SliceReader* reader = &walk.reader
    cdef SliceReader ahead = reader[0]
    cdef Span some
    cdef Tail tail
    copy_next(walk, &ahead, LONGEST_UNMARKED, &some)
    cut(Tails(walk.fields, 0), some, &tail)
    while tail.num_before == 0:
        if reader_eof(&ahead):
            refuse_row()
        ahead = reader[0]
        copy_next(walk, &ahead, 2 * some.size, &some)
        tail.rows.data = find_row(walk.fields, some.data, some.data + some.size, NULL)
        tail.num_before = tail.rows.data != NULL
    mark.num_rows += tail.num_before
    mark.offset += tail.rows.data - some.data
    return move_on_to(walk, mark)


cdef int extend(RowIndex* index, Marks* marks, Walk* walk) except -1 nogil:
    """The last mark moves on, and leaves another behind once it is far from the one before."""
    cdef Mark* last
    cdef Mark mark
    enlarge(index, &marks.items, &marks.capacity, 1, sizeof(Mark))
    go_to(walk, &marks.items[marks.last])
    while not reader_eof(&walk.reader):
        enlarge(index, &marks.items, &marks.capacity, marks.last + 2, sizeof(Mark))
        last = &marks.items[marks.last]
        mark = last[0]
        pass_rows(walk, &mark)
        marks.last += marks.last == 0 or 2 * (last.offset - last[-1].offset) > LONGEST_UNMARKED
        marks.items[marks.last] = mark
        pace()


cdef int64_t find_marks(RowIndex* index, Walk* walk, int64_t last, Mark* pair) except -1 nogil:
    """Give the two between which its last rows begin, and return its count of rows."""
    cdef Marks* marks
    cdef const Mark* mark
    take_turn((<Blocks>walk.streams.pool.owner).lock, <int64_t>known_thread())
    try:
        if index.is_changing:  # on a thread that did not come through a fork
            memset(index, 0, sizeof(RowIndex))
        index.is_changing = True
        marks = marks_of(index, walk.id)
        extend(index, marks, walk)
        mark = &marks.items[marks.last]
        pair[1] = mark[0]
        while mark > marks.items and marks.items[marks.last].num_rows - mark.num_rows < last:
            pair[1], mark = mark[0], mark - 1
        pair[0] = mark[0]
        return marks.items[marks.last].num_rows
    finally:
        index.is_changing = False
        end_turn((<Blocks>walk.streams.pool.owner).lock)


cdef int64_t read_marked(
    RowIndex* index, Tails tails, const Streams* streams, int64_t id, Sink* out
) except -1 nogil:
    cdef Mark[2] pair
    cdef Walk walk
    cdef Tail tail
    cdef int64_t count
    walk.fields, walk.streams, walk.id = tails.fields, streams, id
    walk.data, walk.capacity = NULL, 0
    try:
        count = find_marks(index, &walk, tails.last, pair)
        if out:
            go_to(&walk, &pair[0])
            tails.last -= count - pair[1].num_rows
            copy_next(&walk, &walk.reader, pair[1].offset - pair[0].offset, &tail.rows)
            find_tail(tails, tail.rows, &tail)
            sink_write(out, tail.rows.data, tail.rows.size)
        while out and not reader_eof(&walk.reader):
            copy_next(&walk, &walk.reader, LONGEST_UNMARKED, &tail.rows)
            sink_write(out, tail.rows.data, tail.rows.size)
            pace()
        return count
    finally:
        deallocate(walk.data)


# Many keys

cdef int64_t gather_last(
    RowIndex* index, Tails tails, const Selection* selection, int64_t start, int64_t count,
    Sink* out, int64_t* ends,
) except -1 nogil:
    if tails.last == INT64_MAX:
        return gather(selection, start, count, out, ends)
    cdef Selection short_keys = selection[0]
    cdef Steps step = in_steps(0, count, PAGE_IDS)
    cdef int64_t size = min(count, PAGE_IDS) * LONGEST_UNMARKED
    cdef uint8_t* data = <uint8_t*>allocate(size + ROW_SLACK, 1)
    cdef int64_t[PAGE_IDS + 1] offsets
    cdef Sink sink
    cdef Tail tail
    cdef uint64_t id
    cdef int64_t i
    short_keys.enough, short_keys.longest, offsets[0] = INT64_MAX, LONGEST_UNMARKED, 0
    try:
        while next_step(&step):
            sink = fixed_sink(selection.streams, data, size)
            gather(&short_keys, start + step.start, step.count, &sink, &offsets[1])
            for i in range(step.count):
                find_tail(tails, Span(data + offsets[i], offsets[i + 1] - offsets[i]), &tail)
                if offsets[i + 1] == offsets[i]:  # it is long, or absent
                    id = start + step.start + i
                    if selection.ids:
                        load_integers(selection.ids, ANY, id, 1, &id)
                    if id < <uint64_t>selection.streams.size:
                        tail.num_before = read_marked(index, tails, selection.streams, id, out)
                elif out:
                    sink_put(out, tail.rows.data, tail.rows.size)
                ends[step.start + i] = sink_size(out) if out else tail.num_before
                if out and sink_size(out) >= selection.enough:
                    return step.start + i + 1
        return count
    finally:
        deallocate(data)
