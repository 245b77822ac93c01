from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from libc.stdint cimport int64_t, uint8_t

from cybytepool.runtime.machine cimport Span


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    const uint8_t* PyUnicode_1BYTE_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)

cdef bint as_utf8(object text, Span* span) except -1  # False if it has a surrogate
cdef int64_t as_index(object value, str name) except? -1
cdef int64_t as_size(object value, str name) except -1
cdef int64_t as_signed(object value) except? -1

# These fill a struct with borrowed pointers, and return the object that keeps them valid.
cdef object view_bytes(object data, Span* span)
cdef object as_writable(object out, Span* span)


cdef inline object as_bytes(object data, Span* span):
    if type(data) is not bytes:
        return view_bytes(data, span)
    span[0] = Span(<const uint8_t*>PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))
    return data
