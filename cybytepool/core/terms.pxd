# A set of byte strings with dense ids, in the order first seen.
#
# Each term is stored once, in the pool or, once compacted, as a run.
# A term that cannot be added changes nothing.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from cybytepool.core.errors cimport index_error
from cybytepool.core.pool cimport Pool, Span, pool_term
from cybytepool.core.records cimport Records
from cybytepool.core.runs cimport Runs, runs_bytes_used, runs_get
from cybytepool.core.slots cimport Slots, slots_bytes_used
from cybytepool.core.undo cimport Undo


cdef struct Terms:
    Pool* pool
    Slots slots
    Runs runs           # the first terms. Their memory is the owner's
    int64_t* addresses  # of the rest
    int64_t size
    int64_t capacity    # of `addresses`
    int64_t num_bytes   # of all terms together
    uint64_t generation  # changes whenever Spans of its terms stop being good

cdef int terms_begin(Terms* terms, Pool* pool) except -1
cdef void terms_free(Terms* terms) noexcept nogil
cdef void terms_adopt(Terms* terms, Runs runs) noexcept nogil
cdef int64_t terms_add(Terms* terms, const uint8_t* data, int64_t size) except -1 nogil
cdef int64_t terms_find(const Terms* terms, const uint8_t* data, int64_t size) except -2 nogil
cdef int terms_check(const Terms* terms) except -1 nogil  # that each is found under its own id
cdef void undo_note_terms(Undo* undo, Terms* terms) noexcept nogil

# Part of a batch, which is checked only as it is read. Given `added` to count them in, new
# terms are added.
cdef int terms_look_up(
    Terms* terms, const Records* records, int64_t start, int64_t count, int32_t* ids,
    int64_t* added,
) except -1 nogil

cdef int terms_add_missing(  # those whose ids are -1
    Terms* terms, const Records* records, int64_t start, int64_t count, int32_t* ids
) except -1 nogil

# Bad input is refused before anything is added. If adding fails later, the first
# `written[0]` records are in the table, and their ids in `ids`.
cdef int terms_add_many(
    Terms* terms, Records records, int32_t* ids, int64_t* written
) except -1 nogil
cdef int terms_find_many(const Terms* terms, Records records, int32_t* ids) except -1 nogil

# `offsets` has room for `size + 1` items, and `data` for `num_bytes`.
cdef int terms_export(const Terms* terms, int64_t* offsets, uint8_t* data) except -1 nogil
cdef int terms_export_part(
    const Terms* terms, int64_t start, int64_t count, int64_t* offsets, uint8_t* data, int64_t size
) except -1 nogil


cdef inline int terms_get(const Terms* terms, int64_t id, Span* term) except -1 nogil:
    """Point `term` at a term's bytes."""
    if <uint64_t>id >= <uint64_t>terms.size:
        index_error("there is no term %lld: there are %lld terms", id, terms.size)
    if id < terms.runs.size:
        return runs_get(&terms.runs, id, term)
    return pool_term(terms.pool, terms.addresses[id - terms.runs.size], term)


cdef inline int64_t terms_bytes_used(const Terms* terms) noexcept nogil:
    """The memory held beside the pool."""
    cdef int64_t addresses = (terms.size - terms.runs.size) * <int64_t>sizeof(int64_t)
    return slots_bytes_used(&terms.slots) + runs_bytes_used(&terms.runs) + addresses
