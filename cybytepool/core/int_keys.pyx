"""The table of integers: hashing them, and looking them up."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from cybytepool.core.errors cimport overflow_error
from cybytepool.core.ints cimport ANY, load_ints
from cybytepool.core.machine cimport fold, likely, prefetch, unlikely
from cybytepool.core.mapped cimport check_ahead, refuse_stored
from cybytepool.core.memory cimport (
    allocate, deallocate, in_huge_pages, resized, return_to_system,
)
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.slots cimport (
    LOOK_UP_RUN, first_candidate, home, next_candidate, prefetch_home, scatter, slots_add,
    slots_begin, slots_check, slots_check_ahead, slots_free, slots_make_room, undo_note_slots,
)
from cybytepool.core.team_look_up cimport Search, search_as_team
from cybytepool.core.undo cimport undo_note_number


cdef inline uint64_t hash_of(const IntKeys* keys, uint64_t key) noexcept nogil:
    return scatter(fold(key ^ keys.slots.seed[0], keys.slots.seed[1] | 1))


cdef int hash_keys(const void* table, int64_t first, int64_t count, uint64_t* out) except -1 nogil:
    cdef const IntKeys* keys = <const IntKeys*>table
    cdef int64_t i
    check_mapped(keys.mapped, keys.items + first, count * sizeof(uint64_t))
    for i in range(count):
        out[i] = hash_of(keys, keys.items[first + i])
    return 0


cdef inline bint holds(const IntKeys* keys, int64_t id, uint64_t key) except -1 nogil:
    check_mapped(keys.mapped, keys.items + id, sizeof(uint64_t))
    return keys.items[id] == key


cdef inline int64_t find_key(const IntKeys* keys, uint64_t key, uint64_t hash) except -2 nogil:
    cdef uint32_t index = home(&keys.slots, hash)
    slots_check(&keys.slots, hash)
    cdef int64_t id = next_candidate(&keys.slots, hash, &index)
    while id >= 0 and not holds(keys, id, key):
        id = next_candidate(&keys.slots, hash, &index)
    return id


cdef int int_keys_own(IntKeys* keys, int64_t capacity) except -1 nogil:
    """Have the keys in memory of our own, with room for just this many."""
    cdef uint64_t* items
    if keys.capacity:
        keys.items = <uint64_t*>resized(keys.items, capacity, sizeof(uint64_t))
    else:
        check_mapped(keys.mapped, keys.items, keys.size * sizeof(uint64_t))
        items = <uint64_t*>allocate(capacity, sizeof(uint64_t))
        if keys.size:
            memcpy(items, keys.items, keys.size * sizeof(uint64_t))
        keys.items = items
        keys.mapped = NULL
    in_huge_pages(keys.items, capacity * sizeof(uint64_t))
    keys.capacity = capacity
    return 0


cdef inline int64_t insert(IntKeys* keys, uint64_t key, uint64_t hash) except -1 nogil:
    slots_make_room(&keys.slots)
    if unlikely(keys.size >= keys.capacity):
        int_keys_own(keys, keys.slots.most_keys)
    keys.items[keys.size] = key
    slots_add(&keys.slots, hash)
    keys.size += 1
    return keys.size - 1


cdef int int_keys_begin(IntKeys* keys, bint is_signed) except -1:
    keys.is_signed = is_signed
    return slots_begin(&keys.slots, hash_keys, keys)


cdef void int_keys_free(IntKeys* keys) noexcept nogil:
    if keys.capacity:
        deallocate(keys.items)
        return_to_system(keys.size * sizeof(uint64_t))
    slots_free(&keys.slots)
    keys.items = NULL
    keys.mapped = NULL
    keys.size = keys.capacity = 0


cdef void undo_note_int_keys(Undo* undo, IntKeys* keys) noexcept nogil:
    undo_note_number(undo, &keys.size)
    undo_note_slots(undo, &keys.slots)


cdef int64_t int_keys_find(const IntKeys* keys, uint64_t key) except -2 nogil:
    """The id of a key, or -1."""
    return find_key(keys, key, hash_of(keys, key))


cdef int64_t int_keys_add(IntKeys* keys, uint64_t key) except -1 nogil:
    """The id of a key, which is added if it is new."""
    cdef uint64_t hash = hash_of(keys, key)
    cdef int64_t id = find_key(keys, key, hash)
    return id if id >= 0 else insert(keys, key, hash)


# Batches

cdef int look_up_run(
    IntKeys* keys, const uint64_t* run, int64_t count, int32_t* ids, int64_t* added
) except -1 nogil:
    """Each pass fetches what the next will read: slots, then keys."""
    cdef uint64_t[LOOK_UP_RUN] hashes
    cdef int64_t first = added[0] if added else 0
    cdef int64_t id, i
    for i in range(count):
        hashes[i] = hash_of(keys, run[i])
        prefetch_home(&keys.slots, hashes[i])
    for i in range(count):
        slots_check(&keys.slots, hashes[i])
        ids[i] = <int32_t>first_candidate(&keys.slots, hashes[i])
        prefetch(keys.items + max(ids[i], 0))
    for i in range(count):
        if likely(ids[i] >= 0 and holds(keys, ids[i], run[i])):
            continue
        id = find_key(keys, run[i], hashes[i])
        if id < 0 and added:
            added[0] = first + i
            id = insert(keys, run[i], hashes[i])
        ids[i] = <int32_t>id
    if added:
        added[0] = first + count
    return 0


cdef int look_up(
    void* table, const void* given, int64_t start, int64_t count, int32_t* ids, int64_t* added
) except -1 nogil:
    cdef IntKeys* keys = <IntKeys*>table
    cdef const Ints* batch = <const Ints*>given
    cdef uint64_t[LOOK_UP_RUN] run
    cdef Pacer pacer = new_pacer()
    cdef int64_t end = start + count
    cdef int64_t i
    while start < end:
        count = min(<int64_t>LOOK_UP_RUN, end - start)
        pace(&pacer, 8 * count)
        load_ints(batch, ANY, start, count, run)
        look_up_run(keys, run, count, ids, added)
        for i in range(count if batch.is_signed != keys.is_signed and not added else 0):
            if run[i] >> 63:  # the same bits, but another number
                ids[i] = -1
        start += count
        ids += count
    return 0


cdef int int_keys_look_up(
    IntKeys* keys, const Ints* batch, int64_t start, int64_t count, int32_t* ids, int64_t* added
) except -1 nogil:
    check_ahead(keys.mapped, keys.items, keys.size * sizeof(uint64_t), count)
    slots_check_ahead(&keys.slots, count)
    return search_as_team(Search(look_up, &keys.slots, batch, start, count, ids), added)


cdef int int_keys_add_many(
    IntKeys* keys, Ints batch, int32_t* ids, int64_t* written
) except -1 nogil:
    cdef uint64_t[LOOK_UP_RUN] run
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t count, i
    written[0] = 0
    while batch.is_signed != keys.is_signed and start < batch.size:
        count = min(<int64_t>LOOK_UP_RUN, batch.size - start)
        pace(&pacer, count)
        load_ints(&batch, ANY, start, count, run)
        for i in range(count):
            if run[i] >> 63:
                overflow_error("keys[%lld] does not fit the table's type", start + i)
        start += count
    return int_keys_look_up(keys, &batch, 0, batch.size, ids, written)


cdef int int_keys_find_many(const IntKeys* keys, Ints batch, int32_t* ids) except -1 nogil:
    return int_keys_look_up(<IntKeys*>keys, &batch, 0, batch.size, ids, NULL)


cdef int int_keys_check(const IntKeys* keys) except -1 nogil:
    cdef int32_t[LOOK_UP_RUN] ids
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t count, i
    check_mapped(keys.mapped, keys.items, keys.size * sizeof(uint64_t))
    while start < keys.size:
        count = min(<int64_t>LOOK_UP_RUN, keys.size - start)
        pace(&pacer, 8 * count)
        look_up_run(<IntKeys*>keys, keys.items + start, count, ids, NULL)
        for i in range(count):
            if ids[i] != start + i:
                refuse_stored(keys.mapped, "a key is listed twice, or unlisted")
        start += count
    return 0
