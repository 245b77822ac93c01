"""ByteSliceWriter and ByteSliceReader: one stream at a time, as binary files."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport INT64_MAX, uint8_t, uint64_t
from libc.string cimport memchr

from cybytepool._args cimport (
    MANY_BYTES, as_bytes, as_index, as_signed, as_size, as_unsigned, as_writable,
)
from cybytepool.core cimport slices
from cybytepool.core.arrays cimport VALUE
from cybytepool.core.errors cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.slices cimport FIRST_LEVEL_SIZE
from cybytepool.core.vint cimport unzigzag, vint_size, zigzag

import io

cdef object UNOPENED = object()  # as `start`: the caller will fill in the reader


@cython.no_gc_clear
cdef class SliceFile(Tenant):
    """What a binary file has beside its reads and writes."""

    cdef Pool* _open_pool(self) except NULL:
        """Take the lock, which the caller must release."""
        if self.closed:
            raise ValueError(f"this {type(self).__name__} is closed")
        self._enter()
        return &self.pool._pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Refuse further reads and writes. The stream stays in the pool."""
        self.closed = True

    def flush(self) -> None:
        """Do nothing: every write goes straight to the pool."""

    def readable(self) -> bool:
        return isinstance(self, ByteSliceReader)

    def seekable(self) -> bool:
        return isinstance(self, ByteSliceReader)

    def writable(self) -> bool:
        return isinstance(self, ByteSliceWriter)

    def isatty(self) -> bool:
        return False

    def fileno(self) -> int:
        raise io.UnsupportedOperation("a stream in a pool has no file descriptor")

    # Libraries know a file by these. Each subclass replaces those that it can do.

    def read(self, size: int | None = -1) -> bytes:
        raise io.UnsupportedOperation("a ByteSliceWriter cannot read")

    def seek(self, offset: int, whence: int = 0) -> int:
        raise io.UnsupportedOperation("a ByteSliceWriter can only append")

    def write(self, data: Buffer) -> int:
        raise io.UnsupportedOperation("a ByteSliceReader cannot write")


cdef int move_into(SliceFile file, object pool) except -1:
    if pool is None:
        raise TypeError("pool must be a ByteBlockPool, not None")
    return file._move_in(pool)


@cython.final
@cython.no_gc_clear
cdef class ByteSliceWriter(SliceFile):
    """ByteSliceWriter(pool, address=None)\n--

    Appends to one stream: a new one, or the one that ends at `address`.
    """

    def __cinit__(self, pool: ByteBlockPool, address: int | None = None):
        move_into(self, pool)
        self.init(address)

    def __repr__(self) -> str:
        return f"<ByteSliceWriter: start {self.start}, address {self.address}>"

    @property
    def address(self) -> int:
        """Where the next byte goes: the stream's end, to give to a reader or to init()."""
        self.pool._lock.wait_turn()
        return slices.writer_address(self._writer)

    def init(self, address: int | None = None) -> None:
        """Switch to the stream that ends at `address`, or begin a new one."""
        cdef int64_t at = 0 if address is None else as_index(address, "address")
        cdef Pool* pool = self._open_pool()
        try:
            if address is None:
                at = slices.writer_start(pool, &self._writer)
            else:
                slices.writer_open(pool, &self._writer, at)
            self.start = at
            self._written = 0
        finally:
            self.release()

    def tell(self) -> int:
        """The number of bytes written since this writer began, or switched to, its stream."""
        self.pool._lock.wait_turn()
        return self._written

    def write(self, data: Buffer) -> int:
        """Append all of `data`, and return its length."""
        cdef Span span
        data = as_bytes(data, &span)
        write(self, span)
        return span.size

    def writelines(self, lines: Iterable[Buffer]) -> None:
        for line in lines:
            self.write(line)

    def write_byte(self, value: int) -> None:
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


cdef int write(ByteSliceWriter file, Span span) except -1:
    cdef Pool* pool = file._open_pool()
    try:
        slices.writer_verify(pool, &file._writer)
        if span.size < MANY_BYTES:
            slices.writer_write(pool, &file._writer, span.data, span.size)
        else:
            with nogil:
                slices.writer_write(pool, &file._writer, span.data, span.size)
        file._written += span.size
    finally:
        file.release()
    return 0


cdef int write_vint(ByteSliceWriter file, uint64_t value) except -1:
    cdef Pool* pool = file._open_pool()
    try:
        slices.writer_verify(pool, &file._writer)
        slices.writer_write_vint(pool, &file._writer, value)
        file._written += vint_size(value)
    finally:
        file.release()
    return 0


