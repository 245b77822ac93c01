"""Whether two maps hold the same, a window of keys at a time."""

from libc.stdint cimport INT64_MAX, int64_t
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
from cybytepool.streams.gather cimport Selection, select

from cybytepool.multimap.views import is_same


cdef enum:
    WINDOW_KEYS = 1 << 12
    WINDOW_BYTES = 1 << 20


cdef tuple rows_of(RowStore store, object ids, int64_t enough):
    cdef Integers room
    cdef Selection selection
    select(&store.streams, integers_or_all(ids, &room), &selection)
    selection.enough = enough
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


cdef int64_t num_agreeing(RowStore a, RowStore b, object ids) except -1:
    """How many of the first ids it compared, or 0 if any of those differs."""
    cdef Input keys
    offsets, ours = rows_of(a, ids, WINDOW_BYTES)
    cdef int64_t count = len(offsets) - 1
    memset(&keys, 0, sizeof(Input))
    _owner = a.keys.export(ids_in(ids, 0, count), &keys)
    their_offsets, theirs = rows_of(b, look_up_input(b, &keys, count, NULL), INT64_MAX)
    if not have_same_bytes(offsets, their_offsets):
        return 0
    for name, type in zip(ours, a.value.types):
        if not are_equal(type, ours[name], theirs[name]):
            return 0
    return count


cdef bint agree(RowStore a, RowStore b) except -1:
    cdef Steps step = in_steps(0, a.streams.size, WINDOW_KEYS)
    if num_kept(a.keys) != num_kept(b.keys):
        return False
    while next_step(&step):
        ids = kept_ids(a.keys, step.start, step.start + step.count)
        while len(ids):
            if not (count := num_agreeing(a, b, ids)):
                return False
            ids = ids[count:]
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
