# The pool: blocks strung into one address space, and handed out from the front.
#
# Blocks never move. Every byte from `position` to `stop` is zero. A function that
# fails has changed nothing. None of them locks: see ByteBlockPool.acquire.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from cybytepool.core.abi cimport *  # no-cython-lint
from cybytepool.core.errors cimport index_error, value_error
from cybytepool.core.ledger cimport Entry, Ledger
from cybytepool.core.machine cimport copy_short, unlikely


cdef enum:
    BYTE_BLOCK_SHIFT = 15
    BYTE_BLOCK_SIZE = 32768
    BYTE_BLOCK_MASK = 32767
    MAX_TERM_LENGTH = 32766  # a block, less two bytes of length
    CHUNK_SIZE = 4096
    MAX_BLOCKS = 1114112     # 34 GiB: as far as a link reaches

cdef struct Pool:
    uint8_t** blocks     # pointers into the memoryviews that the owner holds
    int64_t position     # the first address not handed out
    int64_t stop         # the end of the last block in use
    int64_t num_ready    # blocks in the table: those in use, then spare ones
    int64_t capacity     # of `blocks`
    int64_t max_bytes    # the cap on blocks in use, or -1
    int64_t append_end   # where the last raw append ended: see pool_next_buffer
    uint64_t generation  # changes whenever the pool is emptied
    Ledger ledger
    bint has_raw_data    # whose addresses the user keeps
    bint is_foreign      # its allocator is the user's: blocks come one by one, and may be mapped
    bint is_unsettled    # it may have spare blocks to give back

    # Brings `num_ready` up to `needed`, and to `wanted` if it easily can. It takes the GIL.
    int (*supply)(void* owner, int64_t needed, int64_t wanted) except -1 nogil
    void* owner
    int64_t* front       # set in a thread's own copy of a pool: see take_chunk

cdef struct Span:  # borrowed bytes
    const uint8_t* data
    int64_t size

cdef int pool_reserve(Pool* pool, int64_t size) except -1 nogil
cdef int64_t pool_open_block(Pool* pool) except -1 nogil
cdef int64_t take_chunk(Pool* pool, int64_t size) noexcept nogil
cdef int pool_next_buffer(Pool* pool) except -1 nogil
cdef int64_t pool_append(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil
cdef int64_t pool_append_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil
cdef int pool_read(const Pool* pool, int64_t address, uint8_t* out, int64_t size) except -1 nogil
cdef void pool_empty(Pool* pool) noexcept nogil


cdef inline uint8_t* pool_at(const Pool* pool, int64_t address) noexcept nogil:
    """The byte at `address`, unchecked. The pointer is good to the end of its block."""
    return pool.blocks[address >> BYTE_BLOCK_SHIFT] + (address & BYTE_BLOCK_MASK)


cdef inline int64_t left_in_block(int64_t address) noexcept nogil:
    return BYTE_BLOCK_SIZE - (address & BYTE_BLOCK_MASK)


cdef inline int64_t pool_limit(const Pool* pool) noexcept nogil:
    """The most bytes of blocks that the pool may hold."""
    cdef int64_t limit = <int64_t>MAX_BLOCKS << BYTE_BLOCK_SHIFT
    return pool.max_bytes if 0 <= pool.max_bytes < limit else limit


cdef inline int64_t pool_num_blocks(const Pool* pool) noexcept nogil:
    return pool.stop >> BYTE_BLOCK_SHIFT


cdef inline int64_t pool_bytes_used(const Pool* pool) noexcept nogil:
    cdef int64_t table = pool_num_blocks(pool) * <int64_t>sizeof(uint8_t*)
    return pool.stop + table + pool.ledger.size * <int64_t>sizeof(Entry)


cdef inline int64_t pool_claim(Pool* pool, int64_t address, int64_t size) except -1 nogil:
    """Hand out `size` zero bytes of one block: at `address` if they fit, else in the next."""
    if unlikely(address + size > pool.stop):
        address = take_chunk(pool, size) if pool.front else pool_open_block(pool)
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


cdef inline int64_t store_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    """Store a length and then `data`, in one block, and return the length's address."""
    if not 0 <= size <= MAX_TERM_LENGTH:
        value_error("the term has %lld bytes; the limit is %lld", size, MAX_TERM_LENGTH)
    # Like Lucene, ask for two bytes of length even where one will do.
    cdef int64_t address = pool_claim(pool, pool.position, size + 2)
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
