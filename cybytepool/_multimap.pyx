"""MultiMap."""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Cell, Item
from cybytepool.keyed.iterators cimport iterate_keys
from cybytepool.keyed.store cimport attempt, id_of, locked, open_store
from cybytepool.multimap.adding cimport add_batch, add_one
from cybytepool.multimap.comparing cimport have_equal_rows
from cybytepool.multimap.merging cimport merge_rows
from cybytepool.multimap.numbers cimport view_of
from cybytepool.multimap.reading cimport (
    EVERYTHING, Wanted, count_values, ids_of, read_all, read_many, read_one, wanted_of,
)
from cybytepool.multimap.removing cimport remove_ids
from cybytepool.multimap.store cimport RowStore
from cybytepool.pool.shared cimport must_retry
from cybytepool.rows.codec cimport Codec, Columns
from cybytepool.rows.decoded cimport blanks_for, with_masks
from cybytepool.rows.ordering cimport new_sorter
from cybytepool.runtime.arguments cimport as_size
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.memory cimport Memory, new_memory
from cybytepool.storage.sections cimport Source

import copy as copying
from collections.abc import Set
from functools import partial
from types import GenericAlias

import numpy as np

from cybytepool.multimap import arrow_stream, views
from cybytepool.multimap.batches import BatchReader
from cybytepool.multimap.values import ValueIterator
from cybytepool.rows import schema
from cybytepool.runtime.arguments import shown
from cybytepool.storage.classes import opens


