"""Reading NumPy's StringDType. It is a module apart because it needs NumPy 2."""

from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.chunk cimport TEXT, Chunk, pack_next
from cybytepool.core.machine cimport copy_short
from cybytepool.core.pacing cimport Pacer, new_pacer, pace_with_gil
from cybytepool.core.packed cimport Packed, packed_append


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

cdef enum:
    RUN = 4096  # strings copied for each hold of the array's lock

PyArray_ImportNumPyAPI()


cdef int pack_run(PyArrayObject* array, int64_t end, Packed* packed) except -1:
    """Copy strings up to `end`, or to one that is null."""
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
    return 0


def pack(array: np.ndarray, Chunk chunk not None) -> None:
    cdef Pacer pacer = new_pacer()
    cdef int64_t end
    while chunk.packed.count < len(array):
        pace_with_gil(&pacer, 64 * RUN)
        end = min(len(array), chunk.packed.count + RUN)
        pack_run(<PyArrayObject*>array, end, &chunk.packed)
        if chunk.packed.count < end:  # a null reads as the dtype's na_object, which may be a str
            pack_next(chunk, array[chunk.packed.count], TEXT)
