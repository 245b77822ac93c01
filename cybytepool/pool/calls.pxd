# The pool's public functions. Each is one of core's, with what users are promised around it: a
# failure changes nothing, a long call lets Ctrl-C through, and addresses are checked.

from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.core.pool cimport Pool, check_address, left_in_block, pool_at
from cybytepool.core.slices cimport (
    SliceReader, SliceWriter, write_if_room, write_vint, writer_advance, writer_room,
)
from cybytepool.runtime.machine cimport copy_short, likely
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, vint_encode, vint_size, zigzag


cdef enum:
    SPILL_STEP = 4096  # bytes written between looks for Ctrl-C

cdef int pool_reserve(Pool* pool, int64_t size) except -1 nogil
cdef int64_t pool_bytes_used(const Pool* pool) noexcept nogil
cdef int pool_next_buffer(Pool* pool) except -1 nogil
cdef int64_t pool_append(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil
cdef int64_t pool_append_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil
cdef int64_t pool_new_slice(Pool* pool, int64_t size) except -1 nogil
cdef int64_t pool_alloc_slice(Pool* pool, int64_t marker_address) except -1 nogil

cdef int64_t writer_start(Pool* pool, SliceWriter* writer) except -1 nogil
cdef int writer_open(const Pool* pool, SliceWriter* writer, int64_t address) except -1 nogil
cdef int reader_open(
    const Pool* pool, SliceReader* reader, int64_t start, int64_t end, int64_t first_size=*
) except -1 nogil
cdef int64_t reader_read(
    const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size
) except -1 nogil

cdef int read_across_blocks(
    const Pool* pool, int64_t address, uint8_t* out, int64_t size
) except -1 nogil

# spill_bytes, all or nothing; and the same for a stream whose addresses the user keeps.
cdef int64_t spill_whole(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil
cdef int64_t spill_in_ledger(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil


cdef inline int pool_read(
    const Pool* pool, int64_t address, uint8_t* out, int64_t size
) except -1 nogil:
    check_address(pool, address, size)
    if not likely(0 < size <= left_in_block(address)):
        return read_across_blocks(pool, address, out, size)
    copy_short(out, pool_at(pool, address), size)


cdef inline int writer_write(
    Pool* pool, SliceWriter* writer, const uint8_t* data, int64_t size
) except -1 nogil:
    if not write_if_room(pool, writer, data, size):
        writer.bits = spill_in_ledger(pool, writer[0], data, size)


cdef inline int writer_write_byte(Pool* pool, SliceWriter* writer, uint8_t byte) except -1 nogil:
    if likely(writer_room(writer[0]) != 0):
        writer_advance(pool, writer, 1)[0] = byte
    else:
        writer.bits = spill_in_ledger(pool, writer[0], &byte, 1)


cdef inline int writer_write_vint(Pool* pool, SliceWriter* writer, uint64_t value) except -1 nogil:
    cdef uint8_t[MAX_VINT_SIZE] encoded
    if likely(vint_size(value) <= writer_room(writer[0])):
        return write_vint(pool, writer, value)
    writer.bits = spill_in_ledger(pool, writer[0], encoded, vint_encode(value, encoded))
    return 0


cdef inline int writer_write_zint(Pool* pool, SliceWriter* writer, int64_t value) except -1 nogil:
    return writer_write_vint(pool, writer, zigzag(value))
