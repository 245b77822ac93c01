"""The checksums of a file's body, as it is written or read."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory

from cybytepool.core.mapped cimport PIECE_BITS
from cybytepool.core.pacing cimport pace_with_gil

from zlib import crc32


cdef enum:
    # zlib keeps the GIL for this many bytes. If it let go for each piece, a busy thread would
    # make each take 5 ms.
    STEP = 4096


@cython.final
cdef class Checksums:
    def __cinit__(self):
        self.finished = bytearray()
        self.latest = 0

    cdef int update(self, const uint8_t* data, int64_t size) except -1:
        cdef int64_t count
        while size:
            count = min(size, STEP - self.size % STEP)
            pace_with_gil(&self.pacer, count)
            view = PyMemoryView_FromMemory(<char*>data, count, PyBUF_READ)
            self.latest = crc32(view, self.latest)
            data += count
            size -= count
            self.size += count
            if self.size % (1 << PIECE_BITS) == 0:
                self.finished += self.latest.to_bytes(4, "little")
        return 0

    def table(self) -> bytes:
        """As it follows the body."""
        last = self.latest.to_bytes(4, "little") if self.size % (1 << PIECE_BITS) else b""
        return bytes(self.finished) + last
