"""Sparse matrices of counts: of other documents by rows, and of the index itself by columns."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from cybytepool.index.store cimport docs_stream, state_of
from cybytepool.index.tokens cimport (
    Tokens, group_length, look_up_tokens, start_of, tokens_free, tokens_take,
)
from cybytepool.inputs.integers cimport LOAD_STEP, integers_of
from cybytepool.runtime.arrays cimport INT32, INT64, new_array
from cybytepool.runtime.memory cimport deallocate, grow_array
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.runtime.workers cimport run_tasks, share_by_size, tasks_for, threads_for
from cybytepool.streams.buffer cimport catch_up
from cybytepool.streams.export cimport take_vints
from cybytepool.streams.pages cimport refuse_streams
from cybytepool.structs cimport Index, Output, uint32s


# Rows. A group's tokens are sorted by term and then dealt back to their documents, which takes
# no table as large as the vocabulary, and no branch that is hard to predict.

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
    grow_array(&sorting.tokens, &sorting.capacity, tokens.size, sizeof(Token))
    grow_array(&sorting.spare, &sorting.spare_capacity, tokens.size, sizeof(Token))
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


cdef int append_counts(Counts* counts, const Tokens* tokens) except -1 nogil:
    cdef int64_t size = counts.size
    cdef int64_t doc, i
    cdef int32_t last, count
    grow_array(
        &counts.ends, &counts.ends_capacity, counts.num_rows + tokens.num_docs, sizeof(int64_t)
    )
    grow_array(&counts.terms, &counts.terms_capacity, size + tokens.size, sizeof(int32_t))
    grow_array(&counts.counts, &counts.counts_capacity, size + tokens.size, sizeof(int32_t))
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


cdef int count_documents(
    const Terms* terms, const Documents* documents, Counts* counts
) except -1 nogil:
    """Append a row for each document."""
    cdef Sorting sorting = Sorting(NULL, NULL, 0, 0)
    cdef Steps step = in_steps(0, documents.size, documents.size)
    cdef Tokens tokens
    memset(&tokens, 0, sizeof(Tokens))
    try:
        while next_step(&step):
            step.count = group_length(documents, step.start)
            tokens_take(&tokens, documents, step.start, step.count)
            look_up_tokens(terms, &tokens, False)
            sort_each_document(&tokens, terms.size, &sorting)
            append_counts(counts, &tokens)
    finally:
        tokens_free(&tokens)
        deallocate(sorting.tokens)
        deallocate(sorting.spare)


# Columns

cdef enum:
    MOST_POSTINGS = 1 << 16  # decoded at a time, unless one term has more

cdef const char* MISCOUNTED = "the postings are not as many as they are said to be"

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
        refuse_streams(matrix.index.streams, MISCOUNTED)


cdef int fill_columns(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Matrix* matrix = <const Matrix*>context
    cdef const Index* index = matrix.index
    cdef int64_t first = share_by_size(matrix.offsets, index.terms.size, task, matrix.num_tasks)
    cdef int64_t end = share_by_size(matrix.offsets, index.terms.size, task + 1, matrix.num_tasks)
    cdef Steps step = in_steps(first, end, LOAD_STEP)
    cdef uint32_t[LOAD_STEP] ids
    cdef int64_t[LOAD_STEP + 1] offsets
    cdef Output codes = Output(NULL, sizeof(uint32_t), 0xFFFFFFFF, 0, 0)
    cdef int64_t count, size, i
    try:
        while next_step(&step):
            count = size = 0
            while count < step.count and size < MOST_POSTINGS:
                ids[count] = docs_stream(<IndexStore>index.owner, step.start + count)
                count += 1
                size = matrix.offsets[step.start + count] - matrix.offsets[step.start]
            step.count = count
            grow_array(&codes.data, &codes.capacity, 2 * size + 1, sizeof(uint32_t))
            codes.size = 0
            take_vints(index.streams, integers_of(uint32s(ids, count)), offsets, &codes)
            if codes.size > 2 * size:
                refuse_streams(index.streams, MISCOUNTED)
            for i in range(count):
                size = offsets[i + 1] - offsets[i]
                spread_codes(matrix, step.start + i, <uint32_t*>codes.data + offsets[i], size)
    finally:
        deallocate(codes.data)


cdef tuple read_matrix(IndexStore index):
    cdef Matrix matrix
    cdef int64_t* offsets
    cdef int64_t term
    cdef int threads
    arrays = (
        new_array(index.num_postings, INT32, &matrix.frequencies),
        new_array(index.num_postings, INT32, &matrix.docs),
        new_array(index.view.terms.size + 1, INT64, &offsets),
    )
    with nogil:
        offsets[0] = 0
        for term in range(index.view.terms.size):
            offsets[term + 1] = offsets[term] + state_of(index, term).num_docs
        if offsets[index.view.terms.size] != index.num_postings:
            refuse_streams(&index.streams, MISCOUNTED)
        catch_up(&index.streams)  # or the threads would wait for one to do it
        threads = threads_for(index.num_postings, MOST_POSTINGS)
        matrix.index, matrix.offsets, matrix.num_tasks = &index.view, offsets, tasks_for(threads)
        run_tasks(fill_columns, &matrix, matrix.num_tasks, threads)
    return *arrays, index.view.num_docs
