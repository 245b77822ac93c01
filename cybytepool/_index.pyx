"""InvertedIndex, from Python and from cimport."""

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from cybytepool.columns.batch cimport Progress, read_integers, run_batch
from cybytepool.columns.column cimport Column
from cybytepool.columns.typed cimport TERM, Type
from cybytepool.index.documents cimport DocumentReader
from cybytepool.index.indexing cimport add_documents, merge_index
from cybytepool.index.matrices cimport Counts, count_documents, counts_free, read_matrix
from cybytepool.index.store cimport MAX_COUNT, IndexStore, TermState, docs_stream, state_of
from cybytepool.index.tokens cimport Documents, token_lists, utf8_texts
from cybytepool.inputs.cells cimport Item
from cybytepool.inputs.integers cimport ANY, LOAD_STEP, Integers, integers_of, load_integers
from cybytepool.inputs.strings cimport forget_ids, strings_of
from cybytepool.keyed.store cimport acquire_store, attempt, lock_store, locked, open_store
from cybytepool.pool.shared cimport must_retry, unlock
from cybytepool.runtime.arrays cimport INT32, INT64, adopt_array, new_array
from cybytepool.runtime.errors cimport index_error, value_error
from cybytepool.runtime.machine cimport load_whole
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step, run_native
from cybytepool.storage.sections cimport Source
from cybytepool.streams.pages cimport refuse_streams
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport csr, int64s

import numpy as np

from cybytepool._tables import Vocabulary
from cybytepool.columns.forms import READ_ID
from cybytepool.runtime.arguments import shown
from cybytepool.storage.classes import opens

cdef Type DOC = Type(READ_ID, "doc", "docs")


@cython.no_gc_clear
cdef class InvertedIndex(Structure):
    """InvertedIndex(*, positions=True, max_bytes=None)\n--

    For each term, the documents it occurs in, how often and, with `positions`, where.

    Documents are numbered from 0. Terms are looked up as given: split a query with split_words().

    >>> index = InvertedIndex()
    >>> index.add_many(["A rose is a rose", ["New York", "rose"]])
    >>> docs, frequencies = index.postings("rose")
    >>> docs.tolist(), frequencies.tolist(), index.positions("rose").tolist()
    ([0, 1], [2, 1], [1, 4, 1])
    >>> list(index.terms)
    [b'a', b'rose', b'is', b'New York']
    """

    def __cinit__(self, *, positions: bool = True, max_bytes: int | None = None):
        self._store = IndexStore(positions)
        self.terms = Vocabulary(self._store)
        if max_bytes is not None:
            self.max_bytes = max_bytes

    cdef Index* acquire(self) except NULL:
        acquire_store(<IndexStore>self._store, True)
        return &(<IndexStore>self._store).view

    cdef const Index* acquire_shared(self) except NULL:
        acquire_store(<IndexStore>self._store, False)
        return &(<IndexStore>self._store).view

    def __repr__(self) -> str:
        return (
            f"<InvertedIndex: {self.num_docs} documents, {len(self.terms)} terms, "
            f"{self.bytes_used} bytes used>"
        )

    @property
    def num_docs(self) -> int:
        """The number of documents added."""
        (<IndexStore>self._store).shared.wait_for_writer()
        return (<IndexStore>self._store).view.num_docs

    @property
    def num_tokens(self) -> int:
        """The number of tokens in all documents together."""
        lock_store(<IndexStore>self._store, False)
        cdef int64_t count = load_whole(&(<IndexStore>self._store).num_tokens)
        unlock((<IndexStore>self._store).shared)
        return count

    @property
    def has_positions(self) -> bool:
        """Whether positions() can be called."""
        return (<IndexStore>self._store).view.has_positions

    @property
    def max_bytes(self) -> int | None:
        """The cap on the pool's blocks, or None. Raise it to go on after a PoolFullError."""
        return (<IndexStore>self._store).shared.cap()

    @max_bytes.setter
    def max_bytes(self, value: int | None) -> None:
        (<IndexStore>self._store).shared.set_cap(value)

    def add(self, document: str | Iterable[str | Buffer]) -> int:
        """Add a document, and return its number. Give its tokens, or a str for split_words()."""
        cdef Adder adder = Adder.__new__(Adder, self._store, Progress())
        adder.read_one(document)
        return adder.last_doc

    def add_many(self, documents: Iterable[str | Iterable[str | Buffer]]) -> None:
        """add() each of a column of documents. If one is refused, those before it stay."""
        try:
            run_batch(add_column, self._store, (documents,))
        except BaseException as error:
            if type(error) is not MemoryError:  # which a note could only raise again
                add_note(error, f"add_many stopped at the document at index {error.written}")
            raise

    def postings(self, term: str | Buffer) -> tuple[np.ndarray, np.ndarray]:
        """The documents that have a term, in order, and how often each has it, as int32 arrays."""
        return read_term(self, term, False)

    def positions(self, term: str | Buffer) -> np.ndarray:
        """Where a term occurs in each of its documents, end to end, as an int32 array."""
        if not self.has_positions:
            raise ValueError("this index was made with positions=False")
        return read_term(self, term, True)

    def doc_lengths(self, docs: ArrayLike | None = None) -> np.ndarray:
        """The number of tokens in each document, or in each of `docs`, as an int32 array."""
        cdef IndexStore store = self._store
        cdef Column chosen = read_integers(DOC, docs)
        cdef int32_t* out
        lock_store(store, False)
        try:
            lengths = new_array(store.view.num_docs if chosen is None else chosen.size, INT32, &out)
            if chosen is not None:
                run_native(8 * chosen.size, take_lengths, &store.view, &chosen.input.numbers, out)
            elif store.view.num_docs:
                memcpy(out, store.lengths, store.view.num_docs * sizeof(int32_t))
            return lengths
        finally:
            unlock(store.shared)

    def doc_frequencies(self) -> np.ndarray:
        """The number of documents that have each term id, as an int32 array."""
        cdef int32_t* items
        cdef int64_t term
        cdef IndexStore store = self._store
        lock_store(store, False)
        try:
            frequencies = new_array(store.view.terms.size, INT32, &items)
            for term in range(store.view.terms.size):
                items[term] = state_of(store, term).num_docs
            return frequencies
        finally:
            unlock(store.shared)

    def count(self, documents: Iterable[str | Iterable[str | Buffer]]) -> scipy.sparse.csr_array:
        """A sparse matrix of other documents by term ids. Unknown terms are ignored, not added.

        >>> index = InvertedIndex()
        >>> index.add_many(["A rose is a rose", "Red rose"])
        >>> index.count(["Red, red wine"]).toarray().tolist()
        [[0, 0, 0, 2]]
        """
        from scipy.sparse import csr_array

        cdef Counter counter = Counter.__new__(Counter, self._store, Progress())
        cdef Counts* counts = &counter.counts
        try:
            counter.read_all(documents)
        except Exception as error:
            add_note(error, f"count stopped at or after the document at index {counts.num_rows}")
            raise
        offsets = np.zeros(counts.num_rows + 1, offset_type(counts.size))
        offsets[1:] = adopt_array(<void**>&counts.ends, counts.num_rows, INT64)
        terms = adopt_array(<void**>&counts.terms, counts.size, INT32)
        numbers = adopt_array(<void**>&counts.counts, counts.size, INT32)
        num_terms = counter.store.size()
        counter.check_not_cleared()
        return csr_array((numbers, terms, offsets), shape=(counts.num_rows, num_terms))

    def to_csc(self) -> scipy.sparse.csc_array:
        """A sparse matrix of the index's documents by term ids, with int32 counts."""
        from scipy.sparse import csc_array

        cdef IndexStore store = self._store
        counts, docs, offsets, num_docs = locked(store, False, lambda: read_matrix(store))
        offsets = offsets.astype(offset_type(len(docs)), copy=False)
        return csc_array((counts, docs, offsets), shape=(num_docs, len(offsets) - 1))

    def merge(self, other: InvertedIndex) -> None:
        """Add the documents of `other` after this index's own: all of them, or none."""
        if not isinstance(other, InvertedIndex):
            raise TypeError(f"other must be an InvertedIndex, not {shown(other, True)}")
        if other.has_positions != self.has_positions:
            raise ValueError("cannot merge an index that has positions with one that has none")
        cdef IndexStore store = self._store, source = (<InvertedIndex>other)._store
        locked(store, True, lambda: merge_index(store, source), source)


