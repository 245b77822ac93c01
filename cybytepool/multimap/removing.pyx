"""Removing a map's keys, and taking their room back once they hold a quarter of it.

A rewrite then copies at most three times what was removed since the last one, so its cost is
constant for each key and each byte.
"""

from libc.stdint cimport INT64_MAX

from cybytepool.inputs.integers cimport Integers, integers_of
from cybytepool.keys.removal cimport finish_removal, flag_removed, unflag_removed
from cybytepool.keys.table cimport Ids
from cybytepool.keys.terms cimport size_of_terms
from cybytepool.multimap.store cimport KEY_SIZE, size_of_table
from cybytepool.runtime.pacing cimport ITEM_WORK, run_native
from cybytepool.storage.runs cimport NO_RUNS
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.gather cimport Selection, selection_of, size_of_all
from cybytepool.streams.pages cimport runs_of
from cybytepool.structs cimport Streams, int32s, streams_num_bytes


cdef enum:
    LEAST_WASTE = 1 << 15  # a pool holds a block anyway


cdef int64_t size_of_keys(RowStore store, const int32_t* ids, int64_t count) except -1:
    """Rows that lie in a mapped file take no memory, and so are no reason to copy the rest."""
    cdef Integers chosen = integers_of(int32s(ids, count))
    cdef int64_t size = KEY_SIZE * count
    catch_up(&store.streams)
    cdef Streams in_memory = store.streams
    cdef Selection selection = selection_of(&in_memory, &chosen)
    if runs_of(&in_memory).mapped:
        in_memory.runs = &NO_RUNS.runs
    if store.has_string_keys:
        size += run_native(ITEM_WORK * count, size_of_terms, <void*>store.keys, Ids(ids, 0, count))
    return size + run_native(ITEM_WORK * count, size_of_all, &selection)


cdef bint is_due(RowStore store, int64_t waste) noexcept:
    """Which categories are still in use is not known, so all that are new count as waste."""
    cdef int64_t categories = store.size_of_categories()
    cdef int64_t size = size_of_table(store.keys) + streams_num_bytes(&store.streams) + categories
    waste += categories - store.old_categories
    return waste >= LEAST_WASTE and 4 * waste >= size


cdef int take_out(RowStore store, const int32_t* ids, int64_t count) except -1:
    """A lack of memory for a rewrite is no reason to refuse. It forgets an eighth of the waste,
    so that the next removals do not each try again.
    """
    cdef int64_t waste = store.waste + size_of_keys(store, ids, count)
    if is_due(store, waste):
        try:
            return store.rewrite(INT64_MAX, None)
        except MemoryError:
            waste, store.old_categories = waste - (waste >> 3), store.size_of_categories()
    run_native(ITEM_WORK * count, finish_removal, <void*>store.keys, ids, count)
    store.waste = waste


cdef int64_t remove_ids(RowStore store, int32_t* ids, int64_t count) except -1:
    cdef int64_t num_flagged = 0
    try:
        flag_removed(store.keys, ids, count, &num_flagged)
        if num_flagged:
            take_out(store, ids, num_flagged)
            store.num_removals += 1
    except BaseException:
        unflag_removed(store.keys, ids, num_flagged)
        raise
    return num_flagged
