# The pool: blocks strung into one address space, and handed out from the front.
#
# Blocks never move. Every byte from `position` on is zero. A function that
# fails has changed nothing. None of them locks: see ByteBlockPool.acquire.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from cybytepool.core.errors cimport index_error, value_error
from cybytepool.core.machine cimport unlikely

# Every module that cimports the pool looks this name up as it loads, so one built for
# other declarations gets an ImportError. Raise the number with any change to a .pxd.
cdef int cybytepool_abi_1

cdef enum:
    BYTE_BLOCK_SHIFT = 15
    BYTE_BLOCK_SIZE = 1 << BYTE_BLOCK_SHIFT
    BYTE_BLOCK_MASK = BYTE_BLOCK_SIZE - 1
    MAX_TERM_LENGTH = BYTE_BLOCK_SIZE - 2
    MAX_BLOCKS = 34 << (30 - BYTE_BLOCK_SHIFT)  # 34 GiB: as far as a link reaches

cdef struct BlockSource:
    void* context
    uint8_t* (*take)(void* context, bint zeroed) except NULL nogil
    int (*give_back)(void* context, uint8_t** newest, int64_t count) except -1 nogil

cdef struct Pool:
    uint8_t** blocks
    int64_t position    # the first address not handed out
    int64_t num_blocks
    int64_t capacity    # of `blocks`
    int64_t max_bytes   # the cap on blocks, or -1
    int64_t append_end  # where the last raw append ended: see pool_next_buffer
    BlockSource source

cdef struct PoolMark:   # a moment that the pool can be rewound to
    int64_t position
    int64_t num_blocks

cdef struct Span:       # borrowed bytes
    const uint8_t* data
    int64_t size

cdef int pool_extend(Pool* pool, int64_t end, int64_t unzeroed=*) except -1 nogil
cdef int pool_rewind(Pool* pool, PoolMark mark) except -1 nogil
cdef int pool_next_buffer(Pool* pool) except -1 nogil
cdef int64_t pool_append(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil
cdef int64_t pool_append_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil
cdef int pool_read(const Pool* pool, int64_t address, uint8_t* out, int64_t size) except -1 nogil


cdef inline uint8_t* pool_at(const Pool* pool, int64_t address) noexcept nogil:
    """The byte at `address`, unchecked. The pointer is good to the end of its block."""
    return pool.blocks[address >> BYTE_BLOCK_SHIFT] + (address & BYTE_BLOCK_MASK)


cdef inline int64_t left_in_block(int64_t address) noexcept nogil:
    return BYTE_BLOCK_SIZE - (address & BYTE_BLOCK_MASK)


cdef inline int64_t pool_limit(const Pool* pool) noexcept nogil:
    """The most bytes of blocks that the pool may hold."""
    cdef int64_t limit = <int64_t>MAX_BLOCKS << BYTE_BLOCK_SHIFT
    return pool.max_bytes if 0 <= pool.max_bytes < limit else limit


cdef inline int64_t pool_bytes_used(const Pool* pool) noexcept nogil:
    return (pool.num_blocks << BYTE_BLOCK_SHIFT) + pool.capacity * <int64_t>sizeof(uint8_t*)


cdef inline PoolMark pool_mark(const Pool* pool) noexcept nogil:
    return PoolMark(pool.position, pool.num_blocks)


cdef inline int64_t pool_claim(Pool* pool, int64_t address, int64_t size) except -1 nogil:
    """Hand out `size` zero bytes of one block: at `address` if they fit, else in the next."""
    if unlikely(size > left_in_block(address)):
        address += left_in_block(address)
    if unlikely(address + size > pool.num_blocks << BYTE_BLOCK_SHIFT):
        pool_extend(pool, address + size)
    pool.position = address + size
    return address


cdef inline int pool_check(const Pool* pool, int64_t address, int64_t size) except -1 nogil:
    """Raise IndexError unless these bytes have been handed out."""
    if unlikely((address | size) < 0 or size > pool.position - address):
        index_error(
            "%lld byte(s) at address %lld are outside the pool, which ends at %lld",
            size, address, pool.position,
        )
    return 0


cdef inline int pool_read_byte(const Pool* pool, int64_t address) except -1 nogil:
    pool_check(pool, address, 1)
    return pool_at(pool, address)[0]


cdef inline int pool_term(const Pool* pool, int64_t address, Span* term) except -1 nogil:
    """Point `term` at the term whose length is stored at `address`."""
    pool_check(pool, address, 1)
    cdef const uint8_t* stored = pool_at(pool, address)
    cdef int64_t available = min(left_in_block(address), pool.position - address)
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
    return 0
