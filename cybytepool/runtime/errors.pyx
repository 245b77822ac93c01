"""Exceptions for code that runs without the GIL."""

cimport cybytepool.runtime.interpreter  # no-cython-lint


cdef extern from "Python.h":
    object PyErr_Format(PyObject* kind, const char* text, ...)
    PyObject* PyExc_EOFError
    PyObject* PyExc_IndexError
    PyObject* PyExc_MemoryError
    PyObject* PyExc_OverflowError
    PyObject* PyExc_TypeError
    PyObject* PyExc_ValueError

from cybytepool.runtime.exceptions import PoolFullError

cdef PyObject* pool_full = <PyObject*>PoolFullError


cdef int fail(PyObject* kind, const char* text, Number a, Number b, Number c) except -1 nogil:
    with gil:
        PyErr_Format(kind, text, a, b, c)


cdef int value_error(const char* text, Number a=0, Number b=0, Number c=0) except -1 nogil:
    return fail(PyExc_ValueError, text, a, b, c)


cdef int index_error(const char* text, Number a=0, Number b=0, Number c=0) except -1 nogil:
    return fail(PyExc_IndexError, text, a, b, c)


cdef int overflow_error(const char* text, Number a=0, Number b=0, Number c=0) except -1 nogil:
    return fail(PyExc_OverflowError, text, a, b, c)


cdef int type_error(const char* text) except -1 nogil:
    return fail(PyExc_TypeError, text, 0, 0, 0)


cdef int eof_error(const char* text) except -1 nogil:
    return fail(PyExc_EOFError, text, 0, 0, 0)


cdef int pool_full_error(const char* text, Number a, Number b) except -1 nogil:
    return fail(pool_full, text, a, b, 0)


cdef int memory_error(int64_t size) except -1 nogil:
    return fail(PyExc_MemoryError, "cannot allocate %lld bytes", size, 0, 0)
