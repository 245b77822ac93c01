cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.typed cimport Type
from cybytepool.core.rows cimport Fields


@cython.final
cdef class Schema:   # a MultiMap's types
    cdef Type key
    cdef list names  # of the fields, or None if a value is a single one
    cdef list types
    cdef Fields fields
    cdef object unsigned_type  # as wide as the value, if that is one vint
    cdef object file           # keeps `fields.mapped` valid

    cdef object value_of(self, list columns)
    cdef list decode(self, const uint8_t* data, int64_t* offsets, int64_t count, bint for_arrow)
    cdef list decode_vints(self, object vints)

cdef str name_of(Type type)
cdef Schema parse_schema(bytes stored)
cdef object strings_of(Type type, object offsets, object data)
