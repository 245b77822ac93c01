"""Numbering a field's categories."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from cybytepool.inputs.integers cimport ANY, load_integers
from cybytepool.inputs.strings cimport forget_ids, string_at
from cybytepool.keys.integers cimport IntegerKeys
from cybytepool.keys.removal cimport ids_in
from cybytepool.keys.table cimport MAX_KEYS, Search, first_ids, look_up
from cybytepool.keys.terms cimport TermKeys
from cybytepool.rows.decoded cimport decoded_keys
from cybytepool.runtime.arrays cimport INT32, new_array
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_index, next_step, run_native
from cybytepool.runtime.utf8 cimport is_utf8

import numpy as np

from cybytepool.arrow.arrays import ORDERED
from cybytepool.columns.forms import fixed_categories


cdef enum:
    SMALL = 1 << 16  # entries: so many go whole with each Arrow batch, however few it uses

cdef struct Coding:
    void* keys
    bint has_strings
    int64_t most  # entries
    const Input* column
    int32_t* codes
    int64_t row  # whose entry was last added


@cython.no_gc
cdef class Dictionary:
    def __init__(self, Type type not None, Blocks blocks not None, int64_t place):
        declared = type.form.declared
        self.type, self.place, self.keys = type, place, new_keys(type, blocks)
        self.declared_codes = min(np.iinfo(declared.dtype).max + 1, MAX_KEYS)
        self.fixed = fixed_categories(declared) if type.dtype is str else None
        self.is_ordered = declared.flags & ORDERED or self.fixed is not None

    cdef int64_t code_of(self, Cell entry) except -1:
        add_fixed(self)
        try:
            code = self.keys.add(entry)
        except ValueError as error:
            raise ValueError(f"{self.type.name}: {error.args[0]}") from None
        if code >= most_entries(self):
            refuse_newest(self, self.type.name)
        return code

    cdef object codes_of(self, const Input* column, int64_t count, bint names_rows=True):
        cdef bint has_strings = self.type.number is None
        cdef int64_t most = most_entries(self)
        cdef Coding coding = Coding(<void*>self.keys, has_strings, most, column, NULL, 0)
        codes = new_array(count, INT32, &coding.codes)
        add_fixed(self)
        try:
            run_native(ITEM_WORK * count, find_codes, &coding, count)
        except ValueError as error:
            raise ValueError(f"{subject(self, coding.row, names_rows)}: {error.args[0]}") from None
        finally:
            forget_ids(&column.strings)  # since another table may be asked next
        if self.keys.slots.num_keys > most:
            refuse_newest(self, subject(self, coding.row, names_rows))
        return codes

    cdef Decoded entries(self):
        return decoded_keys(self.keys, self.type, first_ids(self.keys.slots.num_keys))

    cdef Dictionary copy(self):
        cdef Dictionary made = Dictionary.__new__(Dictionary)
        made.type, made.keys, made.place = self.type, self.keys, self.place
        made.is_ordered = self.is_ordered
        return made

    cdef int64_t codes_for(self, int64_t count) noexcept:
        if count <= self.declared_codes:
            return self.declared_codes
        return 1 << 15 if count <= 1 << 15 else MAX_KEYS

    cdef bint goes_whole(self, int64_t num_codes) noexcept:
        return self.is_ordered or self.keys.slots.num_keys <= min(num_codes, <int64_t>SMALL)

    cdef int attach(self, Decoded codes, int64_t num_codes) except -1:
        """Of a large one, only those that are used, so that the cost follows the codes."""
        cdef int64_t count = codes.size()
        cdef int64_t most = min(count, num_codes) if num_codes else count
        codes.num_codes = num_codes
        if self.keys.slots.num_keys <= most or (num_codes and self.goes_whole(num_codes)):
            codes.entries = self.entries()
            return 0
        cdef Keys used = IntegerKeys(True)
        cdef Input column = codes.as_input()
        cdef Coding coding = Coding(<void*>used, False, MAX_KEYS, &column, NULL, 0)
        renumbered = new_array(count, INT32, &coding.codes)
        run_native(ITEM_WORK * count, find_codes, &coding, count)
        ids = call_library(used.export(first_ids(used.slots.num_keys), NULL).astype, (INT32,))
        codes.items = renumbered
        codes.entries = decoded_keys(self.keys, self.type, ids_in(ids, 0, len(ids)))


cdef inline int64_t most_entries(Dictionary self) noexcept:
    return MAX_KEYS if self.fixed is None else len(self.fixed)


cdef str subject(Dictionary self, long long row, bint names_rows):
    plural = self.type.plural
    return f"{plural}[{row}]" if names_rows else f"one of the categories of {plural}"


cdef int add_fixed(Dictionary self) except -1:
    cdef Cell cell
    if self.fixed is not None and self.keys.slots.num_keys == 0:
        for category in self.fixed:
            _owner = self.type.to_cell(category, &cell)
            self.keys.add(cell)


cdef int refuse_newest(Dictionary self, str subject) except -1:
    entry = str.__repr__(self.keys.key_at(len(self.fixed)).decode())  # repr() would run handlers
    raise ValueError(f"{subject} is {entry[:60]}, which is not among its categories")


cdef int find_codes(Coding* coding, int64_t count) except -1 nogil:
    """It stops at an entry too many. New ones are added singly, as a null must not be."""
    cdef const Input* column = coding.column
    cdef Steps step = in_steps(0, count, 1024)
    cdef Cell entry
    cdef int64_t num_keys, row
    while next_step(&step):
        num_keys, row = (<Keys>coding.keys).slots.num_keys, step.start - 1
        look_up(
            <Keys>coding.keys,
            Search(column, step.start, step.count, coding.codes + step.start, NULL),
        )
        while next_index(&row, step.start + step.count):
            if column.missing and column.missing[row]:
                coding.codes[row] = 0
            elif unlikely(coding.codes[row] < 0):
                coding.row = row
                if coding.has_strings:
                    string_at(&column.strings, row, &entry.string)
                else:
                    load_integers(&column.numbers, ANY, row, 1, &entry.bits)
                coding.codes[row] = <int32_t>(<Keys>coding.keys).add(entry)
                if coding.codes[row] >= coding.most:
                    return 0
        if (<Keys>coding.keys).slots.num_keys > num_keys:
            forget_ids(&column.strings)
        step.size *= 2  # as that takes time


# Tables of one type

cdef Keys new_keys(Type type, Blocks blocks):
    if type.number is None:
        return TermKeys(blocks)
    return IntegerKeys(type.number.kind == b"i")


cdef int check_type(Keys keys, Type type) except -1:
    cdef bint is_text = type.dtype is str
    cdef int unused = 0 if type.number is None else 64 - 8 * type.number.itemsize
    cdef bint is_signed = type.number is not None and type.number.kind == b"i"
    cdef bint fits
    cdef int64_t id = -1
    cdef Cell key
    with nogil:
        while (unused or is_text or type.width >= 0) and next_index(&id, keys.slots.num_keys):
            keys.get(id, &key)
            if is_text:
                fits = is_utf8(key.string.data, key.string.size)
            elif type.width >= 0:
                fits = key.string.size == type.width
            else:  # adding half of a signed type's range makes all of it positive
                fits = (key.bits + (<uint64_t>is_signed << (63 - unused))) >> (64 - unused) == 0
            if not fits:
                value_error("a key or a category is not of its type")
