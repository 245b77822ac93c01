from libc.stdint cimport int64_t, uint64_t

from cybytepool._tenant cimport Tenant
from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport SliceReader


cdef object new_reader(Tenant owner, object runs, const SliceReader* reader, uint64_t generation)
cdef bytes read_from(const Pool* pool, SliceReader* reader, int64_t limit)
