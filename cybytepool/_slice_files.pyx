"""ByteSliceWriter and ByteSliceReader: one stream as a binary file."""

cimport cython
from libc.stdint cimport INT64_MAX, uint8_t
from libc.string cimport memchr

from cybytepool._pool cimport ByteBlockPool, as_pool
from cybytepool.core.pool cimport pool_at
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, MARKER, SliceWriter, read_bytes, reader_eof, reader_read_byte,
    reader_read_vint, reader_take, reader_tell, writer_address, writer_level, writer_room,
)
from cybytepool.inputs.integers cimport VALUE, as_unsigned
from cybytepool.pool.blocks cimport ledger_of
from cybytepool.pool.calls cimport (
    reader_open, reader_read, writer_start, writer_write, writer_write_vint,
)
from cybytepool.pool.ledger cimport Entry, find_end, most_room, set_end
from cybytepool.pool.shared cimport SharedPool, lock_to_read, lock_to_write, unlock
from cybytepool.runtime.arguments cimport as_bytes, as_index, as_signed, as_size, as_writable
from cybytepool.runtime.arrays cimport new_bytes
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span, likely
from cybytepool.runtime.memory cimport deallocate, with_capacity
from cybytepool.runtime.pacing cimport (
    COPY_STEP, MUCH_WORK, Steps, in_steps, next_index, next_step, paced, run_native,
)
from cybytepool.runtime.vint cimport unzigzag, vint_size, zigzag

import io


cdef enum:
    BOOKMARK_BITS = 12  # a chain leads only forward, so seek() leaves a bookmark every 4 KiB

cdef object UNOPENED = object()  # as a reader's `start`: the caller will fill it in


@cython.no_gc_clear
cdef class SliceFile:
    """What any binary file has. Cython cannot extend the layout of io's own base classes."""

    cdef readonly ByteBlockPool pool
    """The ByteBlockPool that holds the stream."""
    cdef readonly bint closed
    """Whether close() has been called."""
    cdef SharedPool shared
    cdef uint64_t generation  # of the pool, when this was made
    cdef int64_t num_lines    # given by iteration, which list() and the like never interrupt
    cdef object __weakref__

    cdef int use_pool(self, object pool) except -1:
        self.pool = as_pool(pool)
        self.shared = self.pool._shared
        self.generation = self.shared.blocks.pool.generation

    cdef int check_open(self) except -1:
        if self.closed:
            raise ValueError(f"this {type(self).__name__} is closed")

    @cython.final
    cdef inline int check_usable(self, const Pool* pool) except -1:
        """Under the lock, which is released if it is not."""
        if likely(not self.closed and self.generation == pool.generation):
            return 0
        unlock(self.shared)
        self.check_open()
        raise ValueError(
            f"this {type(self).__name__} cannot be used: its pool was reset, or emptied by "
            "clear() or compact()"
        )

    def __enter__(self) -> Self:
        self.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        self.check_open()
        return self

    def __next__(self) -> bytes:
        with cython.critical_section(self):
            next_index(&self.num_lines, INT64_MAX)
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    def close(self) -> None:
        """Refuse further reads and writes. The stream stays in the pool."""
        self.closed = True

    def flush(self) -> None:
        """Do nothing: every write goes straight to the pool."""
        self.check_open()

    def isatty(self) -> bool:
        """False: a stream is not a terminal."""
        self.check_open()
        return False

    def readable(self) -> bool:
        """Whether this is a ByteSliceReader."""
        self.check_open()
        return isinstance(self, ByteSliceReader)

    def seekable(self) -> bool:
        """Whether this is a ByteSliceReader."""
        return self.readable()

    def writable(self) -> bool:
        """Whether this is a ByteSliceWriter."""
        return not self.readable()

    # Each subclass replaces the ones that it supports.

    def fileno(self) -> int:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "give a file descriptor")

    def detach(self) -> None:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "give a raw file")

    def truncate(self, size: int | None = None) -> int:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "truncate")

    def seek(self, offset: int, whence: int = 0) -> int:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "seek")

    def read(self, size: int | None = -1) -> bytes:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "read")

    def readline(self, size: int | None = -1) -> bytes:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "read")

    def readinto(self, out: Buffer) -> int:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "read")

    def write(self, data: Buffer) -> int:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "write")

    # These call read(), readinto(), readline() or write().

    def read1(self, size: int | None = -1) -> bytes:
        """The same as read()."""
        return self.read(size)

    def readinto1(self, out: Buffer) -> int:
        """The same as readinto()."""
        return self.readinto(out)

    def readlines(self, hint: int | None = -1) -> list[bytes]:
        """Read all lines, or stop once they come to `hint` bytes."""
        cdef int64_t wanted = as_limit(hint) or INT64_MAX
        lines = []
        for line in self:
            lines.append(line)
            wanted -= len(line)
            if wanted <= 0:
                break
        return lines

    def writelines(self, lines: Iterable[Buffer]) -> None:
        """write() each of `lines`. Nothing is put between them."""
        self.check_open()
        write = self.write
        for line in paced(lines):
            write(line)


