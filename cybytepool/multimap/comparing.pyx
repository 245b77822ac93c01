"""Whether two maps hold the same, a window of keys at a time."""

from libc.stdint cimport int64_t
from libc.string cimport memcmp, memset

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport Integers, integers_or_all
from cybytepool.keyed.store cimport lock_store, look_up_input
from cybytepool.keys.removal cimport ids_in, kept_ids
from cybytepool.keys.table cimport num_kept
from cybytepool.multimap.reading cimport EVERYTHING, decode_some
from cybytepool.pool.shared cimport unlock
from cybytepool.rows.decoded cimport Decoded
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.streams.gather cimport Selection, measure_streams, select

import numpy as np

from cybytepool.multimap.views import is_same


cdef enum:
    WINDOW_KEYS = 1 << 12
    WINDOW_BYTES = 1 << 20


cdef list windows_of(RowStore store, object ids):
    cdef Integers room
    cdef Selection selection
    offsets = np.zeros(len(ids) + 1, np.int64)
    select(&store.streams, integers_or_all(ids, &room), &selection)
    measure_streams(&selection, 0, selection.size, <int64_t*>items_of(offsets))
    windows, start = [], 0
    while start < len(ids):
        end = offsets.searchsorted(offsets[start] + WINDOW_BYTES)
        windows.append(ids[start:end])
        start = end
    return windows


cdef tuple rows_of(RowStore store, object ids):
    cdef Integers room
    cdef Selection selection
    select(&store.streams, integers_or_all(ids, &room), &selection)
    offsets, columns = decode_some(store, &selection, 0, selection.size, EVERYTHING)
    return offsets, dict(zip(store.value.names or [None], columns))


cdef bint have_same_bytes(object a, object b) except -1:
    if a is None or b is None:
        return a is b
    return a.nbytes == b.nbytes and memcmp(items_of(a), items_of(b), a.nbytes) == 0


cdef bint are_equal(Type type, Decoded a, Decoded b) except -1:
    """Equal values mostly have the same bytes, which spares making objects."""
    if a.entries is None and have_same_bytes(a.items, b.items):
        if have_same_bytes(a.offsets, b.offsets) and have_same_bytes(a.missing, b.missing):
            return True
    return is_same(a.as_array(type), b.as_array(type))


cdef bint agree_on(RowStore a, RowStore b, object ids) except -1:
    cdef Input keys
    memset(&keys, 0, sizeof(Input))
    _owner = a.keys.export(ids_in(ids, 0, len(ids)), &keys)
    offsets, ours = rows_of(a, ids)
    their_offsets, theirs = rows_of(b, look_up_input(b, &keys, len(ids), NULL))
    if not have_same_bytes(offsets, their_offsets):
        return False
    for name, type in zip(ours, a.value.types):
        if not are_equal(type, ours[name], theirs[name]):
            return False
    return True


cdef bint agree(RowStore a, RowStore b) except -1:
    cdef Steps step = in_steps(0, a.streams.size, WINDOW_KEYS)
    if num_kept(a.keys) != num_kept(b.keys):
        return False
    while next_step(&step):
        for ids in windows_of(a, kept_ids(a.keys, step.start, step.start + step.count)):
            if not agree_on(a, b, ids):
                return False
    return True


cdef bint have_equal_rows(RowStore a, RowStore b) except -1:
    if a is b:
        return True
    if id(a) > id(b):  # so that every thread takes the locks in one order
        a, b = b, a
    lock_store(a, False)
    try:
        lock_store(b, False)
        try:
            return agree(a, b)
        finally:
            unlock(b.shared)
    finally:
        unlock(a.shared)
