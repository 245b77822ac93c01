"""The term table: hashing terms, and looking them up."""

from libc.stdint cimport INT64_MAX, uint32_t, uint64_t
from libc.string cimport memcmp

from cybytepool.core.errors cimport value_error
from cybytepool.core.machine cimport copy_short, fold, likely, load32, load64, prefetch, unlikely
from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.memory cimport deallocate, return_to_system, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport MAX_TERM_LENGTH, left_in_block, pool_at, pool_reserve, store_term
from cybytepool.core.records cimport (
    WIDE_LOAD, load_codes, load_records, records_check, records_chunk, records_keep_ids,
    records_num_bytes,
)
from cybytepool.core.runs cimport runs_check_ahead, runs_locate
from cybytepool.core.slots cimport (
    LOOK_UP_RUN, first_candidate, home, next_candidate, prefetch_home, scatter, slots_add,
    slots_begin, slots_check, slots_check_ahead, slots_free, slots_make_room, undo_note_slots,
)
from cybytepool.core.team_look_up cimport Search, add_missing, search_as_team
from cybytepool.core.undo cimport undo_note_number


cdef enum:
    SHORT = 15  # a term this long fits in two words with its size, and is compared as such

cdef struct Key:
    uint64_t low, high  # the bytes of a short term, padded with zeros
    const uint8_t* data
    int64_t size
    uint64_t hash

# For each size of short term, the bits of the two words that it fills.
cdef uint64_t[SHORT + 1] LOW_MASK = [(1 << 8 * min(size, 8)) - 1 for size in range(16)]
cdef uint64_t[SHORT + 1] HIGH_MASK = [(1 << 8 * max(size - 8, 0)) - 1 for size in range(16)]


cdef inline void load_exactly(const uint8_t* data, int64_t size, Key* key) noexcept nogil:
    """A short term's words, from loads that overlap and so stay within it."""
    key.low = key.high = 0
    if size >= 8:
        key.low = load64(data)
        key.high = load64(data + size - 8) >> 8 >> 8 * (SHORT - size)
    elif size >= 4:
        key.low = load32(data) | <uint64_t>load32(data + size - 4) << 8 * (size - 4)
    elif size:
        key.low = data[0] | data[size >> 1] << 8 * (size >> 1) | data[size - 1] << 8 * (size - 1)


cdef inline void make_key(const Terms* terms, Span term, bint is_wide, Key* key) noexcept nogil:
    """Hash a term. If it `is_wide`, WIDE_LOAD bytes can be read there, however short it is."""
    cdef const uint64_t* seed = &terms.slots.seed[0]
    cdef const uint8_t* data = term.data
    cdef int64_t size = term.size
    cdef uint64_t state
    cdef int64_t done
    key.data = data
    key.size = size
    if likely(size <= SHORT):
        if likely(is_wide):
            key.low = load64(data) & LOW_MASK[size]
            key.high = load64(data + 8) & HIGH_MASK[size]
        else:
            load_exactly(data, size, key)
        state = fold(key.low ^ seed[0], (key.high | <uint64_t>size << 56) ^ seed[1])
    else:
        key.low = key.high = 0
        state = fold(size ^ seed[1], seed[2])
        for done in range(0, size, 16):
            data = key.data + min(done, size - 16)  # the last piece overlaps the one before
            state = fold(load64(data) ^ seed[0], load64(data + 8) ^ state) + seed[1]
    key.hash = scatter(state)


cdef inline bint has_slack(const Terms* terms, int64_t id) noexcept nogil:
    """Whether WIDE_LOAD bytes can be read where a short term is stored."""
    return id < terms.runs.size or left_in_block(terms.addresses[id - terms.runs.size]) > WIDE_LOAD


cdef int hash_terms(const void* table, int64_t first, int64_t count, uint64_t* out) except -1 nogil:
    cdef const Terms* terms = <const Terms*>table
    cdef Span term
    cdef Key key
    cdef int64_t i
    for i in range(count):
        terms_get(terms, first + i, &term)
        make_key(terms, term, has_slack(terms, first + i), &key)
        out[i] = key.hash
    return 0


cdef inline bint is_short_key(const uint8_t* data, int64_t size, const Key* key) noexcept nogil:
    return not (
        <uint64_t>(size ^ key.size)
        | ((load64(data) & LOW_MASK[key.size]) ^ key.low)
        | ((load64(data + 8) & HIGH_MASK[key.size]) ^ key.high)
    )


cdef inline int holds(const Terms* terms, int64_t id, const Key* key) except -1 nogil:
    """Whether the term with this id is `key`."""
    cdef bint is_short = key.size <= SHORT and has_slack(terms, id)
    cdef const uint8_t* stored
    cdef Span term
    if likely(is_short and id >= terms.runs.size):
        stored = pool_at(terms.pool, terms.addresses[id - terms.runs.size])
        return is_short_key(stored + 1, stored[0], key)
    terms_get(terms, id, &term)
    if is_short:
        return is_short_key(term.data, term.size, key)
    return term.size == key.size and (key.size == 0 or memcmp(term.data, key.data, key.size) == 0)