@cython.no_gc_clear
cdef class MultiMap(Structure):
    """MultiMap(key, value)\n--

    For each key, its values in order of arrival: a defaultdict(list) with no object for either.

    Each type is NumPy's, Arrow's, str or bytes, or a dict of those for a row of fields.
    map[key] is a new array of the key's values, or with fields a dict of arrays.

    >>> visits = MultiMap(str, "int32")
    >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
    >>> visits["ann"].tolist(), len(visits)
    ([3, 4], 2)
    >>> orders = MultiMap("int64", {"item": str, "price": "float64"})
    >>> orders.add_many([7, 7], {"item": ["tea", "jam"], "price": [2.5, 4.0]})
    >>> orders[7]["item"].tolist()
    ['tea', 'jam']
    """

    def __cinit__(self, key: object, value: object):
        self._store = RowStore(key, value)

    cdef Map* acquire(self) except NULL:
        return view_of(self._store, True)

    cdef const Map* acquire_shared(self) except NULL:
        return view_of(self._store, False)

    @classmethod
    def __class_getitem__(cls, values: object) -> GenericAlias:
        return GenericAlias(cls, values)

    def __repr__(self) -> str:
        return f"<MultiMap: {len(self)} keys, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        return (<RowStore>self._store).size()

    def __contains__(self, key: object) -> bool:
        cdef Cell cell
        key = find_key((<RowStore>self._store).key, key, &cell)
        return key is not None and id_of(<RowStore>self._store, cell, False) >= 0

    def __iter__(self) -> Iterator[object]:
        return iterate_keys(<RowStore>self._store, False)

    def __reversed__(self) -> Iterator[object]:
        return iterate_keys(<RowStore>self._store, True)

    def _iterate_values(self, bint backwards) -> Iterator[object]:
        return ValueIterator(self._store, backwards)

    def _iterate_items(self, bint backwards) -> Iterator[object]:
        return iterate_keys(<RowStore>self._store, backwards, self._item)

    def _item(self, key: object) -> tuple[object, object]:
        return key, values_of(self, key, EVERYTHING)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MultiMap):
            return NotImplemented
        try:
            check_types(self, other)
        except TypeError:
            return False
        cdef RowStore ours = self._store, theirs = (<MultiMap>other)._store
        return ours is theirs or locked(ours, False, lambda: have_equal_rows(ours, theirs), theirs)

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        """Without this, NumPy and pandas would take the keys for the whole. It is one object."""
        if dtype is not None and dtype == object:
            return np.fromiter([self], object).reshape(())
        raise TypeError(
            "a MultiMap is not an array. For pandas, use pyarrow.table(map).to_pandas(); "
            "for NumPy, map.export()"
        )

    def __getitem__(self, key: object) -> np.ndarray | dict[str, np.ndarray]:
        values = values_of(self, key, EVERYTHING)
        if values is None:
            raise KeyError(key)
        return values

    def __setitem__(self, key: object, values: object) -> None:
        raise TypeError("a key's values cannot be assigned: pop() it, and then add_many() them")

    def __delitem__(self, key: object) -> None:
        if read_or_remove(self, key, wanted=None, removes=True) is None:
            raise KeyError(key)

    @property
    def key_type(self) -> object:
        """The type of the keys, or a dict with that of each field."""
        return types_of((<RowStore>self._store).key)

    @property
    def value_type(self) -> object:
        """The type of the values, or a dict with that of each field."""
        return types_of((<RowStore>self._store).value)

    def get(
        self, key: object, default: object = None, *, fields: str | list[str] | None = None,
        last: int | None = None,
    ) -> object:
        """The values of a key, or `default` if it is absent: only those fields, and the last rows.

        >>> orders = MultiMap(int, {"item": str, "price": float})
        >>> orders.add_many([7, 7, 7], [("tea", 2.5), ("jam", 4.0), ("bun", 1.0)])
        >>> orders.get(7, fields=["price"], last=2)
        {'price': array([4., 1.])}
        """
        cdef Wanted wanted = wanted_of((<RowStore>self._store).value, fields, last)
        values = values_of(self, key, wanted)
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
        add_one(<RowStore>self._store, key, value)

    def add_many(self, keys: object, values: object) -> None:
        """Append values[i] to keys[i]'s, for every i. With fields, either is a table or rows."""
        add_batch(<RowStore>self._store, keys, values)

    def get_many(
        self, keys: ArrayLike, *, fields: str | list[str] | None = None, last: int | None = None
    ) -> tuple[np.ndarray, object]:
        """(offsets, values): those of keys[i] are values[offsets[i]:offsets[i + 1]], or none.

        >>> visits = MultiMap(str, "int32")
        >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
        >>> offsets, values = visits.get_many(["bo", "cy", "ann"])
        >>> offsets.tolist(), values.tolist()
        ([0, 1, 1, 3], [-1, 3, 4])
        """
        cdef RowStore store = self._store
        cdef Wanted wanted = wanted_of(store.value, fields, last)
        cdef Columns table = sought(store.key, keys)
        while attempt(store, False):
            try:
                offsets, columns = read_many(store, ids_of(store, table), wanted)
                break
            finally:
                if must_retry(store.shared):
                    continue
        return offsets, with_masks(store.value.arrays_of(columns, wanted.places))

    def counts(self, keys: ArrayLike | None = None) -> np.ndarray:
        """How many values each of those keys has, or 0. By default, of all keys in their order."""
        cdef RowStore store = self._store
        cdef Columns table = None if keys is None else sought(store.key, keys)
        return locked(store, False, lambda: count_values(store, ids_of(store, table)))

    def export(
        self, *, fields: str | list[str] | None = None, last: int | None = None, min_count: int = 1
    ) -> tuple[object, np.ndarray, object]:
        """(keys, offsets, values): the keys with at least `min_count` values, and get_many()."""
        cdef RowStore store = self._store
        cdef Wanted wanted = wanted_of(store.value, fields, last)
        cdef int64_t least = as_size(min_count, "min_count")
        keys, offsets, columns = locked(store, False, lambda: read_all(store, least, wanted))
        values = with_masks(store.value.arrays_of(columns, wanted.places))
        return store.key.arrays_of(keys), offsets, values

    def to_arrow(
        self, keys: ArrayLike | None = None, *, fields: str | list[str] | None = None,
        last: int | None = None, min_count: int = 1,
    ) -> pyarrow.RecordBatchReader:
        """What export() gives, a batch at a time: of all keys, or of those among `keys`."""
        return arrow_stream.reader_of(stream_of(self, keys, fields, last, min_count))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """An Arrow stream with a row for each key, and a list column for each field."""
        return stream_of(self, None, None, None, 1)

    def merge(self, other: MultiMap) -> None:
        """Append each key's values in `other`, whose types are the same: all of them, or none."""
        if not isinstance(other, MultiMap):
            raise TypeError(f"other must be a MultiMap, not {shown(other, True)}")
        check_types(self, other)
        cdef RowStore store = self._store, source = (<MultiMap>other)._store
        if not locked(store, True, lambda: merge_rows(store, source), source):
            self.merge(copying.copy(other))  # which has no removed keys

    def pop(self, key: object, /, *default: object) -> object:
        """Remove a key and return its values. If it is absent: `default`, or else a KeyError."""
        if len(default) > 1:
            raise TypeError(f"pop() takes a key and at most one default, not {len(default)}")
        cdef int64_t num_masks = (<RowStore>self._store).value.num_masks
        blanks = blanks_for(num_masks) if num_masks else None
        values = read_or_remove(self, key, EVERYTHING, True, blanks)
        if values is None and not default:
            raise KeyError(key)
        return default[0] if values is None else values

    def remove_many(self, keys: ArrayLike) -> int:
        """Remove those keys, and return how many were there. Their room comes back by itself."""
        cdef RowStore store = self._store
        keys = list(keys) if isinstance(keys, Set) else keys
        cdef Columns table = sought(store.key, keys, refuses_masks=True)
        return locked(store, True, lambda: remove_all(store, ids_of(store, table)))

    def trim(self, last: int) -> None:
        """Keep only so many of each key's values: the last."""
        cdef RowStore store = self._store
        cdef int64_t count = as_size(last, "last")
        if count == 0:
            raise ValueError("last is 0, but a key always has a value: call clear() instead")
        locked(store, True, lambda: store.rewrite(count, None))

    def sort(self, by: str | list[str] | None = None, *, unique: bool = False) -> None:
        """Sort each key's values, stably, by those fields or by all. NaN, NaT and nulls go last.

        With `unique`, of values that are equal in those fields only the first is kept.

        >>> tags = MultiMap(int, str)
        >>> tags.add_many([1, 1, 1], ["new", "cheap", "new"])
        >>> tags.sort(unique=True)
        >>> tags[1].tolist()
        ['cheap', 'new']
        """
        cdef RowStore store = self._store
        cdef list places = store.value.places_of(by, "by")
        if not places:
            raise ValueError("by must name at least one field")
        cdef bint once = unique
        locked(store, True, lambda: store.rewrite(INT64_MAX, new_sorter(store.value, places, once)))


