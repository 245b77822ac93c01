cimport cython

from cybytepool.columns.column cimport Column
from cybytepool.columns.scalars cimport NumberType
from cybytepool.core.multimap cimport Input
from cybytepool.core.rows cimport Cell, Field


@cython.final
cdef class Type:  # of a key, or of one field of a value
    cdef object dtype       # or str, or bytes
    cdef NumberType number  # None for those two
    cdef Field field
    cdef str name           # of one item, for messages
    cdef str plural

    cdef object to_cell(self, object item, Cell* cell)
    cdef object find_cell(self, object item, Cell* cell)
    cdef Column new_column(self)

cdef Type new_type(object given, str name, str plural, bint takes_floats)
cdef Input input_of(Column column) noexcept
cdef Column read_sought(Type type, object keys)  # afterwards, call its hide_absent
