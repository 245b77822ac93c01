"""InvertedIndex."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from cybytepool._args cimport MANY_ITEMS, add_note
from cybytepool._compound cimport compact_both
from cybytepool._exports cimport export_bytes
from cybytepool._results cimport adopt_array, new_array
from cybytepool._terms cimport export_terms
from cybytepool.columns.chunk cimport EITHER, Chunk, as_string, new_chunk
from cybytepool.columns.documents cimport DocumentReader
from cybytepool.columns.progress cimport Progress, note_progress
from cybytepool.core.counting cimport Counts, count_documents, counts_free
from cybytepool.core.index cimport TermState, index_bytes_used, index_free, index_state
from cybytepool.core.indexing cimport index_add_documents
from cybytepool.core.index_merging cimport append_index
from cybytepool.core.mapped cimport check_mapped
from cybytepool.core.pool cimport Span
from cybytepool.core.postings cimport (
    Postings, postings_open, read_matrix, read_positions, read_postings,
)
from cybytepool.core.terms cimport terms_find
from cybytepool.core.tokens cimport MAX_COUNT, Documents
from cybytepool.storage.index cimport open_tables, store_index
from cybytepool.storage.parts cimport open_cap, open_streams, open_terms
from cybytepool.storage.source cimport Source
from cybytepool.storage.store cimport Store

import numpy as np

from cybytepool import _pickling
from cybytepool._vocabulary import Vocabulary
from cybytepool.columns.layouts import Offsets
from cybytepool.storage import files


@cython.final
@cython.no_gc
cdef class InvertedIndex:
    """InvertedIndex(*, positions=True, max_bytes=None)\n--

    For each term, the documents it occurs in, how often and, with `positions`, where.

    Documents are numbered from 0 as they are added, and `terms` has the terms and their ids.
    `max_bytes` caps the memory in its pool's blocks. Terms are looked up as given, so split a
    query with split_words() to match text that the index split.

    >>> index = InvertedIndex()
    >>> index.add_many(["A rose is a rose", "Red rose"])
    >>> docs, frequencies = index.postings("rose")
    >>> docs.tolist(), frequencies.tolist()
    ([0, 1], [2, 1])
    """

    def __cinit__(self, *, positions: bool = True, max_bytes: int | None = None):
        self._index.has_positions = bool(positions)
        self._pool = ByteBlockPool(max_bytes=max_bytes)
        self._table = TermTable(self._pool)
        self._streams = ByteStreams(self._pool)
        self.terms = Vocabulary(self._table)
        self._index.terms = &self._table._terms
        self._index.streams = &self._streams._streams

    def __dealloc__(self):
        index_free(&self._index)

    cdef Index* acquire(self) except NULL:
        self._pool.acquire()
        return &self._index

    cdef const Index* acquire_shared(self) except NULL:
        self._pool.acquire_shared()
        return &self._index

    cdef void release(self) noexcept:
        self._pool.release()

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.bytes_used

    def __repr__(self) -> str:
        return (
            f"<InvertedIndex: {self.num_docs} documents, {len(self._table)} terms, "
            f"{self.bytes_used} bytes used>"
        )

    @property
    def num_docs(self) -> int:
        """The number of documents added."""
        self._pool._wait_turn()
        return self._index.num_docs

    @property
    def has_positions(self) -> bool:
        """Whether positions() can be called."""
        return self._index.has_positions

    @property
    def bytes_used(self) -> int:
        """The memory in terms, postings and the tables over them."""
        self._pool._wait_turn()
        return index_bytes_used(&self._index)

    @property
    def max_bytes(self) -> int | None:
        """The cap on the pool's blocks, or None. Raise it to go on after a PoolFullError."""
        return self._pool.max_bytes

    @max_bytes.setter
    def max_bytes(self, value: int | None) -> None:
        self._pool.max_bytes = value

    def add(self, document: str | Iterable[str | Buffer]) -> int:
        """Add a document, and return its number. Give its tokens, or a str for split_words()."""
        cdef Adder adder = Adder.__new__(Adder, self)
        adder.read_one(document)
        return adder.last_doc

    def add_many(self, documents: Iterable[str | Iterable[str | Buffer]]) -> None:
        """Add documents in order. If one is refused, those before it stay.

        Args:
            documents: A column of documents. Each is a str, which is split as by split_words(),
                or an iterable of tokens (str or bytes-like), which are used as they are.

        Returns:
            None. The new documents are numbered on from `num_docs`.

        Raises:
            TypeError: If a document or a token is missing or is of the wrong type.
            ValueError: If a token has more than MAX_TERM_LENGTH bytes, or a lone surrogate.
            PoolFullError: If the pool fills up. The first `error.written` documents are stored.

        >>> index = InvertedIndex()
        >>> index.add_many(["A rose is a rose", ["New York", "rose"]])
        >>> index.num_docs, list(index.terms)
        (2, [b'a', b'rose', b'is', b'New York'])
        """
        cdef Progress progress = None
        cdef Adder adder
        try:
            adder = Adder.__new__(Adder, self)
            progress = adder.progress
            adder.read_all(documents)
            progress.finish()
        except BaseException as error:
            note_progress(error, progress)
            if type(error) is not MemoryError:  # which a note could only raise again
                add_note(error, f"add_many stopped at the document at index {error.written}")
            raise

    def postings(self, term: str | Buffer) -> tuple[np.ndarray, np.ndarray]:
        """The documents that have a term, in order, and how often each has it.

        Both are int32 arrays, and are empty for an unknown term.
        """
        return read_term(self, term, False)

    def positions(self, term: str | Buffer) -> np.ndarray:
        """Where a term occurs in each of its documents, end to end, as an int32 array.

        Positions count tokens from 0. The frequencies from postings() say how many belong to each
        document. An index made with positions=False raises ValueError.

        >>> index = InvertedIndex()
        >>> index.add_many(["A rose is a rose", "Red rose"])
        >>> index.positions("rose").tolist(), index.postings("rose")[1].tolist()
        ([1, 4, 1], [2, 1])
        """
        if not self._index.has_positions:
            raise ValueError("this index was made with positions=False")
        return read_term(self, term, True)

    def doc_lengths(self) -> np.ndarray:
        """The number of tokens in each document, as an int32 array."""
        cdef int32_t* items
        cdef const Index* index = self.acquire_shared()
        try:
            lengths = new_array(index.num_docs, np.int32, &items)
            check_mapped(index.mapped, index.lengths, index.num_docs * sizeof(int32_t))
            if index.num_docs:
                memcpy(items, index.lengths, index.num_docs * sizeof(int32_t))
            return lengths
        finally:
            self.release()

    def doc_frequencies(self) -> np.ndarray:
        """The number of documents that have each term id, as an int32 array."""
        cdef int32_t* items
        cdef TermState state
        cdef int64_t term
        cdef const Index* index = self.acquire_shared()
        try:
            frequencies = new_array(index.terms.size, np.int32, &items)
            for term in range(index.terms.size):
                index_state(index, term, &state)
                items[term] = state.num_docs
            return frequencies
        finally:
            self.release()

    def count(self, documents: Iterable[str | Iterable[str | Buffer]]) -> scipy.sparse.csr_array:
        """Count the tokens of other documents under this vocabulary, adding nothing.

        Args:
            documents: A column of documents, as for add_many(). Unknown terms are ignored.

        Returns:
            A scipy.sparse.csr_array of int32, with a row for each of `documents` and a column for
            each term id.

        Raises:
            ImportError: If SciPy is not installed.
            TypeError: If a document or a token is missing or is of the wrong type.

        >>> index = InvertedIndex()
        >>> index.add_many(["A rose is a rose", "Red rose"])
        >>> index.count(["Red, red wine"]).toarray().tolist()
        [[0, 0, 0, 2]]
        """
        from scipy.sparse import csr_array

        cdef Counter counter = Counter.__new__(Counter, self)
        cdef Counts* counts = &counter.counts
        try:
            counter.read_all(documents)
        except Exception as error:
            add_note(error, f"count stopped at or after the document at index {counts.num_rows}")
            raise
        offsets = np.zeros(counts.num_rows + 1, offset_type(counts.size))
        offsets[1:] = adopt_array(<void**>&counts.ends, counts.num_rows, np.int64)
        terms = adopt_array(<void**>&counts.terms, counts.size, np.int32)
        numbers = adopt_array(<void**>&counts.counts, counts.size, np.int32)
        return csr_array((numbers, terms, offsets), shape=(counts.num_rows, len(self._table)))

    def to_csc(self) -> scipy.sparse.csc_array:
        """Copy out how often each document has each term, as a sparse matrix.

        Returns:
            A scipy.sparse.csc_array of int32, with a row for each document and a column for each
            term id.

        Raises:
            ImportError: If SciPy is not installed.

        >>> index = InvertedIndex()
        >>> index.add_many(["A rose is a rose", "Red rose"])
        >>> index.to_csc().toarray().tolist()
        [[2, 2, 1, 0], [0, 1, 0, 1]]
        """
        from scipy.sparse import csc_array

        cdef int64_t* offset_items
        cdef int32_t* doc_items
        cdef int32_t* count_items
        cdef const Index* index = self.acquire_shared()
        try:
            num_docs = index.num_docs
            offsets = new_array(index.terms.size + 1, np.int64, &offset_items)
            docs = new_array(index.num_postings, np.int32, &doc_items)
            counts = new_array(index.num_postings, np.int32, &count_items)
            with nogil:
                read_matrix(index, offset_items, doc_items, count_items)
        finally:
            self.release()
        offsets = offsets.astype(offset_type(len(docs)), copy=False)
        return csc_array((counts, docs, offsets), shape=(num_docs, len(offsets) - 1))

    def merge(self, other: InvertedIndex) -> None:
        """Add the documents of `other` after this index's own.

        Args:
            other: An InvertedIndex, which is left as it is. Its document i becomes document
                num_docs + i here, and its terms may have other ids here.

        Returns:
            None.

        Raises:
            TypeError: If `other` is not an InvertedIndex.
            ValueError: If only one of the two has positions.
            PoolFullError: If the pool fills up. Nothing is merged.

        >>> index, other = InvertedIndex(), InvertedIndex()
        >>> index.add_many(["red rose"])
        >>> other.add_many(["white lily", "white rose"])
        >>> index.merge(other)
        >>> index.postings("rose")[0].tolist()
        [0, 2]
        """
        if not isinstance(other, InvertedIndex):
            raise TypeError(f"other must be an InvertedIndex, not {other!r:.40}")
        if other.has_positions != self.has_positions:
            raise ValueError("cannot merge an index that has positions with one that has none")
        num_docs, arrays = snapshot(other)
        append_snapshot(self, num_docs, Offsets(*arrays[:2], False), Offsets(*arrays[2:], False))

    def compact(self) -> None:
        """Lay each term's postings out in one piece, and free the spare room. Adding can go on.

        Returns:
            None.

        Raises:
            MemoryError: If there is no room for the copy that is made first.

        >>> index = InvertedIndex()
        >>> index.add_many(["A rose is a rose", "Red rose"])
        >>> before = index.bytes_used
        >>> index.compact()
        >>> index.bytes_used < before, index.postings("rose")[0].tolist()
        (True, [0, 1])
        """
        compact_both(self._table, self._streams)

    def save(self, path: str | os.PathLike) -> None:
        """Write the index to a file, for load().

        Args:
            path: A str or a path-like object. A file that is already there is replaced.

        Returns:
            None.

        Raises:
            OSError: If the file cannot be written. The path gets all of it or stays as it was.

        >>> import os, tempfile
        >>> index = InvertedIndex()
        >>> index.add_many(["A rose is a rose", "Red rose"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = os.path.join(folder, "index.cbp")
        ...     index.save(path)
        ...     load(path).postings("rose")[0].tolist()
        [0, 1]
        """
        files.save(self, path)

    def __reduce_ex__(self, protocol: int) -> tuple:
        return _pickling.reduce(self, protocol)

    def _store(self, Store store not None) -> None:
        cdef const Index* index = self.acquire_shared()
        try:
            store_index(store, index)
        finally:
            self.release()

    @staticmethod
    def _open(Source source not None) -> InvertedIndex:
        cdef InvertedIndex opened = InvertedIndex()
        cdef Index* index = &opened._index
        open_cap(source, index.streams.pool)
        index.has_positions = source.number(0, 1)
        cdef int64_t num_docs = source.number(0, MAX_COUNT)
        opened._table._runs, opened._table._file = open_terms(source, index.terms)
        opened._streams._runs = open_streams(source, index.streams)
        opened._streams._file = open_tables(source, index, num_docs)
        return opened


