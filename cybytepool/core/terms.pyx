"""The term table: hashing terms, and looking them up."""

from libc.stdint cimport INT64_MAX, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from cybytepool.core.errors cimport value_error
from cybytepool.core.machine cimport copy_short, fold, likely, load64, prefetch, unlikely
from cybytepool.core.memory cimport deallocate, return_to_system, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport MAX_TERM_LENGTH, left_in_block, pool_at, pool_reserve, store_term
from cybytepool.core.records cimport (
    CODED, WIDE_LOAD, load_codes, load_records, records_check, records_chunk, records_num_bytes,
)
from cybytepool.core.slots cimport (
    LOOK_UP_RUN, first_candidate, home, next_candidate, prefetch_home, scatter, slots_add,
    slots_begin, slots_free, slots_make_room, undo_note_slots,
)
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


cdef inline void make_key(const Terms* terms, Span term, bint is_wide, Key* key) noexcept nogil:
    """Hash a term. If it `is_wide`, WIDE_LOAD bytes can be read there, however short it is."""
    cdef const uint64_t* seed = &terms.slots.seed[0]
    cdef const uint8_t* data = term.data
    cdef int64_t size = term.size
    cdef uint8_t[WIDE_LOAD] padded
    cdef uint64_t state
    cdef int64_t done
    key.data = data
    key.size = size
    if likely(size <= SHORT):
        if unlikely(not is_wide):
            memset(padded, 0, WIDE_LOAD)
            copy_short(padded, data, size)
            data = padded
        key.low = load64(data) & LOW_MASK[size]
        key.high = load64(data + 8) & HIGH_MASK[size]
        state = fold(key.low ^ seed[0], (key.high | <uint64_t>size << 56) ^ seed[1])
    else:
        key.low = key.high = 0
        state = fold(size ^ seed[1], seed[2])
        for done in range(0, size, 16):
            data = key.data + min(done, size - 16)  # the last piece overlaps the one before
            state = fold(load64(data) ^ seed[0], load64(data + 8) ^ state) + seed[1]
    key.hash = scatter(state)


cdef int hash_terms(const void* table, int64_t first, int64_t count, uint64_t* out) except -1 nogil:
    cdef const Terms* terms = <const Terms*>table
    cdef Span term
    cdef Key key
    cdef int64_t i
    for i in range(count):
        terms_get(terms, first + i, &term)
        make_key(terms, term, left_in_block(terms.addresses[first + i]) > WIDE_LOAD + 1, &key)
        out[i] = key.hash
    return 0


cdef inline int holds(const Terms* terms, int64_t id, const Key* key) except -1 nogil:
    """Whether the term with this id is `key`."""
    cdef int64_t address = terms.addresses[id]
    cdef const uint8_t* stored = pool_at(terms.pool, address)
    cdef Span term
    if likely(key.size <= SHORT and left_in_block(address) > SHORT + 1):
        return not (
            <uint64_t>(stored[0] ^ key.size)
            | ((load64(stored + 1) & LOW_MASK[key.size]) ^ key.low)
            | ((load64(stored + 9) & HIGH_MASK[key.size]) ^ key.high)
        )
    pool_term(terms.pool, address, &term)
    return term.size == key.size and (key.size == 0 or memcmp(term.data, key.data, key.size) == 0)


cdef inline int64_t find_key(const Terms* terms, const Key* key) except -2 nogil:
    cdef uint32_t index = home(&terms.slots, key.hash)
    cdef int64_t id = next_candidate(&terms.slots, key.hash, &index)
    while id >= 0 and not holds(terms, id, key):
        id = next_candidate(&terms.slots, key.hash, &index)
    return id


cdef int64_t insert(Terms* terms, const Key* key) except -1 nogil:
    cdef int64_t id = terms.size
    slots_make_room(&terms.slots)
    if id == terms.capacity:
        terms.addresses = <int64_t*>with_capacity(
            terms.addresses, &terms.capacity, id + 1, sizeof(int64_t)
        )
    terms.addresses[id] = store_term(terms.pool, key.data, key.size)
    slots_add(&terms.slots, key.hash)
    terms.size += 1
    terms.num_bytes += key.size
    return id


cdef int terms_begin(Terms* terms, Pool* pool) except -1:
    terms.pool = pool
    return slots_begin(&terms.slots, hash_terms, terms)


cdef void terms_free(Terms* terms) noexcept nogil:
    """Forget every term. Their bytes stay in the pool."""
    deallocate(terms.addresses)
    return_to_system(terms.size * sizeof(int64_t))
    slots_free(&terms.slots)
    terms.addresses = NULL
    terms.size = terms.capacity = terms.num_bytes = 0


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
    cdef int64_t id, i
    cdef int64_t first = added[0] if added else 0
    for i in range(count):
        make_key(terms, spans[i], is_wide, &keys[i])
        prefetch_home(&terms.slots, keys[i].hash)
    for i in range(count):
        ids[i] = <int32_t>first_candidate(&terms.slots, keys[i].hash)
        prefetch(terms.addresses + max(ids[i], 0))
    for i in range(count if terms.size else 0):
        prefetch(pool_at(terms.pool, terms.addresses[max(ids[i], 0)]))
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


cdef int terms_look_up(
    Terms* terms, const Records* records, int64_t start, int64_t count, int32_t* ids,
    int64_t* added,
) except -1 nogil:
    cdef Span[LOOK_UP_RUN] spans
    cdef Pacer pacer = new_pacer()
    cdef const Records* chunk
    cdef int64_t end = start + count
    cdef bint is_wide
    while start < end:
        chunk = records_chunk(records, start)
        count = min(<int64_t>LOOK_UP_RUN, min(end, chunk.first + chunk.size) - start)
        if chunk.layout == CODED:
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


cdef int terms_export(const Terms* terms, int64_t* offsets, uint8_t* data) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t size = 0
    cdef int64_t id
    cdef Span term
    offsets[0] = 0
    for id in range(terms.size):
        terms_get(terms, id, &term)
        pace(&pacer, term.size + 1)
        if 0 < term.size <= terms.num_bytes - size:
            memcpy(data + size, term.data, term.size)
        size += term.size
        offsets[id + 1] = size
    if size != terms.num_bytes:
        value_error("the terms are not as long as they were: the pool was overwritten")
    return 0
