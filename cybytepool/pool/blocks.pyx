"""A pool's memory: the slabs that it holds, and its dealings with its allocator."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memcpy, memset

from cybytepool.core.allocator cimport (
    DirectAllocator, HeapAllocator, RecyclingAllocator, Slab, slab_of,
)
from cybytepool.core.pool cimport BYTE_BLOCK_MASK, BYTE_BLOCK_SIZE, pool_at
from cybytepool.runtime.arguments cimport as_writable
from cybytepool.runtime.errors cimport pool_full_error
from cybytepool.runtime.interpreter cimport Call, leave_call, resume_call
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport (
    Memory, allocate, deallocate, grow_array, new_memory, return_to_system, trimmed,
)
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.runtime.system cimport atomic_add, atomic_replace

import os
import weakref


cdef enum:
    LARGEST_SLAB = 1024  # blocks, 32 MiB: the most that a failed call can leave touched and unused
    DOUBLING_SLAB = 128  # up to this size slabs double, as the heap keeps small ones once freed
    MOST_UNASKED = 2048  # blocks taken at a time beyond those wanted

# Where each block from a user's allocator begins, in any pool. The key is that address in
# whole blocks, which only blocks that overlap can share.
cdef dict on_loan = {}
cdef long num_forks = 0


def note_fork() -> None:
    global num_forks
    num_forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=note_fork)


@cython.no_gc
cdef class Blocks:
    """The collector cannot see inside it, so the blocks last exactly as long as the pool."""

    def __cinit__(self):
        self.pool.take_block = take_block
        self.pool.owner = <void*>self
        self.slabs = []
        self.lock = Lock()

    def __dealloc__(self):
        cdef int64_t i
        for i in range(self.num_ready - self.num_bare, self.num_ready):
            deallocate(self.pool.blocks[i])
        deallocate(self.pool.blocks)

    cdef int use_allocator(self, object allocator) except -1:
        self.watch = weakref.ref(allocator)
        self.allocator = <PyObject*>allocator
        self.num_forks = num_forks
        self.is_foreign = type(allocator) not in (DirectAllocator, RecyclingAllocator)

    cdef void empty(self) noexcept:
        """Take back all that was handed out. Every block is then spare."""
        self.pool.position = self.pool.stop = self.pool.append_end = 0
        self.pool.generation += 1
        self.has_raw_data = False
        self.is_unsettled = True
        deallocate(self.ledger.entries)
        self.ledger = Ledger(NULL, 0, 0, 0)

    cdef int settle(self) except -1:
        """Give back the slabs that are not begun, even if the allocator raises."""
        adopt_bare_blocks(self)
        cdef Pool* pool = &self.pool
        cdef Py_ssize_t kept = len(self.slabs)
        cdef int64_t num_ready = self.num_ready
        cdef int64_t num_needed = blocks_in(pool.stop)
        cdef Py_ssize_t i
        while kept and num_ready - (<Slab>self.slabs[kept - 1]).num_blocks >= num_needed:
            kept -= 1
            num_ready -= (<Slab>self.slabs[kept]).num_blocks
        for i in range(self.num_slabs_settled, kept):
            (<Slab>self.slabs[i]).was_used = True
        cdef int64_t num_freed = self.num_settled - num_ready
        spare = self.slabs[kept:]
        del self.slabs[kept:]
        self.num_ready = self.num_settled = num_ready
        cdef int64_t size = table_size(pool, num_ready)
        pool.blocks = <uint8_t**>trimmed(pool.blocks, &self.capacity, size, sizeof(uint8_t*))
        self.is_unsettled = False
        self.num_slabs_settled = kept
        if spare and self.watch() is not None and not self.is_inherited():
            give_back(self, spare)
        del spare
        return_to_system(max(num_freed, 0) << BYTE_BLOCK_SHIFT)

    cdef bint is_inherited(self) noexcept:
        """Whether a parent process may be using this very memory."""
        return self.is_foreign and self.num_forks != num_forks

    cdef int copy_after_fork(self, object allocator) except -1:
        """Move to memory of our own. The old blocks stay, for the views and readers in them."""
        cdef int64_t count = blocks_in(self.pool.stop)
        cdef list slabs = [slab_of(new_memory(self.pool.stop))] if count else []
        cdef uint8_t* block
        cdef int64_t i
        self.inherited = self.slabs, <object>self.allocator
        self.use_allocator(allocator)
        self.slabs = slabs
        self.num_ready = count
        self.num_settled = self.num_slabs_settled = 0
        for i in range(count):
            block = (<Slab>slabs[0]).data + (i << BYTE_BLOCK_SHIFT)
            self.pool.blocks[i] = <uint8_t*>memcpy(block, self.pool.blocks[i], BYTE_BLOCK_SIZE)


cdef inline int64_t blocks_in(int64_t size) noexcept nogil:
    return (size + BYTE_BLOCK_MASK) >> BYTE_BLOCK_SHIFT


cdef bint is_zero(const uint8_t* block) noexcept nogil:
    return block[0] == 0 and memcmp(block, block + 1, BYTE_BLOCK_SIZE - 1) == 0


cdef int64_t take_block(Pool* pool, int64_t size) except -1 nogil:
    make_ready(pool, pool.stop + 1, 0)
    cdef uint8_t* block = pool_at(pool, pool.stop)
    # Looking first leaves the untouched pages of a mapping untouched.
    if size < BYTE_BLOCK_SIZE and not ((<Blocks>pool.owner).is_foreign and is_zero(block)):
        memset(block, 0, BYTE_BLOCK_SIZE)
    pool.stop += BYTE_BLOCK_SIZE
    return pool.stop - BYTE_BLOCK_SIZE


cdef inline int64_t table_size(const Pool* pool, int64_t num_blocks) noexcept nogil:
    """Twice the need, as slabs are taken ahead, and a writer may drain before it asks again."""
    return 2 * (num_blocks + blocks_in(load_whole(&(<Blocks>pool.owner).reserved)))


cdef int enlarge_table(Pool* pool, int64_t address) except -1 nogil:
    cdef int64_t size = table_size(pool, blocks_in(address))
    if size > (<Blocks>pool.owner).capacity:
        grow_array(&pool.blocks, &(<Blocks>pool.owner).capacity, size, sizeof(uint8_t*))


cdef int make_ready(Pool* pool, int64_t needed, int64_t wanted) except -1 nogil:
    cdef int64_t limit = pool_limit(pool)
    cdef int64_t size = blocks_in(needed) << BYTE_BLOCK_SHIFT
    if (<Blocks>pool.owner).max_bytes < 0:
        size += load_whole(&(<Blocks>pool.owner).reserved)
    if needed > pool.stop and size > limit:
        pool_full_error(
            "the pool would need %lld bytes of blocks, and its limit is %lld", size, limit
        )
    wanted = max(needed, 0 if (<Blocks>pool.owner).is_foreign else min(wanted, limit))
    enlarge_table(pool, wanted)
    return take_memory(pool, needed, wanted)


cdef int take_memory(const Pool* pool, int64_t needed, int64_t wanted) except -1 nogil:
    if blocks_in(wanted) > (<Blocks>pool.owner).num_ready:
        atomic_replace(&(<Blocks>pool.owner).is_unsettled, False, True)
        with gil:
            if (<Blocks>pool.owner).is_foreign:
                take_blocks(<Blocks>pool.owner, blocks_in(needed))
            else:
                take_slabs(<Blocks>pool.owner, blocks_in(needed), blocks_in(wanted))


cdef int take_bare_block(const Pool* pool, int64_t address) except -1 nogil:
    cdef int64_t index = address >> BYTE_BLOCK_SHIFT
    if index == (<Blocks>pool.owner).num_ready:
        atomic_replace(&(<Blocks>pool.owner).is_unsettled, False, True)
        pool.blocks[index] = <uint8_t*>allocate(BYTE_BLOCK_SIZE, 1)
        (<Blocks>pool.owner).num_ready = index + 1
        atomic_add(&(<Blocks>pool.owner).num_bare, 1)


cdef int adopt_bare_blocks(Blocks blocks) except -1:
    cdef Slab slab
    while blocks.num_bare:
        slab = Slab.__new__(Slab)
        slab.data, slab.num_blocks = blocks.pool.blocks[blocks.num_ready - blocks.num_bare], 1
        slab.loan = Memory.__new__(Memory)
        blocks.slabs.append(slab)
        (<Memory>slab.loan).data = slab.data  # only now, or a failure would free it
        blocks.num_bare -= 1


cdef int take_slabs(Blocks blocks, int64_t needed, int64_t wanted) except -1:
    """Take up to half as much again, so that the GIL is needed rarely."""
    adopt_bare_blocks(blocks)
    cdef HeapAllocator allocator = <HeapAllocator>blocks.allocator
    cdef int64_t most = min(pool_limit(&blocks.pool) >> BYTE_BLOCK_SHIFT, blocks.capacity)
    cdef int64_t ready = blocks.num_ready
    cdef int64_t count = min((ready - blocks.num_settled) >> 1, <int64_t>MOST_UNASKED)
    wanted = min(most, max(wanted, ready + count))
    try:
        while ready < wanted:
            count = max(wanted - ready, ready >> 4, min(ready, <int64_t>DOUBLING_SLAB))
            count = min(count, most - ready, <int64_t>LARGEST_SLAB)
            ready = add_slab(blocks, allocator.next_slab(ready, count))
    except MemoryError:
        pass  # there may still be enough for what is needed
    while ready < needed:
        count = min(needed - ready, <int64_t>LARGEST_SLAB)
        ready = add_slab(blocks, allocator.next_slab(ready, count))


cdef int64_t add_slab(Blocks blocks, Slab slab) except -1:
    """Return how many blocks are then ready."""
    cdef int64_t i
    blocks.slabs.append(slab)
    for i in range(slab.num_blocks):
        blocks.pool.blocks[blocks.num_ready + i] = slab.data + (i << BYTE_BLOCK_SHIFT)
    blocks.num_ready += slab.num_blocks
    return blocks.num_ready


cdef int give_back(Blocks blocks, list slabs) except -1:
    if not blocks.is_foreign:
        return (<HeapAllocator>blocks.allocator).take_back(slabs)
    given = [(<Loan>(<Slab>slab).loan).block for slab in slabs]
    cdef Call call = leave_call()
    try:
        slabs.clear()  # first, so that recycle() can close what they view
        (<object>blocks.allocator).recycle(given)
        return 0
    finally:
        given = None
        resume_call(call)


# A user's allocator

@cython.final
@cython.internal
@cython.no_gc
cdef class Loan:
    cdef object block  # what get_block() returned
    cdef object key    # in on_loan

    def __dealloc__(self):
        with cython.critical_section(on_loan):
            on_loan.pop(self.key, None)
            if not on_loan:
                on_loan.clear()  # or it would keep its table


cdef Slab borrow_slab(object allocator):
    block = allocator.get_block()
    try:
        return slab_on_loan(block)
    except (TypeError, ValueError) as error:
        name = type(allocator).__name__
        raise ValueError(f"{name}.get_block() gave an unusable block: {error}") from None


cdef Slab slab_on_loan(object block):
    cdef Span span
    cdef Loan loan = Loan.__new__(Loan)
    as_writable(block, &span)  # for its errors
    view = memoryview(block).cast("B")
    if len(view) != BYTE_BLOCK_SIZE:
        raise ValueError(f"it has {len(view)} bytes, not {<int>BYTE_BLOCK_SIZE}")
    cdef Slab slab = slab_of(view)
    start = <object><size_t>slab.data
    key = start >> BYTE_BLOCK_SHIFT
    with cython.critical_section(on_loan):
        for near in key - 1, key, key + 1:
            if near in on_loan and abs(on_loan[near] - start) < BYTE_BLOCK_SIZE:
                raise ValueError("it overlaps a block that is in use")
        on_loan[key] = start
    loan.block, loan.key, slab.loan = block, key, loan
    return slab


cdef int take_blocks(Blocks blocks, int64_t needed) except -1:
    cdef Steps step = in_steps(blocks.num_ready, needed, 1)
    cdef Call call = leave_call()
    try:
        while next_step(&step):
            add_slab(blocks, borrow_slab(<object>blocks.allocator))
    finally:
        resume_call(call)
