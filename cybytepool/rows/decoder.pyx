"""Decoding rows."""

cimport cython
from libc.stdint cimport INT64_MAX, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from cybytepool.columns.typed cimport Type
from cybytepool.rows.cells cimport ROW_SLACK, Wide, find_row, is_null_cell, refuse_row, wide_in
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.fields cimport (
    CODE, SIGNED, STRING, TIME, UNSIGNED, WIDE, Kind, decode, is_one_vint,
)
from cybytepool.rows.row_index cimport gather_last, work_for
from cybytepool.rows.tails cimport Tails
from cybytepool.runtime.arrays cimport BOOL, INT32, INT64, UINT8, V16, adopt_array
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span, likely, store64, unlikely
from cybytepool.runtime.memory cimport (
    Memory, allocate, allocate_zeros, deallocate, in_huge_pages, new_memory, resized,
)
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step, pace, run_native
from cybytepool.runtime.utf8 cimport is_ascii, is_utf8
from cybytepool.storage.runs cimport Runs, runs_get
from cybytepool.storage.sections cimport sink_size, sink_write
from cybytepool.streams.gather cimport select
from cybytepool.streams.pages cimport runs_of
from cybytepool.structs cimport PAGE_IDS

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef enum:
    BUFFER_SIZE = 2048  # small, so that slices which are fetched ahead arrive while it is decoded
    MOST_FOUND = 1024  # cells

cdef int64_t UNKNOWN = <int64_t>1 << 62  # the end of a stream that is still being gathered


# Finding rows

cdef int find_rows(Decoder self) except -1 nogil:
    """All that are whole in the buffer."""
    cdef Fields fields = self.fields
    cdef const uint8_t* next = self.next
    cdef const uint8_t* after
    cdef const uint8_t* end
    cdef int64_t stream_end
    cdef bint has_ended = True
    while has_ended and self.stream < self.num_streams:
        stream_end = self.ends[self.stream] - self.sink.passed
        has_ended = stream_end <= self.sink.next - self.sink.start
        end = self.sink.start + stream_end if has_ended else self.sink.next
        while next < end:
            after = find_row(fields, next, end, self.found + self.num_found * fields.size)
            if unlikely(after == NULL):
                break
            next = after
            self.num_found += 1
            if unlikely(self.num_found == self.most_found):
                self.next = next
                store_found(self)
        if has_ended:
            if unlikely(next != end):
                refuse_row()
            self.ends[self.stream] = self.num_rows + self.num_found
            self.stream += 1
    self.next = next


# Storing them

cdef inline void mark_nulls(const Field* field, Strip cells, uint8_t* missing) noexcept nogil:
    cdef Field local = field[0]  # or each store might have changed it
    cdef int64_t i
    for i in range(cells.count):
        missing[i] = is_null_cell(&local, cells.first + i * cells.stride)


cdef inline uint64_t store_as(Kind kind, const Field* field, Strip cells, item* out) noexcept nogil:
    """Return the highest code. The compiler makes a loop for each kind."""
    cdef Field local = field[0]  # or each store might have changed it
    cdef uint64_t highest = 0
    cdef uint64_t code
    cdef int64_t i
    local.kind = kind
    for i in range(cells.count):
        code = cells.first[i * cells.stride].code
        highest = max(highest, code)
        out[i] = <item>decode(&local, code)
    return highest


cdef uint64_t store_items(const Field* field, Strip cells, item* out) noexcept nogil:
    if field.kind == TIME:
        return store_as(TIME, field, cells, out)
    if field.kind == SIGNED:
        return store_as(SIGNED, field, cells, out)
    return store_as(UNSIGNED, field, cells, out)


