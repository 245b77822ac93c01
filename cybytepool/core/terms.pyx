"""The term table: hashing, probing and growth."""

from libc.stdint cimport INT64_MAX, uint32_t
from libc.string cimport memcmp, memcpy, memset

from cybytepool.core.arrays cimport load_offsets, records_check, records_num_bytes
from cybytepool.core.errors cimport overflow_error, value_error
from cybytepool.core.machine cimport fold, leading_zeros, likely, load64, prefetch, unlikely
from cybytepool.core.memory cimport allocate, deallocate, return_to_system, with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport MAX_TERM_LENGTH, left_in_block, pool_at, pool_reserve, store_term
from cybytepool.core.undo cimport undo_note, undo_note_number


cdef enum:
    SHORT = 15  # a term this long fits in two words with its size, and is compared as such
    RUN = 128   # terms hashed, and their slots fetched, before the first is looked up

cdef struct Key:
    uint64_t low, high  # the bytes of a short term, padded with zeros
    const uint8_t* data
    int64_t size
    uint32_t hash

# For each size of short term, the bits of the two words that it fills.
cdef uint64_t[SHORT + 1] LOW_MASK = [(1 << 8 * min(size, 8)) - 1 for size in range(16)]
cdef uint64_t[SHORT + 1] HIGH_MASK = [(1 << 8 * max(size - 8, 0)) - 1 for size in range(16)]


cdef inline void make_key(
    const Terms* terms, const uint8_t* data, int64_t size, int64_t readable, Key* key
) noexcept nogil:
    """Hash a term. `readable` bytes from `data` on may be read, which can be more than its own."""
    cdef uint8_t[SHORT + 1] padded
    cdef uint64_t state
    cdef int64_t done
    key.data = data
    key.size = size
    if likely(size <= SHORT):
        if unlikely(readable <= SHORT):
            memset(padded, 0, SHORT + 1)
            if size:
                memcpy(padded, data, size)
            data = padded
        key.low = load64(data) & LOW_MASK[size]
        key.high = load64(data + 8) & HIGH_MASK[size]
        state = fold(key.low ^ terms.seed[0], (key.high | <uint64_t>size << 56) ^ terms.seed[1])
    else:
        state = fold(size ^ terms.seed[1], terms.seed[2])
        for done in range(0, size, 16):
            data = key.data + min(done, size - 16)  # the last piece overlaps the one before
            state = fold(load64(data) ^ terms.seed[0], load64(data + 8) ^ state) + terms.seed[1]
    # One product leaves keys in a sequence evenly spaced, and under some seeds that
    # clusters them. A second, by 2**32 over the golden ratio, scatters them.
    key.hash = <uint32_t>(state ^ (state >> 32)) * <uint32_t>0x9E3779B1U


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


cdef inline int64_t home(const Terms* terms, uint64_t hash) noexcept nogil:
    return hash >> terms.shift


cdef inline int64_t slot_id(uint64_t slot) noexcept nogil:
    return <int64_t><uint32_t>slot - 1


cdef inline int64_t find_key(const Terms* terms, const Key* key) except -2 nogil:
    """The id of `key`, or -1, in a table that has slots."""
    cdef int64_t index = home(terms, key.hash)
    cdef uint64_t slot = terms.slots[index]
    while slot:
        if likely(slot >> 32 == key.hash) and likely(holds(terms, slot_id(slot), key)):
            return slot_id(slot)
        index = (index + 1) & (terms.num_slots - 1)
        slot = terms.slots[index]
    return -1


cdef inline void place(Terms* terms, uint64_t slot) noexcept nogil:
    cdef int64_t index = home(terms, slot >> 32)
    while terms.slots[index]:
        index = (index + 1) & (terms.num_slots - 1)
    terms.slots[index] = slot


cdef int double_slots(Terms* terms) except -1 nogil:
    """Homes are a hash's top bits, so this reads and writes in order, and hashes nothing."""
    cdef Terms larger = terms[0]
    cdef Pacer pacer = new_pacer()
    cdef int64_t i
    larger.num_slots = max(2 * terms.num_slots, 16)
    larger.shift = leading_zeros(larger.num_slots) - 31
    larger.slots = <uint64_t*>allocate(larger.num_slots, sizeof(uint64_t))
    try:
        for i in range(larger.num_slots >> 4):
            pace(&pacer, 16)
            memset(&larger.slots[i << 4], 0, 16 * 8)
        for i in range(terms.num_slots):
            pace(&pacer, 1)
            if terms.slots[i]:
                place(&larger, terms.slots[i])
        terms[0], larger = larger, terms[0]
    finally:
        deallocate(larger.slots)
    return 0


