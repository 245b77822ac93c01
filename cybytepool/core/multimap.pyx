"""Adding rows to a MultiMap."""

from libc.stdint cimport INT64_MAX, INT64_MIN, uint64_t
from libc.string cimport memset

from cybytepool.core.batch cimport usual_size
from cybytepool.core.grouping cimport Batch, Scratch, scratch_free, write_part
from cybytepool.core.int_keys cimport (
    int_keys_add, int_keys_find, int_keys_look_up, undo_note_int_keys,
)
from cybytepool.core.ints cimport ANY, int32s, load_ints, uint64s
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.packed cimport Packed, packed_free, packed_records, packed_reserve
from cybytepool.core.pool cimport MAX_TERM_LENGTH, pool_reserve
from cybytepool.core.records cimport load_records, records_check
from cybytepool.core.rows cimport Field, append_rows, encode, translate_rows
from cybytepool.core.streams cimport streams_write, streams_write_vint
from cybytepool.core.terms cimport terms_add, terms_find, terms_look_up, undo_note_terms
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep


cdef enum:
    PART = 1 << 18        # rows that are stored, or undone, together
    PART_BYTES = 1 << 24  # or fewer, once they come to this
    RUN = 256             # rows loaded at a time

cdef struct Workspace:
    int32_t* ids
    uint64_t* vints  # if a row is one vint; otherwise
    Packed rows
    Cell* cells
    Scratch scratch


cdef void workspace_free(Workspace* workspace) noexcept nogil:
    deallocate(workspace.ids)
    deallocate(workspace.vints)
    deallocate(workspace.cells)
    packed_free(&workspace.rows)
    scratch_free(&workspace.scratch)


# Either kind of key

cdef inline void begin_change(Undo* undo, Map* map) noexcept nogil:
    undo_begin(undo, map.streams.pool)
    if map.int_keys:
        undo_note_int_keys(undo, map.int_keys)
    else:
        undo_note_terms(undo, map.terms)


cdef int look_up(
    const Map* map, Input keys, int64_t start, int64_t count, int32_t* ids, int64_t* added
) except -1 nogil:
    if map.int_keys:
        return int_keys_look_up(map.int_keys, keys.ints, start, count, ids, added)
    return terms_look_up(map.terms, keys.records, start, count, ids, added)


cdef int64_t map_find(const Map* map, Cell key) except -2 nogil:
    if map.int_keys:
        return int_keys_find(map.int_keys, key.size)
    return terms_find(map.terms, key.data, key.size)


cdef int map_find_many(const Map* map, Input keys, int64_t count, int32_t* ids) except -1 nogil:
    return look_up(map, keys, 0, count, ids, NULL)


# Adding

cdef int map_add(Map* map, Cell key, const Cell* row) except -1 nogil:
    cdef Packed rows = Packed(NULL, NULL, 0, 0, 0)
    cdef int64_t id
    cdef Undo undo
    begin_change(&undo, map)
    try:
        if map.int_keys:
            id = int_keys_add(map.int_keys, key.size)
        else:
            id = terms_add(map.terms, key.data, key.size)
        if is_one_vint(map.fields):
            streams_write_vint(map.streams, id, encode(map.fields.items, row.size))
        else:
            append_rows(&rows, map.fields, row, 1, 1)
            streams_write(map.streams, id, rows.data, rows.offsets[1])
        undo_keep(&undo)
    finally:
        undo_end(&undo)
        if rows.offsets:
            packed_free(&rows)
    return 0


