"""TermTable."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from cybytepool._args cimport MANY_ITEMS, as_index
from cybytepool._results cimport new_array, new_bytes
from cybytepool._walk cimport walk
from cybytepool.columns.chunk cimport EITHER, as_string
from cybytepool.columns.column cimport read_columns
from cybytepool.columns.progress cimport Progress, note_progress
from cybytepool.columns.strings cimport StringColumn, new_string_column
from cybytepool.core cimport terms as core
from cybytepool.core.pool cimport Span, pool_bytes_used
from cybytepool.core.records cimport Records
from cybytepool.core.sort cimport terms_sort
from cybytepool.storage.parts cimport compact_terms, open_cap, open_terms, store_cap, store_terms
from cybytepool.storage.source cimport Source
from cybytepool.storage.store cimport Store

import numpy as np


@cython.final
@cython.no_gc_clear
cdef class TermTable(Tenant):
    """TermTable(pool=None)\n--

    Byte strings, each stored once and numbered in the order first seen.

    A str counts as its UTF-8. The terms are kept in `pool`, or in a pool of their own.
    len(), `in`, iteration and table[id] work, and the last two give bytes.

    >>> table = TermTable()
    >>> table.add("pear"), table[0], "fig" in table
    (0, b'pear', False)
    """

    def __cinit__(self, pool: ByteBlockPool | None = None):
        self._move_in(pool)
        core.terms_begin(&self._terms, &self.pool._pool)

    def __dealloc__(self):
        core.terms_free(&self._terms)

    cdef Terms* acquire(self) except NULL:
        self._enter()
        return &self._terms

    cdef const Terms* acquire_shared(self) except NULL:
        self._enter_shared()
        return &self._terms

    cdef Terms* borrow(self) except NULL:
        self._borrow()
        return &self._terms

    def __repr__(self) -> str:
        return f"<TermTable: {self._terms.size} terms, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        self.pool._wait_turn()
        self._check_fresh()
        return self._terms.size

    def __contains__(self, term: str | Buffer) -> bool:
        return find(self, term) >= 0

    def __getitem__(self, id: int) -> bytes:
        cdef int64_t index = as_index(id, "id")
        cdef Span term
        cdef uint8_t* data
        cdef const Terms* terms = self.acquire_shared()
        try:
            core.terms_get(terms, index, &term)
            out = new_bytes(term.size, &data)
            memcpy(data, term.data, term.size)
            return out
        finally:
            self.pool._leave()

    def __iter__(self) -> Iterator[bytes]:
        return walk(self, self.__getitem__, False)

    def __reversed__(self) -> Iterator[bytes]:
        return walk(self, self.__getitem__, True)

    @property
    def bytes_used(self) -> int:
        """The memory in the hash table, and in the whole pool, shared or not."""
        self.pool._wait_turn()
        return core.terms_bytes_used(&self._terms) + pool_bytes_used(self._terms.pool)

    def add(self, term: str | Buffer) -> int:
        """The id of a term, which is added if it is new."""
        cdef Span span
        term = as_string(term, EITHER, &span)
        cdef Terms* terms = self.acquire()
        try:
            return core.terms_add(terms, span.data, span.size)
        finally:
            self.pool._leave()

    def find(self, term: str | Buffer) -> int:
        """The id of a term, or -1."""
        return find(self, term)

    def add_many(self, terms: Iterable[str | Buffer]) -> np.ndarray:
        """Look up each term, and add those that are new.

        Args:
            terms: A column of str or bytes-like objects.

        Returns:
            An int32 array with the id of each term.

        Raises:
            TypeError: If a term is missing, or is neither a str nor bytes-like.
            ValueError: If a term has more than MAX_TERM_LENGTH bytes, or a lone surrogate.
            PoolFullError: If the pool fills up. The first `error.written` terms are stored.

        >>> TermTable().add_many(["pear", "fig", b"pear"]).tolist()
        [0, 1, 0]
        """
        cdef Progress progress = None
        try:
            progress = Progress()
            ids = add_many(self, terms, progress)
            progress.finish()
        except BaseException as error:
            note_progress(error, progress)
            raise
        return ids

    def find_many(self, terms: Iterable[str | Buffer]) -> np.ndarray:
        """Look up each term, adding nothing.

        Args:
            terms: A column of str or bytes-like objects.

        Returns:
            An int32 array with the id of each term, or -1 where it is absent.

        Raises:
            TypeError: If a term is missing, or is neither a str nor bytes-like.
            ValueError: If a str has a lone surrogate.

        >>> table = TermTable()
        >>> ids = table.add_many(["pear", "fig"])
        >>> table.find_many(["fig", "plum"]).tolist()
        [1, -1]
        """
        cdef StringColumn column = new_string_column("terms", EITHER)
        column.take(terms)
        read_columns((column,))
        return look_up(self, column.records, NULL)

    def sorted_ids(self) -> np.ndarray:
        """Sort the ids by the bytes of their terms. No term's id changes.

        Returns:
            An int32 array of all ids.

        Raises:
            MemoryError: If there is no room to sort them.

        >>> table = TermTable()
        >>> ids = table.add_many(["pear", "fig"])
        >>> [table[id] for id in table.sorted_ids()]
        [b'fig', b'pear']
        """
        cdef int32_t* id_items
        cdef const Terms* terms = self.acquire_shared()
        try:
            ids = new_array(terms.size, np.int32, &id_items)
            with nogil:
                terms_sort(terms, id_items)
            return ids
        finally:
            self.pool._leave()

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        """Copy out all terms, end to end, in the order of their ids.

        Returns:
            (offsets, data), of int64 and uint8. Term i is data[offsets[i]:offsets[i + 1]].

        Raises:
            MemoryError: If there is no room for the arrays.

        >>> table = TermTable()
        >>> ids = table.add_many(["pear", "fig"])
        >>> offsets, data = table.export()
        >>> offsets.tolist(), data.tobytes()
        ([0, 4, 7], b'pearfig')
        """
        cdef const Terms* terms = self.acquire_shared()
        try:
            return export_terms(terms, 0, terms.size)
        finally:
            self.pool._leave()

    def clear(self) -> None:
        """Forget every term, and reset a pool that was made for it if nothing else is there."""
        self.pool._enter()
        try:
            self._move_out()
            core.terms_free(&self._terms)
        finally:
            self.pool._leave()

    def compact(self) -> None:
        """Pack the terms side by side, outside the pool. Ids stay, and adding can go on.

        The pool's blocks are freed, unless something else has data there or a view of it.

        Returns:
            None.

        Raises:
            MemoryError: If there is no room for the copy that is made first.

        >>> table = TermTable()
        >>> ids = table.add_many(["pear", "fig"])
        >>> table.compact()
        >>> table.find("fig"), table.pool.num_blocks
        (1, 0)
        """
        cdef Store store = Store()
        cdef Terms* terms = self.acquire()
        try:
            if terms.size > terms.runs.size:
                compact_terms(store, terms)
                self._runs = store.sections
            self._vacate()
        finally:
            self.pool._leave()

    def _store(self, Store store not None) -> None:
        cdef const Terms* terms = self.acquire_shared()
        try:
            store_cap(store, terms.pool)
            store_terms(store, terms)
        finally:
            self.pool._leave()

    @staticmethod
    def _open(Source source not None) -> TermTable:
        cdef TermTable opened = TermTable()
        open_cap(source, opened._terms.pool)
        opened._runs, opened._file = open_terms(source, &opened._terms)
        return opened


cdef int64_t find(TermTable table, object term) except -2:
    cdef Span span
    term = as_string(term, EITHER, &span)
    cdef const Terms* terms = table.acquire_shared()
    try:
        return core.terms_find(terms, span.data, span.size)
    finally:
        table.pool._leave()


cdef inline int run_batch(
    Terms* terms, Records records, int32_t* ids, int64_t* written
) except -1 nogil:
    if written == NULL:
        return core.terms_find_many(terms, records, ids)
    return core.terms_add_many(terms, records, ids, written)


cdef object add_many(TermTable table, object terms, Progress progress):
    cdef StringColumn column = new_string_column("terms", EITHER)
    column.take(terms)
    progress.read((column,))
    return look_up(table, column.records, &progress.written)


cdef object look_up(TermTable table, Records records, int64_t* written):
    """The ids of a batch. Given `written` to count them in, new terms are added."""
    cdef int32_t* id_items
    ids = new_array(records.size, np.int32, &id_items)
    cdef Terms* terms = table.acquire() if written else <Terms*>table.acquire_shared()
    try:
        if records.size < MANY_ITEMS:
            run_batch(terms, records, id_items, written)
        else:
            with nogil:
                run_batch(terms, records, id_items, written)
    finally:
        table.pool._leave()
    return ids


cdef tuple export_terms(const Terms* terms, int64_t start, int64_t count):
    cdef int64_t size = terms.num_bytes if count == terms.size else 0
    cdef int64_t* offset_items
    cdef uint8_t* data_items
    cdef int64_t id
    cdef Span term
    for id in range(start, start if count == terms.size else start + count):
        core.terms_get(terms, id, &term)
        size += term.size
    offsets = new_array(count + 1, np.int64, &offset_items)
    data = new_array(size, np.uint8, &data_items)
    with nogil:
        core.terms_export_part(terms, start, count, offset_items, data_items, size)
    return offsets, data