cdef int store_numbers(
    const Field* field, Strip cells, uint8_t* out, const uint8_t* missing
) except -1 nogil:
    cdef uint64_t highest
    cdef int64_t i
    if field.itemsize == 8:
        highest = store_items(field, cells, <uint64_t*>out)
    elif field.itemsize == 4:
        highest = store_items(field, cells, <uint32_t*>out)
    elif field.itemsize == 2:
        highest = store_items(field, cells, <uint16_t*>out)
    else:
        highest = store_items(field, cells, out)
    if highest >> (8 * field.itemsize - 1) > 1:
        refuse_row()
    if field.kind == CODE and highest >= <uint64_t>field.num_codes:
        for i in range(cells.count):  # with no entries, all must be null
            if highest or not missing or not missing[i]:
                refuse_row()


cdef void store_wide(Strip cells, uint8_t* out) noexcept nogil:
    cdef Wide wide
    cdef int64_t i
    for i in range(cells.count):
        wide = wide_in(cells.first + i * cells.stride)
        store64(out + 16 * i, wide.low)
        store64(out + 16 * i + 8, wide.high)


cdef int store_strings(
    Decoder self, const Field* field, Strip cells, Result* result, int64_t* ends,
    const uint8_t* missing,
) except -1 nogil:
    """A string ends where the next cell begins. A null of a fixed size is zeros."""
    cdef int64_t start = result.size
    cdef int64_t end = start
    cdef int64_t width = field.width
    cdef const Found* cell = cells.first
    cdef int64_t size, i
    cdef int64_t needed = start + cells.count * max(width, 0)
    if width < 0:
        for i in range(cells.count):
            needed += cells.first[i * cells.stride].code
    if needed + ROW_SLACK > result.capacity:
        size = room_for(self, needed, result.capacity) + ROW_SLACK
        result.data = <uint8_t*>in_huge_pages(resized(result.data, size, 1), size)
        result.capacity = size
    cdef uint8_t* data = result.data
    for i in range(cells.count):
        size = cell.code
        if likely(width < 0 or size == width):
            memcpy(data + end, cell[1].start - size, 16)
            if size > 16:
                memcpy(data + end, cell[1].start - size, size)
        elif missing and missing[i]:
            size = width
            memset(data + end, 0, size)
        else:
            refuse_row()
        end += size
        ends[i] = end
        cell += cells.stride
    result.size = end
    if field.is_text and not is_ascii(data + start, end - start):
        for i in range(cells.count):
            if not is_utf8(data + ends[i - 1], ends[i] - ends[i - 1]):
                value_error("a value is not valid UTF-8")


cdef int64_t room_for(Decoder self, int64_t needed, int64_t capacity) noexcept nogil:
    """How much a result will need in the end, at a guess, if it has needed this so far."""
    cdef int64_t done = self.sink.passed + (self.next - self.sink.start)
    if self.only_checks or done >= self.expected and capacity <= 0:
        return needed
    return <int64_t>(needed * max(1.5, min(1.125 * self.expected / done, 4096.0)))


cdef int grow_results(Decoder self, int64_t needed) except -1 nogil:
    cdef int64_t count = room_for(self, needed, self.most_rows)
    cdef Result* result
    cdef int64_t size, f
    for f in range(self.fields.size):
        if not self.results[f].is_wanted:
            continue
        result, size = &self.results[f], (count + 1) * self.fields.items[f].itemsize
        result.items = <uint8_t*>in_huge_pages(resized(result.items, size, 1), size)
        if self.fields.items[f].has_nulls:
            result.missing = <uint8_t*>resized(result.missing, count, 1)
        if self.fields.items[f].kind == STRING:
            store64(result.items, 0)
    self.most_rows = count


cdef int store_found(Decoder self) except -1 nogil:
    cdef int64_t row = 0 if self.only_checks else self.num_rows
    cdef Strip cells = Strip(self.found, self.fields.size, self.num_found)
    cdef const Field* field
    cdef Result* result
    cdef uint8_t* missing
    cdef uint8_t* out
    cdef int64_t f
    if row + cells.count > self.most_rows:
        grow_results(self, row + cells.count)
    self.found[cells.count * cells.stride].start = self.next
    for f in range(self.fields.size):
        field, result = &self.fields.items[f], &self.results[f]
        if not result.is_wanted:
            continue
        cells.first, out = self.found + f, result.items + row * field.itemsize
        missing = result.missing + row if field.has_nulls else NULL
        if missing:
            mark_nulls(field, cells, missing)
        if field.kind == STRING:
            result.size = (<int64_t*>out)[0]
            store_strings(self, field, cells, result, <int64_t*>out + 1, missing)
        elif field.kind == WIDE:
            store_wide(cells, out)
        else:
            store_numbers(field, cells, out, missing)
    self.num_rows += cells.count
    self.num_found = 0
    pace()


