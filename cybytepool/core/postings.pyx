"""Reading postings into arrays."""

from libc.string cimport memset

from cybytepool.core.errors cimport index_error
from cybytepool.core.index cimport TermState, docs_stream, index_state
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.streams cimport streams_reader

cdef const char* MISCOUNTED = "the postings are not as many as they are said to be"


cdef int postings_open(const Index* index, int64_t term, Postings* postings) except -1 nogil:
    """Open a term's postings, before the first. Those of -1, as from terms_find, are empty."""
    if not -1 <= term < index.terms.size:
        index_error("there is no term %lld: there are %lld terms", term, index.terms.size)
    cdef TermState state
    memset(postings, 0, sizeof(Postings))
    postings.doc = -1
    postings.mapped = index.streams.runs.mapped
    postings.pool = index.streams.pool
    postings.has_positions = index.has_positions
    if term >= 0:
        index_state(index, term, &state)
        postings.num_docs = state.num_docs
        postings.end = state.next_doc
        streams_reader(index.streams, docs_stream(index, term), &postings.docs)
        if index.has_positions:
            streams_reader(index.streams, docs_stream(index, term) + 1, &postings.positions)
    return 0


cdef int64_t read_postings(Postings postings, int32_t* docs, int32_t* frequencies) except -1 nogil:
    """Fill in a term's `num_docs` documents, and return the sum of its frequencies."""
    cdef Pacer pacer = new_pacer()
    cdef int64_t total = 0
    cdef int64_t i
    for i in range(postings.num_docs):
        pace(&pacer, 1)
        if not postings_next(&postings):
            refuse_stored(postings.mapped, MISCOUNTED)
        docs[i] = <int32_t>postings.doc
        frequencies[i] = <int32_t>postings.frequency
        total += postings.frequency
    return total


cdef int read_positions(Postings postings, int32_t* positions) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t _doc, i
    for _doc in range(postings.num_docs):
        postings_next(&postings)
        pace(&pacer, postings.frequency)
        for i in range(postings.frequency):
            positions[i] = <int32_t>postings_next_position(&postings)
        positions += postings.frequency
    return 0


cdef int read_matrix(
    const Index* index, int64_t* offsets, int32_t* docs, int32_t* frequencies
) except -1 nogil:
    """Every term's postings in turn: `num_postings` of them, and `terms.size + 1` offsets."""
    cdef Pacer pacer = new_pacer()
    cdef Postings postings
    cdef int64_t term, start
    offsets[0] = 0
    for term in range(index.terms.size):
        start = offsets[term]
        postings_open(index, term, &postings)
        if postings.num_docs > index.num_postings - start:
            refuse_stored(postings.mapped, MISCOUNTED)
        pace(&pacer, read_postings(postings, docs + start, frequencies + start))
        offsets[term + 1] = start + postings.num_docs
    if offsets[index.terms.size] != index.num_postings:
        refuse_stored(index.streams.runs.mapped, MISCOUNTED)
    return 0
