"""Adding to an index: documents, a group at a time, or another index."""

from libc.stdint cimport INT64_MAX, int32_t, uint32_t, uint64_t
from libc.string cimport memset

from cybytepool.index.store cimport (
    TermState, check_postings, cover_docs, cover_terms, docs_stream, take_code,
)
from cybytepool.index.tokens cimport (
    TOKEN_LISTS, Tokens, check_lengths, document_size, group_length, look_up_tokens, start_of,
    tokens_free, tokens_take,
)
from cybytepool.inputs.strings cimport forget_ids, load_strings
from cybytepool.keyed.store cimport Snapshot, snapshot_of
from cybytepool.keys.table cimport Search, look_up, undo_note_keys
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep, undo_note
from cybytepool.runtime.machine cimport Span, prefetch_write
from cybytepool.runtime.memory cimport allocate, allocate_zeros, deallocate, grow_array
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.runtime.workers cimport MOST_THREADS, run_tasks, threads_for
from cybytepool.streams.buffer cimport prepare_for_undo, stop_buffering
from cybytepool.streams.staged cimport (
    Staged, staged_free, staged_reserve, undo_note_staged, write_staged,
)


cdef enum:
    STATE_AHEAD = 32  # tokens
    GROUPS_A_THREAD = 2
    HUGE_DOCUMENT = 1 << 20  # characters: too many to go through again after Ctrl-C

cdef struct Posting:
    int32_t term
    int32_t next_doc  # the term's, before this

cdef struct Workspace:
    Index* index
    const Documents* documents
    Tokens* groups
    int most_groups
    int64_t starts[GROUPS_A_THREAD * MOST_THREADS + 1]  # each group's first document
    Staged staged
    Posting* postings  # of the group so far
    int64_t num_postings
    int64_t capacity


cdef void workspace_free(Workspace* workspace) noexcept nogil:
    cdef int group
    for group in range(workspace.most_groups):
        tokens_free(&workspace.groups[group])
    deallocate(workspace.groups)
    staged_free(&workspace.staged)
    deallocate(workspace.postings)


cdef void revert_states(Undo* _undo, void* target, uint64_t _before) noexcept nogil:
    cdef Workspace* workspace = <Workspace*>target
    cdef TermState* state
    cdef int64_t i
    for i in reversed(range(workspace.num_postings)):
        state = &(<IndexStore>workspace.index.owner).states[workspace.postings[i].term]
        state.next_doc = workspace.postings[i].next_doc
        state.num_docs -= 1


cdef int64_t stage_group(
    IndexStore index, const Tokens* tokens, Workspace* workspace
) noexcept nogil:
    """Line up the vints that the group's tokens make, and return how many there are."""
    cdef const int32_t* terms = tokens.ids
    cdef TermState* states = index.states
    cdef Posting* postings = workspace.postings
    cdef uint32_t* ids = workspace.staged.ids
    cdef uint64_t* values = &workspace.staged.writes.value
    cdef bint has_positions = index.view.has_positions
    cdef int32_t doc = <int32_t>index.view.num_docs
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
                ids[count] = 2 * terms[i] + 1
                values[count] = i - start - state.next_position
                state.next_position = <int32_t>(i - start + 1)
                count += 1
        for i in range(first_posting, num_postings):
            state = &states[postings[i].term]
            frequency = state.frequency
            postings[i].next_doc = state.next_doc
            ids[count] = ids[count + 1] = postings[i].term << has_positions
            values[count] = <uint64_t>(doc - state.next_doc) << 1 | (frequency == 1)
            values[count + 1] = frequency
            count += 1 + (frequency > 1)
            state[0] = TermState(doc + 1, state.num_docs + 1, 0, 0)
        start = tokens.ends[number]
        doc += 1
    workspace.num_postings = num_postings
    return count


