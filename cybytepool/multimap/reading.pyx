"""Reading a MultiMap's rows."""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.typed cimport Type
from cybytepool.core.slices cimport SliceReader, read_bytes, reader_eof
from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.inputs.integers cimport integers_of
from cybytepool.keyed.store cimport lock_store
from cybytepool.multimap.codec cimport Codec, is_category
from cybytepool.multimap.decoded cimport Decoded
from cybytepool.multimap.decoder cimport Decoder, decode_in_place, new_decoder
from cybytepool.multimap.dictionary cimport Dictionary
from cybytepool.pool.shared cimport SharedPool, unlock
from cybytepool.runtime.arrays cimport items_of, new_array
from cybytepool.runtime.pacing cimport ITEM_WORK, run_native
from cybytepool.storage.sections cimport Target
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.export cimport decode_vints, export_vints
from cybytepool.streams.gather cimport Selection, gather, select, selection_of
from cybytepool.streams.single cimport open_stream
from cybytepool.streams.trails cimport Trails, trails_free
from cybytepool.structs cimport int32s, streams_num_bytes

import numpy as np

cdef object OFFSETS = np.dtype(np.int64)


cdef enum:
    SHORT_STREAM = 2048  # bytes that are read with no more ado


cdef inline bint is_all_vints(Codec codec) noexcept:
    """Those of a lone field are decoded many at once, unless some may be nulls."""
    return codec.unsigned_type is not None and not codec.fields.items.has_nulls


cdef list from_vints(Codec codec, object vints):
    cdef Decoded decoded = Decoded.__new__(Decoded)
    cdef int64_t size = len(vints)
    run_native(size, decode_in_place, codec.fields.items, items_of(vints), size)
    decoded.items = vints.view((<Type>codec.types[0]).dtype)
    return [decoded]


cdef list from_decoder(Codec codec, Decoder decoder, bint for_arrow):
    cdef list columns = decoder.finish(codec.types)
    for dictionary in codec.dictionaries:
        (<Dictionary>dictionary).attach(columns[(<Dictionary>dictionary).place], for_arrow)
    return columns


cdef tuple decode_rows(
    Codec codec, const Selection* selection, int64_t start, int64_t count, bint for_arrow
):
    cdef int64_t expected = streams_num_bytes(selection.streams)
    if selection.ids:
        expected = expected // max(selection.streams.size, count, 1) * count
    elif for_arrow:  # the last key may bring much more, and room that is not used costs little
        expected = min(expected, 2 * selection.enough)
    cdef Decoder decoder = new_decoder(codec.fields, expected)
    cdef int64_t* offsets
    offset_array = new_array(count + 1, OFFSETS, &offsets)
    offsets[0] = 0
    count = decoder.take_streams(selection, start, count, offsets + 1)
    return offset_array[: count + 1], from_decoder(codec, decoder, for_arrow)


cdef tuple read_rows(RowStore store, const Integers* ids):
    cdef Selection selection
    try:
        if is_all_vints(store.value):
            offsets, vints = export_vints(&store.streams, ids, store.value.unsigned_type)
            return offsets, from_vints(store.value, vints)
        select(&store.streams, ids, &selection)
        return decode_rows(store.value, &selection, 0, selection.size, False)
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
            vints = decode_vints(data, offsets, 1, id, store.value.unsigned_type)
            return from_vints(store.value, vints)
        decoder = new_decoder(store.value.fields, offsets[1])
        decoder.take_bytes(data, 1, &offsets[1])
        return from_decoder(store.value, decoder, False)
    except (ValueError, OverflowError) as error:
        raise store.blame(error) from None


# Batches

cdef int64_t how_many_keys(RowStore store, int64_t start, int64_t count, int64_t enough) except -1:
    cdef Cell key
    cdef int64_t i
    if store.has_string_keys:
        for i in range(count):
            store.keys.get(start + i, &key)
            enough -= key.string.size
            if enough <= 0:
                return i + 1
    return count


cdef tuple decode_vint_rows(Codec codec, const Selection* selection, int64_t start, int64_t count):
    cdef Target memory = Target()
    cdef int64_t* offsets
    offset_array = new_array(count + 1, OFFSETS, &offsets)
    offsets[0] = 0
    memory.begin(min(streams_num_bytes(selection.streams), 2 * selection.enough))
    cdef int64_t work = ITEM_WORK * count + streams_num_bytes(selection.streams)
    count = run_native(work, gather, selection, start, count, &memory.sink, offsets + 1)
    vints = decode_vints(memory.sink.start, offsets, count, start, codec.unsigned_type)
    return offset_array[: count + 1], from_vints(codec, vints)


cdef int code_categories(Codec codec, list keys) except -1:
    """They were spelled out. Each batch gets a dictionary of its own."""
    cdef dict kept = {(<Dictionary>each).place: each for each in codec.dictionaries}
    cdef SharedPool shared
    cdef Dictionary dictionary
    cdef Decoded column, coded
    cdef Input input
    for place, type in enumerate(codec.types):
        if not is_category(type):
            continue
        shared, coded = SharedPool(), Decoded.__new__(Decoded)
        dictionary = Dictionary(type, shared.blocks, place)
        known = [(<Dictionary>kept[place]).entries()] if place in kept else []
        for column in [*known, keys[place]]:
            input = column.as_input()
            coded.items = dictionary.codes_of(&input, column.size())
        coded.entries, keys[place] = dictionary.entries(), coded


cdef tuple read_batch(RowStore store, Selection* selection, int64_t start, int64_t count):
    if not 0 <= start <= store.streams.size - count:
        raise IndexError("the map no longer has these keys")
    count = how_many_keys(store, start, count, selection.enough)
    catch_up(&store.streams)
    try:
        if is_all_vints(store.value):
            offsets, values = decode_vint_rows(store.value, selection, start, count)
        else:
            offsets, values = decode_rows(store.value, selection, start, count, True)
    except (ValueError, OverflowError) as error:
        raise store.blame(error) from None
    keys = store.key.decode_keys(store.keys, start, len(offsets) - 1)
    code_categories(store.key, keys)
    return keys, offsets, values


@cython.final
cdef class BatchReader:
    """For Arrow. Each call of `read` takes the lock."""

    cdef RowStore store
    cdef Trails trails

    def __cinit__(self, RowStore store not None):
        self.store = store

    def __dealloc__(self):
        trails_free(&self.trails)

    def read(self, int64_t start, int64_t count, int64_t enough) -> tuple:
        """The keys from `start` on, as a Decoded for each field; then their offsets and rows.

        It takes at most `count`, and stops at one that brings the keys or rows to `enough` bytes.
        """
        cdef Selection selection
        lock_store(self.store, False)
        try:
            selection = selection_of(&self.store.streams, NULL)
            selection.enough, selection.trails = enough, &self.trails
            return read_batch(self.store, &selection, start, count)
        finally:
            unlock(self.store.shared)
