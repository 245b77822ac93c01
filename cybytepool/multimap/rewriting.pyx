"""A rewrite's passes. A file has its bounds before its data, and so takes two."""

from libc.stdint cimport INT64_MAX
from libc.string cimport memmove

from cybytepool.keys.removal cimport ids_in, kept_ids
from cybytepool.rows.recoding cimport recoder_for
from cybytepool.rows.tails cimport Tail, find_tail, size_of_first
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport Memory, new_memory
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.storage.runs cimport RunsWriter
from cybytepool.storage.sections cimport Sink, sink_size, sink_write
from cybytepool.streams.gather cimport (
    Selection, choose_streams, gather, measure_streams, size_of_all,
)
from cybytepool.structs cimport streams_num_bytes


cdef enum:
    WINDOW_KEYS = 1 << 13
    NOTED_KEYS = 1 << 10
    WINDOW_BYTES = 1 << 19  # it ends with the key that brings it to these
    SLACK = 512             # or gathering the last slice would enlarge the output


cdef class Rewrite:
    cdef int write_streams(self, Target target) except -1:
        cdef Memory section
        if target.is_file:
            for section in self.runs.sections:
                target.add(section.data, section.size)
            make_pass(self, None, target.begin(0))
            target.end()
        else:
            target.sections += self.runs.sections
        target.numbers += [self.kept.selection.size, 0, 0]


cdef struct Window:  # some streams that lie together at the end of a section
    Sink* section
    int64_t start
    int64_t* ends
    int64_t count


cdef inline Span rows_in(Window window) noexcept nogil:
    return Span(window.section.start + window.start, sink_size(window.section) - window.start)


cdef int trim(Tails tails, bint keeps_first, Window window) except -1 nogil:
    cdef Sink* section = window.section
    cdef int64_t start = window.start
    cdef int64_t i = -1
    cdef Tail tail
    section.next = section.start + start
    while next_index(&i, window.count):
        tail.rows = Span(section.start + start, window.ends[i] - start)
        if keeps_first:
            tail.rows.size = size_of_first(tails.fields, tail.rows, tails.last)
        elif tails.last < tail.rows.size:
            find_tail(tails, tail.rows, &tail)
        memmove(section.next, tail.rows.data, tail.rows.size)
        section.next += tail.rows.size
        start, window.ends[i] = window.ends[i], sink_size(section)


ctypedef fused Changer:
    Sorter
    Recoder


cdef int overwrite(Changer changer, Window window, Overwriter out) except -1 nogil:
    cdef int64_t start = window.start
    cdef int64_t i = -1
    out.begin(window.section, start)
    while next_index(&i, window.count):
        changer.change(Span(window.section.start + start, window.ends[i] - start), out)
        start, window.ends[i] = window.ends[i], sink_size(&out.sink)
    return out.finish()


cdef int pass_on(Window window, Sink* file) except -1 nogil:
    """Make its ends follow the one before them, and empty its section."""
    cdef int64_t i
    for i in range(window.count):
        window.ends[i] += window.ends[-1]
    if file:
        sink_write(file, window.section.start, sink_size(window.section))
    window.section.next = window.section.start


cdef int take_window(Rewrite self, Steps keys, Window* window) except -1 nogil:
    """Add to its section the trimmed rows of the first of those keys."""
    cdef Selection some = self.kept.selection
    window.start = sink_size(window.section)
    some.enough = window.start + WINDOW_BYTES
    window.count = gather(&some, keys.start, keys.count, window.section, window.ends)
    return trim(self.tails, self.keeps_first, window[0]) if self.tails.last < INT64_MAX else 0


cdef int forget_the_unused(Rewrite self, Sink* scratch) except -1:
    """It stops once it has seen all in use. It looks at the rows before they are sorted, so a
    category that `unique` leaves unused stays until the next rewrite.
    """
    cdef int64_t[NOTED_KEYS] ends
    cdef Window window = Window(scratch, 0, &ends[0], 0)
    cdef Steps keys = in_steps(0, self.kept.selection.size, NOTED_KEYS)
    with nogil:
        while self.recoder.num_unseen and next_step(&keys):
            take_window(self, keys, &window)
            self.recoder.note_rows(rows_in(window))
            keys.count, scratch.next = window.count, scratch.start
    self.value = self.recoder.renewed
    if not self.recoder.renumber() and not self.recoder.has_dates:
        self.recoder = None


