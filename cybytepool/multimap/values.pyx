"""Iterating over a map's values.

Those of plain fields are decoded for many keys at once, and each step copies out one key's. They
are good only until the next write, so the fewer keys there were between writes, the fewer it takes.
"""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcpy

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.integers cimport Integers, integers_of
from cybytepool.keyed.iterators cimport StoreIterator, check_unchanged, take_ids
from cybytepool.keyed.store cimport attempt
from cybytepool.keys.removal cimport Place, next_kept
from cybytepool.multimap.reading cimport EVERYTHING, decode_some, read_one
from cybytepool.multimap.store cimport RowStore
from cybytepool.pool.shared cimport must_retry
from cybytepool.rows.codec cimport Codec
from cybytepool.rows.decoded cimport Decoded, with_masks
from cybytepool.rows.fields cimport STRING, Field
from cybytepool.runtime.arrays cimport items_of, new_array
from cybytepool.runtime.machine cimport likely
from cybytepool.runtime.memory cimport Memory, new_memory
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.gather cimport Selection, selection_of
from cybytepool.structs cimport int32s


cdef enum:
    LEAST_KEYS = 32  # that are worth decoding at once
    GROWTH = 8       # keys decoded, for each that was taken with no write in between
    MOST_KEYS = 1024
    MOST_BYTES = 1 << 15


@cython.final
@cython.internal
@cython.no_gc
cdef class Ahead:
    """The values of the keys at an iterator's place and after it."""

    cdef list arrays  # one for each field
    cdef Memory items  # a pointer to each one's
    cdef object offset_array
    cdef const int64_t* offsets
    cdef int64_t size
    cdef int64_t num_given
    cdef uint64_t num_writes


cdef inline object copy_of(Codec codec, Ahead ahead, Py_ssize_t place, int64_t key):
    cdef const Field* field = &codec.fields.items[place]
    cdef int64_t start = ahead.offsets[key]
    cdef int64_t count = ahead.offsets[key + 1] - start
    cdef uint8_t* out
    if field.kind == STRING:
        return ahead.arrays[place][start : start + count].copy()
    cdef const uint8_t* items = (<uint8_t**>ahead.items.data)[place]
    array = new_array(count, (<Type>PyList_GET_ITEM(codec.types, place)).dtype, &out)
    memcpy(out, items + start * field.itemsize, count * field.itemsize)
    return array


cdef inline object values_in(Codec codec, Ahead ahead, int64_t key):
    cdef Py_ssize_t f
    if codec.names is None:
        return copy_of(codec, ahead, 0, key)
    return {codec.names[f]: copy_of(codec, ahead, f, key) for f in range(codec.fields.size)}


cdef Ahead read_ahead(RowStore store, const int32_t* ids, int64_t count):
    cdef Ahead ahead = Ahead.__new__(Ahead)
    cdef Integers chosen = integers_of(int32s(ids, count))
    cdef Selection selection = selection_of(&store.streams, &chosen)
    cdef int64_t start = 0
    if ids[count - 1] - ids[0] == count - 1:  # neighbours are found faster
        selection, start = selection_of(&store.streams, NULL), ids[0]
    selection.enough = MOST_BYTES
    catch_up(&store.streams)
    ahead.offset_array, columns = decode_some(store, &selection, start, count, EVERYTHING)
    ahead.arrays = [(<Decoded>it).as_array(type) for it, type in zip(columns, store.value.types)]
    ahead.items = new_memory(len(columns) * sizeof(void*))
    for place, array in enumerate(ahead.arrays):
        (<void**>ahead.items.data)[place] = items_of(array)
    ahead.offsets, ahead.num_writes = <int64_t*>items_of(ahead.offset_array), store.num_writes
    ahead.size = len(ahead.offset_array) - 1
    return ahead


@cython.final
cdef class ValueIterator(StoreIterator):
    cdef Ahead ahead          # or None
    cdef uint64_t num_writes  # at the latest step,
    cdef int64_t written_at   # and how many keys had been taken when that changed

    def __cinit__(self, RowStore store not None, bint _backwards):
        self.num_writes = store.num_writes

    def __next__(self) -> object:
        cdef Ahead ahead
        cdef int64_t key = -1
        with cython.critical_section(self):
            ahead = self.ahead
            if likely(ahead is not None and ahead.num_given < ahead.size):
                if likely(ahead.num_writes == self.store.num_writes):
                    key = ahead.num_given
                    ahead.num_given += 1
        if likely(key >= 0):
            check_unchanged(self)
            return values_in((<RowStore>self.store).value, ahead, key)
        while not self.has_ended and attempt(self.store, False):
            try:
                values = self.read_next()
            finally:
                if must_retry(self.store.shared):
                    continue
            if values is not None:
                return with_masks(values)
        raise StopIteration

    cdef object read_next(self):
        """It takes the step only once it has read. None if there is none, or a thread took it."""
        cdef RowStore store = <RowStore>self.store
        cdef int32_t[MOST_KEYS] ids
        cdef int64_t count, num_taken, i
        cdef Ahead ahead = None
        cdef Place place
        with cython.critical_section(self):
            take_ids(self, 0 if self.ahead is None else self.ahead.num_given, ids)
            if self.num_writes != store.num_writes:
                self.num_writes, self.written_at = store.num_writes, self.num_taken
            place, num_taken, self.ahead = self.place, self.num_taken, None
            count = min(GROWTH * (num_taken + 1 - self.written_at), self.size - num_taken - 1)
        if num_taken == self.size:
            self.has_ended = True
            return None
        values = read_one(store, next_kept(&store.keys.removed, &place, self.direction), EVERYTHING)
        if count >= LEAST_KEYS and store.value.is_plain:
            count = min(count, <int64_t>MOST_KEYS)
            for i in range(count):
                ids[i] = <int32_t>next_kept(&store.keys.removed, &place, self.direction)
            ahead = read_ahead(store, ids, count)
        with cython.critical_section(self):
            if self.num_taken == num_taken:
                take_ids(self, 1, ids)
                self.ahead = ahead
                return values
