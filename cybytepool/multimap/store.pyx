"""Adding rows to a MultiMap, and checking those that were stored."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cybytepool.columns.column cimport Column
from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport (
    ANY, LOAD_STEP, Integers, as_narrow, as_wide, integers_of, load_integers,
)
from cybytepool.inputs.packed cimport Packed, packed_free, packed_reserve, packed_strings
from cybytepool.inputs.strings cimport Strings, check_strings, load_strings
from cybytepool.keyed.store cimport Snapshot, lock_store, snapshot_of
from cybytepool.keys.integers cimport IntegerKeys
from cybytepool.keys.table cimport (
    Keys, Search, drop_keys, is_about_to_grow, look_up, undo_note_keys,
)
from cybytepool.keys.terms cimport TermKeys
from cybytepool.multimap.rows cimport (
    ROW_SLACK, STRING, Field, Fields, append_rows, cell_fits, check_all_rows, encode, is_one_vint,
    translate_rows,
)
from cybytepool.multimap.schema cimport field_of
from cybytepool.pool.calls cimport pool_reserve
from cybytepool.pool.shared cimport SharedPool, unlock
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span, unlikely
from cybytepool.runtime.memory cimport Memory, allocate, deallocate, new_memory
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_index, next_step, run_native
from cybytepool.runtime.workers cimport run_tasks, threads_for
from cybytepool.storage.sections cimport Source, Target
from cybytepool.streams.batch cimport Batch, usual_size, write_checked
from cybytepool.streams.buffer cimport stop_buffering
from cybytepool.streams.pages cimport runs_of, undo_note_streams
from cybytepool.streams.single cimport write_stream, write_stream_vint
from cybytepool.streams.staged cimport (
    Staged, staged_free, staged_reserve, undo_note_staged, write_staged,
)
from cybytepool.structs cimport Ints, Streams, int32s, uint32s, uint64s

import numpy as np


cdef enum:
    MOST_ROWS = 1 << 18     # whose keys are looked up together
    ENCODED_ROWS = 1 << 12  # at a time,
    MOST_BYTES = 1 << 24    # or fewer, once they come to this
    ROW_STEP = 256          # rows loaded at a time

cdef struct Workspace:  # all zeros is an empty one
    const Input** columns  # the keys, and then each field
    void* store
    int64_t* written
    Steps finding          # the rows whose keys are being looked up,
    int32_t* ids
    Steps writing          # and the rows before those
    int32_t* found_ids
    uint64_t* vints        # used if a row is one vint
    Cell* cells            # these two are used if it is not
    Packed rows
    Staged staged          # of a merge


@cython.final
@cython.no_gc_clear
cdef class RowStore(KeyedStore):
    """add, add_columns and merge take the lock."""

    def __cinit__(self, Schema schema not None):
        cdef SharedPool shared = SharedPool()
        if schema.key.number is None:
            keys = TermKeys(shared.blocks)
        else:
            keys = IntegerKeys(schema.key.number.kind == b"i")
        self.begin("MultiMap", shared, True, <Keys>keys, True)
        self.schema = schema
        self.has_string_keys = schema.key.number is None

    cdef object key_at(self, int64_t id):
        key = self.keys.key_at(id)
        return (<bytes>key).decode() if self.schema.key.dtype is str else key

    cdef int clear(self) except -1:
        KeyedStore.clear(self)
        self.schema.forget_bases()
        self.file = None

    cdef int write_settings(self, Target target) except -1:
        cdef bytes schema = self.schema.stored()
        return target.add(<const char*>schema, len(schema))

    cdef int open_settings(self, Source source) except -1:
        """They were read to make it."""

    cdef int open(self, Source source) except -1:
        KeyedStore.open(self, source)
        self.file = source.file
        if self.streams.size != self.keys.slots.num_keys:
            raise ValueError("it has not as many streams as keys")

    cdef int check(self) except -1:
        cdef Field key = field_of(self.schema.key)
        cdef bint is_mapped = self.file is not None
        KeyedStore.check(self)
        with nogil:
            check_key_type(self.keys, key)
            return 0 if is_mapped else check_all_rows(self.schema.fields, runs_of(&self.streams))

    cdef object blame(self, object error):
        """What to raise for rows that make no sense."""
        return error if self.file is None else self.file.damaged(error)

    cdef int add(self, Cell key, const Cell* row) except -1:
        cdef Fields fields = self.schema.fields
        cdef Packed rows = Packed(NULL, NULL, 0, 0, 0)
        cdef int64_t id
        cdef bint has_written = False
        cdef Undo undo
        lock_store(self, True)
        begin_adding(self, &undo)
        try:
            id = self.keys.add(key)
            if is_one_vint(fields):
                write_stream_vint(&self.streams, id, encode(fields.items, row.bits))
            else:
                append_rows(&rows, fields, row, 1, 1)
                write_stream(&self.streams, id, rows.data, rows.offsets[1])
            has_written = True
        finally:
            end_adding(self, &undo, has_written)
            unlock(self.shared)
            if rows.offsets:
                packed_free(&rows)

    cdef int add_columns(self, tuple columns, int64_t* written) except -1:
        cdef int64_t count = (<Column>columns[0]).size
        cdef Memory inputs = new_memory(len(columns) * sizeof(Input*))
        cdef Workspace workspace
        cdef Py_ssize_t i
        cdef Undo undo
        memset(&workspace, 0, sizeof(Workspace))
        workspace.store, workspace.written = <void*>self, written
        workspace.columns = <const Input**>inputs.data
        for i in range(len(columns)):
            workspace.columns[i] = &(<Column>columns[i]).input
        lock_store(self, True)
        begin_adding(self, &undo)
        try:
            return run_native(ITEM_WORK * count, add_all, &workspace, count)
        finally:
            end_adding(self, &undo, written[0] != 0 or count == 0)
            unlock(self.shared)
            workspace_free(&workspace)

    cdef int merge(self, RowStore other) except -1:
        """Its types are the same, though its fields may be in another order."""
        cdef Fields theirs = other.schema.fields
        cdef Workspace workspace
        places = {name: place for place, name in enumerate(other.schema.names or [None])}
        order = np.array([places[name] for name in self.schema.names or [None]], np.int64)
        cdef const int64_t* order_items = <const int64_t*>items_of(order)
        cdef Memory their_fields = new_memory(theirs.size * sizeof(Field))
        lock_store(other, False)
        try:
            snapshot = snapshot_of(other, ROW_SLACK)
            theirs.items = <Field*>memcpy(their_fields.data, theirs.items, their_fields.size)
        finally:
            unlock(other.shared)
        memset(&workspace, 0, sizeof(Workspace))
        lock_store(self, True)
        try:
            with nogil:
                return append_snapshot(self, &workspace, snapshot, theirs, order_items)
        except ValueError as error:
            raise other.blame(error) from None
        finally:
            unlock(self.shared)
            workspace_free(&workspace)


cdef void workspace_free(Workspace* workspace) noexcept nogil:
    deallocate(workspace.ids)
    deallocate(workspace.found_ids)
    deallocate(workspace.vints)
    deallocate(workspace.cells)
    packed_free(&workspace.rows)
    staged_free(&workspace.staged)


cdef inline void begin_adding(RowStore store, Undo* undo) noexcept nogil:
    undo_begin(undo, store.streams.pool)
    undo_note_streams(undo, &store.streams)
    if store.streams.buffer.size:  # what is drained must stay
        undo_keep(undo)


cdef inline void end_adding(RowStore store, Undo* undo, bint has_written) noexcept nogil:
    """Drop any keys that got no row. They are the last, as keys are in the order of first rows.

    If that is all that happened, give back their bytes too.
    """
    if unlikely(store.keys.slots.num_keys > store.streams.size):
        drop_keys(store.keys, store.streams.size)
    if not has_written and not store.streams.buffer.size:
        undo_end(undo)


cdef int check_key_type(Keys keys, Field type) except -1 nogil:
    cdef int64_t id = -1
    cdef Cell key
    while (type.itemsize < 8 or type.is_text) and next_index(&id, keys.slots.num_keys):
        keys.get(id, &key)
        if not cell_fits(&type, key):
            value_error("a key is not of the keys' type")


# Batches

cdef Ints load_vints(Field* field, const Integers* column, Steps step, void* room) noexcept nogil:
    cdef Field local = field[0]  # or each store might have changed it
    cdef const uint32_t* narrow = NULL
    cdef int64_t i
    if local.itemsize <= 4:
        narrow = as_narrow(column, step.start, step.count, <uint32_t*>room)
    if narrow:
        for i in range(step.count):
            (<uint32_t*>room)[i] = <uint32_t>encode(&local, narrow[i])
        return uint32s(<uint32_t*>room, step.count)
    cdef const uint64_t* wide = as_wide(column, step.start, step.count, <uint64_t*>room)
    for i in range(step.count):
        (<uint64_t*>room)[i] = encode(&local, wide[i])
    field[0] = local
    return uint64s(<uint64_t*>room, step.count)


cdef int load_cells(const Field* field, const Input* column, Steps step, Cell* out) except -1 nogil:
    cdef uint64_t[ROW_STEP] numbers
    cdef int64_t i
    if field.kind == STRING:
        return load_strings(&column.strings, step.start, step.count, INT64_MAX, &out.string)
    load_integers(&column.numbers, ANY, step.start, step.count, numbers)
    for i in range(step.count):
        out[i].bits = numbers[i]
    return 0


cdef int64_t load_rows(Fields fields, Workspace* workspace, Steps wanted) except -1 nogil:
    """Encode as many of those wanted as MOST_BYTES allows, and return how many."""
    cdef Steps step = in_steps(wanted.start, wanted.start + wanted.count, ROW_STEP)
    cdef Packed* rows = &workspace.rows
    cdef Cell* cells = workspace.cells
    cdef int64_t f
    rows.count = 0
    packed_reserve(rows, wanted.count, 0)
    while rows.offsets[rows.count] < MOST_BYTES and next_step(&step):
        for f in range(fields.size):
            load_cells(&fields.items[f], workspace.columns[f + 1], step, cells + f * ROW_STEP)
        append_rows(rows, fields, cells, ROW_STEP, step.count)
    return rows.count


cdef int choose_base(Field* field, const Integers* times) except -1 nogil:
    """The median of three, so that a first time that only stands for "never" does no harm."""
    cdef int64_t[3] sample
    cdef int64_t i
    for i in range(3):
        load_integers(times, ANY, (2 * i + 1) * times.size // 6, 1, <uint64_t*>&sample[i])
    field.base = max(min(sample[0], sample[1]), min(max(sample[0], sample[1]), sample[2]))


cdef int find_keys(Workspace* workspace) except -1 nogil:
    cdef int64_t progress
    cdef Steps rows = workspace.finding
    cdef const Input* keys = workspace.columns[0]
    cdef Search search = Search(keys, rows.start, rows.count, workspace.ids, &progress)
    return look_up((<RowStore>workspace.store).keys, search)


cdef int write_rows(Workspace* workspace) except -1 nogil:
    cdef Streams* streams = &(<RowStore>workspace.store).streams
    cdef Fields fields = (<RowStore>workspace.store).schema.fields
    cdef int64_t first = workspace.writing.start
    cdef Steps step = in_steps(first, first + workspace.writing.count, ENCODED_ROWS)
    cdef int64_t done = 0
    cdef const Integers* column = &workspace.columns[1].numbers
    cdef Integers ids, vints
    cdef Strings rows
    cdef Batch batch = Batch(&ids, NULL, NULL)
    try:
        while next_step(&step):
            if workspace.vints:
                vints = integers_of(load_vints(fields.items, column, step, workspace.vints))
                batch.values = &vints
            else:
                step.count = load_rows(fields, workspace, step)
                rows = packed_strings(&workspace.rows)
                batch.records = &rows
            ids = integers_of(int32s(workspace.found_ids + (step.start - first), step.count))
            write_checked(streams, &batch, &done)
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
    for f in range(store.schema.fields.size):
        if store.schema.fields.items[f].kind == STRING:
            return False
    if store.has_string_keys or store.streams.buffer.size:
        return False
    return not is_about_to_grow(store.keys, ENCODED_ROWS)


cdef int add_all(Workspace* workspace, int64_t count) except -1 nogil:
    cdef Fields fields = (<RowStore>workspace.store).schema.fields
    cdef const Input** columns = workspace.columns
    cdef int64_t most = min(count, MOST_ROWS)
    cdef Steps* step = &workspace.finding
    cdef int64_t f
    (<RowStore>workspace.store).keys.check_new(columns[0])
    for f in range(fields.size):
        if fields.items[f].kind == STRING:
            check_strings(&columns[f + 1].strings, INT64_MAX)
        elif fields.items[f].base == INT64_MIN and count:
            choose_base(&fields.items[f], &columns[f + 1].numbers)
    pool_reserve((<RowStore>workspace.store).streams.pool, usual_size(count * fields.size, 0))
    workspace.ids = <int32_t*>allocate(most, sizeof(int32_t))
    workspace.found_ids = <int32_t*>allocate(most, sizeof(int32_t))
    if is_one_vint(fields):
        workspace.vints = <uint64_t*>allocate(min(count, ENCODED_ROWS), sizeof(uint64_t))
    else:
        workspace.cells = <Cell*>allocate(fields.size * ROW_STEP, sizeof(Cell))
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


# Merging. Our field f is their field order[f].

cdef bint is_encoded_alike(Fields ours, Fields theirs, const int64_t* order) noexcept nogil:
    cdef bint is_alike = True
    cdef int64_t f
    for f in range(ours.size):
        if ours.items[f].base == INT64_MIN:
            ours.items[f].base = theirs.items[order[f]].base
        is_alike &= order[f] == f and theirs.items[f].base in (ours.items[f].base, INT64_MIN)
    return is_alike


cdef int append_snapshot(
    RowStore store, Workspace* workspace, Snapshot snapshot, Fields theirs, const int64_t* order
) except -1 nogil:
    cdef Strings rows = snapshot.streams
    cdef Steps step = in_steps(0, rows.size, LOAD_STEP)
    cdef Staged* staged = &workspace.staged
    cdef Span[LOAD_STEP] records
    cdef int64_t progress
    cdef Undo undo
    stop_buffering(&store.streams)
    pool_reserve(store.streams.pool, usual_size(rows.size, rows.data.size))
    if rows.size and not is_encoded_alike(store.schema.fields, theirs, order):
        translate_rows(&workspace.rows, store.schema.fields, theirs, order, &rows)
        rows = packed_strings(&workspace.rows)
    staged_reserve(staged, rows.size)
    undo_begin(&undo, store.streams.pool)
    undo_note_keys(&undo, store.keys)
    undo_note_staged(&undo, staged, &store.streams)
    try:
        look_up(store.keys, Search(&snapshot.keys, 0, rows.size, <int32_t*>staged.ids, &progress))
        while next_step(&step):
            load_strings(&rows, step.start, step.count, INT64_MAX, records)
            write_staged(staged, records, step.count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
