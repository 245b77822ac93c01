# A MultiMap's keys and rows, under its lock. Rows come as (offsets, a Decoded for each field).

from libc.stdint cimport int32_t, int64_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.multimap.store cimport RowStore

cdef tuple read_rows(RowStore store, const Integers* ids)  # NULL for all
cdef list read_one_key(RowStore store, int32_t id)         # with no offsets

# For Arrow: the keys from `start` on, a Decoded for each of their fields, and then their rows. It
# takes at most `count`, and stops at one that brings the keys or the rows to `enough` bytes.
cdef tuple read_batch(RowStore store, int64_t start, int64_t count, int64_t enough)
