"""A store's life: sharing a pool, clearing, compacting, storing and opening."""

cimport cython
from libc.stdint cimport INT64_MAX, uint8_t

from cybytepool.inputs.strings cimport strings_of
from cybytepool.keys.table cimport Search, first_ids, id_at, look_up_all, mark_null, num_kept
from cybytepool.pool.blocks cimport Blocks
from cybytepool.pool.calls cimport pool_bytes_used
from cybytepool.pool.shared cimport copy_blocks_after_fork, lock_if_needed, must_retry
from cybytepool.runtime.arrays cimport INT32, items_of, new_array
from cybytepool.runtime.pacing cimport ITEM_WORK, run_native
from cybytepool.storage.runs cimport NO_RUNS
from cybytepool.streams.buffer cimport drop_buffer, stop_buffering
from cybytepool.streams.export cimport compact_streams, export_bytes, open_streams, store_streams
from cybytepool.streams.pages cimport bytes_beside_pool, streams_adopt, streams_free
from cybytepool.structs cimport Totals, csr

import weakref


@cython.no_gc_clear
cdef class KeyedStore:
    def __dealloc__(self):
        if self.shared is not None:
            drop_buffer(&self.streams)
        streams_free(&self.streams)

    def stop_buffering(self) -> None:
        """For its pool, which knows no more of it."""
        (<SharedPool?>self.shared).holder()
        stop_buffering(&self.streams)

    cdef int begin(
        self, str kind, SharedPool shared, bint made_pool, Keys keys, bint has_streams
    ) except -1:
        self.kind, self.shared, self.keys, self.num_resets = kind, shared, keys, shared.num_resets
        self.runs = NO_RUNS if has_streams else None
        self.streams.pool, self.streams.runs = &shared.blocks.pool, &NO_RUNS.runs
        self.uses_pool = True
        self.made_pool = made_pool
        shared.is_automatic |= made_pool

    cdef int prepare(self, bint writes) except -1:
        """What is seldom needed before a use."""
        cdef Source source
        with cython.critical_section(self):  # two readers may both be here
            source = self.unchecked
        check_not_reset(self)
        if source is not None:
            try:
                source.check_sections()
                self.check()
            except ValueError as error:
                raise source.file.damaged(error) from None
            with cython.critical_section(self):
                self.unchecked = None
        if writes and self.user is None:
            join_pool(self)

    cdef int64_t size(self) except -1:
        """Its len(). It takes the lock."""
        cdef bint has_locked = lock_if_needed(self.shared)
        try:
            check_not_reset(self)
            return self.streams.size if self.keys is None else num_kept(self.keys)
        finally:
            if has_locked:
                unlock(self.shared)

    cdef int64_t bytes_used(self) noexcept:
        cdef int64_t size = bytes_beside_pool(&self.streams)
        size += pool_bytes_used(self.streams.pool) if self.uses_pool else 0
        return size + (0 if self.keys is None else self.keys.bytes_used())

    cdef list keys_at(self, Ids ids):
        return [self.keys.key_at(id_at(ids, i)) for i in range(ids.count)]

    cdef int clear(self) except -1:
        """The last user of a pool that one of them made empties it."""
        cdef SharedPool shared = self.shared
        cdef bint may_empty = self.made_pool or (shared.is_automatic and not shared.num_views)
        if may_empty and is_last_user(self):
            shared.empty()
        leave_pool(self)
        self.num_resets = shared.num_resets
        self.num_removals += 1
        self.unchecked = None
        if self.keys is not None:
            self.keys.clear()
        if self.runs is not None:
            streams_adopt(&self.streams, &NO_RUNS.runs, Totals(0, 0, 0))
            drop_buffer(&self.streams)
            self.runs = NO_RUNS

    cdef int compact(self) except -1:
        stop_buffering(&self.streams)
        if self.keys is not None:
            self.keys.compact()
        if self.streams.num_pages:
            self.runs = compact_streams(&self.streams)
        return give_back_blocks(self)

    cdef int describe(self) except -1:
        pass

    cdef int write_settings(self, Target target) except -1:
        target.numbers.append(self.shared.blocks.max_bytes)

    cdef int write_to(self, Target target) except -1:
        self.write_settings(target)
        if self.keys is not None:
            self.keys.write_to(target)
        return 0 if self.runs is None else store_streams(target, &self.streams)

    cdef int open_settings(self, Source source) except -1:
        self.shared.blocks.max_bytes = source.number(-1, INT64_MAX)

    cdef int open(self, Source source) except -1:
        self.open_settings(source)
        if self.keys is not None:
            self.keys.open(source)
        if self.runs is not None:
            self.runs = open_streams(source, &self.streams)

    cdef int check(self) except -1:
        return 0 if self.keys is None else self.keys.check()


