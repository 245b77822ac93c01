"""Marking long keys, and reading from their marks."""

from cpython.pystate cimport PyThreadState
from libc.stdint cimport INT64_MAX, uint64_t, uint8_t
from libc.string cimport memset

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport LAST_LEVEL_SIZE, reader_eof, reader_tell
from cybytepool.inputs.integers cimport ANY, load_integers
from cybytepool.pool.blocks cimport Blocks
from cybytepool.pool.calls cimport reader_read
from cybytepool.rows.cells cimport ROW_SLACK, find_row, refuse_row
from cybytepool.rows.fields cimport Fields
from cybytepool.rows.tails cimport Tail, cut, find_tail
from cybytepool.runtime.interpreter cimport has_gil, known_thread
from cybytepool.runtime.lock cimport end_turn, take_turn
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate, deallocate, grow_array
from cybytepool.runtime.pacing cimport MUCH_WORK, Steps, in_steps, next_step, pace
from cybytepool.runtime.system cimport atomic_add
from cybytepool.storage.sections cimport sink_put, sink_size, sink_write
from cybytepool.streams.gather cimport fixed_sink, gather
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport PAGE_IDS


cdef extern from "Python.h" nogil:
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState* state)

cdef enum:
    MARKS_PAGE = 16  # keys

cdef struct Walk:  # along the rows of one long key after another
    Fields fields
    const Pool* pool
    SliceReader reader
    uint8_t* data            # some that have been copied
    int64_t capacity
    int64_t work             # bytes copied so far
    PyThreadState* released  # if it has let go of the GIL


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


cdef int begin_turn(RowIndex* index, const Pool* pool) except -1 nogil:
    take_turn((<Blocks>pool.owner).lock, <int64_t>known_thread())
    if index.is_changing:  # a fork left it half changed, so it cannot even be freed
        memset(index, 0, sizeof(RowIndex))


