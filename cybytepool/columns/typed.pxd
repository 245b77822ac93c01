cimport cython

from cybytepool.columns.column cimport Column
from cybytepool.core.multimap cimport Input
from cybytepool.core.rows cimport Cell, Field


@cython.final
cdef class Type:  # of a key, or of one field of a value
    cdef object dtype  # or str, or bytes
    cdef Field field
    cdef str name      # of one item, for messages
    cdef str plural
    cdef long long least  # of an integer
    cdef unsigned long long most

    cdef object to_cell(self, object item, Cell* cell, long long index=*)
    cdef object find_cell(self, object item, Cell* cell)
    cdef Column new_column(self)

cdef Type new_type(object given, str name, str plural)
cdef int take_column(Column column, object items) except -1
cdef Input input_of(Column column) noexcept
cdef tuple read_sought(Type type, object keys, Input* input)
