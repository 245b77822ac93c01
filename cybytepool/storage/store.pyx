"""Where an object's sections go: memory, or a file."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport uint8_t
from libc.string cimport memset

from cybytepool.core.interpreter cimport stop_if_left_behind
from cybytepool.core.memory cimport allocate, deallocate, in_huge_pages, resized
from cybytepool.core.runs cimport RUN_SLACK
from cybytepool.core.sink cimport sink_size, sink_write
from cybytepool.storage.checksums cimport Checksums


cdef enum:
    BUFFER_SIZE = 1 << 22
    ALIGNMENT = 64

cdef uint8_t[RUN_SLACK + ALIGNMENT] zeros


cdef HeapMemory new_section(int64_t size):
    cdef HeapMemory memory = HeapMemory.__new__(HeapMemory)
    memory.data = in_huge_pages(allocate(size + RUN_SLACK, 1), size)
    memory.size = size
    memset(<uint8_t*>memory.data + size, 0, RUN_SLACK)
    return memory


cdef int resize(Sink* sink, int64_t size) except -1 nogil:
    """Of a sink whose owner is the address of a HeapMemory's `data`."""
    cdef void** data = <void**>sink.owner
    cdef int64_t used = sink_size(sink)
    data[0] = resized(data[0], size + RUN_SLACK, 1)
    sink.start = <uint8_t*>data[0]
    sink.next = sink.start + used
    sink.limit = sink.start + size
    return 0


cdef int enlarge(Sink* sink) except -1 nogil:
    return resize(sink, 2 * sink_size(sink) + 1024)


cdef void begin_growing(Sink* sink, HeapMemory memory) noexcept:
    cdef uint8_t* data = <uint8_t*>memory.data
    sink[0] = Sink(data, data, data + memory.size, 0, enlarge, &memory.data, NULL)


cdef class Store:
    def __cinit__(self):
        self.numbers = []
        self.sections = []

    cdef Sink* begin(self, int64_t size) except NULL:
        self.sections.append(new_section(size))
        begin_growing(&self.sink, self.sections[-1])
        return &self.sink

    cdef int end(self) except -1:
        resize(&self.sink, sink_size(&self.sink))
        memset(self.sink.next, 0, RUN_SLACK)
        (<HeapMemory>self.sections[-1]).size = sink_size(&self.sink)
        return 0

    cdef int add(self, const void* data, int64_t size) except -1:
        cdef Sink* sink = self.begin(size)
        with nogil:
            sink_write(sink, data, size)
        return self.end()


@cython.final
cdef class FileStore(Store):
    """Gives its bytes to `write`, and keeps each section's offset and size in turn."""

    cdef object write
    cdef readonly Checksums checksums
    cdef int64_t offset  # of the section being written

    def __cinit__(self, write: Callable[[memoryview], object]):
        cdef uint8_t* buffer = <uint8_t*>allocate(BUFFER_SIZE, 1)
        self.sink = Sink(buffer, buffer, buffer + BUFFER_SIZE, 0, write_out, <void*>self, NULL)
        self.write = write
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
        self.sections.append(self.offset)
        self.sections.append(size)
        return sink_write(&self.sink, zeros, RUN_SLACK + (-(size + RUN_SLACK) & (ALIGNMENT - 1)))

    def flush(self) -> None:
        write_out(&self.sink)


cdef int write_out(Sink* sink) except -1 nogil:
    cdef int64_t size = sink.next - sink.start
    stop_if_left_behind()
    with gil:
        (<FileStore>sink.owner).checksums.update(sink.start, size)
        with PyMemoryView_FromMemory(<char*>sink.start, size, PyBUF_READ) as view:
            (<FileStore>sink.owner).write(view)
    sink.passed += size
    sink.next = sink.start
    return 0
