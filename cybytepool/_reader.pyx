"""ByteSliceReader."""

cimport cython
from libc.stdint cimport INT64_MAX, uint8_t
from libc.string cimport memchr

from cybytepool._args cimport MANY_BYTES, as_index, as_limit, as_size, as_writable
from cybytepool._results cimport new_bytes
from cybytepool._slice_file cimport SliceFile, is_usable
from cybytepool.core cimport slices
from cybytepool.core.addresses cimport reader_open
from cybytepool.core.memory cimport deallocate, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace_with_gil
from cybytepool.core.pool cimport Span
from cybytepool.core.slices cimport FIRST_LEVEL_SIZE, reader_eof, reader_tell
from cybytepool.core.vint cimport unzigzag


cdef enum:
    BOOKMARK_BITS = 12  # a chain leads only forward, so seek() leaves a bookmark every 4 KiB

cdef object UNOPENED = object()  # as `start`: the caller will fill in the reader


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
        self.move_in(pool)
        self.first_size = as_size(first_size, "first_size")
        if start is not UNOPENED:
            self.init(start, end)

    def __dealloc__(self):
        deallocate(self.bookmarks)

    def __repr__(self) -> str:
        return f"<ByteSliceReader: {reader_tell(&self.reader)} bytes read>"

    cdef const Pool* enter(self) except NULL:
        """Readers share the pool, but two calls on one reader must take turns."""
        cdef const Pool* pool = self.pool.acquire_shared()
        cdef bint was_busy
        if not is_usable(self):
            self.refuse()
        with cython.critical_section(self):
            was_busy = self.is_busy
            self.is_busy = True
        if was_busy:
            self.pool._leave()
            self.pool.acquire()
            if not is_usable(self):
                self.refuse()
        return pool

    cdef void leave(self) noexcept:
        with cython.critical_section(self):
            self.is_busy = False
        self.pool._leave()

    def readable(self) -> bool:
        """True: a reader can be read."""
        self.check_open()
        return True

    def seekable(self) -> bool:
        """True: a reader can seek."""
        self.check_open()
        return True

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
            return read_from(pool, &self.reader, limit)
        finally:
            self.leave()

    def readline(self, size: int | None = -1) -> bytes:
        """Read to the end of a line, or up to `size` bytes."""
        cdef int64_t limit = as_limit(size)
        cdef const Pool* pool = self.enter()
        try:
            return read_from(pool, &self.reader, line_length(pool, self.reader, limit))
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
            return slices.reader_read_byte(pool, &self.reader)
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
        slices.reader_read_vint(pool, &file.reader, &value)
    finally:
        file.leave()
    return value


cdef int move(
    ByteSliceReader file, const Pool* pool, SliceReader* reader, int64_t target
) except -1:
    """Put `reader` at `target`, or at the end, going by way of the bookmark before it."""
    cdef Pacer pacer = new_pacer()
    cdef int64_t wanted = target >> BOOKMARK_BITS
    cdef SliceReader last
    if not 0 <= target - reader_tell(reader) <= 1 << BOOKMARK_BITS:
        while file.num_bookmarks <= wanted:
            last = file.origin
            if file.num_bookmarks:
                last = file.bookmarks[file.num_bookmarks - 1]
                if reader_eof(&last):
                    break
                slices.reader_read(pool, &last, NULL, 1 << BOOKMARK_BITS)
            file.bookmarks = <SliceReader*>with_capacity(
                file.bookmarks, &file.capacity, file.num_bookmarks + 1, sizeof(SliceReader)
            )
            file.bookmarks[file.num_bookmarks] = last
            file.num_bookmarks += 1
            pace_with_gil(&pacer, 1 << BOOKMARK_BITS)
        reader[0] = file.bookmarks[min(wanted, file.num_bookmarks - 1)]
    slices.reader_read(pool, reader, NULL, target - reader_tell(reader))
    return 0


cdef int64_t line_length(const Pool* pool, SliceReader reader, int64_t limit) except -1:
    cdef Pacer pacer = new_pacer()
    cdef int64_t length = 0
    cdef const uint8_t* newline
    cdef Span run
    while length < limit and not reader_eof(&reader):
        slices.reader_take(pool, &reader, limit - length, &run)
        newline = <const uint8_t*>memchr(run.data, b"\n", run.size)
        if newline != NULL:
            return length + (newline - run.data) + 1
        length += run.size
        pace_with_gil(&pacer, run.size)
    return length


cdef int64_t copy_from(const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size) except -1:
    """reader_read, which lets go of the GIL once the stream has turned out to be long."""
    cdef SliceReader ahead = reader[0]
    cdef int64_t count = slices.reader_read(pool, &ahead, out, min(size, <int64_t>MANY_BYTES))
    if count < size and not reader_eof(&ahead):
        with nogil:
            count += slices.reader_read(pool, &ahead, out + count if out else NULL, size - count)
    reader[0] = ahead
    return count


cdef bytes read_from(const Pool* pool, SliceReader* reader, int64_t limit):
    cdef SliceReader ahead = reader[0]
    cdef int64_t size = copy_from(pool, &ahead, NULL, limit)
    cdef uint8_t* data
    out = new_bytes(size, &data)
    cdef int64_t count = copy_from(pool, reader, data, size)
    # It can be shorter only if a custom allocator's blocks were overwritten meanwhile.
    return out if count == size else data[:count]


cdef object new_reader(Tenant owner, object runs, const SliceReader* reader, uint64_t generation):
    """Wrap a reader that was opened when the pool was of this generation."""
    cdef ByteSliceReader file = ByteSliceReader(owner.pool, UNOPENED, None)
    file.owner = owner, runs
    file.reader = file.origin = reader[0]
    file.generation = generation
    return file
