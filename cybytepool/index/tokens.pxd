# Documents in any form, and groups of them as tokens. Look-ups and writes go a group at a time,
# since one document is mostly too short to prefetch in.

from libc.stdint cimport int32_t, int64_t

from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport Integers
from cybytepool.inputs.packed cimport Packed
from cybytepool.inputs.strings cimport Strings
from cybytepool.keys.table cimport Keys, Search, look_up
from cybytepool.structs cimport Terms
from cybytepool.text.normalize cimport Stretch, Text


cdef enum DocumentKind:
    TEXTS        # an array of Text
    UTF8_TEXTS   # `strings`
    TOKEN_LISTS  # document i is `strings` from bounds[i] to bounds[i + 1]

cdef struct Documents:
    DocumentKind kind
    int64_t size
    const Text* texts
    Strings strings
    Integers bounds

cdef struct Tokens:     # all zeros is an empty one
    int64_t num_docs
    int64_t size
    Input column        # they are these, from `start` on
    int64_t start
    int64_t* ends       # of each document, counting from the group's first token
    int32_t* ids        # room for a term id for each
    int64_t ends_capacity
    int64_t ids_capacity
    Packed words
    Stretch scratch

cdef void tokens_free(Tokens* tokens) noexcept nogil
cdef int check_lengths(const Tokens* tokens) except -1 nogil

# How many documents from `first` on make a group. A long one is a group by itself.
cdef int64_t group_length(const Documents* documents, int64_t first) except -1 nogil
cdef int64_t document_size(const Documents* documents, int64_t index) except -1 nogil  # roughly
cdef int tokens_take(
    Tokens* tokens, const Documents* documents, int64_t first, int64_t count
) except -1 nogil


cdef inline Documents utf8_texts(Strings texts) noexcept nogil:
    return Documents(UTF8_TEXTS, texts.size, NULL, texts, texts.ints)


cdef inline Documents token_lists(Strings tokens, Integers bounds) noexcept nogil:
    return Documents(TOKEN_LISTS, bounds.size - 1, NULL, tokens, bounds)


cdef inline int look_up_tokens(const Terms* terms, Tokens* tokens, bint adds) except -1 nogil:
    cdef int64_t progress
    cdef int64_t* counter = &progress if adds else NULL
    cdef Search search = Search(&tokens.column, tokens.start, tokens.size, tokens.ids, counter)
    return look_up(<Keys>terms.owner, search)


cdef inline int64_t start_of(const Tokens* tokens, int64_t number) noexcept nogil:
    return tokens.ends[number - 1] if number else 0
