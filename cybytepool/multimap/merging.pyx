"""Appending one MultiMap to another: all of it, or none."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport LOAD_STEP
from cybytepool.inputs.strings cimport Strings, load_strings, strings_of
from cybytepool.keyed.store cimport Snapshot, lock_store, snapshot_of
from cybytepool.keys.table cimport Search, look_up, undo_note_keys
from cybytepool.pool.calls cimport pool_reserve
from cybytepool.pool.shared cimport unlock
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.rows.codec cimport Codec, Columns, new_columns, pack_table
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.decoder cimport Decoder, new_decoder
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.fields cimport TIME, Field, Fields
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.streams.batch cimport usual_size
from cybytepool.streams.buffer cimport stop_buffering
from cybytepool.streams.staged cimport (
    Staged, staged_free, staged_reserve, undo_note_staged, write_staged,
)
from cybytepool.structs cimport csr

import numpy as np


cdef enum:
    TRANSLATED_KEYS = 1 << 16  # at a time, or fewer once their rows come to
    TRANSLATED_BYTES = 1 << 22


@cython.final
@cython.internal
cdef class Merge:
    """A copy of the other map, and how its fields become ours."""

    cdef Snapshot snapshot
    cdef Fields fields
    cdef list types
    cdef dict key_entries    # by place, for the fields that have dictionaries
    cdef dict value_entries
    cdef list order          # our field f is its field order[f]
    cdef dict codes          # by our place: our code for each of its entries, where those differ
    cdef Staged staged

    def __dealloc__(self):
        deallocate(self.fields.items)
        staged_free(&self.staged)


cdef dict entries_of(Codec codec):
    return {(<Dictionary>it).place: (<Dictionary>it).entries() for it in codec.dictionaries}


cdef Merge copy_of(RowStore other):
    cdef Merge merge = Merge.__new__(Merge)
    cdef Fields fields = other.value.fields
    merge.types = other.value.types
    merge.fields = Fields(<Field*>allocate(fields.size, sizeof(Field)), fields.size)
    lock_store(other, False)
    try:
        if other.keys.removed.count:
            return None
        merge.snapshot = snapshot_of(other)
        memcpy(merge.fields.items, fields.items, fields.size * sizeof(Field))
        merge.key_entries, merge.value_entries = entries_of(other.key), entries_of(other.value)
    finally:
        unlock(other.shared)
    return merge


cdef object codes_in(Dictionary dictionary, Decoded entries):
    cdef Input column = entries.as_input()
    return dictionary.codes_of(&column, entries.size(), False)


cdef bint adopt_fields(RowStore store, Merge merge) except -1:
    """Learn what its fields have. Return whether its rows will then do as they are."""
    cdef Dictionary dictionary
    cdef Field* ours
    cdef const Field* theirs
    merge.codes = {}
    for dictionary in store.key.dictionaries:
        codes_in(dictionary, merge.key_entries[dictionary.place])
    for dictionary in store.value.dictionaries:
        codes = codes_in(dictionary, merge.value_entries[merge.order[dictionary.place]])
        if codes.tobytes() != np.arange(len(codes), dtype=np.int32).tobytes():
            merge.codes[dictionary.place] = codes
    cdef bint is_alike = not merge.codes
    for place, their_place in enumerate(merge.order):
        ours, theirs = &store.value.fields.items[place], &merge.fields.items[their_place]
        ours.has_nulls |= theirs.has_nulls
        ours.longest = max(ours.longest, theirs.longest)
        if ours.kind == TIME and ours.base == INT64_MIN:
            ours.base = theirs.base
        is_alike &= place == their_place and theirs.base in (ours.base, INT64_MIN)
    return is_alike


cdef int write_streams(Staged* staged, const Strings* streams) except -1 nogil:
    cdef Steps step = in_steps(0, streams.size, LOAD_STEP)
    cdef Span[LOAD_STEP] records
    while next_step(&step):
        load_strings(streams, step.start, step.count, INT64_MAX, records)
        write_staged(staged, records, step.count)


cdef int write_translated(Codec codec, Merge merge, object bounds) except -1:
    """The streams between these offsets are decoded, and encoded again."""
    cdef const uint8_t* data = merge.snapshot.streams.data.data + <int64_t>bounds[0]
    offsets = bounds - bounds[0]
    cdef int64_t count = len(offsets) - 1
    cdef int64_t* ends = <int64_t*>items_of(offsets) + 1
    cdef Decoder decoder = new_decoder(merge.fields, offsets[count])
    cdef int64_t i
    decoder.take_bytes(data, count, ends)
    theirs = decoder.finish(merge.types)
    columns = [theirs[place] for place in merge.order]
    for place, codes in merge.codes.items():
        (<Decoded>columns[place]).items = codes.take(columns[place].items)
    cdef Columns table = new_columns(columns)
    pack_table(table, codec.fields)
    for i in range(count):
        ends[i] = table.packed.offsets[ends[i]]
    cdef Strings streams = strings_of(csr(ends - 1, table.packed.data, count))
    with nogil:
        return write_streams(&merge.staged, &streams)


cdef int append_copy(RowStore store, Merge merge, Undo* undo) except -1:
    cdef const Strings* streams = &merge.snapshot.streams
    cdef const Input* keys = &merge.snapshot.keys
    cdef Steps step = in_steps(0, streams.size, TRANSLATED_KEYS)
    cdef bint is_alike = adopt_fields(store, merge)
    cdef int64_t progress
    staged_reserve(&merge.staged, streams.size)
    undo_note_keys(undo, store.keys)
    undo_note_staged(undo, &merge.staged, &store.streams)
    with nogil:
        look_up(store.keys, Search(keys, 0, streams.size, <int32_t*>merge.staged.ids, &progress))
        if is_alike:
            return write_streams(&merge.staged, streams)
    while next_step(&step):
        bounds = merge.snapshot.arrays[0][step.start : step.start + step.count + 1]
        step.count = min(step.count, bounds.searchsorted(bounds[0] + TRANSLATED_BYTES))
        write_translated(store.value, merge, bounds[: step.count + 1])


cdef bint merge_rows(RowStore store, RowStore other) except -1:
    cdef Merge merge = copy_of(other)
    if merge is None:
        return False
    cdef const Strings* streams = &merge.snapshot.streams
    cdef bint has_merged = False
    cdef Undo undo
    places = {name: place for place, name in enumerate(other.value.names or [None])}
    merge.order = [places[name] for name in store.value.names or [None]]
    lock_store(store, True)
    try:
        with nogil:
            stop_buffering(&store.streams)
            pool_reserve(store.streams.pool, usual_size(streams.size, streams.data.size))
        undo_begin(&undo, store.streams.pool)
        try:
            append_copy(store, merge, &undo)
            has_merged = True
            undo_keep(&undo)
        finally:
            store.commit_categories(has_merged)
            undo_end(&undo)
    except ValueError as error:
        raise other.as_file_error(error) from None
    finally:
        unlock(store.shared)
    return True
