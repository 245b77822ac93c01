"""Whether two maps hold the same, a window of keys at a time."""

from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcmp, memset

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport ANY, load_integers
from cybytepool.inputs.strings cimport string_at
from cybytepool.keyed.store cimport look_up_input
from cybytepool.keys.removal cimport ids_in, kept_ids
from cybytepool.keys.table cimport Ids, mark_null, num_kept
from cybytepool.multimap.reading cimport EVERYTHING, decode_some
from cybytepool.rows.decoded cimport Decoded
from cybytepool.rows.fields cimport float_prefix
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.runtime.sorting cimport compare_strings
from cybytepool.streams.gather cimport Chosen, choose_streams


cdef enum:
    WINDOW_KEYS = 1 << 12
    WINDOW_BYTES = 1 << 20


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
    return not (a.has_nulls() or b.has_nulls())


cdef Span value_at(Type type, const Input* items, int64_t index, uint64_t* room) except *:
    """As bytes that are the same for equal values."""
    cdef Span value = Span(<uint8_t*>room, sizeof(uint64_t))
    if not type.letter:
        string_at(&items.strings, index, &value)
    else:
        load_integers(&items.numbers, ANY, index, 1, room)
        if type.letter == b"f":
            room[0] = float_prefix(room[0], type.itemsize)
    return value


cdef bint are_equal(Type type, Decoded a, Decoded b) except -1:
    """Only floats and categories can be equal and have other bytes."""
    if not have_same_nulls(a, b):
        return False
    if a.entries is None and have_same_bytes(a.items, b.items):
        return have_same_bytes(a.offsets, b.offsets)
    cdef const int32_t* our_codes = NULL if a.entries is None else <int32_t*>items_of(a.items)
    cdef const int32_t* their_codes = <int32_t*>items_of(b.items)
    cdef Input ours = (a.entries if our_codes else a).as_input()
    cdef Input theirs = (b.entries if our_codes else b).as_input()
    cdef const uint8_t* missing = a.as_input().missing
    cdef int64_t count = a.size()
    cdef int64_t i = -1
    cdef uint64_t[2] room
    while next_index(&i, count):
        if not (missing and missing[i]) and compare_strings(
            value_at(type, &ours, our_codes[i] if our_codes else i, &room[0]),
            value_at(type, &theirs, their_codes[i] if our_codes else i, &room[1]),
        ):
            return False
    return True


cdef bint agree_on(RowStore a, RowStore b, object ids) except -1:
    cdef Steps step = in_steps(0, len(ids), len(ids))
    cdef Input keys
    memset(&keys, 0, sizeof(Input))
    cdef Ids chosen = ids_in(ids, 0, len(ids))
    _owner = a.keys.export(chosen, &keys), mark_null(a.keys, chosen, &keys)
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


cdef bint have_equal_rows(RowStore a, RowStore b) except -1:
    cdef Steps step = in_steps(0, a.streams.size, WINDOW_KEYS)
    if num_kept(a.keys) != num_kept(b.keys):
        return False
    while next_step(&step):
        if not agree_on(a, b, kept_ids(a.keys, step.start, step.start + step.count)):
            return False
    return True
