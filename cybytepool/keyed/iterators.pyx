"""Iterating over a store's keys."""

cimport cython

from cybytepool.keyed.store cimport lock_store
from cybytepool.keys.table cimport Ids, num_kept
from cybytepool.pool.shared cimport unlock


cdef enum:
    MOST_READY = 512  # keys


cdef class StoreIterator:
    def __cinit__(self, KeyedStore store not None, bint backwards):
        self.store, self.direction = store, -1 if backwards else 1
        lock_store(store, False)
        self.num_removals, self.size = store.num_removals, num_kept(store.keys)
        if backwards:
            self.place = Place(self.size - 1, store.keys.slots.num_keys - 1)
        unlock(store.shared)

    def __iter__(self) -> Self:
        return self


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
        keys.reverse()
        self.ready.extend(keys)

    cdef object made_from(self, object key):
        try:
            return self.then(key)
        except BaseException:
            self.ready.append(key)  # for the next step
            raise

    def __next__(self) -> object:
        if self.has_ended:
            raise StopIteration
        try:
            if not self.ready and self.num_taken < self.size:
                self.read_step()
            with cython.critical_section(self):
                key = self.ready.pop() if self.ready else self  # which is no key
            if key is not self:
                return key if self.then is None else self.made_from(key)
        finally:  # afterwards, as another thread may remove one at any moment
            check_unchanged(self)
        self.has_ended = True
        raise StopIteration


cdef object iterate_keys(KeyedStore store, bint backwards, object then=None):
    cdef KeyIterator made = KeyIterator(store, backwards)
    made.then, made.ready = then, []
    return made