@opens("InvertedIndex")
def _open(Source source not None) -> InvertedIndex:
    cdef InvertedIndex opened = InvertedIndex()
    open_store(opened._store, source)
    return opened


@cython.final
@cython.internal
cdef class Adder(DocumentReader):
    cdef int64_t last_doc

    cdef int use(self, const Documents* documents, int64_t work) except -1:
        cdef int64_t written = 0
        cdef int64_t before = self.progress.written
        while attempt(self.store, True):
            try:
                run_native(work, add_documents, &self.store.view, documents, &written)
                self.last_doc = self.store.view.num_docs - 1
                return 0
            finally:
                self.progress.written = before + written
                if must_retry(self.store.shared):
                    forget_ids(&documents.strings)
                    continue


@cython.final
@cython.internal
cdef class Counter(DocumentReader):
    cdef Counts counts
    cdef uint64_t num_removals

    def __cinit__(self):
        self.num_removals = self.store.num_removals

    def __dealloc__(self):
        counts_free(&self.counts)

    cdef int check_not_cleared(self) except -1:
        if self.store.num_removals != self.num_removals:
            raise RuntimeError("clear() was called during count()")

    cdef int use(self, const Documents* documents, int64_t work) except -1:
        cdef Counts* counts = &self.counts
        cdef Counts before = self.counts
        while attempt(self.store, False):
            try:
                return run_native(work, count_documents, self.store.view.terms, documents, counts)
            finally:
                if must_retry(self.store.shared):
                    counts.num_rows, counts.size = before.num_rows, before.size
                    forget_ids(&documents.strings)
                    continue


cdef object add_column(object store, tuple arguments, Progress progress):
    (<Adder>Adder.__new__(Adder, store, progress)).read_all(arguments[0])