@cython.final
@cython.internal
cdef class Adder(DocumentReader):
    cdef InvertedIndex owner
    cdef int64_t last_doc

    def __cinit__(self, InvertedIndex owner not None):
        self.owner = owner

    cdef int use(self, const Documents* documents, bint is_small) except -1:
        cdef int64_t written = 0
        cdef Index* index = self.owner.acquire()
        try:
            if is_small:
                index_add_documents(index, documents, &written)
            else:
                with nogil:
                    index_add_documents(index, documents, &written)
            self.last_doc = index.num_docs - 1
        finally:
            self.progress.written += written
            self.owner.release()
        return 0


@cython.final
@cython.internal
cdef class Counter(DocumentReader):
    cdef InvertedIndex owner
    cdef Counts counts

    def __cinit__(self, InvertedIndex owner not None):
        self.owner = owner

    def __dealloc__(self):
        counts_free(&self.counts)

    cdef int use(self, const Documents* documents, bint is_small) except -1:
        cdef const Index* index = self.owner.acquire_shared()
        try:
            if is_small:
                return count_documents(index.terms, documents, &self.counts)
            with nogil:
                return count_documents(index.terms, documents, &self.counts)
        finally:
            self.owner.release()


cdef object offset_type(int64_t size):
    """SciPy would widen a matrix's other indices to match offsets that are wider than need be."""
    return np.int32 if size <= MAX_COUNT else np.int64


