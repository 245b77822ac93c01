"""Writing and reading postings."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from cybytepool.core.arrays cimport records_check, records_get
from cybytepool.core.errors cimport overflow_error, value_error
from cybytepool.core.machine cimport prefetch_write
from cybytepool.core.memory cimport allocate, deallocate, resized, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.slices cimport SliceReader, reader_read_vint
from cybytepool.core.staged cimport (
    new_staged, staged_free, staged_reserve, undo_note_staged, write_staged_records,
    write_staged_vints,
)
from cybytepool.core.streams cimport streams_prefetch, streams_reader
from cybytepool.core.terms cimport terms_add_many, undo_note_terms
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep, undo_note
from cybytepool.core.vint cimport vint_decode


cdef inline uint32_t docs_stream(const Postings* postings, int64_t term) noexcept nogil:
    return <uint32_t>(term << postings.has_positions)


cdef int add_terms(Postings* postings, Records terms, int32_t* ids) except -1 nogil:
    cdef int64_t known = postings.capacity
    cdef int64_t written
    terms_add_many(postings.terms, terms, ids, &written)
    if postings.terms.size > MAX_INDEX_TERMS:
        overflow_error("an index holds at most %lld terms", MAX_INDEX_TERMS)
    if postings.terms.size > known:
        postings.states = <TermState*>with_capacity(
            postings.states, &postings.capacity, postings.terms.size, sizeof(TermState)
        )
        memset(postings.states + known, 0, (postings.capacity - known) * sizeof(TermState))
    return 0


cdef int check_num_docs(const Postings* postings, int64_t more) except -1 nogil:
    if not 0 <= more <= MAX_COUNT - postings.num_docs:
        overflow_error("cannot add %lld document(s): an index holds at most %lld", more, MAX_COUNT)
    return 0


# Adding a document

cdef void workspace_free(Workspace* workspace) noexcept nogil:
    deallocate(workspace.terms)
    deallocate(workspace.distinct)
    staged_free(&workspace.staged)


cdef int workspace_reserve(Workspace* workspace, int64_t count) except -1 nogil:
    if count > workspace.capacity:
        workspace.terms = <int32_t*>resized(workspace.terms, count, sizeof(int32_t))
        workspace.distinct = <int32_t*>resized(workspace.distinct, count, sizeof(int32_t))
        # A token makes at most two vints: a position, and a document or a frequency.
        staged_reserve(&workspace.staged, 2 * count)
        workspace.capacity = count
    return 0


cdef int write_tokens(Postings* postings, int64_t count, Workspace* workspace) except -1 nogil:
    cdef const int32_t* terms = workspace.terms
    cdef uint64_t* values = workspace.staged.words
    cdef uint32_t* ids = workspace.staged.ids
    cdef int32_t* distinct = workspace.distinct
    cdef int32_t doc = <int32_t>postings.num_docs
    cdef int64_t num_vints = 0
    cdef int64_t num_distinct = 0
    cdef TermState* state
    cdef int64_t i

    for i in range(count):
        prefetch_write(&postings.states[terms[i]])
        streams_prefetch(postings.streams, docs_stream(postings, terms[i]))
    for i in range(count):
        state = &postings.states[terms[i]]
        distinct[num_distinct] = terms[i]
        num_distinct += state.frequency == 0
        state.frequency += 1
        if postings.has_positions:
            ids[i] = docs_stream(postings, terms[i]) + 1
            values[i] = i - state.next_position
            state.next_position = <int32_t>(i + 1)
            num_vints += 1

    for i in range(num_distinct):
        state = &postings.states[distinct[i]]
        ids[num_vints] = docs_stream(postings, distinct[i])
        values[num_vints] = <uint64_t>(doc - state.next_doc) << 1 | (state.frequency == 1)
        num_vints += 1
        if state.frequency > 1:
            ids[num_vints] = ids[num_vints - 1]
            values[num_vints] = state.frequency
            num_vints += 1
        state.frequency = state.next_position = 0

    write_staged_vints(&workspace.staged, num_vints)
    for i in range(num_distinct):
        postings.states[distinct[i]].next_doc = doc + 1
        postings.states[distinct[i]].num_docs += 1
    postings.num_postings += num_distinct
    return 0


cdef int add_document(Postings* postings, Records tokens, Workspace* workspace) except -1 nogil:
    cdef int64_t count = tokens.offsets.size - 1
    cdef Undo undo
    check_num_docs(postings, 1)
    if count > MAX_COUNT:
        overflow_error("the document has %lld tokens; the limit is %lld", count, MAX_COUNT)
    workspace_reserve(workspace, count)
    undo_begin(&undo, postings.streams.pool)
    undo_note_terms(&undo, postings.terms)
    undo_note_staged(&undo, &workspace.staged, postings.streams)
    try:
        add_terms(postings, tokens, workspace.terms)
        write_tokens(postings, count, workspace)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    postings.num_docs += 1
    return 0


# Appending another index, which may come from a pickle and so is checked throughout

cdef inline int64_t take_vint(Span* encoded, uint64_t largest) except -1 nogil:
    cdef uint64_t value = 0
    cdef int64_t size = vint_decode(encoded.data, encoded.size, &value)
    if size == 0 or value > largest:
        value_error("a term's postings are cut off, or hold a number out of range")
    encoded.data += size
    encoded.size -= size
    return value


cdef int check_postings(
    Span docs, Span positions, bint has_positions, int64_t num_docs, TermState* found, Pacer* pacer
) except -1 nogil:
    """Check one term's postings, and find its `next_doc` and `num_docs`."""
    cdef int64_t next_doc = 0
    cdef int64_t code, frequency, next_position, _i
    found.num_docs = 0
    while docs.size or found.num_docs == 0:
        code = take_vint(&docs, 2 * <uint64_t>MAX_COUNT)
        frequency = 1 if code & 1 else take_vint(&docs, MAX_COUNT)
        next_doc += (code >> 1) + 1
        if next_doc > num_docs or frequency == 0:
            value_error("a term occurs %lld times in document %lld", frequency, next_doc - 1)
        found.num_docs += 1
        next_position = 0
        for _i in range(frequency if has_positions else 0):
            next_position += take_vint(&positions, MAX_COUNT) + 1
            if next_position > MAX_COUNT:
                value_error("a term occurs at position %lld", next_position - 1)
        pace(pacer, frequency)
    if positions.size:
        value_error("a term has more positions than occurrences")
    found.next_doc = <int32_t>next_doc
    return 0


