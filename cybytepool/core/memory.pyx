"""Giving freed memory back to the system."""

from cybytepool.core.machine cimport load_acquire, store_release, trim_heap


cdef enum:  # Asking can take milliseconds, so it must be worth it.
    FREED_AT_ONCE = 16 << 20
    FREED_IN_ALL = 64 << 20

cdef void* freed = NULL  # a number of bytes. Threads that race lose a few, which does no harm


cdef void return_to_system(int64_t bytes_freed) noexcept nogil:
    cdef int64_t total = <Py_ssize_t>load_acquire(&freed) + max(bytes_freed, 0)
    if bytes_freed >= FREED_AT_ONCE or total >= FREED_IN_ALL:
        trim_heap()
        total = 0
    store_release(&freed, <void*><Py_ssize_t>total)