cdef int open_store(KeyedStore store, Source source) except -1:
    store.open(source)
    # The check of a mapped file waits, unless it would have to make slots: readers may share it.
    if source.file is not None and (store.keys is None or store.keys.lent_slots is not None):
        store.unchecked = source
        return 0
    source.check_sections()
    return store.check()


# Sharing a pool

cdef int prepare_or_unlock(KeyedStore store, bint writes, Thread* thread) except -1:
    """Checking a mapped file is an attempt of its own, unless it is within one on another store."""
    if writes:
        copy_blocks_after_fork(store.shared)
    cdef bint is_within = thread.call.num_holds > 1
    try:
        if not is_within:
            begin_attempt(thread)
        store.prepare(writes)
        thread.call.can_retry &= is_within
        return 0
    except BaseException:
        if is_within:
            unlock(store.shared)
        if is_within or not must_retry(store.shared):
            raise
    lock_store(store, writes)


cdef object locked(KeyedStore store, bint writes, object action, KeyedStore other=None):
    """Two are locked in the order of their addresses, so opposite calls cannot wait for ever."""
    cdef KeyedStore first = store, second = other
    if other is not None and <void*>other.shared < <void*>store.shared:
        first, second = other, store
    while attempt(first, writes and first is store):
        try:
            if second is None:
                return action()
            if second.shared is first.shared:
                second.prepare(False)
                return action()
            lock_store(second, writes and second is store)
            try:
                return action()
            finally:
                unlock(second.shared)
        finally:
            if must_retry(first.shared):
                continue


cdef int check_not_reset(KeyedStore store) except -1:
    if store.uses_pool and store.num_resets != store.shared.num_resets:
        raise ValueError(f"this {store.kind} cannot be used: its pool was reset")


cdef bint is_last_user(KeyedStore store) noexcept:
    cdef Blocks blocks = store.shared.blocks
    cdef bint has_other_data = blocks.has_raw_data or blocks.ledger.size
    cdef bint has_others = len(store.shared.users) > (store.user in store.shared.users)
    return store.uses_pool and not has_others and not has_other_data


cdef int join_pool(KeyedStore store) except -1:
    user = weakref.ref(store, store.shared.users.discard if store.uses_pool else None)
    if store.uses_pool:
        store.shared.users.add(user)
    store.user = user


cdef int give_back_blocks(KeyedStore store) except -1:
    if is_last_user(store) and store.streams.pool.stop and not store.shared.num_views:
        store.shared.empty()
    return leave_pool(store)


cdef int leave_pool(KeyedStore store) except -1:
    store.shared.users.discard(store.user)
    store.user = None


# Keys and streams together

cdef object look_up_input(KeyedStore store, const Input* keys, int64_t count, int64_t* written):
    cdef Search search = Search(keys, 0, count, NULL, written)
    ids = new_array(count, INT32, &search.ids)
    run_native(ITEM_WORK * count, look_up_all, <void*>store.keys, search)
    return ids


cdef class Snapshot:
    pass


cdef Snapshot snapshot_of(KeyedStore store):
    cdef Snapshot made = Snapshot()
    offsets, data = export_bytes(&store.streams, NULL)
    ids = first_ids(num_kept(store.keys))
    keys = store.keys.export(ids, &made.keys), mark_null(store.keys, ids, &made.keys)
    made.arrays = offsets, data, keys
    made.streams = strings_of(
        csr(<int64_t*>items_of(offsets), <uint8_t*>items_of(data), store.streams.size)
    )
    return made


cdef object key_with_id(KeyedStore store, int64_t id):
    if is_idle(store.shared, False) and is_ready(store):
        return store.keys.key_at(id)
    lock_store(store, False)
    try:
        return store.keys.key_at(id)
    finally:
        unlock(store.shared)
