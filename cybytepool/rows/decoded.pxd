cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8, PyUnicode_New
from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Input
from cybytepool.keys.table cimport Ids, Keys
from cybytepool.runtime.arguments cimport PyUnicode_1BYTE_DATA
from cybytepool.runtime.machine cimport Span, copy_short, load64
from cybytepool.runtime.utf8 cimport is_ascii


cdef enum:
    LONGEST_SHORT = 256  # bytes of a string


@cython.final
cdef class Decoded:  # one field of some keys or rows
    cdef readonly object items    # numbers, decimals of 16 bytes each, or all the strings' bytes
    cdef readonly object offsets  # of the strings, or else None
    cdef readonly object missing  # a mask, or None if none can be
    cdef readonly Decoded entries  # if the items are codes into those; otherwise None
    cdef readonly int64_t num_codes  # for Arrow: how many its index type must be able to number

    cdef int64_t size(self) except -1
    cdef bint has_nulls(self) except -1
    cdef Input as_input(self) except *
    # For Python. It runs none, and so gives (numbers, mask) in place of a masked array.
    cdef object as_array(self, Type type)

cdef Decoded decoded_keys(Keys keys, Type type, Ids ids)
# One such array, or a dict of them. Under the lock it needs blanks, made beforehand, to fill.
cdef object with_masks(object values, list blanks=*)
cdef list blanks_for(int64_t num_masks)


cdef inline object make_decimal(Type type, uint64_t low, int64_t high):
    if high == <int64_t>low >> 63:
        return type.to_decimal(<int64_t>low)
    return type.to_decimal(<object>high << 64 | <object>low)


cdef inline object make_str(Span span):
    """CPython's decoder is slow on short ASCII, but it shares the strings of one character."""
    if not 1 < span.size <= LONGEST_SHORT or not is_ascii(span.data, span.size):
        return PyUnicode_DecodeUTF8(<const char*>span.data, span.size, NULL)
    text = PyUnicode_New(span.size, 0x7F)
    copy_short(<uint8_t*>PyUnicode_1BYTE_DATA(text), span.data, span.size)
    return text


cdef inline object make_object(Type type, Span span):
    if type.to_decimal is not None:
        return make_decimal(type, load64(span.data), load64(span.data + 8))
    if type.dtype is str:
        return make_str(span)
    return PyBytes_FromStringAndSize(<const char*>span.data, span.size)
