"""Allocators, and how a pool reaches them from native code."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memset

from cybytepool._args cimport as_size, as_writable
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pool cimport BYTE_BLOCK_SIZE, Span

import weakref


cdef class Allocator:
    """A source of blocks. Subclass it to put them in a mapped file or shared memory."""

    def get_block(self) -> Buffer:
        """Return a writable buffer of 32,768 bytes. It need not be zero."""
        raise NotImplementedError(f"{type(self).__name__} must define get_block()")

    def recycle(self, blocks: Iterable[Buffer]) -> None:
        """Take back blocks that get_block() gave and a pool has finished with."""


# The built-in allocators

cdef struct Shelf:  # spare blocks; pools on any thread may share one, without the GIL
    PyThread_type_lock mutex
    uint8_t* top    # each block on it begins with the address of the next
    int64_t size
    int64_t limit


cdef uint8_t* shelf_pop(Shelf* shelf) noexcept nogil:
    PyThread_acquire_lock(shelf.mutex, WAIT_LOCK)
    cdef uint8_t* block = shelf.top
    if block != NULL:
        shelf.top = (<uint8_t**>block)[0]
        shelf.size -= 1
    PyThread_release_lock(shelf.mutex)
    return block


cdef uint8_t* shelf_take(void* shelf, bint zeroed) except NULL nogil:
    cdef uint8_t* block = shelf_pop(<Shelf*>shelf)
    if block == NULL:
        block = <uint8_t*>allocate(BYTE_BLOCK_SIZE)
    if zeroed:
        memset(block, 0, BYTE_BLOCK_SIZE)
    return block


cdef int shelf_give_back(void* context, uint8_t** blocks, int64_t count) except -1 nogil:
    cdef Shelf* shelf = <Shelf*>context
    cdef int64_t i
    PyThread_acquire_lock(shelf.mutex, WAIT_LOCK)
    cdef int64_t kept = max(0, min(count, shelf.limit - shelf.size))
    for i in range(kept):
        (<uint8_t**>blocks[i])[0] = shelf.top
        shelf.top = blocks[i]
    shelf.size += kept
    PyThread_release_lock(shelf.mutex)
    for i in range(kept, count):
        deallocate(blocks[i])
    return 0


cdef int64_t shelf_free(Shelf* shelf, int64_t count) noexcept nogil:
    cdef uint8_t* block
    cdef int64_t freed
    for freed in range(count):
        block = shelf_pop(shelf)
        if block == NULL:
            return freed
        deallocate(block)
    return count


@cython.final
@cython.internal
cdef class Store:
    """Owns a shelf. Blocks refer to this and not to their allocator, so they make no cycle."""

    cdef Shelf shelf

    def __cinit__(self):
        self.shelf.mutex = PyThread_allocate_lock()
        if self.shelf.mutex == NULL:
            raise MemoryError("cannot allocate a lock")

    def __dealloc__(self):
        if self.shelf.mutex != NULL:
            shelf_free(&self.shelf, self.shelf.size)
            PyThread_free_lock(self.shelf.mutex)


cdef inline Shelf* shelf_of(HeapAllocator allocator) noexcept:
    return &(<Store>allocator.store).shelf


@cython.final
@cython.internal
@cython.no_gc
cdef class HeapBlock:
    """A block lent to Python. It returns to its shelf when its last view has gone."""

    cdef Store store
    cdef uint8_t* data

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.data, BYTE_BLOCK_SIZE if self.data else 0, 0, flags)

    def __dealloc__(self):
        if self.data != NULL:
            shelf_give_back(&self.store.shelf, &self.data, 1)


@cython.no_gc_clear
cdef class HeapAllocator(Allocator):
    """Blocks from the process's heap."""

    def __cinit__(self):
        self.store = Store()

    @property
    def bytes_used(self) -> int:
        """The memory in blocks kept for reuse. Those in use count toward their pools."""
        return shelf_of(self).size * BYTE_BLOCK_SIZE

    def get_block(self) -> memoryview:
        """Return a writable view of a block of zeros."""
        cdef HeapBlock block = HeapBlock()
        block.store = self.store
        block.data = shelf_take(shelf_of(self), True)
        return memoryview(block)

    def recycle(self, blocks: Iterable[Buffer]) -> None:
        """Release views that get_block() gave. Any other buffer is left to its owner."""
        for block in blocks:
            if (
                isinstance(block, memoryview)
                and isinstance(block.obj, HeapBlock)
                and (<HeapBlock>block.obj).store is self.store
            ):
                block.release()