cdef int commit(
    Map* map, Workspace* workspace, Input keys, int64_t start, int64_t count, Batch batch
) except -1 nogil:
    cdef Ints ids = int32s(workspace.ids, count)
    cdef int64_t added = 0
    cdef Undo undo
    batch.ids = &ids
    begin_change(&undo, map)
    try:
        look_up(map, keys, start, count, workspace.ids, &added)
        write_part(&undo, &workspace.scratch, map.streams, &batch, 0, count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    return 0


cdef int64_t add_vints(
    Map* map, Workspace* workspace, Input keys, const Ints* column, int64_t start, int64_t count
) except -1 nogil:
    cdef Ints vints = uint64s(workspace.vints, count)
    cdef Field field = map.fields.items[0]
    cdef int64_t i
    load_ints(column, ANY, start, count, workspace.vints)
    for i in range(count):
        workspace.vints[i] = encode(&field, workspace.vints[i])
    map.fields.items[0] = field
    commit(map, workspace, keys, start, count, Batch(NULL, &vints, NULL))
    return count


cdef int load_cells(Input column, int64_t start, int64_t count, Cell* cells) except -1 nogil:
    cdef uint64_t[RUN] numbers
    cdef int64_t i
    if column.records:
        return load_records(column.records, start, count, INT64_MAX, cells)
    load_ints(column.ints, ANY, start, count, numbers)
    for i in range(count):
        cells[i].size = numbers[i]
    return 0


cdef int64_t add_rows(
    Map* map, Workspace* workspace, Input keys, const Input* columns, int64_t start, int64_t count
) except -1 nogil:
    cdef Packed* rows = &workspace.rows
    cdef int64_t run, f
    rows.count = 0
    packed_reserve(rows, count, 0)
    while rows.count < count and rows.offsets[rows.count] < PART_BYTES:
        run = min(<int64_t>RUN, count - rows.count)
        for f in range(map.fields.size):
            load_cells(columns[f], start + rows.count, run, workspace.cells + f * RUN)
        append_rows(rows, map.fields, workspace.cells, RUN, run)
    cdef Records records = packed_records(rows)
    commit(map, workspace, keys, start, rows.count, Batch(NULL, NULL, &records))
    return rows.count


cdef int choose_base(Field* field, const Ints* times) except -1 nogil:
    """The median of three, so that a first time that only stands for "never" does no harm."""
    cdef int64_t[3] sample
    cdef int64_t i
    for i in range(3):
        load_ints(times, ANY, (2 * i + 1) * times.size // 6, 1, <uint64_t*>&sample[i])
    field.base = max(min(sample[0], sample[1]), min(max(sample[0], sample[1]), sample[2]))
    return 0


cdef int map_add_many(
    Map* map, Input keys, const Input* columns, int64_t count, int64_t* written
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t size = min(count, <int64_t>PART)
    cdef int64_t f
    cdef Workspace workspace
    written[0] = 0
    if keys.records:
        records_check(keys.records, MAX_TERM_LENGTH)
    for f in range(map.fields.size):
        if columns[f].records:
            records_check(columns[f].records, INT64_MAX)
        elif map.fields.items[f].base == INT64_MIN and count:
            choose_base(&map.fields.items[f], columns[f].ints)
    pool_reserve(map.streams.pool, usual_size(count * map.fields.size, 0))
    memset(&workspace, 0, sizeof(Workspace))
    try:
        workspace.ids = <int32_t*>allocate(size, sizeof(int32_t))
        if is_one_vint(map.fields):
            workspace.vints = <uint64_t*>allocate(size, sizeof(uint64_t))
        else:
            workspace.cells = <Cell*>allocate(map.fields.size * RUN, sizeof(Cell))
        while written[0] < count:
            pace(&pacer, 8 * size)
            size = min(size, count - written[0])
            if workspace.vints:
                written[0] += add_vints(map, &workspace, keys, columns.ints, written[0], size)
            else:
                written[0] += add_rows(map, &workspace, keys, columns, written[0], size)
    finally:
        workspace_free(&workspace)
    return 0


cdef bint is_encoded_alike(Fields ours, Fields theirs, const int64_t* order) noexcept nogil:
    cdef bint is_alike = True
    cdef int64_t f
    for f in range(ours.size):
        if ours.items[f].base == INT64_MIN:
            ours.items[f].base = theirs.items[order[f]].base
        is_alike &= order[f] == f and theirs.items[f].base in (ours.items[f].base, INT64_MIN)
    return is_alike


cdef int map_append(
    Map* map, Input keys, Records rows, Fields fields, const int64_t* order
) except -1 nogil:
    cdef Workspace workspace
    memset(&workspace, 0, sizeof(Workspace))
    pool_reserve(map.streams.pool, usual_size(rows.size, rows.data.size))
    try:
        if rows.size and not is_encoded_alike(map.fields, fields, order):
            translate_rows(
                &workspace.rows, map.fields, fields, order, rows.data.data,
                <const int64_t*>rows.ints.data, rows.size,
            )
            rows = packed_records(&workspace.rows)
        workspace.ids = <int32_t*>allocate(rows.size, sizeof(int32_t))
        commit(map, &workspace, keys, 0, rows.size, Batch(NULL, NULL, &rows))
    finally:
        workspace_free(&workspace)
    return 0