cdef int64_t as_limit(object size) except -1:
    """The size given to read(), for which None or a negative one means all."""
    cdef int64_t limit = -1 if size is None else as_index(size, "size")
    return INT64_MAX if limit < 0 else limit


cdef object unsupported(SliceFile file, str action):
    return io.UnsupportedOperation(f"a {type(file).__name__} cannot {action}")


io.BufferedIOBase.register(SliceFile)


@cython.final
@cython.no_gc_clear
cdef class ByteSliceWriter(SliceFile):
    """ByteSliceWriter(pool, address=None)\n--

    Appends to one stream: a new one, or the one that ends at `address`.
    """

    cdef SliceWriter writer
    cdef int64_t entry    # its slice's index in the ledger, or -1
    cdef int64_t first    # its `start`
    cdef int64_t written  # since then

    def __cinit__(self, pool: ByteBlockPool, address: int | None = None):
        self.use_pool(pool)
        self.init(address)

    def __repr__(self) -> str:
        return f"<ByteSliceWriter: start {self.start}, address {self.address}>"

    cdef Pool* enter(self) except NULL:
        cdef Pool* pool = lock_to_write(self.shared)
        self.check_usable(pool)
        return pool

    @property
    def start(self) -> int:
        """The address at which this writer began, or switched to, its stream."""
        return self.first

    @property
    def address(self) -> int:
        """Where the next byte goes: the stream's end, to give to a reader or to init()."""
        self.shared.wait_turn()
        return writer_address(self.writer)

    def init(self, address: int | None = None) -> None:
        """Switch to the stream that ends at `address`, or begin a new one."""
        cdef int64_t at = 0 if address is None else as_index(address, "address")
        cdef Pool* pool = self.enter()
        try:
            if address is None:
                at = writer_start(pool, &self.writer)
                self.entry = ledger_of(pool).size - 1
                set_end(&ledger_of(pool).entries[self.entry], writer_room(self.writer))
            else:
                self.entry = find_end(ledger_of(pool), pool, at, &self.writer)
            self.first = at
            self.written = 0
        finally:
            unlock(self.shared)

    def tell(self) -> int:
        """The number of bytes written since `start`."""
        self.check_open()
        self.shared.wait_turn()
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
        write_vint(self, as_unsigned(value, VALUE, -1))

    def write_zint(self, value: int) -> None:
        """Append an integer from -2**63 to 2**63 - 1; those near zero are short."""
        write_vint(self, zigzag(as_signed(value)))


cdef inline int check_still_the_end(ByteSliceWriter file, const Pool* pool) except -1:
    cdef const uint8_t* ahead = pool_at(pool, writer_address(file.writer))
    cdef int64_t room = writer_room(file.writer)
    cdef bint is_stale = ahead[room] != MARKER | writer_level(file.writer) or (room and ahead[0])
    cdef const Entry* entry
    if file.entry >= 0:
        entry = &ledger_of(pool).entries[file.entry]
        is_stale |= entry.marker == 0 or most_room(entry) < room
    if is_stale:
        value_error(
            "address %lld is no longer the end of its stream: something else wrote there",
            writer_address(file.writer),
        )


cdef inline void note_write(ByteSliceWriter file, Pool* pool, int64_t room, int64_t size) noexcept:
    """Tell the ledger where the stream now ends, which its bytes do not show if they are zeros."""
    if size > room:
        if file.entry >= 0:
            set_end(&ledger_of(pool).entries[file.entry], 0)
        file.entry = ledger_of(pool).size - 1
    if file.entry >= 0:
        set_end(&ledger_of(pool).entries[file.entry], writer_room(file.writer))
    file.written += size


