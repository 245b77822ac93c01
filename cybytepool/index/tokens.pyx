"""Turning a group of documents into tokens."""

from libc.stdint cimport uint64_t

from cybytepool.core.pool cimport MAX_TERM_LENGTH
from cybytepool.index.store cimport MAX_COUNT
from cybytepool.inputs.integers cimport OFFSET, load_integers
from cybytepool.inputs.packed cimport packed_free, packed_reserve, packed_strings
from cybytepool.inputs.strings cimport string_at
from cybytepool.runtime.errors cimport overflow_error, value_error
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport deallocate, grow_array
from cybytepool.text.normalize cimport UTF8
from cybytepool.text.words cimport split_text


cdef enum:
    GROUP_CHARACTERS = 1 << 16  # what is made of them stays in the second-level cache
    TOKEN_CHARACTERS = 8      # what a given token, or a document, counts for


cdef void tokens_free(Tokens* tokens) noexcept nogil:
    deallocate(tokens.ends)
    deallocate(tokens.ids)
    packed_free(&tokens.words)
    deallocate(tokens.scratch.codes)


cdef inline int text_at(const Documents* documents, int64_t index, Text* text) except -1 nogil:
    cdef Span record
    if documents.kind == TEXTS:
        text[0] = documents.texts[index]
    else:
        string_at(&documents.strings, index, &record)
        text[0] = Text(record.data, record.size, UTF8)


cdef int64_t document_size(const Documents* documents, int64_t index) except -1 nogil:
    cdef uint64_t[2] bounds
    cdef Text text
    if documents.kind == TOKEN_LISTS:
        load_integers(&documents.bounds, OFFSET, index, 2, bounds)
        return TOKEN_CHARACTERS * (min(bounds[1] - bounds[0], <uint64_t>MAX_COUNT) + 1)
    text_at(documents, index, &text)
    return text.length + TOKEN_CHARACTERS


cdef int64_t group_length(const Documents* documents, int64_t first) except -1 nogil:
    cdef int64_t left = GROUP_CHARACTERS
    cdef int64_t index
    for index in range(first, documents.size):
        left -= document_size(documents, index)
        if left < 0:
            return max(1, index - first)
    return documents.size - first


cdef int take_lists(Tokens* tokens, const Documents* documents, int64_t first) except -1 nogil:
    cdef int64_t last, i
    load_integers(&documents.bounds, OFFSET, first, 1, <uint64_t*>&tokens.start)
    load_integers(&documents.bounds, OFFSET, first + 1, tokens.num_docs, <uint64_t*>tokens.ends)
    tokens.column.strings = documents.strings
    last = tokens.start
    for i in range(tokens.num_docs):
        if not last <= tokens.ends[i] <= tokens.column.strings.size:
            value_error("a list of tokens cannot run from %lld to %lld", last, tokens.ends[i])
        last = tokens.ends[i]
        tokens.ends[i] -= tokens.start


cdef int check_lengths(const Tokens* tokens) except -1 nogil:
    """Adding finds a token that is too long as well, but cannot tell its place in its document."""
    cdef Span token
    cdef int64_t i
    for i in range(tokens.size):
        string_at(&tokens.column.strings, tokens.start + i, &token)
        if token.size > MAX_TERM_LENGTH:
            value_error(
                "the token at index %lld has %lld bytes; the limit is %lld",
                i, token.size, MAX_TERM_LENGTH,
            )


cdef int take_texts(Tokens* tokens, const Documents* documents, int64_t first) except -1 nogil:
    cdef Text text
    cdef int64_t i
    tokens.words.count = tokens.start = 0
    packed_reserve(&tokens.words, 0, 0)
    for i in range(tokens.num_docs):
        text_at(documents, first + i, &text)
        split_text(&tokens.scratch, text, &tokens.words)
        tokens.ends[i] = tokens.words.count
    tokens.column.strings = packed_strings(&tokens.words)


cdef int tokens_take(
    Tokens* tokens, const Documents* documents, int64_t first, int64_t count
) except -1 nogil:
    grow_array(&tokens.ends, &tokens.ends_capacity, count, sizeof(int64_t))
    tokens.num_docs = count
    if documents.kind == TOKEN_LISTS:
        take_lists(tokens, documents, first)
    else:
        take_texts(tokens, documents, first)
    tokens.size = tokens.ends[count - 1]
    if tokens.size > MAX_COUNT:
        overflow_error("the document has %lld tokens; the limit is %lld", tokens.size, MAX_COUNT)
    grow_array(&tokens.ids, &tokens.ids_capacity, tokens.size, sizeof(int32_t))
