"""Exceptions for code that runs without the GIL."""

from cpython.ref cimport PyObject

from cybytepool.core.interpreter cimport stop_if_left_behind


cdef extern from "Python.h":
    object PyErr_Format(PyObject* kind, const char* text, ...)
    PyObject* PyExc_BufferError
    PyObject* PyExc_EOFError
    PyObject* PyExc_IndexError
    PyObject* PyExc_MemoryError
    PyObject* PyExc_OverflowError
    PyObject* PyExc_ValueError

from cybytepool.core.exceptions import PoolFullError

cdef PyObject* pool_full = <PyObject*>PoolFullError


cdef int fail(PyObject* kind, const char* text, number a, number b, number c) except -1 nogil:
    stop_if_left_behind()
    with gil:
        PyErr_Format(kind, text, a, b, c)


cdef int value_error(const char* text, number a=0, number b=0, number c=0) except -1 nogil:
    return fail(PyExc_ValueError, text, a, b, c)


cdef int index_error(const char* text, number a=0, number b=0, number c=0) except -1 nogil:
    return fail(PyExc_IndexError, text, a, b, c)


cdef int overflow_error(const char* text, number a=0, number b=0, number c=0) except -1 nogil:
    return fail(PyExc_OverflowError, text, a, b, c)


cdef int buffer_error(const char* text, number a) except -1 nogil:
    return fail(PyExc_BufferError, text, a, 0, 0)


cdef int eof_error(const char* text) except -1 nogil:
    return fail(PyExc_EOFError, text, 0, 0, 0)


cdef int pool_full_error(const char* text, number a, number b) except -1 nogil:
    return fail(pool_full, text, a, b, 0)


cdef int memory_error(int64_t size) except -1 nogil:
    return fail(PyExc_MemoryError, "cannot allocate %lld bytes", size, 0, 0)
