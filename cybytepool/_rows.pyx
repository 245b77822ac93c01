"""Turning a MultiMap's rows back into arrays."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memset

from cybytepool._args cimport MANY_BYTES
from cybytepool._results cimport items_of, new_array
from cybytepool.core.machine cimport copy_short, fold
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.multimap cimport is_one_vint
from cybytepool.core.pacing cimport Pacer, new_pacer, pace_with_gil
from cybytepool.core.pool cimport Span
from cybytepool.core.rows cimport STRING, Field, count_rows, decode_in_place, read_rows
from cybytepool.core.text cimport is_utf8

import numpy as np

from cybytepool.columns.layouts import Offsets

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15
cdef object SPANS = np.dtype("V16")


cdef enum:
    CACHE_BITS = 10  # of strings lately made: values such as a status repeat, and are shared
    LONGEST_CACHED = 32


@cython.final
cdef class RowFormat:
    """How rows are encoded: the fields' types, and the base that the first row gives each time."""

    def __cinit__(self, list types not None):
        self.types = types
        self.fields = Fields(<Field*>allocate(len(types), sizeof(Field)), 0, NULL)
        self.fields.size = len(types)
        for place, type in enumerate(types):
            self.fields.items[place] = (<Type>type).field
        if is_one_vint(self.fields):
            self.unsigned_type = np.dtype(f"u{self.fields.items.itemsize}")

    def __dealloc__(self):
        deallocate(self.fields.items)

    cdef list decode(self, const uint8_t* data, int64_t* offsets, int64_t count, bint for_arrow):
        """An array for each field of `count` keys' rows. The offsets then count rows, not bytes."""
        cdef bint is_small = offsets[count] < MANY_BYTES
        cdef void** items = <void**>allocate(self.fields.size, sizeof(void*))
        cdef int64_t size, f
        cdef Type type
        try:
            if is_small:
                size = count_rows(self.fields, data, offsets, count)
            else:
                with nogil:
                    size = count_rows(self.fields, data, offsets, count)
            columns = []
            for f in range(self.fields.size):
                type = self.types[f]
                columns.append(
                    new_array(size, SPANS if type.field.kind == STRING else type.dtype, &items[f])
                )
            if is_small:
                read_rows(self.fields, data, size, items, 0)
            else:
                with nogil:
                    read_rows(self.fields, data, size, items, 0)
            for f in range(self.fields.size):
                if self.fields.items[f].kind == STRING:
                    type = self.types[f]
                    columns[f] = (
                        pack_strings(type, <Span*>items[f], size)
                        if for_arrow
                        else make_strings(type, <Span*>items[f], size)
                    )
            return columns
        finally:
            deallocate(items)

    cdef list decode_vints(self, object vints):
        """For a value that is one vint, already decoded to unsigned items of its width."""
        cdef void* items = items_of(vints)
        cdef int64_t size = len(vints)
        if size < MANY_BYTES:
            decode_in_place(self.fields.items, items, size)
        else:
            with nogil:
                decode_in_place(self.fields.items, items, size)
        return [vints.view((<Type>self.types[0]).dtype)]


# Strings

cdef inline object make_string(Type type, Span span):
    if type.dtype is str:
        return PyUnicode_DecodeUTF8(<const char*>span.data, span.size, NULL)
    return PyBytes_FromStringAndSize(<const char*>span.data, span.size)


cdef object make_strings(Type type, const Span* spans, int64_t count):
    """An array of objects, which is the one kind that keeps any string as it is."""
    cdef int64_t[1 << CACHE_BITS] latest  # for each hash, the index of a string that has it
    cdef bint shares = count > 1 << CACHE_BITS
    cdef Pacer pacer = new_pacer()
    cdef PyObject** items
    cdef uint64_t[LONGEST_CACHED >> 3] words
    cdef int64_t* place
    cdef int64_t i
    strings = new_array(count, object, &items)
    if shares:
        memset(latest, 0, sizeof(latest))
    for i in range(count):
        pace_with_gil(&pacer, 32 + spans[i].size)
        string = None
        if shares and i and spans[i].size <= LONGEST_CACHED:
            memset(words, 0, sizeof(words))
            copy_short(<uint8_t*>words, spans[i].data, spans[i].size)
            words[0] ^= fold(words[1] ^ words[2] ^ words[3], GOLDEN)
            place = &latest[words[0] * GOLDEN >> (64 - CACHE_BITS)]
            if spans[place[0]].size == spans[i].size and (
                memcmp(spans[place[0]].data, spans[i].data, spans[i].size) == 0
            ):
                string = <object>items[place[0]]
            place[0] = i
        if string is None:
            string = make_string(type, spans[i])
        Py_INCREF(string)
        Py_XDECREF(items[i])
        items[i] = <PyObject*>string
    return strings


cdef object pack_strings(Type type, const Span* spans, int64_t count):
    cdef int64_t* offset_items
    cdef uint8_t* data_items
    cdef int64_t i
    offsets = new_array(count + 1, np.int64, &offset_items)
    offset_items[0] = 0
    for i in range(count):
        offset_items[i + 1] = offset_items[i] + spans[i].size
        if type.field.is_text and not is_utf8(spans[i].data, spans[i].size):
            raise ValueError("a value from a mapped file is not valid UTF-8")  # which Arrow trusts
    data = new_array(offset_items[count], np.uint8, &data_items)
    for i in range(count):
        copy_short(data_items + offset_items[i], spans[i].data, spans[i].size)
    return Offsets(offsets, data, type.dtype is str)


cdef object strings_of(Type type, object offsets, object data):
    """An array of objects, from a table's export."""
    cdef const int64_t* offset_items = <const int64_t*>items_of(offsets)
    cdef const uint8_t* data_items = <const uint8_t*>items_of(data)
    cdef int64_t count = len(offsets) - 1
    cdef Span* spans
    cdef int64_t i
    _owner = new_array(count, SPANS, &spans)
    for i in range(count):
        spans[i] = Span(data_items + offset_items[i], offset_items[i + 1] - offset_items[i])
    return make_strings(type, spans, count)
