"""TermTable, IntTable and Vocabulary, from Python and from cimport."""

cimport cython
from libc.stdint cimport INT64_MAX

from cybytepool._pool cimport as_pool
from cybytepool.columns.batch cimport Progress, read_alone, run_batch
from cybytepool.columns.column cimport Column
from cybytepool.columns.typed cimport TERM, Type, make_type, take_plain
from cybytepool.inputs.cells cimport Cell, Input, Item, strings_input
from cybytepool.inputs.integers cimport integers_of
from cybytepool.inputs.strings cimport FIXED, check_strings, forget_ids, new_strings, strings_of
from cybytepool.keyed.iterators cimport iterate_keys
from cybytepool.keyed.store cimport (
    KeyedStore, acquire_store, attempt, borrow_store, id_of, key_with_id, lock_store, locked,
    look_up_input, open_store,
)
from cybytepool.keys.integers cimport IntegerKeys
from cybytepool.keys.table cimport Keys, Search, first_ids, look_up_all, sort_ids
from cybytepool.keys.terms cimport TermKeys, copy_terms
from cybytepool.pool.shared cimport SharedPool, must_retry, unlock
from cybytepool.runtime.arguments cimport as_index
from cybytepool.runtime.arrays cimport INT32, INT64, UINT64, new_array
from cybytepool.storage.sections cimport Source, Target

import numpy as np

from cybytepool.runtime.arguments import shown
from cybytepool.storage.classes import opens


@cython.no_gc_clear
cdef class Table(Structure):
    """The base of TermTable and IntTable."""

    def __len__(self) -> int:
        return (<KeyedStore?>self._store).size()

    def __getitem__(self, id: int) -> bytes | int:
        return key_with_id(<KeyedStore?>self._store, as_index(id, "id"))

    def __iter__(self) -> Iterator[bytes | int]:
        return iterate_keys(<KeyedStore?>self._store, False)

    def __reversed__(self) -> Iterator[bytes | int]:
        return iterate_keys(<KeyedStore?>self._store, True)

    def sorted_ids(self) -> np.ndarray:
        """All ids as int32, in the order of their keys: terms by their bytes. No id changes."""
        return sorted_ids(<KeyedStore?>self._store)


@cython.no_gc_clear
cdef class TermTable(Table):
    """TermTable(pool=None)\n--

    Byte strings, each stored once and numbered in the order first seen.

    >>> table = TermTable()
    >>> table.add_many(["pear", "fig", b"pear"]).tolist()
    [0, 1, 0]
    >>> table.find("fig"), table[0], "plum" in table
    (1, b'pear', False)
    """

    def __cinit__(self, pool: ByteBlockPool | None = None):
        cdef KeyedStore store = KeyedStore()
        self.pool = ByteBlockPool() if pool is None else as_pool(pool)
        cdef SharedPool shared = self.pool._shared
        store.begin("TermTable", shared, pool is None, TermKeys(shared.blocks), False)
        self._store = store

    cdef Terms* acquire(self) except NULL:
        acquire_store(<KeyedStore>self._store, True)
        return &(<TermKeys>keys_of(self)).view

    cdef const Terms* acquire_shared(self) except NULL:
        acquire_store(<KeyedStore>self._store, False)
        return &(<TermKeys>keys_of(self)).view

    cdef Terms* borrow(self) except NULL:
        borrow_store(<KeyedStore>self._store)
        return &(<TermKeys>keys_of(self)).view

    def __repr__(self) -> str:
        size = (<TermKeys>keys_of(self)).view.size
        return f"<TermTable: {size} terms, {self.bytes_used} bytes used>"

    def __contains__(self, term: str | Buffer) -> bool:
        return id_for(<KeyedStore>self._store, TERM, term, False) >= 0

    def add(self, term: str | Buffer) -> int:
        """The id of a term, which is added if it is new."""
        return id_for(<KeyedStore>self._store, TERM, term, True)

    def find(self, term: str | Buffer) -> int:
        """The id of a term, or -1."""
        return id_for(<KeyedStore>self._store, TERM, term, False)

    def add_many(self, terms: Iterable[str | Buffer]) -> np.ndarray:
        """add() for each of a column, as an int32 array."""
        return run_batch(add_keys, self._store, (TERM, terms))

    def find_many(self, terms: Iterable[str | Buffer]) -> np.ndarray:
        """find() for each of a column, as an int32 array."""
        return ids_of(self._store, read_alone(TERM, terms, None), NULL)

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        """Copy out all terms, as (offsets, data): term i is data[offsets[i]:offsets[i + 1]]."""
        return export_keys(self._store)