cdef struct Appended:  # what append_index notes of each term
    int32_t* terms     # its id here
    TermState* found
    Span* rests        # its documents after the first code, then its positions
    Staged staged


cdef int stage_streams(
    Postings* postings, int64_t num_docs, int64_t count, Records streams, Appended* appended
) except -1 nogil:
    """Stage each term's first code, and after all of those, the rest of its streams."""
    cdef Pacer pacer = new_pacer()
    cdef Span positions = Span(NULL, 0)
    cdef Span* docs
    cdef TermState* state
    cdef int64_t code, place, i
    cdef uint32_t id
    for i in range(count):
        state = &postings.states[appended.terms[i]]
        if state.frequency:
            value_error("term %lld is listed twice", i)
        state.frequency = 1
        id = docs_stream(postings, appended.terms[i])
        place = docs_stream(postings, i)
        docs = &appended.rests[place]
        records_get(&streams, place, docs)
        appended.staged.ids[i] = appended.staged.ids[count + place] = id
        if postings.has_positions:
            records_get(&streams, place + 1, &positions)
            appended.rests[place + 1] = positions
            appended.staged.ids[count + place + 1] = id + 1
        check_postings(
            docs[0], positions, postings.has_positions, num_docs, &appended.found[i], &pacer
        )
        # Only the first gap changes. It now also skips the documents since this term's last.
        code = take_vint(docs, 2 * <uint64_t>MAX_COUNT)
        appended.staged.words[i] = code + ((postings.num_docs - state.next_doc) << 1)
    return 0


cdef void revert_frequencies(Undo* _undo, void* target, uint64_t _before) noexcept nogil:
    cdef Postings* postings = <Postings*>target
    cdef int64_t i
    for i in range(postings.capacity):
        postings.states[i].frequency = 0


