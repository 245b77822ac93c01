"""Appending one MultiMap to another: all of it, or none."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t

from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport LOAD_STEP
from cybytepool.inputs.strings cimport Strings, load_strings, strings_of
from cybytepool.keyed.store cimport Snapshot, snapshot_of
from cybytepool.keys.table cimport Search, first_ids, look_up, undo_note_keys
from cybytepool.pool.calls cimport pool_reserve
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.rows.codec cimport Codec, Columns, new_columns, pack_table
from cybytepool.rows.decoded cimport Decoded, decoded_keys
from cybytepool.rows.decoder cimport Decoder, new_decoder
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.fields cimport TIME, Field
from cybytepool.runtime.arrays cimport INT64, items_of, new_array
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.streams.buffer cimport stop_buffering
from cybytepool.streams.gather cimport count_reaching
from cybytepool.streams.staged cimport (
    Staged, staged_free, staged_reserve, undo_note_staged, write_staged,
)
from cybytepool.structs cimport csr


cdef enum:
    TRANSLATED_KEYS = 1 << 16  # at a time, or fewer once their rows come to
    TRANSLATED_BYTES = 1 << 22


@cython.final
@cython.internal
cdef class Merge:
    """A copy of the other map's keys and rows, and how its fields become ours."""

    cdef Snapshot snapshot
    cdef Codec value
    cdef dict codes          # by place: our code for each of its entries, where those differ
    cdef Staged staged

    def __dealloc__(self):
        staged_free(&self.staged)


cdef object codes_in(Dictionary ours, Dictionary theirs):
    """Ours, for each of theirs."""
    cdef int64_t count = theirs.keys.slots.num_keys
    cdef Input column
    if theirs.ranks is not None:
        entries = theirs.entries()
        column = entries.as_input()
        ours.follow(&column, count)
    entries = decoded_keys(theirs.keys, theirs.type, first_ids(count))
    column = entries.as_input()
    return ours.codes_of(&column, count, False)


cdef bint adopt_fields(RowStore store, RowStore other, Merge merge) except -1:
    """Learn what its fields have. Return whether its rows will then do as they are."""
    cdef Dictionary dictionary
    cdef Field* ours
    cdef const Field* theirs
    cdef int64_t i
    merge.codes = {}
    for dictionary, its in zip(store.dictionaries, other.dictionaries):
        codes = codes_in(dictionary, its)
        for i in range(0 if dictionary.type.is_key else len(codes)):
            if (<int32_t*>items_of(codes))[i] != i:
                merge.codes[dictionary.place] = codes
                break
    cdef bint is_alike = not merge.codes
    for i in range(store.value.fields.size):
        ours, theirs = &store.value.fields.items[i], &other.value.fields.items[i]
        ours.has_nulls |= theirs.has_nulls
        if ours.kind == TIME and ours.base == INT64_MIN:
            ours.base = theirs.base
        is_alike &= theirs.base in (ours.base, INT64_MIN)
    return is_alike


cdef int write_streams(Staged* staged, const Strings* streams) except -1 nogil:
    cdef Steps step = in_steps(0, streams.size, LOAD_STEP)
    cdef Span[LOAD_STEP] records
    while next_step(&step):
        load_strings(streams, step.start, step.count, INT64_MAX, records)
        write_staged(staged, records, step.count)


cdef int write_translated(Codec codec, Merge merge, const int64_t* bounds, int64_t count) except -1:
    """The streams between these offsets are decoded, and encoded again."""
    cdef Decoder decoder = new_decoder(merge.value.fields, bounds[count] - bounds[0])
    cdef int64_t* offsets
    cdef int64_t i
    _owner = new_array(count + 1, INT64, &offsets)
    for i in range(count + 1):
        offsets[i] = bounds[i] - bounds[0]
    decoder.take_bytes(merge.snapshot.streams.data.data + bounds[0], count, offsets + 1)
    columns = decoder.finish(merge.value.types)
    for place, codes in merge.codes.items():
        (<Decoded>columns[place]).items = call_library(codes.take, (columns[place].items,))
    cdef Columns table = new_columns(columns)
    pack_table(table, codec.fields)
    for i in range(count + 1):
        offsets[i] = table.packed.offsets[offsets[i]]
    cdef Strings streams = strings_of(csr(offsets, table.packed.data, count))
    with nogil:
        return write_streams(&merge.staged, &streams)


cdef int append_copy(RowStore store, Merge merge, bint is_alike, Undo* undo) except -1:
    cdef const Strings* streams = &merge.snapshot.streams
    cdef const Input* keys = &merge.snapshot.keys
    cdef Steps step = in_steps(0, streams.size, TRANSLATED_KEYS)
    cdef const int64_t* bounds
    cdef int64_t progress
    staged_reserve(&merge.staged, streams.size)
    undo_note_keys(undo, store.keys)
    undo_note_staged(undo, &merge.staged, &store.streams)
    with nogil:
        look_up(store.keys, Search(keys, 0, streams.size, <int32_t*>merge.staged.ids, &progress))
        if is_alike:
            return write_streams(&merge.staged, streams)
    while next_step(&step):
        bounds = <const int64_t*>items_of(merge.snapshot.arrays[0]) + step.start
        step.count = count_reaching(bounds, step.count, TRANSLATED_BYTES)
        write_translated(store.value, merge, bounds, step.count)


cdef bint merge_rows(RowStore store, RowStore other) except -1:
    if other.keys.removed.count:
        return False
    cdef Merge merge = Merge.__new__(Merge)
    cdef bint has_merged = False
    cdef Undo undo
    merge.snapshot, merge.value = snapshot_of(other), other.value
    with nogil:
        stop_buffering(&store.streams)
        pool_reserve(store.streams.pool, merge.snapshot.streams.data.size)
    undo_begin(&undo, store.streams.pool)
    try:
        is_alike = adopt_fields(store, other, merge)
        try:
            append_copy(store, merge, is_alike, &undo)
        except ValueError as error:
            raise other.as_file_error(error) from None
        has_merged = True
        undo_keep(&undo)
    finally:
        store.commit_categories(has_merged)
        undo_end(&undo)
    return True