@cython.no_gc_clear
cdef class IntTable(Table):
    """IntTable(dtype="int64")\n--

    Integers, each stored once and numbered in the order first seen.

    >>> table = IntTable()
    >>> table.add_many([900, -5, 900]).tolist()
    [0, 1, 0]
    >>> table.find(-5), table[0], 7 in table
    (1, 900, False)
    """

    def __cinit__(self, dtype: DTypeLike = "int64"):
        if isinstance(dtype, tuple) or np.dtype(dtype) not in (INT64, UINT64):
            raise TypeError(f"dtype must be int64 or uint64, not {shown(dtype, True)}")
        self.pool = ByteBlockPool()
        self._store = IntStore(self.pool._shared, dtype)

    cdef IntKeys* acquire(self) except NULL:
        acquire_store(<KeyedStore>self._store, True)
        return &(<IntegerKeys>keys_of(self)).view

    cdef const IntKeys* acquire_shared(self) except NULL:
        acquire_store(<KeyedStore>self._store, False)
        return &(<IntegerKeys>keys_of(self)).view

    cdef IntKeys* borrow(self) except NULL:
        borrow_store(<KeyedStore>self._store)
        return &(<IntegerKeys>keys_of(self)).view

    def __repr__(self) -> str:
        return f"<IntTable: {len(self)} {self.dtype} keys, {self.bytes_used} bytes used>"

    def __contains__(self, key: object) -> bool:
        return id_for(<IntStore>self._store, type_of(self), key, False) >= 0

    @property
    def dtype(self) -> np.dtype:
        """The type of the keys."""
        return type_of(self).dtype

    def add(self, key: int) -> int:
        """The id of a key, which is added if it is new. One outside `dtype` is an OverflowError."""
        return id_for(<IntStore>self._store, type_of(self), key, True)

    def find(self, key: object) -> int:
        """The id of a key, or -1. One that the table could not hold, such as None, is absent."""
        return id_for(<IntStore>self._store, type_of(self), key, False)

    def add_many(self, keys: ArrayLike) -> np.ndarray:
        """add() for each of a column, as an int32 array."""
        return run_batch(add_keys, self._store, (type_of(self), keys))

    def find_many(self, keys: ArrayLike) -> np.ndarray:
        """find() for each of a column, as an int32 array."""
        return ids_of(self._store, read_alone(type_of(self), keys, None), NULL)

    def export(self) -> np.ndarray:
        """Copy out all keys, in the order of their ids."""
        return export_keys(self._store)


@cython.final
@cython.internal
@cython.no_gc_clear
cdef class IntStore(KeyedStore):
    cdef Type type

    def __cinit__(self, SharedPool shared not None, dtype: DTypeLike):
        self.type = make_type(dtype, "key", "keys", is_key=True)
        self.begin("IntTable", shared, True, IntegerKeys(self.type.dtype.kind == "i"), False)
        self.uses_pool = False  # so a reset does not concern it

    cdef int open_settings(self, Source source) except -1:
        """They were read to make it."""

    cdef int write_settings(self, Target target) except -1:
        target.numbers.append(int(self.type.dtype.kind == "i"))


@cython.final
@cython.no_gc
cdef class Vocabulary:
    """An index's terms: a TermTable that can only be read, and that follows the index."""

    cdef KeyedStore store

    def __cinit__(self, table: TermTable):
        self.store = table if isinstance(table, KeyedStore) else (<TermTable?>table)._store

    def __repr__(self) -> str:
        return f"<Vocabulary: {len(self)} terms>"

    def __len__(self) -> int:
        return self.store.size()

    def __contains__(self, term: str | Buffer) -> bool:
        return id_for(self.store, TERM, term, False) >= 0

    def __getitem__(self, id: int) -> bytes:
        return key_with_id(self.store, as_index(id, "id"))

    def __iter__(self) -> Iterator[bytes]:
        return iterate_keys(self.store, False)

    def __reduce__(self) -> tuple:
        cdef Target memory = Target()
        memory.numbers.append(-1)  # no cap
        lock_store(self.store, False)
        try:
            self.store.keys.write_to(memory)
        finally:
            unlock(self.store.shared)
        return Vocabulary, (_open_terms(Source(memory.numbers, memory.sections)),)

    def find(self, term: str | Buffer) -> int:
        """The id of a term, or -1."""
        return id_for(self.store, TERM, term, False)

    def find_many(self, terms: Iterable[str | Buffer]) -> np.ndarray:
        """find() for each of a column, as an int32 array."""
        return ids_of(self.store, read_alone(TERM, terms, None), NULL)

    def sorted_ids(self) -> np.ndarray:
        """All ids as int32, in the order of their terms' bytes."""
        return sorted_ids(self.store)

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        """Copy out all terms, as (offsets, data): term i is data[offsets[i]:offsets[i + 1]]."""
        return export_keys(self.store)


