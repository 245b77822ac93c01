cimport cython

from cybytepool.core.arrays cimport Records
from cybytepool.core.pool cimport Span
from cybytepool.core.words cimport Words


@cython.final
cdef class Column:    # terms as a batch for the native layer
    cdef Records records
    cdef Words words  # holds them, unless
    cdef object owner  # this does

cdef object as_term(object term, Span* span)
cdef object unwrap(object item)
cdef bint is_column(object items) except -1
cdef Column as_column(object terms)
