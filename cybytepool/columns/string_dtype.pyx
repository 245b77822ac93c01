"""Reading NumPy's StringDType. It is a module apart because it needs NumPy 2."""

from libc.stdint cimport int64_t, uint8_t

from cybytepool.inputs.packed cimport Packed, packed_add
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step


cdef extern from *:
    """
    #define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
    #define NPY_TARGET_VERSION NPY_2_0_API_VERSION
    #include <numpy/arrayobject.h>
    """
    ctypedef struct PyArrayObject
    ctypedef struct PyArray_StringDTypeObject
    ctypedef struct npy_packed_static_string
    ctypedef struct npy_string_allocator
    ctypedef struct npy_static_string:
        size_t size
        const char* buf

    int PyArray_ImportNumPyAPI() except -1
    void* PyArray_DESCR(PyArrayObject* array)
    void* PyArray_GETPTR1(PyArrayObject* array, int64_t index)
    npy_string_allocator* NpyString_acquire_allocator(PyArray_StringDTypeObject* dtype)
    void NpyString_release_allocator(npy_string_allocator* allocator)
    int NpyString_load(npy_string_allocator*, npy_packed_static_string*, npy_static_string*)

PyArray_ImportNumPyAPI()


def pack(given: np.ndarray, size_t address) -> None:
    """Copy strings, of which none is null, to the Packed at `address`."""
    cdef Steps step = in_steps(0, len(given), 4096)
    while next_step(&step):
        pack_some(<PyArrayObject*>given, step.start + step.count, <Packed*>address)


cdef int pack_some(PyArrayObject* array, int64_t end, Packed* packed) except -1:
    cdef npy_static_string string
    cdef npy_packed_static_string* stored
    cdef npy_string_allocator* allocator = NpyString_acquire_allocator(
        <PyArray_StringDTypeObject*>PyArray_DESCR(array)
    )
    try:
        while packed.count < end:
            stored = <npy_packed_static_string*>PyArray_GETPTR1(array, packed.count)
            if NpyString_load(allocator, stored, &string) < 0:
                raise MemoryError
            packed_add(packed, Span(<const uint8_t*>string.buf, string.size))
    finally:
        NpyString_release_allocator(allocator)
