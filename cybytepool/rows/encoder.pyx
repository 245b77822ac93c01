"""Encoding rows. A batch goes a column at a time, so no loop asks what type a cell is of."""

from libc.stdint cimport INT64_MAX, INT64_MIN

from cybytepool.inputs.integers cimport LOAD_STEP, as_wide
from cybytepool.inputs.packed cimport packed_reserve
from cybytepool.inputs.strings cimport load_strings
from cybytepool.rows.fields cimport (
    CODE, FLOAT, MAX_WIDE_SIZE, NULL_VINT, SIGNED, STRING, TIME, UNSIGNED, WIDE, Kind, code_for,
    encode, has_strings, null_float,
)
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport copy_short, likely, load64, store32, store64, unlikely
from cybytepool.runtime.memory cimport allocate, deallocate, grow_array
from cybytepool.runtime.pacing cimport in_steps, next_step
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, put_vint


cdef enum:
    MOST_CELLS = 1 << 16  # in a step
    MOST_BYTES = 1 << 24  # likewise, unless one row has more
    FEW_VINTS = 4
    VINT_STEP = 512


# One cell. Each may write as far as room_for_cell allows, and returns the cell's end.

cdef inline int64_t room_for_cell(const Field* field) noexcept nogil:
    """Apart from a string's own bytes. A vint of nine bytes writes ten."""
    return MAX_WIDE_SIZE + 1 if field.kind == WIDE else MAX_VINT_SIZE


cdef inline uint8_t* put_wide(uint8_t* out, const uint8_t* integer) noexcept nogil:
    cdef uint64_t low = load64(integer)
    cdef uint64_t high = load64(integer + 8)
    cdef uint64_t sign = <int64_t>high >> 63
    low, high = low << 1 ^ sign, (high << 1 | low >> 63) ^ sign
    while unlikely(high != 0):
        out[0] = <uint8_t>(low | 0x80)
        low, high = low >> 7 | high << 57, high >> 7
        out += 1
    return put_vint(out, low)


cdef inline uint8_t* put_float(uint8_t* out, const Field* field, uint64_t bits) noexcept nogil:
    cdef bint is_like_null = (bits ^ null_float(field.itemsize)) << (64 - 8 * field.itemsize) == 0
    store64(out, bits)
    out[field.itemsize] = 1
    return out + field.itemsize + (is_like_null & field.is_nullable)


cdef inline uint8_t* put_string(uint8_t* out, Span string) noexcept nogil:
    if likely(string.size < 0x80):
        out[0] = <uint8_t>string.size
        out += 1
    else:
        out = put_vint(out, string.size)
    copy_short(out, string.data, string.size)
    return out + string.size


cdef inline uint8_t* put_null(uint8_t* out, const Field* field) noexcept nogil:
    if field.kind != FLOAT:
        store32(out, NULL_VINT)
        return out + 2
    store64(out, null_float(field.itemsize))
    out[field.itemsize] = 0
    return out + field.itemsize + 1


cdef inline void note_null(Field* field) noexcept nogil:
    """A key's field is never written to, as keys are encoded without the lock."""
    if field.is_nullable and not field.has_nulls:
        field.has_nulls = True


# One row

cdef int64_t room_for_row(Fields fields, const Item* items) noexcept nogil:
    """With no items, that of a row whose strings are empty."""
    cdef int64_t room = 0
    cdef int64_t f
    for f in range(fields.size):
        room += room_for_cell(&fields.items[f])
        room += items[f].cell.string.size if items and fields.items[f].kind == STRING else 0
    return room


cdef int64_t put_row(uint8_t* out, Fields fields, const Item* items) noexcept nogil:
    cdef uint8_t* end = out
    cdef Field* field
    cdef int64_t f
    for f in range(fields.size):
        field = &fields.items[f]
        if items[f].is_null:
            end = put_null(end, field)
            note_null(field)
        elif field.kind == STRING:
            end = put_string(end, items[f].cell.string)
        elif field.kind == WIDE:
            end = put_wide(end, items[f].cell.string.data)
        elif field.kind == FLOAT:
            end = put_float(end, field, items[f].cell.bits)
        else:
            end = put_vint(end, encode(field, items[f].cell.bits))
    return end - out


