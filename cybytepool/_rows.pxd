cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.typed cimport Type
from cybytepool.core.rows cimport Fields


@cython.final
cdef class RowFormat:
    cdef list types
    cdef Fields fields
    cdef object unsigned_type  # as wide as the value, if that is one vint
    cdef object file           # keeps `fields.mapped` valid

    cdef list decode(self, const uint8_t* data, int64_t* offsets, int64_t count, bint for_arrow)
    cdef list decode_vints(self, object vints)

cdef object strings_of(Type type, object offsets, object data)
