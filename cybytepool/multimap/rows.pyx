"""Writing rows and reading them back."""

from libc.stdint cimport INT64_MAX, uint16_t, uint32_t

from cybytepool.inputs.packed cimport packed_append, packed_reserve
from cybytepool.inputs.strings cimport string_at
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport (
    Span, copy_short, leading_zeros, likely, load64, store64, unlikely,
)
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, put_vint, vint_decode
from cybytepool.storage.runs cimport runs_get

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


# As put_vint does, it needs ROW_SLACK.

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
        store64(out, cell.bits)
        return out + field.itemsize
    if field.kind != STRING:
        return put_vint(out, encode(field, cell.bits))
    out = put_vint(out, cell.string.size)
    copy_short(out, cell.string.data, cell.string.size)
    return out + cell.string.size


cdef inline const uint8_t* take_cell(
    const uint8_t* data, const Field* field, Cell* cell
) except NULL nogil:
    cdef uint64_t code = 0
    if field.kind == FLOAT:
        cell.bits = load64(data)
        return data + field.itemsize
    data = take_vint(data, &code)
    if field.kind == STRING:
        cell.string = Span(data, code)
        return data + code
    cell.bits = decode(field, code)
    return data


cdef inline const uint8_t* skip_cell(
    const uint8_t* data, const uint8_t* end, const Field* field, bint checks_text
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
            if checks_text and fits and field.is_text and not is_utf8(data, code):
                value_error("a value is not valid UTF-8")
            data += code if fits else 0
    if unlikely(data > end or not fits):
        value_error("a row is cut off, or has a number too large for its field")
    return data


# Rows

cdef int append_rows(
    Packed* rows, Fields fields, const Cell* cells, int64_t stride, int64_t count
) except -1 nogil:
    cdef int64_t size = count * fields.size * MAX_VINT_SIZE + ROW_SLACK
    cdef int64_t f, i
    for f in range(fields.size):
        if fields.items[f].kind == STRING:
            for i in range(count):
                size += cells[f * stride + i].string.size
    packed_reserve(rows, count, size)
    cdef uint8_t* start = rows.data
    cdef int64_t* ends = rows.offsets + rows.count + 1
    cdef uint8_t* out = start + ends[-1]
    for i in range(count):
        for f in range(fields.size):
            out = put_cell(out, &fields.items[f], cells[f * stride + i])
        ends[i] = out - start
    rows.count += count


cdef int64_t count_rows(
    Fields fields, const uint8_t* data, int64_t* offsets, int64_t count, bint checks_text
) except -1 nogil:
    cdef const uint8_t* next = data
    cdef const uint8_t* end
    cdef int64_t last_row = -1
    cdef int64_t key, f
    for key in range(count):
        end = data + offsets[key + 1]
        while next < end and next_index(&last_row, INT64_MAX):
            for f in range(fields.size):
                next = skip_cell(next, end, &fields.items[f], checks_text)
        offsets[key + 1] = last_row + 1
    return last_row + 1


cdef int read_rows(
    Fields fields, const uint8_t* data, int64_t count, void** columns
) except -1 nogil:
    cdef const Field* field
    cdef int64_t row = -1
    cdef int64_t f
    cdef Cell cell
    while next_index(&row, count):
        for f in range(fields.size):
            field = &fields.items[f]
            data = take_cell(data, field, &cell)
            if field.kind == STRING:
                (<Span*>columns[f])[row] = cell.string
            elif likely(field.itemsize == 8):
                (<uint64_t*>columns[f])[row] = cell.bits
            elif field.itemsize == 4:
                (<uint32_t*>columns[f])[row] = <uint32_t>cell.bits
            elif field.itemsize == 2:
                (<uint16_t*>columns[f])[row] = <uint16_t>cell.bits
            else:
                (<uint8_t*>columns[f])[row] = <uint8_t>cell.bits


cdef int translate_rows(
    Packed* out, Fields to, Fields fields, const int64_t* order, const Strings* streams
) except -1 nogil:
    cdef Cell* given = <Cell*>allocate(2 * fields.size, sizeof(Cell))
    cdef Cell* ordered = given + fields.size
    cdef const uint8_t* next
    cdef int64_t row = -1
    cdef int64_t key, f
    cdef Span rows
    try:
        for key in range(streams.size):
            string_at(streams, key, &rows)
            packed_append(out, 0)
            next = rows.data
            while next < rows.data + rows.size and next_index(&row, INT64_MAX):
                for f in range(fields.size):
                    skip_cell(next, rows.data + rows.size, &fields.items[f], False)
                    next = take_cell(next, &fields.items[f], &given[f])
                for f in range(fields.size):
                    ordered[f] = given[order[f]]
                append_rows(out, to, ordered, 1, 1)
                out.count -= 1  # the row joins its key's string
                out.offsets[out.count] = out.offsets[out.count + 1]
    finally:
        deallocate(given)


cdef inline void decode_items(const Field* field, item* items, int64_t count) noexcept nogil:
    cdef Field local = field[0]
    cdef int64_t i
    for i in range(count):
        items[i] = <item>decode(&local, items[i])


cdef int decode_in_place(const Field* field, void* items, int64_t count) noexcept nogil:
    """Turn a field's vints, as unsigned items of its own width, into its values."""
    if field.kind == UNSIGNED:
        return 0
    if field.itemsize == 8:
        decode_items(field, <uint64_t*>items, count)
    elif field.itemsize == 4:
        decode_items(field, <uint32_t*>items, count)
    elif field.itemsize == 2:
        decode_items(field, <uint16_t*>items, count)
    else:
        decode_items(field, <uint8_t*>items, count)
    return 0


# Checking what was stored

cdef bint vints_fit(Span vints, int itemsize) except -1 nogil:
    """Without decoding them: a byte that follows so many unfinished ones has few bits to spare."""
    cdef int64_t num_whole = 8 * itemsize // 7
    cdef uint8_t most = (1 << 8 * itemsize % 7) - 1
    cdef uint8_t[4096] marks
    cdef Steps step = in_steps(num_whole, vints.size, sizeof(marks))
    cdef uint8_t faults = 0
    cdef int64_t back, i
    while next_step(&step):
        for i in range(step.count):
            marks[i] = 0x80 if vints.data[step.start + i] > most else 0
        for back in range(1, num_whole + 1):
            for i in range(step.count):
                marks[i] &= vints.data[step.start + i - back]
        for i in range(step.count):
            faults |= marks[i]
    return faults == 0


cdef int check_all_rows(Fields fields, const Runs* runs) except -1 nogil:
    cdef bint is_plain = is_one_vint(fields) and vints_fit(runs.data, fields.items.itemsize)
    cdef int64_t[2] offsets
    cdef int64_t id = -1
    cdef Span rows
    while next_index(&id, runs.size):
        runs_get(runs, id, &rows)
        if not is_plain or (rows.size and rows.data[rows.size - 1] >= 0x80):
            offsets = [0, rows.size]
            count_rows(fields, rows.data, offsets, 1, True)