@opens("TermTable")
def _open_terms(Source source not None) -> TermTable:
    cdef TermTable opened = TermTable()
    open_store(opened._store, source)
    return opened


@opens("IntTable")
def _open_integers(Source source not None) -> IntTable:
    cdef IntTable opened = IntTable("int64" if source.number(0, 1) else "uint64")
    open_store(opened._store, source)
    return opened


# Either kind of key

cdef inline void* keys_of(Table table) noexcept:
    return <void*>(<KeyedStore>table._store).keys


cdef object ids_of(KeyedStore store, Column column, int64_t* written):
    """Adding a key twice does no harm, so each attempt begins with the first."""
    cdef int64_t done = 0
    while attempt(store, written != NULL):
        try:
            ids = look_up_input(store, &column.input, column.size, &done if written else NULL)
            column.hide_unfit(ids)
            return ids
        finally:
            if written:
                written[0] = max(written[0], done)
            if must_retry(store.shared):
                forget_ids(&column.input.strings)
                continue


cdef object sorted_ids(KeyedStore store):
    return locked(store, False, lambda: ids_in_order(store.keys))


cdef object ids_in_order(Keys keys):
    cdef int32_t* items
    ids = new_array(keys.slots.num_keys, INT32, &items)
    with nogil:
        sort_ids(keys, items)
    return ids


cdef object export_keys(KeyedStore store):
    while attempt(store, False):
        try:
            return store.keys.export(first_ids(store.keys.slots.num_keys), NULL)
        finally:
            if must_retry(store.shared):
                continue


cdef inline Type type_of(IntTable table):
    return (<IntStore>table._store).type


cdef inline int64_t id_for(KeyedStore store, Type type, object key, bint adds) except -2:
    cdef Item item
    if not take_plain(type, key, &item.cell):
        key = type.take(key, &item, not adds)
    return -1 if key is None else id_of(store, item.cell, adds)


cdef object add_keys(object store, tuple arguments, Progress progress):
    cdef Column column = read_alone(arguments[0], arguments[1], progress).checked()
    return ids_of(store, column, &progress.written)


# From cimport. These keep the private modules out of the ABI.

cdef int terms_add_many(
    Terms* terms, Records records, int32_t* ids, int64_t* written
) except -1 nogil:
    cdef Input column = strings_input(strings_of(records))
    if records.size < 0:
        check_strings(&column.strings, INT64_MAX)  # which raises
    return look_up_all(terms.owner, Search(&column, 0, records.size, ids, written))


cdef int terms_find_many(const Terms* terms, Records records, int32_t* ids) except -1 nogil:
    return terms_add_many(<Terms*>terms, records, ids, NULL)


cdef int terms_get(const Terms* terms, int64_t id, Span* term) except -1 nogil:
    cdef Cell cell
    (<Keys>terms.owner).get(id, &cell)
    term[0] = cell.string


cdef int terms_sort(const Terms* terms, int32_t* ids) except -1 nogil:
    return sort_ids(<Keys>terms.owner, ids)


cdef int terms_export(const Terms* terms, int64_t* offsets, uint8_t* data) except -1 nogil:
    return copy_terms(terms.owner, first_ids(terms.size), offsets, data, terms.num_bytes)


cdef int64_t terms_bytes_used(const Terms* terms) noexcept nogil:
    return (<Keys>terms.owner).bytes_used()


cdef int64_t int_keys_add(IntKeys* keys, uint64_t key) except -1 nogil:
    return (<Keys>keys.owner).add(Cell(bits=key))


cdef int64_t int_keys_find(const IntKeys* keys, uint64_t key) except -2 nogil:
    return (<Keys>keys.owner).find(Cell(bits=key))


cdef int int_keys_add_many(
    IntKeys* keys, Ints batch, int32_t* ids, int64_t* written
) except -1 nogil:
    cdef Input column = Input(integers_of(batch), new_strings(FIXED, 0), NULL)
    return look_up_all(keys.owner, Search(&column, 0, batch.size, ids, written))


cdef int int_keys_find_many(const IntKeys* keys, Ints batch, int32_t* ids) except -1 nogil:
    return int_keys_add_many(<IntKeys*>keys, batch, ids, NULL)


cdef int64_t int_keys_bytes_used(const IntKeys* keys) noexcept nogil:
    return (<Keys>keys.owner).bytes_used()
