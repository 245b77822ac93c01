"""The pool's slow paths: beginning blocks, and copying across them."""

from libc.string cimport memcmp, memmove, memset

from cybytepool.core.errors cimport pool_full_error
from cybytepool.core.machine cimport atomic_load, atomic_replace
from cybytepool.core.memory cimport deallocate
from cybytepool.core.pacing cimport Pacer, new_pacer, pace


cdef inline int64_t blocks_below(int64_t address) noexcept nogil:
    return (address + BYTE_BLOCK_MASK) >> BYTE_BLOCK_SHIFT


cdef int pool_reserve(Pool* pool, int64_t size) except -1 nogil:
    """Hint that about `size` more bytes are coming, so that their blocks are fetched at once."""
    size = min(size, (pool_limit(pool) & ~<int64_t>BYTE_BLOCK_MASK) - pool.position)
    if size > 0 and blocks_below(pool.position + size) > pool.num_ready and not pool.is_foreign:
        pool.supply(pool.owner, 0, blocks_below(pool.position + size))
    return 0


cdef int pool_make_ready(Pool* pool, int64_t end) except -1 nogil:
    """See that there are blocks up to `end`, so that claims up to there cannot fail."""
    cdef int64_t needed = blocks_below(end)
    if end > pool.stop and needed << BYTE_BLOCK_SHIFT > pool_limit(pool):
        pool_full_error(
            "the pool would need %lld bytes of blocks, and its limit is %lld",
            needed << BYTE_BLOCK_SHIFT, pool_limit(pool),
        )
    if needed > pool.num_ready:
        pool.supply(pool.owner, needed, needed)
    return 0


cdef void zero_block(const Pool* pool, int64_t address) noexcept nogil:
    cdef uint8_t* block = pool_at(pool, address)
    # Looking first leaves the untouched pages of a mapping untouched.
    if not pool.is_foreign or block[0] or memcmp(block, block + 1, BYTE_BLOCK_SIZE - 1):
        memset(block, 0, BYTE_BLOCK_SIZE)


cdef int64_t pool_open_block(Pool* pool) except -1 nogil:
    """Move to the start of a new block, and return its address."""
    pool_make_ready(pool, pool.stop + 1)
    zero_block(pool, pool.stop)
    pool.position = pool.stop
    pool.stop += BYTE_BLOCK_SIZE
    return pool.position


cdef int64_t take_chunk(Pool* pool, int64_t size) noexcept nogil:
    """Threads that write at once each have a copy of the pool, whose room is one chunk.

    They claim chunks from a shared front, so addresses still rise along a chain. The blocks
    have been made ready, but not zeroed.
    """
    cdef int64_t front, start, stop
    while True:
        front = atomic_load(pool.front)
        start = front if size <= left_in_block(front) else front + left_in_block(front)
        stop = start + min(<int64_t>CHUNK_SIZE, left_in_block(start))
        if atomic_replace(pool.front, front, stop):
            break
    memset(pool_at(pool, front), 0, start - front)
    memset(pool_at(pool, start), 0, stop - start)
    pool.stop = stop
    return start


cdef int pool_next_buffer(Pool* pool) except -1 nogil:
    """Leave the rest of this block unused, and move to the start of a new one."""
    # Lucene takes the next block as soon as a raw append fills one. We wait until it is
    # needed, so that a cap can be used to the last byte. That is then the block to leave.
    if 0 < pool.append_end == pool.stop:
        pool_make_ready(pool, pool.stop + BYTE_BLOCK_SIZE + 1)
        pool_open_block(pool)
    pool_open_block(pool)
    return 0


cdef int fill_spare_blocks(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    """Copy `data` past `stop`. Nothing is handed out, so a failure leaves nothing to undo."""
    cdef Pacer pacer = new_pacer()
    cdef int64_t done = 0
    cdef int64_t run
    pool_make_ready(pool, pool.stop + size)
    while done < size:
        run = min(size - done, <int64_t>BYTE_BLOCK_SIZE)
        pace(&pacer, run)
        if run < BYTE_BLOCK_SIZE:
            zero_block(pool, pool.stop + done)
        memmove(pool_at(pool, pool.stop + done), data + done, run)
        done += run
    return 0


cdef int64_t pool_append(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    """Copy `data` to the end of the pool, across blocks, and return its address."""
    cdef int64_t address = pool.position
    cdef int64_t fits = min(size, pool.stop - address)
    if size < 0:
        value_error("size is %lld; it cannot be negative", size)
    if size > fits:
        fill_spare_blocks(pool, data + fits, size - fits)
        pool.stop = blocks_below(address + size) << BYTE_BLOCK_SHIFT
    if fits:
        copy_short(pool_at(pool, address), data, fits)
    if size:
        pool.position = pool.append_end = address + size
        pool.has_raw_data = True
    return address


cdef int64_t pool_append_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    cdef int64_t address = store_term(pool, data, size)
    pool.has_raw_data = True
    return address


cdef void pool_empty(Pool* pool) noexcept nogil:
    """Take back all that was handed out. Every block is then spare."""
    pool.position = pool.stop = pool.append_end = 0
    pool.has_raw_data = False
    pool.is_unsettled = True
    pool.generation += 1
    deallocate(pool.ledger.entries)
    pool.ledger = Ledger(NULL, 0, 0, 0)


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
