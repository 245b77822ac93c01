"""MultiMap."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from cybytepool._structure cimport Structure
from cybytepool.columns.column cimport Column, Progress, run_batch
from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Cell, Item
from cybytepool.inputs.integers cimport Integers, borrow_integers
from cybytepool.keyed.store cimport id_of, iterate_keys, lock_store, look_up_input, open_store
from cybytepool.multimap.merging cimport merge_rows
from cybytepool.multimap.reading cimport read_one_key, read_rows
from cybytepool.multimap.store cimport RowStore
from cybytepool.pool.shared cimport unlock
from cybytepool.rows.codec cimport Codec, Table
from cybytepool.runtime.memory cimport Memory, new_memory
from cybytepool.storage.sections cimport Source

from functools import partial
from types import GenericAlias

import numpy as np

from cybytepool.columns.containers import columns_in
from cybytepool.multimap import arrow_stream, views
from cybytepool.multimap.batches import BatchReader
from cybytepool.rows import schema
from cybytepool.storage.classes import opens


cdef enum:
    FEW_FIELDS = 16


@cython.final
@cython.no_gc_clear
cdef class MultiMap(Structure):
    """MultiMap(key, value)\n--

    For each key, its values in order of arrival: a defaultdict(list) with no object for either.

    It reads like a dict, with keys in the order first seen. map[key] is a new array of the key's
    values, or a KeyError. Strings come out in arrays of objects.

    Each type is a NumPy integer, float, bool, datetime64 or timedelta64 dtype, str, bytes, or an
    Arrow type or field that is not nested; but a key is no float. Or it has fields: a dict of
    those, or an Arrow schema. Then one is a tuple or a dict, and many go in as a table or as rows,
    and come out as a dict of arrays.

    >>> visits = MultiMap(str, "int32")
    >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
    >>> visits["ann"].tolist(), len(visits)
    ([3, 4], 2)
    >>> orders = MultiMap("int64", {"item": str, "price": "float64"})
    >>> orders.add_many([7, 7], {"item": ["tea", "jam"], "price": [2.5, 4.0]})
    >>> orders[7]["item"].tolist()
    ['tea', 'jam']
    """

    cdef RowStore store

    def __cinit__(self, key: object, value: object):
        self.store = self._store = RowStore(key, value)

    @classmethod
    def __class_getitem__(cls, values: object) -> GenericAlias:
        return GenericAlias(cls, values)

    def __repr__(self) -> str:
        return f"<MultiMap: {len(self)} keys, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        return self.store.size()

    def __contains__(self, key: object) -> bool:
        cdef Cell cell
        key = find_key(self.store.key, key, &cell)
        return key is not None and id_of(self.store, cell, False) >= 0

    def __iter__(self) -> Iterator[object]:
        return iterate_keys(self.store, False)

    def __reversed__(self) -> Iterator[object]:
        return iterate_keys(self.store, True)

    def _iterate(self, then: Callable[[object], object], bint backwards) -> Iterator[object]:
        return iterate_keys(self.store, backwards, then)

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        """Without this, NumPy and pandas would take the keys for the whole. It is one object."""
        if dtype is not None and dtype == object:
            return np.fromiter([self], object).reshape(())
        raise TypeError(
            "a MultiMap is not an array. For pandas, use pyarrow.table(map).to_pandas(); "
            "for NumPy, map.export()"
        )

    def __getitem__(self, key: object) -> np.ndarray | dict[str, np.ndarray]:
        values = values_of(self, key)
        if values is None:
            raise KeyError(key)
        return values

    @property
    def _num_clears(self) -> int:
        return self.store.num_clears

    @property
    def key_type(self) -> object:
        """The type of the keys, or a dict with that of each field."""
        return types_of(self.store.key)

    @property
    def value_type(self) -> object:
        """The type of the values, or a dict with that of each field."""
        return types_of(self.store.value)

    def get(self, key: object, default: object = None) -> object:
        """The values of a key, or `default` if it is absent."""
        values = values_of(self, key)
        return default if values is None else values

    def keys(self) -> KeysView:
        """A view of the keys, in the order first seen."""
        return views.Keys(self)

    def values(self) -> ValuesView:
        """A view of each key's values. To read them all, export() is much faster."""
        return views.Values(self)

    def items(self) -> ItemsView:
        """A view of (key, values) pairs. To read them all, export() is much faster."""
        return views.Items(self)

    def add(self, key: object, value: object) -> None:
        """Append one value to a key's. With fields, it is a tuple, a dict or a record."""
        cdef RowStore store = self.store
        cdef int64_t count = store.key.fields.size + store.value.fields.size
        cdef Item[FEW_FIELDS] few
        cdef Memory many = None if count <= FEW_FIELDS else new_memory(count * sizeof(Item))
        cdef Item* items = <Item*>few if many is None else <Item*>many.data
        key = store.key.to_items(key, items)
        value = store.value.to_items(value, items + store.key.fields.size)
        store.add(items)

    def add_many(self, keys: object, values: object) -> None:
        """Append values[i] to those of keys[i], for every i.

        With fields, either is a list of rows, or a table that has a column for each, such as a
        dict of columns or a data frame. Its other columns are ignored. If anything cannot be held
        exactly by its type, nothing is stored.
        """
        run_batch(add_columns, self.store, (keys, values))

    def get_many(self, keys: ArrayLike) -> tuple[np.ndarray, object]:
        """(offsets, values): those of keys[i] are values[offsets[i]:offsets[i + 1]], or none.

        >>> visits = MultiMap(str, "int32")
        >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
        >>> offsets, values = visits.get_many(["bo", "cy", "ann"])
        >>> offsets.tolist(), values.tolist()
        ([0, 1, 1, 3], [-1, 3, 4])
        """
        cdef RowStore store = self.store
        cdef list columns = store.key.read_sought(keys)
        cdef Table table = store.key.table_of(columns)
        cdef Integers ids
        lock_store(store, False)
        try:
            found = look_up_input(store, &table.keys, table.size, NULL)
            (<Column>columns[0]).hide_absent(found)
            _owner = borrow_integers(found, &ids)
            offsets, values = read_rows(store, &ids)
        finally:
            unlock(store.shared)
        return offsets, store.value.arrays_of(values)

    def export(self) -> tuple[object, np.ndarray, object]:
        """(keys, offsets, values): all keys in the order first seen, and get_many() of them."""
        cdef RowStore store = self.store
        lock_store(store, False)
        try:
            keys = store.key.decode_keys(store.keys, 0, store.streams.size)
            offsets, values = read_rows(store, NULL)
        finally:
            unlock(store.shared)
        return store.key.arrays_of(keys), offsets, store.value.arrays_of(values)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """An Arrow stream with a row for each key, and a list column for each field.

        Its types are always its own, whatever is requested, as Arrow's protocol allows.
        """
        key, value = self.store.key.forms(), self.store.value.forms()
        return arrow_stream.stream_of(self, partial(BatchReader, self.store), key, value)

    def merge(self, other: MultiMap) -> None:
        """Append each key's values in `other`: all of them, or none.

        Its types must be the same, though its fields may be in another order.
        """
        if not isinstance(other, MultiMap):
            raise TypeError(f"other must be a MultiMap, not {other!r:.40}")
        cdef RowStore theirs = (<MultiMap>other).store
        schema.check_merge(self.store.key.forms(), theirs.key.forms(), "key")
        schema.check_merge(self.store.value.forms(), theirs.value.forms(), "value")
        merge_rows(self.store, theirs)