@opens("MultiMap")
def _open(Source source not None) -> MultiMap:
    stored = source.section()
    source.check_sections()
    (key, key_states), (value, value_states) = schema.parse(bytes(stored))
    cdef MultiMap opened = MultiMap(key, value)
    cdef RowStore store = opened._store
    store.key.restore(key_states)
    store.value.restore(value_states)
    open_store(store, source)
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


cdef Columns sought(Codec codec, object keys, bint refuses_masks=False):
    return codec.table_of(codec.read_sought(keys, refuses_masks))


cdef object read_or_remove(
    MultiMap owner, object key, Wanted wanted, bint removes, list blanks=None
):
    """None if the key is absent. Otherwise its values, or True if none are wanted.

    They are as yet unmasked, unless there are `blanks`: after a removal, nothing may fail.
    """
    cdef RowStore store = <RowStore>owner._store
    cdef int32_t id
    cdef Cell cell
    key = find_key(store.key, key, &cell)
    if key is None:
        return None
    while attempt(store, removes):
        try:
            id = <int32_t>store.keys.find(cell)
            if id < 0:
                return None
            values = True if wanted is None else read_one(store, id, wanted)
            if blanks is not None:
                values = with_masks(values, blanks.copy())  # another attempt fills them again
            if removes:
                remove_ids(store, &id, 1)
            return values
        finally:
            if must_retry(store.shared):
                continue


cdef inline object values_of(MultiMap owner, object key, Wanted wanted):
    values = read_or_remove(owner, key, wanted, False)
    return with_masks(values) if (<RowStore>owner._store).value.num_masks else values


cdef int64_t remove_all(RowStore store, object ids) except -1:
    return remove_ids(store, <int32_t*>items_of(ids), len(ids))


cdef int check_types(MultiMap owner, MultiMap other) except -1:
    cdef RowStore ours = owner._store, theirs = other._store
    schema.check_merge(ours.key.forms(), theirs.key.forms(), "key")
    schema.check_merge(ours.value.forms(), theirs.value.forms(), "value")


cdef object stream_of(MultiMap owner, object keys, object fields, object last, object min_count):
    cdef RowStore store = owner._store
    cdef Wanted wanted = wanted_of(store.value, fields, last)
    cdef int64_t least = as_size(min_count, "min_count")
    if least == 0 and keys is not None:
        raise ValueError("min_count is 0, but an absent key has no row here: use get_many()")
    table, forms = None if keys is None else sought(store.key, keys), store.value.forms()
    return arrow_stream.stream_of(
        partial(BatchReader, store, table, wanted, least),
        store.key.forms(),
        forms if wanted.places is None else [forms[place] for place in wanted.places],
    )