cdef int write(ByteSliceWriter file, Span span) except -1:
    cdef Pool* pool = file.enter()
    cdef int64_t room = writer_room(file.writer)
    try:
        check_still_the_end(file, pool)
        run_native(span.size, writer_write, pool, &file.writer, span.data, span.size)
        note_write(file, pool, room, span.size)
    finally:
        unlock(file.shared)


cdef int write_vint(ByteSliceWriter file, uint64_t value) except -1:
    cdef Pool* pool = file.enter()
    cdef int64_t room = writer_room(file.writer)
    try:
        check_still_the_end(file, pool)
        writer_write_vint(pool, &file.writer, value)
        note_write(file, pool, room, vint_size(value))
    finally:
        unlock(file.shared)


@cython.final
@cython.no_gc_clear
cdef class ByteSliceReader(SliceFile):
    """ByteSliceReader(pool, start, end, *, first_size=5)\n--

    Reads the stream from `start` to `end` as it is now, however it grows later.
    `first_size` is the size that new_slice() was given.
    """

    cdef SliceReader reader
    cdef SliceReader origin      # the reader as it was opened
    cdef SliceReader* bookmarks
    cdef int64_t num_bookmarks
    cdef int64_t capacity        # of `bookmarks`
    cdef int64_t first_size
    cdef bint is_busy
    cdef object owner            # keeps a ByteStreams in its pool, and its runs valid

    def __cinit__(
        self, pool: ByteBlockPool, start: int, end: int, *, first_size: int = FIRST_LEVEL_SIZE
    ):
        self.use_pool(pool)
        self.first_size = as_size(first_size, "first_size")
        if start is not UNOPENED:
            self.init(start, end)

    def __dealloc__(self):
        deallocate(self.bookmarks)

    def __repr__(self) -> str:
        return f"<ByteSliceReader: {reader_tell(&self.reader)} bytes read>"

    cdef const Pool* enter(self) except NULL:
        """Readers share the pool, but two calls on one reader must take turns."""
        cdef const Pool* pool = lock_to_read(self.shared)
        cdef bint was_busy
        self.check_usable(pool)
        with cython.critical_section(self):
            was_busy = self.is_busy
            self.is_busy = True
        if was_busy:
            unlock(self.shared)
            self.check_usable(lock_to_write(self.shared))
        return pool

    cdef void leave(self) noexcept:
        with cython.critical_section(self):
            self.is_busy = False
        unlock(self.shared)

    def init(self, start: int, end: int) -> None:
        """Switch to the stream from address `start` to address `end`."""
        cdef int64_t first = as_index(start, "start")
        cdef int64_t last = as_index(end, "end")
        cdef SliceReader reader
        cdef const Pool* pool = self.enter()
        try:
            reader_open(pool, &reader, first, last, self.first_size)
            self.reader = self.origin = reader
            self.num_bookmarks = 0
        finally:
            self.leave()

    def eof(self) -> bool:
        """Whether all of the stream has been read."""
        self.enter()
        cdef bint eof = reader_eof(&self.reader)
        self.leave()
        return eof

    def tell(self) -> int:
        """The number of the stream's bytes before the next one to be read."""
        self.enter()
        cdef int64_t place = reader_tell(&self.reader)
        self.leave()
        return place

    def seek(self, offset: int, whence: int = 0) -> int:
        """Move as in a BytesIO, but no further than the end. Return the new place."""
        cdef int64_t base = as_index(whence, "whence")
        cdef int64_t target = as_index(offset, "offset")
        if not 0 <= base <= 2:
            raise ValueError(f"whence is {base}; it must be 0, 1 or 2")
        if base == 0 and target < 0:
            raise ValueError(f"cannot seek to {target}, before the start of the stream")
        cdef SliceReader reader
        cdef const Pool* pool = self.enter()
        try:
            reader = self.reader
            if base == 2:
                move(self, pool, &reader, INT64_MAX)
            if base:
                target = max(0, min(target, INT64_MAX >> 1) + reader_tell(&reader))
            move(self, pool, &reader, target)
            self.reader = reader
            return reader_tell(&reader)
        finally:
            self.leave()

    def read(self, size: int | None = -1) -> bytes:
        """Read up to `size` bytes, or all that are left."""
        cdef int64_t limit = as_limit(size)
        cdef const Pool* pool = self.enter()
        try:
            return read_up_to(pool, &self.reader, limit)
        finally:
            self.leave()

    def readline(self, size: int | None = -1) -> bytes:
        """Read to the end of a line, or up to `size` bytes."""
        cdef int64_t limit = as_limit(size)
        cdef const Pool* pool = self.enter()
        try:
            return read_up_to(pool, &self.reader, line_length(pool, self.reader, limit))
        finally:
            self.leave()

    def readinto(self, out: Buffer) -> int:
        """Fill as much of `out` as there are bytes for, and return how many."""
        cdef Span span
        out = as_writable(out, &span)
        cdef const Pool* pool = self.enter()
        try:
            return copy_from(pool, &self.reader, <uint8_t*>span.data, span.size)
        finally:
            self.leave()

    def skip(self, size: int) -> int:
        """Pass over up to `size` bytes, and return how many there were."""
        cdef int64_t limit = as_size(size, "size")
        cdef const Pool* pool = self.enter()
        try:
            return copy_from(pool, &self.reader, NULL, limit)
        finally:
            self.leave()

    def read_byte(self) -> int:
        """Read one byte, or raise EOFError."""
        cdef const Pool* pool = self.enter()
        try:
            return reader_read_byte(pool, &self.reader)
        finally:
            self.leave()

    def read_vint(self) -> int:
        """Read what write_vint() wrote, or raise EOFError."""
        return read_vint(self)

    def read_zint(self) -> int:
        """Read what write_zint() wrote, or raise EOFError."""
        return unzigzag(read_vint(self))


