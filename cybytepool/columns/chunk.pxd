cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.inputs.packed cimport Packed, packed_append
from cybytepool.inputs.strings cimport Strings
from cybytepool.runtime.machine cimport Span, copy_short


cdef enum Accepts:
    TEXT = 1
    BINARY = 2
    EITHER = 3


@cython.final
cdef class Chunk:
    cdef Strings strings
    cdef Packed packed  # a copy of the strings, where their layout forces one
    cdef object absent  # if it is sought: a mask of the items that no table could hold, or None
    cdef bint has_bools  # among those
    cdef void* ids      # if it is a dictionary: see Strings
    cdef int64_t num_uses  # and how many rows have a code into it
    cdef object owner

cdef Chunk new_chunk(object layout, Accepts accepts, dict dictionaries, bint is_sought=*)
cdef object as_string(object item, Accepts accepts, Span* span)
cdef int pack_item(Packed* packed, object item, Accepts accepts, int64_t index) except -1
cdef bint is_bool(object item) except -1  # of Python's, NumPy's or Arrow's
cdef bint pack_sought(Packed* packed, object item, Accepts accepts) except -1


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    const uint8_t* PyUnicode_1BYTE_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)


cdef inline bint pack_if_ascii(Packed* packed, object item, Accepts accepts) except -1:
    """The usual string is UTF-8 as it lies, and needs no call to read."""
    if not (accepts & TEXT and type(item) is str and PyUnicode_IS_COMPACT_ASCII(item)):
        return False
    cdef int64_t size = PyUnicode_GET_LENGTH(item)
    copy_short(packed_append(packed, size), PyUnicode_1BYTE_DATA(item), size)
    return True
