"""MultiMap."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from cybytepool._structure cimport Structure
from cybytepool.columns.column cimport Column, Progress, run_batch
from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Cell
from cybytepool.inputs.integers cimport Integers, borrow_integers
from cybytepool.keyed.store cimport id_of, iterate_keys, lock_store, look_up_column, open_store
from cybytepool.multimap.reading cimport how_many_fit, read_keys, read_one_key, read_values
from cybytepool.multimap.schema cimport Schema, parse_schema
from cybytepool.multimap.store cimport RowStore
from cybytepool.pool.shared cimport unlock
from cybytepool.runtime.memory cimport new_memory
from cybytepool.storage.sections cimport Source

from types import GenericAlias

import numpy as np

from cybytepool.columns.containers import columns_in, fields_in
from cybytepool.multimap import arrow_stream, views
from cybytepool.storage.classes import opens


@cython.final
@cython.no_gc_clear
cdef class MultiMap(Structure):
    """MultiMap(key, value)\n--

    For each key, its values in order of arrival: a defaultdict(list) with no object for either.

    It reads like a dict, with keys in the order first seen. map[key] is a new array of the key's
    values, or a KeyError. Strings come out in arrays of objects.

    `key` is an integer dtype, str or bytes. `value` is a NumPy integer, float, bool, datetime64 or
    timedelta64 dtype, str or bytes. Or it is a dict from field names to those, and then values go
    in as a table and come out as a dict of arrays.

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
    cdef Schema schema

    def __cinit__(self, key: DTypeLike, value: DTypeLike | Mapping[str, DTypeLike]):
        self.schema = Schema(key, value)
        self.store = self._store = RowStore(self.schema)

    @classmethod
    def __class_getitem__(cls, values: object) -> GenericAlias:
        return GenericAlias(cls, values)

    def __repr__(self) -> str:
        return f"<MultiMap: {len(self)} keys, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        return self.store.size()

    def __contains__(self, key: object) -> bool:
        cdef Cell cell
        key = self.schema.key.find_cell(key, &cell)
        return key is not None and id_of(self.store, cell, False) >= 0

    def __iter__(self) -> Iterator[int | str | bytes]:
        return iterate_keys(self.store, False)

    def __reversed__(self) -> Iterator[int | str | bytes]:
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
    def key_type(self) -> np.dtype | type:
        """The type of the keys."""
        return self.schema.key.dtype

    @property
    def value_type(self) -> np.dtype | type | dict[str, np.dtype | type]:
        """The type of the values, or of each field."""
        return self.schema.value_of([(<Type>type).dtype for type in self.schema.types])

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

    def add(self, key: int | str | bytes, value: object) -> None:
        """Append one value to a key's. With fields, it is a dict, a named tuple or a record."""
        cdef Schema schema = self.schema
        cdef Cell key_cell, cell
        cdef Cell* row = &cell
        cdef int64_t f
        key = schema.key.to_cell(key, &key_cell)
        if schema.names is None:
            value = (<Type>schema.types[0]).to_cell(value, row)
        else:
            value = fields_in(value, schema.names)
            cells = new_memory(len(schema.types) * sizeof(Cell))
            row = <Cell*>cells.data
            for f in range(len(schema.types)):
                value[f] = (<Type>schema.types[f]).to_cell(value[f], &row[f])
        self.store.add(key_cell, row)

    def add_many(self, keys: ArrayLike, values: object) -> None:
        """Append values[i] to those of keys[i], for every i.

        With fields, `values` is a table that has a column for each, such as a dict of columns or
        a data frame. Its other columns are ignored. A missing float or time is stored as NaN or
        NaT. Anything else that its type cannot hold exactly is refused, and nothing is stored.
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
        cdef Column column = self.schema.key.read_sought(keys)
        cdef Integers ids
        lock_store(self.store, False)
        try:
            _owner = borrow_integers(look_up_column(self.store, column, NULL), &ids)
            offsets, columns = read_values(self.store, &ids, False)
        finally:
            unlock(self.store.shared)
        return offsets, self.schema.value_of(columns)

    def export(self) -> tuple[np.ndarray, np.ndarray, object]:
        """(keys, offsets, values): all keys in the order first seen, and get_many() of them."""
        lock_store(self.store, False)
        try:
            keys = read_keys(self.store, 0, self.store.streams.size, False)
            offsets, columns = read_values(self.store, NULL, False)
        finally:
            unlock(self.store.shared)
        return keys, offsets, self.schema.value_of(columns)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """An Arrow stream of "key", and a list column for each field or for "value".

        Its types are always its own, whatever is requested, as Arrow's protocol allows.
        """
        return arrow_stream.stream_of(self)

    def _read_batch(self, int64_t start, int64_t count, int64_t most_bytes) -> tuple:
        """For Arrow: the keys from `start` on, their offsets, and a column for each field."""
        cdef Integers ids
        _owner = borrow_integers(np.arange(start, start + count), &ids)
        lock_store(self.store, False)
        try:
            ids.size = how_many_fit(self.store, start, &ids, most_bytes)
            keys = read_keys(self.store, start, ids.size, True)
            return keys, *read_values(self.store, &ids, True)
        finally:
            unlock(self.store.shared)

    def merge(self, other: MultiMap) -> None:
        """Append each key's values in `other`: all of them, or none.

        Its types must be the same, though its fields may be in another order.
        """
        if not isinstance(other, MultiMap):
            raise TypeError(f"other must be a MultiMap, not {other!r:.40}")
        ours, theirs = self.schema.described(), (<MultiMap>other).schema.described()
        if ours != theirs:
            raise TypeError(f"cannot merge a MultiMap of {theirs} into one of {ours}")
        self.store.merge((<MultiMap>other).store)


@opens("MultiMap")
def _open(Source source not None) -> MultiMap:
    stored = source.section()
    source.check_sections()
    key, value, bases = parse_schema(bytes(stored))
    cdef MultiMap opened = MultiMap(key, value)
    opened.schema.set_bases(bases)
    open_store(opened.store, source)
    return opened


cdef object values_of(MultiMap owner, object key):
    """A key's values, or None."""
    cdef int64_t id
    cdef Cell cell
    key = owner.schema.key.find_cell(key, &cell)
    if key is None:
        return None
    lock_store(owner.store, False)
    try:
        id = owner.store.keys.find(cell)
        return None if id < 0 else owner.schema.value_of(read_one_key(owner.store, <int32_t>id))
    finally:
        unlock(owner.store.shared)


cdef object add_columns(object store, tuple arguments, Progress progress):
    cdef Schema schema = (<RowStore>store).schema
    cdef tuple columns = tuple([(<Type>each).new_column() for each in [schema.key, *schema.types]])
    if schema.names is not None:
        arguments = arguments[0], *columns_in(arguments[1], schema.names)
    progress.read(columns, arguments)
    (<RowStore>store).add_columns(columns, &progress.written)