@cython.final
@cython.no_gc_clear
cdef class ByteSliceReader(SliceFile):
    """ByteSliceReader(pool, start, end, *, first_size=5)\n--

    Reads the stream from `start` to `end` as it is now, however it grows later.
    `first_size` is the size that new_slice() was given.
    """

    def __cinit__(
        self, pool: ByteBlockPool, start: int, end: int, *, first_size: int = FIRST_LEVEL_SIZE
    ):
        move_into(self, pool)
        self._first_size = as_size(first_size, "first_size")
        if start is not UNOPENED:
            self.init(start, end)

    def __repr__(self) -> str:
        return f"<ByteSliceReader: {self.tell()} bytes read>"

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    def init(self, start: int, end: int) -> None:
        """Switch to another stream."""
        cdef int64_t first = as_index(start, "start")
        cdef int64_t last = as_index(end, "end")
        cdef SliceReader reader
        cdef Pool* pool = self._open_pool()
        try:
            slices.reader_open(pool, &reader, first, last, self._first_size)
            self._reader = self._origin = reader
        finally:
            self.release()

    def eof(self) -> bool:
        self._open_pool()
        cdef bint eof = slices.reader_eof(&self._reader)
        self.release()
        return eof

    def tell(self) -> int:
        """The number of the stream's bytes before the next one to be read."""
        self.pool._lock.wait_turn()
        return slices.reader_tell(&self._reader)

    def seek(self, offset: int, whence: int = 0) -> int:
        """Move as in a file, but no further than the end. Going back walks from the start."""
        cdef int64_t base = as_index(whence, "whence")
        cdef SliceReader reader
        offset = as_index(offset, "offset")
        if not 0 <= base <= 2:
            raise ValueError(f"whence is {base}; it must be 0, 1 or 2")
        cdef Pool* pool = self._open_pool()
        try:
            reader = self._reader
            if base == 2:
                copy_from(pool, &reader, NULL, INT64_MAX)
            target = min(offset + (slices.reader_tell(&reader) if base else 0), INT64_MAX)
            if target < 0:
                raise ValueError(f"cannot seek to {target}, before the start of the stream")
            if target < slices.reader_tell(&reader):
                reader = self._origin
            copy_from(pool, &reader, NULL, target - slices.reader_tell(&reader))
            self._reader = reader
            return slices.reader_tell(&reader)
        finally:
            self.release()

    def read(self, size: int | None = -1) -> bytes:
        """Read up to `size` bytes, or all that are left."""
        cdef int64_t limit = as_limit(size)
        cdef Pool* pool = self._open_pool()
        try:
            return read_from(pool, &self._reader, limit)
        finally:
            self.release()

    def read1(self, size: int | None = -1) -> bytes:
        return self.read(size)

    def readline(self, size: int | None = -1) -> bytes:
        cdef int64_t limit = as_limit(size)
        cdef Pool* pool = self._open_pool()
        try:
            return read_from(pool, &self._reader, line_length(pool, self._reader, limit))
        finally:
            self.release()

    def readlines(self, hint: int | None = -1) -> list[bytes]:
        """Read all lines, or stop once they come to `hint` bytes."""
        cdef int64_t wanted = as_limit(hint) or INT64_MAX
        lines = []
        while wanted > 0 and (line := self.readline()):
            lines.append(line)
            wanted -= len(line)
        return lines

    def readinto(self, out: Buffer) -> int:
        """Fill as much of `out` as there are bytes for, and return how many."""
        cdef Span span
        out = as_writable(out, &span)
        cdef Pool* pool = self._open_pool()
        try:
            return copy_from(pool, &self._reader, <uint8_t*>span.data, span.size)
        finally:
            self.release()

    def skip(self, size: int) -> int:
        """Pass over up to `size` bytes, and return how many there were."""
        cdef int64_t limit = as_size(size, "size")
        cdef Pool* pool = self._open_pool()
        try:
            return copy_from(pool, &self._reader, NULL, limit)
        finally:
            self.release()

    def read_byte(self) -> int:
        cdef Pool* pool = self._open_pool()
        try:
            return slices.reader_read_byte(pool, &self._reader)
        finally:
            self.release()

    def read_vint(self) -> int:
        return read_vint(self)

    def read_zint(self) -> int:
        return unzigzag(read_vint(self))


cdef int64_t as_limit(object size) except -1:
    cdef int64_t limit = -1 if size is None else as_index(size, "size")
    return INT64_MAX if limit < 0 else limit


cdef uint64_t read_vint(ByteSliceReader file) except? 1:
    cdef uint64_t value = 0
    cdef Pool* pool = file._open_pool()
    try:
        slices.reader_read_vint(pool, &file._reader, &value)
    finally:
        file.release()
    return value


cdef int64_t line_length(const Pool* pool, SliceReader reader, int64_t limit) except -1:
    cdef Pacer pacer = new_pacer()
    cdef int64_t length = 0
    cdef const uint8_t* newline
    cdef Span run
    while length < limit and not slices.reader_eof(&reader):
        slices.reader_take(pool, &reader, limit - length, &run)
        newline = <const uint8_t*>memchr(run.data, b"\n", run.size)
        if newline != NULL:
            return length + (newline - run.data) + 1
        length += run.size
        pace(&pacer, run.size)
    return length


cdef int64_t copy_from(const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size) except -1:
    """reader_read, which lets go of the GIL once the stream has turned out to be long."""
    cdef SliceReader ahead = reader[0]
    cdef int64_t count = slices.reader_read(pool, &ahead, out, min(size, <int64_t>MANY_BYTES))
    if count < size and not slices.reader_eof(&ahead):
        with nogil:
            count += slices.reader_read(pool, &ahead, out + count if out else NULL, size - count)
    reader[0] = ahead
    return count


cdef bytes read_from(const Pool* pool, SliceReader* reader, int64_t limit):
    cdef SliceReader ahead = reader[0]
    cdef int64_t size = copy_from(pool, &ahead, NULL, limit)
    out = PyBytes_FromStringAndSize(NULL, size)
    cdef int64_t count = copy_from(pool, reader, <uint8_t*>PyBytes_AS_STRING(out), size)
    # It can be shorter only if a custom allocator's blocks were overwritten meanwhile.
    return out if count == size else out[:count]


cdef ByteSliceReader wrap_reader(ByteBlockPool pool, const SliceReader* reader):
    cdef ByteSliceReader file = ByteSliceReader(pool, UNOPENED, None)
    file._reader = file._origin = reader[0]
    return file


io.BufferedIOBase.register(SliceFile)
