"""IntTable."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from cybytepool._args cimport MANY_ITEMS, as_index
from cybytepool._results cimport new_array
from cybytepool._walk cimport walk
from cybytepool.columns.column cimport Column
from cybytepool.columns.progress cimport Progress, note_progress
from cybytepool.columns.typed cimport Type, input_of, new_type, read_sought
from cybytepool.core cimport int_keys as core
from cybytepool.core.ints cimport Ints
from cybytepool.core.mapped cimport check_mapped
from cybytepool.core.rows cimport Cell
from cybytepool.core.sort cimport int_keys_sort
from cybytepool.storage.parts cimport open_int_keys, store_int_keys
from cybytepool.storage.source cimport Source
from cybytepool.storage.store cimport Store

import numpy as np


@cython.final
@cython.no_gc_clear
cdef class IntTable(Tenant):
    """IntTable(dtype="int64")\n--

    Integers, each stored once and numbered in the order first seen.

    `dtype` is "int64" or "uint64". len(), `in`, iteration and table[id] work.

    >>> table = IntTable()
    >>> table.add(-40), table[0], 7 in table
    (0, -40, False)
    """

    def __cinit__(self, dtype: DTypeLike = "int64"):
        if isinstance(dtype, tuple) or np.dtype(dtype) not in (np.int64, np.uint64):
            raise TypeError(f"dtype must be int64 or uint64, not {dtype!r:.60}")
        self._type = new_type(dtype, "key", "keys", False)
        self._move_in(None)
        core.int_keys_begin(&self._keys, self.dtype.kind == "i")

    def __dealloc__(self):
        core.int_keys_free(&self._keys)

    # Its keys are not in the pool, which only lends its lock. So a reset does not concern it.

    cdef IntKeys* acquire(self) except NULL:
        self.pool.acquire()
        return &self._keys

    cdef const IntKeys* acquire_shared(self) except NULL:
        self.pool.acquire_shared()
        return &self._keys

    cdef IntKeys* borrow(self) except NULL:
        self.pool.borrow()
        return &self._keys

    def __repr__(self) -> str:
        return f"<IntTable: {len(self)} {self.dtype} keys, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        self.pool._wait_turn()
        return self._keys.size

    def __contains__(self, key: object) -> bool:
        return find(self, key) >= 0

    def __getitem__(self, id: int) -> int:
        cdef int64_t index = as_index(id, "id")
        cdef uint64_t key = 0
        cdef const IntKeys* keys = self.acquire_shared()
        try:
            core.int_keys_get(keys, index, &key)
        finally:
            self.pool._leave()
        return <object><int64_t>key if keys.is_signed else <object>key

    def __iter__(self) -> Iterator[int]:
        return walk(self, self.__getitem__, False)

    def __reversed__(self) -> Iterator[int]:
        return walk(self, self.__getitem__, True)

    @property
    def dtype(self) -> np.dtype:
        """The type of the keys."""
        return (<Type>self._type).dtype

    @property
    def bytes_used(self) -> int:
        """The memory in the keys and their hash slots."""
        self.pool._wait_turn()
        return core.int_keys_bytes_used(&self._keys)

    def add(self, key: int) -> int:
        """The id of a key, which is added if it is new."""
        cdef Cell cell
        (<Type>self._type).to_cell(key, &cell)
        cdef IntKeys* keys = self.acquire()
        try:
            return core.int_keys_add(keys, cell.size)
        finally:
            self.pool._leave()

    def find(self, key: object) -> int:
        """The id of a key, or -1."""
        return find(self, key)

    def add_many(self, keys: ArrayLike) -> np.ndarray:
        """Look up each key, and add those that are new.

        Args:
            keys: A column of integers.

        Returns:
            An int32 array with the id of each key.

        Raises:
            TypeError: If a key is missing or is not an integer.
            OverflowError: If a key does not fit the table's dtype.

        >>> IntTable().add_many([900, -5, 900]).tolist()
        [0, 1, 0]
        """
        cdef Progress progress = None
        try:
            progress = Progress()
            ids = add_many(self, keys, progress)
            progress.finish()
        except BaseException as error:
            note_progress(error, progress)
            raise
        return ids

    def find_many(self, keys: ArrayLike) -> np.ndarray:
        """Look up each key, adding nothing.

        Args:
            keys: A column of keys. One that the table could not hold, such as None, is absent.

        Returns:
            An int32 array with the id of each key, or -1 where it is absent.

        Raises:
            TypeError: If `keys` is not a column.
            ValueError: If it has more than one dimension.

        >>> table = IntTable()
        >>> ids = table.add_many([900, -5])
        >>> table.find_many([-5, 7]).tolist()
        [1, -1]
        """
        cdef Column column = read_sought(<Type>self._type, keys)
        ids = look_up(self, input_of(column).ints, NULL)
        column.hide_absent(ids)
        return ids

    def sorted_ids(self) -> np.ndarray:
        """Sort the ids by their keys. No key's id changes.

        Returns:
            An int32 array of all ids.

        Raises:
            MemoryError: If there is no room to sort them.

        >>> table = IntTable()
        >>> ids = table.add_many([900, -5])
        >>> [table[id] for id in table.sorted_ids()]
        [-5, 900]
        """
        cdef int32_t* id_items
        cdef const IntKeys* keys = self.acquire_shared()
        try:
            ids = new_array(keys.size, np.int32, &id_items)
            with nogil:
                int_keys_sort(keys, id_items)
            return ids
        finally:
            self.pool._leave()

    def export(self) -> np.ndarray:
        """Copy out all keys, in the order of their ids.

        Returns:
            An array of the table's dtype.

        Raises:
            MemoryError: If there is no room for the array.

        >>> table = IntTable()
        >>> ids = table.add_many([900, -5])
        >>> table.export().tolist()
        [900, -5]
        """
        cdef const IntKeys* keys = self.acquire_shared()
        try:
            return export_int_keys(keys, 0, keys.size)
        finally:
            self.pool._leave()

    def clear(self) -> None:
        """Forget every key."""
        core.int_keys_free(self.acquire())
        self._num_clears += 1
        self._file = None
        self.pool._leave()

    def compact(self) -> None:
        """Give up the room set aside for more keys. Ids stay, and adding can go on.

        Returns:
            None.

        Raises:
            MemoryError: If the keys have to move and there is no room.

        >>> table = IntTable()
        >>> ids = table.add_many([900, -5])
        >>> table.compact()
        >>> table.add(7)
        2
        """
        cdef IntKeys* keys = self.acquire()
        try:
            if keys.capacity > keys.size > 0:
                core.int_keys_own(keys, keys.size)
        finally:
            self.pool._leave()

    def _store(self, Store store not None) -> None:
        cdef const IntKeys* keys = self.acquire_shared()
        try:
            store.numbers.append(<int>keys.is_signed)
            store_int_keys(store, keys)
        finally:
            self.pool._leave()

    @staticmethod
    def _open(Source source not None) -> IntTable:
        cdef IntTable opened = IntTable("int64" if source.number(0, 1) else "uint64")
        opened._file = open_int_keys(source, &opened._keys)
        return opened


cdef int64_t find(IntTable table, object key) except -2:
    cdef Cell cell
    if (<Type>table._type).find_cell(key, &cell) is None:
        return -1
    cdef const IntKeys* keys = table.acquire_shared()
    try:
        return core.int_keys_find(keys, cell.size)
    finally:
        table.pool._leave()


cdef object add_many(IntTable table, object keys, Progress progress):
    cdef Column column = (<Type>table._type).new_column()
    column.take(keys)
    progress.read((column,))
    return look_up(table, input_of(column).ints, &progress.written)


cdef object look_up(IntTable table, const Ints* batch, int64_t* written):
    """The ids of a batch. Given `written` to count them in, new keys are added."""
    cdef int32_t* id_items
    ids = new_array(batch.size, np.int32, &id_items)
    cdef IntKeys* keys = table.acquire() if written else <IntKeys*>table.acquire_shared()
    try:
        if batch.size < MANY_ITEMS:
            core.int_keys_look_up(keys, batch, 0, batch.size, id_items, written)
        else:
            with nogil:
                core.int_keys_look_up(keys, batch, 0, batch.size, id_items, written)
    finally:
        table.pool._leave()
    return ids


cdef object export_int_keys(const IntKeys* keys, int64_t start, int64_t count):
    cdef uint64_t* items
    array = new_array(count, np.int64 if keys.is_signed else np.uint64, &items)
    if count:
        core.int_keys_get(keys, start, items)  # these raise if there is none
        core.int_keys_get(keys, start + count - 1, items)
        check_mapped(keys.mapped, keys.items + start, count * sizeof(uint64_t))
        memcpy(items, keys.items + start, count * sizeof(uint64_t))
    return array
