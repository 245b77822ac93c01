"""Adding rows: one, or a batch."""

from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.batch cimport line_up
from cybytepool.columns.records cimport take_plain_row
from cybytepool.core.pool cimport MAX_TERM_LENGTH
from cybytepool.inputs.strings cimport forget_ids
from cybytepool.keyed.store cimport attempt, lock_store
from cybytepool.keys.table cimport add_null, drop_keys
from cybytepool.multimap.filling cimport write_tables
from cybytepool.pool.shared cimport must_retry, unlock
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.rows.codec cimport Codec, Columns
from cybytepool.rows.encoder cimport put_row, room_for_row
from cybytepool.rows.fields cimport Fields, encode, is_one_vint
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport Memory, allocate, deallocate, new_memory
from cybytepool.streams.pages cimport undo_note_streams
from cybytepool.streams.single cimport write_stream, write_stream_vint
from cybytepool.structs cimport Streams

from cybytepool.arrow.columns import ArrowColumn
from cybytepool.columns.tables import columns_in
from cybytepool.columns.unwritten import unwritten_from


cdef enum:
    SHORT_ROW = 512  # bytes
    FEW_FIELDS = 16  # the key's among them
    FEW_ROWS = 32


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


cdef int add_row(RowStore store, const Item* key, const Item* row) except -1 nogil:
    cdef bint has_written = False
    cdef Undo undo
    cdef int64_t id
    begin_adding(store, &undo)
    try:
        id = add_null(store.keys) if unlikely(key.is_null) else store.keys.add(key.cell)
        write_row(&store.streams, id, store.value.fields, row)
        has_written = True
    finally:
        if unlikely(not has_written):
            end_adding(store, &undo, False)


cdef int convert_and_add(RowStore store, object given_key, object value) except -1:
    cdef int64_t count = store.key.fields.size + store.value.fields.size
    cdef Item[FEW_FIELDS] few
    cdef Memory many = None if count <= FEW_FIELDS else new_memory(count * sizeof(Item))
    cdef Item* items = <Item*>few if many is None else <Item*>many.data
    cdef Item* row = items + store.key.fields.size
    cdef bint has_written = False
    cdef Undo undo
    cdef Item key
    _key_owner = store.key.to_items(given_key, items, False)
    _value_owner = store.value.to_items(value, row, False)
    _owner = store.key.key_of(items, &key)
    lock_store(store, True)
    begin_adding(store, &undo)
    try:
        store.key.code_items(items)
        store.value.code_items(row)
        add_row(store, &key, row)
        has_written = True
    finally:
        store.commit_categories(has_written)
        end_adding(store, &undo, has_written)
        unlock(store.shared)


cdef inline bint take_plain_pair(RowStore store, object key, object value, Item* items) noexcept:
    """Of a map whose items need no codes, and fit on the stack."""
    if store.dictionaries or store.key.fields.size > 1 or store.value.fields.size >= FEW_FIELDS:
        return False
    return take_plain_row(store.key, key, items) and take_plain_row(store.value, value, items + 1)


cdef int add_one(RowStore store, object key, object value) except -1:
    cdef Item[FEW_FIELDS] items
    if not take_plain_pair(store, key, value, items):
        return convert_and_add(store, key, value)
    lock_store(store, True)
    try:
        return add_row(store, items, &items[1])
    finally:
        unlock(store.shared)


# Batches

cdef bint add_few(RowStore store, object keys, object values, int64_t* written) except -1:
    """Short lists of plain items cost less than setting up columns. Return False for any others."""
    cdef Item[FEW_ROWS][FEW_FIELDS] rows
    cdef Py_ssize_t i
    if not (type(keys) is type(values) is list and len(keys) <= FEW_ROWS >= len(values)):
        return False
    cdef tuple own_keys = tuple(keys), own_values = tuple(values)  # which no thread can change
    if not len(own_keys) == len(own_values) <= FEW_ROWS:
        return False
    for i in range(len(own_keys)):
        if not take_plain_pair(store, own_keys[i], own_values[i], rows[i]):
            return False
        if store.has_string_keys and rows[i][0].cell.string.size > MAX_TERM_LENGTH:
            return False
    lock_store(store, True)
    try:
        for i in range(len(own_keys)):
            add_row(store, rows[i], &rows[i][1])
            written[0] += 1
        return True
    finally:
        unlock(store.shared)


cdef int add_columns(
    RowStore store, list keys, list values, int64_t* written, bint is_thorough=False
) except -1:
    """If an order is refused, that may be as it was not read whole."""
    cdef Columns key_table = store.key.table_to_add(keys, is_thorough)
    cdef Columns table = store.value.table_to_add(values, is_thorough)
    cdef int64_t start = written[0]
    cdef Undo undo
    attempt(store, True)
    begin_adding(store, &undo)
    undo_note_streams(&undo, &store.streams)
    try:
        store.key.code_table(key_table)
        store.value.code_table(table)
        return write_tables(store, key_table, table, written)
    except ValueError:
        if is_thorough or not (key_table.orders or table.orders):
            raise
    finally:
        store.commit_categories(written[0] != start)
        end_adding(store, &undo, written[0] != start)
        if must_retry(store.shared):  # with new tables, as coding changes them
            forget_ids(&key_table.keys.strings)
            return add_columns(store, keys, values, written, is_thorough)
    forget_ids(&key_table.keys.strings)
    return add_columns(store, keys, values, written, True)


cdef object add_batch(object owner, tuple given, Progress progress):
    cdef RowStore store = <RowStore>owner
    cdef Codec key = store.key, value = store.value
    keys, values = given
    if add_few(store, keys, values, &progress.written):
        return None
    if keys is values and key.names and value.names:  # which may be readable only once
        if (both := columns_in(keys, key.names + value.names, "values")) is not None:
            keys = values = dict(zip(key.names + value.names, both))
    keys, values = key.arguments_in(keys), value.arguments_in(values)
    line_up(keys + values, progress)
    add_columns(store, key.read(keys, False), value.read(values, False), &progress.written)


# Tables that have both

cdef list names_in(Codec codec):
    declared = codec.forms()[0][1].declared
    if codec.names is None and not (declared and declared.name):
        raise TypeError(f"the {codec.name} has no name to find in a table: pass keys and values")
    return codec.names or [declared.name]


cdef tuple split(RowStore store, list columns):
    cdef Py_ssize_t width = store.key.fields.size
    keys = dict(zip(store.key.names, columns)) if store.key.names else columns[0]
    return keys, dict(zip(store.value.names, columns[width:])) if store.value.names else columns[-1]


cdef object add_table(object owner, tuple given, Progress progress):
    cdef RowStore store = <RowStore>owner
    cdef Progress batch
    columns = columns_in(given[0], names_in(store.key) + names_in(store.value), "table")
    if columns is None:
        raise TypeError(f"{type(given[0]).__name__} is not a table: pass keys and values")
    if not (type(columns[0]) is ArrowColumn and columns[0].is_used_up_by_reading):
        return add_batch(store, split(store, columns), progress)
    progress.unwritten = unwritten_from(columns)
    for columns in columns[0].table.one_by_one():
        batch = Progress()
        try:
            add_batch(store, split(store, columns), batch)
        except (TypeError, ValueError, OverflowError) as error:
            error.add_note(f"its index counts from row {progress.written} of the table")
            raise
        finally:
            progress.written, columns = progress.written + batch.written, None
