from cybytepool.core.pool cimport BlockSource


cdef class Allocator:
    cdef object __weakref__

cdef class HeapAllocator(Allocator):
    cdef object store

cdef class DirectAllocator(HeapAllocator):
    pass

cdef class RecyclingAllocator(HeapAllocator):
    pass

cdef object connect(Allocator allocator, BlockSource* source)
cdef bint can_take_back(object keeper) noexcept
