cimport cython

from cybytepool.columns.typed cimport Type
from cybytepool.multimap.rows cimport Field, Fields


@cython.final
@cython.no_gc
cdef class Schema:             # a MultiMap's types
    cdef Type key
    cdef list names            # of the fields, or None if a value is a single one
    cdef list types
    cdef Fields fields         # how those are encoded. Only this changes, under the map's lock
    cdef object unsigned_type  # as wide as the value, if that is one vint

    cdef void forget_bases(self) noexcept
    cdef int set_bases(self, list bases) except -1
    cdef object value_of(self, list columns)
    cdef tuple described(self)
    cdef bytes stored(self)

cdef Field field_of(Type type) noexcept
cdef tuple parse_schema(bytes stored)  # the key's type, the value's, and each field's base