cdef inline int64_t find_key(const Terms* terms, const Key* key) except -2 nogil:
    cdef uint32_t index = home(&terms.slots, key.hash)
    slots_check(&terms.slots, key.hash)
    cdef int64_t id = next_candidate(&terms.slots, key.hash, &index)
    while id >= 0 and not holds(terms, id, key):
        id = next_candidate(&terms.slots, key.hash, &index)
    return id


cdef int64_t insert(Terms* terms, const Key* key) except -1 nogil:
    cdef int64_t id = terms.size
    cdef int64_t place = id - terms.runs.size
    slots_make_room(&terms.slots)
    if place == terms.capacity:
        terms.addresses = <int64_t*>with_capacity(
            terms.addresses, &terms.capacity, place + 1, sizeof(int64_t)
        )
    terms.addresses[place] = store_term(terms.pool, key.data, key.size)
    slots_add(&terms.slots, key.hash)
    terms.size += 1
    terms.num_bytes += key.size
    return id


cdef int terms_begin(Terms* terms, Pool* pool) except -1:
    terms.pool = pool
    return slots_begin(&terms.slots, hash_terms, terms)


cdef void terms_adopt(Terms* terms, Runs runs) noexcept nogil:
    """Replace the terms by these runs. The slots are left to the caller."""
    deallocate(terms.addresses)
    return_to_system(terms.capacity * sizeof(int64_t))
    terms.addresses = NULL
    terms.capacity = 0
    terms.runs = runs
    terms.size = runs.size
    terms.num_bytes = runs.data.size
    terms.generation += 1


cdef void terms_free(Terms* terms) noexcept nogil:
    """Forget every term. Their bytes stay in the pool."""
    terms_adopt(terms, Runs(Span(NULL, 0), Span(NULL, 0), NULL, 0, 0, NULL))
    slots_free(&terms.slots)


cdef void undo_note_terms(Undo* undo, Terms* terms) noexcept nogil:
    undo_note_number(undo, &terms.size)
    undo_note_number(undo, &terms.num_bytes)
    undo_note_slots(undo, &terms.slots)


# One term

cdef int64_t terms_find(const Terms* terms, const uint8_t* data, int64_t size) except -2 nogil:
    """The id of a term, or -1."""
    cdef Key key
    if not 0 <= size <= MAX_TERM_LENGTH:
        return -1
    make_key(terms, Span(data, size), False, &key)
    return find_key(terms, &key)


cdef int64_t terms_add(Terms* terms, const uint8_t* data, int64_t size) except -1 nogil:
    """The id of a term, which is added if it is new."""
    cdef Key key
    if not 0 <= size <= MAX_TERM_LENGTH:
        value_error("the term has %lld bytes; the limit is %lld", size, MAX_TERM_LENGTH)
    make_key(terms, Span(data, size), False, &key)
    cdef int64_t id = find_key(terms, &key)
    return id if id >= 0 else insert(terms, &key)


# Batches

cdef int look_up_spans(
    Terms* terms, const Span* spans, int64_t count, bint is_wide, int32_t* ids, int64_t* added
) except -1 nogil:
    """Each pass fetches what the next will read: slots, then addresses, then bytes."""
    cdef Key[LOOK_UP_RUN] keys
    cdef int64_t num_runs = terms.runs.size
    cdef Span run
    cdef int64_t id, i
    cdef int64_t first = added[0] if added else 0
    for i in range(count):
        make_key(terms, spans[i], is_wide, &keys[i])
        prefetch_home(&terms.slots, keys[i].hash)
    for i in range(count):
        slots_check(&terms.slots, keys[i].hash)
        ids[i] = <int32_t>first_candidate(&terms.slots, keys[i].hash)
        prefetch(terms.addresses + max(ids[i] - num_runs, 0))
    for i in range(count if terms.size > num_runs else 0):
        prefetch(pool_at(terms.pool, terms.addresses[max(ids[i] - num_runs, 0)]))
    for i in range(count if num_runs else 0):
        runs_locate(&terms.runs, max(ids[i], 0), &run)
        prefetch(run.data)
    for i in range(count):
        if likely(ids[i] >= 0 and holds(terms, ids[i], &keys[i])):
            continue
        id = find_key(terms, &keys[i])
        if id < 0 and added:
            added[0] = first + i
            id = insert(terms, &keys[i])
        ids[i] = <int32_t>id
    if added:
        added[0] = first + count
    return 0


