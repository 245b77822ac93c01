# A MultiMap: a table that gives each key an id, and a stream of rows for each id.
#
# A key is added only together with a row, so no key is ever empty.

from libc.stdint cimport int32_t, int64_t

from cybytepool.core.int_keys cimport IntKeys
from cybytepool.core.ints cimport Ints
from cybytepool.core.records cimport Records
from cybytepool.core.rows cimport TIME, Cell, Fields
from cybytepool.core.streams cimport Streams
from cybytepool.core.terms cimport Terms


cdef struct Map:
    IntKeys* int_keys  # or NULL, and then
    Terms* terms
    Streams* streams
    Fields fields

cdef struct Input:     # one column of a batch: numbers, or else strings
    const Ints* ints
    const Records* records

cdef int64_t map_find(const Map* map, Cell key) except -2 nogil
cdef int map_find_many(const Map* map, Input keys, int64_t count, int32_t* ids) except -1 nogil
cdef int map_add(Map* map, Cell key, const Cell* row) except -1 nogil

# On failure the first `written[0]` rows are stored, and no other row's key.
cdef int map_add_many(
    Map* map, Input keys, const Input* columns, int64_t count, int64_t* written
) except -1 nogil

# Append another map's rows, some for each key: all of them, or none. Our field f is its
# field order[f]. `rows` has int64 offsets, and ROW_SLACK after its data.
cdef int map_append(
    Map* map, Input keys, Records rows, Fields fields, const int64_t* order
) except -1 nogil


cdef inline bint is_one_vint(Fields fields) noexcept nogil:
    return fields.size == 1 and fields.items[0].kind <= TIME
