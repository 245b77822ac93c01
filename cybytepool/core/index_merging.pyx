"""Appending one index to another."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from cybytepool.core.errors cimport value_error
from cybytepool.core.index cimport TermState, docs_stream, index_cover_docs, index_cover_terms
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.records cimport records_check, records_get
from cybytepool.core.runs cimport runs_get
from cybytepool.core.staged cimport (
    Staged, new_staged, staged_free, staged_reserve, undo_note_staged, write_staged,
)
from cybytepool.core.terms cimport terms_add_many, undo_note_terms
from cybytepool.core.tokens cimport MAX_COUNT
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep, undo_note
from cybytepool.core.vint cimport vint_decode


cdef inline int64_t take_vint(Span* encoded, uint64_t largest) except -1 nogil:
    cdef uint64_t value = 0
    cdef int64_t size = vint_decode(encoded.data, encoded.size, &value)
    if size == 0 or value > largest:
        value_error("a term's postings are cut off, or hold a number out of range")
    encoded.data += size
    encoded.size -= size
    return value


cdef int check_postings(
    Index* index, Span docs, Span positions, int64_t num_docs, TermState* found, Pacer* pacer
) except -1 nogil:
    """Check one term's postings, count them toward their documents' lengths, and sum them up."""
    cdef int32_t* lengths = index.lengths + index.num_docs
    cdef int64_t next_doc = 0
    cdef int64_t code, frequency, next_position, _i
    found.num_docs = 0
    while docs.size or found.num_docs == 0:
        code = take_vint(&docs, 2 * <uint64_t>MAX_COUNT)
        frequency = 1 if code & 1 else take_vint(&docs, MAX_COUNT)
        next_doc += (code >> 1) + 1
        if next_doc > num_docs or frequency == 0:
            value_error("a term occurs %lld times in document %lld", frequency, next_doc - 1)
        if frequency > MAX_COUNT - lengths[next_doc - 1]:
            value_error("document %lld has over %lld tokens", next_doc - 1, MAX_COUNT)
        lengths[next_doc - 1] += <int32_t>frequency
        found.num_docs += 1
        next_position = 0
        for _i in range(frequency if index.has_positions else 0):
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
    Index* index, int64_t num_docs, int64_t count, Records streams, Appended* appended
) except -1 nogil:
    """Stage each term's first code, and after all of those, the rest of its streams."""
    cdef Pacer pacer = new_pacer()
    cdef Span positions = Span(NULL, 0)
    cdef Span* docs
    cdef TermState* state
    cdef int64_t code, place, i
    cdef uint32_t id
    for i in range(count):
        state = &index.states[appended.terms[i]]
        if state.frequency:
            value_error("term %lld is listed twice", i)
        state.frequency = 1
        id = docs_stream(index, appended.terms[i])
        place = docs_stream(index, i)
        docs = &appended.rests[place]
        records_get(&streams, place, docs)
        appended.staged.ids[i] = appended.staged.ids[count + place] = id
        if index.has_positions:
            records_get(&streams, place + 1, &positions)
            appended.rests[place + 1] = positions
            appended.staged.ids[count + place + 1] = id + 1
        check_postings(index, docs[0], positions, num_docs, &appended.found[i], &pacer)
        # Only the first gap changes. It now also skips the documents since this term's last.
        code = take_vint(docs, 2 * <uint64_t>MAX_COUNT)
        appended.staged.words[i] = code + ((index.num_docs - state.next_doc) << 1)
    return 0


cdef void revert_counts(Undo* _undo, void* target, uint64_t num_docs) noexcept nogil:
    cdef Index* index = <Index*>target
    cdef int64_t i
    for i in range(index.states_capacity):
        index.states[i].frequency = 0
    for i in range(index.num_docs, index.num_docs + <int64_t>num_docs):
        if index.lengths[i]:  # looking first leaves untouched pages untouched
            index.lengths[i] = 0


cdef int append_index(
    Index* index, int64_t num_docs, Records terms, Records streams
) except -1 nogil:
    """Add the documents of another index, given as the exports of its terms and streams."""
    cdef int64_t count = records_check(&terms, MAX_COUNT)
    cdef int64_t num_streams = count << index.has_positions
    cdef Appended appended = Appended(NULL, NULL, NULL, new_staged())
    cdef TermState* state
    cdef Undo undo
    cdef int64_t i
    index_cover_docs(index, num_docs)
    if streams.size != num_streams:
        value_error("there are %lld terms and %lld streams", count, streams.size)
    undo_begin(&undo, index.streams.pool)
    undo_note_terms(&undo, index.terms)
    undo_note_staged(&undo, &appended.staged, index.streams)
    undo_note(&undo, revert_counts, index, num_docs)
    try:
        appended.terms = <int32_t*>allocate(count, sizeof(int32_t))
        appended.found = <TermState*>allocate(count, sizeof(TermState))
        appended.rests = <Span*>allocate(num_streams, sizeof(Span))
        staged_reserve(&appended.staged, count + num_streams)
        terms_add_many(index.terms, terms, appended.terms, &i)
        index_cover_terms(index)
        stage_streams(index, num_docs, count, streams, &appended)
        write_staged(&appended.staged, NULL, count)
        write_staged(&appended.staged, appended.rests, num_streams)
        for i in range(count):
            state = &index.states[appended.terms[i]]
            state.frequency = 0
            state.next_doc = <int32_t>(index.num_docs + appended.found[i].next_doc)
            state.num_docs += appended.found[i].num_docs
            index.num_postings += appended.found[i].num_docs
        index.num_docs += num_docs
        undo_keep(&undo)
    finally:
        undo_end(&undo)
        deallocate(appended.terms)
        deallocate(appended.found)
        deallocate(appended.rests)
        staged_free(&appended.staged)
    return 0


cdef int index_rebuild(Index* index, int64_t num_docs) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef Span docs, positions
    cdef int64_t term
    index_cover_docs(index, num_docs)
    index_cover_terms(index)
    for term in range(index.terms.size):
        runs_get(&index.streams.runs, docs_stream(index, term), &docs)
        runs_get(&index.streams.runs, docs_stream(index, term) + 1, &positions)
        positions.size *= index.has_positions
        check_postings(index, docs, positions, num_docs, &index.states[term], &pacer)
        index.num_postings += index.states[term].num_docs
    index.num_docs = num_docs
    return 0
