"""Writing rows and reading them back."""

from libc.stdint cimport uint16_t, uint32_t

from cybytepool.core.machine cimport copy_short, leading_zeros, likely, load64, store64, unlikely
from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pacing cimport new_pacer, pace
from cybytepool.core.packed cimport packed_reserve
from cybytepool.core.text cimport is_utf8
from cybytepool.core.vint cimport MAX_VINT_SIZE, vint_decode, vint_encode, vint_size

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


# Vints of up to eight bytes, with no branch on their size. They need ROW_SLACK.

cdef inline uint8_t* put_vint(uint8_t* out, uint64_t value) noexcept nogil:
    if unlikely(value >> 56 != 0):
        return out + vint_encode(value, out)
    cdef int64_t size = vint_size(value)
    value = (value & 0xFFFFFFFULL) | (value >> 28 << 32)
    value = (value & 0x00003FFF00003FFFULL) | (value & 0x0FFFC0000FFFC000ULL) << 2
    value += value & 0x3F803F803F803F80ULL
    store64(out, value | 0x0080808080808080ULL >> (64 - 8 * size))
    return out + size


cdef inline const uint8_t* take_vint(const uint8_t* data, uint64_t* out) except NULL nogil:
    cdef uint64_t value = load64(data)
    cdef uint64_t ends = ~value & 0x8080808080808080ULL
    if unlikely(ends == 0):
        return data + vint_decode(data, MAX_VINT_SIZE, out)
    cdef uint64_t mask = ends ^ (ends - 1)
    value &= mask
    value = (value & 0x007F007F007F007FULL) | (value & 0x7F007F007F007F00ULL) >> 1
    value = (value & 0x00003FFF00003FFFULL) | (value & 0x3FFF00003FFF0000ULL) >> 2
    out[0] = (value & 0xFFFFFFFULL) | (value >> 32 << 28)
    return data + 8 - (leading_zeros(mask) >> 3)


# One cell

cdef inline uint8_t* put_cell(uint8_t* out, Field* field, Cell cell) noexcept nogil:
    if field.kind == FLOAT:
        store64(out, cell.size)
        return out + field.itemsize
    if field.kind != STRING:
        return put_vint(out, encode(field, cell.size))
    out = put_vint(out, cell.size)
    copy_short(out, cell.data, cell.size)
    return out + cell.size


cdef inline const uint8_t* take_cell(
    const uint8_t* data, const Field* field, Cell* cell
) except NULL nogil:
    cdef uint64_t code = 0
    if field.kind == FLOAT:
        cell.size = load64(data)
        return data + field.itemsize
    data = cell.data = take_vint(data, &code)
    cell.size = decode(field, code)
    return data + code if field.kind == STRING else data


cdef inline const uint8_t* skip_cell(
    const uint8_t* data, const uint8_t* end, const Field* field, const Mapped* mapped
) except NULL nogil:
    """Check a cell, which may come from a file."""
    cdef uint64_t code = 0
    cdef bint fits = True
    if field.kind == FLOAT:
        data += field.itemsize
    else:
        data = take_vint(data, &code)
        fits = code >> (8 * field.itemsize - 1) <= 1
        if field.kind == STRING:
            fits = data <= end and code <= <uint64_t>(end - data)
            data += code if fits else 0
    if unlikely(data > end or not fits):
        refuse_stored(mapped, "a row is cut off, or has a number too large for its field")
    return data


# Rows

cdef int append_rows(
    Packed* rows, Fields fields, const Cell* cells, int64_t stride, int64_t count
) except -1 nogil:
    cdef int64_t size = count * fields.size * MAX_VINT_SIZE + ROW_SLACK
    cdef int64_t f, i
    for f in range(fields.size):
        for i in range(count if fields.items[f].kind == STRING else 0):
            size += cells[f * stride + i].size
    packed_reserve(rows, count, size)
    cdef uint8_t* start = rows.data
    cdef int64_t* ends = rows.offsets + rows.count + 1
    cdef uint8_t* out = start + ends[-1]
    for i in range(count):
        for f in range(fields.size):
            out = put_cell(out, &fields.items[f], cells[f * stride + i])
        ends[i] = out - start
    rows.count += count
    return 0


