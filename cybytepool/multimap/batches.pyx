"""Reading a MultiMap a batch of keys at a time, for Arrow. Threads each decode a batch."""

cimport cython
from libc.stdint cimport int64_t

from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.keyed.store cimport lock_store
from cybytepool.multimap.reading cimport from_decoder, from_vints, is_all_vints
from cybytepool.multimap.store cimport RowStore
from cybytepool.pool.shared cimport SharedPool, unlock
from cybytepool.rows.codec cimport Codec, is_category
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.decoder cimport gather_rows, new_decoder
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.pacing cimport ITEM_WORK, run_native
from cybytepool.runtime.workers cimport run_tasks, threads_for
from cybytepool.storage.sections cimport Target
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.gather cimport Selection, gather, measure_streams, selection_of
from cybytepool.streams.trails cimport Trails, trails_free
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
    """Of the first `size` keys. A batch ends at `most_keys`, or with the key that brings its keys
    or its rows to `enough` bytes.
    """

    cdef RowStore store
    cdef readonly int64_t size
    cdef int64_t most_keys
    cdef int64_t enough
    cdef int64_t likely_keys  # in the next, at most: so that few are measured in vain
    cdef Trails trails
    cdef object offsets       # for threads: where some keys' rows began when they were measured
    cdef int64_t first        # of those keys

    def __cinit__(self, RowStore store not None, int64_t most_keys, int64_t enough):
        self.store, self.size, self.offsets = store, store.size(), np.zeros(1, np.int64)
        self.most_keys, self.likely_keys, self.enough = most_keys, most_keys, enough

    def __dealloc__(self):
        trails_free(&self.trails)

    def read(self, int64_t start) -> list[tuple]:
        """One or more batches. Each is (keys, offsets, rows), with a Decoded for each field."""
        cdef RowStore store = self.store
        lock_store(store, False)
        try:
            if not 0 <= start <= self.size <= store.streams.size:
                raise IndexError("the map no longer has these keys")
            catch_up(&store.streams)
            batches = []
            for offsets, rows in read_parts(self, start):
                keys = store.key.decode_keys(store.keys, start, len(offsets) - 1)
                code_categories(store.key, keys)
                batches.append((keys, offsets, rows))
                start += len(offsets) - 1
                if start < self.size:
                    self.likely_keys = min(2 * len(offsets) + 256, self.most_keys)
            return batches
        except (ValueError, OverflowError) as error:
            raise store.blame(error) from None
        finally:
            unlock(store.shared)


cdef Part part_of(BatchReader self, int64_t start, int64_t count) except *:
    """Of at most `count` keys, and fewer if they are long."""
    cdef Part part = Part(selection_of(&self.store.streams, NULL), start, 0, NULL, NULL)
    cdef int64_t size = 0
    cdef Cell key
    part.selection.enough, count = self.enough, min(count, self.size - start)
    part.count = 0 if self.store.has_string_keys else count
    while part.count < count and size < self.enough:
        self.store.keys.get(start + part.count, &key)
        size += key.string.size
        part.count += 1
    return part


cdef int64_t plan(BatchReader self, int64_t start, int64_t most, Part* parts) except -1:
    """Cut up to so many batches by the sizes of their rows, and return how many."""
    cdef Selection whole = selection_of(&self.store.streams, NULL)
    cdef int64_t count = min(self.size - start, most * self.most_keys)
    cdef int64_t done = 0
    if not self.first <= start < self.first + len(self.offsets) - 1:
        offsets = np.zeros(count + 1, np.int64)
        run_native(ITEM_WORK * count, measure_streams, &whole, start, count, items_of(offsets))
        self.first, self.offsets = start, offsets
    offsets = self.offsets[start - self.first :]
    while done < most and len(offsets) > 1:
        count = min(offsets.searchsorted(offsets[0] + self.enough), len(offsets) - 1)
        parts[done] = part_of(self, start, min(count, self.most_keys))
        count = parts[done].count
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
    cdef int64_t threads = run_native(size, threads_for, size, self.enough)  # 1, under the GIL
    cdef Part[MOST_AT_ONCE] parts
    cdef int64_t count = 1
    cdef int64_t i
    if threads > 1 and start < self.size and not is_all_vints(codec):
        count = plan(self, start, min(threads, <int64_t>MOST_AT_ONCE), parts)
    else:
        parts[0] = part_of(self, start, self.likely_keys)
        parts[0].selection.trails = &self.trails
    size = min(size, self.enough + self.enough // 8)  # as the last key brings more
    if is_all_vints(codec):
        return [read_vints(codec, &parts[0], size)]
    decoders = [new_decoder(codec.fields, size) for _ in range(count)]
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


cdef tuple read_vints(Codec codec, const Part* part, int64_t size):
    cdef Target memory = Target()
    offset_array = np.zeros(part.count + 1, np.int64)
    cdef int64_t* offsets = <int64_t*>items_of(offset_array)
    memory.begin(size)
    cdef int64_t count = run_native(
        size, gather, &part.selection, part.start, part.count, &memory.sink, offsets + 1
    )
    return offset_array[: count + 1], from_vints(codec, memory.sink.start, offsets, count)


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
