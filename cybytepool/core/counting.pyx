"""Counting tokens. A run's are sorted by term and then dealt back to their documents, which
takes no table as large as the vocabulary, and no branch that is hard to predict.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from cybytepool.core.memory cimport deallocate, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.terms cimport terms_look_up
from cybytepool.core.tokens cimport Tokens, run_length, start_of, tokens_free, tokens_take


cdef enum:
    DIGIT_BITS = 10
    NUM_DIGITS = 1 << DIGIT_BITS

cdef struct Token:
    uint32_t term  # its id plus one, so 0 if it is unknown
    uint32_t doc

cdef struct Sorting:
    Token* tokens
    Token* spare
    int64_t capacity
    int64_t spare_capacity


cdef void counts_free(Counts* counts) noexcept nogil:
    deallocate(counts.ends)
    deallocate(counts.terms)
    deallocate(counts.counts)


cdef void sort_by_digit(const Token* tokens, int64_t size, int shift, Token* out) noexcept nogil:
    cdef uint32_t[NUM_DIGITS + 1] places
    cdef uint32_t digit
    cdef int64_t i
    memset(places, 0, sizeof(places))
    for i in range(size):
        places[(tokens[i].term >> shift & NUM_DIGITS - 1) + 1] += 1
    for i in range(NUM_DIGITS):
        places[i + 1] += places[i]
    for i in range(size):
        digit = tokens[i].term >> shift & NUM_DIGITS - 1
        out[places[digit]] = tokens[i]
        places[digit] += 1


cdef int sort_each_document(Tokens* tokens, int64_t num_terms, Sorting* sorting) except -1 nogil:
    cdef int64_t doc, i
    cdef int shift = 0
    sorting.tokens = <Token*>with_capacity(
        sorting.tokens, &sorting.capacity, tokens.size, sizeof(Token)
    )
    sorting.spare = <Token*>with_capacity(
        sorting.spare, &sorting.spare_capacity, tokens.size, sizeof(Token)
    )
    cdef Token* sorted = sorting.tokens
    cdef Token* spare = sorting.spare
    for doc in range(tokens.num_docs):
        for i in range(start_of(tokens, doc), tokens.ends[doc]):
            sorted[i] = Token(tokens.ids[i] + 1, <uint32_t>doc)
    while num_terms >> shift:
        sort_by_digit(sorted, tokens.size, shift, spare)
        sorted, spare = spare, sorted
        shift += DIGIT_BITS
    # Each document's end moves up from its start, and so comes back to where it was.
    for doc in reversed(range(tokens.num_docs)):
        tokens.ends[doc] = start_of(tokens, doc)
    for i in range(tokens.size):
        tokens.ids[tokens.ends[sorted[i].doc]] = <int32_t>sorted[i].term - 1
        tokens.ends[sorted[i].doc] += 1
    return 0


cdef int append_rows(Counts* counts, const Tokens* tokens) except -1 nogil:
    cdef int64_t size = counts.size
    cdef int64_t doc, i
    cdef int32_t last, count
    counts.ends = <int64_t*>with_capacity(
        counts.ends, &counts.ends_capacity, counts.num_rows + tokens.num_docs, sizeof(int64_t)
    )
    counts.terms = <int32_t*>with_capacity(
        counts.terms, &counts.terms_capacity, size + tokens.size, sizeof(int32_t)
    )
    counts.counts = <int32_t*>with_capacity(
        counts.counts, &counts.counts_capacity, size + tokens.size, sizeof(int32_t)
    )
    for doc in range(tokens.num_docs):
        last = -1
        count = 0
        for i in range(start_of(tokens, doc), tokens.ends[doc]):
            if tokens.ids[i] >= 0:
                size += tokens.ids[i] != last
                count = 1 + (count & -<int32_t>(tokens.ids[i] == last))
                counts.terms[size - 1] = last = tokens.ids[i]
                counts.counts[size - 1] = count
        counts.ends[counts.num_rows + doc] = size
    counts.num_rows += tokens.num_docs
    counts.size = size
    return 0


cdef int count_documents(
    const Terms* terms, const Documents* documents, Counts* counts
) except -1 nogil:
    """Append a row for each document."""
    cdef Sorting sorting = Sorting(NULL, NULL, 0, 0)
    cdef Pacer pacer = new_pacer()
    cdef int64_t done = 0
    cdef Tokens tokens
    memset(&tokens, 0, sizeof(Tokens))
    try:
        while done < documents.size:
            tokens_take(&tokens, documents, done, run_length(documents, done))
            terms_look_up(
                <Terms*>terms, &tokens.records, tokens.start, tokens.size, tokens.ids, NULL
            )
            sort_each_document(&tokens, terms.size, &sorting)
            append_rows(counts, &tokens)
            done += tokens.num_docs
            pace(&pacer, 16 * (tokens.size + tokens.num_docs))
    finally:
        tokens_free(&tokens)
        deallocate(sorting.tokens)
        deallocate(sorting.spare)
    return 0