cdef int64_t count_rows(
    Fields fields, const uint8_t* data, int64_t* offsets, int64_t count
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef const uint8_t* next = data
    cdef const uint8_t* end
    cdef int64_t size = 0
    cdef int64_t key, f
    for key in range(count):
        end = data + offsets[key + 1]
        while next < end:
            pace(&pacer, 8)
            for f in range(fields.size):
                next = skip_cell(next, end, &fields.items[f], fields.mapped)
            size += 1
        offsets[key + 1] = size
    return size


cdef int check_rows(Fields fields, Span rows, Pacer* pacer) except -1 nogil:
    cdef const uint8_t* next = rows.data
    cdef const uint8_t* end = rows.data + rows.size
    cdef const uint8_t* start
    cdef Cell cell = Cell(NULL, 0)
    cdef int64_t f
    while next < end:
        pace(pacer, 8)
        for f in range(fields.size):
            start = next
            next = skip_cell(start, end, &fields.items[f], fields.mapped)
            if fields.items[f].is_text:
                take_cell(start, &fields.items[f], &cell)
                if not is_utf8(cell.data, cell.size):
                    refuse_stored(fields.mapped, "a value is not valid UTF-8")
    return 0


cdef int read_rows(
    Fields fields, const uint8_t* data, int64_t count, void** columns, int64_t first
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef const Field* field
    cdef int64_t row, f
    cdef Cell cell
    for row in range(first, first + count):
        pace(&pacer, 8)
        for f in range(fields.size):
            field = &fields.items[f]
            data = take_cell(data, field, &cell)
            if field.kind == STRING:
                (<Span*>columns[f])[row] = cell
            elif likely(field.itemsize == 8):
                (<uint64_t*>columns[f])[row] = cell.size
            elif field.itemsize == 4:
                (<uint32_t*>columns[f])[row] = <uint32_t>cell.size
            elif field.itemsize == 2:
                (<uint16_t*>columns[f])[row] = <uint16_t>cell.size
            else:
                (<uint8_t*>columns[f])[row] = <uint8_t>cell.size
    return 0


cdef int translate_rows(
    Packed* out, Fields to, Fields fields, const int64_t* order, const uint8_t* data,
    const int64_t* offsets, int64_t count,
) except -1 nogil:
    """Append one string to `out` for each key."""
    cdef Cell* given = <Cell*>allocate(fields.size, sizeof(Cell))
    cdef Cell* ordered = NULL
    cdef Pacer pacer = new_pacer()
    cdef const uint8_t* next
    cdef int64_t key, f
    try:
        ordered = <Cell*>allocate(fields.size, sizeof(Cell))
        packed_reserve(out, count, 0)
        for key in range(count):
            out.count += 1
            out.offsets[out.count] = out.offsets[out.count - 1]
            next = data + offsets[key]
            while next < data + offsets[key + 1]:
                pace(&pacer, 32)
                for f in range(fields.size):
                    skip_cell(next, data + offsets[key + 1], &fields.items[f], fields.mapped)
                    next = take_cell(next, &fields.items[f], &given[f])
                for f in range(fields.size):
                    ordered[f] = given[order[f]]
                append_rows(out, to, ordered, 1, 1)
                out.count -= 1  # the row joins its key's string
                out.offsets[out.count] = out.offsets[out.count + 1]
    finally:
        deallocate(given)
        deallocate(ordered)
    return 0


cdef inline void decode_items(const Field* field, item* items, int64_t count) noexcept nogil:
    cdef Field local = field[0]
    cdef int64_t i
    for i in range(count):
        items[i] = <item>decode(&local, items[i])


cdef void decode_in_place(const Field* field, void* items, int64_t count) noexcept nogil:
    """Turn a field's vints, as unsigned items of its own width, into its values."""
    if field.kind == UNSIGNED:
        return
    if field.itemsize == 8:
        decode_items(field, <uint64_t*>items, count)
    elif field.itemsize == 4:
        decode_items(field, <uint32_t*>items, count)
    elif field.itemsize == 2:
        decode_items(field, <uint16_t*>items, count)
    else:
        decode_items(field, <uint8_t*>items, count)