# Taking bytes in

cdef int make_room(Sink* sink) except -1 nogil:
    return take_buffer(<Decoder>sink.owner)


cdef int take_buffer(Decoder self) except -1 nogil:
    """A row that is not whole moves to its start, and may need it to grow."""
    cdef Sink* sink = &self.sink
    find_rows(self)
    store_found(self)
    cdef int64_t left = sink.next - self.next
    memmove(sink.start, self.next, left)
    sink.passed += self.next - sink.start
    if 2 * left > sink.limit - sink.start:
        sink.start = <uint8_t*>resized(sink.start, 2 * left + ROW_SLACK, 1)
        sink.limit = sink.start + 2 * left
    self.next, sink.next = sink.start, sink.start + left


cdef int take_rest(Decoder self) except -1 nogil:
    self.expected = sink_size(&self.sink)
    find_rows(self)
    return store_found(self)


cdef int copy_rows(void* decoder, const uint8_t* data, int64_t size) except -1 nogil:
    sink_write(&(<Decoder>decoder).sink, data, size)
    return take_rest(<Decoder>decoder)


cdef int64_t gather_rows(
    void* decoder, const Selection* selection, int64_t start, int64_t count, int64_t* all_ends
) except -1 nogil:
    cdef Sink* sink = &(<Decoder>decoder).sink
    cdef Tails tails = Tails((<Decoder>decoder).fields, (<Decoder>decoder).last)
    cdef Steps step = in_steps(0, count, 4 * PAGE_IDS)
    cdef int64_t* ends
    cdef int64_t i
    (<Decoder>decoder).ends = all_ends
    while sink_size(sink) < selection.enough and next_step(&step):
        ends = all_ends + step.start
        for i in range(step.count):
            ends[i] = UNKNOWN
        (<Decoder>decoder).num_streams = step.start + step.count
        step.count = gather_last(
            (<Decoder>decoder).index, tails, selection, start + step.start, step.count, sink, ends
        )
        (<Decoder>decoder).num_streams = step.start + step.count
    take_rest(<Decoder>decoder)
    return (<Decoder>decoder).num_streams


@cython.no_gc
cdef class Decoder:
    def __dealloc__(self):
        cdef int64_t f
        if self.results:
            for f in range(self.fields.size):
                deallocate(self.results[f].items)
                deallocate(self.results[f].missing)
                deallocate(self.results[f].data)
        deallocate(self.results)
        deallocate(self.found)
        deallocate(self.sink.start)

    cdef int64_t take_streams(
        self, const Selection* selection, int64_t start, int64_t count, int64_t* ends
    ) except -1:
        cdef int64_t work = work_for(selection, count, self.last)
        return run_native(work, gather_rows, <void*>self, selection, start, count, ends)

    cdef int take_bytes(self, const uint8_t* data, int64_t count, int64_t* ends) except -1:
        cdef int64_t size = ends[count - 1] if count else 0
        self.ends, self.num_streams = ends, count
        return run_native(size, copy_rows, <void*>self, data, size)

    cdef list finish(self, list types):
        cdef list columns = []
        cdef int64_t count = self.num_rows
        cdef Result* result
        cdef Decoded decoded
        cdef Kind kind
        cdef int64_t f
        for f in range(self.fields.size):
            kind, result = self.fields.items[f].kind, &self.results[f]
            if not result.is_wanted:
                columns.append(None)
                continue
            decoded = Decoded.__new__(Decoded)
            if kind == STRING:
                decoded.offsets = adopt_array(<void**>&result.items, count + 1, INT64)
                decoded.items = adopt_array(<void**>&result.data, result.size, UINT8)
            else:
                dtype = INT32 if kind == CODE else V16 if kind == WIDE else None
                dtype = (<Type>types[f]).dtype if dtype is None else dtype
                decoded.items = adopt_array(<void**>&result.items, count, dtype)
            if result.missing:
                decoded.missing = adopt_array(<void**>&result.missing, count, BOOL)
            columns.append(decoded)
        return columns


