"""Turning a MultiMap's rows back into arrays."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT64_MAX, uint64_t, uint8_t
from libc.string cimport memcmp, memset

from cybytepool.columns.typed cimport Type
from cybytepool.core.slices cimport SliceReader, read_bytes, reader_eof
from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.inputs.integers cimport LOAD_STEP, integers_of
from cybytepool.inputs.strings cimport load_strings
from cybytepool.multimap.rows cimport ROW_SLACK, Fields, count_rows, decode_in_place, read_rows
from cybytepool.multimap.schema cimport Schema
from cybytepool.runtime.arrays cimport items_of, new_array
from cybytepool.runtime.machine cimport Span, copy_short
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_index, next_step, run_native
from cybytepool.runtime.system cimport fold
from cybytepool.streams.export cimport export_bytes, export_vints
from cybytepool.streams.gather cimport Selection, measure_streams, select
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport int32s

import numpy as np

from cybytepool.columns.layouts import Offsets

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15
cdef object SPANS = np.dtype("V16")


cdef enum:
    SHORT_STREAM = 2048  # bytes that are read with no array in between
    CACHE_BITS = 10      # of strings lately made: values such as a status repeat, and are shared
    LONGEST_CACHED = 32


cdef object read_keys(RowStore store, int64_t start, int64_t count, bint for_arrow):
    cdef Type type = store.schema.key
    cdef Span* spans
    cdef Input keys
    exported = store.keys.export(start, count, &keys)
    if type.number is not None:
        return exported.astype(type.dtype, copy=False)
    if for_arrow:
        return Offsets(*exported, type.dtype is str)
    _owner = new_array(count, SPANS, &spans)
    cdef Steps step = in_steps(0, count, LOAD_STEP)
    while next_step(&step):
        load_strings(&keys.strings, step.start, step.count, INT64_MAX, spans + step.start)
    return make_strings(type, spans, count)


cdef int64_t how_many_fit(
    RowStore store, int64_t start, const Integers* ids, int64_t room
) except -1:
    cdef Cell key = Cell(string=Span(NULL, 0))
    cdef Selection selection
    cdef int64_t* offsets
    cdef int64_t i
    if not 0 <= start <= store.streams.size - ids.size:
        raise IndexError("the map no longer has these keys")
    _owner = new_array(ids.size + 1, np.int64, &offsets)
    offsets[0] = 0
    select(&store.streams, ids, &selection)
    run_native(ITEM_WORK * ids.size, measure_streams, &selection, 0, ids.size, offsets)
    for i in range(ids.size):
        if store.schema.key.number is None:
            store.keys.get(start + i, &key)
        room -= key.string.size + offsets[i + 1] - offsets[i]
        if room < 0:
            return max(i, 1)
    return ids.size


cdef tuple read_values(RowStore store, const Integers* ids, bint for_arrow):
    cdef Schema schema = store.schema
    cdef int64_t size
    try:
        if schema.unsigned_type is None:
            offsets, data = export_bytes(&store.streams, ids, ROW_SLACK)
            return offsets, decode_rows(
                schema, <uint8_t*>items_of(data), <int64_t*>items_of(offsets), len(offsets) - 1,
                for_arrow,
            )
        offsets, vints = export_vints(&store.streams, ids, schema.unsigned_type)
    except ValueError as error:
        raise store.blame(error) from None
    size = len(vints)
    run_native(size, decode_in_place, schema.fields.items, items_of(vints), size)
    return offsets, [vints.view((<Type>schema.types[0]).dtype)]


cdef list read_one_key(RowStore store, int32_t id):
    cdef uint8_t[SHORT_STREAM + ROW_SLACK] short_stream
    cdef int64_t[2] offsets = [0, 0]
    cdef Integers ids = integers_of(int32s(&id, 1))
    cdef SliceReader reader
    open_stream(&store.streams, id, &reader)
    offsets[1] = read_bytes(store.streams.pool, &reader, short_stream, SHORT_STREAM)
    if not reader_eof(&reader):
        return read_values(store, &ids, False)[1]
    memset(&short_stream[offsets[1]], 0, ROW_SLACK)
    try:
        return decode_rows(store.schema, short_stream, offsets, 1, False)
    except ValueError as error:
        raise store.blame(error) from None


cdef list decode_rows(
    Schema schema, const uint8_t* data, int64_t* offsets, int64_t count, bint for_arrow
):
    """An array for each field of `count` keys' rows. The offsets then count rows, not bytes."""
    cdef Fields fields = schema.fields
    cdef int64_t work = offsets[count]
    # Arrow trusts text to be UTF-8, and Python checks it as it decodes.
    cdef int64_t size = run_native(work, count_rows, fields, data, offsets, count, for_arrow)
    cdef void** items = <void**>allocate(fields.size, sizeof(void*))
    cdef list columns = []
    cdef int64_t f
    cdef Type type
    try:
        for f, type in enumerate(schema.types):
            columns.append(new_array(size, SPANS if type.number is None else type.dtype, &items[f]))
        run_native(work, read_rows, fields, data, size, items)
        for f, type in enumerate(schema.types):
            if type.number is None and for_arrow:
                columns[f] = pack_strings(type, <Span*>items[f], size)
            elif type.number is None:
                columns[f] = make_strings(type, <Span*>items[f], size)
        return columns
    finally:
        deallocate(items)


# Strings

cdef inline object make_string(Type type, Span span):
    if type.dtype is str:
        return PyUnicode_DecodeUTF8(<const char*>span.data, span.size, NULL)
    return PyBytes_FromStringAndSize(<const char*>span.data, span.size)


cdef object make_strings(Type type, const Span* spans, int64_t count):
    """An array of objects, which is the one kind that keeps any string as it is."""
    cdef int64_t[1 << CACHE_BITS] latest  # for each hash, the index of a string that has it
    cdef bint shares = count > 1 << CACHE_BITS
    cdef PyObject** items
    cdef uint64_t[LONGEST_CACHED >> 3] words
    cdef int64_t* place
    cdef int64_t i = -1
    strings = new_array(count, object, &items)
    if shares:
        memset(latest, 0, sizeof(latest))
    while next_index(&i, count):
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
    data = new_array(offset_items[count], np.uint8, &data_items)
    for i in range(count):
        copy_short(data_items + offset_items[i], spans[i].data, spans[i].size)
    return Offsets(offsets, data, type.dtype is str)
