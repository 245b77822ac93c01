"""A MultiMap's store, and adding rows to it."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.inputs.integers cimport (
    ANY, Integers, as_narrow, as_wide, integers_of, load_integers,
)
from cybytepool.inputs.strings cimport check_strings
from cybytepool.keyed.store cimport lock_store
from cybytepool.keys.table cimport Keys, Search, drop_keys, is_about_to_grow, look_up
from cybytepool.keys.terms cimport TermKeys
from cybytepool.pool.calls cimport pool_reserve
from cybytepool.pool.shared cimport SharedPool, unlock
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.rows.decoder cimport check_rows
from cybytepool.rows.dictionary cimport Dictionary, new_keys
from cybytepool.rows.encoder cimport (
    Encoder, encode_numbers, encode_rows, encoder_free, put_row, room_for_row,
)
from cybytepool.rows.fields cimport STRING, Field, Fields, code_for, encode, is_one_vint
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_step, run_native
from cybytepool.runtime.workers cimport run_tasks, threads_for
from cybytepool.storage.sections cimport Source, Target
from cybytepool.streams.batch cimport Batch, usual_size, write_checked
from cybytepool.streams.pages cimport undo_note_streams
from cybytepool.streams.single cimport write_stream, write_stream_vint
from cybytepool.streams.steps cimport Step, write_step
from cybytepool.structs cimport Ints, Streams, int32s, uint32s, uint64s

from cybytepool.rows import schema


cdef enum:
    MOST_ROWS = 1 << 18     # whose keys are looked up together
    ENCODED_ROWS = 1 << 12  # at a time, if each is one vint
    SHORT_ROW = 512         # bytes

cdef struct Workspace:  # all zeros is an empty one
    const Input* keys
    const Input* columns
    void* store
    int64_t* written
    Steps finding     # the rows whose keys are being looked up,
    int32_t* ids
    Steps writing     # and the rows before those
    int32_t* found_ids
    uint64_t* vints   # used if each row is one vint
    Encoder encoder   # used if not


@cython.final
@cython.no_gc_clear
cdef class RowStore(KeyedStore):
    def __cinit__(self, key: object, value: object):
        cdef SharedPool shared = SharedPool()
        cdef Keys keys
        key, value = schema.types_in(key, value)
        self.key = Codec(key, "key", True, shared.blocks)
        self.value = Codec(value, "value", False, shared.blocks)
        if self.key.fields.size > 1:
            keys = TermKeys(shared.blocks)
        else:
            keys = new_keys(self.key.types[0], shared.blocks)
        self.begin("MultiMap", shared, True, keys, True)
        self.has_string_keys = isinstance(keys, TermKeys)
        self.has_dictionaries = self.key.dictionaries or self.value.dictionaries

    cdef list keys_at(self, int64_t start, int64_t count):
        if start + count > self.keys.slots.num_keys:
            raise IndexError("the map no longer has these keys")
        arrays = self.key.arrays_of(self.key.decode_keys(self.keys, start, count))
        fields = [
            list(array) if array.dtype.kind in "mM" else array.tolist()
            for array in ([arrays] if self.key.names is None else arrays.values())
        ]
        return fields[0] if self.key.names is None else list(zip(*fields))

    cdef int64_t bytes_used(self) noexcept:
        cdef int64_t size = KeyedStore.bytes_used(self)
        for dictionary in self.key.dictionaries:
            size += (<Dictionary>dictionary).keys.bytes_used()
        for dictionary in self.value.dictionaries:
            size += (<Dictionary>dictionary).keys.bytes_used()
        return size

    cdef int clear(self) except -1:
        KeyedStore.clear(self)
        self.key.clear()
        self.value.clear()
        self.file = None

    cdef int compact(self) except -1:
        for dictionary in self.key.dictionaries + self.value.dictionaries:
            (<Dictionary>dictionary).keys.compact()
        return KeyedStore.compact(self)

    cdef int write_settings(self, Target target) except -1:
        cdef bytes stored = schema.stored(self.key.state(), self.value.state())
        return target.add(<const char*>stored, len(stored))

    cdef int open_settings(self, Source source) except -1:
        """They were read to make it."""

    cdef int open(self, Source source) except -1:
        if self.has_dictionaries:
            self.compact()
        KeyedStore.open(self, source)
        self.file = source.file
        if self.streams.size != self.keys.slots.num_keys:
            raise ValueError("it has not as many streams as keys")

    cdef int check(self) except -1:
        KeyedStore.check(self)
        self.key.check_keys(self.keys)
        return check_rows(self.value.fields, &self.streams) if self.file is None else 0

    cdef void settle(self, bint keeps) noexcept:
        self.key.settle(keeps)
        self.value.settle(keeps)

    cdef object blame(self, object error):
        """What to raise for rows that make no sense."""
        return error if self.file is None else self.file.damaged(error)

    cdef int add(self, Item* items) except -1:
        cdef Item* row = items + self.key.fields.size
        cdef bint has_written = False
        cdef Undo undo
        cdef Cell key = items.cell
        if self.key.fields.size > 1:
            _owner = self.key.key_of(items, &key)
        lock_store(self, True)
        begin_adding(self, &undo)
        try:
            if self.has_dictionaries:
                self.key.code_items(items)
                self.value.code_items(row)
            write_row(&self.streams, self.keys.add(key), self.value.fields, row)
            has_written = True
        finally:
            end_adding(self, &undo, has_written)
            unlock(self.shared)

    cdef int add_tables(self, Table keys, Table values, int64_t* written) except -1:
        cdef Workspace workspace
        cdef Undo undo
        memset(&workspace, 0, sizeof(Workspace))
        workspace.store, workspace.written = <void*>self, written
        workspace.keys, workspace.columns = &keys.keys, values.columns
        lock_store(self, True)
        begin_adding(self, &undo)
        try:
            self.key.code_table(keys)
            self.value.code_table(values)
            return run_native(ITEM_WORK * keys.size, add_all, &workspace, keys.size)
        finally:
            end_adding(self, &undo, written[0] != 0)
            unlock(self.shared)
            workspace_free(&workspace)


cdef void workspace_free(Workspace* workspace) noexcept nogil:
    deallocate(workspace.ids)
    deallocate(workspace.found_ids)
    deallocate(workspace.vints)
    encoder_free(&workspace.encoder)


cdef inline void begin_adding(RowStore store, Undo* undo) noexcept nogil:
    undo_begin(undo, store.streams.pool)
    undo_note_streams(undo, &store.streams)
    if store.streams.buffer.size:  # what is drained must stay
        undo_keep(undo)


cdef inline void end_adding(RowStore store, Undo* undo, bint has_written) noexcept:
    """Drop any keys that got no row. They are the last, as keys are in the order of first rows.

    If that is all that happened, drop any new categories, and give back the bytes of both.
    """
    if unlikely(store.has_dictionaries):
        store.settle(has_written)
    if unlikely(store.keys.slots.num_keys > store.streams.size):
        drop_keys(store.keys, store.streams.size)
    if not has_written and not store.streams.buffer.size:
        undo_end(undo)


cdef inline int write_row(Streams* streams, int64_t id, Fields fields, const Item* row) except -1:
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


# Batches

cdef Ints load_vints(Field* field, const Integers* column, Steps step, void* room) noexcept nogil:
    cdef Field local = field[0]  # or each store might have changed it
    cdef const uint32_t* narrow = NULL
    cdef int64_t i
    if local.itemsize <= 4:
        narrow = as_narrow(column, step.start, step.count, <uint32_t*>room)
    if narrow:
        for i in range(step.count):
            (<uint32_t*>room)[i] = <uint32_t>code_for(&local, narrow[i])
        return uint32s(<uint32_t*>room, step.count)
    cdef const uint64_t* wide = as_wide(column, step.start, step.count, <uint64_t*>room)
    encode_numbers(field, wide, NULL, step.count, <uint64_t*>room)
    return uint64s(<uint64_t*>room, step.count)


cdef int choose_base(Field* field, const Input* times, int64_t count) except -1 nogil:
    """The median of three, so that a first time that only stands for "never" does no harm."""
    cdef int64_t[3] sample
    cdef int64_t i, row
    for i in range(3):
        row = (2 * i + 1) * count // 6
        load_integers(&times.numbers, ANY, row, 1, <uint64_t*>&sample[i])
        if times.missing and times.missing[row]:
            sample[i] = INT64_MIN
    field.base = max(min(sample[0], sample[1]), min(max(sample[0], sample[1]), sample[2]))


cdef int find_keys(Workspace* workspace) except -1 nogil:
    cdef int64_t progress
    cdef Steps rows = workspace.finding
    cdef Search search = Search(workspace.keys, rows.start, rows.count, workspace.ids, &progress)
    return look_up((<RowStore>workspace.store).keys, search)


cdef int write_rows(Workspace* workspace) except -1 nogil:
    cdef Streams* streams = &(<RowStore>workspace.store).streams
    cdef Fields fields = (<RowStore>workspace.store).value.fields
    cdef int64_t first = workspace.writing.start
    cdef Steps step = in_steps(first, first + workspace.writing.count, ENCODED_ROWS)
    cdef int64_t done = 0
    cdef const Integers* column = &workspace.columns.numbers
    cdef Integers all_ids = integers_of(int32s(workspace.found_ids, workspace.writing.count))
    cdef Integers ids, vints
    cdef Batch batch = Batch(&ids, &vints, NULL)
    cdef Step some = Step(&all_ids, NULL, 0, 0, NULL, NULL)
    try:
        while next_step(&step):
            if workspace.vints:
                vints = integers_of(load_vints(fields.items, column, step, workspace.vints))
                ids = integers_of(int32s(workspace.found_ids + (step.start - first), step.count))
                write_checked(streams, &batch, &done)
            else:
                encode_rows(&workspace.encoder, fields, workspace.columns, &step)
                some.start, some.count = step.start - first, step.count
                some.records = workspace.encoder.rows
                write_step(streams, some, &done)
    finally:
        workspace.written[0] += done


cdef int find_or_write(void* workspace, int64_t task, int _thread) except -1 nogil:
    return write_rows(<Workspace*>workspace) if task else find_keys(<Workspace*>workspace)


cdef bint can_overlap(RowStore store) noexcept nogil:
    """Whether one thread may find keys while another writes earlier rows.

    Strings as keys share the pool, and as values may be too long for a helper, which Ctrl-C cannot
    stop. Buffered writes, and slots that grow, gain more by sharing out each of the two in turn.
    """
    cdef int64_t f
    for f in range(store.value.fields.size):
        if store.value.fields.items[f].kind == STRING:
            return False
    if store.has_string_keys or store.streams.buffer.size:
        return False
    return not is_about_to_grow(store.keys, ENCODED_ROWS)


cdef int add_all(Workspace* workspace, int64_t count) except -1 nogil:
    cdef Fields fields = (<RowStore>workspace.store).value.fields
    cdef const Input* columns = workspace.columns
    cdef int64_t most = min(count, MOST_ROWS)
    cdef Steps* step = &workspace.finding
    cdef int64_t f
    (<RowStore>workspace.store).keys.check_new(workspace.keys)
    for f in range(fields.size):
        if fields.items[f].kind == STRING:
            check_strings(&columns[f].strings, INT64_MAX)
        elif fields.items[f].base == INT64_MIN and count:
            choose_base(&fields.items[f], &columns[f], count)
    pool_reserve((<RowStore>workspace.store).streams.pool, usual_size(count * fields.size, 0))
    workspace.ids = <int32_t*>allocate(most, sizeof(int32_t))
    workspace.found_ids = <int32_t*>allocate(most, sizeof(int32_t))
    if is_one_vint(fields) and not columns.missing:
        workspace.vints = <uint64_t*>allocate(min(count, ENCODED_ROWS), sizeof(uint64_t))
    step[0] = in_steps(0, count, most)
    while next_step(step):
        if can_overlap(<RowStore>workspace.store) and threads_for(count, ENCODED_ROWS) > 1:
            step.count = min(step.count, ENCODED_ROWS)
            run_tasks(find_or_write, workspace, 2, 2)
        else:
            write_rows(workspace)
            find_keys(workspace)
        workspace.writing = step[0]
        workspace.ids, workspace.found_ids = workspace.found_ids, workspace.ids
    return write_rows(workspace)
