"""Iterating over a store's keys, or its values."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from cybytepool.keyed.store cimport lock_store
from cybytepool.keys.removal cimport Place, next_kept
from cybytepool.keys.table cimport Ids, num_kept
from cybytepool.pool.shared cimport unlock


cdef enum:
    MOST_READY = 128  # keys


@cython.internal
cdef class StoreIterator:
    cdef KeyedStore store
    cdef uint64_t num_removals
    cdef Place place
    cdef int direction
    cdef int64_t size
    cdef int64_t num_taken
    cdef bint has_ended

    def __cinit__(self, KeyedStore store not None, bint backwards):
        self.store, self.direction = store, -1 if backwards else 1
        lock_store(store, False)
        self.num_removals, self.size = store.num_removals, num_kept(store.keys)
        if backwards:
            self.place = Place(self.size - 1, store.keys.slots.num_keys - 1)
        unlock(store.shared)

    def __iter__(self) -> Self:
        return self


cdef inline int check_unchanged(StoreIterator self) except -1:
    if self.store.num_removals != self.num_removals:
        raise RuntimeError("a key was removed, or clear() was called, during iteration") from None


cdef inline int64_t take_ids(StoreIterator self, int64_t most, int32_t* ids) except -1:
    """Under the lock. Return how many."""
    cdef int64_t count, i
    check_unchanged(self)
    with cython.critical_section(self):
        count = min(most, self.size - self.num_taken)
        for i in range(count):
            ids[i] = <int32_t>next_kept(&self.store.keys.removed, &self.place, self.direction)
        self.num_taken += count
    return count


@cython.final
@cython.internal
cdef class KeyIterator(StoreIterator):
    cdef list ready  # keys that have been read, the next one last
    cdef object then

    cdef int read_step(self) except -1:
        """The first are short, as only one key may be wanted."""
        cdef int32_t[MOST_READY] ids
        cdef int64_t most = min(1 + 4 * self.num_taken, <int64_t>MOST_READY)
        lock_store(self.store, False)
        try:
            keys = self.store.keys_at(Ids(&ids[0], 0, take_ids(self, most, ids)))
        finally:
            unlock(self.store.shared)
        self.ready.extend(keys[::-1])

    def __next__(self) -> object:
        if self.has_ended:
            raise StopIteration
        try:
            if not self.ready and self.num_taken < self.size:
                self.read_step()
            with cython.critical_section(self):
                key = self.ready.pop() if self.ready else None
            if key is not None:
                return key if self.then is None else self.then(key)
        finally:  # afterwards, as another thread may remove one at any moment
            check_unchanged(self)
        self.has_ended = True
        raise StopIteration


@cython.final
@cython.internal
cdef class ValueIterator(StoreIterator):
    cdef ValuesAt values_at

    def __next__(self) -> object:
        cdef int32_t id = 0
        if self.has_ended:
            raise StopIteration
        lock_store(self.store, False)
        try:
            if take_ids(self, 1, &id):
                return self.values_at(self.store, id)
        finally:
            unlock(self.store.shared)
        self.has_ended = True
        raise StopIteration


cdef object iterate_keys(KeyedStore store, bint backwards, object then=None):
    cdef KeyIterator made = KeyIterator(store, backwards)
    made.then, made.ready = then, []
    return made


cdef object iterate_values(KeyedStore store, bint backwards, ValuesAt values_at):
    cdef ValueIterator made = ValueIterator(store, backwards)
    made.values_at = values_at
    return made
