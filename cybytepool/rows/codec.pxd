# How a MultiMap's keys, or its values, are encoded. It changes only under the map's lock.
#
# A key of one field is stored as it is. One of several is a row, in which a time has no base and a
# category is spelled out, so that its bytes never depend on what else the map holds.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.records cimport Record
from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Input, Item
from cybytepool.inputs.packed cimport Packed
from cybytepool.keys.table cimport Ids, Keys
from cybytepool.rows.fields cimport Field, Fields


@cython.final
cdef class Columns:      # a batch's keys or values
    cdef Input* columns  # one for each field
    cdef int64_t size
    cdef list owners
    cdef list orders   # of ordered dictionaries: pairs of one and a column of its entries
    cdef Input keys    # if it has keys: as they are stored
    cdef Packed packed


@cython.final
cdef class Codec(Record):
    cdef bint is_key
    cdef bint is_plain         # each field is a number, or a string of any size, and never null
    cdef int64_t num_masks     # fields of numbers that are nullable
    cdef bint has_coded_numbers  # categories that are neither strings nor decimals
    cdef list described        # each field's name and type, as the start of a JSON object
    cdef Fields fields
    cdef list dictionaries     # a key has one only to keep an order, or to count narrow codes

    # Without the lock. The second returns what keeps `key` valid.
    cdef Columns table_of(self, list columns)
    cdef object key_of(self, const Item* items, Item* key)
    cdef Columns table_to_add(self, list columns, bint reads_whole_orders)

    # These put codes in the place of categories. What they add stays only once it is committed.
    cdef int code_table(self, Columns table) except -1
    cdef int code_items(self, Item* items) except -1
    cdef void commit_categories(self, bint keeps) noexcept

    cdef list decode_keys(self, Keys keys, Ids ids)  # a Decoded for each field
    cdef int check_keys(self, Keys keys) except -1
    cdef object arrays_of(self, list decoded, list places=*)  # of some or all. See with_masks

    cdef bint has_base(self, int64_t place) except -1  # one that it takes from its rows
    cdef Codec copy(self)                               # of only its fields and dictionaries
    cdef void adopt(self, Codec other) noexcept         # what such a copy has learned
    cdef int clear(self) except -1
    cdef int describe(self) except -1  # without the lock, before as_json
    cdef str as_json(self)             # each field, and what it has learned
    cdef int restore(self, list states) except -1

cdef bint is_category(Type type) except -1
cdef Field spelled_out(Type type) except *  # its field, or that of its categories' entries
cdef Columns new_columns(list columns)  # each a Column, or a Decoded
cdef int pack_table(Columns table, Fields fields) except -1  # its rows, into `packed` and `keys`
