"""Decoding a few rows straight into their arrays."""

from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Cell
from cybytepool.keys.table cimport Keys
from cybytepool.rows.cells cimport (
    Found, Wide, find_cells, is_null_cell, refuse_row, string_in, wide_in,
)
from cybytepool.rows.decoded cimport make_decimal, make_object
from cybytepool.rows.decoder cimport Strip, store_numbers
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.fields cimport CODE, STRING, WIDE, Field, Fields, has_strings
from cybytepool.runtime.arrays cimport BOOL, new_array, new_objects, set_item
from cybytepool.runtime.machine cimport unlikely


cdef enum:
    MOST_CELLS = 256


cdef inline object object_in(Type type, const Field* field, Keys entries, const Found* cell):
    cdef Wide wide
    cdef Cell item
    if unlikely(field.has_nulls) and is_null_cell(field, cell):
        return None
    if field.kind == WIDE:
        wide = wide_in(cell)
        return make_decimal(type, wide.low, wide.high)
    if field.kind == STRING and (field.width < 0 or <int64_t>cell.code == field.width):
        item.string = string_in(cell)
    elif field.kind == CODE and cell.code < <uint64_t>field.num_codes:
        entries.get(cell.code, &item)
    else:
        refuse_row()
    return make_object(type, item.string)


cdef object objects_in(Codec codec, Py_ssize_t place, Strip cells):
    cdef Type type = <Type>PyList_GET_ITEM(codec.types, place)
    cdef const Field* field = &codec.fields.items[place]
    cdef Keys entries = None
    cdef Dictionary dictionary
    cdef PyObject** items
    cdef int64_t i
    for dictionary in codec.dictionaries:
        if dictionary.place == place:
            entries = dictionary.keys
    array = new_objects(cells.count, &items)
    for i in range(cells.count):
        set_item(&items[i], object_in(type, field, entries, cells.first + i * cells.stride))
    return array


cdef object with_mask(object numbers, const Field* field, Strip cells):
    cdef uint8_t* missing
    cdef int64_t i
    mask = new_array(cells.count, BOOL, &missing)
    for i in range(cells.count):
        missing[i] = field.has_nulls and is_null_cell(field, cells.first + i * cells.stride)
    return numbers, mask


cdef inline object array_of(Codec codec, Py_ssize_t place, Strip cells):
    cdef const Field* field = &codec.fields.items[place]
    cdef uint8_t* items
    cells.first += place
    if field.kind == CODE or has_strings(field):
        return objects_in(codec, place, cells)
    array = new_array(cells.count, (<Type>PyList_GET_ITEM(codec.types, place)).dtype, &items)
    store_numbers(field, cells, items, NULL)
    return with_mask(array, field, cells) if unlikely(field.is_nullable) else array


cdef object decode_short(Codec codec, Span rows, list places):
    cdef Found[MOST_CELLS + 1] found
    cdef Fields fields = codec.fields
    cdef const uint8_t* end = rows.data + rows.size
    cdef const uint8_t* row = rows.data
    cdef Strip cells = Strip(&found[0], fields.size, 0)
    cdef Py_ssize_t f
    if codec.has_coded_numbers or rows.size > MOST_CELLS * fields.size:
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
