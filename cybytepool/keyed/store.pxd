# The one store under all five structures: keys, and a stream for the id of each.
#
# A ByteStreams has no keys, and a table has no streams. MultiMap and InvertedIndex have both, and
# a subclass that knows what the streams hold. A method is called under its lock unless it says
# that it takes that.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.inputs.strings cimport Strings
from cybytepool.keys.table cimport Ids, Keys
from cybytepool.pool.shared cimport SharedPool, begin_attempt, is_idle, unlock
from cybytepool.runtime.interpreter cimport Thread, end_call
from cybytepool.runtime.lock cimport lock_acquire
from cybytepool.runtime.machine cimport unlikely
from cybytepool.storage.runs cimport OwnedRuns
from cybytepool.storage.sections cimport Source, Target
from cybytepool.structs cimport Streams


cdef class KeyedStore:
    cdef str kind             # the name of the class that it is for
    cdef SharedPool shared
    cdef Keys keys            # or None
    cdef Streams streams
    cdef OwnedRuns runs       # of the streams; None if it has none
    cdef Source unchecked     # a mapped file, until its tables have been checked
    cdef uint64_t num_resets  # of the pool, when this was made or last cleared
    cdef uint64_t num_removals  # of keys, as by clear(), which its iterators must notice
    cdef uint64_t num_writes  # times that it was locked for one
    cdef bint uses_pool       # for more than its lock
    cdef bint made_pool
    cdef object user          # its entry among the pool's users, or None if it has no data there
    cdef object __weakref__

    cdef int begin(
        self, str kind, SharedPool shared, bint made_pool, Keys keys, bint has_streams
    ) except -1
    cdef int prepare(self, bint writes) except -1
    cdef int64_t size(self) except -1

    # A subclass extends these.
    cdef int64_t bytes_used(self) noexcept
    cdef list keys_at(self, Ids ids)
    cdef int clear(self) except -1
    cdef int compact(self) except -1
    cdef int describe(self) except -1  # before write_to, and without the lock
    cdef int write_settings(self, Target target) except -1  # what is needed to make it again
    cdef int write_to(self, Target target) except -1
    cdef int open_settings(self, Source source) except -1
    cdef int open(self, Source source) except -1            # which reads no section
    cdef int check(self) except -1                          # what was opened


@cython.final
cdef class Snapshot:  # a copy of a store's contents, to merge into another
    cdef Input keys
    cdef Strings streams
    cdef tuple arrays

cdef Snapshot snapshot_of(KeyedStore store)
# Call `action` under the lock, and under that of `other` to read it, again if it must be retried.
cdef object locked(KeyedStore store, bint writes, object action, KeyedStore other=*)
# The ids of a column of keys. Given `written` to count them in, new ones are added.
cdef object look_up_input(KeyedStore store, const Input* keys, int64_t count, int64_t* written)
cdef int prepare_or_unlock(KeyedStore store, bint writes, Thread* thread) except -1
cdef int give_back_blocks(KeyedStore store) except -1  # once it has no data in them
cdef int open_store(KeyedStore store, Source source) except -1
cdef object key_with_id(KeyedStore store, int64_t id)  # It takes the lock.


cdef inline bint is_ready(KeyedStore store) noexcept:
    return store.num_resets == store.shared.num_resets and store.unchecked is None


cdef inline Thread* lock_store(KeyedStore store, bint writes) except NULL:
    """Every use begins here, and ends with unlock(store.shared)."""
    cdef Thread* thread = lock_acquire(store.shared.lock, not writes)
    if writes:
        store.num_writes += 1
    if unlikely(
        not is_ready(store) or (writes and (store.user is None or store.shared.blocks.is_foreign))
    ):
        prepare_or_unlock(store, writes, thread)
    return thread


cdef inline bint attempt(KeyedStore store, bint writes) except -1:
    """For a call that may be long, but is mostly too short for `locked`: see pool/shared.pxd."""
    return begin_attempt(lock_store(store, writes))


cdef inline int acquire_store(KeyedStore store, bint writes) except -1:
    """The same for the user's acquire()."""
    end_call(lock_store(store, writes))


cdef inline int borrow_store(KeyedStore store) except -1:
    """The same for a thread that holds the lock already."""
    store.shared.holder()
    return store.prepare(not store.shared.lock.is_shared)


cdef inline int64_t id_of(KeyedStore store, Cell key, bint adds) except -2:
    if not adds and is_idle(store.shared, False) and is_ready(store):
        return store.keys.find(key)
    lock_store(store, adds)
    try:
        return store.keys.add(key) if adds else store.keys.find(key)
    finally:
        unlock(store.shared)