cdef Decoder new_decoder(Fields fields, int64_t expected, list places=None):
    cdef Decoder self = Decoder.__new__(Decoder)
    cdef int64_t f
    self.fields, self.expected, self.last, self.most_rows = fields, expected, INT64_MAX, -1
    self.results = <Result*>allocate_zeros(fields.size, sizeof(Result))
    for f in range(fields.size) if places is None else places:
        self.results[f].is_wanted = True
    self.most_found = 1 + MOST_FOUND // fields.size
    self.found = <Found*>allocate(self.most_found * fields.size + 1, sizeof(Found))
    cdef uint8_t* buffer = <uint8_t*>allocate(BUFFER_SIZE + ROW_SLACK, 1)
    self.sink = Sink(buffer, buffer, buffer + BUFFER_SIZE, 0, make_room, <void*>self, False)
    self.next = buffer
    return self


# A lone field

cdef inline void decode_items(const Field* field, item* items, int64_t count) noexcept nogil:
    cdef Field local = field[0]
    cdef int64_t i
    for i in range(count):
        items[i] = <item>decode(&local, items[i])


cdef int decode_in_place(const Field* field, void* items, int64_t count) noexcept nogil:
    if field.kind == UNSIGNED:
        return 0
    if field.itemsize == 8:
        decode_items(field, <uint64_t*>items, count)
    elif field.itemsize == 4:
        decode_items(field, <uint32_t*>items, count)
    elif field.itemsize == 2:
        decode_items(field, <uint16_t*>items, count)
    else:
        decode_items(field, <uint8_t*>items, count)
    return 0


# Checking what was stored

cdef bint vints_fit(Span vints, int itemsize) except -1 nogil:
    """Without decoding them: a byte that follows so many unfinished ones has few bits to spare."""
    cdef int64_t num_whole = 8 * itemsize // 7
    cdef uint8_t most = (1 << 8 * itemsize % 7) - 1
    cdef uint8_t[4096] marks
    cdef Steps step = in_steps(num_whole, vints.size, sizeof(marks))
    cdef uint8_t faults = 0
    cdef int64_t back, i
    while next_step(&step):
        for i in range(step.count):
            marks[i] = 0x80 if vints.data[step.start + i] > most else 0
        for back in range(1, num_whole + 1):
            for i in range(step.count):
                marks[i] &= vints.data[step.start + i - back]
        for i in range(step.count):
            faults |= marks[i]
    return faults == 0


cdef bint are_plainly_right(const Field* field, const Runs* runs) except -1 nogil:
    cdef int64_t id = -1
    cdef Span vints
    while next_index(&id, runs.size):
        runs_get(runs, id, &vints)
        if vints.size and vints.data[vints.size - 1] >= 0x80:
            return False
    return vints_fit(runs.data, field.itemsize)


cdef int check_rows(Fields fields, const Streams* streams) except -1:
    cdef Steps step = in_steps(0, streams.size, 1 << 16)
    cdef Memory ends = new_memory(step.size * sizeof(int64_t))
    cdef const Runs* runs = runs_of(streams)
    cdef Selection selection
    cdef Decoder decoder
    if is_one_vint(fields) and run_native(runs.data.size, are_plainly_right, fields.items, runs):
        return 0
    select(streams, NULL, &selection)
    while next_step(&step):
        decoder = new_decoder(fields, runs.data.size)
        decoder.only_checks = True
        decoder.take_streams(&selection, step.start, step.count, <int64_t*>ends.data)