# Many rows. Each has room of its own, and a cursor in that.

cdef struct Cells:  # of one field
    const uint64_t* numbers  # Exactly one of these two is set.
    const Span* strings
    const uint8_t* missing
    int64_t count


cdef inline bint is_null(Cells cells, int64_t i) noexcept nogil:
    return cells.missing and cells.missing[i]


cdef inline void encode_as(
    Kind kind, const Field* field, const uint64_t* numbers, int64_t count, uint64_t* out
) noexcept nogil:
    """The compiler makes a loop for each kind, with vectors."""
    cdef Field local = field[0]
    cdef int64_t i
    local.kind = kind
    for i in range(count):
        out[i] = code_for(&local, numbers[i])


cdef void encode_numbers(
    Field* field, const uint64_t* numbers, const uint8_t* missing, int64_t count, uint64_t* out
) noexcept nogil:
    cdef int64_t i = 0
    while field.base == INT64_MIN and i < count:
        out[i] = 0 if missing and missing[i] else encode(field, numbers[i])
        i += 1
    if field.kind == TIME:
        encode_as(TIME, field, numbers + i, count - i, out + i)
    elif field.kind == SIGNED:
        encode_as(SIGNED, field, numbers, count, out)
    else:
        encode_as(UNSIGNED, field, numbers, count, out)


cdef void put_cells(uint8_t** cursors, Field field, Cells cells) noexcept nogil:
    """Integers, times and codes have been encoded. What is put for a null is replaced later."""
    cdef int64_t i
    if field.kind == STRING:
        for i in range(cells.count):
            cursors[i] = put_string(cursors[i], cells.strings[i])
    elif field.kind == WIDE:
        for i in range(cells.count):
            if not is_null(cells, i):  # it may have no bytes
                cursors[i] = put_wide(cursors[i], cells.strings[i].data)
    elif field.kind == FLOAT:
        for i in range(cells.count):
            cursors[i] = put_float(cursors[i], &field, cells.numbers[i])
    else:
        for i in range(cells.count):
            cursors[i] = put_vint(cursors[i], cells.numbers[i])


cdef void put_cells_and_nulls(uint8_t** cursors, Field* field, Cells cells) noexcept nogil:
    """Nulls are listed first, as a branch for each cell would be hard to predict."""
    cdef (uint8_t*)[LOAD_STEP] starts
    cdef int64_t[LOAD_STEP] places
    cdef int64_t count = 0
    cdef int64_t i
    for i in range(cells.count):
        starts[count], places[count] = cursors[i], i
        count += cells.missing[i] != 0
    put_cells(cursors, field[0], cells)
    for i in range(count):
        cursors[places[i]] = put_null(starts[i], field)
    if count:
        note_null(field)


cdef int check_widths(const Field* field, Cells cells) except -1 nogil:
    """They were checked once, but are not ours."""
    cdef int64_t i
    for i in range(cells.count):
        if unlikely(cells.strings[i].size != field.width) and not is_null(cells, i):
            value_error("another thread changed the batch while it was being read")


cdef int place_rows(
    Encoder* encoder, Fields fields, const Input* columns, Steps* step, uint8_t** cursors
) except -1 nogil:
    """Give each its room. It loads the strings, whose sizes it needs."""
    cdef int64_t least = room_for_row(fields, NULL)
    cdef Span* rows = encoder.rows
    cdef int64_t total = 0
    cdef int64_t f, i
    cdef Span* strings
    for i in range(step.count):
        rows[i].size = least
    for f in range(fields.size):
        if has_strings(&fields.items[f]):
            strings = encoder.strings + f * encoder.most_rows
            load_strings(&columns[f].strings, step.start, step.count, INT64_MAX, strings)
            for i in range(step.count):
                rows[i].size += strings[i].size if fields.items[f].kind == STRING else 0
    for i in range(step.count):
        total += rows[i].size
        if unlikely(total > MOST_BYTES):
            step.count = i + 1
            break
    grow_array(&encoder.data, &encoder.capacity, total, 1)
    cdef uint8_t* start = encoder.data
    for i in range(step.count):
        rows[i].data = cursors[i] = start
        start += rows[i].size


