"""MultiMap."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from cybytepool._args cimport MANY_ITEMS
from cybytepool._compound cimport compact_both
from cybytepool._exports cimport export_bytes, export_vints
from cybytepool._int_table cimport IntTable, export_int_keys
from cybytepool._pool cimport ByteBlockPool
from cybytepool._results cimport items_of, new_array
from cybytepool._rows cimport RowFormat, strings_of
from cybytepool._schema cimport Schema, parse_schema
from cybytepool._streams cimport ByteStreams
from cybytepool._tenant cimport Tenant
from cybytepool._terms cimport TermTable, export_terms
from cybytepool._walk cimport walk
from cybytepool.columns.chunk cimport EITHER, Chunk, new_chunk
from cybytepool.columns.column cimport Column
from cybytepool.columns.ints cimport borrow_ints
from cybytepool.columns.progress cimport Progress, note_progress
from cybytepool.columns.typed cimport Type, input_of, read_sought
from cybytepool.core cimport multimap as core
from cybytepool.core.export cimport streams_measure
from cybytepool.core.int_keys cimport int_keys_bytes_used, int_keys_free
from cybytepool.core.ints cimport Ints, int32s
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.multimap cimport Input, Map
from cybytepool.core.pool cimport Pool, Span, pool_bytes_used, pool_empty
from cybytepool.core.rows cimport ROW_SLACK, SIGNED, STRING, TIME, Cell
from cybytepool.core.slices cimport SliceReader, reader_eof, reader_read
from cybytepool.core.streams cimport streams_bytes_used, streams_free, streams_reader
from cybytepool.core.terms cimport terms_bytes_used, terms_free, terms_get
from cybytepool.storage.multimap cimport check_all_rows, check_key_type, check_mapped_keys
from cybytepool.storage.parts cimport (
    open_int_keys, open_streams, open_terms, store_int_keys, store_streams, store_terms,
)
from cybytepool.storage.source cimport Source
from cybytepool.storage.store cimport Store

from types import GenericAlias

import numpy as np

from cybytepool import _arrow_stream, _pickling, _views
from cybytepool.columns.containers import columns_in, fields_in
from cybytepool.columns.layouts import Offsets
from cybytepool.storage import files


cdef enum:
    SHORT_STREAM = 2048  # bytes that m[key] reads with no array in between


@cython.final
@cython.no_gc
cdef class MultiMap:
    """MultiMap(key, value)\n--

    For each key, its values in order of arrival: a defaultdict(list) with no object for either.

    It reads like a dict, with keys in the order first seen. map[key] is a new array of the key's
    values, or a KeyError. Strings come out in arrays of objects.

    Args:
        key: The type of the keys: an integer dtype, str or bytes.
        value: The type of the values: a NumPy integer, float, bool, datetime64 or timedelta64
            dtype, str or bytes. Or a dict from field names to those, and then values go in as a
            table and come out as a dict of arrays.

    Raises:
        TypeError: If a type is none of these.

    >>> visits = MultiMap(str, "int32")
    >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
    >>> visits["ann"].tolist(), len(visits)
    ([3, 4], 2)
    >>> orders = MultiMap("int64", {"item": str, "price": "float64"})
    >>> orders.add_many([7, 7], {"item": ["tea", "jam"], "price": [2.5, 4.0]})
    >>> orders[7]["item"].tolist()
    ['tea', 'jam']
    """

    cdef Map map
    cdef Schema schema
    cdef RowFormat format  # clear() replaces it: touch it only under the lock, to take a reference
    cdef ByteBlockPool pool
    cdef Tenant table      # an IntTable or a TermTable
    cdef ByteStreams streams
    cdef bint has_unchecked_keys  # in a mapped file
    cdef object __weakref__

    def __cinit__(self, key: DTypeLike, value: DTypeLike | Mapping[str, DTypeLike]):
        self.schema = Schema(key, value)
        self.format = RowFormat(self.schema.types)
        if self.schema.key.field.kind == STRING:
            self.table = TermTable()
            self.map.terms = &(<TermTable>self.table)._terms
        else:
            self.table = IntTable("int64" if self.schema.key.field.kind == SIGNED else "uint64")
            self.map.int_keys = &(<IntTable>self.table)._keys
        self.pool = self.table.pool
        self.streams = ByteStreams(self.pool)
        self.map.streams = &self.streams._streams
        self.map.fields = self.format.fields

    @classmethod
    def __class_getitem__(cls, values: object) -> GenericAlias:
        return GenericAlias(cls, values)

    def __repr__(self) -> str:
        return f"<MultiMap: {len(self)} keys, {self.bytes_used} bytes used>"

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.bytes_used

    def __len__(self) -> int:
        self.pool._wait_turn()
        return self.map.streams.size

    def __contains__(self, key: object) -> bool:
        cdef Cell cell
        key = self.schema.key.find_cell(key, &cell)
        if key is None:
            return False
        self.pool.acquire_shared()
        try:
            return core.map_find(&self.map, cell) >= 0
        finally:
            self.pool._leave()

    def __iter__(self) -> Iterator[int | str | bytes]:
        return self._walk(None, False)

    def __reversed__(self) -> Iterator[int | str | bytes]:
        return self._walk(None, True)

    def _walk(self, then: Callable[[object], object] | None, bint backwards) -> Iterator[object]:
        """Over the keys, or over what `then` gives for each."""
        check_keys(self)
        table, is_text = self.table, self.schema.key.dtype is str

        def read(id: int) -> object:
            key = table[id].decode() if is_text else table[id]
            return key if then is None else then(key)

        return walk(table, read if is_text or then else table.__getitem__, backwards)

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        """Without this, NumPy and pandas would take the keys for the whole. It is one object."""
        if dtype is not None and dtype == object:
            return np.fromiter([self], object).reshape(())
        raise TypeError(
            "a MultiMap is not an array. For pandas, use pyarrow.table(map).to_pandas(); "
            "for NumPy, map.export()"
        )

    def __getitem__(self, key: object) -> np.ndarray | dict[str, np.ndarray]:
        values = read_key(self, key)
        if values is None:
            raise KeyError(key)
        return values

    @property
    def _num_clears(self) -> int:
        return self.table._num_clears

    @property
    def key_type(self) -> np.dtype | type:
        """The type of the keys."""
        return self.schema.key_type

    @property
    def value_type(self) -> np.dtype | type | dict[str, np.dtype | type]:
        """The type of the values, or of each field."""
        return self.schema.value_type

    @property
    def bytes_used(self) -> int:
        """The memory in keys, values and the tables over them."""
        self.pool._wait_turn()
        cdef int64_t size = pool_bytes_used(&self.pool._pool) + streams_bytes_used(self.map.streams)
        if self.map.int_keys:
            return size + int_keys_bytes_used(self.map.int_keys)
        return size + terms_bytes_used(self.map.terms)

    def get(self, key: object, default: object = None) -> object:
        """The values of a key, or `default` if it is absent."""
        values = read_key(self, key)
        return default if values is None else values

    def keys(self) -> KeysView:
        """A view of the keys, in the order first seen."""
        return _views.Keys(self)

    def values(self) -> ValuesView:
        """A view of each key's values. To read them all, export() is much faster."""
        return _views.Values(self)

    def items(self) -> ItemsView:
        """A view of (key, values) pairs. To read them all, export() is much faster."""
        return _views.Items(self)

    def add(self, key: int | str | bytes, value: object) -> None:
        """Append one value to a key's. With fields, it is a dict, a named tuple or a record."""
        cdef Schema schema = self.schema
        cdef Cell key_cell, cell
        cdef Cell* row = &cell
        cdef int64_t f
        key = schema.key.to_cell(key, &key_cell)
        try:
            if schema.names is None:
                value = (<Type>schema.types[0]).to_cell(value, row)
            else:
                value = fields_in(value, schema.names)
                row = <Cell*>allocate(len(schema.types), sizeof(Cell))
                for f in range(len(schema.types)):
                    value[f] = (<Type>schema.types[f]).to_cell(value[f], &row[f])
            self.pool.acquire()
            try:
                core.map_add(&self.map, key_cell, row)
            finally:
                self.pool._leave()
        finally:
            if row != &cell:
                deallocate(row)

    def add_many(self, keys: ArrayLike, values: object) -> None:
        """Append values[i] to those of keys[i], for every i.

        Args:
            keys: A column of keys.
            values: A column of as many values. With fields, a table that has a column for each,
                such as a dict of columns or a data frame. Its other columns are ignored.

        Returns:
            None.

        Raises:
            TypeError: If a key or a value is of the wrong type, or is missing. A missing float
                or time is stored as NaN or NaT.
            OverflowError: If an integer does not fit its type.
            ValueError: If the lengths differ, a field has no column, a time cannot be held
                exactly, or a key has more than MAX_TERM_LENGTH bytes.

        >>> visits = MultiMap(str, "int32")
        >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
        >>> visits["ann"].tolist()
        [3, 4]
        """
        cdef Progress progress = None
        try:
            progress = Progress()
            add_many(self, keys, values, progress)
            progress.finish()
        except BaseException as error:
            note_progress(error, progress)
            raise

    def get_many(self, keys: ArrayLike) -> tuple[np.ndarray, object]:
        """Copy out the values of these keys, end to end.

        Args:
            keys: A column of keys, in any order. One that is absent has no values.

        Returns:
            (offsets, values). The values of keys[i] are values[offsets[i]:offsets[i + 1]], and
            offsets are int64. With fields, `values` is a dict of such arrays.

        Raises:
            TypeError: If `keys` is not a column.
            ValueError: If it has more than one dimension.

        >>> visits = MultiMap(str, "int32")
        >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
        >>> offsets, values = visits.get_many(["bo", "cy", "ann"])
        >>> offsets.tolist(), values.tolist()
        ([0, 1, 1, 3], [-1, 3, 4])
        """
        cdef int32_t* id_items
        cdef Column column = read_sought(self.schema.key, keys)
        cdef Input input = input_of(column)
        cdef int64_t count = column.size
        id_array = new_array(count, np.int32, &id_items)
        cdef Ints ids = int32s(id_items, count)
        self.pool.acquire_shared()
        try:
            if count < MANY_ITEMS:
                core.map_find_many(&self.map, input, count, id_items)
            else:
                with nogil:
                    core.map_find_many(&self.map, input, count, id_items)
            column.hide_absent(id_array)
            format = self.format
            offsets, stored = read_stored(self, &ids)
        finally:
            self.pool._leave()
        return offsets, self.schema.value_of(decode(format, offsets, stored, False))

    def export(self) -> tuple[np.ndarray, np.ndarray, object]:
        """Copy out all keys, in the order first seen, and their values end to end.

        Returns:
            (keys, offsets, values). The values of keys[i] are values[offsets[i]:offsets[i + 1]],
            and offsets are int64. With fields, `values` is a dict of such arrays.

        Raises:
            MemoryError: If there is no room for the arrays.

        >>> visits = MultiMap(str, "int32")
        >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
        >>> keys, offsets, values = visits.export()
        >>> keys.tolist(), offsets.tolist(), values.tolist()
        (['ann', 'bo'], [0, 2, 3], [3, 4, -1])
        """
        check_keys(self)
        self.pool.acquire_shared()
        try:
            keys = read_keys(self)
            format = self.format
            offsets, stored = read_stored(self, NULL)
        finally:
            self.pool._leave()
        if self.map.int_keys:
            keys = keys.astype(self.schema.key.dtype, copy=False)
        else:
            keys = strings_of(self.schema.key, keys[0], keys[1])
        return keys, offsets, self.schema.value_of(decode(format, offsets, stored, False))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """An Arrow stream of "key", and a list column for each field or for "value".

        Its types are always its own, whatever is requested, as Arrow's protocol allows.
        """
        return _arrow_stream.stream_of(self)

    def _read_batch(self, int64_t start, int64_t count, int64_t most_bytes) -> tuple:
        """For Arrow: the keys from `start` on, their offsets, and a column for each field."""
        cdef int64_t* sizes
        cdef Ints ids
        _owner = borrow_ints(np.arange(start, start + count), &ids)
        _sizes = new_array(ids.size + 1, np.int64, &sizes)
        check_keys(self)
        self.pool.acquire_shared()
        try:
            with nogil:
                streams_measure(self.map.streams, ids, sizes)
            ids.size = how_many_fit(&self.map, start, ids.size, sizes, most_bytes)
            keys = read_keys(self, start, ids.size)
            format = self.format
            offsets, stored = read_stored(self, &ids)
        finally:
            self.pool._leave()
        if self.map.int_keys:
            keys = keys.astype(self.schema.key.dtype, copy=False)
        else:
            keys = Offsets(keys[0], keys[1], self.schema.key.dtype is str)
        return keys, offsets, decode(format, offsets, stored, True)

    def merge(self, other: MultiMap) -> None:
        """Append each key's values in `other` to its values in this map.

        Args:
            other: A MultiMap of the same types, with fields in any order. It is left as it is.

        Returns:
            None.

        Raises:
            TypeError: If `other` is not a MultiMap, or its types differ.
            MemoryError: If there is no room. Nothing is merged.

        >>> visits, other = MultiMap(str, "int32"), MultiMap(str, "int32")
        >>> visits.add("ann", 3)
        >>> other.add_many(["bo", "ann"], [-1, 4])
        >>> visits.merge(other)
        >>> list(visits), visits["ann"].tolist()
        (['ann', 'bo'], [3, 4])
        """
        if not isinstance(other, MultiMap):
            raise TypeError(f"other must be a MultiMap, not {other!r:.40}")
        cdef MultiMap source = other
        if self.schema.described() != source.schema.described():
            raise TypeError(
                f"cannot merge a MultiMap of {source.schema.described()} into one of "
                f"{self.schema.described()}"
            )
        check_keys(source)
        source.pool.acquire_shared()
        try:
            format = source.format
            keys = read_keys(source)
            offsets, data = export_bytes(source.map.streams, NULL, ROW_SLACK)
        finally:
            source.pool._leave()
        append(self, source.schema.names, format, keys, offsets, data)

    def clear(self) -> None:
        """Forget every key and value."""
        cdef RowFormat fresh = RowFormat(self.schema.types)  # whose times have no base yet
        self.pool.acquire()
        self.format = fresh
        self.map.fields = fresh.fields
        if self.map.int_keys:
            int_keys_free(self.map.int_keys)
        else:
            terms_free(self.map.terms)
        self.table._runs = self.table._file = None
        streams_free(self.map.streams)
        self.streams._runs = None
        pool_empty(&self.pool._pool)
        self.table._num_clears += 1
        self.pool._leave()

    def compact(self) -> None:
        """Lay each key's values out in one piece, and free the spare room. Adding can go on.

        Returns:
            None.

        Raises:
            MemoryError: If there is no room for the copy that is made first.

        >>> visits = MultiMap(str, "int32")
        >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
        >>> before = visits.bytes_used
        >>> visits.compact()
        >>> visits.bytes_used < before, visits["ann"].tolist()
        (True, [3, 4])
        """
        compact_both(<TermTable>self.table if self.map.terms else None, self.streams)
        if self.map.int_keys:
            self.table.compact()

    def save(self, path: str | os.PathLike) -> None:
        """Write the map to a file, for load().

        Args:
            path: A str or a path-like object. A file that is already there is replaced.

        Returns:
            None.

        Raises:
            OSError: If the file cannot be written. The path gets all of it or stays as it was.

        >>> import os, tempfile
        >>> visits = MultiMap(str, "int32")
        >>> visits.add_many(["ann", "bo", "ann"], [3, -1, 4])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = os.path.join(folder, "visits.cbp")
        ...     visits.save(path)
        ...     load(path)["ann"].tolist()
        [3, 4]
        """
        files.save(self, path)

    def __reduce_ex__(self, protocol: int) -> tuple:
        return _pickling.reduce(self, protocol)

    def _store(self, Store store not None) -> None:
        cdef bytes schema
        self.pool.acquire_shared()
        try:
            schema = self.schema.stored(self.map.fields)
            store.add(<const char*>schema, len(schema))
            if self.map.int_keys:
                store_int_keys(store, self.map.int_keys)
            else:
                store_terms(store, self.map.terms)
            store_streams(store, self.map.streams, True)
        finally:
            self.pool._leave()

    @staticmethod
    def _open(Source source not None) -> MultiMap:
        key, value, bases = parse_schema(source.read())
        cdef MultiMap opened = MultiMap(key, value)
        cdef Map* map = &opened.map
        for place, base in enumerate(bases):
            if map.fields.items[place].kind == TIME:
                map.fields.items[place].base = base
        if map.int_keys:
            opened.table._file = open_int_keys(source, map.int_keys)
        else:
            opened.table._runs, opened.table._file = open_terms(source, map.terms)
        opened.streams._runs = open_streams(source, map.streams)
        if map.streams.size != len(opened.table):
            raise ValueError("it has not as many streams as keys")
        if source.mapped:
            map.fields.mapped = opened.format.fields.mapped = source.mapped
            opened.format.file = source
            opened.has_unchecked_keys = True
        else:
            with nogil:
                check_key_type(map, opened.schema.key.field)
                check_all_rows(map)
        return opened


