# A MultiMap's keys and rows as arrays, under its lock. Strings come as objects or, for Arrow, as
# Offsets.

from libc.stdint cimport int32_t, int64_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.multimap.store cimport RowStore

cdef object read_keys(RowStore store, int64_t start, int64_t count, bint for_arrow)

# (offsets, an array for each field), for these ids or, if that is NULL, for all.
cdef tuple read_values(RowStore store, const Integers* ids, bint for_arrow)
cdef list read_one_key(RowStore store, int32_t id)

# Of `ids`, which count up from `start`: how many have at most `room` bytes in all, or else one.
cdef int64_t how_many_fit(
    RowStore store, int64_t start, const Integers* ids, int64_t room
) except -1
