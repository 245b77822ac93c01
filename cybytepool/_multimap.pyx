"""MultiMap."""

cimport cython
from libc.math cimport isinf
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t
from libc.string cimport memset

from cybytepool.columns.numbers cimport Real
from cybytepool.columns.typed cimport BYTES, DOUBLE, INT, SINGLE, STR, Type
from cybytepool.core.slices cimport read_bytes
from cybytepool.inputs.cells cimport Cell, Item
from cybytepool.keyed.iterators cimport iterate_keys
from cybytepool.keyed.store cimport id_of, lock_store, open_store
from cybytepool.keys.removal cimport ids_in
from cybytepool.multimap.adding cimport add_batch, add_one, add_row
from cybytepool.multimap.comparing cimport have_equal_rows
from cybytepool.multimap.merging cimport merge_rows
from cybytepool.multimap.reading cimport (
    EVERYTHING, Wanted, choose, count_values, ids_of, read_many, read_one, wanted_of,
)
from cybytepool.multimap.removing cimport remove_ids
from cybytepool.multimap.store cimport RowStore
from cybytepool.pool.shared cimport unlock
from cybytepool.rows.codec cimport Codec, Table
from cybytepool.rows.fields cimport FLOAT, SIGNED, Field
from cybytepool.rows.ordering cimport new_sorter
from cybytepool.runtime.arguments cimport as_size
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.errors cimport eof_error, overflow_error, type_error, value_error
from cybytepool.runtime.machine cimport Span, load64, unlikely
from cybytepool.runtime.memory cimport Memory, new_memory
from cybytepool.runtime.utf8 cimport is_utf8
from cybytepool.storage.sections cimport Source
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport Bounds

import copy as copying
from functools import partial
from types import GenericAlias

import numpy as np

from cybytepool.multimap import arrow_stream, views
from cybytepool.multimap.batches import BatchReader
from cybytepool.multimap.values import ValueIterator
from cybytepool.rows import schema
from cybytepool.storage.classes import opens

