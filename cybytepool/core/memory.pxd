# All memory comes from Python's raw allocator, which needs no GIL and shows in tracemalloc.

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc, PyMem_RawRealloc
from libc.stdint cimport int64_t

from cybytepool.core.errors cimport memory_error


cdef enum:
    LEAST_CAPACITY = 8


cdef inline void* allocate(int64_t size) except NULL nogil:
    cdef void* memory = PyMem_RawMalloc(size)
    if memory == NULL:
        memory_error(size)
    return memory


cdef inline void deallocate(void* memory) noexcept nogil:
    PyMem_RawFree(memory)


cdef inline void* with_capacity(
    void* items, int64_t* capacity, int64_t needed, int64_t itemsize
) except NULL nogil:
    """Return `items`, doubled until it holds `needed`. On failure it is left as it was."""
    cdef int64_t enough = capacity[0] if capacity[0] else LEAST_CAPACITY
    while enough < needed:
        enough <<= 1
    if enough != capacity[0]:
        items = PyMem_RawRealloc(items, enough * itemsize)
        if items == NULL:
            memory_error(enough * itemsize)
        capacity[0] = enough
    return items


cdef inline void* trimmed(
    void* items, int64_t* capacity, int64_t needed, int64_t itemsize
) noexcept nogil:
    """Return `items`, shrunk if possible to what with_capacity would give for `needed`."""
    cdef int64_t enough = capacity[0]
    cdef void* smaller = NULL
    if needed == 0:
        PyMem_RawFree(items)
        capacity[0] = 0
        return NULL
    while enough > LEAST_CAPACITY and enough >> 1 >= needed:
        enough >>= 1
    if enough < capacity[0]:
        smaller = PyMem_RawRealloc(items, enough * itemsize)
    if smaller == NULL:
        return items
    capacity[0] = enough
    return smaller
