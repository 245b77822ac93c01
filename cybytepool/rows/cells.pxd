# Finding the cells of stored rows. No byte is trusted, and up to ROW_SLACK are read past the end.

from libc.stdint cimport UINT64_MAX, int64_t, uint16_t, uint32_t, uint64_t, uint8_t

from cybytepool.arrow.wide cimport Wide
from cybytepool.rows.fields cimport (
    FLOAT, MAX_WIDE_SIZE, NULL_VINT, STRING, WIDE, Field, Fields, null_float,
)
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span, leading_zeros, likely, load32, load64, unlikely


cdef enum:
    ROW_SLACK = 32

cdef struct Found:  # a cell. It ends where the next begins
    const uint8_t* start
    uint64_t code  # its vint, or a float's bits


cdef inline int refuse_row() except -1 nogil:
    return value_error("a row is cut off, or has a value that its field cannot hold")


cdef inline int64_t too_long() noexcept nogil:
    return <int64_t>1 << 62


cdef inline int64_t take_vint(const uint8_t* data, uint64_t* out) noexcept nogil:
    """Return its size. Of one that has over 64 bits, that is too large to fit anywhere."""
    cdef uint64_t value = load64(data)
    cdef uint64_t ends = ~value & 0x8080808080808080ULL
    cdef uint64_t mask = ends ^ (ends - 1)
    value &= mask
    value = (value & 0x007F007F007F007FULL) | (value & 0x7F007F007F007F00ULL) >> 1
    value = (value & 0x00003FFF00003FFFULL) | (value & 0x3FFF00003FFF0000ULL) >> 2
    out[0] = (value & 0xFFFFFFFULL) | (value >> 32 << 28)
    if likely(ends != 0):
        return 8 - (<uint64_t><uint32_t>leading_zeros(mask) >> 3)
    cdef uint64_t has_tenth = data[8] >> 7
    out[0] |= <uint64_t>(data[8] & 0x7F) << 56 | (has_tenth & data[9]) << 63
    return too_long() if has_tenth * data[9] > 1 else <int64_t>(9 + has_tenth)


cdef inline int64_t size_of_wide(const uint8_t* data) noexcept nogil:
    cdef int64_t size = 1
    while size < MAX_WIDE_SIZE and data[size - 1] >= 0x80:
        size += 1
    return too_long() if size == MAX_WIDE_SIZE and data[size - 1] > 3 else size


cdef inline const uint8_t* find_row(
    Fields fields, const uint8_t* data, const uint8_t* end, Found* cells
) noexcept nogil:
    """Return its end, or NULL if it does not end by `end`. `cells` may be NULL."""
    cdef const Field* field
    cdef uint64_t code, size
    cdef int64_t f
    for f in range(fields.size):
        field = &fields.items[f]
        if field.kind == FLOAT:
            code, size = load64(data) & (UINT64_MAX >> (64 - 8 * field.itemsize)), field.itemsize
            if unlikely(code == null_float(field.itemsize) and field.is_nullable):
                size += 1
        elif field.kind == STRING and likely(data[0] < 0x80):
            code = data[0]
            size = 1 + code
        else:
            size = take_vint(data, &code)
            if field.kind == STRING:
                size += min(code, <uint64_t>too_long())
            elif unlikely(size > 8) and field.kind == WIDE:
                size = size_of_wide(data)
        if unlikely(size > <uint64_t>(end - data)):
            return NULL
        if cells:
            cells[f] = Found(data, code)
        data += size
    return data


cdef inline const uint8_t* find_cells(
    Fields fields, const uint8_t* row, const uint8_t* end, Found* cells
) except NULL nogil:
    """find_row, for one that must be whole. One more of `cells` begins at its end."""
    row = find_row(fields, row, end, cells)
    if unlikely(row == NULL):
        refuse_row()
    cells[fields.size].start = row
    return row


cdef inline bint is_null_cell(const Field* field, const Found* cell) noexcept nogil:
    if field.kind == FLOAT:
        return (cell[1].start - cell.start > field.itemsize) & (cell.start[field.itemsize] == 0)
    return <uint16_t>load32(cell.start) == NULL_VINT


cdef inline Span string_in(const Found* cell) noexcept nogil:
    return Span(cell[1].start - cell.code, cell.code)


cdef inline Wide wide_in(const Found* cell) noexcept nogil:
    cdef uint64_t low = cell.code
    cdef uint64_t high = 0
    cdef int64_t at
    if unlikely(cell[1].start - cell.start > 8):
        low = 0
        for at in reversed(range(cell[1].start - cell.start)):
            low, high = low << 7 | (cell.start[at] & 0x7F), high << 7 | low >> 57
    cdef uint64_t sign = -(low & 1)
    return Wide((low >> 1 | high << 63) ^ sign, high >> 1 ^ sign)
