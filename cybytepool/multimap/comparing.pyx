"""Whether two maps hold the same, a window of keys at a time."""

from libc.stdint cimport int64_t
from libc.string cimport memcmp, memset

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Input
from cybytepool.keyed.store cimport lock_store, look_up_input
from cybytepool.keys.removal cimport ids_in, kept_ids
from cybytepool.keys.table cimport num_kept
from cybytepool.multimap.reading cimport EVERYTHING, decode_some
from cybytepool.pool.shared cimport unlock
from cybytepool.rows.decoded cimport Decoded
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.streams.gather cimport Chosen, choose_streams

import numpy as np

from cybytepool.multimap.views import is_same


cdef enum:
    WINDOW_KEYS = 1 << 12
    WINDOW_BYTES = 1 << 20
    COMPARED_VALUES = 1 << 16  # at a time


cdef tuple read(RowStore store, Chosen keys, int64_t start, int64_t count):
    """(offsets, columns by name), of fewer keys if they are long."""
    keys.selection.enough = WINDOW_BYTES
    offsets, columns = decode_some(store, &keys.selection, start, count, EVERYTHING)
    return offsets, dict(zip(store.value.names or [None], columns))


cdef bint have_same_bytes(object a, object b) except -1:
    if a is None or b is None:
        return a is b
    return a.nbytes == b.nbytes and memcmp(items_of(a), items_of(b), a.nbytes) == 0


cdef bint have_same_nulls(Decoded a, Decoded b) except -1:
    if a.missing is not None and b.missing is not None:
        return have_same_bytes(a.missing, b.missing)
    return not any([np.count_nonzero(mask) for mask in (a.missing, b.missing) if mask is not None])


cdef object values_in(Type type, Decoded numbers, Steps step):
    cdef Decoded part = Decoded.__new__(Decoded)
    some = slice(step.start, step.start + step.count)
    part.items, part.entries = numbers.items[some], numbers.entries
    part.missing = None if numbers.missing is None else numbers.missing[some]
    return part.as_array(type)


cdef bint are_equal(Type type, Decoded a, Decoded b) except -1:
    """Only floats and categories can be equal and have other bytes."""
    cdef Steps step = in_steps(0, a.size(), COMPARED_VALUES)
    if not have_same_nulls(a, b):
        return False
    if a.entries is not None:  # each step makes their objects
        step.size += a.entries.size() + b.entries.size()
    elif have_same_bytes(a.items, b.items):
        return have_same_bytes(a.offsets, b.offsets)
    elif a.items.dtype.kind != "f":
        return False
    while next_step(&step):
        if not is_same(values_in(type, a, step), values_in(type, b, step)):
            return False
    return True


cdef bint agree_on(RowStore a, RowStore b, object ids) except -1:
    cdef Steps step = in_steps(0, len(ids), len(ids))
    cdef Input keys
    memset(&keys, 0, sizeof(Input))
    _owner = a.keys.export(ids_in(ids, 0, len(ids)), &keys)
    left = choose_streams(&a.streams, ids, True)
    right = choose_streams(&b.streams, look_up_input(b, &keys, len(ids), NULL), True)
    while next_step(&step):
        offsets, ours = read(a, left, step.start, step.count)
        their_offsets, theirs = read(b, right, step.start, len(offsets) - 1)
        step.count = len(their_offsets) - 1
        if step.count < len(offsets) - 1:  # as equal rows may be stored in more bytes
            offsets, ours = read(a, left, step.start, step.count)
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
        if not agree_on(a, b, kept_ids(a.keys, step.start, step.start + step.count)):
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