cdef int add_mark(RowIndex* index, const Pool* pool, int64_t id, Mark mark) except -1 nogil:
    """A key's latest mark moves on, until it is far from the one before and stays behind."""
    cdef Marks** page
    cdef Marks* marks
    cdef const Mark* latest
    cdef int64_t capacity
    begin_turn(index, pool)
    index.is_changing = True
    try:
        enlarge(index, &index.pages, &index.capacity, id // MARKS_PAGE + 1, sizeof(void*))
        page = &index.pages[id // MARKS_PAGE]
        capacity = MARKS_PAGE if page[0] else 0
        enlarge(index, page, &capacity, MARKS_PAGE, sizeof(Marks))
        marks = &page[0][id % MARKS_PAGE]
        enlarge(index, &marks.items, &marks.capacity, marks.latest + 2, sizeof(Mark))
        latest = &marks.items[marks.latest]
        if mark.offset > latest.offset:  # or another reader is further on
            if marks.latest == 0 or 2 * (latest.offset - latest[-1].offset) > LONGEST_UNMARKED:
                marks.latest += 1
            marks.items[marks.latest] = mark
    finally:
        index.is_changing = False
        end_turn((<Blocks>pool.owner).lock)


cdef int find_marks(
    RowIndex* index, const Pool* pool, int64_t id, int64_t last, Gap* gap
) except -1 nogil:
    """The gap in which the `last` of a key's marked rows begin: zeros, if it has no marks."""
    cdef const Marks* marks = NULL
    cdef int64_t i
    memset(gap, 0, sizeof(Gap))
    begin_turn(index, pool)
    if id // MARKS_PAGE < index.capacity and index.pages[id // MARKS_PAGE]:
        marks = &index.pages[id // MARKS_PAGE][id % MARKS_PAGE]
    if marks and marks.items:
        i = marks.latest
        while i and marks.items[marks.latest].num_rows - marks.items[i].num_rows < last:
            i -= 1
        gap[0] = Gap(marks.items[i], marks.items[min(i + 1, marks.latest)])
    end_turn((<Blocks>pool.owner).lock)


# One long key

cdef int move_on_to(const Pool* pool, SliceReader* reader, Mark* mark) except -1 nogil:
    """Move the reader on, and note in the mark a slice that it passes shortly before."""
    cdef int64_t distance = mark.offset - reader_tell(reader)
    reader_read(pool, reader, NULL, max(distance - 2 * LAST_LEVEL_SIZE, 0))
    if reader.following.size and reader.passed <= mark.offset:
        mark.slice, mark.slice_offset = reader.following, reader.passed
    reader_read(pool, reader, NULL, mark.offset - reader_tell(reader))


cdef int open_near_end(
    RowIndex* index, const Streams* streams, int64_t id, int64_t last, SliceReader* reader,
    Gap* gap,
) except -1 nogil:
    cdef Mark* mark = &gap.start
    open_stream(streams, id, reader)
    find_marks(index, streams.pool, id, last, gap)
    if mark.slice.size:
        reader.next, reader.following, reader.passed = reader.stop, mark.slice, mark.slice_offset
    else:  # a run is passed in one step
        reader.next += min(mark.offset, <int64_t>(reader.stop - reader.next))
    return move_on_to(streams.pool, reader, mark) if mark.offset else 0


cdef int copy_next(Walk* walk, SliceReader* reader, int64_t most, Span* some) except -1 nogil:
    """Only the walk can tell what work it has, so it lets go of the GIL once that is much."""
    if walk.work + most >= MUCH_WORK and has_gil():
        walk.released = PyEval_SaveThread()
    grow_array(&walk.data, &walk.capacity, most + ROW_SLACK, 1)
    some[0] = Span(walk.data, reader_read(walk.pool, reader, walk.data, most))
    walk.work += some.size


cdef int pass_rows(Walk* walk, Mark* mark) except -1 nogil:
    """Move the walk and the mark on. A long row goes alone, so no read of later ones passes it."""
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
    return move_on_to(walk.pool, reader, mark)


cdef int64_t read_marked(
    RowIndex* index, Walk* walk, const Streams* streams, int64_t id, int64_t last, Sink* out
) except -1 nogil:
    """Write a key's last rows to `out`, unless that is NULL. Return how many it has in all."""
    cdef Gap gap
    cdef Tail tail
    open_near_end(index, streams, id, 0, &walk.reader, &gap)
    cdef Mark end = gap.start
    while not reader_eof(&walk.reader):
        pass_rows(walk, &end)
        add_mark(index, streams.pool, id, end)
        pace()
    if out:
        open_near_end(index, streams, id, last, &walk.reader, &gap)
        copy_next(walk, &walk.reader, gap.end.offset - gap.start.offset, &tail.rows)
        find_tail(Tails(walk.fields, last - (end.num_rows - gap.end.num_rows)), tail.rows, &tail)
        sink_write(out, tail.rows.data, tail.rows.size)
        while not reader_eof(&walk.reader):
            copy_next(walk, &walk.reader, LONGEST_UNMARKED, &tail.rows)
            sink_write(out, tail.rows.data, tail.rows.size)
            pace()
    return end.num_rows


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
    cdef const Streams* streams = selection.streams
    cdef Walk walk
    cdef Sink sink
    cdef Tail tail
    cdef uint64_t id
    cdef int64_t i
    memset(&walk, 0, sizeof(Walk))
    walk.fields, walk.pool = tails.fields, streams.pool
    short_keys.enough, short_keys.longest, offsets[0] = INT64_MAX, LONGEST_UNMARKED, 0
    try:
        while next_step(&step):
            sink = fixed_sink(streams, data, size)
            gather(&short_keys, start + step.start, step.count, &sink, &offsets[1])
            for i in range(step.count):
                find_tail(tails, Span(data + offsets[i], offsets[i + 1] - offsets[i]), &tail)
                if offsets[i + 1] == offsets[i]:  # it is long, or absent
                    id = start + step.start + i
                    if selection.ids:
                        load_integers(selection.ids, ANY, id, 1, &id)
                    if id < <uint64_t>streams.size:
                        tail.num_before = read_marked(index, &walk, streams, id, tails.last, out)
                elif out:
                    sink_put(out, tail.rows.data, tail.rows.size)
                ends[step.start + i] = sink_size(out) if out else tail.num_before
                if out and sink_size(out) >= selection.enough:
                    return step.start + i + 1
        return count
    finally:
        deallocate(data)
        deallocate(walk.data)
        if walk.released:
            PyEval_RestoreThread(walk.released)
