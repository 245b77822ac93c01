"""Checking a mapped file's pieces."""

cimport cython
from cpython.memoryview cimport PyMemoryView_GET_BUFFER

from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.interpreter cimport Call, call_library, leave_call, resume_call
from cybytepool.runtime.memory cimport allocate_zeros, deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.runtime.system cimport atomic_replace

import zlib

from cybytepool.runtime.exceptions import BadFileError


cdef enum:
    MOST_PIECES = 256  # checked in one call: zlib then lets go of the GIL, and must wait for it


@cython.no_gc
cdef class MappedFile:
    def __cinit__(self, path: str, memoryview body not None, checksums: memoryview):
        self.path, self.body, self.checksums = str.__str__(path), body, checksums
        self.mapped = Mapped(<const uint8_t*>PyMemoryView_GET_BUFFER(body).buf, NULL, <void*>self)
        self.mapped.checked_to = <int64_t*>allocate_zeros(len(checksums) >> 2, sizeof(int64_t))

    def __dealloc__(self):
        cdef Call call = leave_call()  # unmapping drops the GIL
        self.body = self.checksums = None
        resume_call(call)
        deallocate(self.mapped.checked_to)

    cdef object damaged(self, object what):
        if isinstance(what, BadFileError):
            return what
        text = what if type(what) is str else what.args[-1]  # str() would run signal handlers
        return BadFileError(f"{self.path} is damaged: {text}")


cdef int check_stretch(MappedFile file, int64_t first, int64_t end) except -1:
    """The checksum of each piece goes on from the one before, so one call checks any stretch."""
    before = int.from_bytes(file.checksums[4 * first - 4 : 4 * first], "little") if first else 0
    found = call_library(zlib.crc32, (file.body[first << PIECE_BITS : end << PIECE_BITS], before))
    if found.to_bytes(4, "little") != file.checksums[4 * end - 4 : 4 * end]:
        raise file.damaged("a checksum does not match")
    while first < end:
        atomic_replace(&file.mapped.checked_to[first], 0, first + 1)
        first += 1


cdef int check_pieces(const Mapped* mapped, int64_t first, int64_t last) except -1 nogil:
    cdef Steps step = in_steps(first, last + 1, MOST_PIECES)
    cdef int64_t count
    while next_step(&step):
        count = 0
        while count < step.count and not atomic_load(&mapped.checked_to[step.start + count]):
            count += 1
        if count:
            with gil:
                check_stretch(<MappedFile>mapped.owner, step.start, step.start + count)
        step.count = max(count, 1)
    count = atomic_load(&mapped.checked_to[first])
    atomic_replace(&mapped.checked_to[first], count, max(count, last + 1))


cdef int refuse_stored(const Mapped* mapped, const char* what) except -1 nogil:
    if mapped == NULL:
        return value_error(what)
    with gil:
        raise (<MappedFile>mapped.owner).damaged(what.decode())
