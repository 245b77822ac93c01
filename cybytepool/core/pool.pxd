# Lucene's ByteBlockPool: blocks strung into one address space, and handed out from the front.
#
# Blocks never move. Every byte from `position` to `stop` is zero.

from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.runtime.errors cimport index_error, value_error
from cybytepool.runtime.machine cimport Span, copy_short, load_whole, unlikely


cdef enum:
    BYTE_BLOCK_SHIFT = 15
    BYTE_BLOCK_SIZE = 32768
    BYTE_BLOCK_MASK = 32767
    MAX_TERM_LENGTH = 32766  # a block, less two bytes of length

cdef struct Pool:
    uint8_t** blocks     # buffers: each block's first byte
    int64_t position     # byteOffset + byteUpto: the first address not handed out
    int64_t stop         # the end of the last block in use
    int64_t append_end   # where the last append ended: see next_buffer
    uint64_t generation  # changes whenever the pool is emptied

    # allocator.getByteBlock: adds a block, moves `stop` to its end, and returns its address. It is
    # zeroed, unless the `size` bytes that are wanted there are all of it.
    int64_t (*take_block)(Pool* pool, int64_t size) except -1 nogil
    void* owner


cdef inline uint8_t* pool_at(const Pool* pool, int64_t address) noexcept nogil:
    """The byte at `address`, unchecked. The pointer is good to the end of its block."""
    return pool.blocks[address >> BYTE_BLOCK_SHIFT] + (address & BYTE_BLOCK_MASK)


cdef inline int64_t pool_end(const Pool* pool) noexcept nogil:
    """`position`, for a reader: it may rise meanwhile."""
    return load_whole(&pool.position)


cdef inline int64_t left_in_block(int64_t address) noexcept nogil:
    return BYTE_BLOCK_SIZE - (address & BYTE_BLOCK_MASK)


cdef inline int64_t claim(Pool* pool, int64_t address, int64_t size) except -1 nogil:
    """Hand out `size` bytes of one block: at `address` if they fit, else in the next."""
    if unlikely(address + size > pool.stop):
        address = pool.take_block(pool, size)
    pool.position = address + size
    return address


cdef inline int next_buffer(Pool* pool) except -1 nogil:
    # Lucene takes the next block as soon as an append fills one. We wait until it is needed,
    # so that a cap can be used to the last byte. That is then the block to leave.
    if 0 < pool.append_end == pool.stop:
        pool.take_block(pool, 0)
    pool.position = pool.take_block(pool, 0)


cdef inline int check_address(const Pool* pool, int64_t address, int64_t size) except -1 nogil:
    """Raise IndexError unless these bytes have been handed out."""
    if unlikely((address | size) < 0 or size > pool_end(pool) - address):
        index_error(
            "%lld byte(s) at address %lld are outside the pool, which ends at %lld",
            size, address, pool_end(pool),
        )


# Raw bytes, which run on from one block to the next

cdef inline int append_in_block(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    """One turn of append's loop: at least one byte, and at most left_in_block(pool.position)."""
    cdef int64_t address = claim(pool, pool.position, size)
    pool.append_end = pool.position
    copy_short(pool_at(pool, address), data, size)


cdef inline void copy_out(
    const Pool* pool, int64_t address, uint8_t* out, int64_t size
) noexcept nogil:
    """readBytes, unchecked."""
    cdef int64_t count
    while size:
        count = min(size, left_in_block(address))
        copy_short(out, pool_at(pool, address), count)
        out += count
        address += count
        size -= count


cdef inline int pool_read_byte(const Pool* pool, int64_t address) except -1 nogil:
    check_address(pool, address, 1)
    return pool_at(pool, address)[0]


# Terms: a length of one or two bytes, and then the term, in one block

cdef inline int64_t store_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    """As BytesRefHash.add does. Return the length's address."""
    if not 0 <= size <= MAX_TERM_LENGTH:
        value_error("the term has %lld bytes; the limit is %lld", size, MAX_TERM_LENGTH)
    cdef int64_t address = claim(pool, pool.position, size + 2)
    cdef uint8_t* stored = pool_at(pool, address)
    if size < 0x80:
        stored[0] = <uint8_t>size
        stored += 1
        pool.position -= 1
    else:
        stored[0] = <uint8_t>(size | 0x80)
        stored[1] = <uint8_t>(size >> 7)
        stored += 2
    copy_short(stored, data, size)
    return address


cdef inline int pool_term(const Pool* pool, int64_t address, Span* term) except -1 nogil:
    """setBytesRef: point `term` at the term whose length is stored at `address`."""
    check_address(pool, address, 1)
    cdef const uint8_t* stored = pool_at(pool, address)
    cdef int64_t available = min(left_in_block(address), pool_end(pool) - address)
    cdef int64_t size = stored[0]
    cdef int64_t prefix = 1
    if unlikely(size >= 0x80 and available > 1):
        size = (size & 0x7F) | (<int64_t>stored[1] << 7)
        prefix = 2
    if unlikely(prefix + size > available):
        value_error(
            "no term at address %lld: one of %lld bytes would not fit in the %lld there",
            address, size, available,
        )
    term[0] = Span(stored + prefix, size)