cdef int encode_rows(
    Encoder* encoder, Fields fields, const Input* columns, Steps* step
) except -1 nogil:
    cdef (uint8_t*)[LOAD_STEP] cursors
    cdef uint64_t[LOAD_STEP] numbers
    cdef Cells cells
    cdef int64_t f, i
    if not encoder.rows:
        encoder.most_rows = min(<int64_t>LOAD_STEP, 1 + MOST_CELLS // fields.size)
        encoder.rows = <Span*>allocate((fields.size + 1) * encoder.most_rows, sizeof(Span))
        encoder.strings = encoder.rows + encoder.most_rows
    step.count = min(step.count, encoder.most_rows)
    place_rows(encoder, fields, columns, step, cursors)
    for f in range(fields.size):
        cells = Cells(NULL, NULL, NULL, step.count)
        if columns[f].missing:
            cells.missing = columns[f].missing + step.start
        if has_strings(&fields.items[f]):
            cells.strings = encoder.strings + f * encoder.most_rows
        else:
            cells.numbers = as_wide(&columns[f].numbers, step.start, step.count, numbers)
        if fields.items[f].width >= 0:
            check_widths(&fields.items[f], cells)
        if fields.items[f].kind <= CODE:
            encode_numbers(&fields.items[f], cells.numbers, cells.missing, step.count, numbers)
            cells.numbers = numbers
        if cells.missing:
            put_cells_and_nulls(cursors, &fields.items[f], cells)
        else:
            put_cells(cursors, fields.items[f], cells)
    for i in range(step.count):
        encoder.rows[i].size = cursors[i] - encoder.rows[i].data


cdef void encoder_free(Encoder* encoder) noexcept nogil:
    deallocate(encoder.rows)
    deallocate(encoder.data)


cdef int pack_step(Packed* packed, const Span* rows, int64_t count) except -1 nogil:
    packed_reserve(packed, count, rows[count - 1].data + rows[count - 1].size - rows[0].data)
    cdef int64_t* ends = packed.offsets + packed.count + 1
    cdef uint8_t* data = packed.data
    cdef int64_t end = ends[-1]
    cdef int64_t i
    for i in range(count):
        copy_short(data + end, rows[i].data, rows[i].size)
        ends[i] = end = end + rows[i].size
    packed.count += count


cdef int pack_vints(
    Packed* packed, Fields fields, const Input* columns, Steps step
) except -1 nogil:
    """Rows of a few vints, as many keys are, go straight to their place."""
    cdef uint64_t[FEW_VINTS][VINT_STEP] codes
    cdef const uint64_t* numbers
    cdef int64_t f, i
    for f in range(fields.size):
        numbers = as_wide(&columns[f].numbers, step.start, step.count, codes[f])
        encode_numbers(&fields.items[f], numbers, NULL, step.count, codes[f])
    packed_reserve(packed, step.count, step.count * fields.size * MAX_VINT_SIZE)
    cdef int64_t* ends = packed.offsets + packed.count + 1
    cdef uint8_t* data = packed.data
    cdef uint8_t* out = data + ends[-1]
    for i in range(step.count):
        for f in range(fields.size):
            out = put_vint(out, codes[f][i])
        ends[i] = out - data
    packed.count += step.count


cdef int pack_rows(
    Packed* rows, Fields fields, const Input* columns, int64_t count
) except -1 nogil:
    cdef Encoder encoder = Encoder(NULL, NULL, 0, NULL, 0)
    cdef Steps step = in_steps(0, count, LOAD_STEP)
    cdef bint are_vints = fields.size <= FEW_VINTS
    cdef int64_t f
    for f in range(fields.size):
        are_vints &= fields.items[f].kind <= CODE and not columns[f].missing
    packed_reserve(rows, count, count * fields.size)
    try:
        while next_step(&step):
            if are_vints:
                step.count = min(step.count, <int64_t>VINT_STEP)
                pack_vints(rows, fields, columns, step)
                continue
            encode_rows(&encoder, fields, columns, &step)
            pack_step(rows, encoder.rows, step.count)
    finally:
        encoder_free(&encoder)
