"""Where an object's sections come from: a pickle, a file that is read, or one that is mapped."""

cimport cython
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport uint8_t

from cybytepool._args cimport as_bytes
from cybytepool._results cimport HeapMemory
from cybytepool.core.interpreter cimport run_signal_handlers, stop_if_left_behind
from cybytepool.core.machine cimport atomic_replace, load32
from cybytepool.core.mapped cimport PIECE_BITS, check_mapped, is_checked
from cybytepool.core.memory cimport allocate_zeros, deallocate
from cybytepool.core.runs cimport RUN_SLACK
from cybytepool.storage.checksums cimport Checksums
from cybytepool.storage.store cimport Store, new_section

import zlib

from cybytepool.core.exceptions import BadFileError

PIECE_SIZE = 1 << PIECE_BITS


cdef enum:
    MOST_PIECES = 256  # read or checked in one call, between chances for Ctrl-C


cdef class Source:
    cdef int64_t number(self, int64_t least, int64_t most) except? -1:
        if not self.numbers:
            raise ValueError("a number is missing")
        number = self.numbers.pop(0)
        if not least <= number <= most:
            raise ValueError(f"it has {number} where there must be {least} to {most}")
        return number

    cdef object section(self, Span* span):
        if not self.sections:
            raise ValueError("a section is missing")
        cdef HeapMemory memory = self.sections.pop(0)
        span[0] = Span(<const uint8_t*>memory.data, memory.size)
        return memory

    cdef object array(self, int64_t count, int64_t itemsize, const void** items):
        cdef Span span
        owner = self.section(&span)
        if span.size != count * itemsize:
            raise ValueError(f"a section has {span.size} bytes, not {count * itemsize}")
        items[0] = span.data
        return owner

    cdef bytes read(self):
        cdef Span span
        _owner = self.section(&span)
        check_mapped(self.mapped, span.data, span.size)
        return span.data[:span.size]

    def check_all_taken(self) -> None:
        if self.numbers or self.sections:
            raise ValueError("it has more numbers or sections than its class does")


def copy_of(numbers: Iterable[int], buffers: Iterable[Buffer]) -> Source:
    cdef Source source = Source()
    cdef Store store = Store()
    cdef Span span
    for buffer in buffers:
        _owner = as_bytes(buffer, &span)
        store.add(span.data, span.size)
    source.numbers = list(numbers)
    source.sections = store.sections
    return source


def check_places(places: list[tuple[int, int]], body_size: int) -> None:
    """Of the sections: each one's offset and size."""
    end = 0
    for offset, size in places:
        if offset < end or size < 0 or offset % 8 or offset + size + RUN_SLACK > body_size:
            raise ValueError(f"a section of {size} bytes cannot be at offset {offset}")
        end = offset + size


cdef HeapMemory read_section(object file, int64_t size, Checksums checksums):
    cdef HeapMemory section = new_section(size)
    cdef int64_t start, count
    view = memoryview(section)
    for start in range(0, size, MOST_PIECES << PIECE_BITS):
        count = min(size - start, MOST_PIECES << PIECE_BITS)
        if file.readinto(view[start : start + count]) != count:
            raise ValueError("it was cut short while it was being read")
        checksums.update(<uint8_t*>section.data + start, count)
    return section


def read_body(
    file: BinaryIO, body_size: int, numbers: Iterable[int], places: list[tuple[int, int]]
) -> Source:
    """Each section gets memory of its own, so that it can be freed or taken over by itself."""
    cdef Checksums checksums = Checksums()
    cdef Source source = Source()
    source.is_file = True
    source.numbers = list(numbers)
    source.sections = []
    for offset, size in places:
        read_section(file, offset - checksums.size, checksums)
        source.sections.append(read_section(file, size, checksums))
    read_section(file, body_size - checksums.size, checksums)
    if file.read() != checksums.table():
        raise ValueError("a checksum does not match")
    return source


@cython.final
@cython.no_gc
cdef class MappedFile:
    """The checksum of each piece runs on from the one before, so one call checks any stretch."""

    cdef Mapped mapped
    cdef object path
    cdef object body
    cdef object checksums
    cdef Span checksum_span

    def __cinit__(self, path: str, body: memoryview, checksums: memoryview):
        self.path, self.body, self.checksums = path, body, checksums
        self.checksum_span = span_of(checksums)
        self.mapped = Mapped(span_of(body).data, NULL, <void*>self, check, refuse)
        self.mapped.is_checked = <int64_t*>allocate_zeros(len(checksums) >> 2, sizeof(int64_t))

    def __dealloc__(self):
        deallocate(self.mapped.is_checked)

    cdef int check_pieces(self, int64_t first, int64_t end) except -1:
        cdef const uint8_t* checksums = self.checksum_span.data
        before = load32(checksums + 4 * (first - 1)) if first else 0
        stretch = self.body[first << PIECE_BITS : end << PIECE_BITS]
        if zlib.crc32(stretch, before) != load32(checksums + 4 * (end - 1)):
            raise BadFileError(f"{self.path} is damaged: a checksum does not match")
        while first < end:
            atomic_replace(&self.mapped.is_checked[first], False, True)
            first += 1
        return 0


cdef Span span_of(object view) except *:
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(<memoryview?>view)
    return Span(<const uint8_t*>buffer.buf, buffer.len)


cdef int check(void* owner, int64_t first, int64_t last) except -1 nogil:
    cdef const Mapped* mapped = &(<MappedFile>owner).mapped
    cdef int64_t end
    while first <= last:
        end = first
        while end <= last and end - first < MOST_PIECES and not is_checked(mapped, end):
            end += 1
        if end > first:
            stop_if_left_behind()
            with gil:
                run_signal_handlers()
                (<MappedFile>owner).check_pieces(first, end)
        first = max(end, first + 1)
    return 0


cdef int refuse(void* owner, const char* what) except -1 nogil:
    stop_if_left_behind()
    with gil:
        raise BadFileError(f"{(<MappedFile>owner).path} is damaged: {what.decode()}")


@cython.final
cdef class MappedSource(Source):
    cdef MappedFile file

    def __cinit__(
        self, MappedFile file not None, numbers: Iterable[int], places: list[tuple[int, int]]
    ):
        self.file = file
        self.is_file = True
        self.mapped = &file.mapped
        self.numbers = list(numbers)
        self.sections = list(places)

    cdef object section(self, Span* span):
        if not self.sections:
            raise ValueError("a section is missing")
        offset, size = self.sections.pop(0)
        span[0] = Span(self.mapped.start + <int64_t>offset, size)
        return self.file
