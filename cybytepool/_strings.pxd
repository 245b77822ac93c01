cimport cython

from cybytepool.core.arrays cimport Records
from cybytepool.core.packed cimport Packed
from cybytepool.core.pool cimport Span


@cython.final
cdef class Column:    # terms as a batch for the native layer
    cdef Records records
    cdef Packed packed  # a copy of them, if they had to be copied
    cdef object owner   # otherwise, what keeps them alive

cdef object as_term(object term, Span* span)
cdef object unwrap(object item)
cdef bint is_column(object items) except -1
cdef Column as_column(object terms)
