"""The objects that calls return. They run no Python, so they may be made under a lock."""

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.ref cimport Py_DECREF
from libc.string cimport memset

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.runtime.errors cimport memory_error
from cybytepool.runtime.interpreter cimport Call, leave_call, resume_call
from cybytepool.runtime.memory cimport Memory, resized

import numpy as np


cdef extern from "Python.h":
    PyObject* try_new_bytes "PyBytes_FromStringAndSize" (const char* data, Py_ssize_t size)

cnp.PyArray_ImportNumPyAPI()
BOOL, INT32, INT64, OBJECT, UINT8, UINT64, V16 = map(np.dtype, "? i4 i8 O u1 u8 V16".split())


cdef bytes new_bytes(int64_t size, uint8_t** data):
    """Bytes to fill."""
    cdef PyObject* made = try_new_bytes(NULL, size)
    if made == NULL:
        memory_error(size)
    result = <bytes>made
    Py_DECREF(result)
    data[0] = <uint8_t*>PyBytes_AS_STRING(result)
    return result


cdef object make_array(const void* items, cnp.npy_intp size, cnp.dtype dtype):
    """Of new memory if `items` is NULL; otherwise a read-only view of them."""
    Py_INCREF(dtype)
    return cnp.PyArray_NewFromDescr(&cnp.PyArray_Type, dtype, 1, &size, NULL, <void*>items, 0, NULL)


cdef object new_array(int64_t size, object dtype, void* pointer):
    """An array to fill. The address of its items is stored in the pointer at `pointer`."""
    array = make_array(NULL, size, dtype)
    (<void**>pointer)[0] = items_of(array)
    return array


cdef object new_zeros(int64_t size, object dtype, void* pointer):
    array = new_array(size, dtype, pointer)
    memset(items_of(array), 0, size * cnp.PyArray_ITEMSIZE(array))
    return array


cdef object new_objects(int64_t size, PyObject*** items):
    cdef Call call = leave_call()  # NumPy drops the GIL to zero them
    try:
        return new_array(size, OBJECT, items)
    finally:
        resume_call(call)


cdef object borrowed_array(const void* items, int64_t size, object dtype, object owner):
    """A read-only view of memory that `owner` keeps valid."""
    array = make_array(items, size, dtype)
    if items:
        Py_INCREF(owner)
        cnp.PyArray_SetBaseObject(array, owner)
    return array


cdef void* items_of(object array) except NULL:
    """Where an array's first item is."""
    return cnp.PyArray_BYTES(<cnp.ndarray?>array)


def array_at(
    size_t address, int64_t start, int64_t size, cnp.dtype dtype not None, owner: object
) -> np.ndarray:
    """borrowed_array, for items `start` to `start + size` of a buffer."""
    if min(start, size) < 0 or (size and not address):
        raise ValueError(f"a buffer has no items {start} to {start + size}")
    cdef int64_t skipped = start * dtype.itemsize
    return borrowed_array(<const char*>address + skipped if size else NULL, size, dtype, owner)


def address_of(array: np.ndarray) -> int:
    return <size_t>items_of(array)


cdef object adopt_array(void** items, int64_t size, object dtype):
    """Hand native memory over to an array, less any spare room, and leave NULL in its place."""
    cdef Memory memory = Memory.__new__(Memory)
    memory.size = size * dtype.itemsize
    memory.data = resized(items[0], memory.size, 1)
    items[0] = NULL
    array = borrowed_array(memory.data, size, dtype, memory)
    cnp.PyArray_ENABLEFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    return array
