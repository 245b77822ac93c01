# A MultiMap's values as bytes. A row is its fields in turn, and a key's stream is its rows.

from libc.stdint cimport INT64_MIN, int64_t, uint64_t, uint8_t

from cybytepool.inputs.cells cimport Cell
from cybytepool.inputs.packed cimport Packed
from cybytepool.inputs.strings cimport Strings
from cybytepool.runtime.utf8 cimport is_utf8
from cybytepool.runtime.vint cimport unzigzag, zigzag
from cybytepool.storage.runs cimport Runs


cdef enum Kind:
    UNSIGNED  # a vint
    SIGNED    # a zint
    TIME      # a vint of its distance from the field's base: see encode
    FLOAT     # its own bytes
    STRING    # a vint of its length, then its bytes

cdef enum:
    ROW_SLACK = 16  # bytes that can be read or written past the last row

cdef struct Field:
    Kind kind
    int itemsize
    bint is_text
    int64_t base    # of a time. A date's is INT64_MIN, which is NaT, until the first other comes

cdef struct Fields:
    Field* items
    int64_t size

# Field f of row i is cells[f * stride + i].
cdef int append_rows(
    Packed* rows, Fields fields, const Cell* cells, int64_t stride, int64_t count
) except -1 nogil

# Check the rows of `count` keys, given their offsets in bytes, and leave those counting rows.
cdef int64_t count_rows(
    Fields fields, const uint8_t* data, int64_t* offsets, int64_t count, bint checks_text
) except -1 nogil

# Append one string to `out` for each stream. Its field f is field order[f] of these.
cdef int translate_rows(
    Packed* out, Fields to, Fields fields, const int64_t* order, const Strings* streams
) except -1 nogil

# Every stored row, with its text.
cdef int check_all_rows(Fields fields, const Runs* runs) except -1 nogil

# Rows that were counted, into an array for each field. Strings are Spans.
cdef int read_rows(
    Fields fields, const uint8_t* data, int64_t count, void** columns
) except -1 nogil
cdef int decode_in_place(const Field* field, void* items, int64_t count) noexcept nogil


cdef inline bint is_one_vint(Fields fields) noexcept nogil:
    return fields.size == 1 and fields.items[0].kind <= TIME


cdef inline uint64_t encode(Field* field, uint64_t bits) noexcept nogil:
    """The vint for an integer or a time."""
    cdef int unused = 64 - 8 * field.itemsize
    if field.kind == UNSIGNED:
        return bits << unused >> unused
    if field.kind == SIGNED:
        return zigzag(<int64_t>(bits << unused) >> unused)
    # NaT is 0 whatever the base, and the codes below its own move up to make room.
    if <int64_t>bits == INT64_MIN:
        return 0
    if field.base == INT64_MIN:
        field.base = bits
    cdef uint64_t code = zigzag(bits - field.base)
    return code + (code < zigzag(<uint64_t>INT64_MIN - field.base))


cdef inline uint64_t decode(const Field* field, uint64_t code) noexcept nogil:
    if field.kind != TIME:
        return unzigzag(code) if field.kind == SIGNED else code
    if code == 0:
        return <uint64_t>INT64_MIN
    code -= code <= zigzag(<uint64_t>INT64_MIN - field.base)
    return <uint64_t>unzigzag(code) + field.base


cdef inline bint cell_fits(Field* field, Cell cell) noexcept nogil:
    if field.kind == STRING:
        return not field.is_text or is_utf8(cell.string.data, cell.string.size)
    return decode(field, encode(field, cell.bits)) == cell.bits
