"""Reading a MultiMap a batch of keys at a time, for Arrow. Threads each decode a batch."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.keyed.store cimport lock_store
from cybytepool.keys.removal cimport ids_in
from cybytepool.keys.table cimport Ids, id_at
from cybytepool.multimap.reading cimport (
    Wanted, choose, decode_some, decoder_for, from_decoder, ids_of, is_all_vints,
)
from cybytepool.multimap.store cimport RowStore
from cybytepool.pool.shared cimport SharedPool, unlock
from cybytepool.rows.codec cimport Codec, Columns, is_category
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.decoder cimport gather_rows
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.pacing cimport ITEM_WORK, run_native
from cybytepool.runtime.workers cimport run_tasks, threads_for
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.gather cimport Chosen, Selection, choose_streams, measure_streams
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

    def __cinit__(
        self, RowStore store not None, Columns keys, Wanted wanted not None, int64_t min_count,
        int64_t most_keys, int64_t enough,
    ):
        self.store, self.wanted, self.offsets = store, wanted, np.zeros(1, np.int64)
        self.most_keys = self.likely_keys = most_keys
        lock_store(store, False)
        try:
            ids = choose(store, None if keys is None else ids_of(store, keys), min_count)
            self.chosen = choose_streams(&store.streams, ids, False)
            self.removed = store.keys.removed_array if store.keys.removed.count else None
            self.num_removals = store.num_removals
        finally:
            unlock(store.shared)
        self.size, self.chosen.selection.enough = self.chosen.selection.size, enough

    def read(self, int64_t start) -> list[tuple]:
        """One or more batches. Each is (keys, offsets, rows), with a Decoded for each field."""
        cdef RowStore store = self.store
        lock_store(store, False)
        try:
            follow_changes(self)
            if not 0 <= start <= self.size:
                raise IndexError(f"there is no key {start}")
            batches, places = [], self.wanted.places
            places = store.value.places if places is None else places
            for offsets, rows in read_parts(self, start):
                some = ids_in(self.chosen.ids, start, len(offsets) - 1)
                keys = store.key.decode_keys(store.keys, some)
                code_categories(store.key, keys)
                batches.append((keys, offsets, [rows[place] for place in places]))
                start += len(offsets) - 1
                if start < self.size:
                    self.likely_keys = min(2 * len(offsets) + 256, self.most_keys)
            return batches
        except (ValueError, OverflowError) as error:
            raise store.as_file_error(error) from None
        finally:
            unlock(store.shared)


cdef int follow_changes(BatchReader self) except -1:
    if self.store.num_removals != self.num_removals:
        raise RuntimeError("a key was removed, or the MultiMap cleared, while it was being read")
    if self.removed is not None and not self.store.keys.removed.count:  # it was rewritten
        ids = self.chosen.ids
        ids -= np.flatnonzero(self.removed).searchsorted(ids).astype(np.int32)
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
    if not self.first <= start < self.first + len(self.offsets) - 1:
        offsets = np.zeros(count + 1, np.int64)
        run_native(ITEM_WORK * count, measure_streams, whole, start, count, items_of(offsets))
        self.first, self.offsets = start, offsets
    offsets = self.offsets[start - self.first :]
    while done < most and len(offsets) > 1:
        count = min(offsets.searchsorted(offsets[0] + whole.enough), len(offsets) - 1)
        parts[done] = part_of(self, start, min(count, self.most_keys))
        count, parts[done].selection.trails = parts[done].count, NULL
        if done and offsets[count] - offsets[0] > MOST_HELPED:
            break
        offsets, start, done = offsets[count:], start + count, done + 1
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
    decoders = [decoder_for(codec, whole, parts[i].count, self.wanted) for i in range(count)]
    offsets = [np.zeros(parts[i].count + 1, np.int64) for i in range(count)]
    for i in range(count):
        parts[i].decoder, parts[i].ends = <void*>decoders[i], <int64_t*>items_of(offsets[i]) + 1
    run_native(size, run_tasks, decode_part, &parts[0], count, <int>count)
    batches = []
    for i in range(count):
        if i and parts[i].start != parts[i - 1].start + parts[i - 1].count:
            self.offsets = self.offsets[:1]  # rows have been added since they were measured
            break
        batches.append((offsets[i][: parts[i].count + 1], from_decoder(codec, decoders[i], True)))
    return batches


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