@opens("MultiMap")
def _open(Source source not None) -> MultiMap:
    stored = source.section()
    source.check_sections()
    (key, key_states), (value, value_states) = schema.parse(bytes(stored))
    cdef MultiMap opened = MultiMap(key, value)
    opened.store.key.restore(key_states)
    opened.store.value.restore(value_states)
    open_store(opened.store, source)
    return opened


cdef object types_of(Codec codec):
    types = {name: schema.shown(form) for name, form in codec.forms()}
    return types[None] if codec.names is None else types


cdef inline object find_key(Codec codec, object key, Cell* cell):
    """Return what keeps `cell` valid, or None if no such key can be there."""
    if codec.names is None:
        return (<Type>codec.types[0]).find_cell(key, cell)
    cdef Memory items = new_memory(codec.fields.size * sizeof(Item))
    key = codec.find_items(key, <Item*>items.data)
    return None if key is None else (key, codec.key_of(<Item*>items.data, cell))


cdef object values_of(MultiMap owner, object key):
    """A key's values, or None."""
    cdef RowStore store = owner.store
    cdef int64_t id
    cdef Cell cell
    key = find_key(store.key, key, &cell)
    if key is None:
        return None
    lock_store(store, False)
    try:
        id = store.keys.find(cell)
        return None if id < 0 else store.value.arrays_of(read_one_key(store, <int32_t>id))
    finally:
        unlock(store.shared)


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


cdef object add_columns(object owner, tuple given, Progress progress):
    cdef RowStore store = <RowStore>owner
    cdef list readers = [], arguments = []
    key_table, value_table = tables_in(store, given[0], given[1])
    keys = store.key.columns_for(given[0], key_table, False, readers, arguments)
    values = store.value.columns_for(given[1], value_table, False, readers, arguments)
    progress.read(tuple(readers), tuple(arguments))
    store.add_tables(store.key.table_of(keys), store.value.table_of(values), &progress.written)
