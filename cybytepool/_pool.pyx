"""ByteBlockPool and its views."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport uint8_t

from cybytepool.core cimport pool as core
from cybytepool.core.allocator cimport Allocator
from cybytepool.core.pool cimport check_address, left_in_block, pool_end, pool_read_byte, pool_term
from cybytepool.core.slices cimport LAST_LEVEL, LEVEL_SIZE, next_level
from cybytepool.pool.blocks cimport Blocks, ledger_of
from cybytepool.pool.calls cimport (
    pool_alloc_slice, pool_append, pool_append_term, pool_bytes_used, pool_new_slice,
    pool_next_buffer, pool_read,
)
from cybytepool.pool.ledger cimport Ledger, ledger_export, ledger_restore, set_end
from cybytepool.pool.shared cimport (
    SharedPool, attempt_on, is_idle, lock_pool, must_retry, pool_of, unlock,
)
from cybytepool.runtime.arguments cimport as_bytes, as_index, as_size, as_writable
from cybytepool.runtime.arrays cimport new_bytes
from cybytepool.runtime.errors cimport index_error
from cybytepool.runtime.interpreter cimport end_call, this_thread
from cybytepool.runtime.lock cimport end_turn, lock_acquire, take_turn
from cybytepool.runtime.machine cimport Span, load_whole
from cybytepool.runtime.memory cimport new_memory
from cybytepool.runtime.pacing cimport run_native
from cybytepool.runtime.system cimport atomic_load
from cybytepool.storage.sections cimport Source

from cybytepool.runtime.arguments import shown
from cybytepool.storage import pickles
from cybytepool.storage.classes import opens

BYTE_BLOCK_SHIFT = core.BYTE_BLOCK_SHIFT
BYTE_BLOCK_SIZE = core.BYTE_BLOCK_SIZE
BYTE_BLOCK_MASK = core.BYTE_BLOCK_MASK
MAX_TERM_LENGTH = core.MAX_TERM_LENGTH
FIRST_LEVEL_SIZE = LEVEL_SIZE[0]
LEVEL_SIZE_ARRAY = tuple([LEVEL_SIZE[level] for level in range(LAST_LEVEL + 1)])
NEXT_LEVEL_ARRAY = tuple([next_level(level) for level in range(LAST_LEVEL + 1)])


@cython.no_gc_clear
cdef class ByteBlockPool:
    """ByteBlockPool(allocator=None, *, max_bytes=None)\n--

    Blocks of 32 KiB from `allocator`, strung into one address space.
    `max_bytes` caps the memory in blocks.
    """

    def __cinit__(self, allocator: Allocator | None = None, *, max_bytes: int | None = None):
        self._shared = SharedPool(allocator)
        if max_bytes is not None:
            self.max_bytes = max_bytes

    cdef Pool* acquire(self) except NULL:
        end_call(lock_pool(<SharedPool>self._shared, True))
        return native(self)

    cdef const Pool* acquire_shared(self) except NULL:
        end_call(lock_pool(<SharedPool>self._shared, False))
        return native(self)

    cdef Pool* borrow(self) except NULL:
        (<SharedPool>self._shared).holder()
        return native(self)

    cdef void release(self) noexcept:
        (<SharedPool>self._shared).release()

    cdef object borrow_block(self, int64_t index):
        cdef const Pool* pool = self.borrow()
        cdef int64_t count = load_whole(&pool.stop) >> core.BYTE_BLOCK_SHIFT
        if not 0 <= index < count:
            index_error("there is no block %lld: there are %lld blocks", index, count)
        return view_of(self, Span(pool.blocks[index], core.BYTE_BLOCK_SIZE))

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.bytes_used

    def __repr__(self) -> str:
        return (
            f"<ByteBlockPool: position {self.position}, {self.num_blocks} blocks, "
            f"{self.bytes_used} bytes used>"
        )

    @property
    def allocator(self) -> Allocator:
        """The Allocator that the blocks come from."""
        return (<SharedPool>self._shared).allocator

    @property
    def position(self) -> int:
        """The first address not yet handed out."""
        return pool_end(after_writes(self))

    @property
    def num_blocks(self) -> int:
        """The number of blocks in use."""
        return load_whole(&after_writes(self).stop) >> core.BYTE_BLOCK_SHIFT

    @property
    def bytes_remaining(self) -> int:
        """The room left in the current block."""
        cdef const Pool* pool = after_writes(self)
        cdef int64_t position = pool_end(pool)
        return min(load_whole(&pool.stop) - position, left_in_block(position))

    @property
    def bytes_used(self) -> int:
        """The memory in blocks in use, and in the tables over them."""
        return pool_bytes_used(after_writes(self))

    @property
    def max_bytes(self) -> int | None:
        """The cap on blocks, or None. Raise it to go on after a PoolFullError."""
        return (<SharedPool>self._shared).cap()

    @max_bytes.setter
    def max_bytes(self, value: int | None) -> None:
        (<SharedPool>self._shared).set_cap(value)

    def next_buffer(self) -> None:
        """Leave the rest of the current block unused, and move to a new one."""
        cdef Pool* pool = enter(self, True)
        try:
            pool_next_buffer(pool)
        finally:
            leave(self)

    def block(self, index: int) -> memoryview:
        """A read-only view of a block, with no copy."""
        cdef int64_t at = as_index(index, "index")
        enter(self, False)
        try:
            return self.borrow_block(at)
        finally:
            leave(self)

    def append(self, data: Buffer) -> int:
        """Copy `data` to the end of the pool, across blocks, and return its address."""
        cdef Span span
        data = as_bytes(data, &span)
        cdef Pool* pool = native(self)
        if is_idle(<SharedPool>self._shared, True) and span.size <= pool.stop - pool.position:
            return pool_append(pool, span.data, span.size)
        while attempt_on(<SharedPool>self._shared, True):
            try:
                return run_native(span.size, pool_append, pool, span.data, span.size)
            finally:
                if must_retry(<SharedPool>self._shared):
                    continue

    def read_byte(self, address: int) -> int:
        """The byte at `address`."""
        cdef int64_t at = as_index(address, "address")
        if is_idle(<SharedPool>self._shared, False):
            return pool_read_byte(native(self), at)
        cdef const Pool* pool = enter(self, False)
        try:
            return pool_read_byte(pool, at)
        finally:
            leave(self)

    def read_bytes(self, address: int, length: int) -> bytes:
        """Copy `length` bytes out of the pool, across blocks."""
        cdef int64_t at = as_index(address, "address")
        cdef int64_t size = as_index(length, "length")
        cdef uint8_t* data
        if size < 0:
            raise ValueError(f"length is {size}; it cannot be negative")
        while attempt_on(<SharedPool>self._shared, False):
            try:
                check_address(native(self), at, size)
                out = new_bytes(size, &data)
                run_native(size, pool_read, native(self), at, data, size)
                return out
            finally:
                if must_retry(<SharedPool>self._shared):
                    continue

    def read_into(self, address: int, out: Buffer) -> None:
        """Fill the writable buffer `out` with the bytes from `address` on."""
        cdef int64_t at = as_index(address, "address")
        cdef Span span
        out = as_writable(out, &span)
        while attempt_on(<SharedPool>self._shared, False):
            try:
                run_native(span.size, pool_read, native(self), at, <uint8_t*>span.data, span.size)
                return
            finally:
                if must_retry(<SharedPool>self._shared):
                    continue

    def append_term(self, data: Buffer) -> int:
        """Store a length and then `data`, within one block, and return the address."""
        cdef Span span
        data = as_bytes(data, &span)
        cdef Pool* pool = enter(self, True)
        try:
            return pool_append_term(pool, span.data, span.size)
        finally:
            leave(self)

    def term(self, address: int) -> memoryview:
        """A read-only view of the term that append_term() stored here, with no copy."""
        cdef int64_t at = as_index(address, "address")
        cdef Span term
        cdef const Pool* pool = enter(self, False)
        try:
            pool_term(pool, at, &term)
            return view_of(self, term)
        finally:
            leave(self)

    def new_slice(self, size: int = 5) -> int:
        """Begin a stream with a slice of `size` bytes, and return its address."""
        cdef int64_t first_size = as_size(size, "size")
        cdef Pool* pool = enter(self, True)
        try:
            address = pool_new_slice(pool, first_size)
            set_end(&ledger_of(pool).entries[ledger_of(pool).size - 1], first_size - 1)
            return address
        finally:
            leave(self)

    def alloc_slice(self, marker_address: int) -> int:
        """Link the slice whose marker is here to a new one, and return where writing goes on."""
        cdef int64_t at = as_index(marker_address, "marker_address")
        cdef Pool* pool = enter(self, True)
        try:
            return pool_alloc_slice(pool, at)
        finally:
            leave(self)

    def reset(self) -> None:
        """Empty the pool, and give its blocks back to the allocator."""
        cdef SharedPool shared = self._shared
        lock_acquire(shared.lock, False)
        try:
            shared.reset()
        finally:
            unlock(shared)

    def __reduce_ex__(self, protocol: int) -> tuple:
        return pickles.reduce("ByteBlockPool", *contents_of(self), protocol)

    def __copy__(self) -> ByteBlockPool:
        return _open(Source(*contents_of(self)))

    def __deepcopy__(self, memo: dict) -> ByteBlockPool:
        return self.__copy__()


cdef tuple contents_of(ByteBlockPool owner):
    """Its numbers and its sections."""
    cdef const Pool* pool = native(owner)
    cdef const Ledger* ledger = ledger_of(pool)
    cdef Blocks blocks = <Blocks>pool.owner
    cdef bint has_turn
    while attempt_on(owner._shared, False):
        has_turn = False
        try:
            if atomic_load(&blocks.reserved):  # or a reader might drain into it meanwhile
                take_turn(blocks.lock, <int64_t>this_thread())
                has_turn = True
            data, entries = new_memory(pool.position), new_memory(8 * ledger.size)
            run_native(data.size, pool_read, pool, 0, <uint8_t*>data.data, data.size)
            ledger_export(ledger, <uint8_t*>entries.data)
            numbers = [blocks.max_bytes, owner.num_blocks, pool.append_end, ledger.start]
            return numbers, [data, entries]
        finally:
            if has_turn:
                end_turn(blocks.lock)
            if must_retry(owner._shared):
                continue


@opens("ByteBlockPool")
def _open(Source source not None) -> ByteBlockPool:
    cdef ByteBlockPool opened = ByteBlockPool()
    cdef Pool* pool = native(opened)
    cdef Span entries
    max_bytes, num_blocks, append_end, ledger_start = source.numbers
    data, ledger = source.sections  # as they are: section() would copy them
    source.numbers = source.sections = []
    opened.append(data)
    if not 0 <= append_end <= pool.position:
        raise ValueError(f"an append cannot end at {append_end}")
    if num_blocks != opened.num_blocks:  # next_buffer() came last
        if num_blocks != opened.num_blocks + 1 or opened.bytes_remaining:
            raise ValueError(f"{pool.position} bytes cannot be in {num_blocks} blocks")
        pool.take_block(pool, 0)
    pool.append_end = append_end
    ledger = as_bytes(ledger, &entries)
    ledger_restore(ledger_of(pool), ledger_start, pool.position, entries)
    opened.max_bytes = None if max_bytes == -1 else max_bytes
    return opened


cdef ByteBlockPool as_pool(object pool):
    if not isinstance(pool, ByteBlockPool):
        raise TypeError(f"pool must be a ByteBlockPool, not {shown(pool, True)}")
    return pool


cdef inline Pool* native(ByteBlockPool owner) noexcept:
    return pool_of(<SharedPool>owner._shared)


cdef inline Pool* enter(ByteBlockPool owner, bint writes) except NULL:
    lock_pool(<SharedPool>owner._shared, writes)
    return native(owner)


cdef inline void leave(ByteBlockPool owner) noexcept:
    unlock(<SharedPool>owner._shared)


cdef const Pool* after_writes(ByteBlockPool owner) except NULL:
    """For reading a field or two."""
    (<SharedPool>owner._shared).wait_for_writer()
    return native(owner)


@cython.final
@cython.internal
@cython.no_gc_clear
cdef class View:
    """Bytes of a pool, which cannot be reset or freed while this lives."""

    cdef ByteBlockPool pool
    cdef Span span

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, <void*>self.span.data, self.span.size, 1, flags)

    def __dealloc__(self):
        if self.pool is not None:
            count_views(<SharedPool>self.pool._shared, -1)


cdef void count_views(SharedPool shared, int change) noexcept:
    with cython.critical_section(shared):  # a view may die on any thread, without the lock
        shared.num_views += change


cdef object view_of(ByteBlockPool pool, Span span):
    cdef View view = View()
    view.pool = pool
    view.span = span
    count_views(<SharedPool>pool._shared, 1)
    return memoryview(view)
