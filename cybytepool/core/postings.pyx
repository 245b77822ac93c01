"""Writing and reading postings."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from cybytepool cimport (
    SliceReader, Span, StreamsMark, reader_read_vint, records_check, records_get,
    streams_commit_vints, streams_mark, streams_prefetch, streams_reader, streams_rollback,
    streams_tail, streams_write, streams_write_vint, terms_add_many, terms_truncate, vint_decode,
)
from cybytepool.core.errors cimport Pacer, new_pacer, overflow_error, pace, value_error
from cybytepool.core.machine cimport prefetch_write
from cybytepool.core.memory cimport allocate, deallocate, with_capacity


cdef enum:
    # A token makes at most two vints: a position, and a document or a frequency.
    # Beside them it has a term id, and a place in the list of distinct terms.
    TOKEN_BYTES = 2 * (8 + 4) + 4 + 4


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

cdef int write_tokens(
    Postings* postings, const int32_t* terms, int64_t count, void* scratch
) except -1 nogil:
    cdef uint64_t* values = <uint64_t*>scratch
    cdef uint32_t* ids = <uint32_t*>(values + 2 * count)
    cdef int32_t* distinct = <int32_t*>(ids + 2 * count)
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

    streams_commit_vints(postings.streams, ids, values, num_vints)
    for i in range(num_distinct):
        postings.states[distinct[i]].next_doc = doc + 1
        postings.states[distinct[i]].num_docs += 1
    postings.num_postings += num_distinct
    return 0


cdef int add_document(Postings* postings, Records tokens, Workspace* workspace) except -1 nogil:
    cdef int64_t count = tokens.offsets.size - 1
    cdef int64_t known = postings.terms.size
    cdef StreamsMark mark = streams_mark(postings.streams)
    cdef bint done = False
    check_num_docs(postings, 1)
    if count > MAX_COUNT:
        overflow_error("the document has %lld tokens; the limit is %lld", count, MAX_COUNT)
    workspace.memory = with_capacity(workspace.memory, &workspace.capacity, count, TOKEN_BYTES)
    cdef int32_t* terms = <int32_t*>(<uint8_t*>workspace.memory + count * (TOKEN_BYTES - 4))
    try:
        add_terms(postings, tokens, terms)
        write_tokens(postings, terms, count, workspace.memory)
        done = True
    finally:
        if not done:
            terms_truncate(postings.terms, known)
            streams_rollback(postings.streams, mark, NULL, NULL, 0)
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


cdef int survey(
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
    uint32_t* ids      # the streams written, and their tails before, to undo that
    uint64_t* tails
    int64_t num_written


cdef uint32_t note_stream(
    const Postings* postings, Appended* appended, uint32_t id
) noexcept nogil:
    appended.ids[appended.num_written] = id
    appended.tails[appended.num_written] = streams_tail(postings.streams, id)
    appended.num_written += 1
    return id


cdef int append_streams(
    Postings* postings, int64_t num_docs, int64_t count, Records streams, Appended* appended
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef Span docs
    cdef Span positions = Span(NULL, 0)
    cdef TermState* state
    cdef int64_t code, i
    cdef uint32_t id
    for i in range(count):
        state = &postings.states[appended.terms[i]]
        if state.frequency:
            value_error("term %lld is listed twice", i)
        state.frequency = 1
        records_get(&streams, docs_stream(postings, i), &docs)
        if postings.has_positions:
            records_get(&streams, docs_stream(postings, i) + 1, &positions)
        survey(docs, positions, postings.has_positions, num_docs, &appended.found[i], &pacer)

        # Only the first gap changes. It now also skips the documents since this term's last.
        code = take_vint(&docs, 2 * <uint64_t>MAX_COUNT)
        id = note_stream(postings, appended, docs_stream(postings, appended.terms[i]))
        streams_write_vint(postings.streams, id, code + ((postings.num_docs - state.next_doc) << 1))
        streams_write(postings.streams, id, docs.data, docs.size)
        if postings.has_positions:
            id = note_stream(postings, appended, id + 1)
            streams_write(postings.streams, id, positions.data, positions.size)
    return 0


cdef int append_index(
    Postings* postings, int64_t num_docs, Records terms, Records streams
) except -1 nogil:
    """Add the documents of another index, given as the exports of its terms and streams."""
    cdef int64_t count = records_check(&terms, MAX_COUNT)
    cdef int64_t known = postings.terms.size
    cdef StreamsMark mark = streams_mark(postings.streams)
    cdef bint done = False
    cdef Appended appended
    cdef TermState* state
    cdef int64_t i
    check_num_docs(postings, num_docs)
    if streams.offsets.size - 1 != count << postings.has_positions:
        value_error("there are %lld terms and %lld streams", count, streams.offsets.size - 1)
    # All four arrays in one allocation. A term has up to two streams.
    appended.tails = <uint64_t*>allocate(count * (2 * (8 + 4) + sizeof(TermState) + 4))
    appended.ids = <uint32_t*>(appended.tails + 2 * count)
    appended.found = <TermState*>(appended.ids + 2 * count)
    appended.terms = <int32_t*>(appended.found + count)
    appended.num_written = 0
    try:
        add_terms(postings, terms, appended.terms)
        append_streams(postings, num_docs, count, streams, &appended)
        for i in range(count):
            state = &postings.states[appended.terms[i]]
            state.frequency = 0
            state.next_doc = <int32_t>(postings.num_docs + appended.found[i].next_doc)
            state.num_docs += appended.found[i].num_docs
            postings.num_postings += appended.found[i].num_docs
        postings.num_docs += num_docs
        done = True
    finally:
        if not done:
            for i in range(postings.capacity):
                postings.states[i].frequency = 0
            terms_truncate(postings.terms, known)
            streams_rollback(
                postings.streams, mark, appended.ids, appended.tails, appended.num_written
            )
        deallocate(appended.tails)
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
