"""Reading postings into arrays."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from cybytepool.core.decode cimport Output
from cybytepool.core.errors cimport index_error
from cybytepool.core.export cimport streams_take_vints
from cybytepool.core.index cimport TermState, docs_stream, index_state
from cybytepool.core.ints cimport RUN, uint32s
from cybytepool.core.memory cimport deallocate, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.runs cimport runs_check_ahead
from cybytepool.core.streams cimport streams_reader
from cybytepool.core.workers cimport run_tasks, share_by_size, tasks_for, threads_for


cdef enum:
    MOST_POSTINGS = 1 << 16  # decoded at a time, unless one term has more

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


# The matrix

cdef struct Matrix:
    const Index* index
    const int64_t* offsets
    int32_t* docs
    int32_t* frequencies
    int64_t num_tasks


cdef int spread_codes(
    const Matrix* matrix, int64_t term, const uint32_t* codes, int64_t num_codes
) except -1 nogil:
    """Turn a term's vints into postings, with no branch on whether a frequency follows."""
    cdef int32_t* docs = matrix.docs + matrix.offsets[term]
    cdef int32_t* frequencies = matrix.frequencies + matrix.offsets[term]
    cdef int64_t count = matrix.offsets[term + 1] - matrix.offsets[term]
    cdef int64_t doc = -1
    cdef int64_t place = 0
    cdef int64_t i = 0
    cdef uint32_t is_once
    while i < count and place < num_codes:
        is_once = codes[place] & 1
        doc += (codes[place] >> 1) + 1
        docs[i] = <int32_t>doc
        frequencies[i] = (codes[place + 1] & (is_once - 1)) | is_once
        place += 2 - is_once
        i += 1
    if i < count or place != num_codes or doc >= matrix.index.num_docs:
        refuse_stored(matrix.index.streams.runs.mapped, MISCOUNTED)
    return 0


cdef int fill_columns(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Matrix* matrix = <const Matrix*>context
    cdef const Index* index = matrix.index
    cdef int64_t first = share_by_size(matrix.offsets, index.terms.size, task, matrix.num_tasks)
    cdef int64_t end = share_by_size(matrix.offsets, index.terms.size, task + 1, matrix.num_tasks)
    cdef uint32_t[RUN] ids
    cdef int64_t[RUN + 1] offsets
    cdef Output codes = Output(NULL, sizeof(uint32_t), 0xFFFFFFFF, 0, 0)
    cdef Pacer pacer = new_pacer()
    cdef int64_t count, size, i
    try:
        while first < end:
            count = size = 0
            while count < min(<int64_t>RUN, end - first) and size < MOST_POSTINGS:
                ids[count] = docs_stream(index, first + count)
                count += 1
                size = matrix.offsets[first + count] - matrix.offsets[first]
            pace(&pacer, size)
            codes.data = with_capacity(codes.data, &codes.capacity, 2 * size + 1, sizeof(uint32_t))
            codes.size = 0
            if streams_take_vints(index.streams, uint32s(ids, count), offsets, &codes) > 2 * size:
                refuse_stored(index.streams.runs.mapped, MISCOUNTED)
            for i in range(count):
                size = offsets[i + 1] - offsets[i]
                spread_codes(matrix, first + i, <uint32_t*>codes.data + offsets[i], size)
            first += count
    finally:
        deallocate(codes.data)
    return 0


cdef int read_matrix(
    const Index* index, int64_t* offsets, int32_t* docs, int32_t* frequencies
) except -1 nogil:
    """Every term's postings in turn: `num_postings` of them, and `terms.size + 1` offsets."""
    cdef int threads = threads_for(index.num_postings, MOST_POSTINGS)
    cdef Matrix matrix = Matrix(index, offsets, docs, frequencies, tasks_for(threads))
    cdef TermState state
    cdef int64_t term
    offsets[0] = 0
    for term in range(index.terms.size):
        index_state(index, term, &state)
        offsets[term + 1] = offsets[term] + state.num_docs
    if offsets[index.terms.size] != index.num_postings:
        refuse_stored(index.streams.runs.mapped, MISCOUNTED)
    runs_check_ahead(&index.streams.runs, index.num_postings)
    return run_tasks(fill_columns, &matrix, matrix.num_tasks, threads)
