from libc.stdint cimport int64_t, uint64_t

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport SliceReader

# `owner` keeps what it reads valid, and `generation` was the pool's when `reader` was opened.
cdef object wrap_reader(object pool, object owner, const SliceReader* reader, uint64_t generation)
cdef bytes read_up_to(const Pool* pool, SliceReader* reader, int64_t limit)
