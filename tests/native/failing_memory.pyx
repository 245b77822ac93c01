# cython: freethreading_compatible = True
"""A hook on Python's raw allocator, which the library uses, that fails one allocation."""


cdef extern from "Python.h":
    ctypedef struct PyMemAllocatorEx:
        void* ctx
        void* (*malloc)(void* ctx, size_t size) noexcept nogil
        void* (*calloc)(void* ctx, size_t count, size_t size) noexcept nogil
        void* (*realloc)(void* ctx, void* memory, size_t size) noexcept nogil

    ctypedef enum PyMemAllocatorDomain:
        PYMEM_DOMAIN_RAW

    void PyMem_GetAllocator(PyMemAllocatorDomain domain, PyMemAllocatorEx* allocator)
    void PyMem_SetAllocator(PyMemAllocatorDomain domain, PyMemAllocatorEx* allocator)

cdef PyMemAllocatorEx real
cdef long countdown = -1


cpdef bint should_fail() noexcept nogil:
    global countdown
    countdown -= 1
    return countdown == -1


cdef void* failing_malloc(void* ctx, size_t size) noexcept nogil:
    return NULL if should_fail() else real.malloc(ctx, size)


cdef void* failing_calloc(void* ctx, size_t count, size_t size) noexcept nogil:
    return NULL if should_fail() else real.calloc(ctx, count, size)


cdef void* failing_realloc(void* ctx, void* memory, size_t size) noexcept nogil:
    return NULL if should_fail() else real.realloc(ctx, memory, size)


def call(action, long successes):
    """Call `action`, failing the allocation after this many. Return whether one was failed."""
    global countdown
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &real)
    cdef PyMemAllocatorEx hook = real
    hook.malloc = failing_malloc
    hook.calloc = failing_calloc
    hook.realloc = failing_realloc
    countdown = successes
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &hook)
    try:
        action()
        return countdown < 0
    finally:
        PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &real)
        countdown = -1
