"""A large batch: finding its keys and writing its rows, a step at a time."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, uint32_t, uint64_t
from libc.string cimport memset

from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport (
    ANY, Integers, as_narrow, as_wide, integers_of, load_integers,
)
from cybytepool.inputs.strings cimport check_strings
from cybytepool.keys.table cimport Search, is_about_to_grow, look_up
from cybytepool.pool.calls cimport pool_reserve
from cybytepool.rows.encoder cimport Encoder, encode_numbers, encode_rows, encoder_free
from cybytepool.rows.fields cimport STRING, Field, Fields, base_for, code_for, is_one_vint, sampled
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_step, run_native
from cybytepool.runtime.workers cimport run_tasks, threads_for
from cybytepool.streams.batch cimport Batch, write_checked
from cybytepool.streams.steps cimport Writes, write_step
from cybytepool.structs cimport Ints, Streams, int32s, uint32s, uint64s


cdef enum:
    MOST_ROWS = 1 << 18     # whose keys are looked up together
    ENCODED_ROWS = 1 << 12  # at a time, if each is one vint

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
    cdef int64_t[3] sample
    cdef int64_t i, row
    for i in range(3):
        row = sampled(i, count)
        load_integers(&times.numbers, ANY, row, 1, <uint64_t*>&sample[i])
        if times.missing and times.missing[row]:
            sample[i] = INT64_MIN
    field.base = base_for(sample)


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
    cdef int64_t done
    cdef const Integers* column = &workspace.columns.numbers
    cdef Integers ids, vints
    cdef Batch batch = Batch(&ids, &vints, NULL)
    cdef Writes some = Writes(&ids, NULL, 0, 0, NULL, NULL)
    while next_step(&step):
        done = 0
        try:
            if workspace.vints:
                vints = integers_of(load_vints(fields.items, column, step, workspace.vints))
                ids = integers_of(int32s(workspace.found_ids + (step.start - first), step.count))
                write_checked(streams, &batch, &done)
            else:
                encode_rows(&workspace.encoder, fields, workspace.columns, &step)
                ids = integers_of(int32s(workspace.found_ids, workspace.writing.count))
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
    pool_reserve((<RowStore>workspace.store).streams.pool, count * fields.size)
    workspace.ids = <int32_t*>allocate(most, sizeof(int32_t))
    workspace.found_ids = <int32_t*>allocate(most, sizeof(int32_t))
    if is_one_vint(fields) and not columns.missing:
        workspace.vints = <uint64_t*>allocate(min(count, ENCODED_ROWS), sizeof(uint64_t))
    step[0] = in_steps(workspace.written[0], count, most)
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


cdef int write_tables(RowStore store, Columns keys, Columns values, int64_t* written) except -1:
    cdef Workspace workspace
    memset(&workspace, 0, sizeof(Workspace))
    workspace.store, workspace.written = <void*>store, written
    workspace.keys, workspace.columns = &keys.keys, values.columns
    try:
        return run_native(ITEM_WORK * keys.size, add_all, &workspace, keys.size)
    finally:
        deallocate(workspace.ids)
        deallocate(workspace.found_ids)
        deallocate(workspace.vints)
        encoder_free(&workspace.encoder)