cdef int add_tokens(IndexStore index, Workspace* workspace, Tokens* tokens) except -1 nogil:
    """Add all of a group's documents, or none."""
    cdef int64_t i
    cdef Undo undo
    cover_docs(index, tokens.num_docs)
    # A token makes at most two vints: a position, and a document or a frequency.
    staged_reserve(&workspace.staged, 2 * tokens.ids_capacity + 1)
    grow_array(&workspace.postings, &workspace.capacity, tokens.size, sizeof(Posting))
    workspace.num_postings = 0
    prepare_for_undo(&index.streams, 2 * tokens.size)
    undo_begin(&undo, index.streams.pool)
    undo_note_keys(&undo, index.keys)
    undo_note_staged(&undo, &workspace.staged, &index.streams)
    undo_note(&undo, revert_states, workspace, 0)
    try:
        look_up_tokens(index.view.terms, tokens, True)
        cover_terms(index)
        write_staged(&workspace.staged, NULL, stage_group(index, tokens, workspace))
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    for i in range(tokens.num_docs):
        index.lengths[index.view.num_docs + i] = <int32_t>(tokens.ends[i] - start_of(tokens, i))
    index.view.num_docs += tokens.num_docs
    index.num_postings += workspace.num_postings
    index.num_tokens += tokens.size


# A round is some groups that are split by as many threads as there are. One then adds them in turn.

cdef int plan_round(Workspace* workspace, int64_t first) except -1 nogil:
    """Return the number of groups. A huge document is a round by itself."""
    cdef const Documents* documents = workspace.documents
    cdef int count = 0
    cdef bint is_huge = False
    workspace.starts[0] = first
    while count < workspace.most_groups and first < documents.size and not is_huge:
        is_huge = document_size(documents, first) > HUGE_DOCUMENT
        if count == 0 or not is_huge:
            first += group_length(documents, first)
            count += 1
            workspace.starts[count] = first
    return count


cdef int split_group(void* context, int64_t group, int _thread) except -1 nogil:
    cdef Workspace* workspace = <Workspace*>context
    cdef int64_t first = workspace.starts[group]
    cdef int64_t count = workspace.starts[group + 1] - first
    return tokens_take(&workspace.groups[group], workspace.documents, first, count)


cdef int add_singly(Workspace* workspace, int64_t end, int64_t* written) except -1 nogil:
    """After a failure: go through the rest of a round again, to keep all before the culprit."""
    forget_ids(&workspace.documents.strings)
    while written[0] < end:
        tokens_take(workspace.groups, workspace.documents, written[0], 1)
        if workspace.documents.kind == TOKEN_LISTS:
            check_lengths(workspace.groups)
        add_tokens(<IndexStore>workspace.index.owner, workspace, workspace.groups)
        written[0] += 1


cdef int add_round(Workspace* workspace, int num_threads, int64_t* written) except -1 nogil:
    cdef int num_groups = plan_round(workspace, written[0])
    cdef int64_t end = workspace.starts[num_groups]
    cdef bint is_alone = end == written[0] + 1
    cdef int group
    try:
        run_tasks(split_group, workspace, num_groups, min(num_groups, num_threads))
        for group in range(num_groups):
            add_tokens(<IndexStore>workspace.index.owner, workspace, &workspace.groups[group])
            written[0] = workspace.starts[group + 1]
    finally:
        if written[0] < end and not is_alone:
            add_singly(workspace, end, written)


cdef int add_documents(Index* index, const Documents* documents, int64_t* written) except -1 nogil:
    cdef int threads = 1 if documents.kind == TOKEN_LISTS else threads_for(documents.size, 1)
    cdef Steps step = in_steps(written[0], documents.size, documents.size)
    cdef Workspace workspace
    memset(&workspace, 0, sizeof(Workspace))
    workspace.index = index
    workspace.documents = documents
    workspace.most_groups = GROUPS_A_THREAD * threads if threads > 1 else 1
    workspace.groups = <Tokens*>allocate_zeros(workspace.most_groups, sizeof(Tokens))
    try:
        while next_step(&step):
            add_round(&workspace, threads, written)
            step.count = written[0] - step.start
    finally:
        workspace_free(&workspace)


