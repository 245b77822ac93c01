# All memory comes from Python's raw allocator, which needs no GIL and shows in tracemalloc.

cimport cython
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc, PyMem_RawRealloc
from libc.stdint cimport INT64_MAX, int64_t

cimport cybytepool.runtime.interpreter  # no-cython-lint
from cybytepool.runtime.errors cimport memory_error
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.system cimport advise_huge_pages


cdef enum:
    LEAST_CAPACITY = 8


@cython.final
cdef class Memory:
    cdef void* data
    cdef int64_t size
    cdef object lender  # None if the memory is its own, to free

cdef Memory new_memory(int64_t size)
cdef void return_to_system(int64_t bytes_freed) noexcept nogil


cdef inline void* resized(void* items, int64_t count, int64_t itemsize) except NULL nogil:
    """Return `items`, which may be NULL, with room for `count`. On failure it is as it was."""
    if unlikely(count >> 40 != 0):  # no item is so large that fewer overflow
        memory_error(INT64_MAX)
    items = PyMem_RawRealloc(items, count * itemsize)
    if items == NULL:
        memory_error(count * itemsize)
    return items


cdef inline void* allocate(int64_t count, int64_t itemsize) except NULL nogil:
    return resized(NULL, count, itemsize)


cdef inline void* allocate_zeros(int64_t count, int64_t itemsize) except NULL nogil:
    cdef void* items = PyMem_RawCalloc(count, itemsize)
    if items == NULL:
        memory_error(count * itemsize)
    return items


cdef inline bint has_memory(int64_t size) noexcept nogil:
    """Whether that much could be allocated just now."""
    cdef void* memory = PyMem_RawMalloc(size)
    if memory == NULL:
        return False
    PyMem_RawFree(memory)
    return True


cdef inline void* in_huge_pages(void* memory, int64_t size) noexcept nogil:
    """For a large array that is soon touched all over: as NumPy does, ask for fewer faults."""
    if size >= 1 << 22:
        advise_huge_pages(memory, size)
    return memory


cdef inline void deallocate(void* memory) noexcept nogil:
    PyMem_RawFree(memory)


cdef inline int grow_array(
    void* pointer, int64_t* capacity, int64_t needed, int64_t size
) except -1 nogil:
    """Double the array at `pointer` until it holds `needed` items of `size` bytes, or else fail
    and leave it as it was.
    """
    cdef int64_t enough = capacity[0] if capacity[0] else LEAST_CAPACITY
    while enough < needed:
        enough <<= 1
    if enough != capacity[0]:
        (<void**>pointer)[0] = resized((<void**>pointer)[0], enough, size)
        capacity[0] = enough


cdef inline void* trimmed(
    void* items, int64_t* capacity, int64_t needed, int64_t itemsize
) noexcept nogil:
    """Return `items`, shrunk if possible to what grow_array would make for `needed`."""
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