cdef int add_note(object error, str note) except -1:
    """error.add_note(), which a frozen exception would refuse."""
    vars(error).setdefault("__notes__", []).append(note)


cdef object offset_type(int64_t size):
    """SciPy would widen a matrix's other indices to match offsets that are wider than need be."""
    return np.int32 if size <= MAX_COUNT else np.int64


cdef int take_lengths(const Index* index, const Integers* docs, int32_t* out) except -1 nogil:
    cdef Steps step = in_steps(0, docs.size, LOAD_STEP)
    cdef const char* signed_text = "docs[%lld] is %lld; there are %lld documents"
    cdef const char* unsigned_text = "docs[%lld] is %llu; there are %lld documents"
    cdef uint64_t[LOAD_STEP] loaded
    cdef int64_t i
    while next_step(&step):
        load_integers(docs, ANY, step.start, step.count, loaded)
        for i in range(step.count):
            if loaded[i] >= <uint64_t>index.num_docs:
                text = signed_text if docs.is_signed else unsigned_text
                index_error(text, step.start + i, loaded[i], index.num_docs)
            out[step.start + i] = (<IndexStore>index.owner).lengths[loaded[i]]


# One term's postings

cdef int64_t read_postings(Postings postings, int32_t* docs, int32_t* frequencies) except -1 nogil:
    """Fill in its `num_docs` documents, and return the sum of its frequencies."""
    cdef int64_t total = 0
    cdef int64_t i = -1
    while next_index(&i, postings.num_docs):
        if not postings_next(&postings):
            refuse_postings(&postings)
        docs[i] = <int32_t>postings.doc
        frequencies[i] = <int32_t>postings.frequency
        total += postings.frequency
    return total


cdef int read_positions(Postings postings, int64_t total, int32_t* positions) except -1 nogil:
    cdef int64_t i = -1
    while next_index(&i, total):
        while postings.unread == 0 and postings_next(&postings):
            pass
        positions[i] = <int32_t>postings_next_position(&postings)


cdef object read_term(InvertedIndex owner, object term, bint want_positions):
    cdef IndexStore store = owner._store
    cdef int32_t* doc_items
    cdef int32_t* frequency_items
    cdef int32_t* position_items
    cdef Postings postings
    cdef int64_t id, total
    cdef Item item
    term = TERM.take(term, &item, True)
    while attempt(store, False):
        try:
            id = -1 if term is None else store.keys.find(item.cell)
            postings_open(&store.view, id, &postings)
            docs = new_array(postings.num_docs, INT32, &doc_items)
            frequencies = new_array(postings.num_docs, INT32, &frequency_items)
            total = run_native(4 * len(docs), read_postings, postings, doc_items, frequency_items)
            if not want_positions:
                return docs, frequencies
            positions = new_array(total, INT32, &position_items)
            run_native(4 * total, read_positions, postings, total, position_items)
            return positions
        finally:
            if must_retry(store.shared):
                continue


# From cimport. These keep the private modules out of the ABI.

cdef int index_add_texts(Index* index, Records texts, int64_t* written) except -1 nogil:
    cdef Documents documents = utf8_texts(strings_of(texts))
    written[0] = 0
    return add_documents(index, &documents, written)


cdef int64_t index_add_text(Index* index, const uint8_t* text, int64_t size) except -1 nogil:
    cdef int64_t[2] offsets = [0, size]
    cdef int64_t written
    if size < 0:
        value_error("size is %lld; it cannot be negative", size)
    index_add_texts(index, csr(offsets, text, 1), &written)
    return index.num_docs - 1


cdef int64_t index_add_tokens(Index* index, Records tokens) except -1 nogil:
    cdef int64_t[2] bounds = [0, tokens.size]
    cdef Documents document = token_lists(strings_of(tokens), integers_of(int64s(bounds, 2)))
    cdef int64_t written = 0
    add_documents(index, &document, &written)
    return index.num_docs - 1


cdef int64_t index_doc_length(const Index* index, int64_t doc) except -1 nogil:
    if <uint64_t>doc >= <uint64_t>index.num_docs:
        index_error("there is no document %lld: there are %lld", doc, index.num_docs)
    return <uint32_t>(<IndexStore>index.owner).lengths[doc]


cdef int postings_open(const Index* index, int64_t term, Postings* postings) except -1 nogil:
    if not -1 <= term < index.terms.size:
        index_error("there is no term %lld: there are %lld terms", term, index.terms.size)
    memset(postings, 0, sizeof(Postings))
    postings.doc = -1
    postings.streams = index.streams
    postings.has_positions = index.has_positions
    if term < 0:
        return 0
    cdef TermState state = state_of(<IndexStore>index.owner, term)
    cdef int64_t stream = docs_stream(<IndexStore>index.owner, term)
    postings.num_docs, postings.end = state.num_docs, state.next_doc
    open_stream(index.streams, stream, &postings.docs)
    return open_stream(index.streams, stream + 1, &postings.positions) if index.has_positions else 0


cdef int refuse_postings(const Postings* postings) except -1 nogil:
    return refuse_streams(postings.streams, "a term's postings are too few, or out of range")
