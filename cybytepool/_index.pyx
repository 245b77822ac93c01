"""InvertedIndex."""

cimport cython
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport int32_t, int64_t, uint8_t

from cybytepool._args cimport (
    MANY_ITEMS, add_note, as_bytes, as_ints, new_array, note_written, pair,
)
from cybytepool._pool cimport ByteBlockPool
from cybytepool._streams cimport ByteStreams
from cybytepool._strings cimport Column, as_column, as_term, is_column, unwrap
from cybytepool._terms cimport TermTable, export_terms
from cybytepool.core cimport postings as core
from cybytepool.core.arrays cimport OFFSET, Records
from cybytepool.core.export cimport streams_export
from cybytepool.core.memory cimport deallocate, with_capacity
from cybytepool.core.pacing cimport OBJECT_WORK, Pacer, new_pacer, pace, pace_with_gil
from cybytepool.core.packed cimport Packed, packed_free, packed_records
from cybytepool.core.pool cimport Span, pool_bytes_used
from cybytepool.core.postings cimport Postings, TermState, Workspace
from cybytepool.core.streams cimport streams_bytes_used, streams_num_bytes
from cybytepool.core.terms cimport terms_bytes_used, terms_find
from cybytepool.core.words cimport Text, split_text

import copy
from collections.abc import Mapping

import numpy as np

from cybytepool import _pickling


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    # Characters and tokens added for each release of the GIL. That is some 40 ms of
    # work, against up to 5 ms to take the GIL back from a busy thread.
    BATCH_WORK = 1 << 22

cdef struct Document:
    Text text       # if its `data` is not NULL; otherwise
    Records tokens


@cython.final
@cython.internal
cdef class Batch:
    """Documents made ready to be added without the GIL."""

    cdef Document* documents
    cdef int64_t size
    cdef int64_t capacity
    cdef int64_t work
    cdef list owners
    cdef int64_t num_added  # over the life of this object
    cdef Packed words
    cdef Workspace workspace

    def __cinit__(self):
        self.owners = []

    def __dealloc__(self):
        deallocate(self.documents)
        core.workspace_free(&self.workspace)
        packed_free(&self.words)

    cdef int append(self, object document) except -1:
        cdef Document ready
        if not isinstance(document, (str, list)):
            document = unwrap(document)
        if isinstance(document, str):
            if not PyUnicode_IS_ASCII(document):
                document = str.lower(document)
            ready.text = Text(
                PyUnicode_DATA(document), PyUnicode_GET_LENGTH(document), PyUnicode_KIND(document)
            )
            self.work += ready.text.length + 16
        elif not is_series(document):
            raise TypeError(
                f"a document must be a str or an iterable of tokens, not {document!r:.40}"
            )
        else:
            document = as_column(document)
            ready.text.data = NULL
            ready.tokens = (<Column>document).records
            self.work += 8 * ready.tokens.offsets.size + 64
        self.documents = <Document*>with_capacity(
            self.documents, &self.capacity, self.size + 1, sizeof(Document)
        )
        self.owners.append(document)
        self.documents[self.size] = ready
        self.size += 1
        return 0

    cdef int add_all(self, Postings* postings, int64_t count) except -1 nogil:
        cdef Pacer pacer = new_pacer()
        cdef Document* document
        cdef int64_t i
        for i in range(count):
            document = &self.documents[i]
            if document.text.data != NULL:
                split_text(&self.words, document.text)
                document.tokens = packed_records(&self.words)
            pace(&pacer, 8 * document.tokens.offsets.size)
            core.add_document(postings, document.tokens, &self.workspace)
            self.num_added += 1
        return 0

    cdef int64_t flush(self, InvertedIndex index) except -1:
        """Add the documents, and return how many the index then has."""
        cdef int64_t count = self.size
        # A lone document is often one of many, each of which would wait for the GIL.
        cdef bint is_small = self.work < (8 * MANY_ITEMS if count > 1 else BATCH_WORK >> 1)
        self.size = self.work = 0
        cdef Postings* postings = index.acquire()
        try:
            if is_small:
                self.add_all(postings, count)
            else:
                with nogil:
                    self.add_all(postings, count)
            return postings.num_docs
        finally:
            index.release()
            self.owners.clear()


cdef bint is_series(object items) except -1:
    """Whether iterating gives what `items` holds: not its bytes, its keys or its columns."""
    if type(items) is list:
        return True
    if isinstance(items, Mapping) or not is_column(items):
        return False
    return hasattr(items, "__iter__") or hasattr(items, "__getitem__")


