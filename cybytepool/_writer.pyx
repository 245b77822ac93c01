"""ByteSliceWriter."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from cybytepool._args cimport MANY_BYTES, as_bytes, as_index, as_signed, as_unsigned
from cybytepool._slice_file cimport SliceFile, is_usable
from cybytepool.core cimport slices
from cybytepool.core.addresses cimport writer_find
from cybytepool.core.ints cimport VALUE
from cybytepool.core.errors cimport value_error
from cybytepool.core.ledger cimport Entry, most_room, set_end
from cybytepool.core.pool cimport Pool, Span, pool_at
from cybytepool.core.slices cimport (
    MARKER, SliceWriter, writer_address, writer_level, writer_room,
)
from cybytepool.core.vint cimport vint_size, zigzag


@cython.final
@cython.no_gc_clear
cdef class ByteSliceWriter(SliceFile):
    """ByteSliceWriter(pool, address=None)\n--

    Appends to one stream: a new one, or the one that ends at `address`.
    """

    cdef SliceWriter writer
    cdef int64_t entry    # its slice's index in the ledger, or -1
    cdef int64_t first    # address
    cdef int64_t written  # since then

    def __cinit__(self, pool: ByteBlockPool, address: int | None = None):
        self.move_in(pool)
        self.init(address)

    def __repr__(self) -> str:
        return f"<ByteSliceWriter: start {self.start}, address {self.address}>"

    cdef Pool* enter(self) except NULL:
        cdef Pool* pool = self.pool.acquire()
        if not is_usable(self):
            self.refuse()
        return pool

    @property
    def start(self) -> int:
        """The address at which this writer began, or switched to, its stream."""
        return self.first

    @property
    def address(self) -> int:
        """Where the next byte goes: the stream's end, to give to a reader or to init()."""
        self.pool._wait_turn()
        return writer_address(self.writer)

    def writable(self) -> bool:
        """True: a writer can be written to."""
        self.check_open()
        return True

    def init(self, address: int | None = None) -> None:
        """Switch to the stream that ends at `address`, or begin a new one."""
        cdef int64_t at = 0 if address is None else as_index(address, "address")
        cdef Pool* pool = self.enter()
        try:
            if address is None:
                at = slices.writer_start(pool, &self.writer)
                self.entry = pool.ledger.size - 1
                set_end(&pool.ledger.entries[self.entry], writer_room(self.writer))
            else:
                self.entry = writer_find(pool, &self.writer, at)
            self.first = at
            self.written = 0
        finally:
            self.pool._leave()

    def tell(self) -> int:
        """The number of bytes written since `start`."""
        self.check_open()
        self.pool._wait_turn()
        return self.written

    def write(self, data: Buffer) -> int:
        """Append all of `data`, and return its length."""
        cdef Span span
        if self.closed:
            self.check_open()
        data = as_bytes(data, &span)
        write(self, span)
        return span.size

    def write_byte(self, value: int) -> None:
        """Append a byte from 0 to 255."""
        cdef int64_t number = as_signed(value)
        cdef uint8_t byte = <uint8_t>number
        if byte != number:
            raise ValueError(f"value is {number}; a byte must be from 0 to 255")
        write(self, Span(&byte, 1))

    def write_vint(self, value: int) -> None:
        """Append an integer from 0 to 2**64 - 1, in one to ten bytes."""
        write_vint(self, as_unsigned(value, VALUE))

    def write_zint(self, value: int) -> None:
        """Append an integer from -2**63 to 2**63 - 1; those near zero are short."""
        write_vint(self, zigzag(as_signed(value)))


cdef inline int check_still_the_end(ByteSliceWriter file, const Pool* pool) except -1:
    cdef const uint8_t* ahead = pool_at(pool, writer_address(file.writer))
    cdef int64_t room = writer_room(file.writer)
    cdef bint is_stale = ahead[room] != MARKER | writer_level(file.writer) or (room and ahead[0])
    cdef const Entry* entry
    if file.entry >= 0:
        entry = &pool.ledger.entries[file.entry]
        is_stale |= entry.marker == 0 or most_room(entry) < room
    if is_stale:
        value_error(
            "address %lld is no longer the end of its stream: something else wrote there",
            writer_address(file.writer),
        )
    return 0


cdef inline void note_write(ByteSliceWriter file, Pool* pool, int64_t room, int64_t size) noexcept:
    """Tell the ledger where the stream now ends, which its bytes do not show if they are zeros."""
    if size > room:
        if file.entry >= 0:
            set_end(&pool.ledger.entries[file.entry], 0)
        file.entry = pool.ledger.size - 1
    if file.entry >= 0:
        set_end(&pool.ledger.entries[file.entry], writer_room(file.writer))
    file.written += size


cdef int write(ByteSliceWriter file, Span span) except -1:
    cdef Pool* pool = file.enter()
    cdef int64_t room = writer_room(file.writer)
    try:
        check_still_the_end(file, pool)
        if span.size < MANY_BYTES:
            slices.writer_write(pool, &file.writer, span.data, span.size)
        else:
            with nogil:
                slices.writer_write(pool, &file.writer, span.data, span.size)
        note_write(file, pool, room, span.size)
    finally:
        file.pool._leave()
    return 0


cdef int write_vint(ByteSliceWriter file, uint64_t value) except -1:
    cdef Pool* pool = file.enter()
    cdef int64_t room = writer_room(file.writer)
    try:
        check_still_the_end(file, pool)
        slices.writer_write_vint(pool, &file.writer, value)
        note_write(file, pool, room, vint_size(value))
    finally:
        file.pool._leave()
    return 0
