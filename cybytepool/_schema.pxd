cimport cython

from cybytepool.columns.typed cimport Type
from cybytepool.core.rows cimport Fields


@cython.final
cdef class Schema:   # a MultiMap's types, which never change
    cdef Type key
    cdef list names  # of the fields, or None if a value is a single one
    cdef list types

    cdef object value_of(self, list columns)
    cdef tuple described(self)
    cdef bytes stored(self, Fields fields)

cdef tuple parse_schema(bytes stored)  # the key's type, the value's, and each field's base