@cython.final
@cython.no_gc
cdef class Vocabulary:
    """An index's terms: a TermTable that can only be read."""

    cdef TermTable table

    def __cinit__(self, TermTable table not None):
        self.table = table

    def __repr__(self) -> str:
        return f"<Vocabulary: {len(self)} terms>"

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, term: str | Buffer) -> bool:
        return term in self.table

    def __getitem__(self, id: int) -> bytes:
        return self.table[id]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple:
        return Vocabulary, (copy.copy(self.table),)  # the index's own must not get out

    def find(self, term: str | Buffer) -> int:
        return self.table.find(term)

    def find_many(self, terms: Iterable[str | Buffer]) -> np.ndarray:
        return self.table.find_many(terms)

    def sorted_ids(self) -> np.ndarray:
        return self.table.sorted_ids()

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        return self.table.export()


@cython.final
@cython.no_gc
cdef class InvertedIndex:
    """InvertedIndex(*, positions=True, max_bytes=None)\n--

    For each term, the documents it occurs in, how often and, with `positions`, where.
    """

    cdef ByteBlockPool pool
    cdef TermTable table
    cdef ByteStreams streams
    cdef Postings native
    cdef readonly Vocabulary terms
    cdef object __weakref__

    def __cinit__(self, *, positions: bool = True, max_bytes: int | None = None):
        self.native.has_positions = bool(positions)
        self.pool = ByteBlockPool(max_bytes=max_bytes)
        self.table = TermTable(self.pool)
        self.streams = ByteStreams(self.pool)
        self.terms = Vocabulary(self.table)
        self.native.terms = &self.table._terms
        self.native.streams = &self.streams._streams

    def __dealloc__(self):
        deallocate(self.native.states)

    cdef Postings* acquire(self) except NULL:
        self.pool.acquire()
        return &self.native

    cdef const Postings* acquire_shared(self) except NULL:
        self.pool.acquire_shared()
        return &self.native

    cdef void release(self) noexcept:
        self.pool._leave()

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.bytes_used

    def __repr__(self) -> str:
        return (
            f"<InvertedIndex: {self.num_docs} documents, {len(self.table)} terms, "
            f"{self.bytes_used} bytes used>"
        )

    @property
    def num_docs(self) -> int:
        cdef int64_t count = self.acquire_shared().num_docs
        self.release()
        return count

    @property
    def has_positions(self) -> bool:
        return self.native.has_positions

    @property
    def bytes_used(self) -> int:
        """The memory in terms, postings and the tables over them."""
        cdef const Postings* postings = self.acquire_shared()
        try:
            own = streams_bytes_used(postings.streams) + postings.capacity * sizeof(TermState)
            return own + terms_bytes_used(postings.terms) + pool_bytes_used(&self.pool._pool)
        finally:
            self.release()

    @property
    def max_bytes(self) -> int | None:
        """The cap on the pool's blocks, or None. Raise it to go on after a PoolFullError."""
        return self.pool.max_bytes

    @max_bytes.setter
    def max_bytes(self, value: int | None) -> None:
        self.pool.max_bytes = value

    def add(self, document: str | Iterable[str | Buffer]) -> int:
        r"""Add a document, and return its number.

        Give its tokens, or a str to split as re.findall(r"\w+", document.lower()) does.
        """
        cdef Batch batch = Batch()
        batch.append(document)
        return batch.flush(self) - 1

    def add_many(self, documents: Iterable[str | Iterable[str | Buffer]]) -> None:
        """add() for each document. If one is refused, those before it stay."""
        cdef Batch batch = Batch()
        try:
            if not is_series(documents):
                kind = type(documents).__name__
                raise TypeError(f"expected a column or iterable of documents, not one {kind}")
            add_documents(self, batch, documents)
        except BaseException as error:
            note_written(error, batch.num_added)
            if isinstance(error, Exception):
                add_note(error, f"add_many stopped at the document at index {batch.num_added}")
            raise

    def postings(self, term: str | Buffer) -> tuple[np.ndarray, np.ndarray]:
        """The documents that have a term, in order, and how often each has it."""
        return read_term(self, term, False)

    def positions(self, term: str | Buffer) -> np.ndarray:
        """Where a term occurs in each of its documents, end to end: split by frequencies."""
        if not self.native.has_positions:
            raise ValueError("this index was made with positions=False")
        return read_term(self, term, True)

    def to_csc(self) -> scipy.sparse.csc_array:
        """The counts, with a row for each document and a column for each term id."""
        from scipy.sparse import csc_array

        cdef int64_t* offset_items
        cdef int32_t* doc_items
        cdef int32_t* count_items
        cdef const Postings* postings = self.acquire_shared()
        try:
            num_docs = postings.num_docs
            offsets = new_array(postings.terms.size + 1, np.int64, &offset_items)
            docs = new_array(postings.num_postings, np.int32, &doc_items)
            counts = new_array(postings.num_postings, np.int32, &count_items)
            with nogil:
                core.read_matrix(postings, offset_items, doc_items, count_items)
        finally:
            self.release()
        if len(docs) <= core.MAX_COUNT:  # or SciPy would widen `docs` to match
            offsets = offsets.astype(np.int32)
        return csc_array((counts, docs, offsets), shape=(num_docs, len(offsets) - 1))

    def merge(self, other: InvertedIndex) -> None:
        """Add the documents of `other` after this index's own. `other` is left as it is."""
        if not isinstance(other, InvertedIndex):
            raise TypeError(f"other must be an InvertedIndex, not {other!r:.40}")
        if other.has_positions != self.has_positions:
            raise ValueError("cannot merge an index that has positions with one that has none")
        num_docs, arrays = snapshot(other)
        append_snapshot(self, num_docs, arrays)

    def __reduce_ex__(self, protocol: int) -> tuple:
        num_docs, arrays = snapshot(self)
        cap = self.max_bytes
        fields = (-1 if cap is None else cap, int(self.native.has_positions), num_docs)
        return _pickling.reduce(InvertedIndex, protocol, fields, arrays)

    @staticmethod
    def _restore(fields: tuple[int, ...], buffers: tuple[Buffer, ...]) -> InvertedIndex:
        max_bytes, positions, num_docs = fields
        term_offsets, terms, stream_offsets, streams = buffers
        index = InvertedIndex(positions=positions)
        append_snapshot(index, num_docs, (
            _pickling.offsets_of(term_offsets, terms), terms,
            _pickling.offsets_of(stream_offsets, streams), streams,
        ))
        index.max_bytes = None if max_bytes == -1 else max_bytes
        return index


