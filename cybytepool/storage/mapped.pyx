"""Checking a mapped file's pieces."""

cimport cython
from cpython.memoryview cimport PyMemoryView_GET_BUFFER

from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.interpreter cimport park_if_finalizing
from cybytepool.runtime.memory cimport allocate_zeros, deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.runtime.system cimport atomic_replace

import zlib

from cybytepool.runtime.exceptions import BadFileError


cdef enum:
    MOST_PIECES = 256  # checked in one call: zlib then lets go of the GIL, and must wait for it


@cython.final
@cython.no_gc
cdef class MappedFile:
    def __cinit__(self, path: str, memoryview body not None, checksums: memoryview):
        self.path, self.body, self.checksums = path, body, checksums
        self.mapped = Mapped(<const uint8_t*>PyMemoryView_GET_BUFFER(body).buf, NULL, <void*>self)
        self.mapped.is_checked = <int64_t*>allocate_zeros(len(checksums) >> 2, sizeof(int64_t))

    def __dealloc__(self):
        deallocate(self.mapped.is_checked)

    cdef object damaged(self, object what):
        if isinstance(what, BadFileError):
            return what
        return BadFileError(f"{self.path} is damaged: {what}")


cdef int check_stretch(MappedFile file, int64_t first, int64_t end) except -1:
    """The checksum of each piece goes on from the one before, so one call checks any stretch."""
    before = int.from_bytes(file.checksums[4 * first - 4 : 4 * first], "little") if first else 0
    found = zlib.crc32(file.body[first << PIECE_BITS : end << PIECE_BITS], before)
    if found.to_bytes(4, "little") != file.checksums[4 * end - 4 : 4 * end]:
        raise file.damaged("a checksum does not match")
    while first < end:
        atomic_replace(&file.mapped.is_checked[first], False, True)
        first += 1


cdef int check_pieces(const Mapped* mapped, int64_t first, int64_t last) except -1 nogil:
    cdef Steps step = in_steps(first, last + 1, MOST_PIECES)
    cdef int64_t count
    while next_step(&step):
        count = 0
        while count < step.count and not is_checked(mapped, step.start + count):
            count += 1
        if count:
            park_if_finalizing()
            with gil:
                check_stretch(<MappedFile>mapped.owner, step.start, step.start + count)
        step.count = max(count, 1)


cdef int refuse_stored(const Mapped* mapped, const char* what) except -1 nogil:
    if mapped == NULL:
        return value_error(what)
    park_if_finalizing()
    with gil:
        raise (<MappedFile>mapped.owner).damaged(what.decode())
