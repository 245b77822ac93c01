"""What the writer and the reader have in common: all that a binary file has beside its data.

They cannot inherit it from io, whose base classes have a layout that Cython cannot extend.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t

from cybytepool._args cimport as_limit
from cybytepool._tenant cimport was_reset
from cybytepool.core.pacing cimport OBJECT_WORK, Pacer, new_pacer, pace_with_gil

import io


@cython.no_gc_clear
cdef class SliceFile:
    """One stream of a pool, as a binary file."""

    cdef int move_in(self, object pool) except -1:
        if not isinstance(pool, ByteBlockPool):
            raise TypeError(f"pool must be a ByteBlockPool, not {pool!r:.60}")
        self.pool = pool
        self.generation = self.pool._pool.generation
        return 0

    cdef int check_open(self) except -1:
        if self.closed:
            raise ValueError(f"this {type(self).__name__} is closed")
        return 0

    cdef int refuse(self) except -1:
        """Release the lock, and say why this file is not usable."""
        self.pool._leave()
        self.check_open()
        raise was_reset(self)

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
            pace_with_gil(&self.pacer, OBJECT_WORK)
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

    # Each subclass replaces those of the rest that it can do.

    def readable(self) -> bool:
        """False: only a ByteSliceReader reads."""
        self.check_open()
        return False

    def seekable(self) -> bool:
        """False: only a ByteSliceReader seeks."""
        self.check_open()
        return False

    def writable(self) -> bool:
        """False: only a ByteSliceWriter writes."""
        self.check_open()
        return False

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

    # These are made of those.

    def read1(self, size: int | None = -1) -> bytes:
        """The same as read()."""
        return self.read(size)

    def readinto1(self, out: Buffer) -> int:
        """The same as readinto()."""
        return self.readinto(out)

    def readlines(self, hint: int | None = -1) -> list[bytes]:
        """Read all lines, or stop once they come to `hint` bytes."""
        cdef int64_t wanted = as_limit(hint) or INT64_MAX
        cdef Pacer pacer = new_pacer()
        lines = []
        while wanted > 0 and (line := self.readline()):
            lines.append(line)
            wanted -= len(line)
            pace_with_gil(&pacer, OBJECT_WORK + len(line))
        return lines

    def writelines(self, lines: Iterable[Buffer]) -> None:
        """write() each of `lines`. Nothing is put between them."""
        cdef Pacer pacer = new_pacer()
        self.check_open()
        write = self.write
        for line in lines:
            pace_with_gil(&pacer, OBJECT_WORK + write(line))


cdef object unsupported(SliceFile file, str action):
    return io.UnsupportedOperation(f"a {type(file).__name__} cannot {action}")


io.BufferedIOBase.register(SliceFile)
