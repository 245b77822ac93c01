# Encoding rows: one, or a batch of columns.

from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.inputs.cells cimport Input, Item
from cybytepool.inputs.packed cimport Packed
from cybytepool.rows.fields cimport Field, Fields
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.pacing cimport Steps


cdef struct Encoder:  # all zeros is an empty one
    Span* rows        # the latest that it made
    uint8_t* data
    int64_t capacity  # of `data`
    Span* strings     # of those rows, field by field
    int64_t most_rows

cdef void encoder_free(Encoder* encoder) noexcept nogil
# Given a column for each field. It lowers the step's count to LOAD_STEP, or less.
cdef int encode_rows(
    Encoder* encoder, Fields fields, const Input* columns, Steps* step
) except -1 nogil
cdef int pack_rows(Packed* rows, Fields fields, const Input* columns, int64_t count) except -1 nogil

cdef void encode_numbers(  # `encode` for each that is not missing
    Field* field, const uint64_t* numbers, const uint8_t* missing, int64_t count, uint64_t* out
) noexcept nogil

cdef int64_t room_for_row(Fields fields, const Item* items) noexcept nogil
cdef int64_t put_row(uint8_t* out, Fields fields, const Item* items) noexcept nogil  # its size
