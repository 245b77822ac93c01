"""Encoding rows again, a cell at a time."""

cimport cython
from libc.stdint cimport INT64_MIN, int64_t, uint64_t, uint8_t

from cybytepool.inputs.cells cimport Input
from cybytepool.keys.table cimport Ids, Search, look_up
from cybytepool.rows.cells cimport find_cells, is_null_cell, refuse_row
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.fields cimport TIME, Fields, base_for, decode, encode
from cybytepool.runtime.arrays cimport items_of, new_array
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport Memory, allocate, allocate_zeros, deallocate, new_memory
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.runtime.vint cimport put_vint
from cybytepool.storage.overwriting cimport give_up
from cybytepool.storage.sections cimport Sink, sink_put

import numpy as np


@cython.final
@cython.no_gc
cdef class Recoder:
    def __dealloc__(self):
        deallocate(self.codes)
        deallocate(self.cells)

    cdef int choose_bases(self, Span three_rows) except -1:
        cdef Fields fields = self.old.fields
        cdef const uint8_t* row = three_rows.data
        cdef Memory memory = new_memory(3 * fields.size * sizeof(int64_t))
        cdef int64_t* times = <int64_t*>memory.data
        cdef int64_t f, i
        for i in range(3):
            row = find_cells(fields, row, three_rows.data + three_rows.size, self.cells)
            for f in range(fields.size):
                times[3 * f + i] = decode(&fields.items[f], self.cells[f].code)
        for f in range(fields.size):
            if self.renewed.fields.items[f].base == INT64_MIN:
                self.renewed.fields.items[f].base = base_for(times + 3 * f)

    cdef int change(self, Span rows, Overwriter out) except -1 nogil:
        cdef const uint8_t* end = rows.data + rows.size
        cdef const uint8_t* row = rows.data
        cdef const uint8_t* held = row
        cdef int64_t count = -1
        while row < end and next_index(&count, rows.size):
            row = find_cells(self.old.fields, row, end, self.cells)
            put_row(self, &out.sink)
            give_up(out, &held, row)

    cdef int note_rows(self, Span rows) except -1 nogil:
        cdef Fields fields = self.old.fields
        cdef const uint8_t* end = rows.data + rows.size
        cdef const uint8_t* row = rows.data
        cdef int64_t count = -1
        cdef int64_t f
        while row < end and self.num_unused and next_index(&count, rows.size):
            row = find_cells(fields, row, end, self.cells)
            for f in range(fields.size):
                if self.codes[f] and not is_null_cell(&fields.items[f], &self.cells[f]):
                    note_used(self, entry_for(self, f, self.cells[f].code))

    cdef int note_keys(self, Keys keys) except -1:
        cdef Steps step = in_steps(0, keys.slots.num_keys, 1 << 16)
        cdef Dictionary dictionary
        cdef Input column
        cdef Search search
        cdef int32_t code
        while next_step(&step):
            columns = self.old.decode_keys(keys, Ids(NULL, step.start, step.count))
            for dictionary in self.old.dictionaries:
                if self.codes[dictionary.place]:
                    column = (<Decoded>columns[dictionary.place]).as_input()
                    search = Search(&column, 0, step.count, NULL, NULL)
                    _owner = new_array(step.count, np.int32, &search.ids)
                    look_up(dictionary.keys, search)
                    for code in search.ids[: step.count]:
                        if code >= 0:
                            note_used(self, self.codes[dictionary.place] + code)

    cdef int renumber(self) except -1:
        cdef Dictionary dictionary
        cdef int32_t* codes
        cdef int32_t* used
        cdef int32_t count, old
        for dictionary in self.renewed.dictionaries:
            codes, count = self.codes[dictionary.place], 0
            if not codes:
                continue
            _owner = new_array(dictionary.keys.slots.num_keys, np.int32, &used)
            for old in range(dictionary.keys.slots.num_keys):
                if codes[old] >= 0:
                    codes[old], used[count] = count, old
                    count += 1
            if count < dictionary.keys.slots.num_keys:
                dictionary.keys = dictionary.keys.copy(Ids(used, 0, count))
        self.renewed.settle(True)


cdef inline int32_t* entry_for(Recoder self, int64_t f, uint64_t code) except NULL nogil:
    if unlikely(code >= <uint64_t>self.old.fields.items[f].num_codes):
        refuse_row()
    return self.codes[f] + code


cdef inline void note_used(Recoder self, int32_t* entry) noexcept nogil:
    self.num_unused -= entry[0] < 0
    entry[0] = 0


cdef inline uint64_t new_code(Recoder self, int64_t f, uint64_t code) except? 1 nogil:
    if self.codes[f]:
        return entry_for(self, f, code)[0]
    return encode(&self.renewed.fields.items[f], decode(&self.old.fields.items[f], code))


cdef inline int put_row(Recoder self, Sink* out) except -1 nogil:
    cdef Fields fields = self.old.fields
    cdef const Found* cells = self.cells
    cdef const uint8_t* copied = cells.start  # up to here
    cdef uint8_t[16] vint
    cdef int64_t f
    for f in range(fields.size):
        if fields.items[f].kind != TIME and not self.codes[f]:
            continue
        if not is_null_cell(&fields.items[f], &cells[f]):
            sink_put(out, copied, cells[f].start - copied)
            sink_put(out, vint, put_vint(vint, new_code(self, f, cells[f].code)) - &vint[0])
            copied = cells[f + 1].start
    return sink_put(out, copied, cells[fields.size].start - copied)


cdef Recoder recoder_for(Codec codec, bint forgets_bases):
    cdef Dictionary dictionary
    cdef int64_t f
    dates = [f for f in range(codec.fields.size) if forgets_bases and codec.has_base(f)]
    arrays = {
        dictionary.place: np.full(dictionary.keys.slots.num_keys, -1, np.int32)
        for dictionary in codec.dictionaries
        if not dictionary.is_ordered
    }
    if not dates and not arrays:
        return None
    cdef Recoder recoder = Recoder.__new__(Recoder)
    recoder.old, recoder.renewed, recoder.arrays = codec, codec.copy(), arrays
    recoder.codes = <int32_t**>allocate_zeros(codec.fields.size, sizeof(void*))
    recoder.cells = <Found*>allocate(codec.fields.size + 1, sizeof(Found))
    recoder.has_dates = dates
    for f in dates:
        recoder.renewed.fields.items[f].base = INT64_MIN
    for f in arrays:
        recoder.codes[f] = <int32_t*>items_of(arrays[f])
        recoder.num_unused += len(arrays[f])
    return recoder
