"""Slabs: one or more blocks that lie together, held as a typed memoryview."""

cimport cython

from cybytepool._args cimport as_writable
from cybytepool._results cimport HeapMemory
from cybytepool.core.memory cimport allocate
from cybytepool.core.pool cimport BYTE_BLOCK_SHIFT, BYTE_BLOCK_SIZE, Span

# Where each block from a user's allocator begins, in any pool. The key is that address in
# whole blocks, which only blocks that overlap can share.
cdef dict borrowed = {}


@cython.final
@cython.no_gc
cdef class Slab:
    """The collector cannot see inside it, so it is never emptied before its pool has gone."""

    def __dealloc__(self):
        if self.given is not None:
            borrowed.pop(<size_t>&self.view[0] >> BYTE_BLOCK_SHIFT, None)
            with cython.critical_section(borrowed):
                if not borrowed:
                    borrowed.clear()  # or it would keep its table


cdef Slab new_slab(int64_t num_blocks):
    """It is not zeroed, so the system provides no page until it is used."""
    cdef HeapMemory memory = HeapMemory.__new__(HeapMemory)
    cdef Slab slab = Slab.__new__(Slab)
    memory.data = allocate(num_blocks, BYTE_BLOCK_SIZE)
    memory.size = num_blocks * BYTE_BLOCK_SIZE
    slab.view = memory
    slab.num_blocks = num_blocks
    return slab


cdef Slab borrow_slab(object block):
    """Check a block that a user's allocator gave."""
    cdef Span span
    cdef Slab slab = Slab.__new__(Slab)
    view = as_writable(block, &span)
    if span.size != BYTE_BLOCK_SIZE:
        raise ValueError(f"it has {span.size} bytes, not {<int>BYTE_BLOCK_SIZE}")
    slab.view = view.cast("B")
    slab.num_blocks = 1

    start = <object><size_t>span.data
    key = start >> BYTE_BLOCK_SHIFT
    with cython.critical_section(borrowed):
        for near in key - 1, key, key + 1:
            if near in borrowed and abs(borrowed[near] - start) < BYTE_BLOCK_SIZE:
                raise ValueError("it overlaps a block that is in use")
        borrowed[key] = start
    slab.given = block
    return slab
