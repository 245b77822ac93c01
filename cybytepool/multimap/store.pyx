"""A MultiMap's store."""

cimport cython
from libc.stdint cimport INT64_MAX

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Cell
from cybytepool.keyed.store cimport give_back_blocks
from cybytepool.keys.table cimport Ids, id_at
from cybytepool.keys.terms cimport TermKeys
from cybytepool.multimap.rewriting cimport new_rewrite
from cybytepool.pool.shared cimport SharedPool
from cybytepool.rows.decoded cimport make_object
from cybytepool.rows.decoder cimport check_rows
from cybytepool.rows.dictionary cimport Dictionary, new_keys
from cybytepool.rows.fields cimport is_one_vint
from cybytepool.rows.row_index cimport row_index_clear
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.pacing cimport run_native
from cybytepool.runtime.system cimport atomic_load
from cybytepool.storage.runs cimport OwnedRuns, runs_written_to
from cybytepool.storage.sections cimport Source, Target
from cybytepool.streams.buffer cimport drop_buffer
from cybytepool.streams.decode cimport count_vints
from cybytepool.streams.pages cimport streams_adopt
from cybytepool.structs cimport Totals

from cybytepool.rows import schema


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
        self.dictionaries = self.key.dictionaries + self.value.dictionaries

    def __dealloc__(self):
        row_index_clear(&self.index)

    cdef list keys_at(self, Ids ids):
        cdef Type type = self.key.types[0]
        if self.key.names is None and self.has_string_keys:
            return [string_key(self.keys, type, id_at(ids, i)) for i in range(ids.count)]
        if self.key.names is None and type.letter in b"iu" and self.keys.null_id < 0:
            return KeyedStore.keys_at(self, ids)
        arrays = self.key.arrays_of(self.key.decode_keys(self.keys, ids))
        if self.key.names is None:
            return as_list(arrays)
        return list(zip(*[as_list(array) for array in arrays.values()]))

    cdef int64_t bytes_used(self) noexcept:
        cdef int64_t size = KeyedStore.bytes_used(self) + atomic_load(&self.index.bytes_used)
        for dictionary in self.dictionaries:
            size += (<Dictionary>dictionary).keys.bytes_used()
        return size

    cdef int clear(self) except -1:
        KeyedStore.clear(self)
        self.key.clear()
        self.value.clear()
        self.file, self.waste, self.old_categories = None, 0, 0
        row_index_clear(&self.index)

    cdef int compact(self) except -1:
        if self.keys.removed.count:
            return self.rewrite(INT64_MAX, None)
        row_index_clear(&self.index)
        compact_dictionaries(self.key, self.value)
        return KeyedStore.compact(self)

    cdef int rewrite(self, int64_t count, Sorter sorter) except -1:
        if not self.keys.removed.count:
            self.keys.compact()
        cdef Rewrite made = rewrite_of(self, count, sorter, False)
        cdef OwnedRuns runs = runs_written_to(made.runs)
        cdef Span data = runs.runs.data
        cdef Totals totals = Totals(0, 0, data.size)
        if is_one_vint(self.value.fields):
            totals = Totals(run_native(data.size, count_vints, data.data, data.size), data.size, 0)
        compact_dictionaries(made.key, made.value)
        streams_adopt(&self.streams, &runs.runs, totals)  # Nothing can fail from here on.
        drop_buffer(&self.streams)
        self.runs, self.keys, self.waste = runs, made.keys, 0
        self.key.adopt(made.key)
        self.value.adopt(made.value)
        self.old_categories = self.size_of_categories()
        row_index_clear(&self.index)
        return give_back_blocks(self)

    cdef int describe(self) except -1:
        self.key.describe()
        self.value.describe()

    cdef int write_settings(self, Target target) except -1:
        return write_schema(self.key, self.value, self.keys, target)

    cdef int write_to(self, Target target) except -1:
        if not self.keys.removed.count:
            return KeyedStore.write_to(self, target)
        cdef Rewrite made = rewrite_of(self, INT64_MAX, None, target.is_file)
        write_schema(made.key, made.value, made.keys, target)
        made.keys.write_to(target)
        return made.write_streams(target)

    cdef int open_settings(self, Source source) except -1:
        """They were read to make it."""

    cdef int open(self, Source source) except -1:
        if self.dictionaries:
            self.compact()
        KeyedStore.open(self, source)
        self.file, self.old_categories = source.file, self.size_of_categories()
        if self.streams.size != self.keys.slots.num_keys:
            raise ValueError("it has not as many streams as keys")
        cdef bint takes_null = self.key.fields.size == 1 and self.key.fields.items.is_nullable
        if not -1 <= self.keys.null_id < self.streams.size * takes_null:
            raise ValueError("its null key is none that it can have")

    cdef int check(self) except -1:
        KeyedStore.check(self)
        self.key.check_keys(self.keys)
        return check_rows(self.value.fields, &self.streams) if self.file is None else 0

    cdef int64_t size_of_categories(self) noexcept:
        cdef int64_t size = 0
        for dictionary in self.dictionaries:
            size += size_of_table((<Dictionary>dictionary).keys)
        return size

    cdef void commit_categories(self, bint keeps) noexcept:
        self.key.commit_categories(keeps)
        self.value.commit_categories(keeps)

    cdef object as_file_error(self, object error):
        """What to raise for rows that make no sense."""
        return error if self.file is None else self.file.damaged(error)


cdef list as_list(object array):
    """Of what Decoded.as_array gives."""
    if type(array) is not tuple:
        return list(array) if array.dtype.kind in "mM" else array.tolist()
    return [None if gap else item for item, gap in zip(as_list(array[0]), array[1].tolist())]


cdef inline object string_key(Keys keys, Type type, int64_t id):
    cdef Cell key
    keys.get(id, &key)
    return None if id == keys.null_id else make_object(type, key.string)


cdef int64_t size_of_table(Keys keys) noexcept:
    cdef int64_t size = KEY_SIZE * keys.slots.num_keys
    return size + ((<TermKeys>keys).view.num_bytes if isinstance(keys, TermKeys) else 0)


cdef Rewrite rewrite_of(RowStore store, int64_t count, Sorter sorter, bint is_for_file):
    try:
        return new_rewrite(store, store.key, store.value, count, sorter, is_for_file)
    except ValueError as error:
        raise store.as_file_error(error) from None


cdef int compact_dictionaries(Codec key, Codec value) except -1:
    for dictionary in key.dictionaries + value.dictionaries:
        (<Dictionary>dictionary).keys.compact()


cdef int write_schema(Codec key, Codec value, Keys keys, Target target) except -1:
    fields = f'"key": {key.as_json()}, "value": {value.as_json()}'
    cdef bytes stored = f'{{{fields}, "null_key": {<long long>keys.null_id}}}'.encode()
    return target.add(<const char*>stored, len(stored))
