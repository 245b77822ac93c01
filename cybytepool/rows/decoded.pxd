cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Input
from cybytepool.keys.table cimport Ids, Keys


@cython.final
@cython.no_gc
cdef class Decoded:  # one field of some keys or rows
    cdef readonly object items    # numbers, decimals of 16 bytes each, or all the strings' bytes
    cdef readonly object offsets  # of the strings, or else None
    cdef readonly object missing  # a mask, or None if none can be
    cdef readonly Decoded entries  # if the items are codes into those; otherwise None

    cdef int64_t size(self) except -1
    cdef Input as_input(self) except *
    cdef object as_array(self, Type type)  # for Python

cdef Decoded decoded_keys(Keys keys, Type type, Ids ids)
