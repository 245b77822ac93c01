cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.chunk cimport Accepts
from cybytepool.columns.column cimport Column
from cybytepool.core.packed cimport Packed
from cybytepool.core.records cimport Records


@cython.final
cdef class StringColumn(Column):
    cdef Records records
    cdef Accepts accepts
    cdef list chunks
    cdef Records* parts
    cdef int64_t* starts
    cdef Packed packed      # those read from an iterable
    cdef bytearray are_str  # for each of those, if it was an iterator

cdef StringColumn new_string_column(str name, Accepts accepts)
