"""Reading NumPy's StringDType. It is a module apart because it needs NumPy 2."""

from libc.stdint cimport int64_t, uint8_t

from cybytepool.inputs.packed cimport Packed, packed_append
from cybytepool.runtime.machine cimport copy_short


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


def pack(given: np.ndarray, int64_t end, size_t address) -> None:
    """Copy strings to the Packed at `address`, up to `end` or to one that is null."""
    cdef PyArrayObject* array = <PyArrayObject*>given
    cdef Packed* packed = <Packed*>address
    cdef npy_static_string string
    cdef npy_packed_static_string* stored
    cdef npy_string_allocator* allocator = NpyString_acquire_allocator(
        <PyArray_StringDTypeObject*>PyArray_DESCR(array)
    )
    try:
        while packed.count < end:
            stored = <npy_packed_static_string*>PyArray_GETPTR1(array, packed.count)
            if NpyString_load(allocator, stored, &string):
                break
            copy_short(packed_append(packed, string.size), <const uint8_t*>string.buf, string.size)
    finally:
        NpyString_release_allocator(allocator)
