"""Checking and converting single arguments."""

cimport cython
from cpython.buffer cimport (
    PyBUF_FULL_RO, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyIndex_Check
from cpython.unicode cimport PyUnicode_AsUTF8AndSize

cimport cybytepool.runtime.numpy_api as cnp

import re

cdef int64_t LARGEST_VIEW = 1 << 15  # that a pool gives of itself
cdef object FIELD_NAMES = re.compile(b":[^:]*:")  # in the format of a buffer of structs
cdef str NOT_TEXT = "a bytes-like object is required, not an array of text: encode it"


def is_buffer(item: object) -> bool:
    return PyObject_CheckBuffer(item) and not isinstance(item, str)


def shown(item: object, quoted: bool = False) -> str:
    """For a message. Python refuses to spell out an integer of thousands of digits."""
    if isinstance(item, int) and item.bit_length() > 256:
        return f"{'a negative' if item < 0 else 'an'} integer of {item.bit_length()} bits"
    try:
        return f"{item!r:.60}" if quoted else str(item)
    except ValueError:  # it holds one
        return f"a {type(item).__name__}"


cdef object not_an_integer(object value, str name):
    """Apart from as_long(), where building the message would slow every call."""
    found = f"{type(value).__name__} ({shown(value, True)})"
    return TypeError(f"{name} must be an integer, not {found}")


cdef inline long long as_long(object value, str name, int* overflow) except? -1:
    if type(value) is not int and not PyIndex_Check(value):
        raise not_an_integer(value, name)
    return PyLong_AsLongLongAndOverflow(value, overflow)


cdef int64_t as_index(object value, str name) except? -1:
    """An address, length or id, whose range the callee checks."""
    cdef int overflow
    cdef int64_t index = as_long(value, name, &overflow)
    if overflow:
        raise IndexError(f"{name} is {shown(value)}, far out of range")
    return index


cdef int64_t as_size(object value, str name) except -1:
    cdef int overflow
    cdef int64_t size = as_long(value, name, &overflow)
    if size < 0:
        raise ValueError(f"{name} is {shown(value)}; it must be from 0 to 2**63 - 1")
    return size


cdef int64_t as_signed(object value) except? -1:
    cdef int overflow
    cdef int64_t signed_value = as_long(value, "value", &overflow)
    if overflow:
        raise OverflowError(f"value is {shown(value)}; it must be from -2**63 to 2**63 - 1")
    return signed_value


cdef bint as_utf8(object text, Span* span) except -1:
    cdef Py_ssize_t size
    try:
        span.data = <const uint8_t*>PyUnicode_AsUTF8AndSize(text, &size)
    except UnicodeEncodeError:
        return False
    span.size = size
    return True


@cython.final
@cython.internal
@cython.no_gc
cdef class Borrowed:
    """As a memoryview, which takes several times as long to make."""

    cdef Py_buffer buffer

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)


cdef Borrowed borrow_bytes(object data, Span* span):
    if not PyObject_CheckBuffer(data) or isinstance(data, str):
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__}")
    if isinstance(data, cnp.ndarray) and data.dtype.kind == "T":
        raise TypeError(NOT_TEXT)
    cdef Borrowed view = Borrowed.__new__(Borrowed)
    PyObject_GetBuffer(data, &view.buffer, PyBUF_FULL_RO)
    if view.buffer.format and view.buffer.format[0] != b"B":
        codes = FIELD_NAMES.sub(b"", view.buffer.format)
        if b"O" in codes:
            raise TypeError("a buffer of Python objects is not a bytes-like object")
        if b"w" in codes or b"u" in codes:
            raise TypeError(NOT_TEXT)
    span[0] = Span(<const uint8_t*>view.buffer.buf, view.buffer.len)
    return view


cdef object view_bytes(object data, Span* span):
    cdef Borrowed view = borrow_bytes(data, span)
    if not PyBuffer_IsContiguous(&view.buffer, b"C"):
        return as_bytes(memoryview(data).tobytes(), span)
    if view.buffer.readonly and span.size <= LARGEST_VIEW:  # perhaps of the block to be written
        return as_bytes(span.data[: span.size], span)
    return view


cdef object as_writable(object out, Span* span):
    cdef Borrowed view = borrow_bytes(out, span)
    if view.buffer.readonly or not PyBuffer_IsContiguous(&view.buffer, b"C"):
        raise TypeError(f"this {type(out).__name__} is not a writable, contiguous buffer")
    return view
