"""Where an object's sections go, and come back from: memory, a pickle, or a file."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.exc cimport PyErr_SetFromErrno
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.errno cimport EINTR, errno
from libc.string cimport memset

from cybytepool.runtime.arguments cimport as_bytes
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate, deallocate, in_huge_pages, new_memory, resized
from cybytepool.runtime.pacing cimport COPY_STEP, Steps, in_steps, next_step, run_native
from cybytepool.runtime.system cimport write_file
from cybytepool.storage.mapped cimport PIECE_BITS, check_mapped

from zlib import crc32


cdef enum:
    BUFFER_SIZE = 1 << 22
    ALIGNMENT = 64
    # zlib keeps the GIL for this many bytes. If it let go for each piece, a busy thread would
    # make each take 5 ms.
    CHECKSUM_STEP = 4096

cdef uint8_t[SECTION_SLACK + ALIGNMENT] zeros


cdef int sink_write(Sink* sink, const void* data, int64_t size) except -1 nogil:
    cdef Steps step = in_steps(0, size, COPY_STEP)
    while next_step(&step):
        if sink.next == sink.limit:
            sink.make_room(sink)
        step.count = min(step.count, <int64_t>(sink.limit - sink.next))
        memcpy(sink.next, <const uint8_t*>data + step.start, step.count)
        sink.next += step.count


# Memory

cdef Memory new_section(int64_t size):
    cdef Memory memory = new_memory(size + SECTION_SLACK)
    memory.size = size
    memset(<uint8_t*>in_huge_pages(memory.data, size + SECTION_SLACK) + size, 0, SECTION_SLACK)
    return memory


cdef int resize(Sink* sink, int64_t size) except -1 nogil:
    cdef int64_t used = sink_size(sink)
    sink.start = <uint8_t*>resized(sink.start, size + SECTION_SLACK, 1)
    sink.next = sink.start + used
    sink.limit = sink.start + size
    (<Memory>sink.owner).data = sink.start


cdef int enlarge(Sink* sink) except -1 nogil:
    """Only what it has beyond the size expected is doubled."""
    cdef int64_t capacity = sink.limit - sink.start
    cdef int64_t expected = (<Memory>sink.owner).size
    return resize(sink, capacity + (capacity - expected) + (expected >> 6) + 1024)


cdef class Target:
    def __cinit__(self):
        self.numbers = []
        self.sections = []

    cdef Sink* begin(self, int64_t size) except NULL:
        cdef Memory memory = new_section(size)
        cdef uint8_t* data = <uint8_t*>memory.data
        self.sections.append(memory)
        self.sink = Sink(data, data, data + size, 0, enlarge, <void*>memory, False)
        return &self.sink

    cdef int end(self) except -1:
        resize(&self.sink, sink_size(&self.sink))
        memset(self.sink.next, 0, SECTION_SLACK)
        (<Memory>self.sink.owner).size = sink_size(&self.sink)

    cdef int add(self, const void* data, int64_t size) except -1:
        cdef Sink* sink = self.begin(size)
        run_native(size, sink_write, sink, data, size)
        return self.end()


# A file

@cython.final
cdef class Checksums:
    """Of a file's body, as it is written or read."""

    cdef bytearray finished  # those of whole pieces
    cdef object latest       # of all so far
    cdef readonly int64_t size

    def __cinit__(self):
        self.finished = bytearray()
        self.latest = 0

    cdef int update(self, const uint8_t* data, int64_t size) except -1:
        cdef Steps step = in_steps(0, size, CHECKSUM_STEP)
        while next_step(&step):
            step.count = min(step.count, CHECKSUM_STEP - self.size % CHECKSUM_STEP)
            view = PyMemoryView_FromMemory(<char*>data + step.start, step.count, PyBUF_READ)
            self.latest = crc32(view, self.latest)
            self.size += step.count
            if self.size % (1 << PIECE_BITS) == 0:
                self.finished += self.latest.to_bytes(4, "little")

    def table(self) -> bytes:
        """As it follows the body."""
        last = self.latest.to_bytes(4, "little") if self.size % (1 << PIECE_BITS) else b""
        return bytes(self.finished) + last


