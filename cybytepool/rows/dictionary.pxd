# The categories of one field. Each is stored once, and a row has its number.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.keys.table cimport Keys
from cybytepool.pool.blocks cimport Blocks
from cybytepool.rows.decoded cimport Decoded


@cython.final
cdef class Dictionary:
    cdef Type type
    cdef Keys keys
    cdef int64_t place    # of its field
    cdef int64_t declared_codes  # how many its type's can number. It may have more entries
    cdef list fixed       # all that it may have, if the type lists them; otherwise None
    cdef bint is_ordered
    cdef object ranks     # by code, once a column has given it an order; until then None
    cdef object kept_ranks  # as they were when its entries were last committed

    # These add what is new. After an error, the caller reverts it.
    cdef int64_t code_of(self, Cell entry) except -1
    cdef object codes_of(self, const Input* column, int64_t count, bint names_rows=*)
    cdef int follow(self, const Input* order, int64_t count) except -1  # of some categories
    cdef void revert(self, int64_t num_entries) noexcept

    cdef Decoded entries(self)  # in their order
    cdef Dictionary copy(self)  # which shares its table
    cdef int64_t codes_for(self, int64_t count) noexcept  # the declared number, or a wider type's
    # With each Arrow batch. `has_strays` says that removed keys may have left entries unused.
    cdef bint goes_whole(self, int64_t num_codes, bint has_strays) noexcept
    # Give them their entries. `num_codes` is what codes_for gave, or 0 if they are not for Arrow.
    cdef int attach(self, Decoded codes, int64_t num_codes, bint has_strays) except -1

cdef Keys new_keys(Type type, Blocks blocks)  # for items of that type
cdef int check_type(Keys keys, Type type) except -1  # that were stored
