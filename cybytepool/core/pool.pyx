"""The pool's slow paths: taking blocks, giving them back, and copying across them."""

from libc.string cimport memmove, memset

from cybytepool.core.errors cimport Pacer, new_pacer, pace, pool_full_error
from cybytepool.core.memory cimport trimmed, with_capacity


cdef int pool_extend(Pool* pool, int64_t end, int64_t unzeroed=0) except -1 nogil:
    """Take blocks until they reach `end`: all of them, or none.

    The caller promises to fill those that lie wholly below `unzeroed`.
    """
    cdef int64_t needed = (end + BYTE_BLOCK_MASK) >> BYTE_BLOCK_SHIFT
    if needed <= pool.num_blocks:
        return 0
    if needed << BYTE_BLOCK_SHIFT > pool_limit(pool):
        pool_full_error(
            "the pool would need %lld bytes of blocks, and its limit is %lld",
            needed << BYTE_BLOCK_SHIFT, pool_limit(pool),
        )
    cdef PoolMark mark = pool_mark(pool)
    cdef Pacer pacer = new_pacer()
    cdef uint8_t* block
    pool.blocks = <uint8_t**>with_capacity(pool.blocks, &pool.capacity, needed, sizeof(block))
    try:
        while pool.num_blocks < needed:
            pace(&pacer, BYTE_BLOCK_SIZE)
            block = pool.source.take(
                pool.source.context, pool.num_blocks >= unzeroed >> BYTE_BLOCK_SHIFT
            )
            pool.blocks[pool.num_blocks] = block
            pool.num_blocks += 1
    finally:
        if pool.num_blocks < needed:
            pool_rewind(pool, mark)
    return 0


cdef int pool_rewind(Pool* pool, PoolMark mark) except -1 nogil:
    """Take back all that was handed out since `mark`, even if the allocator then raises."""
    cdef int64_t dirty_end = min(pool.position, mark.num_blocks << BYTE_BLOCK_SHIFT)
    cdef int64_t surplus = pool.num_blocks - mark.num_blocks
    if dirty_end > mark.position:
        memset(pool_at(pool, mark.position), 0, dirty_end - mark.position)
    pool.position = mark.position
    pool.num_blocks = mark.num_blocks
    if pool.append_end > mark.position:
        pool.append_end = 0
    try:
        if surplus:
            pool.source.give_back(pool.source.context, pool.blocks + mark.num_blocks, surplus)
    finally:
        pool.blocks = <uint8_t**>trimmed(
            pool.blocks, &pool.capacity, pool.num_blocks, sizeof(uint8_t*)
        )
    return 0


cdef int pool_next_buffer(Pool* pool) except -1 nogil:
    """Leave the rest of this block unused, and move to the start of a new one."""
    cdef int64_t start = pool.num_blocks << BYTE_BLOCK_SHIFT
    # Lucene takes the next block as soon as a raw append fills one. We wait until it is
    # needed, so that a cap can be used to the last byte. This is the block to leave.
    if 0 < pool.append_end == start:
        start += BYTE_BLOCK_SIZE
    pool_extend(pool, start + 1)
    pool.position = start
    return 0


cdef int64_t pool_append(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    """Copy `data` to the end of the pool, across blocks, and return its address."""
    cdef PoolMark mark = pool_mark(pool)
    cdef Pacer pacer = new_pacer()
    cdef int64_t run
    if size < 0:
        value_error("size is %lld; it cannot be negative", size)
    cdef int64_t end = mark.position + size
    pool_extend(pool, end, end)
    try:
        while pool.position < end:
            run = min(end - pool.position, left_in_block(pool.position))
            pace(&pacer, run)
            memmove(pool_at(pool, pool.position), data, run)
            data += run
            pool.position += run
    finally:
        if pool.position < end:
            pool_rewind(pool, mark)
    if size:
        pool.append_end = end
    return mark.position


cdef int64_t pool_append_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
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
    if size:
        memmove(stored, data, size)
    return address


cdef int pool_read(const Pool* pool, int64_t address, uint8_t* out, int64_t size) except -1 nogil:
    """Copy `size` bytes from `address`, across blocks."""
    cdef Pacer pacer = new_pacer()
    cdef int64_t run
    pool_check(pool, address, size)
    while size:
        run = min(size, left_in_block(address))
        pace(&pacer, run)
        memmove(out, pool_at(pool, address), run)
        out += run
        address += run
        size -= run
    return 0
