# A MultiMap's keys and rows, under its lock. Rows come as (offsets, a Decoded for each field).

from libc.stdint cimport int32_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.multimap.store cimport RowStore

cdef tuple read_rows(RowStore store, const Integers* ids)  # NULL for all
cdef list read_one_key(RowStore store, int32_t id)         # with no offsets
