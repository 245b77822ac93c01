"""ByteSliceWriter and ByteSliceReader: one stream as a binary file."""

cimport cython
from libc.stdint cimport INT64_MAX, uint8_t
from libc.string cimport memchr

from cybytepool._pool cimport ByteBlockPool, as_pool
from cybytepool.columns.typed cimport VINT, as_number
from cybytepool.core.pool cimport pool_at
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, MARKER, SliceWriter, read_bytes, reader_eof, reader_read_byte,
    reader_read_vint, reader_take, reader_tell, write_if_room, writer_address, writer_level,
    writer_room,
)
from cybytepool.pool.blocks cimport ledger_of
from cybytepool.pool.calls cimport reader_open, reader_read, writer_start, writer_write
from cybytepool.pool.ledger cimport Entry, Ledger, find_end, most_room, set_end
from cybytepool.pool.shared cimport SharedPool, attempt_on, is_idle, lock_pool, must_retry, unlock
from cybytepool.runtime.arguments cimport as_bytes, as_index, as_signed, as_size, as_writable
from cybytepool.runtime.arrays cimport new_bytes
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span, likely
from cybytepool.runtime.memory cimport deallocate, grow_array
from cybytepool.runtime.pacing cimport (
    COPY_STEP, MUCH_WORK, Steps, in_steps, next_index, next_step, paced, run_native,
)
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, put_vint, unzigzag, zigzag

import io


cdef enum:
    SEEK_BITS = 11  # a chain leads only forward, so seek() leaves a seek point every 2 KiB
    SHORT_READ = 2048   # bytes, which are copied before it is known how many there are

cdef object UNOPENED = object()  # as a reader's `start`: the caller will fill it in


@cython.no_gc_clear
cdef class SliceFile:
    """What any binary file has. Cython cannot extend the layout of io's own base classes."""

    cdef readonly ByteBlockPool pool
    """The ByteBlockPool that holds the stream."""
    cdef readonly bint closed
    """Whether close() has been called."""
    cdef SharedPool shared
    cdef Pool* native
    cdef uint64_t generation  # of the pool, when this was made
    cdef object __weakref__

    cdef int use_pool(self, object pool) except -1:
        self.pool = as_pool(pool)
        self.shared = self.pool._shared
        self.native = &self.shared.blocks.pool
        self.generation = self.native.generation

    cdef int check_open(self) except -1:
        if self.closed:
            raise ValueError(f"this {type(self).__name__} is closed")

    @cython.final
    cdef inline bint is_usable(self) noexcept:
        return likely(not self.closed and self.generation == self.native.generation)

    @cython.final
    cdef inline bint needs_no_lock(self, bint writes) noexcept:
        return likely(is_idle(self.shared, writes)) and self.is_usable()

    @cython.final
    cdef inline int check_usable(self) except -1:
        """Under the lock, which is released if it is not."""
        if self.is_usable():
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
        raise unsupported(self, "read")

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

    def writelines(self, lines: Iterable[Buffer]) -> None:
        """Raise io.UnsupportedOperation."""
        raise unsupported(self, "write")

    # These call read() or readinto(), or iterate.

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
        self.switch_to(address)

    def __repr__(self) -> str:
        return f"<ByteSliceWriter: start {self.start}, address {self.address}>"

    @property
    def start(self) -> int:
        """The address at which this writer began, or switched to, its stream."""
        return self.first

    @property
    def address(self) -> int:
        """Where the next byte goes: the stream's end, to give to a reader or to init()."""
        self.shared.wait_for_writer()
        return writer_address(self.writer)

    def init(self, address: int | None = None) -> None:
        """Switch to the stream that ends at `address`, or begin a new one."""
        self.switch_to(address)

    cdef int switch_to(self, object address) except -1:
        cdef int64_t at = 0 if address is None else as_index(address, "address")
        cdef Pool* pool = self.native
        lock_pool(self.shared, True)
        self.check_usable()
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
        self.shared.wait_for_writer()
        return self.written

    def write(self, data: Buffer) -> int:
        """Append all of `data`, and return its length."""
        return write_object(self, data)

    def writelines(self, lines: Iterable[Buffer]) -> None:
        """write() each of `lines`. Nothing is put between them."""
        self.check_open()
        for line in paced(lines):
            write_object(self, line)

    def write_byte(self, value: int) -> None:
        """Append a byte from 0 to 255."""
        cdef int64_t number = as_signed(value)
        cdef uint8_t byte = <uint8_t>number
        if byte != number:
            raise ValueError(f"value is {number}; a byte must be from 0 to 255")
        write(self, Span(&byte, 1))

    def write_vint(self, value: int) -> None:
        """Append an integer from 0 to 2**64 - 1, in one to ten bytes."""
        write_vint(self, as_number(VINT, value))

    def write_zint(self, value: int) -> None:
        """Append an integer from -2**63 to 2**63 - 1; those near zero are short."""
        write_vint(self, zigzag(as_signed(value)))


cdef inline int check_still_the_end(ByteSliceWriter file) except -1:
    cdef const Pool* pool = file.native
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