@cython.no_gc_clear
cdef class DirectAllocator(HeapAllocator):
    """DirectAllocator()\n--

    Allocates each block, and frees it when it comes back.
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
        shelf_of(self).limit = as_size(max_buffered_blocks, "max_buffered_blocks")
        shelf_free(shelf_of(self), max(0, shelf_of(self).size - shelf_of(self).limit))

    def __repr__(self) -> str:
        cdef Shelf* shelf = shelf_of(self)
        return f"<{type(self).__name__}: {shelf.size} of {shelf.limit} blocks buffered>"

    @property
    def buffered_blocks(self) -> int:
        """The number of blocks waiting for reuse."""
        return shelf_of(self).size

    @property
    def max_buffered_blocks(self) -> int:
        return shelf_of(self).limit

    def free_blocks(self, n: int) -> int:
        """Free up to `n` buffered blocks, and return how many were freed."""
        return shelf_free(shelf_of(self), as_size(n, "n"))


# Allocators written in Python

@cython.final
@cython.internal
cdef class Loan:
    cdef object block
    cdef uint8_t[::1] view  # keeps the block's memory alive, and its owner from resizing it


@cython.final
@cython.internal
@cython.no_gc
cdef class Lender:
    """One pool's dealings with one allocator.

    The collector cannot see inside it, so the blocks last exactly as long as the pool.
    """

    cdef PyObject* allocator  # the pool holds the reference
    cdef object watch         # a weak one, which dies if the allocator becomes garbage
    cdef list loans           # in the pool's order


cdef Loan borrow(object block):
    cdef Span span
    cdef Loan loan = Loan()
    view = as_writable(block, &span)
    if span.size != BYTE_BLOCK_SIZE:
        raise ValueError(f"it has {span.size} bytes, not {<int>BYTE_BLOCK_SIZE}")
    loan.block = block
    loan.view = view.cast("B")
    return loan


cdef uint8_t* lender_take(void* context, bint zeroed) except NULL with gil:
    cdef Lender lender = <Lender>context
    block = (<object>lender.allocator).get_block()
    try:
        loan = borrow(block)
    except (TypeError, ValueError) as error:
        name = type(<object>lender.allocator).__name__
        raise ValueError(f"{name}.get_block() gave an unusable block: {error}") from None
    cdef uint8_t* data = &(<Loan>loan).view[0]
    # Looking first leaves the untouched pages of a mapping untouched.
    if zeroed and (data[0] or memcmp(data, data + 1, BYTE_BLOCK_SIZE - 1)):
        memset(data, 0, BYTE_BLOCK_SIZE)
    lender.loans.append(loan)
    return data


cdef int lender_give_back(void* context, uint8_t** _blocks, int64_t count) except -1 with gil:
    cdef Lender lender = <Lender>context
    try:
        blocks = [(<Loan>loan).block for loan in lender.loans[-count:]]
    finally:
        del lender.loans[-count:]  # first, so that recycle() can close what they view
    (<object>lender.allocator).recycle(blocks)
    return 0


cdef object connect(Allocator allocator, BlockSource* source):
    """Point `source` at an allocator. Both it and the object returned must outlive the source."""
    if type(allocator) in (DirectAllocator, RecyclingAllocator):
        source[0] = BlockSource(shelf_of(allocator), shelf_take, shelf_give_back)
        return None
    cdef Lender lender = Lender()
    lender.allocator = <PyObject*>allocator
    lender.watch = weakref.ref(allocator)
    lender.loans = []
    source[0] = BlockSource(<void*>lender, lender_take, lender_give_back)
    return lender


cdef bint can_take_back(object keeper) noexcept:
    """False if the allocator is being collected along with its pool, and may be in pieces."""
    return keeper is None or (<Lender>keeper).watch() is not None
