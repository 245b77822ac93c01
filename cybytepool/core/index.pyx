"""The tables that an index keeps beside its terms and streams."""

from libc.string cimport memcpy, memset

from cybytepool.core.errors cimport overflow_error
from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.memory cimport allocate_zeros, deallocate, with_capacity
from cybytepool.core.pool cimport pool_bytes_used
from cybytepool.core.streams cimport streams_bytes_used
from cybytepool.core.terms cimport terms_bytes_used
from cybytepool.core.tokens cimport MAX_COUNT


cdef void index_free(Index* index) noexcept nogil:
    deallocate(index.states)
    if not index.mapped:
        deallocate(index.lengths)


cdef int index_state(const Index* index, int64_t term, TermState* state) except -1 nogil:
    if not index.mapped:
        state[0] = index.states[term]
        return 0
    check_mapped(index.mapped, index.next_docs + term, sizeof(int32_t))
    check_mapped(index.mapped, index.doc_counts + term, sizeof(int32_t))
    state[0] = TermState(index.next_docs[term], index.doc_counts[term], 0, 0)
    if not 0 < state.num_docs <= state.next_doc <= index.num_docs:
        refuse_stored(index.mapped, "a term is in more documents than there are, or in none")
    return 0


cdef int copy_states(Index* index) except -1 nogil:
    cdef int64_t term
    check_mapped(index.mapped, index.next_docs, index.terms.size * sizeof(int32_t))
    check_mapped(index.mapped, index.doc_counts, index.terms.size * sizeof(int32_t))
    check_mapped(index.mapped, index.lengths, index.num_docs * sizeof(int32_t))
    index_cover_terms(index)
    for term in range(index.terms.size):
        index_state(index, term, &index.states[term])
    return 0


cdef int index_cover_terms(Index* index) except -1 nogil:
    """Give a state to each term that the table has gained."""
    cdef int64_t known = index.states_capacity
    if index.terms.size > MAX_INDEX_TERMS:
        overflow_error("an index holds at most %lld terms", MAX_INDEX_TERMS)
    if index.terms.size > known:
        index.states = <TermState*>with_capacity(
            index.states, &index.states_capacity, index.terms.size, sizeof(TermState)
        )
        memset(index.states + known, 0, (index.states_capacity - known) * sizeof(TermState))
    return 0


cdef int index_cover_docs(Index* index, int64_t more) except -1 nogil:
    """Make room for the lengths of `more` documents. Every change begins with this."""
    if not 0 <= more <= MAX_COUNT - index.num_docs:
        overflow_error("cannot add %lld document(s): an index holds at most %lld", more, MAX_COUNT)
    if index.mapped:
        copy_states(index)
    elif index.num_docs + more <= index.lengths_capacity:
        return 0
    cdef int64_t capacity = min(2 * (index.num_docs + more), <int64_t>MAX_COUNT)
    cdef int32_t* lengths = <int32_t*>allocate_zeros(capacity, sizeof(int32_t))
    if index.num_docs:
        memcpy(lengths, index.lengths, index.num_docs * sizeof(int32_t))
    if not index.mapped:
        deallocate(index.lengths)
    index.mapped = NULL
    index.lengths = lengths
    index.lengths_capacity = capacity
    return 0


cdef int64_t index_bytes_used(const Index* index) noexcept nogil:
    return (
        pool_bytes_used(index.streams.pool) + streams_bytes_used(index.streams)
        + terms_bytes_used(index.terms) + index.states_capacity * sizeof(TermState)
        + (0 if index.mapped else index.num_docs * sizeof(int32_t))
    )
