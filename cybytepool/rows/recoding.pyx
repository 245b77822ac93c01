"""Encoding rows again, a cell at a time."""

cimport cython
from libc.stdint cimport INT64_MIN, uint64_t, uint8_t

from cybytepool.inputs.cells cimport Input
from cybytepool.keys.table cimport Ids, Search, look_up
from cybytepool.rows.cells cimport find_cells, is_null_cell, refuse_row
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.fields cimport TIME, Fields, base_for, decode, encode, sampled
from cybytepool.rows.tails cimport Tail, Tails, find_tail
from cybytepool.runtime.arrays cimport INT32, INT64, items_of, new_array, new_zeros
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport allocate, allocate_zeros, deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.runtime.vint cimport put_vint
from cybytepool.storage.overwriting cimport move_bytes
from cybytepool.storage.sections cimport sink_put


@cython.no_gc
cdef class Recoder:
    def __dealloc__(self):
        deallocate(self.usage)
        deallocate(self.cells)

    cdef int choose_bases(self, Span rows) except -1 nogil:
        cdef Fields fields = self.old.fields
        cdef const uint8_t* row = rows.data
        cdef int64_t* times = <int64_t*>allocate(3 * fields.size, sizeof(int64_t))
        cdef int64_t count = -1
        cdef int64_t f, i
        cdef Tail none
        try:
            find_tail(Tails(fields, 0), rows, &none)
            for i in range(3):
                while count < sampled(i, none.num_before) and next_index(&count, rows.size):
                    row = find_cells(fields, row, rows.data + rows.size, self.cells)
                for f in range(fields.size):
                    times[3 * f + i] = decode(&fields.items[f], self.cells[f].code)
            for f in range(fields.size):
                if self.renewed.fields.items[f].base == INT64_MIN:
                    self.renewed.fields.items[f].base = base_for(times + 3 * f)
        finally:
            deallocate(times)

    cdef int change(self, Span rows, Overwriter out) except -1 nogil:
        cdef const uint8_t* end = rows.data + rows.size
        cdef const uint8_t* row = rows.data
        cdef const uint8_t* held = row
        cdef int64_t count = -1
        while row < end and next_index(&count, rows.size):
            row = find_cells(self.old.fields, row, end, self.cells)
            move_row(self, out, &held)

    cdef int note_rows(self, Span rows) except -1 nogil:
        cdef Fields fields = self.old.fields
        cdef const uint8_t* end = rows.data + rows.size
        cdef const uint8_t* row = rows.data
        cdef int64_t count = -1
        cdef int64_t f
        while row < end and self.num_unseen and next_index(&count, rows.size):
            row = find_cells(fields, row, end, self.cells)
            for f in range(fields.size):
                if fields.items[f].has_nulls and is_null_cell(&fields.items[f], &self.cells[f]):
                    self.num_unseen -= not self.renewed.fields.items[f].has_nulls
                    self.renewed.fields.items[f].has_nulls = True
                elif self.usage[f]:
                    note_used(self, f, self.cells[f].code)

    cdef int note_keys(self, Keys keys) except -1:
        cdef Steps step = in_steps(0, keys.slots.num_keys, 1 << 16)
        cdef Dictionary dictionary
        cdef Input column
        cdef Search search
        cdef int32_t code
        while next_step(&step):
            columns = self.old.decode_keys(keys, Ids(NULL, step.start, step.count))
            for dictionary in self.old.dictionaries:
                if self.usage[dictionary.place]:
                    column = (<Decoded>columns[dictionary.place]).as_input()
                    search = Search(&column, 0, step.count, NULL, NULL)
                    _owner = new_array(step.count, INT32, &search.ids)
                    look_up(dictionary.keys, search)
                    for code in search.ids[: step.count]:
                        if code >= 0:
                            note_used(self, dictionary.place, code)

    cdef bint renumber(self) except -1:
        cdef bint drops_any = False
        cdef Dictionary dictionary
        cdef Keys used
        for dictionary in self.renewed.dictionaries:
            if self.usage[dictionary.place]:
                used = used_of(dictionary.keys, self.usage[dictionary.place])
                drops_any |= used is not dictionary.keys
                dictionary.keys = used
        self.renewed.commit_categories(True)
        return drops_any


