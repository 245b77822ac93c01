"""A rewrite's passes. A file has its bounds before its data, and so takes two."""

cimport cython
from libc.stdint cimport INT64_MAX, uint8_t
from libc.string cimport memmove

from cybytepool.inputs.integers cimport integers_or_all
from cybytepool.keys.removal cimport ids_in, kept_ids
from cybytepool.rows.fields cimport sampled
from cybytepool.rows.recoding cimport recoder_for
from cybytepool.rows.tails cimport Tail, find_tail, gather_last
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport Memory, new_memory
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.storage.runs cimport RunsWriter
from cybytepool.storage.sections cimport Sink, sink_size
from cybytepool.streams.gather cimport gather, measure_streams, select, size_of_all
from cybytepool.streams.trails cimport trails_free
from cybytepool.structs cimport streams_num_bytes


cdef enum:
    WINDOW_KEYS = 1 << 13
    WINDOW_BYTES = 1 << 19  # it ends with the key that brings it to these
    SLACK = 512             # or gathering the last slice would enlarge the output


@cython.final
cdef class Rewrite:
    def __dealloc__(self):
        trails_free(&self.trails)

    cdef int write_streams(self, Target target) except -1:
        cdef Memory section
        if target.is_file:
            for section in self.runs.sections:
                target.add(section.data, section.size)
            make_pass(self, None, target.begin(0))
            target.end()
        else:
            target.sections += self.runs.sections
        target.numbers += [self.selection.size, 0, 0]


cdef inline bint only_trims(Rewrite self) noexcept nogil:
    return self.sorter is None and self.recoder is None


cdef int change_stream(Rewrite self, Span rows, Sink* out) except -1 nogil:
    cdef Sink* between = &self.in_order.sink
    cdef Tail tail
    if self.tails.last < rows.size:
        find_tail(self.tails, rows, &tail)
        rows = tail.rows
    if only_trims(self):
        out.next = <uint8_t*>memmove(out.next, rows.data, rows.size) + rows.size
        return 0
    if self.sorter is None:
        return self.recoder.recode(rows, out)
    if self.recoder is None:
        return self.sorter.sort(<uint8_t*>rows.data, rows.size, out)
    between.next = between.start
    self.sorter.sort(<uint8_t*>rows.data, rows.size, between)
    return self.recoder.recode(Span(between.start, sink_size(between)), out)


cdef int change_window(Rewrite self, Steps window, int64_t* ends, Sink* out) except -1 nogil:
    """Rows that are only trimmed are gathered where they will stay, and so take no more memory."""
    cdef Sink* gathered = out if only_trims(self) else &self.gathered.sink
    cdef Selection some = self.selection
    cdef int64_t start, count, i
    while window.count:
        start, i = sink_size(gathered), -1
        some.enough = start + WINDOW_BYTES
        count = gather(&some, window.start, window.count, gathered, ends)
        gathered.next = gathered.start + start
        while next_index(&i, count):
            change_stream(self, Span(gathered.start + start, ends[i] - start), out)
            start, ends[i] = ends[i], sink_size(out)
        window.start, window.count, ends = window.start + count, window.count - count, ends + count


cdef int discard(Sink* sink) except -1 nogil:
    sink.passed, sink.next = sink_size(sink), sink.start


cdef int make_pass(Rewrite self, RunsWriter writer, Sink* out) except -1:
    """Without a sink it only measures, and without a writer it only writes the data."""
    cdef Steps window = in_steps(0, self.selection.size, WINDOW_KEYS)
    cdef Memory memory = new_memory((min(window.end, window.size) + 1) * sizeof(int64_t))
    cdef int64_t* offsets = <int64_t*>memory.data
    cdef uint8_t[4096] buffer
    cdef Sink nowhere = Sink(&buffer[0], &buffer[0], &buffer[0] + 4096, 0, discard, NULL, False)
    offsets[0] = 0
    with nogil:
        while next_step(&window):
            if not only_trims(self) or self.tails.last < INT64_MAX:
                change_window(self, window, offsets + 1, out if out else &nowhere)
            elif out:
                gather(&self.selection, window.start, window.count, out, offsets + 1)
            else:
                measure_streams(&self.selection, window.start, window.count, offsets)
            if writer is not None:
                writer.describe(window.start, window.count, offsets)
            offsets[0] = offsets[window.count]


cdef int write_runs(Rewrite self, bint is_for_file) except -1:
    cdef int64_t size = streams_num_bytes(self.selection.streams)
    cdef RunsWriter writer = RunsWriter(self.runs, self.selection.size)
    cdef Target data = Target()
    if is_for_file:
        make_pass(self, writer, NULL)
        return writer.finish()
    if self.ids is not None:
        with nogil:
            size = size_of_all(&self.selection)
    make_pass(self, writer, data.begin(size + SLACK))
    data.end()
    writer.finish()
    self.runs.sections += data.sections


cdef int choose_bases(Rewrite self) except -1:
    """From the last rows of three keys."""
    cdef Tails one = Tails(self.tails.fields, 1)
    cdef Sink* rows = &self.gathered.sink
    cdef int64_t end, i
    with nogil:
        for i in range(3):
            gather_last(one, &self.selection, sampled(i, self.selection.size), 1, rows, &end)
    self.recoder.choose_bases(Span(rows.start, end))
    rows.next = rows.start


cdef Rewrite new_rewrite(
    KeyedStore store, Codec key, Codec value, int64_t last, Sorter sorter, bint is_for_file
):
    cdef Rewrite self = Rewrite.__new__(Rewrite)
    cdef bint drops_keys = store.keys.removed.count != 0
    cdef Recoder of_keys
    self.key, self.value, self.keys = key, value, store.keys
    self.tails, self.sorter = Tails(value.fields, last), sorter
    self.runs, self.gathered, self.in_order = Target(), Target(), Target()
    self.gathered.begin(0)
    self.in_order.begin(0)
    if drops_keys:
        self.ids = kept_ids(store.keys, 0, store.keys.slots.num_keys)
        self.keys = store.keys.copy(ids_in(self.ids, 0, len(self.ids)))
        if (of_keys := recoder_for(key, False)) is not None:
            of_keys.note_keys(self.keys)
            self.key = of_keys.finish()
    if drops_keys or last < INT64_MAX or (sorter is not None and sorter.order.is_unique):
        self.recoder = recoder_for(value, drops_keys)
    select(&store.streams, integers_or_all(self.ids, &self.chosen), &self.selection)
    self.selection.trails = &self.trails
    if self.recoder is not None and self.selection.size:
        choose_bases(self)
    write_runs(self, is_for_file)
    if self.recoder is not None:
        self.value = self.recoder.finish()
    return self
