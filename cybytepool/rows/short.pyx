"""Decoding a few rows straight into their arrays."""

from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.typed cimport Type
from cybytepool.rows.cells cimport Found, find_cells, string_in
from cybytepool.rows.decoded cimport make_string, set_item
from cybytepool.rows.decoder cimport Strip, store_numbers
from cybytepool.rows.fields cimport STRING, Field, Fields
from cybytepool.rows.spares cimport Spares, take_array
from cybytepool.runtime.arrays cimport new_array
from cybytepool.runtime.machine cimport unlikely

import numpy as np

cdef object OBJECTS = np.dtype(object)


cdef enum:
    MOST_CELLS = 256


cdef object strings_in(Type type, Strip cells):
    cdef PyObject** items
    cdef int64_t i
    array = new_array(cells.count, OBJECTS, &items)
    for i in range(cells.count):
        set_item(&items[i], make_string(type, string_in(cells.first + i * cells.stride)))
    return array


cdef inline object array_of(Codec codec, Py_ssize_t place, Strip cells):
    cdef const Field* field = &codec.fields.items[place]
    cdef uint8_t* items
    cells.first += place
    if field.kind == STRING:
        return strings_in(<Type>PyList_GET_ITEM(codec.types, place), cells)
    array = take_array(<Spares>PyList_GET_ITEM(codec.spares, place), cells.count, &items)
    store_numbers(field, cells, items, NULL)
    return array


cdef object decode_short(Codec codec, Span rows, list places):
    cdef Found[MOST_CELLS + 1] found
    cdef Fields fields = codec.fields
    cdef const uint8_t* end = rows.data + rows.size
    cdef const uint8_t* row = rows.data
    cdef Strip cells = Strip(&found[0], fields.size, 0)
    cdef Py_ssize_t f
    if not codec.is_plain or rows.size > MOST_CELLS * fields.size:
        return None
    while row < end:
        if unlikely((cells.count + 1) * fields.size > MOST_CELLS):
            return None
        row = find_cells(fields, row, end, &found[cells.count * fields.size])
        cells.count += 1
    if codec.names is None:
        return array_of(codec, 0, cells)
    return {
        codec.names[f]: array_of(codec, f, cells)
        for f in (codec.places if places is None else places)
    }