cdef inline void note_write(ByteSliceWriter file, int64_t room, int64_t size) noexcept:
    """Tell the ledger where the stream now ends, which its bytes do not show if they are zeros."""
    cdef Ledger* ledger = ledger_of(file.native)
    if size > room:
        if file.entry >= 0:
            set_end(&ledger.entries[file.entry], 0)
        file.entry = ledger.size - 1
    if file.entry >= 0:
        set_end(&ledger.entries[file.entry], writer_room(file.writer))
    file.written += size


cdef inline int write(ByteSliceWriter file, Span span) except -1:
    cdef int64_t room = writer_room(file.writer)
    if span.size > room or not file.needs_no_lock(True):
        return write_under_lock(file, span)
    check_still_the_end(file)
    write_if_room(file.native, &file.writer, span.data, span.size)
    note_write(file, room, span.size)


cdef int write_under_lock(ByteSliceWriter file, Span span) except -1:
    cdef int64_t room
    while attempt_on(file.shared, True):
        file.check_usable()
        room = writer_room(file.writer)
        try:
            check_still_the_end(file)
            run_native(span.size, writer_write, file.native, &file.writer, span.data, span.size)
            note_write(file, room, span.size)
            return 0
        finally:
            if must_retry(file.shared):
                continue


cdef inline int64_t write_object(ByteSliceWriter file, object data) except -1:
    cdef Span span
    if file.closed:
        file.check_open()
    data = as_bytes(data, &span)
    write(file, span)
    return span.size


cdef int write_vint(ByteSliceWriter file, uint64_t value) except -1:
    cdef uint8_t[4 * MAX_VINT_SIZE] encoded  # or GCC warns of a copy that cannot happen
    return write(file, Span(&encoded[0], put_vint(encoded, value) - &encoded[0]))


@cython.final
@cython.no_gc_clear
cdef class ByteSliceReader(SliceFile):
    """ByteSliceReader(pool, start, end, *, first_size=5)\n--

    Reads the stream from `start` to `end` as it is now, however it grows later.
    `first_size` is the size that new_slice() was given.
    """

    cdef SliceReader reader
    cdef SliceReader origin      # the reader as it was opened
    cdef SliceReader* seek_points
    cdef int64_t num_seek_points
    cdef int64_t capacity        # of `seek_points`
    cdef int64_t first_size
    cdef int64_t num_lines       # given by iteration, which list() and the like never interrupt
    cdef bint is_busy
    cdef object owner            # keeps a ByteStreams in its pool, and its runs valid

    def __cinit__(
        self, pool: ByteBlockPool, start: int, end: int, *, first_size: int = FIRST_LEVEL_SIZE
    ):
        self.use_pool(pool)
        self.first_size = as_size(first_size, "first_size")
        if start is not UNOPENED:
            self.switch_to(start, end)

    def __dealloc__(self):
        deallocate(self.seek_points)

    def __repr__(self) -> str:
        return f"<ByteSliceReader: {reader_tell(&self.reader)} bytes read>"

    def __next__(self) -> bytes:
        with cython.critical_section(self):
            next_index(&self.num_lines, INT64_MAX)
        cdef bytes line = read_line(self, INT64_MAX)
        if not line:
            raise StopIteration
        return line

    cdef bint attempt(self) except -1:
        """Readers share the pool, but two calls on one reader must take turns."""
        cdef bint was_busy
        attempt_on(self.shared, False)
        self.check_usable()
        with cython.critical_section(self):
            was_busy = self.is_busy
            self.is_busy = True
        if was_busy:
            unlock(self.shared)
            attempt_on(self.shared, True)
            self.check_usable()
        return True

    cdef bint leave(self) except -1:
        """Return whether it must retry, which a step that is not paced never must."""
        with cython.critical_section(self):
            self.is_busy = False
        return must_retry(self.shared)

    cdef inline SliceReader place(self) except *:
        if self.needs_no_lock(False):
            return self.reader
        self.attempt()
        cdef SliceReader reader = self.reader
        self.leave()
        return reader

    def init(self, start: int, end: int) -> None:
        """Switch to the stream from address `start` to address `end`."""
        self.switch_to(start, end)

    cdef int switch_to(self, object start, object end) except -1:
        cdef int64_t first = as_index(start, "start")
        cdef int64_t last = as_index(end, "end")
        cdef SliceReader reader
        while self.attempt():
            try:
                reader_open(self.native, &reader, first, last, self.first_size)
                self.reader = self.origin = reader
                self.num_seek_points = 0
                return 0
            finally:
                if self.leave():
                    continue

    def eof(self) -> bool:
        """Whether all of the stream has been read."""
        cdef SliceReader reader = self.place()
        return reader_eof(&reader)

    def tell(self) -> int:
        """The number of the stream's bytes before the next one to be read."""
        cdef SliceReader reader = self.place()
        return reader_tell(&reader)

    def seek(self, offset: int, whence: int = 0) -> int:
        """Move as in a BytesIO, but no further than the end. Return the new place."""
        cdef int64_t base = as_index(whence, "whence")
        cdef int64_t target = as_index(offset, "offset")
        if not 0 <= base <= 2:
            raise ValueError(f"whence is {base}; it must be 0, 1 or 2")
        if base == 0 and target < 0:
            raise ValueError(f"cannot seek to {target}, before the start of the stream")
        cdef SliceReader reader
        cdef int64_t start
        while self.attempt():
            try:
                reader = self.reader
                if base == 2:
                    move(self, &reader, INT64_MAX)
                start = reader_tell(&reader) if base else 0
                move(self, &reader, max(0, min(target, INT64_MAX >> 1) + start))
                self.reader = reader
                return reader_tell(&reader)
            finally:
                if self.leave():
                    continue

    def read(self, size: int | None = -1) -> bytes:
        """Read up to `size` bytes, or all that are left."""
        cdef int64_t limit = as_limit(size)
        if limit <= SHORT_READ and self.needs_no_lock(False):
            return read_up_to(self.native, &self.reader, limit)
        while self.attempt():
            try:
                return read_up_to(self.native, &self.reader, limit)
            finally:
                if self.leave():
                    continue

    def readline(self, size: int | None = -1) -> bytes:
        """Read to the end of a line, or up to `size` bytes."""
        return read_line(self, as_limit(size))

    def readinto(self, out: Buffer) -> int:
        """Fill as much of `out` as there are bytes for, and return how many."""
        cdef Span span
        out = as_writable(out, &span)
        return read_into(self, <uint8_t*>span.data, span.size)

    def skip(self, size: int) -> int:
        """Pass over up to `size` bytes, and return how many there were."""
        return read_into(self, NULL, as_size(size, "size"))

    def read_byte(self) -> int:
        """Read one byte, or raise EOFError."""
        if self.needs_no_lock(False):
            return reader_read_byte(self.native, &self.reader)
        self.attempt()
        try:
            return reader_read_byte(self.native, &self.reader)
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
    cdef bint locks = not file.needs_no_lock(False)
    if locks:
        file.attempt()
    try:
        reader_read_vint(file.native, &file.reader, &value)
    finally:
        if locks:
            file.leave()
    return value


