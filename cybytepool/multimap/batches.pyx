"""Reading a MultiMap a batch of keys at a time, for Arrow. Threads each decode a batch."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.keyed.store cimport locked
from cybytepool.keys.removal cimport ids_in, renumber_kept
from cybytepool.keys.table cimport Ids, id_at
from cybytepool.multimap.reading cimport (
    Wanted, choose, decode_some, decoder_for, from_decoder, ids_of, is_all_vints,
)
from cybytepool.multimap.rewriting cimport Rewrite
from cybytepool.multimap.store cimport RowStore, rewrite_of
from cybytepool.pool.shared cimport SharedPool
from cybytepool.rows.codec cimport Codec, Columns, is_category
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.decoder cimport gather_rows
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.runtime.arrays cimport INT64, items_of, new_zeros
from cybytepool.runtime.pacing cimport ITEM_WORK, run_native
from cybytepool.runtime.workers cimport run_tasks, threads_for
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.gather cimport (
    Chosen, Selection, choose_streams, count_reaching, measure_streams,
)
from cybytepool.structs cimport streams_num_bytes

import numpy as np


cdef enum:
    MOST_AT_ONCE = 8        # batches
    MOST_HELPED = 1 << 25   # bytes in one that a helper takes, which Ctrl-C cannot stop

cdef struct Part:  # a batch that is being decoded
    Selection selection
    int64_t start
    int64_t count
    void* decoder
    int64_t* ends


@cython.final
cdef class BatchReader:
    """Of the keys that are there now, or of those given. A batch ends at `most_keys`, or with the
    key that brings its keys or its rows to `enough` bytes.
    """

    cdef RowStore store
    cdef Wanted wanted
    cdef Chosen chosen
    cdef object removed       # flags for the keys that a rewrite would drop, or None
    cdef uint64_t num_removals
    cdef readonly int64_t size
    cdef int64_t most_keys
    cdef int64_t likely_keys  # in the next, at most: so that few are measured in vain
    cdef object offsets       # for threads: where some keys' rows began when they were measured
    cdef int64_t first        # of those keys
    cdef dict key_codes       # by place: how many categories Arrow's index type is to number
    cdef dict value_codes

    def __cinit__(
        self, RowStore store not None, Columns keys, Wanted wanted not None, int64_t min_count,
        int64_t most_keys, int64_t enough,
    ):
        self.store, self.wanted, self.offsets = store, wanted, np.zeros(1, np.int64)
        self.most_keys = self.likely_keys = most_keys
        locked(store, False, lambda: choose_keys(self, keys, min_count))
        self.size, self.chosen.selection.enough = self.chosen.selection.size, enough

    def read(self, int64_t start) -> list[tuple]:
        """One or more batches. Each is (keys, offsets, rows), with a Decoded for each field."""
        try:
            batches, known = locked(self.store, False, lambda: read_batches(self, start))
        except (ValueError, OverflowError) as error:
            raise self.store.as_file_error(error) from None
        for keys, _, _ in batches:
            code_categories(self, keys, known)
        return batches


cdef dict codes_for(Codec codec, Codec counted):
    cdef Dictionary each
    return {
        each.place: each.codes_for(counted.fields.items[each.place].num_codes)
        for each in codec.dictionaries
    }


cdef int choose_keys(BatchReader self, Columns keys, int64_t min_count) except -1:
    """Categories that only removed keys had do not widen the types, if all rows are to be read."""
    cdef RowStore store = self.store
    cdef Codec key = store.key, value = store.value
    cdef Dictionary each
    cdef Rewrite kept
    cdef bint wants_every_row = self.wanted.last == INT64_MAX
    ids = choose(store, ids_of(store, keys), min_count)
    self.chosen, self.num_removals = choose_streams(&store.streams, ids, False), store.num_removals
    self.removed = store.keys.removed_array if store.keys.removed.count else None
    if self.removed is not None and keys is None and min_count <= 1 and wants_every_row:
        if any([each.keys.slots.num_keys > each.declared_codes for each in store.dictionaries]):
            kept = rewrite_of(store, INT64_MAX, None, True)
            key, value = kept.key, kept.value
    self.key_codes, self.value_codes = codes_for(store.key, key), codes_for(store.value, value)


cdef tuple read_batches(BatchReader self, int64_t start):
    """With the entries of those of the key's dictionaries that go whole, by place."""
    cdef RowStore store = self.store
    cdef Dictionary each
    follow_changes(self)
    if not 0 <= start <= self.size:
        raise IndexError(f"there is no key {<long long>start}")
    batches, places = [], store.value.places if self.wanted.places is None else self.wanted.places
    for offsets, rows in read_parts(self, start):
        keys = store.key.decode_keys(store.keys, ids_in(self.chosen.ids, start, len(offsets) - 1))
        batches.append((keys, offsets, [rows[place] for place in places]))
        start += len(offsets) - 1
        if start < self.size:
            self.likely_keys = min(2 * len(offsets) + 256, self.most_keys)
    return batches, {
        each.place: each.entries()
        for each in store.key.dictionaries
        if each.goes_whole(self.key_codes[each.place], self.removed is not None)
    }