cdef int look_up_codes(
    Terms* terms, const Records* records, int64_t start, int64_t count, int32_t* ids,
    int64_t* added,
) except -1 nogil:
    """Rows of one chunk that has a dictionary. Each entry is looked up only once."""
    cdef const Records* chunk = records_chunk(records, start)
    cdef uint64_t[LOOK_UP_RUN] codes
    cdef int64_t first = added[0] if added else 0
    cdef int64_t id, i
    cdef Span term
    load_codes(chunk, start - chunk.first, count, codes)
    for i in range(count):
        if unlikely(chunk.ids[codes[i]] == 0):
            if added:
                added[0] = first + i
                load_records(records, start + i, 1, MAX_TERM_LENGTH, &term)
                id = terms_add(terms, term.data, term.size)
            else:
                load_records(records, start + i, 1, INT64_MAX, &term)
                id = terms_find(terms, term.data, term.size)
            chunk.ids[codes[i]] = <uint32_t>(id + 2)
        ids[i] = <int32_t>(chunk.ids[codes[i]] - 2)
    if added:
        added[0] = first + count
    return 0


cdef int look_up(
    void* table, const void* keys, int64_t start, int64_t count, int32_t* ids, int64_t* added
) except -1 nogil:
    cdef Terms* terms = <Terms*>table
    cdef const Records* records = <const Records*>keys
    cdef Span[LOOK_UP_RUN] spans
    cdef Pacer pacer = new_pacer()
    cdef const Records* chunk
    cdef int64_t end = start + count
    cdef bint is_wide
    while start < end:
        chunk = records_chunk(records, start)
        count = min(<int64_t>LOOK_UP_RUN, min(end, chunk.first + chunk.size) - start)
        if records_keep_ids(chunk):
            pace(&pacer, 8 * count)
            look_up_codes(terms, records, start, count, ids, added)
        else:
            is_wide = load_records(
                records, start, count, MAX_TERM_LENGTH if added else INT64_MAX, spans
            )
            pace(&pacer, count * (8 + spans[0].size))
            look_up_spans(terms, spans, count, is_wide, ids, added)
        start += count
        ids += count
    return 0


cdef int terms_look_up(
    Terms* terms, const Records* records, int64_t start, int64_t count, int32_t* ids,
    int64_t* added,
) except -1 nogil:
    runs_check_ahead(&terms.runs, count)
    slots_check_ahead(&terms.slots, count)
    if records_keep_ids(records):  # threads would race to note what their entries are
        return look_up(terms, records, start, count, ids, added)
    return search_as_team(Search(look_up, &terms.slots, records, start, count, ids), added)


cdef int terms_add_missing(
    Terms* terms, const Records* records, int64_t start, int64_t count, int32_t* ids
) except -1 nogil:
    cdef int64_t added = 0
    return add_missing(Search(look_up, &terms.slots, records, start, count, ids), &added)


cdef int terms_add_many(
    Terms* terms, Records records, int32_t* ids, int64_t* written
) except -1 nogil:
    written[0] = 0
    records_check(&records, MAX_TERM_LENGTH)
    pool_reserve(terms.pool, records.size + records_num_bytes(&records, 0, records.size))
    return terms_look_up(terms, &records, 0, records.size, ids, written)


cdef int terms_find_many(const Terms* terms, Records records, int32_t* ids) except -1 nogil:
    if records.size < 0:
        records_check(&records, INT64_MAX)
    return terms_look_up(<Terms*>terms, &records, 0, records.size, ids, NULL)


cdef int terms_check(const Terms* terms) except -1 nogil:
    cdef Span[LOOK_UP_RUN] spans
    cdef int32_t[LOOK_UP_RUN] ids
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t count, i
    while start < terms.size:
        count = min(<int64_t>LOOK_UP_RUN, terms.size - start)
        for i in range(count):
            terms_get(terms, start + i, &spans[i])
            pace(&pacer, 8 + spans[i].size)
        look_up_spans(<Terms*>terms, spans, count, start + count <= terms.runs.size, ids, NULL)
        for i in range(count):
            if ids[i] != start + i or spans[i].size > MAX_TERM_LENGTH:
                refuse_stored(terms.runs.mapped, "a term is listed twice, unlisted or too long")
        start += count
    return 0


cdef int terms_export_part(
    const Terms* terms, int64_t start, int64_t count, int64_t* offsets, uint8_t* data, int64_t size
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t i
    cdef Span term
    runs_check_ahead(&terms.runs, count)
    offsets[0] = 0
    for i in range(count):
        terms_get(terms, start + i, &term)
        pace(&pacer, term.size + 1)
        offsets[i + 1] = offsets[i] + term.size
        if offsets[i + 1] <= size:
            copy_short(data + offsets[i], term.data, term.size)
    if offsets[count] != size:
        refuse_stored(terms.runs.mapped, "the terms' lengths have changed: they were overwritten")
    return 0


cdef int terms_export(const Terms* terms, int64_t* offsets, uint8_t* data) except -1 nogil:
    return terms_export_part(terms, 0, terms.size, offsets, data, terms.num_bytes)
