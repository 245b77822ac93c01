"""Raw memory as an object, and giving freed memory back to the system."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo

from cybytepool.runtime.system cimport atomic_add, atomic_load, atomic_replace, trim_heap


cdef enum:  # Asking can take milliseconds, so it must be worth it.
    FREED_AT_ONCE = 16 << 20
    FREED_IN_ALL = 64 << 20

cdef int64_t num_freed = 0  # bytes, since the system was last asked


@cython.no_gc
cdef class Memory:
    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.data, self.size, self.lender is not None, flags)

    def __dealloc__(self):
        if self.lender is None:
            deallocate(self.data)


cdef Memory new_memory(int64_t size):
    """It is not zeroed, so the system provides no page until it is used."""
    cdef Memory memory = Memory.__new__(Memory)
    memory.data = allocate(size, 1)
    memory.size = size
    return memory


cdef void return_to_system(int64_t bytes_freed) noexcept nogil:
    cdef int64_t total = atomic_add(&num_freed, max(bytes_freed, 0)) + bytes_freed
    if bytes_freed >= FREED_AT_ONCE or total >= FREED_IN_ALL:
        trim_heap()
        atomic_replace(&num_freed, atomic_load(&num_freed), 0)