cdef int follow_changes(BatchReader self) except -1:
    if self.store.num_removals != self.num_removals:
        raise RuntimeError("a key was removed, or the MultiMap cleared, while it was being read")
    if self.removed is not None and not self.store.keys.removed.count:  # it was rewritten
        renumber_kept(self.chosen.ids, self.removed)
        self.removed = None
    return catch_up(&self.store.streams)


cdef Part part_of(BatchReader self, int64_t start, int64_t count) except *:
    """Of at most `count` keys, and fewer if they are long."""
    cdef Part part = Part(self.chosen.selection, start, 0, NULL, NULL)
    cdef int64_t size = 0
    cdef Cell key
    count = min(count, self.size - start)
    cdef Ids ids = ids_in(self.chosen.ids, start, count)
    part.count = 0 if self.store.has_string_keys else count
    while part.count < count and size < part.selection.enough:
        self.store.keys.get(id_at(ids, part.count), &key)
        size += key.string.size
        part.count += 1
    return part


cdef int64_t plan(BatchReader self, int64_t start, int64_t most, Part* parts) except -1:
    """Cut up to so many batches by the sizes of their rows, and return how many."""
    cdef const Selection* whole = &self.chosen.selection
    cdef int64_t count = min(self.size - start, most * self.most_keys)
    cdef int64_t done = 0
    cdef int64_t* offsets
    if not self.first <= start < self.first + len(self.offsets) - 1:
        array = new_zeros(count + 1, INT64, &offsets)
        run_native(ITEM_WORK * count, measure_streams, whole, start, count, offsets)
        self.first, self.offsets = start, array
    cdef int64_t end = self.first + len(self.offsets) - 1
    while done < most and start < end:
        offsets = <int64_t*>items_of(self.offsets) + (start - self.first)
        count = count_reaching(offsets, min(end - start, self.most_keys), whole.enough)
        parts[done] = part_of(self, start, count)
        count, parts[done].selection.trails = parts[done].count, NULL
        if done and offsets[count] - offsets[0] > MOST_HELPED:
            break
        start, done = start + count, done + 1
    return done


cdef int decode_part(void* parts, int64_t task, int _thread) except -1 nogil:
    cdef Part* part = <Part*>parts + task
    part.count = gather_rows(part.decoder, &part.selection, part.start, part.count, part.ends)


cdef list read_parts(BatchReader self, int64_t start):
    """(offsets, rows) for each batch."""
    cdef Codec codec = self.store.value
    cdef int64_t size = streams_num_bytes(&self.store.streams)
    cdef const Selection* whole = &self.chosen.selection
    cdef int64_t threads = run_native(size, threads_for, size, whole.enough)  # 1, under the GIL
    cdef int64_t last = self.wanted.last
    cdef Part[MOST_AT_ONCE] parts
    cdef int64_t count = 1
    cdef int64_t i
    if threads > 1 and start < self.size and not is_all_vints(codec) and last == INT64_MAX:
        count = plan(self, start, min(threads, <int64_t>MOST_AT_ONCE), parts)
    else:
        parts[0] = part_of(self, start, self.likely_keys)
    if is_all_vints(codec):
        return [decode_some(self.store, &parts[0].selection, start, parts[0].count, self.wanted)]
    decoders = [decoder_for(self.store, whole, parts[i].count, self.wanted) for i in range(count)]
    offsets = [new_zeros(parts[i].count + 1, INT64, &parts[i].ends) for i in range(count)]
    for i in range(count):
        parts[i].decoder, parts[i].ends = <void*>decoders[i], parts[i].ends + 1
    run_native(size, run_tasks, decode_part, &parts[0], count, <int>count)
    batches = []
    for i in range(count):
        if i and parts[i].start != parts[i - 1].start + parts[i - 1].count:
            self.offsets = self.offsets[:1]  # rows have been added since they were measured
            break
        rows = from_decoder(codec, decoders[i], self.value_codes, self.removed is not None)
        batches.append((offsets[i][: parts[i].count + 1], rows))
    return batches


cdef int code_categories(BatchReader self, list keys, dict known) except -1:
    """They were spelled out. Each batch gets a dictionary, which begins with the known entries."""
    cdef SharedPool shared
    cdef Dictionary dictionary
    cdef Decoded column, coded
    cdef Input input
    for place, type in enumerate(self.store.key.types):
        if not is_category(type):
            continue
        shared, coded = SharedPool(), Decoded.__new__(Decoded)
        dictionary = Dictionary(type, shared.blocks, place)
        coded.num_codes = self.key_codes.get(place, dictionary.declared_codes)
        for column in [known[place], keys[place]] if place in known else [keys[place]]:
            input = column.as_input()
            coded.items = dictionary.codes_of(&input, column.size())
        coded.entries, coded.missing, keys[place] = dictionary.entries(), column.missing, coded
