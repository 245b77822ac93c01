# An object is stored as a list of numbers and a list of sections. A Store takes them in order.

from libc.stdint cimport int64_t

from cybytepool._results cimport HeapMemory
from cybytepool.core.sink cimport Sink


cdef class Store:  # in memory
    cdef readonly list numbers
    cdef readonly list sections
    cdef Sink sink
    cdef bint is_file

    cdef Sink* begin(self, int64_t size) except NULL  # a section, of about this size
    cdef int end(self) except -1
    cdef int add(self, const void* data, int64_t size) except -1

cdef void begin_growing(Sink* sink, HeapMemory memory) noexcept
cdef HeapMemory new_section(int64_t size)
