"""Exports, with the arrays that they fill."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from cybytepool._args cimport MANY_BYTES, MANY_ITEMS
from cybytepool._results cimport items_of, new_array
from cybytepool.core cimport export
from cybytepool.core.decode cimport Output, count_vints, decode_exported
from cybytepool.core.streams cimport streams_num_bytes

import numpy as np

cdef object BYTE = np.dtype(np.uint8)
cdef object OFFSET = np.dtype(np.int64)


cdef tuple export_bytes(const Streams* streams, const Ints* ids, int64_t slack):
    cdef int64_t count = ids.size if ids else streams.size
    cdef int64_t size = streams_num_bytes(streams)
    cdef int64_t* offset_items
    cdef uint8_t* data_items
    offsets = new_array(count + 1, OFFSET, &offset_items)
    if ids and count < MANY_ITEMS:
        size = export.streams_measure(streams, ids[0], offset_items)
    elif ids:
        with nogil:
            size = export.streams_measure(streams, ids[0], offset_items)
    data = new_array(size + slack, BYTE, &data_items)
    memset(data_items + size, 0, slack)
    if count < MANY_ITEMS and size < MANY_BYTES:
        copy(streams, ids, offset_items, data_items)
    else:
        with nogil:
            copy(streams, ids, offset_items, data_items)
    return offsets, data


cdef int copy(
    const Streams* streams, const Ints* ids, int64_t* offsets, uint8_t* data
) except -1 nogil:
    if ids:
        return export.streams_take(streams, ids[0], offsets, data)
    return export.streams_export(streams, offsets, data)


cdef tuple export_vints(const Streams* streams, const Ints* ids, object dtype):
    cdef int64_t* offset_items
    cdef int64_t count
    cdef Output out
    if ids:  # only their bytes tell how many values they have
        offsets, data = export_bytes(streams, ids, 0)
        offset_items = <int64_t*>items_of(offsets)
        values = decode_vints(<uint8_t*>items_of(data), offset_items, ids.size, 0, dtype)
        return offsets, values
    with nogil:
        count = export.streams_count_vints(streams)
    offsets = new_array(streams.size + 1, OFFSET, &offset_items)
    values = new_output(count, dtype, &out)
    with nogil:
        export.streams_export_vints(streams, offset_items, &out)
    return offsets, values


cdef object decode_vints(
    const uint8_t* data, int64_t* offsets, int64_t count, int64_t first, object dtype
):
    """The values of streams that lie end to end. Their offsets then count values, not bytes."""
    cdef Output out
    cdef int64_t size
    if offsets[count] < MANY_BYTES:
        values = new_output(count_vints(data, offsets[count]), dtype, &out)
        decode_exported(data, offsets, count, first, &out)
        return values
    with nogil:
        size = count_vints(data, offsets[count])
    values = new_output(size, dtype, &out)
    with nogil:
        decode_exported(data, offsets, count, first, &out)
    return values


cdef object new_output(int64_t count, object dtype, Output* out):
    cdef int itemsize = dtype.itemsize
    cdef int value_bits = 8 * itemsize - (dtype.kind == "i")
    out[0] = Output(NULL, itemsize, ~<uint64_t>0 >> (64 - value_bits), 0, count)
    return new_array(count, dtype, &out.data)
