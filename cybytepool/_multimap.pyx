"""MultiMap."""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from cybytepool.columns.batch cimport Progress, line_up, read_alone, run_batch
from cybytepool.columns.column cimport Column
from cybytepool.columns.records cimport take_plain_row
from cybytepool.columns.typed cimport Type
from cybytepool.inputs.cells cimport Item
from cybytepool.keyed.iterators cimport iterate_keys
from cybytepool.keyed.store cimport attempt, id_of, locked, open_store
from cybytepool.multimap.adding cimport add_batch, add_one, add_table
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
from cybytepool.rows.dictionary cimport Dictionary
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

from cybytepool.columns.tables import stream_by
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

    @classmethod
    def from_table(cls, table: object, by: str | list[str]) -> MultiMap:
        """Group a table by a column, or by a list of them, a batch at a time. It keeps its types.

        The table is anything with an Arrow stream, or a Parquet file or a dataset of pyarrow's.
        """
        key, value, rows = stream_by(table, by)
        cdef MultiMap made = MultiMap(key, value)
        run_batch(add_table, made._store, (rows,))
        return made

    def __repr__(self) -> str:
        return f"<MultiMap: {len(self)} keys, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        return (<RowStore>self._store).size()

    def __contains__(self, key: object) -> bool:
        cdef RowStore store = <RowStore>self._store
        cdef Item item
        if (_owner := find_key(store.key, key, &item)) is None:
            return False
        if item.is_null:
            return read_or_remove(self, key, wanted=None, removes=False) is not None
        return id_of(store, item.cell, False) >= 0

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
        cdef RowStore ours = self._store, theirs = (<MultiMap>other)._store
        if not have_same_types(ours, theirs, is_exact=False):
            return False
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

    def add_many(self, keys: object, values: object = None) -> None:
        """Append values[i] to keys[i]'s, for every i. With fields, either is a table or rows.

        add_many(table) finds both by name, and takes a stream a batch at a time.
        """
        if values is None:
            run_batch(add_table, self._store, (keys,))
        else:
            run_batch(add_batch, self._store, (keys, values))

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
        return with_masks(store.key.arrays_of(keys)), offsets, values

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
        """Append each key's values in `other`, converted as by add_many(): all of them, or none."""
        if not isinstance(other, MultiMap):
            raise TypeError(f"other must be a MultiMap, not {shown(other, True)}")
        cdef RowStore store = self._store, source = (<MultiMap>other)._store
        if not have_same_types(store, source, is_exact=True):
            other = converted(other, store)
            source = (<MultiMap>other)._store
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

    def trim(self, last: int | None = None, *, first: int | None = None) -> None:
        """Keep only so many of each key's values: the last, or the first."""
        cdef RowStore store = self._store
        if (last is None) == (first is None):
            raise TypeError("trim() takes exactly one of last and first")
        name = "last" if first is None else "first"
        cdef int64_t count = as_size(last if first is None else first, name)
        if count == 0:
            raise ValueError(f"{name} is 0, but a key always has a value: call clear() instead")
        count = count if first is None else -count
        locked(store, True, lambda: store.rewrite(count, None))

    def sort(
        self, by: str | list[str] | None = None, *, descending: bool | list[bool] = False,
        unique: bool = False,
    ) -> None:
        """Sort each key's values, stably, by those fields or by all. NaN, NaT and nulls go last.

        `descending` is for all those fields, or has an item for each.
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
        cdef list flags = directions(descending, len(places))
        cdef bint once = unique
        locked(
            store, True,
            lambda: store.rewrite(INT64_MAX, new_sorter(store.value, places, flags, once)),
        )


@opens("MultiMap")
def _open(Source source not None) -> MultiMap:
    stored = source.section()
    source.check_sections()
    (key, key_states), (value, value_states), null_id = schema.parse(bytes(stored))
    cdef MultiMap opened = MultiMap(key, value)
    cdef RowStore store = opened._store
    store.key.restore(key_states)
    store.value.restore(value_states)
    store.keys.null_id = null_id
    open_store(store, source)
    return opened


cdef object types_of(Codec codec):
    types = {name: schema.shown(form) for name, form in codec.forms()}
    return types[None] if codec.names is None else types


cdef list directions(object descending, Py_ssize_t count):
    is_several = isinstance(descending, (list, tuple, np.ndarray))
    cdef list flags = list(descending) if is_several else [descending] * count
    if not all([isinstance(flag, (bool, np.bool_)) for flag in flags]):
        raise TypeError(f"descending must be a bool or a list of them: {shown(descending, True)}")
    if len(flags) != count:
        raise ValueError(f"descending has {len(flags)} items, for {count} fields to sort by")
    return [bool(flag) for flag in flags]


cdef inline object find_key(Codec codec, object key, Item* item):
    """Return what keeps `item` valid, or None if no such key can be there."""
    if codec.names is None:
        return key if take_plain_row(codec, key, item) else codec.to_items(key, item, True)
    cdef Memory items = new_memory(codec.fields.size * sizeof(Item))
    key = codec.to_items(key, <Item*>items.data, True)
    return None if key is None else (key, codec.key_of(<Item*>items.data, item))


cdef Columns sought(Codec codec, object keys, bint refuses_masks=False):
    cdef list columns
    if codec.names is None:
        columns = [read_alone(<Type>codec.types[0], keys, None)]
    else:
        line_up(arguments := codec.arguments_in(keys), None)
        columns = codec.read(arguments, True)
    for column, field in zip(columns, codec.types) if refuses_masks else ():
        if (<Column>column).has_bools and (<Type>field).letter != b"b":
            raise TypeError("keys are booleans: pass the keys that this mask picks")
    return codec.table_of(columns)


cdef object read_or_remove(
    MultiMap owner, object key, Wanted wanted, bint removes, list blanks=None
):
    """None if the key is absent. Otherwise its values, or True if none are wanted.

    They are as yet unmasked, unless there are `blanks`: after a removal, nothing may fail.
    """
    cdef RowStore store = <RowStore>owner._store
    cdef int32_t id
    cdef Item item
    key = find_key(store.key, key, &item)
    if key is None:
        return None
    while attempt(store, removes):
        try:
            id = <int32_t>(store.keys.null_id if item.is_null else store.keys.find(item.cell))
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


cdef bint have_same_types(RowStore a, RowStore b, bint is_exact) except -1:
    pairs = (a.key.forms(), b.key.forms()), (a.value.forms(), b.value.forms())
    return all([schema.are_alike(ours, theirs, is_exact) for ours, theirs in pairs])


cdef MultiMap converted(MultiMap other, RowStore like):
    """From a copy, so that it has what `other` had at one moment."""
    cdef MultiMap made = MultiMap(types_of(like.key), types_of(like.value))
    cdef RowStore source = other._store
    cdef Codec ours, theirs
    cdef Dictionary each
    for ours, theirs in (like.key, source.key), (like.value, source.value):
        if not set(ours.names or [None]) <= set(theirs.names or [None]):
            raise TypeError(
                f"cannot merge a MultiMap of {ours.plural} with the fields {theirs.names or []} "
                f"into one with {ours.names or []}"
            )
    new_reader = partial(BatchReader, (<MultiMap>copying.copy(other))._store, None, EVERYTHING, 1)
    loose = [each.type.form for each in source.dictionaries if each.ranks is each.fixed is None]
    for batch in arrow_stream.rows_of(new_reader, source.key.forms(), source.value.forms(), loose):
        add_batch(made._store, batch, Progress())
    return made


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