cdef object ABSENT = object()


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

    def __cinit__(self, key: object, value: object):
        self._store = RowStore(key, value)

    cdef Map* acquire(self) except NULL:
        return view_of(<RowStore>self._store, True)

    cdef const Map* acquire_shared(self) except NULL:
        return view_of(<RowStore>self._store, False)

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
        return have_equal_rows(<RowStore>self._store, <RowStore>(<MultiMap>other)._store)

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

    def __delitem__(self, key: object) -> None:
        if remove(self, key, False) is None:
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
        values = values_of(self, key, wanted_of((<RowStore>self._store).value, fields, last))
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
        """Append values[i] to those of keys[i], for every i.

        With fields, either is a list of rows, or a table that has a column for each, such as a
        dict of columns or a data frame. Its other columns are ignored. If anything cannot be held
        exactly by its type, nothing is stored.
        """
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
        cdef Table table = sought(store.key, keys)
        lock_store(store, False)
        try:
            return read_many(store, ids_of(store, table), wanted)
        finally:
            unlock(store.shared)

    def counts(self, keys: ArrayLike | None = None) -> np.ndarray:
        """How many values each of those keys has, or 0. By default, of all keys in their order."""
        cdef RowStore store = self._store
        cdef Table table = None if keys is None else sought(store.key, keys)
        lock_store(store, False)
        try:
            ids = choose(store, None, 1) if table is None else ids_of(store, table)
            return count_values(store, ids)
        finally:
            unlock(store.shared)

    def export(
        self, *, fields: str | list[str] | None = None, last: int | None = None, min_count: int = 1
    ) -> tuple[object, np.ndarray, object]:
        """(keys, offsets, values): the keys with at least `min_count` values, and get_many()."""
        cdef RowStore store = self._store
        cdef Wanted wanted = wanted_of(store.value, fields, last)
        cdef int64_t least = as_size(min_count, "min_count")
        lock_store(store, False)
        try:
            ids = choose(store, None, least)
            count = store.streams.size if ids is None else len(ids)
            keys = store.key.decode_keys(store.keys, ids_in(ids, 0, count))
            offsets, values = read_many(store, ids, wanted)
        finally:
            unlock(store.shared)
        return store.key.arrays_of(keys), offsets, values

    def to_arrow(
        self, keys: ArrayLike | None = None, *, fields: str | list[str] | None = None,
        last: int | None = None, min_count: int = 1,
    ) -> pyarrow.RecordBatchReader:
        """What export() gives, a batch at a time: of all keys, or of those among `keys`."""
        return arrow_stream.reader_of(stream_of(self, keys, fields, last, min_count))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """An Arrow stream with a row for each key, and a list column for each field.

        Its types are always its own, whatever is requested, as Arrow's protocol allows.
        """
        return stream_of(self, None, None, None, 1)

    def merge(self, other: MultiMap) -> None:
        """Append each key's values in `other`: all of them, or none.

        Its types must be the same, though its fields may be in another order.
        """
        if not isinstance(other, MultiMap):
            raise TypeError(f"other must be a MultiMap, not {other!r:.40}")
        check_types(self, other)
        if not merge_rows(<RowStore>self._store, <RowStore>(<MultiMap>other)._store):
            self.merge(copying.copy(other))

    def pop(self, key: object, default: object = ABSENT) -> object:
        """Remove a key and return its values. If it is absent: `default`, or else a KeyError."""
        values = remove(self, key, True)
        if values is None and default is ABSENT:
            raise KeyError(key)
        return default if values is None else values

    def remove_many(self, keys: ArrayLike) -> int:
        """Remove those keys, and return how many were there. Their room comes back by itself."""
        cdef RowStore store = self._store
        cdef Table table = sought(store.key, keys)
        lock_store(store, True)
        try:
            ids = ids_of(store, table)
            return remove_ids(store, <int32_t*>items_of(ids), table.size)
        finally:
            unlock(store.shared)

    def trim(self, last: int) -> None:
        """Keep only so many of each key's values: the last."""
        cdef RowStore store = self._store
        cdef int64_t count = as_size(last, "last")
        if count == 0:
            raise ValueError("last is 0, but a key always has a value: call clear() instead")
        lock_store(store, True)
        try:
            store.rewrite(count, None)
        finally:
            unlock(store.shared)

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
        cdef bint is_unique = unique
        if not places:
            raise ValueError("by must name at least one field")
        lock_store(store, True)
        try:
            store.rewrite(INT64_MAX, new_sorter(store.value, places, is_unique))
        finally:
            unlock(store.shared)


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


cdef Table sought(Codec codec, object keys):
    return codec.table_of(codec.read_sought(keys))


cdef object values_of(MultiMap owner, object key, Wanted wanted):
    """A key's values, or None."""
    cdef RowStore store = <RowStore>owner._store
    cdef int64_t id
    cdef Cell cell
    key = find_key(store.key, key, &cell)
    if key is None:
        return None
    lock_store(store, False)
    try:
        id = store.keys.find(cell)
        return None if id < 0 else read_one(store, id, wanted)
    finally:
        unlock(store.shared)


cdef object remove(MultiMap owner, object key, bint reads):
    """Return its values if it `reads` them, or else True. None, if it is absent."""
    cdef RowStore store = <RowStore>owner._store
    cdef int32_t id
    cdef Cell cell
    key = find_key(store.key, key, &cell)
    if key is None:
        return None
    lock_store(store, True)
    try:
        id = <int32_t>store.keys.find(cell)
        if id < 0:
            return None
        values = read_one(store, id, EVERYTHING) if reads else True
        remove_ids(store, &id, 1)
        return values
    finally:
        unlock(store.shared)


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


# The native interface

cdef Bounds bounds_of(Type type) noexcept:
    if type.plain == INT and type.number.most > <uint64_t>INT64_MAX:
        return Bounds(INT64_MIN, INT64_MAX)
    return Bounds(type.least, type.most)


