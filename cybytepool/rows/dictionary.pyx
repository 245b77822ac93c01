"""Numbering a field's categories."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from cybytepool.inputs.integers cimport ANY, load_integers
from cybytepool.inputs.strings cimport forget_ids, string_at
from cybytepool.keys.integers cimport IntegerKeys
from cybytepool.keys.removal cimport ids_in
from cybytepool.keys.table cimport MAX_KEYS, Ids, Search, first_ids, look_up
from cybytepool.keys.terms cimport TermKeys
from cybytepool.rows.decoded cimport decoded_keys
from cybytepool.runtime.arrays cimport INT32, new_array
from cybytepool.runtime.errors cimport value_error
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
    int64_t most
    const Input* column
    int32_t* codes
    int64_t row  # whose entry was last added


@cython.final
@cython.no_gc
cdef class Dictionary:
    def __cinit__(self, Type type not None, Blocks blocks not None, int64_t place):
        declared = type.form.declared
        self.type, self.place, self.keys = type, place, new_keys(type, blocks)
        self.most = min(np.iinfo(declared.dtype).max + 1, MAX_KEYS)
        self.fixed = fixed_categories(declared) if type.dtype is str else None
        self.is_ordered = declared.flags & ORDERED or self.fixed is not None
        if self.fixed is not None:
            self.most = min(self.most, len(self.fixed))

    cdef int64_t code_of(self, Cell entry) except -1:
        add_fixed(self)
        try:
            code = self.keys.add(entry)
        except ValueError as error:
            raise ValueError(f"{self.type.name}: {error}") from None
        if code >= self.most:
            refuse_newest(self, self.type.name)
        return code

    cdef object codes_of(self, const Input* column, int64_t count, bint names_rows=True):
        cdef bint has_strings = self.type.number is None
        cdef Coding coding = Coding(<void*>self.keys, has_strings, self.most, column, NULL, 0)
        codes = new_array(count, INT32, &coding.codes)
        add_fixed(self)
        subject = "{}[{}]" if names_rows else "one of the categories of {}"
        try:
            run_native(ITEM_WORK * count, find_codes, &coding, count)
        except ValueError as error:
            raise ValueError(f"{subject.format(self.type.plural, coding.row)}: {error}") from None
        if self.keys.slots.num_keys > self.most:
            refuse_newest(self, subject.format(self.type.plural, coding.row))
        return codes

    cdef Decoded entries(self):
        return decoded_keys(self.keys, self.type, first_ids(self.keys.slots.num_keys))

    cdef int attach(self, Decoded codes, bint for_arrow) except -1:
        """Of a large one, only those that are used, so that the cost follows the codes."""
        cdef int64_t size = self.keys.slots.num_keys
        if size <= codes.size() or (for_arrow and (self.is_ordered or size <= SMALL)):
            codes.entries = self.entries()
            return 0
        if for_arrow:
            used, codes.items = np.unique(codes.items, return_inverse=True)
        else:
            used, codes.items = codes.items, np.arange(codes.size())
        codes.entries = decoded_keys(self.keys, self.type, ids_in(used, 0, len(used)))


cdef int add_fixed(Dictionary self) except -1:
    cdef Cell cell
    if self.fixed is not None and self.keys.slots.num_keys == 0:
        for category in self.fixed:
            _owner = self.type.to_cell(category, &cell)
            self.keys.add(cell)


cdef int refuse_newest(Dictionary self, str subject) except -1:
    entry = decoded_keys(self.keys, self.type, Ids(NULL, self.most, 1)).as_array(self.type)[0]
    if self.fixed is not None:
        raise ValueError(f"{subject} is {entry!r:.60}, which is not among its categories")
    raise OverflowError(
        f"{subject} is {entry!r:.60}, a new category, but codes of {self.type.form.declared} "
        f"can number only {self.most}: declare wider ones"
    )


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
            if unlikely(coding.codes[row] < 0) and not (column.missing and column.missing[row]):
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
    forget_ids(&column.strings)  # since another table may be asked next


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
