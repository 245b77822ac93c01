# Iterators over the keys that a store has now. They take its lock for each step, and raise once any
# key has been removed.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from cybytepool.keyed.store cimport KeyedStore
from cybytepool.keys.removal cimport Place, next_kept


cdef class StoreIterator:
    cdef KeyedStore store
    cdef uint64_t num_removals
    cdef Place place
    cdef int direction
    cdef int64_t size
    cdef int64_t num_taken
    cdef bint has_ended

cdef object iterate_keys(KeyedStore store, bint backwards, object then=*)  # or what `then` makes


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