cdef Map* view_of(RowStore store, bint writes) except NULL:
    cdef Type key = store.key.types[0], value = store.value.types[0]
    if (
        len(store.key.types) + len(store.value.types) > 2
        or store.has_dictionaries
        or key.plain not in (INT, STR, BYTES)
        or value.plain not in (INT, DOUBLE, SINGLE)
        or value.is_nullable
    ):
        raise TypeError(
            "from Cython, a MultiMap's key must be one integer, str or bytes, and its value one "
            "integer, float32 or float64 that is never null"
        )
    lock_store(store, writes)
    with cython.critical_section(store):  # two readers may both be here
        if not store.view.owner:
            store.view.key, store.view.value = bounds_of(key), bounds_of(value)
            store.view.owner = <void*>store
    return &store.view


cdef inline bint to_cell(const Map* map, MapKey key, Cell* cell) except -1 nogil:
    """Return whether the map's type can hold it."""
    if unlikely(key.is_integer == (<RowStore>map.owner).has_string_keys):
        type_error("the map's keys are of the other kind: use integer_key or bytes_key to match")
    if key.is_integer:
        cell.bits = key.number
        return map.key.least <= key.number <= map.key.most
    cell.string = Span(key.data, key.number)
    return not (<RowStore>map.owner).key.fields.items.is_text or is_utf8(key.data, key.number)


cdef inline int add_number(Map* map, MapKey key, uint64_t bits, bint is_float) except -1 nogil:
    cdef Cell cell
    cdef Item row
    if unlikely(is_float != ((<RowStore>map.owner).value.fields.items.kind == FLOAT)):
        type_error("the map's values are of the other kind: use map_add_integer or map_add_float")
    if unlikely(not to_cell(map, key, &cell)):
        if not key.is_integer:
            value_error("the key is not valid UTF-8")
        overflow_error(
            "key is %lld; its type holds %lld to %lld", key.number, map.key.least, map.key.most
        )
    row.cell.bits, row.is_null = bits, False
    return add_row(<RowStore>map.owner, cell, &row)


cdef int map_add_integer(Map* map, MapKey key, int64_t value) except -1 nogil:
    cdef Bounds bounds = map.value
    if unlikely(not bounds.least <= value <= bounds.most) and bounds.most:
        overflow_error(
            "value is %lld; its type holds %lld to %lld", value, bounds.least, bounds.most
        )
    return add_number(map, key, value, False)


cdef int map_add_float(Map* map, MapKey key, double value) except -1 nogil:
    cdef Real real
    real.wide = value
    if (<RowStore>map.owner).value.fields.items.itemsize == 4:
        real.bits = 0
        real.narrow = <float>value
        if unlikely(isinf(real.narrow) and not isinf(value)):
            overflow_error("the value is too large for float32")
    return add_number(map, key, real.bits, True)


cdef bint map_open(const Map* map, MapKey key, MapValues* values) except -1 nogil:
    cdef const Field* field = (<RowStore>map.owner).value.fields.items
    cdef Cell cell
    cdef int64_t id = (<RowStore>map.owner).keys.find(cell) if to_cell(map, key, &cell) else -1
    memset(values, 0, sizeof(MapValues))
    if id < 0:
        return False
    values.pool, values.is_signed = (<RowStore>map.owner).streams.pool, field.kind == SIGNED
    values.float_size = field.itemsize if field.kind == FLOAT else 0
    open_stream(&(<RowStore>map.owner).streams, id, &values.reader)
    return True


cdef int read_float(MapValues* values) except -1 nogil:
    cdef uint8_t[8] data = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Real real
    if read_bytes(values.pool, &values.reader, data, values.float_size) < values.float_size:
        eof_error("the key's values end inside a float")
    real.bits = load64(data)
    values.real = real.wide if values.float_size == 8 else real.narrow