cdef int64_t insert(Terms* terms, const Key* key) except -1 nogil:
    cdef int64_t id = terms.size
    if id == MAX_TERMS:
        overflow_error("the table is full: it holds %lld terms", id)
    if 2 * (id + 1) > terms.num_slots:
        double_slots(terms)
    terms.addresses = <int64_t*>with_capacity(terms.addresses, &terms.capacity, id + 1, 8)
    terms.addresses[id] = store_term(terms.pool, key.data, key.size)
    place(terms, <uint64_t>key.hash << 32 | (id + 1))
    terms.size += 1
    terms.num_bytes += key.size
    return id


cdef void terms_free(Terms* terms) noexcept nogil:
    """Forget every term. Their bytes stay in the pool."""
    deallocate(terms.slots)
    deallocate(terms.addresses)
    return_to_system(terms_bytes_used(terms))
    terms.slots = NULL
    terms.addresses = NULL
    terms.num_slots = terms.size = terms.capacity = terms.num_bytes = 0


cdef int64_t terms_find(const Terms* terms, const uint8_t* data, int64_t size) except -2 nogil:
    """The id of a term, or -1."""
    cdef Key key
    if terms.size == 0 or not 0 <= size <= MAX_TERM_LENGTH:
        return -1
    make_key(terms, data, size, size, &key)
    return find_key(terms, &key)


cdef int64_t terms_add(Terms* terms, const uint8_t* data, int64_t size) except -1 nogil:
    """The id of a term, which is added if it is new."""
    cdef Key key
    if not 0 <= size <= MAX_TERM_LENGTH:
        value_error("the term has %lld bytes; the limit is %lld", size, MAX_TERM_LENGTH)
    make_key(terms, data, size, size, &key)
    cdef int64_t id = find_key(terms, &key) if terms.size else -1
    return id if id >= 0 else insert(terms, &key)


cdef inline void prefetch_terms(const Terms* terms, const Key* keys, int64_t count) noexcept nogil:
    """Fetch what looking these keys up will read: slots, then addresses, then bytes."""
    cdef int64_t[RUN] ids
    cdef int64_t i
    for i in range(count):
        prefetch(&terms.slots[home(terms, keys[i].hash)])
    for i in range(count):
        ids[i] = max(slot_id(terms.slots[home(terms, keys[i].hash)]), 0)
        prefetch(&terms.addresses[ids[i]])
    for i in range(count):
        prefetch(pool_at(terms.pool, terms.addresses[ids[i]]))


cdef int look_up(
    Terms* terms, const Records* records, bint add, int32_t* ids, int64_t* done
) except -1 nogil:
    cdef Key[RUN] keys
    cdef uint64_t[RUN + 1] offsets
    cdef Pacer pacer = new_pacer()
    cdef int64_t longest = MAX_TERM_LENGTH if add else INT64_MAX
    cdef int64_t total = records_check(records, longest)
    cdef int64_t start, count, id, i
    if add:
        pool_reserve(terms.pool, total + records_num_bytes(records))
    start = 0
    while start < total:
        count = min(<int64_t>RUN, total - start)
        load_offsets(records, start, count, longest, offsets)
        pace(&pacer, count + offsets[count] - offsets[0])
        for i in range(count):
            make_key(
                terms, records.data.data + offsets[i], offsets[i + 1] - offsets[i],
                records.data.size - offsets[i], &keys[i],
            )
        if terms.size:
            prefetch_terms(terms, keys, count)
        for i in range(count):
            id = find_key(terms, &keys[i]) if likely(terms.size != 0) else -1
            if unlikely(id < 0) and add:
                done[0] = start + i
                id = insert(terms, &keys[i])
            ids[start + i] = <int32_t>id
        done[0] = start + count
        start += RUN
    return 0


cdef int terms_add_many(
    Terms* terms, Records records, int32_t* ids, int64_t* written
) except -1 nogil:
    written[0] = 0
    return look_up(terms, &records, True, ids, written)


cdef int terms_find_many(const Terms* terms, Records records, int32_t* ids) except -1 nogil:
    cdef int64_t done
    return look_up(<Terms*>terms, &records, False, ids, &done)


cdef void revert_terms(Undo* _undo, void* target, uint64_t size) noexcept nogil:
    """Forget the terms from id `size` on."""
    cdef Terms* terms = <Terms*>target
    cdef int64_t mask = terms.num_slots - 1
    cdef int64_t index = 0
    cdef int64_t _i
    cdef uint64_t slot
    if terms.size == <int64_t>size:
        return
    terms.size = size
    # Others may have probed past their slots, so place every one afresh, from a cluster's start.
    while terms.slots[index]:
        index += 1
    for _i in range(terms.num_slots):
        index = (index + 1) & mask
        slot = terms.slots[index]
        terms.slots[index] = 0
        if slot and slot_id(slot) < terms.size:
            place(terms, slot)


cdef void undo_note_terms(Undo* undo, Terms* terms) noexcept nogil:
    undo_note(undo, revert_terms, terms, terms.size)
    undo_note_number(undo, &terms.num_bytes)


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
