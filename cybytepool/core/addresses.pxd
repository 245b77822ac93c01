# Opening a stream at addresses that the user kept. Each is checked against the ledger, so
# no address, however wrong, lets a writer touch anything but the end of such a stream.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.pool cimport Pool, Span
from cybytepool.core.slices cimport SliceReader, SliceWriter


cdef int writer_open(const Pool* pool, SliceWriter* writer, int64_t address) except -1 nogil
cdef int64_t writer_find(const Pool* pool, SliceWriter* writer, int64_t address) except -2 nogil
cdef int64_t pool_alloc_slice(Pool* pool, int64_t marker_address) except -1 nogil
cdef int reader_open(
    const Pool* pool, SliceReader* reader, int64_t start, int64_t end, int64_t first_size=*
) except -1 nogil

# The ledger as a pickle has it: eight bytes for each entry.
cdef void ledger_export(const Pool* pool, uint8_t* out) noexcept nogil
cdef int ledger_restore(Pool* pool, int64_t start, Span stored) except -1 nogil
