"""The tables that an index keeps beside its terms and streams."""

cimport cython
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy, memset

from cybytepool.keys.terms cimport TermKeys
from cybytepool.pool.shared cimport SharedPool
from cybytepool.runtime.errors cimport overflow_error
from cybytepool.runtime.memory cimport allocate_zeros, deallocate, grow_array
from cybytepool.runtime.pacing cimport next_index
from cybytepool.runtime.system cimport atomic_replace
from cybytepool.storage.runs cimport runs_get
from cybytepool.storage.sections cimport Sink, Source, Target, sink_write
from cybytepool.structs cimport streams_num_bytes


cdef enum:
    MAX_INDEX_TERMS = 0x40000000


@cython.no_gc_clear
cdef class IndexStore(KeyedStore):
    def __cinit__(self, bint has_positions):
        cdef SharedPool shared = SharedPool()
        cdef TermKeys terms = TermKeys(shared.blocks)
        self.begin("InvertedIndex", shared, True, terms, True)
        self.view = Index(&terms.view, &self.streams, 0, has_positions, <void*>self)

    def __dealloc__(self):
        free_tables(self)

    cdef int64_t bytes_used(self) noexcept:
        cdef int64_t lengths = self.view.num_docs * sizeof(int32_t) if self.lengths_capacity else 0
        return KeyedStore.bytes_used(self) + self.states_capacity * sizeof(TermState) + lengths

    cdef int clear(self) except -1:
        KeyedStore.clear(self)
        free_tables(self)
        self.file = None

    cdef int write_settings(self, Target target) except -1:
        KeyedStore.write_settings(self, target)
        target.numbers += [<int>self.view.has_positions, self.view.num_docs]

    cdef int write_to(self, Target target) except -1:
        KeyedStore.write_to(self, target)
        target.numbers[-2:] = 0, 0  # the counts of vints, which would depend on its history
        if target.is_file:
            target.numbers.append(self.num_postings)
            store_states(self, target, False)
            store_states(self, target, True)
            target.add(self.lengths, self.view.num_docs * sizeof(int32_t))

    cdef int open_settings(self, Source source) except -1:
        KeyedStore.open_settings(self, source)
        self.view.has_positions = source.number(0, 1)
        self.view.num_docs = source.number(0, MAX_COUNT)

    cdef int open(self, Source source) except -1:
        """A mapped file's tables are used. Otherwise check() works them out from the postings."""
        KeyedStore.open(self, source)
        cdef int64_t num_terms = self.view.terms.size
        if self.streams.size != num_terms << self.view.has_positions:
            raise ValueError(f"there are {num_terms} terms and {self.streams.size} streams")
        if not source.is_file:
            return 0
        num_postings = source.number(0, streams_num_bytes(&self.streams))
        next_docs = source.section(num_terms * sizeof(int32_t))
        doc_counts = source.section(num_terms * sizeof(int32_t))
        lengths = source.section(self.view.num_docs * sizeof(int32_t))
        if source.file is not None:
            self.file, self.num_postings = source.file, num_postings
            self.next_docs = <int32_t*>next_docs.data
            self.doc_counts = <int32_t*>doc_counts.data
            self.lengths = <int32_t*>lengths.data
        return 0

    cdef int check(self) except -1:
        KeyedStore.check(self)
        with nogil:
            return check_tables(self) if self.next_docs else rebuild_tables(self)


cdef void free_tables(IndexStore index) noexcept:
    deallocate(index.states)
    if index.lengths_capacity:
        deallocate(index.lengths)
    index.states = NULL
    index.lengths = NULL
    index.next_docs = NULL
    index.states_capacity = index.lengths_capacity = 0
    index.num_postings = index.num_tokens = index.view.num_docs = 0


cdef int cover_terms(IndexStore index) except -1 nogil:
    """Give a state to each term that the table has gained."""
    cdef int64_t known = index.states_capacity
    if index.view.terms.size > MAX_INDEX_TERMS:
        overflow_error("an index holds at most %lld terms", MAX_INDEX_TERMS)
    if index.view.terms.size > known:
        grow_array(&index.states, &index.states_capacity, index.view.terms.size, sizeof(TermState))
        memset(index.states + known, 0, (index.states_capacity - known) * sizeof(TermState))