cdef int check_keys(MultiMap owner) except -1:
    """Before a mapped file's keys are first given out: each must then be found again."""
    if not owner.has_unchecked_keys:
        return 0
    owner.pool.acquire_shared()
    try:
        with nogil:
            check_mapped_keys(&owner.map, owner.schema.key.field)
    finally:
        owner.pool._leave()
    owner.has_unchecked_keys = False
    return 0


# Reading. The first three are called under the lock.

cdef int64_t how_many_fit(
    const Map* map, int64_t start, int64_t count, const int64_t* offsets, int64_t room
) except -1:
    cdef Span key = Span(NULL, 0)
    cdef int64_t i
    for i in range(count):
        if map.terms:
            terms_get(map.terms, start + i, &key)
        room -= key.size + offsets[i + 1] - offsets[i]
        if room < 0:
            return max(i, 1)
    return count


cdef object read_keys(MultiMap owner, int64_t start=0, int64_t count=-1):
    count = owner.map.streams.size if count < 0 else count
    if owner.map.int_keys:
        return export_int_keys(owner.map.int_keys, start, count)
    return export_terms(owner.map.terms, start, count)


cdef tuple read_stored(MultiMap owner, const Ints* ids):
    if owner.format.unsigned_type is not None:
        return export_vints(owner.map.streams, ids, owner.format.unsigned_type)
    return export_bytes(owner.map.streams, ids, ROW_SLACK)


