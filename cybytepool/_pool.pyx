"""ByteBlockPool, its views, and the base of the classes that live in one."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t

from cybytepool._allocator cimport DirectAllocator, can_take_back, connect
from cybytepool._args cimport MANY_BYTES, as_bytes, as_index, as_size, as_writable, new_array
from cybytepool.core cimport pool as core, slices
from cybytepool.core.memory cimport deallocate
from cybytepool.core.pool cimport PoolMark, Span

from cybytepool import _pickling

BYTE_BLOCK_SHIFT = core.BYTE_BLOCK_SHIFT
BYTE_BLOCK_SIZE = core.BYTE_BLOCK_SIZE
BYTE_BLOCK_MASK = core.BYTE_BLOCK_MASK
MAX_TERM_LENGTH = core.MAX_TERM_LENGTH
FIRST_LEVEL_SIZE = slices.FIRST_LEVEL_SIZE
LEVEL_SIZE_ARRAY = tuple([slices.LEVEL_SIZE[level] for level in range(slices.LAST_LEVEL + 1)])
NEXT_LEVEL_ARRAY = tuple([slices.next_level(level) for level in range(slices.LAST_LEVEL + 1)])


@cython.final
@cython.no_gc_clear
cdef class ByteBlockPool:
    """ByteBlockPool(allocator=None, *, max_bytes=None)\n--

    Blocks of 32 KiB from `allocator`, strung into one address space.
    `max_bytes` caps the memory in blocks.
    """

    def __cinit__(self, allocator: Allocator | None = None, *, max_bytes: int | None = None):
        if allocator is not None and not isinstance(allocator, Allocator):
            raise TypeError(f"allocator must be an Allocator, not {allocator!r:.60}")
        self._pool.max_bytes = -1 if max_bytes is None else as_size(max_bytes, "max_bytes")
        self._lock = Lock()
        self.allocator = DirectAllocator() if allocator is None else allocator
        self._lender = connect(self.allocator, &self._pool.source)

    def __dealloc__(self):
        try:
            if can_take_back(self._lender):
                core.pool_rewind(&self._pool, PoolMark(0, 0))
        finally:
            deallocate(self._pool.blocks)

    cdef Pool* acquire(self) except NULL:
        self._lock.acquire()
        return &self._pool

    cdef void release(self) noexcept:
        self._lock.release()

    cdef int _reset(self) except -1:
        if self._num_views:
            raise BufferError(
                f"cannot reset the pool while {self._num_views} view(s) of it are alive"
            )
        self._generation += 1
        return core.pool_rewind(&self._pool, PoolMark(0, 0))

    def __repr__(self) -> str:
        return (
            f"<ByteBlockPool: position {self.position}, {self.num_blocks} blocks, "
            f"{self.bytes_used} bytes used>"
        )

    @property
    def position(self) -> int:
        """The first address not yet handed out."""
        self._lock.wait_turn()
        return self._pool.position

    @property
    def num_blocks(self) -> int:
        self._lock.wait_turn()
        return self._pool.num_blocks

    @property
    def bytes_remaining(self) -> int:
        """The room left in the current block."""
        self._lock.wait_turn()
        return (self._pool.num_blocks << core.BYTE_BLOCK_SHIFT) - self._pool.position

    @property
    def bytes_used(self) -> int:
        """The memory in blocks and in their table."""
        self._lock.wait_turn()
        return core.pool_bytes_used(&self._pool)

    @property
    def max_bytes(self) -> int | None:
        """The cap on blocks, or None. Raise it to go on after a PoolFullError."""
        return None if self._pool.max_bytes < 0 else self._pool.max_bytes

    @max_bytes.setter
    def max_bytes(self, value: int | None) -> None:
        cdef int64_t cap = -1 if value is None else as_size(value, "max_bytes")
        self.acquire().max_bytes = cap
        self.release()

    def next_buffer(self) -> None:
        """Leave the rest of the current block unused, and move to a new one."""
        cdef Pool* pool = self.acquire()
        try:
            core.pool_next_buffer(pool)
        finally:
            self.release()

    def block(self, index: int) -> memoryview:
        """A read-only view of a block, with no copy."""
        cdef int64_t at = as_index(index, "index")
        cdef Pool* pool = self.acquire()
        try:
            if not 0 <= at < pool.num_blocks:
                raise IndexError(f"there is no block {at}: there are {pool.num_blocks} blocks")
            return view_of(self, Span(pool.blocks[at], core.BYTE_BLOCK_SIZE))
        finally:
            self.release()

    def append(self, data: Buffer) -> int:
        """Copy `data` to the end of the pool, across blocks, and return its address."""
        cdef Span span
        cdef int64_t address
        data = as_bytes(data, &span)
        cdef Pool* pool = self.acquire()
        try:
            if span.size < MANY_BYTES:
                return core.pool_append(pool, span.data, span.size)
            with nogil:
                address = core.pool_append(pool, span.data, span.size)
            return address
        finally:
            self.release()

    def read_byte(self, address: int) -> int:
        cdef int64_t at = as_index(address, "address")
        cdef Pool* pool = self.acquire()
        try:
            return core.pool_read_byte(pool, at)
        finally:
            self.release()

    def read_bytes(self, address: int, length: int) -> bytes:
        """Copy `length` bytes out of the pool, across blocks."""
        cdef int64_t at = as_index(address, "address")
        cdef int64_t size = as_index(length, "length")
        if size < 0:
            raise ValueError(f"length is {size}; it cannot be negative")
        cdef Pool* pool = self.acquire()
        try:
            core.pool_check(pool, at, size)
            out = PyBytes_FromStringAndSize(NULL, size)
            read(pool, at, <uint8_t*>PyBytes_AS_STRING(out), size)
            return out
        finally:
            self.release()

    def read_into(self, address: int, out: Buffer) -> None:
        """Fill the writable buffer `out` with the bytes from `address` on."""
        cdef int64_t at = as_index(address, "address")
        cdef Span span
        out = as_writable(out, &span)
        cdef Pool* pool = self.acquire()
        try:
            read(pool, at, <uint8_t*>span.data, span.size)
        finally:
            self.release()

    def append_term(self, data: Buffer) -> int:
        """Store a length and then `data`, within one block, and return the address."""
        cdef Span span
        data = as_bytes(data, &span)
        cdef Pool* pool = self.acquire()
        try:
            return core.pool_append_term(pool, span.data, span.size)
        finally:
            self.release()

    def term(self, address: int) -> memoryview:
        """A read-only view of the term that append_term() stored here, with no copy."""
        cdef int64_t at = as_index(address, "address")
        cdef Span term
        cdef Pool* pool = self.acquire()
        try:
            core.pool_term(pool, at, &term)
            return view_of(self, term)
        finally:
            self.release()

    def new_slice(self, size: int = 5) -> int:
        """Begin a stream with a slice of `size` bytes, and return its address."""
        cdef int64_t first_size = as_size(size, "size")
        cdef Pool* pool = self.acquire()
        try:
            return slices.pool_new_slice(pool, first_size)
        finally:
            self.release()

    def alloc_slice(self, marker_address: int) -> int:
        """Link the slice whose marker is here to a new one, and return where writing goes on."""
        cdef int64_t at = as_index(marker_address, "marker_address")
        cdef Pool* pool = self.acquire()
        try:
            return slices.pool_alloc_slice(pool, at)
        finally:
            self.release()

    def reset(self) -> None:
        """Empty the pool, and give its blocks back to the allocator."""
        self.acquire()
        try:
            self._reset()
        finally:
            self.release()

    def __reduce_ex__(self, protocol: int) -> tuple:
        cdef uint8_t* out
        cdef Pool* pool = self.acquire()
        try:
            data = new_array(pool.position, "u1", &out)
            read(pool, 0, out, pool.position)
            fields = (pool.max_bytes, pool.num_blocks, pool.append_end)
        finally:
            self.release()
        return _pickling.reduce(ByteBlockPool, protocol, fields, (data,))

    @staticmethod
    def _restore(fields: tuple[int, ...], buffers: tuple[Buffer, ...]) -> ByteBlockPool:
        cdef ByteBlockPool pool = ByteBlockPool()
        max_bytes, num_blocks, append_end = fields
        data, = buffers
        pool.append(data)
        if not 0 <= append_end <= pool.position:
            raise ValueError(f"an append cannot end at {append_end}")
        if num_blocks != pool.num_blocks:  # next_buffer() came last
            if num_blocks != pool.num_blocks + 1 or pool.bytes_remaining:
                raise ValueError(f"{pool.position} bytes cannot be in {num_blocks} blocks")
            core.pool_extend(&pool._pool, pool._pool.position + 1)
        pool._pool.append_end = append_end
        pool.max_bytes = None if max_bytes == -1 else max_bytes
        return pool


cdef int read(const Pool* pool, int64_t address, uint8_t* out, int64_t size) except -1:
    if size < MANY_BYTES:
        return core.pool_read(pool, address, out, size)
    with nogil:
        return core.pool_read(pool, address, out, size)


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
            count_views(self.pool, -1)


cdef void count_views(ByteBlockPool pool, int change) noexcept:
    with cython.critical_section(pool):  # a view may die on any thread, without the lock
        pool._num_views += change


cdef object view_of(ByteBlockPool pool, Span span):
    cdef View view = View()
    view.pool = pool
    view.span = span
    count_views(pool, 1)
    return memoryview(view)


@cython.no_gc_clear
cdef class Tenant:
    """The base of everything that keeps addresses into a pool."""

    cdef int _move_in(self, object pool) except -1:
        """Live in `pool`, or in a new one if it is None."""
        if pool is not None and not isinstance(pool, ByteBlockPool):
            raise TypeError(f"pool must be a ByteBlockPool, not {pool!r:.60}")
        self._owns_pool = pool is None
        self.pool = ByteBlockPool() if pool is None else pool
        self._generation = self.pool._generation
        return 0

    cdef int _enter(self) except -1:
        self.pool._lock.acquire()
        if self._generation != self.pool._generation:
            self.pool._lock.release()
            self._check_fresh()
        return 0

    cdef int _check_held(self) except -1:
        if not self.pool._lock.is_mine():
            raise RuntimeError("this thread does not hold the pool: call acquire() first")
        return self._check_fresh()

    cdef int _check_fresh(self) except -1:
        if self._generation != self.pool._generation:
            raise ValueError(f"this {type(self).__name__} cannot be used: its pool was reset")
        return 0

    cdef int _start_over(self) except -1:
        """With the lock held, for clear(): reset the pool if it is this object's own."""
        if self._owns_pool:
            self.pool._reset()
        self._generation = self.pool._generation
        return 0

    cdef void release(self) noexcept:
        self.pool._lock.release()