cdef int64_t read_into(ByteSliceReader file, uint8_t* out, int64_t size) except -1:
    if size <= SHORT_READ and file.needs_no_lock(False):
        return reader_read(file.native, &file.reader, out, size)
    while file.attempt():
        try:
            return copy_from(file.native, &file.reader, out, size)
        finally:
            if file.leave():
                continue


cdef inline bytes read_line(ByteSliceReader file, int64_t limit):
    cdef int64_t size = line_in(&file.reader, limit) if file.needs_no_lock(False) else 0
    if size:
        return read_in_slice(&file.reader, size)
    while file.attempt():
        try:
            size = line_length(file.native, file.reader, limit)
            return read_up_to(file.native, &file.reader, size)
        finally:
            if file.leave():
                continue


cdef int move(ByteSliceReader file, SliceReader* reader, int64_t target) except -1:
    """Put `reader` at `target`, or at the end, going by way of the seek point before it."""
    cdef int64_t wanted = target >> SEEK_BITS
    cdef int64_t i = file.num_seek_points - 1
    cdef SliceReader last
    if not 0 <= target - reader_tell(reader) <= 1 << SEEK_BITS:
        while next_index(&i, wanted + 1) and not (i and reader_eof(&file.seek_points[i - 1])):
            last = file.seek_points[i - 1] if i else file.origin
            read_bytes(file.native, &last, NULL, 1 << SEEK_BITS if i else 0)
            grow_array(&file.seek_points, &file.capacity, i + 1, sizeof(SliceReader))
            file.seek_points[i] = last
            file.num_seek_points += 1
        reader[0] = file.seek_points[min(wanted, file.num_seek_points - 1)]
    reader_read(file.native, reader, NULL, target - reader_tell(reader))


cdef inline int64_t short_part(const SliceReader* reader) noexcept:
    """How many bytes lie together, and need no pacing. A compact stream is one long piece."""
    return min(<int64_t>(reader.stop - reader.next), <int64_t>SHORT_READ)


cdef inline int64_t line_in(const SliceReader* reader, int64_t limit) noexcept:
    """The length of the next line, or 0 unless it ends in the short part."""
    cdef const void* newline = memchr(reader.next, b"\n", min(limit, short_part(reader)))
    return <const uint8_t*>newline + 1 - reader.next if newline else 0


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


cdef inline bytes read_in_slice(SliceReader* reader, int64_t size):
    out = reader.next[:size]
    reader.next += size
    return out


cdef bytes read_up_to(const Pool* pool, SliceReader* reader, int64_t limit):
    if limit <= short_part(reader):
        return read_in_slice(reader, limit)
    cdef SliceReader ahead = reader[0]
    cdef uint8_t[SHORT_READ] first
    cdef int64_t count = read_bytes(pool, &ahead, first, min(limit, <int64_t>SHORT_READ))
    if count < limit and not reader_eof(&ahead):
        return read_long(pool, reader, limit)
    out = first[:count]
    reader[0] = ahead
    return out


cdef bytes read_long(const Pool* pool, SliceReader* reader, int64_t limit):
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
