"""Turning a run of documents into tokens."""

from libc.stdint cimport uint64_t

from cybytepool.core.errors cimport overflow_error, value_error
from cybytepool.core.ints cimport OFFSET, load_ints
from cybytepool.core.memory cimport deallocate, with_capacity
from cybytepool.core.packed cimport packed_free, packed_records, packed_reserve
from cybytepool.core.pool cimport MAX_TERM_LENGTH, Span
from cybytepool.core.records cimport records_get
from cybytepool.core.text cimport UTF8
from cybytepool.core.words cimport split_text, splitter_free


cdef enum:
    RUN_CHARACTERS = 1 << 16  # what is made of them stays in the second-level cache
    TOKEN_CHARACTERS = 8      # what a given token, or a document, counts for


cdef void tokens_free(Tokens* tokens) noexcept nogil:
    deallocate(tokens.ends)
    deallocate(tokens.ids)
    packed_free(&tokens.words)
    splitter_free(&tokens.splitter)


cdef inline int text_at(const Documents* documents, int64_t index, Text* text) except -1 nogil:
    cdef Span record
    if documents.form == TEXTS:
        text[0] = documents.texts[index]
    else:
        records_get(&documents.records, index, &record)
        text[0] = Text(record.data, record.size, UTF8)
    return 0


cdef int64_t document_size(const Documents* documents, int64_t index) except -1 nogil:
    cdef uint64_t[2] bounds
    cdef Text text
    if documents.form == TOKEN_LISTS:
        load_ints(&documents.bounds, OFFSET, index, 2, bounds)
        return TOKEN_CHARACTERS * (min(bounds[1] - bounds[0], <uint64_t>MAX_COUNT) + 1)
    text_at(documents, index, &text)
    return text.length + TOKEN_CHARACTERS


cdef int64_t run_length(const Documents* documents, int64_t first) except -1 nogil:
    cdef int64_t left = RUN_CHARACTERS
    cdef int64_t index
    for index in range(first, documents.size):
        left -= document_size(documents, index)
        if left < 0:
            return max(1, index - first)
    return documents.size - first


cdef int take_lists(Tokens* tokens, const Documents* documents, int64_t first) except -1 nogil:
    cdef int64_t last, i
    load_ints(&documents.bounds, OFFSET, first, 1, <uint64_t*>&tokens.start)
    load_ints(&documents.bounds, OFFSET, first + 1, tokens.num_docs, <uint64_t*>tokens.ends)
    tokens.records = documents.records
    last = tokens.start
    for i in range(tokens.num_docs):
        if not last <= tokens.ends[i] <= tokens.records.size:
            value_error("a list of tokens cannot run from %lld to %lld", last, tokens.ends[i])
        last = tokens.ends[i]
        tokens.ends[i] -= tokens.start
    return 0


cdef int check_lengths(const Tokens* tokens) except -1 nogil:
    """Adding finds a token that is too long as well, but cannot tell its place in its document."""
    cdef Span token
    cdef int64_t i
    for i in range(tokens.size):
        records_get(&tokens.records, tokens.start + i, &token)
        if token.size > MAX_TERM_LENGTH:
            value_error(
                "the token at index %lld has %lld bytes; the limit is %lld",
                i, token.size, MAX_TERM_LENGTH,
            )
    return 0


cdef int take_texts(Tokens* tokens, const Documents* documents, int64_t first) except -1 nogil:
    cdef Text text
    cdef int64_t i
    tokens.words.count = tokens.start = 0
    packed_reserve(&tokens.words, 0, 0)
    for i in range(tokens.num_docs):
        text_at(documents, first + i, &text)
        split_text(&tokens.splitter, text, &tokens.words)
        tokens.ends[i] = tokens.words.count
    tokens.records = packed_records(&tokens.words)
    return 0


cdef int tokens_take(
    Tokens* tokens, const Documents* documents, int64_t first, int64_t count
) except -1 nogil:
    tokens.ends = <int64_t*>with_capacity(
        tokens.ends, &tokens.ends_capacity, count, sizeof(int64_t)
    )
    tokens.num_docs = count
    if documents.form == TOKEN_LISTS:
        take_lists(tokens, documents, first)
    else:
        take_texts(tokens, documents, first)
    tokens.size = tokens.ends[count - 1]
    if tokens.size > MAX_COUNT:
        overflow_error("the document has %lld tokens; the limit is %lld", tokens.size, MAX_COUNT)
    tokens.ids = <int32_t*>with_capacity(
        tokens.ids, &tokens.ids_capacity, tokens.size, sizeof(int32_t)
    )
    return 0
