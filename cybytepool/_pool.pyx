"""ByteBlockPool and its views."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport uint8_t

from cybytepool._args cimport MANY_BYTES, as_bytes, as_index, as_size, as_writable
from cybytepool._blocks cimport Blocks, copy_blocks, new_blocks
from cybytepool._lock cimport Lock, lock_acquire, lock_is_mine, lock_release
from cybytepool._results cimport HeapMemory, new_bytes
from cybytepool.core cimport pool as core, slices
from cybytepool.core.addresses cimport ledger_export, ledger_restore, pool_alloc_slice
from cybytepool.core.errors cimport buffer_error, index_error
from cybytepool.core.ledger cimport set_end
from cybytepool.core.machine cimport unlikely
from cybytepool.core.memory cimport deallocate
from cybytepool.core.pool cimport Span
from cybytepool.storage.store cimport Store, new_section

from cybytepool import _pickling
from cybytepool._allocator import Allocator, DirectAllocator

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
        self._blocks = new_blocks(&self._pool, self.allocator)

    def __dealloc__(self):
        core.pool_empty(&self._pool)
        try:
            if self._blocks is not None:
                (<Blocks>self._blocks).settle()
        finally:
            deallocate(self._pool.blocks)

    cdef Pool* acquire(self) except NULL:
        lock_acquire(<Lock>self._lock, False)
        if unlikely(self._pool.is_foreign) and (<Blocks>self._blocks).is_inherited():
            leave_the_parent(self)
        return &self._pool

    cdef const Pool* acquire_shared(self) except NULL:
        lock_acquire(<Lock>self._lock, True)
        return &self._pool

    cdef Pool* borrow(self) except NULL:
        if not lock_is_mine(<Lock>self._lock):
            raise RuntimeError("this thread does not hold the pool: call acquire() first")
        return &self._pool

    cdef void release(self) noexcept:
        self.borrow()  # its error cannot be raised from here, so Python reports it
        self._leave()

    cdef object borrow_block(self, int64_t index):
        cdef int64_t count = core.pool_num_blocks(self.borrow())
        if not 0 <= index < count:
            index_error("there is no block %lld: there are %lld blocks", index, count)
        return view_of(self, Span(self._pool.blocks[index], core.BYTE_BLOCK_SIZE))

    cdef int _enter(self) except -1:
        """acquire(), for a call that writes to no block."""
        return lock_acquire(<Lock>self._lock, False)

    cdef void _leave(self) noexcept:
        """release(), for a thread that is known to hold the lock."""
        if unlikely(self._pool.is_unsettled):
            settle(self)
        lock_release(<Lock>self._lock)

    cdef int _wait_turn(self) except -1:
        """Let another thread's write finish, before reading a single field."""
        if not lock_is_mine(<Lock>self._lock):
            self.acquire_shared()
            self._leave()
        return 0

    cdef int _empty(self) except -1:
        if self._num_views:
            buffer_error("cannot reset a pool while %lld view(s) of it are alive", self._num_views)
        core.pool_empty(&self._pool)
        return 0

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.bytes_used

    def __repr__(self) -> str:
        return (
            f"<ByteBlockPool: position {self.position}, {self.num_blocks} blocks, "
            f"{self.bytes_used} bytes used>"
        )

    @property
    def position(self) -> int:
        """The first address not yet handed out."""
        self._wait_turn()
        return self._pool.position

    @property
    def num_blocks(self) -> int:
        """The number of blocks in use."""
        self._wait_turn()
        return core.pool_num_blocks(&self._pool)

    @property
    def bytes_remaining(self) -> int:
        """The room left in the current block."""
        self._wait_turn()
        return self._pool.stop - self._pool.position

    @property
    def bytes_used(self) -> int:
        """The memory in blocks in use, and in the tables over them."""
        self._wait_turn()
        return core.pool_bytes_used(&self._pool)

    @property
    def max_bytes(self) -> int | None:
        """The cap on blocks, or None. Raise it to go on after a PoolFullError."""
        return None if self._pool.max_bytes < 0 else self._pool.max_bytes

    @max_bytes.setter
    def max_bytes(self, value: int | None) -> None:
        cdef int64_t cap = -1 if value is None else as_size(value, "max_bytes")
        self._enter()
        self._pool.max_bytes = cap
        self._leave()

    def next_buffer(self) -> None:
        """Leave the rest of the current block unused, and move to a new one."""
        cdef Pool* pool = self.acquire()
        try:
            core.pool_next_buffer(pool)
        finally:
            self._leave()

    def block(self, index: int) -> memoryview:
        """A read-only view of a block, with no copy."""
        cdef int64_t at = as_index(index, "index")
        self.acquire_shared()
        try:
            return self.borrow_block(at)
        finally:
            self._leave()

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
            self._leave()

    def read_byte(self, address: int) -> int:
        """The byte at `address`."""
        cdef int64_t at = as_index(address, "address")
        cdef const Pool* pool = self.acquire_shared()
        try:
            return core.pool_read_byte(pool, at)
        finally:
            self._leave()

    def read_bytes(self, address: int, length: int) -> bytes:
        """Copy `length` bytes out of the pool, across blocks."""
        cdef int64_t at = as_index(address, "address")
        cdef int64_t size = as_index(length, "length")
        cdef uint8_t* data
        if size < 0:
            raise ValueError(f"length is {size}; it cannot be negative")
        cdef const Pool* pool = self.acquire_shared()
        try:
            core.pool_check(pool, at, size)
            out = new_bytes(size, &data)
            read(pool, at, data, size)
            return out
        finally:
            self._leave()

    def read_into(self, address: int, out: Buffer) -> None:
        """Fill the writable buffer `out` with the bytes from `address` on."""
        cdef int64_t at = as_index(address, "address")
        cdef Span span
        out = as_writable(out, &span)
        cdef const Pool* pool = self.acquire_shared()
        try:
            read(pool, at, <uint8_t*>span.data, span.size)
        finally:
            self._leave()

    def append_term(self, data: Buffer) -> int:
        """Store a length and then `data`, within one block, and return the address."""
        cdef Span span
        data = as_bytes(data, &span)
        cdef Pool* pool = self.acquire()
        try:
            return core.pool_append_term(pool, span.data, span.size)
        finally:
            self._leave()

    def term(self, address: int) -> memoryview:
        """A read-only view of the term that append_term() stored here, with no copy."""
        cdef int64_t at = as_index(address, "address")
        cdef Span term
        cdef const Pool* pool = self.acquire_shared()
        try:
            core.pool_term(pool, at, &term)
            return view_of(self, term)
        finally:
            self._leave()

    def new_slice(self, size: int = 5) -> int:
        """Begin a stream with a slice of `size` bytes, and return its address."""
        cdef int64_t first_size = as_size(size, "size")
        cdef Pool* pool = self.acquire()
        try:
            address = slices.pool_new_slice(pool, first_size)
            set_end(&pool.ledger.entries[pool.ledger.size - 1], first_size - 1)
            return address
        finally:
            self._leave()

    def alloc_slice(self, marker_address: int) -> int:
        """Link the slice whose marker is here to a new one, and return where writing goes on."""
        cdef int64_t at = as_index(marker_address, "marker_address")
        cdef Pool* pool = self.acquire()
        try:
            return pool_alloc_slice(pool, at)
        finally:
            self._leave()

    def reset(self) -> None:
        """Empty the pool, and give its blocks back to the allocator."""
        self._enter()
        try:
            self._empty()
            with cython.critical_section(self):
                self._num_resets += 1
                self._num_occupants = 0
            (<Blocks>self._blocks).settle()
        finally:
            self._leave()

    def __reduce_ex__(self, protocol: int) -> tuple:
        return _pickling.reduce(self, protocol)

    def _store(self, Store store not None) -> None:
        cdef HeapMemory data, ledger
        cdef const Pool* pool = self.acquire_shared()
        try:
            data = new_section(pool.position)
            ledger = new_section(8 * pool.ledger.size)
            read(pool, 0, <uint8_t*>data.data, pool.position)
            ledger_export(pool, <uint8_t*>ledger.data)
            max_bytes, append_end, ledger_start = pool.max_bytes, pool.append_end, pool.ledger.start
            num_blocks = core.pool_num_blocks(pool)
        finally:
            self._leave()
        store.numbers += [max_bytes, num_blocks, append_end, ledger_start]
        store.sections += [data, ledger]

    @staticmethod
    def _restore(fields: tuple[int, ...], buffers: tuple[Buffer, ...]) -> ByteBlockPool:
        cdef ByteBlockPool pool = ByteBlockPool()
        cdef Span entries
        max_bytes, num_blocks, append_end, ledger_start = fields
        data, ledger = buffers
        pool.append(data)
        if not 0 <= append_end <= pool.position:
            raise ValueError(f"an append cannot end at {append_end}")
        if num_blocks != pool.num_blocks:  # next_buffer() came last
            if num_blocks != pool.num_blocks + 1 or pool.bytes_remaining:
                raise ValueError(f"{pool.position} bytes cannot be in {num_blocks} blocks")
            core.pool_open_block(&pool._pool)
        pool._pool.append_end = append_end
        ledger = as_bytes(ledger, &entries)
        ledger_restore(&pool._pool, ledger_start, entries)
        pool.max_bytes = None if max_bytes == -1 else max_bytes
        return pool


cdef void settle(ByteBlockPool pool) noexcept:
    """Apart, so that an error from recycle() is reported and the lock is still released."""
    (<Blocks>pool._blocks).settle()


cdef int leave_the_parent(ByteBlockPool pool) except -1:
    """Before a forked child first writes: a user's blocks may be memory that the parent shares."""
    try:
        allocator = DirectAllocator()
        pool._blocks = copy_blocks(<Blocks>pool._blocks, allocator)
    except BaseException:
        pool._leave()
        raise
    (<Blocks>pool._blocks).former_allocator = pool.allocator
    pool.allocator = allocator
    return 0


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
