"""Reading a MultiMap's rows."""

cimport cython
from libc.stdint cimport INT64_MAX, UINT64_MAX, int32_t, uint8_t

from cybytepool.columns.column cimport Column
from cybytepool.columns.typed cimport Type
from cybytepool.core.slices cimport SliceReader, read_bytes, reader_eof
from cybytepool.inputs.integers cimport Integers, integers_or_all
from cybytepool.inputs.strings cimport forget_ids
from cybytepool.keyed.store cimport look_up_input
from cybytepool.keys.removal cimport ids_in, kept_ids
from cybytepool.keys.table cimport Ids
from cybytepool.rows.cells cimport ROW_SLACK
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.decoder cimport decode_in_place, new_decoder
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.row_index cimport LONGEST_UNMARKED, Gap, gather_last, open_near_end, work_for
from cybytepool.rows.short cimport decode_short
from cybytepool.rows.tails cimport Tail, Tails, find_tail
from cybytepool.runtime.arguments cimport as_size
from cybytepool.runtime.arrays cimport INT32, INT64, items_of, new_array
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step, run_native
from cybytepool.storage.sections cimport Sink, Target
from cybytepool.streams.export cimport decode_vints, export_vints
from cybytepool.streams.gather cimport likely_bytes, select
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport Output


cdef enum:
    COUNTED_KEYS = 1 << 16  # at a time


@cython.no_gc
cdef class Wanted:
    pass


EVERYTHING = Wanted()
EVERYTHING.last = INT64_MAX


cdef Wanted wanted_of(Codec codec, object fields, object last):
    if fields is None and last is None:
        return EVERYTHING
    cdef Wanted wanted = Wanted.__new__(Wanted)
    wanted.places = codec.places_of(fields, "fields")
    wanted.last = INT64_MAX if last is None else as_size(last, "last")
    return wanted


# Choosing keys

cdef object ids_of(RowStore store, Columns keys):
    if keys is None:
        return choose(store, None, 1)
    forget_ids(&keys.keys.strings)  # which an earlier attempt may have noted
    ids = look_up_input(store, &keys.keys, keys.size, NULL)
    for column in keys.owners[0]:
        (<Column>column).hide_unfit(ids)
    return ids


cdef object count_values(RowStore store, object ids):
    cdef Integers room
    cdef Tails none = Tails(store.value.fields, 0)
    cdef Selection some
    cdef int64_t* counts
    select(&store.streams, integers_or_all(ids, &room), &some)
    array = new_array(some.size, INT64, &counts)
    cdef int64_t work = work_for(&some, some.size, 0)
    try:
        run_native(work, gather_last, &store.index, none, &some, 0, some.size, NULL, counts)
    except ValueError as error:
        raise store.as_file_error(error) from None
    return array


cdef object choose(RowStore store, object ids, int64_t min_count):
    if ids is None and min_count <= 1:
        return kept_ids(store.keys, 0, store.streams.size) if store.keys.removed.count else None
    ids = kept_ids(store.keys, 0, store.streams.size) if ids is None else ids
    cdef Steps step = in_steps(0, len(ids), COUNTED_KEYS)
    cdef int32_t* items = <int32_t*>items_of(ids)
    cdef const int64_t* counts = NULL
    cdef int64_t num_kept = 0
    cdef int64_t i
    while next_step(&step):
        if min_count > 1:
            array = count_values(store, ids[step.start : step.start + step.count])
            counts = <const int64_t*>items_of(array)
        for i in range(step.count):
            items[num_kept] = items[step.start + i]
            num_kept += counts[i] >= min_count if counts else items[num_kept] >= 0
    return ids[:num_kept]


# Decoding

cdef list as_values(Codec codec, object vints):
    """They become the field's own, in place."""
    cdef Decoded decoded = Decoded.__new__(Decoded)
    cdef int64_t size = len(vints)
    run_native(size, decode_in_place, codec.fields.items, items_of(vints), size)
    decoded.items = vints
    return [decoded]


cdef Output output_for(Codec codec) noexcept:
    cdef int itemsize = codec.fields.items.itemsize
    return Output(NULL, itemsize, UINT64_MAX >> (64 - 8 * itemsize), 0, 0)


cdef list from_vints(Codec codec, const uint8_t* data, int64_t* offsets, int64_t count):
    dtype = (<Type>codec.types[0]).dtype
    return as_values(codec, decode_vints(data, offsets, count, 0, dtype, output_for(codec)))


cdef list read_vints(
    RowStore store, const Selection* selection, int64_t start, int64_t* count, int64_t last,
    int64_t* offsets,
):
    cdef Target memory = Target()
    cdef Tails tails = Tails(store.value.fields, last)
    cdef Sink* sink = memory.begin(likely_size(tails, selection, count[0]))
    cdef int64_t work = work_for(selection, count[0], last)
    count[0] = run_native(
        work, gather_last, &store.index, tails, selection, start, count[0], sink, offsets + 1
    )
    return from_vints(store.value, sink.start, offsets, count[0])