cdef int add_documents(InvertedIndex index, Batch batch, object documents) except -1:
    # Reading ahead in an iterator would lose the documents after a refused one.
    cdef bint read_ahead = isinstance(documents, (list, tuple)) or hasattr(documents, "__array__")
    cdef Pacer pacer = new_pacer()
    try:
        for document in documents:
            batch.append(document)
            pace_with_gil(&pacer, OBJECT_WORK if read_ahead else OBJECT_WORK + batch.work)
            if batch.work >= BATCH_WORK or not read_ahead:
                batch.flush(index)
    finally:
        if batch.size:
            batch.flush(index)
    return 0


cdef object read_term(InvertedIndex index, object term, bint want_positions):
    cdef int32_t* doc_items
    cdef int32_t* frequency_items
    cdef int32_t* position_items
    cdef int64_t id, count
    cdef int64_t total = 0
    cdef Span span
    term = as_term(term, &span)
    cdef const Postings* postings = index.acquire_shared()
    try:
        id = terms_find(postings.terms, span.data, span.size)
        count = postings.states[id].num_docs if id >= 0 else 0
        docs = new_array(count, np.int32, &doc_items)
        frequencies = new_array(count, np.int32, &frequency_items)
        if count:
            total = core.read_postings(postings, id, doc_items, frequency_items)
        if not want_positions:
            return pair(docs, frequencies)
        positions = new_array(total, np.int32, &position_items)
        if count:
            core.read_positions(postings, id, frequency_items, position_items)
        return positions
    finally:
        index.release()


cdef tuple snapshot(InvertedIndex index):
    """The number of documents, and the exports of the terms and the streams."""
    cdef int64_t* offset_items
    cdef uint8_t* data_items
    cdef const Postings* postings = index.acquire_shared()
    try:
        offsets = new_array(postings.streams.size + 1, np.int64, &offset_items)
        data = new_array(streams_num_bytes(postings.streams), np.uint8, &data_items)
        with nogil:
            streams_export(postings.streams, offset_items, data_items)
        terms = export_terms(postings.terms)
        num_docs = postings.num_docs
    finally:
        index.release()
    return num_docs, (*terms, offsets, data)


cdef int append_snapshot(InvertedIndex index, int64_t num_docs, tuple arrays) except -1:
    cdef Records terms, streams
    _owners = (
        as_ints(arrays[0], OFFSET, &terms.offsets), as_bytes(arrays[1], &terms.data),
        as_ints(arrays[2], OFFSET, &streams.offsets), as_bytes(arrays[3], &streams.data),
    )
    cdef Postings* postings = index.acquire()
    try:
        with nogil:
            return core.append_index(postings, num_docs, terms, streams)
    finally:
        index.release()
