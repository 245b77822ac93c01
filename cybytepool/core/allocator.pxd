from libc.stdint cimport int64_t, uint8_t


cdef class Slab:
    cdef uint8_t* data
    cdef int64_t num_blocks
    cdef bint was_used
    cdef object loan  # if it is from a user's allocator, or else the Memory of a bare block

cdef Slab slab_of(object buffer)

cdef class Allocator:
    cdef object __weakref__

cdef class HeapAllocator(Allocator):
    cdef list buffered  # slabs of one block, waiting for reuse
    cdef int64_t limit  # on their number

    cdef Slab next_slab(self, int64_t num_held, int64_t num_wanted)
    cdef int take_back(self, list slabs) except -1

cdef class DirectAllocator(HeapAllocator):
    pass

cdef class RecyclingAllocator(HeapAllocator):
    pass
