"""Adding documents to an index, a run at a time."""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from cybytepool.core.errors cimport value_error
from cybytepool.core.index cimport TermState, docs_stream, index_cover_docs, index_cover_terms
from cybytepool.core.ints cimport int64s
from cybytepool.core.machine cimport prefetch_write
from cybytepool.core.memory cimport allocate_zeros, deallocate, with_capacity
from cybytepool.core.pacing cimport PACE_WORK, Pacer, new_pacer, pace
from cybytepool.core.records cimport records_forget_ids, records_keep_ids
from cybytepool.core.staged cimport (
    Staged, staged_free, staged_reserve, undo_note_staged, write_staged,
)
from cybytepool.core.terms cimport terms_add_missing, terms_look_up, undo_note_terms
from cybytepool.core.text cimport UTF8, Text
from cybytepool.core.tokens cimport (
    TEXTS, TOKEN_LISTS, UTF8_TEXTS, Tokens, check_lengths, document_size, new_documents,
    run_length, start_of, tokens_free, tokens_take,
)
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep, undo_note
from cybytepool.core.workers cimport MOST_THREADS, run_tasks, threads_for


cdef enum:
    STATE_AHEAD = 32  # tokens
    RUNS_A_THREAD = 2
    HUGE_DOCUMENT = 1 << 20  # characters: too many to go through again after Ctrl-C

cdef struct Posting:
    int32_t term
    int32_t next_doc  # the term's, before this

cdef struct Workspace:
    Index* index
    const Documents* documents
    Tokens* runs
    int most_runs
    int64_t starts[RUNS_A_THREAD * MOST_THREADS + 1]  # each run's first document
    bint seeks_ahead
    Staged staged
    Posting* postings  # of the run so far
    int64_t num_postings
    int64_t capacity


cdef void workspace_free(Workspace* workspace) noexcept nogil:
    cdef int run
    for run in range(workspace.most_runs):
        tokens_free(&workspace.runs[run])
    deallocate(workspace.runs)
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


cdef int64_t stage_run(
    const Index* index, const Tokens* tokens, Workspace* workspace
) noexcept nogil:
    """Line up the vints that the run's tokens make, and return how many there are."""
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


cdef int add_tokens(Workspace* workspace, const Tokens* tokens, bint were_sought) except -1 nogil:
    """Add all of a run's documents, or none."""
    cdef Index* index = workspace.index
    cdef int64_t added = 0
    cdef int64_t i
    cdef Undo undo
    index_cover_docs(index, tokens.num_docs)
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
        if were_sought:
            terms_add_missing(index.terms, &tokens.records, tokens.start, tokens.size, tokens.ids)
        else:
            terms_look_up(
                index.terms, &tokens.records, tokens.start, tokens.size, tokens.ids, &added
            )
        index_cover_terms(index)
        write_staged(&workspace.staged, NULL, stage_run(index, tokens, workspace))
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    for i in range(tokens.num_docs):
        index.lengths[index.num_docs + i] = <int32_t>(tokens.ends[i] - start_of(tokens, i))
    index.num_docs += tokens.num_docs
    index.num_postings += workspace.num_postings
    return 0


# A round is some runs that are split, and their terms sought, by as many threads as there are.
# One thread then adds them in turn.

cdef int plan_round(Workspace* workspace, int64_t first) except -1 nogil:
    """Return the number of runs. A huge document is a round by itself."""
    cdef const Documents* documents = workspace.documents
    cdef int count = 0
    cdef bint is_huge = False
    workspace.starts[0] = first
    while count < workspace.most_runs and first < documents.size and not is_huge:
        is_huge = document_size(documents, first) > HUGE_DOCUMENT
        if count == 0 or not is_huge:
            first += run_length(documents, first)
            count += 1
            workspace.starts[count] = first
    return count


cdef int prepare_run(void* context, int64_t run, int _thread) except -1 nogil:
    cdef Workspace* workspace = <Workspace*>context
    cdef Tokens* tokens = &workspace.runs[run]
    cdef int64_t first = workspace.starts[run]
    tokens_take(tokens, workspace.documents, first, workspace.starts[run + 1] - first)
    if workspace.seeks_ahead:
        terms_look_up(
            workspace.index.terms, &tokens.records, tokens.start, tokens.size, tokens.ids, NULL
        )
    return 0


cdef int add_singly(Workspace* workspace, int64_t end, int64_t* written) except -1 nogil:
    """After a failure: go through the rest of a round again, to keep all before the culprit."""
    records_forget_ids(&workspace.documents.records)
    while written[0] < end:
        tokens_take(workspace.runs, workspace.documents, written[0], 1)
        if workspace.documents.form == TOKEN_LISTS:
            check_lengths(workspace.runs)
        add_tokens(workspace, workspace.runs, False)
        written[0] += 1
    return 0


cdef int add_round(Workspace* workspace, int num_threads, int64_t* written) except -1 nogil:
    cdef int num_runs = plan_round(workspace, written[0])
    cdef int64_t end = workspace.starts[num_runs]
    cdef bint is_alone = end == written[0] + 1
    cdef int run
    workspace.seeks_ahead = num_runs > 1 and not records_keep_ids(&workspace.documents.records)
    try:
        run_tasks(prepare_run, workspace, num_runs, min(num_runs, num_threads))
        for run in range(num_runs):
            add_tokens(workspace, &workspace.runs[run], workspace.seeks_ahead)
            written[0] = workspace.starts[run + 1]
    finally:
        if written[0] < end and not is_alone:
            add_singly(workspace, end, written)
    return 0


cdef int index_add_documents(
    Index* index, const Documents* documents, int64_t* written
) except -1 nogil:
    cdef int threads = threads_for(documents.size, 1)
    cdef Pacer pacer = new_pacer()
    cdef Workspace workspace
    memset(&workspace, 0, sizeof(Workspace))
    workspace.index = index
    workspace.documents = documents
    workspace.most_runs = RUNS_A_THREAD * threads if threads > 1 else 1
    written[0] = 0
    workspace.runs = <Tokens*>allocate_zeros(workspace.most_runs, sizeof(Tokens))
    try:
        while written[0] < documents.size:
            pace(&pacer, PACE_WORK if written[0] else 0)
            add_round(&workspace, threads, written)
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
