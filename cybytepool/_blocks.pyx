"""A pool's memory: the slabs that it holds, and its dealings with its allocator."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from cybytepool._allocator cimport DirectAllocator, HeapAllocator, RecyclingAllocator
from cybytepool._slab cimport Slab, borrow_slab, new_slab
from cybytepool.core.interpreter cimport stop_if_left_behind
from cybytepool.core.memory cimport return_to_system, trimmed, with_capacity
from cybytepool.core.pacing cimport OBJECT_WORK, Pacer, new_pacer, pace_with_gil
from cybytepool.core.pool cimport BYTE_BLOCK_SHIFT, BYTE_BLOCK_SIZE, pool_limit, pool_num_blocks

import os
import weakref


cdef enum:
    LARGEST_SLAB = 1024  # blocks, 32 MiB: the most that a failed call can leave touched and unused
    MOST_UNASKED = 8192  # blocks taken at a time beyond those wanted

cdef long num_forks = 0


def note_fork() -> None:
    global num_forks
    num_forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=note_fork)


@cython.final
@cython.no_gc
cdef class Blocks:
    """The collector cannot see inside it, so the blocks last exactly as long as the pool."""

    cdef int settle(self) except -1:
        """Give back the slabs that the pool has not begun, even if the allocator then raises."""
        cdef Pool* pool = self.pool
        cdef Py_ssize_t kept = len(self.slabs)
        cdef int64_t num_ready = pool.num_ready
        cdef Py_ssize_t i
        while kept and num_ready - (<Slab>self.slabs[kept - 1]).num_blocks >= pool_num_blocks(pool):
            kept -= 1
            num_ready -= (<Slab>self.slabs[kept]).num_blocks
        for i in range(self.num_slabs_settled, kept):
            (<Slab>self.slabs[i]).was_used = True
        cdef int64_t num_freed = self.num_settled - num_ready
        spare = self.slabs[kept:]
        del self.slabs[kept:]
        pool.num_ready = self.num_settled = num_ready
        pool.blocks = <uint8_t**>trimmed(pool.blocks, &pool.capacity, num_ready, sizeof(uint8_t*))
        pool.is_unsettled = False
        self.num_slabs_settled = kept
        if spare and self.watch() is not None and not self.is_inherited():
            give_back(self, spare)
        del spare
        return_to_system(max(num_freed, 0) << BYTE_BLOCK_SHIFT)
        return 0

    cdef bint is_inherited(self) noexcept:
        """Whether a parent process may be using this very memory."""
        return self.pool.is_foreign and self.num_forks != num_forks


cdef Blocks new_blocks(Pool* pool, object allocator):
    """Connect a pool to an allocator. Both it and the object returned must outlive the pool."""
    cdef Blocks blocks = Blocks.__new__(Blocks)
    blocks.pool = pool
    blocks.slabs = []
    blocks.allocator = <PyObject*>allocator
    blocks.watch = weakref.ref(allocator)
    blocks.num_forks = num_forks
    pool.is_foreign = type(allocator) not in (DirectAllocator, RecyclingAllocator)
    pool.supply = supply
    pool.owner = <void*>blocks
    return blocks


cdef Blocks copy_blocks(Blocks inherited, object allocator):
    """Move a pool to memory of its own. The old blocks stay, for the views and readers in them."""
    cdef Pool* pool = inherited.pool
    cdef int64_t count = pool_num_blocks(pool)
    cdef uint8_t* block
    cdef int64_t i
    cdef list slabs = [new_slab(count)] if count else []
    cdef Blocks blocks = new_blocks(pool, allocator)
    blocks.slabs = slabs
    blocks.inherited = inherited
    pool.num_ready = count
    for i in range(count):
        block = &(<Slab>slabs[0]).view[i << BYTE_BLOCK_SHIFT]
        pool.blocks[i] = <uint8_t*>memcpy(block, pool.blocks[i], BYTE_BLOCK_SIZE)
    return blocks


cdef int give_back(Blocks blocks, list slabs) except -1:
    if not blocks.pool.is_foreign:
        return (<HeapAllocator>blocks.allocator).take_back(slabs)
    given = [(<Slab>slab).given for slab in slabs]
    slabs.clear()  # first, so that recycle() can close what they view
    (<object>blocks.allocator).recycle(given)
    return 0


cdef int supply(void* owner, int64_t needed, int64_t wanted) except -1 nogil:
    stop_if_left_behind()
    with gil:
        (<Blocks>owner).pool.is_unsettled = True
        if (<Blocks>owner).pool.is_foreign:
            take_blocks(<Blocks>owner, needed)
        else:
            take_slabs(<Blocks>owner, needed, wanted)
    return 0


cdef int take_blocks(Blocks blocks, int64_t needed) except -1:
    cdef Pacer pacer = new_pacer()
    cdef Pool* pool = blocks.pool
    allocator = <object>blocks.allocator
    # First, or a block could be taken that the allocator never got back.
    pool.blocks = <uint8_t**>with_capacity(pool.blocks, &pool.capacity, needed, sizeof(uint8_t*))
    while pool.num_ready < needed:
        pace_with_gil(&pacer, OBJECT_WORK)
        block = allocator.get_block()
        try:
            slab = borrow_slab(block)
        except (TypeError, ValueError) as error:
            name = type(allocator).__name__
            raise ValueError(f"{name}.get_block() gave an unusable block: {error}") from None
        add_slab(blocks, slab)
    return 0


cdef int take_slabs(Blocks blocks, int64_t needed, int64_t wanted) except -1:
    """Take more than is needed, so that the GIL is needed rarely."""
    cdef HeapAllocator allocator = <HeapAllocator>blocks.allocator
    cdef Pool* pool = blocks.pool
    cdef int64_t most = pool_limit(pool) >> BYTE_BLOCK_SHIFT
    cdef int64_t taken = pool.num_ready - blocks.num_settled
    cdef int64_t count
    wanted = min(most, max(wanted, pool.num_ready + min(taken, <int64_t>MOST_UNASKED)))
    try:
        while pool.num_ready < wanted:
            count = min(max(wanted - pool.num_ready, pool.num_ready), most - pool.num_ready)
            add_slab(blocks, allocator.next_slab(pool.num_ready, min(count, <int64_t>LARGEST_SLAB)))
    except MemoryError:
        pass  # there may still be enough for what is needed
    while pool.num_ready < needed:
        count = min(needed - pool.num_ready, <int64_t>LARGEST_SLAB)
        add_slab(blocks, allocator.next_slab(pool.num_ready, count))
    return 0


cdef int add_slab(Blocks blocks, Slab slab) except -1:
    cdef Pool* pool = blocks.pool
    cdef int64_t i
    pool.blocks = <uint8_t**>with_capacity(
        pool.blocks, &pool.capacity, pool.num_ready + slab.num_blocks, sizeof(uint8_t*)
    )
    blocks.slabs.append(slab)
    for i in range(slab.num_blocks):
        pool.blocks[pool.num_ready + i] = &slab.view[i << BYTE_BLOCK_SHIFT]
    pool.num_ready += slab.num_blocks
    return 0
