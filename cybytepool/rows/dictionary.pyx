"""Numbering a field's categories."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from cybytepool.core.pool cimport MAX_TERM_LENGTH
from cybytepool.inputs.cells cimport Item
from cybytepool.inputs.strings cimport forget_ids
from cybytepool.keys.integers cimport IntegerKeys
from cybytepool.keys.removal cimport ids_in
from cybytepool.keys.table cimport MAX_KEYS, Ids, Search, drop_keys, first_ids, look_up_all
from cybytepool.keys.terms cimport TermKeys
from cybytepool.rows.decoded cimport decoded_keys
from cybytepool.runtime.arrays cimport INT32, INT64, items_of, new_array
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.pacing cimport ITEM_WORK, next_index, run_native
from cybytepool.runtime.utf8 cimport is_utf8

import numpy as np

from cybytepool.arrow.arrays import ORDERED


cdef enum:
    SMALL = 1 << 16  # entries: so many go whole with each Arrow batch, however few it uses

cdef str NOT_LISTED = "is not among its categories, whose order is known"


@cython.no_gc
cdef class Dictionary:
    def __init__(self, Type type not None, Blocks blocks not None, int64_t place):
        declared = type.form.declared
        self.type, self.place, self.keys = type, place, new_keys(type, blocks)
        self.declared_codes = min(np.iinfo(declared.dtype).max + 1, MAX_KEYS)
        self.fixed = declared.enum if type.dtype is str else None
        self.is_ordered = declared.flags & ORDERED or self.fixed is not None

    cdef int64_t code_of(self, Cell entry) except -1:
        add_fixed(self)
        try:
            code = self.keys.add(entry)
        except ValueError as error:
            raise ValueError(f"{self.type.name}: {error.args[0]}") from None
        if code >= most_entries(self):
            refuse_entry(self, code, self.type.name, NOT_LISTED)
        return code

    cdef object codes_of(self, const Input* column, int64_t count, bint names_rows=True):
        cdef int64_t most = most_entries(self)
        cdef int64_t row
        add_fixed(self)
        try:
            codes = find_codes(self.keys, column, count, &row)
        except ValueError as error:
            raise ValueError(f"{self.type.plural}: {error.args[0]}") from None
        if self.keys.slots.num_keys > most:
            row = call_library(call_library(codes.__eq__, (most,)).argmax, ())
            refuse_entry(self, most, subject(self, row, names_rows), NOT_LISTED)
        return codes

    cdef int follow(self, const Input* order, int64_t count) except -1:
        """New categories must lie between two known ones that are neighbours, or past an end."""
        cdef int64_t num_known = self.keys.slots.num_keys
        old, self.ranks, name = self.ranks, None, subject(self, 0, False)
        array = self.codes_of(order, count, False)
        cdef const int32_t* codes = <const int32_t*>items_of(array)
        cdef int32_t* ranks = NULL if old is None else <int32_t*>items_of(old)
        cdef int64_t placed = num_known, seen = num_known, previous = -1, i = -1
        cdef int64_t* places = NULL  # odd for known ones, so that new ones can go between
        cdef int64_t code, rank
        if self.keys.slots.num_keys > (0 if old is None else num_known):
            made = new_array(self.keys.slots.num_keys, INT64, &places)
            for code in range(num_known):
                places[code] = 2 * <int64_t>(ranks[code] if ranks else code) + 1
        while next_index(&i, count + 1):
            if i < count and order.missing and order.missing[i]:
                continue
            if i < count and codes[i] >= num_known:
                seen = max(seen, codes[i] + 1)
                continue
            rank = num_known if i == count else ranks[codes[i]] if ranks else codes[i]
            if rank < previous:
                refuse_entry(self, codes[i], name, "comes earlier in the order so far")
            if seen > placed and rank != previous + 1:
                refuse_entry(self, placed, name, "has no certain place in the order so far")
            for code in range(placed, seen):
                places[code] = 2 * rank
            placed, previous = seen, rank
        self.ranks = sorted_places(sorted_places(made)) if places else old

    cdef void revert(self, int64_t num_entries) noexcept:
        drop_keys(self.keys, num_entries)
        self.ranks = self.kept_ranks

    cdef Decoded entries(self):
        cdef Ids ids = first_ids(self.keys.slots.num_keys)
        if self.ranks is not None:
            order = sorted_places(self.ranks)
            ids = ids_in(order, 0, ids.count)
        return decoded_keys(self.keys, self.type, ids)

    cdef Dictionary copy(self):
        cdef Dictionary made = Dictionary.__new__(Dictionary)
        made.type, made.keys, made.place = self.type, self.keys, self.place
        made.is_ordered, made.ranks = self.is_ordered, self.ranks
        return made

    cdef int64_t codes_for(self, int64_t count) noexcept:
        if count <= self.declared_codes:
            return self.declared_codes
        return 1 << 15 if count <= 1 << 15 else MAX_KEYS

    cdef bint goes_whole(self, int64_t num_codes, bint has_strays) noexcept:
        cdef int64_t most = 0 if has_strays else min(num_codes, <int64_t>SMALL)
        return self.is_ordered or self.keys.slots.num_keys <= most

    cdef int attach(self, Decoded codes, int64_t num_codes, bint has_strays) except -1:
        """Of a large one, only those that are used, so that the cost follows the codes."""
        cdef int64_t count = codes.size()
        cdef int64_t most = 0 if has_strays else min(count, num_codes) if num_codes else count
        codes.num_codes = num_codes
        if self.keys.slots.num_keys <= most or num_codes and self.goes_whole(num_codes, has_strays):
            codes.entries = self.entries()
            if self.ranks is not None:
                codes.items = call_library(self.ranks.take, (codes.items,))
            return 0
        cdef Keys used = IntegerKeys(True)
        cdef Input column = codes.as_input()
        codes.items = find_codes(used, &column, count, &count)
        ids = call_library(used.export(first_ids(used.slots.num_keys), NULL).astype, (INT32,))
        codes.entries = decoded_keys(self.keys, self.type, ids_in(ids, 0, len(ids)))


cdef object sorted_places(object array):
    return call_library(call_library(array.argsort, (-1, "stable")).astype, (INT32,))


cdef inline int64_t most_entries(Dictionary self) noexcept:
    listed = self.ranks if self.fixed is None else self.fixed
    return MAX_KEYS if listed is None else len(listed)


cdef str subject(Dictionary self, long long row, bint names_rows):
    plural = self.type.plural
    return f"{plural}[{row}]" if names_rows else f"one of the categories of {plural}"


cdef int add_fixed(Dictionary self) except -1:
    cdef Item item
    if self.fixed is not None and self.keys.slots.num_keys == 0:
        for category in self.fixed:
            _owner = self.type.take(category, &item, False)
            self.keys.add(item.cell)


cdef int refuse_entry(Dictionary self, int64_t code, str subject, str fault) except -1:
    """repr() would run handlers."""
    entry = self.keys.key_at(code)
    entry = entry.decode() if self.type.dtype is str else entry
    text = "a category" if self.type.letter in b"fmM" else type(entry).__repr__(entry)[:60]
    raise ValueError(f"{subject} is {text}, which {fault}")


cdef object find_codes(Keys keys, const Input* column, int64_t count, int64_t* progress):
    cdef Search search = Search(column, 0, count, NULL, progress)
    codes, keys.skips_nulls = new_array(count, INT32, &search.ids), True
    try:
        run_native(ITEM_WORK * count, look_up_all, <void*>keys, search)
    finally:
        forget_ids(&column.strings)  # since another table may be asked next
    return codes


# Tables of one type

cdef Keys new_keys(Type type, Blocks blocks):
    if type.letter:
        return IntegerKeys(type.letter == b"i")
    cdef TermKeys keys = TermKeys(blocks)
    keys.blank_size = min(max(type.width, 0), <int64_t>MAX_TERM_LENGTH)
    return keys


cdef int check_type(Keys keys, Type type) except -1:
    cdef bint is_text = type.dtype is str
    cdef int unused = 0 if not type.letter else 64 - 8 * type.itemsize
    cdef bint is_signed = type.letter == b"i"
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
