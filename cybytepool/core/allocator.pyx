"""Lucene's allocators. A pool asks the built-in ones for slabs, and any other for single blocks."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.string cimport memset

from cybytepool.core.pool cimport BYTE_BLOCK_SHIFT, BYTE_BLOCK_SIZE
from cybytepool.runtime.arguments cimport as_size
from cybytepool.runtime.memory cimport new_memory, return_to_system

import weakref


@cython.no_gc
cdef class Slab:
    """One or more blocks that lie together. The collector cannot see inside it, and so cannot
    empty it before its pool has gone.
    """


@cython.final
@cython.internal
@cython.no_gc
cdef class ViewSlab(Slab):
    cdef uint8_t[::1] view  # keeps the memory alive, and its owner from resizing it


cdef Slab slab_of(object buffer):
    cdef ViewSlab slab = ViewSlab.__new__(ViewSlab)
    slab.view = buffer
    slab.data = &slab.view[0]
    slab.num_blocks = slab.view.shape[0] >> BYTE_BLOCK_SHIFT
    return slab


cdef class Allocator:
    """A source of blocks. Subclass it to put them in a mapped file or shared memory."""

    def get_block(self) -> Buffer:
        """Return a writable buffer of 32,768 bytes. It need not be zero."""
        raise NotImplementedError(f"{type(self).__name__} must define get_block()")

    def recycle(self, blocks: Iterable[Buffer]) -> None:
        """Take back blocks that get_block() gave and a pool has finished with."""


@cython.final
@cython.internal
@cython.no_gc
cdef class LentBlock:
    """A block that get_block() gave out. It goes back when its last view has gone."""

    cdef object allocator  # a weak reference: a subclass's pool must not keep it alive
    cdef Slab slab

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        if self.slab is None:
            PyBuffer_FillInfo(buffer, self, NULL, 0, 0, flags)
        else:
            PyBuffer_FillInfo(buffer, self, self.slab.data, BYTE_BLOCK_SIZE, 0, flags)

    def __dealloc__(self):
        if self.slab is not None and (allocator := self.allocator()) is not None:
            (<HeapAllocator>allocator).take_back([self.slab])


@cython.no_gc_clear
cdef class HeapAllocator(Allocator):
    """Blocks from the process's heap."""

    def __cinit__(self):
        self.buffered = []

    def __dealloc__(self):
        if self.buffered:
            free_blocks(self.buffered, len(self.buffered))

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.bytes_used

    cdef Slab next_slab(self, int64_t num_held, int64_t num_wanted):
        """Up to `num_wanted` blocks for a pool that holds `num_held`."""
        cdef list buffered = self.buffered
        with cython.critical_section(buffered):
            if buffered:
                return buffered.pop()
        # Those that may be kept come singly, or each would keep a whole slab alive.
        return slab_of(new_memory(BYTE_BLOCK_SIZE * (1 if num_held < self.limit else num_wanted)))

    cdef int take_back(self, list slabs) except -1:
        """Keep as many of these slabs as there is room for. The caller drops them all."""
        cdef list buffered = self.buffered
        cdef Slab slab
        with cython.critical_section(buffered):
            for slab in slabs:
                if len(buffered) >= self.limit:
                    break
                if slab.was_used and slab.num_blocks == 1:
                    buffered.append(slab)

    @property
    def bytes_used(self) -> int:
        """The memory in blocks kept for reuse. Those in use count toward their pools."""
        return len(self.buffered) * BYTE_BLOCK_SIZE

    def get_block(self) -> memoryview:
        """Return a writable view of a block of zeros."""
        cdef LentBlock block = LentBlock()
        block.allocator = weakref.ref(self)
        block.slab = self.next_slab(0, 1)
        block.slab.was_used = True
        memset(block.slab.data, 0, BYTE_BLOCK_SIZE)
        return memoryview(block)

    def recycle(self, blocks: Iterable[Buffer]) -> None:
        """Release views that get_block() gave. Any other buffer is left to its owner."""
        for block in blocks:
            if (
                isinstance(block, memoryview)
                and isinstance(block.obj, LentBlock)
                and (<LentBlock>block.obj).allocator() is self
            ):
                block.release()


@cython.no_gc_clear
cdef class DirectAllocator(HeapAllocator):
    """DirectAllocator()\n--

    Allocates blocks, and frees them when they come back.
    """

    def __init__(self) -> None:
        """Refuse arguments, which would otherwise pass unnoticed."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


@cython.no_gc_clear
cdef class RecyclingAllocator(HeapAllocator):
    """RecyclingAllocator(max_buffered_blocks=64)\n--

    Keeps up to `max_buffered_blocks` returned blocks, and hands them out again.
    """

    def __init__(self, max_buffered_blocks: int = 64) -> None:
        self.limit = as_size(max_buffered_blocks, "max_buffered_blocks")
        free_blocks(self.buffered, max(0, len(self.buffered) - self.limit))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.buffered)} of {self.limit} blocks buffered>"

    @property
    def buffered_blocks(self) -> int:
        """The number of blocks waiting for reuse."""
        return len(self.buffered)

    @property
    def max_buffered_blocks(self) -> int:
        """The most blocks that are kept."""
        return self.limit

    def free_blocks(self, n: int) -> int:
        """Free up to `n` buffered blocks, and return how many were freed."""
        return free_blocks(self.buffered, as_size(n, "n"))


cdef int64_t free_blocks(list buffered, int64_t count) except -1:
    with cython.critical_section(buffered):
        count = min(count, len(buffered))
        del buffered[:count]
    return_to_system(count * BYTE_BLOCK_SIZE)
    return count
