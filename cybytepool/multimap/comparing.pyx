"""Whether two maps hold the same, a window of keys at a time."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport Integers, integers_or_all
from cybytepool.keyed.store cimport lock_store, look_up_input
from cybytepool.keys.removal cimport ids_in, kept_ids
from cybytepool.keys.table cimport num_kept
from cybytepool.multimap.reading cimport EVERYTHING, read_many
from cybytepool.pool.shared cimport unlock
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
    return np.split(ids, np.flatnonzero(np.diff(offsets[:-1] // WINDOW_BYTES)) + 1)


cdef bint agree_on(RowStore a, RowStore b, object ids) except -1:
    cdef Input keys
    memset(&keys, 0, sizeof(Input))
    _owner = a.keys.export(ids_in(ids, 0, len(ids)), &keys)
    offsets, values = read_many(a, ids, EVERYTHING)
    their_offsets, theirs = read_many(b, look_up_input(b, &keys, len(ids), NULL), EVERYTHING)
    return np.array_equal(offsets, their_offsets) and is_same(values, theirs)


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