cdef list decode(RowFormat format, object offsets, object stored, bint for_arrow):
    if format.unsigned_type is not None:
        return format.decode_vints(stored)
    cdef const uint8_t* data = <const uint8_t*>items_of(stored)
    return format.decode(data, <int64_t*>items_of(offsets), len(offsets) - 1, for_arrow)


cdef object read_key(MultiMap owner, object key):
    """A key's values, or None."""
    cdef uint8_t[SHORT_STREAM + ROW_SLACK] short_stream
    cdef int64_t[2] offsets = [0, 0]
    cdef SliceReader reader
    cdef int32_t id
    cdef Ints ids = int32s(&id, 1)
    cdef Cell cell
    key = owner.schema.key.find_cell(key, &cell)
    if key is None:
        return None
    cdef const Pool* pool = owner.pool.acquire_shared()
    try:
        id = <int32_t>core.map_find(&owner.map, cell)
        if id < 0:
            return None
        streams_reader(owner.map.streams, id, &reader)
        offsets[1] = reader_read(pool, &reader, short_stream, SHORT_STREAM)
        format = owner.format
        long_stream = None if reader_eof(&reader) else read_stored(owner, &ids)
    finally:
        owner.pool._leave()
    if long_stream is not None:
        return owner.schema.value_of(decode(format, long_stream[0], long_stream[1], False))
    memset(&short_stream[offsets[1]], 0, ROW_SLACK)
    return owner.schema.value_of(format.decode(short_stream, offsets, 1, False))