# Another index. It may come from a mapped file, so it is checked

cdef struct Appended:  # all zeros is an empty one
    int64_t num_docs
    int32_t* lengths   # of each document
    int32_t* terms     # of each term: its id here,
    TermState* found   # its state there,
    Span* rests        # and its documents after the first code, then its positions
    Staged staged


cdef int stage_streams(IndexStore index, Snapshot other, Appended* appended) except -1 nogil:
    """Stage each term's first code, and after all of those, the rest of its streams."""
    cdef int64_t count = other.keys.strings.size
    cdef bint has_positions = index.view.has_positions
    cdef int64_t i = -1
    cdef int64_t skipped, place, each
    cdef Span* streams
    while next_index(&i, count):
        place = docs_stream(index, i)
        streams = appended.rests + place
        load_strings(&other.streams, place, 1 + has_positions, INT64_MAX, streams)
        check_postings(
            streams[0], streams[has_positions], has_positions, appended.num_docs, appended.lengths,
            &appended.found[i],
        )
        appended.staged.ids[i] = docs_stream(index, appended.terms[i])
        for each in range(1 + has_positions):
            appended.staged.ids[count + place + each] = appended.staged.ids[i] + each
        # Only the first gap changes. It now also skips the documents since this term's last.
        skipped = index.view.num_docs - index.states[appended.terms[i]].next_doc
        appended.staged.writes[i].value = take_code(streams, INT64_MAX) + (skipped << 1)


cdef int append_snapshot(IndexStore index, Snapshot other, Appended* appended) except -1 nogil:
    cdef int64_t count = other.keys.strings.size
    cdef TermState* state
    cdef int64_t progress, i
    cdef Undo undo
    cover_docs(index, appended.num_docs)
    appended.lengths = <int32_t*>allocate_zeros(appended.num_docs, sizeof(int32_t))
    appended.terms = <int32_t*>allocate(count, sizeof(int32_t))
    appended.found = <TermState*>allocate(count, sizeof(TermState))
    appended.rests = <Span*>allocate(other.streams.size, sizeof(Span))
    staged_reserve(&appended.staged, count + other.streams.size)
    stop_buffering(&index.streams)
    undo_begin(&undo, index.streams.pool)
    undo_note_keys(&undo, index.keys)
    undo_note_staged(&undo, &appended.staged, &index.streams)
    try:
        look_up(index.keys, Search(&other.keys, 0, count, appended.terms, &progress))
        cover_terms(index)
        stage_streams(index, other, appended)
        write_staged(&appended.staged, NULL, count)
        write_staged(&appended.staged, appended.rests, other.streams.size)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    for i in range(count):
        state = &index.states[appended.terms[i]]
        state.next_doc = <int32_t>(index.view.num_docs + appended.found[i].next_doc)
        state.num_docs += appended.found[i].num_docs
        index.num_postings += appended.found[i].num_docs
    for i in range(appended.num_docs):
        if appended.lengths[i]:  # looking first leaves untouched pages untouched
            index.lengths[index.view.num_docs + i] = appended.lengths[i]
            index.num_tokens += appended.lengths[i]
    index.view.num_docs += appended.num_docs


cdef int merge_index(IndexStore index, IndexStore other) except -1:
    cdef Snapshot snapshot = snapshot_of(other)
    cdef Appended appended
    memset(&appended, 0, sizeof(Appended))
    appended.num_docs = other.view.num_docs
    try:
        with nogil:
            return append_snapshot(index, snapshot, &appended)
    finally:
        deallocate(appended.lengths)
        deallocate(appended.terms)
        deallocate(appended.found)
        deallocate(appended.rests)
        staged_free(&appended.staged)
