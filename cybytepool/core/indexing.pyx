"""Adding documents to an index, a run at a time."""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from cybytepool.core.errors cimport value_error
from cybytepool.core.index cimport TermState, docs_stream, index_cover_docs, index_cover_terms
from cybytepool.core.ints cimport int64s
from cybytepool.core.machine cimport prefetch_write
from cybytepool.core.memory cimport deallocate, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.records cimport records_forget_ids
from cybytepool.core.staged cimport (
    Staged, staged_free, staged_reserve, undo_note_staged, write_staged_vints,
)
from cybytepool.core.terms cimport terms_look_up, undo_note_terms
from cybytepool.core.text cimport UTF8, Text
from cybytepool.core.tokens cimport (
    TEXTS, TOKEN_LISTS, UTF8_TEXTS, Tokens, check_lengths, new_documents, run_length, start_of,
    tokens_free, tokens_take,
)
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep, undo_note


cdef enum:
    STATE_AHEAD = 32  # tokens

cdef struct Posting:
    int32_t term
    int32_t next_doc  # the term's, before this

cdef struct Workspace:
    Index* index
    Tokens tokens
    Staged staged
    Posting* postings  # of the run so far
    int64_t num_postings
    int64_t capacity


cdef void workspace_free(Workspace* workspace) noexcept nogil:
    tokens_free(&workspace.tokens)
    staged_free(&workspace.staged)
    deallocate(workspace.postings)


cdef void revert_states(Undo* _undo, void* target, uint64_t _before) noexcept nogil:
    cdef Workspace* workspace = <Workspace*>target
    cdef TermState* state
    cdef int64_t i
    for i in reversed(range(workspace.num_postings)):
        state = &workspace.index.states[workspace.postings[i].term]
        state.next_doc = workspace.postings[i].next_doc
        state.num_docs -= 1


cdef int64_t stage_run(const Index* index, Workspace* workspace) noexcept nogil:
    """Line up the vints that the run's tokens make, and return how many there are."""
    cdef const Tokens* tokens = &workspace.tokens
    cdef const int32_t* terms = tokens.ids
    cdef TermState* states = index.states
    cdef Posting* postings = workspace.postings
    cdef uint32_t* ids = workspace.staged.ids
    cdef uint64_t* values = workspace.staged.words
    cdef bint has_positions = index.has_positions
    cdef int32_t doc = <int32_t>index.num_docs
    cdef int64_t start = 0
    cdef int64_t count = 0
    cdef int64_t num_postings = 0
    cdef int64_t first_posting, number, i
    cdef int32_t frequency
    cdef TermState* state
    for number in range(tokens.num_docs):
        first_posting = num_postings
        # Which tokens repeat is hard to predict, so everything is stored, and only what
        # turns out to be needed is counted.
        for i in range(start, tokens.ends[number]):
            prefetch_write(&states[terms[min(i + STATE_AHEAD, tokens.size - 1)]])
            state = &states[terms[i]]
            postings[num_postings].term = terms[i]
            num_postings += state.frequency == 0
            state.frequency += 1
            if has_positions:
                ids[count] = docs_stream(index, terms[i]) + 1
                values[count] = i - start - state.next_position
                state.next_position = <int32_t>(i - start + 1)
                count += 1
        for i in range(first_posting, num_postings):
            state = &states[postings[i].term]
            frequency = state.frequency
            postings[i].next_doc = state.next_doc
            ids[count] = ids[count + 1] = docs_stream(index, postings[i].term)
            values[count] = <uint64_t>(doc - state.next_doc) << 1 | (frequency == 1)
            values[count + 1] = frequency
            count += 1 + (frequency > 1)
            state[0] = TermState(doc + 1, state.num_docs + 1, 0, 0)
        start = tokens.ends[number]
        doc += 1
    workspace.num_postings = num_postings
    return count


cdef int add_run(
    Workspace* workspace, const Documents* documents, int64_t first, int64_t count
) except -1 nogil:
    """Add all of these documents, or none."""
    cdef Index* index = workspace.index
    cdef Tokens* tokens = &workspace.tokens
    cdef int64_t added = 0
    cdef int64_t i
    cdef Undo undo
    index_cover_docs(index, count)
    tokens_take(tokens, documents, first, count)
    # A token makes at most two vints: a position, and a document or a frequency.
    staged_reserve(&workspace.staged, 2 * tokens.ids_capacity + 1)
    workspace.postings = <Posting*>with_capacity(
        workspace.postings, &workspace.capacity, tokens.size, sizeof(Posting)
    )
    workspace.num_postings = 0
    undo_begin(&undo, index.streams.pool)
    undo_note_terms(&undo, index.terms)
    undo_note_staged(&undo, &workspace.staged, index.streams)
    undo_note(&undo, revert_states, workspace, 0)
    try:
        terms_look_up(index.terms, &tokens.records, tokens.start, tokens.size, tokens.ids, &added)
        index_cover_terms(index)
        write_staged_vints(&workspace.staged, stage_run(index, workspace))
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    for i in range(count):
        index.lengths[index.num_docs + i] = <int32_t>(tokens.ends[i] - start_of(tokens, i))
    index.num_docs += count
    index.num_postings += workspace.num_postings
    return 0


cdef int add_next_run(
    Workspace* workspace, const Documents* documents, int64_t* written
) except -1 nogil:
    cdef int64_t count = run_length(documents, written[0])
    cdef int64_t end = written[0] + count
    try:
        add_run(workspace, documents, written[0], count)
        written[0] = end
    finally:
        if count > 1 and written[0] < end:  # go through it again, to keep all before the culprit
            records_forget_ids(&documents.records)
            while written[0] < end:
                if documents.form == TOKEN_LISTS:
                    tokens_take(&workspace.tokens, documents, written[0], 1)
                    check_lengths(&workspace.tokens)
                add_run(workspace, documents, written[0], 1)
                written[0] += 1
    return 0


cdef int index_add_documents(
    Index* index, const Documents* documents, int64_t* written
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef Workspace workspace
    memset(&workspace, 0, sizeof(Workspace))
    workspace.index = index
    written[0] = 0
    try:
        while written[0] < documents.size:
            pace(&pacer, 16 * (workspace.tokens.size + workspace.tokens.num_docs))
            add_next_run(&workspace, documents, written)
    finally:
        workspace_free(&workspace)
    return 0


cdef int index_add_texts(Index* index, Records texts, int64_t* written) except -1 nogil:
    cdef Documents documents = new_documents(UTF8_TEXTS, texts.size)
    documents.records = texts
    return index_add_documents(index, &documents, written)


cdef int64_t add_one(Index* index, const Documents* document) except -1 nogil:
    cdef int64_t written
    index_add_documents(index, document, &written)
    return index.num_docs - 1


cdef int64_t index_add_text(Index* index, const uint8_t* text, int64_t size) except -1 nogil:
    cdef Documents document = new_documents(TEXTS, 1)
    cdef Text utf8 = Text(text, size, UTF8)
    if size < 0:
        value_error("size is %lld; it cannot be negative", size)
    document.texts = &utf8
    return add_one(index, &document)


cdef int64_t index_add_tokens(Index* index, Records tokens) except -1 nogil:
    cdef Documents document = new_documents(TOKEN_LISTS, 1)
    cdef int64_t[2] bounds = [0, tokens.size]
    document.records = tokens
    document.bounds = int64s(bounds, 2)
    return add_one(index, &document)
