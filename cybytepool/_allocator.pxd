from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.pool cimport BlockSource


cdef struct Shelf:  # spare blocks; pools on any thread may share one, without the GIL
    PyThread_type_lock mutex
    uint8_t* top    # each block on it begins with the address of the next
    int64_t size
    int64_t limit

cdef class Allocator:
    pass

cdef class HeapAllocator(Allocator):
    cdef Shelf shelf

cdef class DirectAllocator(HeapAllocator):
    pass

cdef class RecyclingAllocator(HeapAllocator):
    pass

cdef object connect(Allocator allocator, BlockSource* source)