cdef int change_rows(Rewrite self, Steps keys, int64_t* ends, Sink* out) except -1 nogil:
    """They are gathered where they will stay, and changed there."""
    cdef Window window = Window(out, 0, ends, 0)
    if self.is_for_file:
        window.section = &self.gathered.sink
    while keys.count:
        take_window(self, keys, &window)
        if self.sorter is not None:
            overwrite(self.sorter, window, self.overwriter)
        if self.recoder is not None:
            if keys.start == 0 and self.recoder.has_dates and rows_in(window).size:
                self.recoder.choose_bases(rows_in(window))
            overwrite(self.recoder, window, self.overwriter)
        if self.is_for_file:
            pass_on(window, out)
        keys.start, keys.count = keys.start + window.count, keys.count - window.count
        window.ends += window.count


cdef int make_pass(Rewrite self, RunsWriter writer, Sink* out) except -1:
    """Without a sink it only measures, and without a writer it only writes the data."""
    cdef Steps keys = in_steps(0, self.kept.selection.size, WINDOW_KEYS)
    cdef Memory memory = new_memory((min(keys.end, keys.size) + 1) * sizeof(int64_t))
    cdef int64_t* offsets = <int64_t*>memory.data
    offsets[0] = 0
    with nogil:
        while next_step(&keys):
            if self.recoder is not None or not self.is_for_file:
                change_rows(self, keys, offsets + 1, out)
            elif out:
                gather(&self.kept.selection, keys.start, keys.count, out, offsets + 1)
            else:
                measure_streams(&self.kept.selection, keys.start, keys.count, offsets)
            if writer is not None:
                writer.describe(keys.start, keys.count, offsets)
            offsets[0] = offsets[keys.count]


cdef int make_runs(Rewrite self) except -1:
    cdef RunsWriter writer = RunsWriter(self.runs, self.kept.selection.size)
    cdef int64_t size = 0 if self.is_for_file else streams_num_bytes(self.kept.selection.streams)
    if size and self.kept.ids is not None:
        with nogil:
            size = size_of_all(&self.kept.selection)
    cdef Sink* sink = self.gathered.begin(size + SLACK)
    if self.recoder is not None:
        forget_the_unused(self, sink)
    make_pass(self, writer, NULL if self.is_for_file else sink)
    writer.finish()
    if not self.is_for_file:
        self.gathered.end()
        self.runs.sections += self.gathered.sections


cdef Rewrite new_rewrite(
    KeyedStore store, Codec key, Codec value, int64_t count, Sorter sorter, bint is_for_file
):
    cdef Rewrite self = Rewrite.__new__(Rewrite)
    cdef bint drops_keys = store.keys.removed.count != 0
    cdef Recoder of_keys
    self.key, self.value, self.keys = key, value, store.keys
    self.tails, self.keeps_first = Tails(value.fields, abs(count)), count < 0
    self.sorter, self.is_for_file = sorter, is_for_file
    self.runs, self.gathered, self.overwriter = Target(), Target(), Overwriter()
    ids = kept_ids(store.keys, 0, store.keys.slots.num_keys) if drops_keys else None
    if drops_keys:
        self.keys = store.keys.copy(ids_in(ids, 0, len(ids)))
        if (of_keys := recoder_for(key, False)) is not None:
            of_keys.note_keys(self.keys)
            of_keys.renumber()
            self.key = of_keys.renewed
    if drops_keys or count < INT64_MAX or (sorter is not None and sorter.order.is_unique):
        self.recoder = recoder_for(value, drops_keys)
    self.kept = choose_streams(&store.streams, ids, True)
    make_runs(self)
    return self