@cython.final
cdef class FileTarget(Target):
    """Writes its bytes out in place of keeping sections. A file object would run handlers."""

    cdef readonly list extents  # each section's offset and size, in turn
    cdef int descriptor
    cdef readonly Checksums checksums
    cdef int64_t offset  # of the section being written

    def __cinit__(self, int descriptor):
        cdef uint8_t* buffer = <uint8_t*>allocate(BUFFER_SIZE, 1)
        self.sink = Sink(buffer, buffer, buffer + BUFFER_SIZE, 0, write_out, <void*>self, False)
        self.descriptor, self.extents = descriptor, []
        self.checksums = Checksums()
        self.is_file = True

    def __dealloc__(self):
        deallocate(self.sink.start)

    cdef Sink* begin(self, int64_t _size) except NULL:
        self.offset += sink_size(&self.sink)
        self.sink.passed = self.sink.start - self.sink.next  # so that its size counts from here
        return &self.sink

    cdef int end(self) except -1:
        cdef int64_t size = sink_size(&self.sink)
        cdef int64_t padding = SECTION_SLACK + (-(size + SECTION_SLACK) & (ALIGNMENT - 1))
        self.extents += [self.offset, size]
        return sink_write(&self.sink, zeros, padding)

    def flush(self) -> None:
        with nogil:
            write_out(&self.sink)


cdef int write_out(Sink* sink) except -1 nogil:
    cdef int64_t size = sink.next - sink.start
    cdef int descriptor = (<FileTarget>sink.owner).descriptor
    cdef int64_t done = 0
    cdef int64_t count
    with gil:
        (<FileTarget>sink.owner).checksums.update(sink.start, size)
        with nogil:
            while done < size:
                count = write_file(descriptor, sink.start + done, size - done)
                if count < 0 and errno != EINTR:
                    break
                done += max(count, 0)
        if done < size:
            PyErr_SetFromErrno(OSError)
    sink.passed += size
    sink.next = sink.start


# Taking them back

PIECE_SIZE = 1 << PIECE_BITS


cdef enum:
    READ_STEP = 1 << 24  # bytes


@cython.no_gc
cdef class Source:
    def __cinit__(self, numbers: Iterable[int], sections: Iterable[Buffer]):
        self.numbers = list(numbers)
        self.sections = list(sections)
        self.unchecked = []

    cdef int64_t number(self, int64_t least, int64_t most) except? -1:
        if not self.numbers:
            raise ValueError("a number is missing")
        number = self.numbers.pop(0)
        if not least <= number <= most:
            raise ValueError(f"it has {number} where there must be {least} to {most}")
        return number

    cdef Memory section(self, int64_t size=-1):
        """The next, which must be of `size` bytes if that is given."""
        if not self.sections:
            raise ValueError("a section is missing")
        cdef Memory memory = self.sections.pop(0) if self.is_file else copy_of(self.sections.pop(0))
        if size not in (-1, memory.size):
            raise ValueError(f"a section has {memory.size} bytes, not {size}")
        if self.file is not None:
            self.unchecked.append(memory)
        return memory

    cdef int check_sections(self) except -1:
        cdef Memory memory
        for memory in self.unchecked:
            check_mapped(&self.file.mapped, memory.data, memory.size)


cdef Memory copy_of(object buffer):
    cdef Target target = Target()
    cdef Span span
    _owner = as_bytes(buffer, &span)
    target.add(span.data, span.size)
    return target.sections[0]


def check_places(places: list[tuple[int, int]], body_size: int) -> None:
    """Of the sections: each one's offset and size."""
    end = 0
    for offset, size in places:
        if offset < end or size < 0 or offset % 8 or offset + size + SECTION_SLACK > body_size:
            raise ValueError(f"a section of {size} bytes cannot be at offset {offset}")
        end = offset + size


cdef Memory read_section(object file, int64_t size, Checksums checksums):
    cdef Memory section = new_section(size)
    cdef Steps step = in_steps(0, size, READ_STEP)
    view = memoryview(section)
    while next_step(&step):
        if file.readinto(view[step.start : step.start + step.count]) != step.count:
            raise ValueError("it was cut short while it was being read")
        checksums.update(<uint8_t*>section.data + step.start, step.count)
    return section


def read_body(
    file: BinaryIO, body_size: int, numbers: list[int], places: list[tuple[int, int]]
) -> Source:
    """Each section gets memory of its own, so that it can be freed or taken over by itself."""
    cdef Checksums checksums = Checksums()
    cdef Source source = Source(numbers, [])
    source.is_file = True
    for offset, size in places:
        read_section(file, offset - checksums.size, checksums)
        source.sections.append(read_section(file, size, checksums))
    read_section(file, body_size - checksums.size, checksums)
    if file.read() != checksums.table():
        raise ValueError("a checksum does not match")
    return source


def map_body(MappedFile file not None, numbers: list[int], places: list[tuple[int, int]]) -> Source:
    cdef Source source = Source(numbers, [])
    cdef Memory section
    source.is_file, source.file = True, file
    for offset, size in places:
        section = Memory.__new__(Memory)
        section.lender, section.size = file, size
        section.data = <uint8_t*>file.mapped.start + <int64_t>offset
        source.sections.append(section)
    return source
