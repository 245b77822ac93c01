"""Checking and converting single arguments."""

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.number cimport PyIndex_Check

import re

import numpy as np

cdef int64_t LARGEST_VIEW = 1 << 15  # that a pool gives of itself
cdef object FIELD_NAMES = re.compile(":[^:]*:")  # in the format of a buffer of structs
cdef str NOT_TEXT = "a bytes-like object is required, not an array of text: encode it"


def is_missing(item: object) -> bool:
    """Whether this is how Python, NumPy or pandas leaves a value out."""
    return item is None or type(item).__name__ in ("MaskedConstant", "NAType")


cdef int refuse_type(object value, str name) except -1:
    found = "; it is missing" if is_missing(value) else ""
    if isinstance(value, (list, np.ndarray)):
        found = ": flatten a column of lists first"
    kind = type(value).__name__
    raise TypeError(f"{name} must be an integer, not {kind} ({value!r:.40}){found}")


cdef inline long long as_long(object value, str name, int* overflow) except? -1:
    if type(value) is not int and not PyIndex_Check(value):
        refuse_type(value, name)
    return PyLong_AsLongLongAndOverflow(value, overflow)


cdef int64_t as_index(object value, str name) except? -1:
    """An address, length or id, whose range the callee checks."""
    cdef int overflow
    cdef int64_t index = as_long(value, name, &overflow)
    if overflow:
        raise IndexError(f"{name} is {value}, far outside any pool")
    return index


cdef int64_t as_size(object value, str name) except -1:
    cdef int overflow
    cdef int64_t size = as_long(value, name, &overflow)
    if size < 0:
        raise ValueError(f"{name} is {value}; it must be from 0 to 2**63 - 1")
    return size


cdef int64_t as_signed(object value) except? -1:
    cdef int overflow
    cdef int64_t signed_value = as_long(value, "value", &overflow)
    if overflow:
        raise OverflowError(f"value is {value}; it must be from -2**63 to 2**63 - 1")
    return signed_value


cdef object plain_view(object data):
    if not PyObject_CheckBuffer(data) or isinstance(data, str):
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__}")
    if isinstance(data, np.ndarray) and data.dtype.kind == "T":
        raise TypeError(NOT_TEXT)
    view = PyMemoryView_FromObject(data)
    cdef const char* format = PyMemoryView_GET_BUFFER(view).format
    if format[0] != b"B":
        codes = FIELD_NAMES.sub("", view.format)
        if "O" in codes:
            raise TypeError("a buffer of Python objects is not a bytes-like object")
        if "w" in codes or "u" in codes:
            raise TypeError(NOT_TEXT)
    return view


cdef object view_bytes(object data, Span* span):
    view = plain_view(data)
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    # A small read-only buffer may be a view of the very block about to be written.
    if not view.c_contiguous or (buffer.readonly and buffer.len <= LARGEST_VIEW):
        return as_bytes(view.tobytes(), span)
    span[0] = Span(<const uint8_t*>buffer.buf, buffer.len)
    return view


cdef object as_writable(object out, Span* span):
    view = plain_view(out)
    if view.readonly or not view.c_contiguous:
        raise TypeError(f"this {type(out).__name__} is not a writable, contiguous buffer")
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    span[0] = Span(<const uint8_t*>buffer.buf, buffer.len)
    return view