cdef object read_term(InvertedIndex owner, object term, bint want_positions):
    cdef int32_t* doc_items
    cdef int32_t* frequency_items
    cdef int32_t* position_items
    cdef Postings postings
    cdef int64_t total
    cdef Span span
    term = as_string(term, EITHER, &span)
    cdef const Index* index = owner.acquire_shared()
    try:
        postings_open(index, terms_find(index.terms, span.data, span.size), &postings)
        docs = new_array(postings.num_docs, np.int32, &doc_items)
        frequencies = new_array(postings.num_docs, np.int32, &frequency_items)
        if postings.num_docs < 16 * MANY_ITEMS:
            total = read_postings(postings, doc_items, frequency_items)
        else:
            with nogil:
                total = read_postings(postings, doc_items, frequency_items)
        if not want_positions:
            return docs, frequencies
        positions = new_array(total, np.int32, &position_items)
        if total < 16 * MANY_ITEMS:
            read_positions(postings, position_items)
        else:
            with nogil:
                read_positions(postings, position_items)
        return positions
    finally:
        owner.release()


cdef tuple snapshot(InvertedIndex owner):
    """The number of documents, and the exports of the terms and the streams."""
    cdef const Index* index = owner.acquire_shared()
    try:
        offsets, data = export_bytes(index.streams, NULL, 0)
        terms = export_terms(index.terms, 0, index.terms.size)
        num_docs = index.num_docs
    finally:
        owner.release()
    return num_docs, (*terms, offsets, data)


cdef int append_snapshot(
    InvertedIndex owner, int64_t num_docs, object term_layout, object stream_layout
) except -1:
    cdef Chunk terms = new_chunk(term_layout, EITHER, None)
    cdef Chunk streams = new_chunk(stream_layout, EITHER, None)
    cdef Index* index = owner.acquire()
    try:
        with nogil:
            return append_index(index, num_docs, terms.records, streams.records)
    finally:
        owner.release()
