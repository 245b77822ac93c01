"""The objects that calls return."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.ref cimport Py_DECREF, PyObject

from cybytepool.core.errors cimport memory_error
from cybytepool.core.interpreter cimport ALLOCATING_COLLECTS, allow_collection, defer_collection
from cybytepool.core.memory cimport deallocate, resized

import numpy as np


cdef extern from "Python.h":
    PyObject* try_new_bytes "PyBytes_FromStringAndSize" (const char* data, Py_ssize_t size)


cdef bytes new_bytes(int64_t size, uint8_t** data):
    """Bytes to fill."""
    cdef PyObject* made = try_new_bytes(NULL, size)
    if made == NULL:
        memory_error(size)
    result = <bytes>made
    Py_DECREF(result)
    data[0] = <uint8_t*>PyBytes_AS_STRING(result)
    return result


cdef object new_array(int64_t size, object dtype, void* pointer):
    """An array to fill. The address of its items is stored in the pointer at `pointer`."""
    cdef bint deferred = ALLOCATING_COLLECTS and defer_collection()
    array = np.empty(size, dtype)
    allow_collection(deferred)
    (<void**>pointer)[0] = items_of(array)
    return array


cdef void* items_of(object array) except NULL:
    """Of an array that new_array made."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE)
    cdef void* items = buffer.buf
    PyBuffer_Release(&buffer)
    return items


@cython.final
cdef class HeapMemory:
    """Owns raw memory, and gives it out as a buffer."""

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.data, self.size, 0, flags)

    def __dealloc__(self):
        deallocate(self.data)


cdef object adopt_array(void** items, int64_t size, object dtype):
    """Hand native memory over to an array, less any spare room, and leave NULL in its place."""
    cdef HeapMemory memory = HeapMemory.__new__(HeapMemory)
    memory.size = size * np.dtype(dtype).itemsize
    memory.data = resized(items[0], memory.size, 1)
    items[0] = NULL
    return np.frombuffer(memory, dtype)


cdef tuple pair(object first, object second):
    cdef bint deferred = ALLOCATING_COLLECTS and defer_collection()
    result = first, second
    allow_collection(deferred)
    return result
