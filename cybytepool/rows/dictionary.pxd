# The categories of one field. Each is stored once, and a row has its number.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.keys.table cimport Keys
from cybytepool.pool.blocks cimport Blocks
from cybytepool.rows.decoded cimport Decoded


@cython.final
@cython.no_gc
cdef class Dictionary:
    cdef Type type
    cdef Keys keys
    cdef int64_t place    # of its field
    cdef int64_t most     # entries
    cdef list fixed       # all that it may have, if the type lists them; otherwise None
    cdef bint is_ordered

    # These add what is new. After an error, the caller drops that again.
    cdef int64_t code_of(self, Cell entry) except -1
    cdef object codes_of(self, const Input* column, int64_t count, bint names_rows=*)

    cdef Decoded entries(self)
    cdef int attach(self, Decoded codes, bint for_arrow) except -1  # give them their entries

cdef Keys new_keys(Type type, Blocks blocks)  # for items of that type
cdef int check_type(Keys keys, Type type) except -1  # that were stored
