from libc.stdint cimport int64_t

from cybytepool.multimap.store cimport RowStore
from cybytepool.rows.codec cimport Columns

# Under the lock, once categories have their codes, from row `written[0]` on. If it fails, so many
# are stored, and some keys may have been added for the others.
cdef int write_tables(RowStore store, Columns keys, Columns values, int64_t* written) except -1