cdef int cover_docs(IndexStore index, int64_t more) except -1 nogil:
    """Make room for the lengths of `more` documents. Every change begins with this."""
    cdef int64_t num_docs = index.view.num_docs
    cdef int64_t term
    if not 0 <= more <= MAX_COUNT - num_docs:
        overflow_error("cannot add %lld document(s): an index holds at most %lld", more, MAX_COUNT)
    if index.next_docs:
        cover_terms(index)
        for term in range(index.view.terms.size):
            index.states[term] = state_of(index, term)
    elif num_docs + more <= index.lengths_capacity:
        return 0
    cdef int64_t capacity = min(2 * (num_docs + more) + 1, <int64_t>MAX_COUNT)
    cdef int32_t* lengths = <int32_t*>allocate_zeros(capacity, sizeof(int32_t))
    if num_docs:
        memcpy(lengths, index.lengths, num_docs * sizeof(int32_t))
    if index.lengths_capacity:
        deallocate(index.lengths)
    index.lengths, index.lengths_capacity = lengths, capacity
    index.next_docs = NULL
    return 0


cdef int store_states(IndexStore index, Target target, bint counts) except -1:
    cdef Sink* sink = target.begin(0)
    cdef int64_t term = -1
    cdef TermState state
    with nogil:
        while next_index(&term, index.view.terms.size):
            state = state_of(index, term)
            sink_write(sink, &state.num_docs if counts else &state.next_doc, sizeof(int32_t))
    return target.end()


# Checking what was stored

cdef int check_tables(IndexStore index) except -1 nogil:
    """Of a mapped file. It also counts the tokens, as another reader may be doing."""
    cdef int64_t term = -1
    cdef int64_t doc = -1
    cdef int64_t num_tokens = 0
    while next_index(&term, index.view.terms.size):
        if not 0 < index.doc_counts[term] <= index.next_docs[term] <= index.view.num_docs:
            value_error("a term is in more documents than there are, or in none")
    while next_index(&doc, index.view.num_docs):
        num_tokens += index.lengths[doc]
    atomic_replace(&index.num_tokens, 0, num_tokens)


cdef int64_t check_postings(
    Span docs, Span positions, bint has_positions, int64_t num_docs, int32_t* lengths,
    TermState* found,
) except -1 nogil:
    """Check one term's postings, count them toward their documents' lengths, and sum them up.

    Return how often the term occurs.
    """
    cdef int64_t total = 0
    cdef int64_t next_doc = 0
    cdef int64_t count = -1
    cdef int64_t code, frequency, next_position, _i
    while next_index(&count, INT64_MAX) and (docs.size or count == 0):
        code = take_code(&docs, 2 * <uint64_t>MAX_COUNT)
        frequency = 1 if code & 1 else take_code(&docs, MAX_COUNT)
        next_doc += (code >> 1) + 1
        if next_doc > num_docs or frequency == 0:
            value_error("a term occurs %lld times in document %lld", frequency, next_doc - 1)
        if frequency > MAX_COUNT - lengths[next_doc - 1]:
            value_error("document %lld has over %lld tokens", next_doc - 1, MAX_COUNT)
        lengths[next_doc - 1] += <int32_t>frequency
        total += frequency
        if has_positions:
            next_position = 0
            for _i in range(frequency):
                next_position += take_code(&positions, MAX_COUNT) + 1
                if next_position > MAX_COUNT:
                    value_error("a term occurs at position %lld", next_position - 1)
    if has_positions and positions.size:
        value_error("a term has more positions than occurrences")
    found[0] = TermState(<int32_t>next_doc, <int32_t>count, 0, 0)
    return total


cdef int rebuild_tables(IndexStore index) except -1 nogil:
    cdef int64_t num_docs = index.view.num_docs
    cdef int64_t term = -1
    cdef Span docs, positions
    index.view.num_docs = 0
    cover_docs(index, num_docs)
    cover_terms(index)
    while next_index(&term, index.view.terms.size):
        runs_get(&index.runs.runs, docs_stream(index, term), &docs)
        runs_get(&index.runs.runs, docs_stream(index, term) + 1, &positions)
        index.num_tokens += check_postings(
            docs, positions, index.view.has_positions, num_docs, index.lengths, &index.states[term]
        )
        index.num_postings += index.states[term].num_docs
    index.view.num_docs = num_docs