# Writing

cdef int add_many(MultiMap owner, object keys, object values, Progress progress) except -1:
    cdef Schema schema = owner.schema
    cdef tuple columns = tuple([(<Type>each).new_column() for each in [schema.key, *schema.types]])
    cdef Column column
    given = [values] if schema.names is None else columns_in(values, schema.names)
    for column, items in zip(columns, [keys, *given]):
        column.take(items)
    progress.read(columns)
    return add_columns(owner, columns, &progress.written)


cdef int add_columns(MultiMap owner, tuple columns, int64_t* written) except -1:
    cdef Input* inputs = <Input*>allocate(len(columns), sizeof(Input))
    cdef int64_t count = (<Column>columns[0]).size
    cdef Py_ssize_t i
    for i in range(len(columns)):
        inputs[i] = input_of(columns[i])
    try:
        owner.pool.acquire()
        try:
            if count < MANY_ITEMS:
                return core.map_add_many(&owner.map, inputs[0], inputs + 1, count, written)
            with nogil:
                return core.map_add_many(&owner.map, inputs[0], inputs + 1, count, written)
        finally:
            owner.pool._leave()
    finally:
        deallocate(inputs)


cdef int append(
    MultiMap owner, list names, RowFormat format, object keys, object offsets, object data
) except -1:
    """Rows of the same types, whose fields have these names and this format."""
    cdef Chunk rows = new_chunk(Offsets(offsets, data, False), EITHER, None)
    cdef Chunk terms
    cdef Input input = Input(NULL, NULL)
    cdef Ints ints
    if owner.map.int_keys:
        keys = borrow_ints(keys, &ints)
        input.ints = &ints
    else:
        terms = new_chunk(Offsets(keys[0], keys[1], False), EITHER, None)
        input.records = &terms.records
    places = {name: place for place, name in enumerate(names or [None])}
    order = np.array([places[name] for name in owner.schema.names or [None]], np.int64)
    cdef const int64_t* order_items = <const int64_t*>items_of(order)
    owner.pool.acquire()
    try:
        with nogil:
            return core.map_append(&owner.map, input, rows.records, format.fields, order_items)
    finally:
        owner.pool._leave()