cdef int64_t likely_size(Tails tails, const Selection* selection, int64_t count) noexcept:
    """Of the rows that are read. The key that brings them to enough brings more."""
    cdef double most = min(4.0 * count * tails.last * tails.fields.size, 1.125 * selection.enough)
    if selection.enough < INT64_MAX:  # the first keys may have nearly all
        count = selection.streams.size
    return <int64_t>min(most, likely_bytes(selection, count))


cdef Decoder decoder_for(RowStore store, const Selection* selection, int64_t count, Wanted wanted):
    cdef int64_t size = likely_size(Tails(store.value.fields, wanted.last), selection, count)
    cdef Decoder decoder = new_decoder(store.value.fields, size, wanted.places)
    decoder.last, decoder.index = wanted.last, &store.index
    return decoder


cdef list from_decoder(Codec codec, Decoder decoder, dict num_codes=None, bint has_strays=False):
    cdef list columns = decoder.finish(codec.types)
    cdef Dictionary dictionary
    for dictionary in codec.dictionaries:
        if columns[dictionary.place] is not None:
            most = 0 if num_codes is None else num_codes[dictionary.place]
            dictionary.attach(columns[dictionary.place], most, has_strays)
    return columns


cdef tuple decode_some(
    RowStore store, const Selection* selection, int64_t start, int64_t count, Wanted wanted
):
    cdef Decoder decoder
    cdef int64_t* offsets
    offset_array = new_array(count + 1, INT64, &offsets)
    offsets[0] = 0
    try:
        if is_all_vints(store.value):
            columns = read_vints(store, selection, start, &count, wanted.last, offsets)
        else:
            decoder = decoder_for(store, selection, count, wanted)
            count = decoder.take_streams(selection, start, count, offsets + 1)
            columns = from_decoder(store.value, decoder)
    except (ValueError, OverflowError) as error:
        raise store.as_file_error(error) from None
    return offset_array[: count + 1] if count + 1 < len(offset_array) else offset_array, columns


cdef tuple read_many(RowStore store, object ids, Wanted wanted):
    cdef Codec codec = store.value
    cdef Integers room
    cdef const Integers* chosen = integers_or_all(ids, &room)
    cdef Selection selection
    if not is_all_vints(codec) or wanted.last < INT64_MAX:
        select(&store.streams, chosen, &selection)
        return decode_some(store, &selection, 0, selection.size, wanted)
    dtype = (<Type>codec.types[0]).dtype
    try:
        offsets, vints = export_vints(&store.streams, chosen, dtype, output_for(codec))
    except (ValueError, OverflowError) as error:
        raise store.as_file_error(error) from None
    return offsets, as_values(codec, vints)


cdef tuple read_all(RowStore store, int64_t min_count, Wanted wanted):
    ids = choose(store, None, min_count)
    cdef Ids chosen = ids_in(ids, 0, store.streams.size if ids is None else len(ids))
    return store.key.decode_keys(store.keys, chosen), *read_many(store, ids, wanted)


# One key

cdef object arrays_in(Codec codec, Span rows, list places):
    cdef int64_t[2] offsets = [0, rows.size]
    cdef Decoder decoder
    if (arrays := decode_short(codec, rows, places)) is not None:
        return arrays
    if is_all_vints(codec):
        return codec.arrays_of(from_vints(codec, rows.data, offsets, 1), places)
    decoder = new_decoder(codec.fields, rows.size, places)
    decoder.take_bytes(rows.data, 1, &offsets[1])
    return codec.arrays_of(from_decoder(codec, decoder), places)


cdef object read_long(RowStore store, int64_t id, Wanted wanted):
    cdef int32_t* only
    ids = new_array(1, INT32, &only)
    only[0] = <int32_t>id
    return store.value.arrays_of(read_many(store, ids, wanted)[1], wanted.places)


cdef object read_one(RowStore store, int64_t id, Wanted wanted):
    cdef uint8_t[2 * LONGEST_UNMARKED + ROW_SLACK] data
    cdef int64_t most = LONGEST_UNMARKED
    cdef SliceReader reader
    cdef Gap gap
    cdef Tail tail
    try:
        if wanted.last == INT64_MAX:
            open_stream(&store.streams, id, &reader)
        else:
            open_near_end(&store.index, &store.streams, id, wanted.last, &reader, &gap)
            most *= 2  # as marks can be further apart than that
        tail.rows = Span(&data[0], read_bytes(store.streams.pool, &reader, data, most))
        if not reader_eof(&reader):
            return read_long(store, id, wanted)
        if wanted.last < tail.rows.size:
            find_tail(Tails(store.value.fields, wanted.last), tail.rows, &tail)
        return arrays_in(store.value, tail.rows, wanted.places)
    except (ValueError, OverflowError) as error:
        raise store.as_file_error(error) from None
