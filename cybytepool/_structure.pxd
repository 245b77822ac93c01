
cdef class Structure:
    cdef object _store  # a plain object, so that its layout is no part of the ABI
    cdef object __weakref__

    cdef void release(self) noexcept