cdef uint64_t read_vint(ByteSliceReader file) except? 1:
    cdef uint64_t value = 0
    cdef const Pool* pool = file.enter()
    try:
        reader_read_vint(pool, &file.reader, &value)
    finally:
        file.leave()
    return value


cdef int move(
    ByteSliceReader file, const Pool* pool, SliceReader* reader, int64_t target
) except -1:
    """Put `reader` at `target`, or at the end, going by way of the bookmark before it."""
    cdef int64_t wanted = target >> BOOKMARK_BITS
    cdef int64_t i = file.num_bookmarks - 1
    cdef SliceReader last
    if not 0 <= target - reader_tell(reader) <= 1 << BOOKMARK_BITS:
        while next_index(&i, wanted + 1) and not (i and reader_eof(&file.bookmarks[i - 1])):
            last = file.bookmarks[i - 1] if i else file.origin
            read_bytes(pool, &last, NULL, 1 << BOOKMARK_BITS if i else 0)
            file.bookmarks = <SliceReader*>with_capacity(
                file.bookmarks, &file.capacity, i + 1, sizeof(SliceReader)
            )
            file.bookmarks[i] = last
            file.num_bookmarks += 1
        reader[0] = file.bookmarks[min(wanted, file.num_bookmarks - 1)]
    reader_read(pool, reader, NULL, target - reader_tell(reader))


cdef int64_t line_length(const Pool* pool, SliceReader reader, int64_t limit) except -1:
    cdef Steps step = in_steps(0, limit, COPY_STEP)
    cdef const uint8_t* newline
    cdef Span piece
    while next_step(&step) and not reader_eof(&reader):
        reader_take(pool, &reader, step.count, &piece)
        newline = <const uint8_t*>memchr(piece.data, b"\n", piece.size)
        if newline != NULL:
            return step.start + (newline - piece.data) + 1
        step.count = piece.size
    return step.start


cdef int64_t copy_from(const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size) except -1:
    """reader_read, which lets go of the GIL once the stream has turned out to be long."""
    cdef SliceReader ahead = reader[0]
    cdef int64_t count = read_bytes(pool, &ahead, out, min(size, MUCH_WORK))
    if count < size and not reader_eof(&ahead):
        with nogil:
            count += reader_read(pool, &ahead, out + count if out else NULL, size - count)
    reader[0] = ahead
    return count


cdef bytes read_up_to(const Pool* pool, SliceReader* reader, int64_t limit):
    cdef SliceReader ahead = reader[0]
    cdef int64_t size = copy_from(pool, &ahead, NULL, limit)
    cdef uint8_t* data
    out = new_bytes(size, &data)
    cdef int64_t count = copy_from(pool, reader, data, size)
    # It can be shorter only if a custom allocator's blocks were overwritten meanwhile.
    return out if count == size else data[:count]


cdef object wrap_reader(object pool, object owner, const SliceReader* reader, uint64_t generation):
    cdef ByteSliceReader file = ByteSliceReader(pool, UNOPENED, None)
    file.owner = owner
    file.reader = file.origin = reader[0]
    file.generation = generation
    return file