cdef int append_index(
    Postings* postings, int64_t num_docs, Records terms, Records streams
) except -1 nogil:
    """Add the documents of another index, given as the exports of its terms and streams."""
    cdef int64_t count = records_check(&terms, MAX_COUNT)
    cdef int64_t num_streams = count << postings.has_positions
    cdef Appended appended = Appended(NULL, NULL, NULL, new_staged())
    cdef TermState* state
    cdef Undo undo
    cdef int64_t i
    check_num_docs(postings, num_docs)
    if streams.offsets.size - 1 != num_streams:
        value_error("there are %lld terms and %lld streams", count, streams.offsets.size - 1)
    undo_begin(&undo, postings.streams.pool)
    undo_note_terms(&undo, postings.terms)
    undo_note_staged(&undo, &appended.staged, postings.streams)
    undo_note(&undo, revert_frequencies, postings, 0)
    try:
        appended.terms = <int32_t*>allocate(count, sizeof(int32_t))
        appended.found = <TermState*>allocate(count, sizeof(TermState))
        appended.rests = <Span*>allocate(num_streams, sizeof(Span))
        staged_reserve(&appended.staged, count + num_streams)
        add_terms(postings, terms, appended.terms)
        stage_streams(postings, num_docs, count, streams, &appended)
        write_staged_vints(&appended.staged, count)
        write_staged_records(&appended.staged, appended.rests, num_streams)
        for i in range(count):
            state = &postings.states[appended.terms[i]]
            state.frequency = 0
            state.next_doc = <int32_t>(postings.num_docs + appended.found[i].next_doc)
            state.num_docs += appended.found[i].num_docs
            postings.num_postings += appended.found[i].num_docs
        postings.num_docs += num_docs
        undo_keep(&undo)
    finally:
        undo_end(&undo)
        deallocate(appended.terms)
        deallocate(appended.found)
        deallocate(appended.rests)
        staged_free(&appended.staged)
    return 0


# Reading

cdef int64_t read_postings(
    const Postings* postings, int64_t term, int32_t* docs, int32_t* frequencies
) except -1 nogil:
    """Fill in a term's `num_docs` documents, and return the sum of its frequencies."""
    cdef Pacer pacer = new_pacer()
    cdef SliceReader reader
    cdef uint64_t code = 0
    cdef uint64_t frequency
    cdef int64_t next_doc = 0
    cdef int64_t total = 0
    cdef int64_t i
    streams_reader(postings.streams, docs_stream(postings, term), &reader)
    for i in range(postings.states[term].num_docs):
        pace(&pacer, 1)
        reader_read_vint(postings.streams.pool, &reader, &code)
        frequency = 1
        if not code & 1:
            reader_read_vint(postings.streams.pool, &reader, &frequency)
        next_doc += (code >> 1) + 1
        docs[i] = <int32_t>(next_doc - 1)
        frequencies[i] = <int32_t>frequency
        total += frequencies[i]
    return total


cdef int read_positions(
    const Postings* postings, int64_t term, const int32_t* frequencies, int32_t* positions
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef SliceReader reader
    cdef uint64_t gap = 0
    cdef int64_t next_position, i, j
    streams_reader(postings.streams, docs_stream(postings, term) + 1, &reader)
    for i in range(postings.states[term].num_docs):
        pace(&pacer, frequencies[i])
        next_position = 0
        for j in range(frequencies[i]):
            reader_read_vint(postings.streams.pool, &reader, &gap)
            next_position += gap + 1
            positions[j] = <int32_t>(next_position - 1)
        positions += frequencies[i]
    return 0


cdef int read_matrix(
    const Postings* postings, int64_t* offsets, int32_t* docs, int32_t* frequencies
) except -1 nogil:
    """Every term's postings in turn: `num_postings` of them, and `terms.size + 1` offsets."""
    cdef Pacer pacer = new_pacer()
    cdef int64_t term, start
    offsets[0] = 0
    for term in range(postings.terms.size):
        start = offsets[term]
        pace(&pacer, read_postings(postings, term, docs + start, frequencies + start))
        offsets[term + 1] = start + postings.states[term].num_docs
    return 0
