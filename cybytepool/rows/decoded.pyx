"""A field's items once they are decoded, and the arrays that Python gets for them."""

cimport cython
from cpython.ref cimport PyObject
from libc.string cimport memchr, memcmp, memset

from cybytepool.inputs.integers cimport integers_of
from cybytepool.inputs.strings cimport FIXED, new_strings, strings_of
from cybytepool.keys.table cimport mark_null
from cybytepool.runtime.arrays cimport items_of, new_objects, set_item
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.machine cimport copy_short
from cybytepool.runtime.pacing cimport next_index
from cybytepool.runtime.system cimport fold
from cybytepool.structs cimport Ints, csr

import numpy as np

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15


cdef enum:
    CACHE_BITS = 10  # of strings lately made: values such as a status repeat, and are shared
    LONGEST_CACHED = 32


@cython.no_gc
cdef class Decoded:
    def __len__(self) -> int:
        return self.size()

    cdef int64_t size(self) except -1:
        return len(self.items) if self.offsets is None else len(self.offsets) - 1

    cdef bint has_nulls(self) except -1:
        return self.missing is not None and memchr(items_of(self.missing), True, self.size())

    cdef Input as_input(self) except *:
        cdef const uint8_t* items = <const uint8_t*>items_of(self.items)
        cdef Input input
        memset(&input, 0, sizeof(Input))
        if self.missing is not None:
            input.missing = <const uint8_t*>items_of(self.missing)
        if self.offsets is not None:
            input.strings = strings_of(csr(<int64_t*>items_of(self.offsets), items, self.size()))
        elif self.items.itemsize == 16:
            input.strings = new_strings(FIXED, self.size())
            input.strings.data.data, input.strings.width, input.strings.stride = items, 16, 16
        else:
            is_signed = self.items.dtype.kind == "i"
            input.numbers = integers_of(Ints(items, self.size(), self.items.itemsize, is_signed))
        return input

    cdef object as_array(self, Type type):
        array = plain_array(self if self.entries is None else self.entries, type)
        if self.entries is not None and len(array):
            array = call_library(array.take, (self.items,))
        elif self.entries is not None:
            array = call_library(np.zeros, (self.size(), array.dtype))
        if type.letter and (self.has_nulls() if type.is_key else type.is_nullable):
            mask = self.missing
            return array, call_library(np.zeros, (len(array), bool)) if mask is None else mask
        if self.missing is not None and not type.letter:
            call_library(array.__setitem__, (self.missing, None))
        return array


cdef object with_masks(object values, list blanks=None):
    if type(values) is tuple:
        return np.ma.MaskedArray(*values) if blanks is None else filled(blanks.pop(), values)
    if type(values) is dict:
        for name, column in (<dict>values).items():
            if type(column) is tuple:
                values[name] = with_masks(column, blanks)
    return values


cdef list blanks_for(int64_t num_masks):
    arrays = [np.ma.MaskedArray([0], [False]) for _ in range(num_masks)]
    return [(array, np.ma.getmask(array)) for array in arrays]


cdef object filled(tuple blank, tuple parts):
    """As unpickling would fill the array and its mask, which runs no Python."""
    for array, part in zip(blank, parts):
        state = part.shape, part.dtype, False, call_library(part.tobytes, ())
        call_library(np.ndarray.__setstate__.__get__(array), (state,))  # unbound, it may collect
    return blank[0]


cdef object plain_array(Decoded decoded, Type type):
    if type.letter != 0:
        return decoded.items
    if decoded.offsets is None:
        return make_decimals(type, <uint8_t*>items_of(decoded.items), decoded.size())
    return make_strings(
        type, <int64_t*>items_of(decoded.offsets), <uint8_t*>items_of(decoded.items), decoded.size()
    )


cdef Decoded decoded_keys(Keys keys, Type type, Ids ids):
    cdef Decoded decoded = Decoded.__new__(Decoded)
    exported, decoded.missing = keys.export(ids, NULL), mark_null(keys, ids, NULL)
    if type.to_decimal is not None:
        decoded.items = exported[1].view("V16")
    elif not type.letter:
        decoded.offsets, decoded.items = exported
    elif type.letter in b"iu":
        is_alike = exported.dtype == type.dtype
        decoded.items = exported if is_alike else call_library(exported.astype, (type.dtype,))
    else:
        bits = call_library(exported.astype, (f"u{type.itemsize}",))
        decoded.items = bits.view(type.dtype)
    return decoded


# Objects

cdef object make_decimals(Type type, const uint8_t* data, int64_t count):
    cdef PyObject** items
    cdef int64_t i = -1
    decimals = new_objects(count, &items)
    while next_index(&i, count):
        set_item(&items[i], make_object(type, Span(data + 16 * i, 16)))
    return decimals


cdef object make_strings(Type type, const int64_t* offsets, const uint8_t* data, int64_t count):
    """An array of objects, which is the one kind that keeps any string as it is."""
    cdef int64_t[1 << CACHE_BITS] latest  # for each hash, the index of a string that has it
    cdef bint shares = count > 1 << CACHE_BITS
    cdef PyObject** items
    cdef uint64_t[LONGEST_CACHED >> 3] words
    cdef int64_t* place
    cdef int64_t i = -1
    cdef Span span
    strings = new_objects(count, &items)
    if shares:
        memset(latest, 0, sizeof(latest))
    while next_index(&i, count):
        span, string = Span(data + offsets[i], offsets[i + 1] - offsets[i]), None
        if shares and i and span.size <= LONGEST_CACHED:
            memset(words, 0, sizeof(words))
            copy_short(<uint8_t*>words, span.data, span.size)
            words[0] ^= fold(words[1] ^ words[2] ^ words[3], GOLDEN)
            place = &latest[words[0] * GOLDEN >> (64 - CACHE_BITS)]
            if offsets[place[0] + 1] - offsets[place[0]] == span.size and (
                memcmp(data + offsets[place[0]], span.data, span.size) == 0
            ):
                string = <object>items[place[0]]
            place[0] = i
        if string is None:
            string = make_object(type, span)
        set_item(&items[i], string)
    return strings
