cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.packed cimport Packed


@cython.final
cdef class Column:
    cdef Input input     # Its `missing` marks the rows that are null or unfit.
    cdef int64_t size
    cdef object source   # what it was read from
    cdef object unfit    # a mask of the rows that the type cannot hold, or None
    cdef object missing  # the mask behind input.missing
    cdef object verdict  # which can say why the first does not fit
    cdef bint has_bools

    cdef object owners
    cdef void* items     # the bits of objects, or else a struct for each chunk
    cdef int64_t* starts  # of the chunks
    cdef Packed packed   # the strings of objects

    cdef Column checked(self)  # for adding: it raises for a row that does not fit
    cdef int hide_unfit(self, object ids) except -1  # for a look-up: those rows are absent

# The one door for input. `contents` and `size` are an Argument's. With a place, it has tuples.
cdef Column read_column(Type field, object contents, int64_t size, Py_ssize_t place=*)