cdef inline int count_ones(uint32_t bits) noexcept nogil:
    bits -= bits >> 1 & 0x55555555U
    bits = (bits & 0x33333333U) + (bits >> 2 & 0x33333333U)
    return <uint32_t>(((bits + (bits >> 4)) & 0x0F0F0F0FU) * 0x01010101U) >> 24


cdef Keys used_of(Keys entries, Usage* usage):
    """It sets the usage's new codes."""
    cdef int32_t count = 0
    cdef int32_t* used
    cdef int64_t old
    for old in range((entries.slots.num_keys + 31) >> 5):
        usage[old].first, count = count, count + count_ones(usage[old].used)
    if count == entries.slots.num_keys:
        return entries
    _owner, count = new_array(count, INT32, &used), 0
    for old in range(entries.slots.num_keys):
        if usage[old >> 5].used >> (old & 31) & 1:
            used[count], count = <int32_t>old, count + 1
    return entries.copy(Ids(used, 0, count))


cdef inline Usage* usage_of(Recoder self, int64_t f, uint64_t code) except NULL nogil:
    if unlikely(code >= <uint64_t>self.old.fields.items[f].num_codes):
        refuse_row()
    return self.usage[f] + (code >> 5)


cdef inline int note_used(Recoder self, int64_t f, uint64_t code) except -1 nogil:
    cdef Usage* usage = usage_of(self, f, code)
    self.num_unseen -= ~usage.used >> (code & 31) & 1
    usage.used |= 1U << (code & 31)


cdef inline int64_t new_code(Recoder self, int64_t f, uint64_t code) except? -1 nogil:
    if not self.usage[f]:
        return encode(&self.renewed.fields.items[f], decode(&self.old.fields.items[f], code))
    cdef const Usage* usage = usage_of(self, f, code)
    return usage.first + count_ones(usage.used & ((1U << (code & 31)) - 1))


cdef inline int move_row(Recoder self, Overwriter out, const uint8_t** held) except -1 nogil:
    cdef Fields fields = self.old.fields
    cdef const Found* cells = self.cells
    cdef const uint8_t* moved = cells.start  # up to here
    cdef uint8_t[16] vint
    cdef int64_t f
    for f in range(fields.size):
        if fields.items[f].kind != TIME and not self.usage[f]:
            continue
        if not is_null_cell(&fields.items[f], &cells[f]):
            move_bytes(out, held, moved, cells[f].start)
            sink_put(&out.sink, vint, put_vint(vint, new_code(self, f, cells[f].code)) - &vint[0])
            moved = cells[f + 1].start
    return move_bytes(out, held, moved, cells[fields.size].start)


cdef Recoder recoder_for(Codec codec, bint forgets_bases):
    cdef Dictionary dictionary
    cdef Usage* usage
    cdef int64_t f
    dates = [f for f in range(codec.fields.size) if forgets_bases and codec.has_base(f)]
    arrays = {
        dictionary.place: new_zeros(dictionary.keys.slots.num_keys // 32 + 1, INT64, &usage)
        for dictionary in codec.dictionaries
        if not dictionary.is_ordered
    }
    nulls = [f for f in range(codec.fields.size) if codec.fields.items[f].has_nulls]
    nulls = [] if codec.is_key else nulls
    if not (dates or arrays or nulls):
        return None
    cdef Recoder recoder = Recoder.__new__(Recoder)
    recoder.old, recoder.renewed, recoder.arrays = codec, codec.copy(), arrays
    recoder.usage = <Usage**>allocate_zeros(codec.fields.size, sizeof(void*))
    recoder.cells = <Found*>allocate(codec.fields.size + 1, sizeof(Found))
    recoder.has_dates = dates
    for f in dates:
        recoder.renewed.fields.items[f].base = INT64_MIN
    for f in nulls:
        recoder.renewed.fields.items[f].has_nulls = False
        recoder.num_unseen += 1
    for f in arrays:
        recoder.usage[f] = <Usage*>items_of(arrays[f])
        recoder.num_unseen += codec.fields.items[f].num_codes
    return recoder
