# cython: freethreading_compatible = True
# distutils: define_macros = NPY_TARGET_VERSION=NPY_1_22_API_VERSION
"""Hooks on Python's raw allocator and on NumPy's, which fail one allocation."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New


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

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* (*malloc)(void* ctx, size_t size) noexcept nogil
        void* (*calloc)(void* ctx, size_t count, size_t size) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        PyDataMemAllocator allocator

    int _import_array() except -1
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)

_import_array()

cdef PyMemAllocatorEx real
cdef PyDataMem_Handler for_arrays = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(PyDataMem_GetHandler(), "mem_handler")
)[0]
cdef PyDataMemAllocator real_for_arrays = for_arrays.allocator
cdef long countdown = -1
cdef bint keeps_failing = False


cdef bint should_fail() noexcept nogil:
    global countdown
    countdown -= 1
    return countdown == -1 or (countdown < 0 and keeps_failing)


cdef void* failing_malloc(void* ctx, size_t size) noexcept nogil:
    return NULL if should_fail() else real.malloc(ctx, size)


cdef void* failing_calloc(void* ctx, size_t count, size_t size) noexcept nogil:
    return NULL if should_fail() else real.calloc(ctx, count, size)


cdef void* failing_realloc(void* ctx, void* memory, size_t size) noexcept nogil:
    return NULL if should_fail() else real.realloc(ctx, memory, size)


cdef void* failing_array_malloc(void* ctx, size_t size) noexcept nogil:
    return NULL if should_fail() else real_for_arrays.malloc(ctx, size)


cdef void* failing_array_calloc(void* ctx, size_t count, size_t size) noexcept nogil:
    return NULL if should_fail() else real_for_arrays.calloc(ctx, count, size)


for_arrays.allocator.malloc = failing_array_malloc
for_arrays.allocator.calloc = failing_array_calloc


def call(action, long successes, bint fails_the_rest=False):
    """Call `action`, failing the allocation after this many. Return whether one was failed."""
    global countdown, keeps_failing
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &real)
    cdef PyMemAllocatorEx hook = real
    hook.malloc = failing_malloc
    hook.calloc = failing_calloc
    hook.realloc = failing_realloc
    handler = PyDataMem_SetHandler(PyCapsule_New(&for_arrays, "mem_handler", NULL))
    countdown, keeps_failing = successes, fails_the_rest
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &hook)
    try:
        action()
        return countdown < 0
    finally:
        PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &real)
        countdown, keeps_failing = -1, False
        PyDataMem_SetHandler(handler)
