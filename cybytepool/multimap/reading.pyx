"""Reading a MultiMap's rows."""

from libc.stdint cimport UINT64_MAX

from cybytepool.columns.typed cimport Type
from cybytepool.core.slices cimport SliceReader, read_bytes, reader_eof
from cybytepool.inputs.integers cimport integers_of
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.decoder cimport decode_in_place, new_decoder
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.runtime.arrays cimport items_of, new_array
from cybytepool.runtime.pacing cimport run_native
from cybytepool.streams.export cimport decode_vints, export_vints
from cybytepool.streams.gather cimport Selection, select
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport Output, int32s, streams_num_bytes

import numpy as np

cdef object OFFSETS = np.dtype(np.int64)


cdef enum:
    SHORT_STREAM = 2048  # bytes that are read with no more ado


cdef list as_values(Codec codec, object vints):
    """They become the field's own, in place."""
    cdef Decoded decoded = Decoded.__new__(Decoded)
    cdef int64_t size = len(vints)
    run_native(size, decode_in_place, codec.fields.items, items_of(vints), size)
    decoded.items = vints
    return [decoded]


cdef list from_vints(Codec codec, const uint8_t* data, int64_t* offsets, int64_t count):
    cdef int itemsize = codec.fields.items.itemsize
    cdef Output out = Output(NULL, itemsize, UINT64_MAX >> (64 - 8 * itemsize), 0, 0)
    dtype = (<Type>codec.types[0]).dtype
    return as_values(codec, decode_vints(data, offsets, count, 0, dtype, out))


cdef list from_decoder(Codec codec, Decoder decoder, bint for_arrow):
    cdef list columns = decoder.finish(codec.types)
    for dictionary in codec.dictionaries:
        (<Dictionary>dictionary).attach(columns[(<Dictionary>dictionary).place], for_arrow)
    return columns


cdef tuple decode_rows(Codec codec, const Selection* selection):
    cdef int64_t expected = streams_num_bytes(selection.streams)
    cdef int64_t* offsets
    if selection.ids:
        expected = expected // max(selection.streams.size, selection.size, 1) * selection.size
    cdef Decoder decoder = new_decoder(codec.fields, expected)
    offset_array = new_array(selection.size + 1, OFFSETS, &offsets)
    offsets[0] = 0
    decoder.take_streams(selection, 0, selection.size, offsets + 1)
    return offset_array, from_decoder(codec, decoder, False)


cdef tuple read_rows(RowStore store, const Integers* ids):
    cdef Selection selection
    try:
        if is_all_vints(store.value):
            offsets, vints = export_vints(&store.streams, ids, store.value.unsigned_type)
            return offsets, as_values(store.value, vints.view((<Type>store.value.types[0]).dtype))
        select(&store.streams, ids, &selection)
        return decode_rows(store.value, &selection)
    except (ValueError, OverflowError) as error:
        raise store.blame(error) from None


cdef list read_one_key(RowStore store, int32_t id):
    cdef uint8_t[SHORT_STREAM] data
    cdef int64_t[2] offsets = [0, 0]
    cdef Integers ids = integers_of(int32s(&id, 1))
    cdef SliceReader reader
    cdef Decoder decoder
    open_stream(&store.streams, id, &reader)
    offsets[1] = read_bytes(store.streams.pool, &reader, data, SHORT_STREAM)
    if not reader_eof(&reader):
        return read_rows(store, &ids)[1]
    try:
        if is_all_vints(store.value):
            return from_vints(store.value, data, offsets, 1)
        decoder = new_decoder(store.value.fields, offsets[1])
        decoder.take_bytes(data, 1, &offsets[1])
        return from_decoder(store.value, decoder, False)
    except (ValueError, OverflowError) as error:
        raise store.blame(error) from None
