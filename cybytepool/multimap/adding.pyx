"""Adding rows: one, or a batch."""

from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.column cimport Progress, run_batch
from cybytepool.columns.few cimport FEW_ROWS, take_few
from cybytepool.columns.records cimport take_plain_row
from cybytepool.core.pool cimport MAX_TERM_LENGTH
from cybytepool.inputs.strings cimport forget_ids
from cybytepool.keyed.store cimport attempt, lock_store
from cybytepool.keys.table cimport drop_keys
from cybytepool.multimap.filling cimport write_tables
from cybytepool.pool.shared cimport must_retry, unlock
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.rows.codec cimport Columns
from cybytepool.rows.encoder cimport put_row, room_for_row
from cybytepool.rows.fields cimport Fields, encode, is_one_vint
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport Memory, allocate, deallocate, new_memory
from cybytepool.streams.pages cimport undo_note_streams
from cybytepool.streams.single cimport write_stream, write_stream_vint
from cybytepool.structs cimport Streams

from cybytepool.columns.containers import columns_in


cdef enum:
    SHORT_ROW = 512  # bytes
    FEW_FIELDS = 16  # the key's among them


cdef inline void begin_adding(RowStore store, Undo* undo) noexcept nogil:
    undo_begin(undo, store.streams.pool)
    if store.streams.buffer.size:  # what is drained must stay
        undo_keep(undo)


cdef void end_adding(RowStore store, Undo* undo, bint has_written) noexcept nogil:
    """Drop any keys that got no row. They are the last, as keys are in the order of first rows.

    If that is all that happened, give back their bytes, and those of any new categories.
    """
    drop_keys(store.keys, store.streams.size)
    if not has_written and not store.streams.buffer.size:
        undo_end(undo)


# One row

cdef inline int write_row(
    Streams* streams, int64_t id, Fields fields, const Item* row
) except -1 nogil:
    cdef uint8_t[SHORT_ROW] short_row
    if is_one_vint(fields) and not row.is_null:
        return write_stream_vint(streams, id, encode(fields.items, row.cell.bits))
    cdef int64_t room = room_for_row(fields, row)
    cdef uint8_t* out = &short_row[0] if room <= SHORT_ROW else <uint8_t*>allocate(room, 1)
    try:
        return write_stream(streams, id, out, put_row(out, fields, row))
    finally:
        if room > SHORT_ROW:
            deallocate(out)


cdef int add_row(RowStore store, Cell key, const Item* row) except -1 nogil:
    cdef bint has_written = False
    cdef Undo undo
    cdef int64_t id
    begin_adding(store, &undo)
    try:
        id = store.keys.add(key)
        write_row(&store.streams, id, store.value.fields, row)
        has_written = True
    finally:
        if unlikely(not has_written):
            end_adding(store, &undo, False)


cdef int add_items(RowStore store, Item* items) except -1:
    """The key's, and then the row's. It changes them."""
    cdef Item* row = items + store.key.fields.size
    cdef bint has_written = False
    cdef Undo undo
    cdef Cell key
    _owner = store.key.key_of(items, &key)
    lock_store(store, True)
    begin_adding(store, &undo)
    try:
        store.key.code_items(items)
        store.value.code_items(row)
        add_row(store, key, row)
        has_written = True
    finally:
        store.commit_categories(has_written)
        end_adding(store, &undo, has_written)
        unlock(store.shared)


cdef int convert_and_add(RowStore store, object key, object value) except -1:
    cdef int64_t count = store.key.fields.size + store.value.fields.size
    cdef Item[FEW_FIELDS] few
    cdef Memory many = None if count <= FEW_FIELDS else new_memory(count * sizeof(Item))
    cdef Item* items = <Item*>few if many is None else <Item*>many.data
    _key_owner = store.key.to_items(key, items)
    _value_owner = store.value.to_items(value, items + store.key.fields.size)
    return add_items(store, items)


cdef inline bint is_simple(RowStore store) noexcept:
    """Whether its items need no codes, and a row's fit on the stack."""
    cdef int64_t count = store.key.fields.size + store.value.fields.size
    return not store.dictionaries and count <= FEW_FIELDS


cdef int add_one(RowStore store, object key, object value) except -1:
    cdef Item[FEW_FIELDS] items
    if not (
        is_simple(store)
        and store.key.fields.size == 1
        and take_plain_row(store.key, key, items)
        and take_plain_row(store.value, value, &items[1])
    ):
        return convert_and_add(store, key, value)
    lock_store(store, True)
    try:
        return add_row(store, items[0].cell, &items[1])
    finally:
        unlock(store.shared)


# Batches

cdef bint add_few(RowStore store, object keys, object values, int64_t* written) except -1:
    """Return False if they must be read as columns."""
    cdef Item[FEW_ROWS * FEW_FIELDS] items
    cdef Cell[FEW_ROWS] cells
    cdef Item* rows = &items[store.key.fields.size]
    cdef Py_ssize_t width = store.key.fields.size + store.value.fields.size
    cdef list owners = []
    cdef Py_ssize_t count = take_few(store.key, keys, items, width, owners)
    cdef Py_ssize_t i
    if count == 0 or take_few(store.value, values, rows, width, owners) != count:
        return False
    for i in range(count):
        cells[i] = items[i * width].cell
        if store.key.fields.size > 1:
            owners.append(store.key.key_of(&items[i * width], &cells[i]))
        if store.has_string_keys and cells[i].string.size > MAX_TERM_LENGTH:
            return False
    lock_store(store, True)
    try:
        for i in range(count):
            add_row(store, cells[i], rows + i * width)
            written[0] += 1
        return True
    finally:
        unlock(store.shared)


cdef int add_columns(RowStore store, list keys, list values, int64_t* written) except -1:
    cdef Columns key_table = store.key.table_of(keys), table = store.value.table_of(values)
    cdef int64_t start = written[0]
    cdef Undo undo
    attempt(store, True)
    begin_adding(store, &undo)
    undo_note_streams(&undo, &store.streams)
    try:
        store.key.code_table(key_table)
        store.value.code_table(table)
        return write_tables(store, key_table, table, written)
    finally:
        store.commit_categories(written[0] != start)
        end_adding(store, &undo, written[0] != start)
        if must_retry(store.shared):  # with new tables, as coding changes them
            forget_ids(&key_table.keys.strings)
            return add_columns(store, keys, values, written)


cdef tuple tables_in(RowStore store, object keys, object values):
    """The columns of each, if it is a table. One that is both may be readable only once."""
    cdef list key_names = store.key.names, value_names = store.value.names
    if keys is values and key_names and value_names:
        if (both := columns_in(keys, key_names + value_names, "values")) is not None:
            return both[: len(key_names)], both[len(key_names) :]
    return (
        key_names and columns_in(keys, key_names, "keys"),
        value_names and columns_in(values, value_names, "values"),
    )


cdef object read_and_add(object owner, tuple given, Progress progress):
    cdef RowStore store = <RowStore>owner
    if is_simple(store) and add_few(store, given[0], given[1], &progress.written):
        return None
    cdef list readers = [], arguments = []
    key_table, value_table = tables_in(store, given[0], given[1])
    keys = store.key.columns_for(given[0], key_table, False, readers, arguments)
    values = store.value.columns_for(given[1], value_table, False, readers, arguments)
    progress.read(tuple(readers), tuple(arguments))
    add_columns(store, keys, values, &progress.written)


cdef int add_batch(RowStore store, object keys, object values) except -1:
    run_batch(read_and_add, store, (keys, values))
