cimport cython
from libc.stdint cimport int64_t

from cybytepool.core.packed cimport Packed
from cybytepool.core.pool cimport Span
from cybytepool.core.records cimport Records


cdef enum Accepts:
    TEXT = 1
    BINARY = 2
    EITHER = 3


@cython.final
cdef class Chunk:
    cdef Records records
    cdef Packed packed  # a copy of the strings, where their layout forces one
    cdef Span* buffers
    cdef void* ids      # if it is a dictionary: see Records
    cdef object owner

cdef Chunk new_chunk(object layout, Accepts accepts, dict dictionaries)
cdef object as_string(object item, Accepts accepts, Span* span)
cdef int pack_item(Packed* packed, object item, Accepts accepts, int64_t index) except -1
