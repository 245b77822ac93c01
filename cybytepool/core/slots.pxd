# The hash slots of a table whose keys have dense ids, in the order first seen. The table
# keeps the keys; a slot has only an id, and above it as many bits of the hash as fit.
#
# Probing is linear. Keys are always placed in the order of their ids, so removing the
# newest needs no repair. The hash is seeded, and ids never depend on the seed.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cybytepool.core.machine cimport fold, prefetch, unlikely
from cybytepool.core.mapped cimport Mapped, check_ahead
from cybytepool.core.undo cimport Undo


cdef enum:
    MAX_KEYS = 0x7FFFFFFF
    LOOK_UP_RUN = 128  # keys hashed, and their slots fetched, before the first is looked up

# Hashes up to LOOK_UP_RUN of a table's own keys.
ctypedef int (*HashKeys)(
    const void* table, int64_t first, int64_t count, uint64_t* out
) except -1 nogil

cdef struct Slots:
    uint32_t* items    # hash & ~mask | id + 1, or 0 if empty
    uint32_t mask      # their number, a power of two, less one
    int shift          # a hash's home is `hash >> shift`
    int64_t num_keys
    int64_t most_keys  # before they must grow
    uint64_t seed[3]
    bint mostly_new    # the keys of the last large batch
    HashKeys hash_keys
    const void* table
    const Mapped* mapped  # if they lie in a file. The first new key then has them made afresh

cdef int slots_begin(Slots* slots, HashKeys hash_keys, const void* table) except -1
cdef void slots_free(Slots* slots) noexcept nogil
cdef int slots_grow(Slots* slots, int64_t num_keys) except -1 nogil
cdef int slots_own(Slots* slots) except -1 nogil  # those read from a file, if they are sound
cdef int check_probe(const Slots* slots, uint64_t hash) except -1 nogil
cdef void undo_note_slots(Undo* undo, Slots* slots) noexcept nogil


cdef inline uint64_t scatter(uint64_t state) noexcept nogil:
    """Finish a hash. One product leaves keys in a sequence evenly spaced, and under some seeds
    that clusters them. A second, by 2**64 over the golden ratio, scatters them.
    """
    return fold(state, 0x9E3779B97F4A7C15ULL)


cdef inline uint32_t home(const Slots* slots, uint64_t hash) noexcept nogil:
    return <uint32_t>(hash >> slots.shift)


cdef inline void prefetch_home(const Slots* slots, uint64_t hash) noexcept nogil:
    prefetch(&slots.items[home(slots, hash)])


cdef inline int64_t next_candidate(
    const Slots* slots, uint64_t hash, uint32_t* index
) noexcept nogil:
    """The next id, from slot `index` on, whose key may have this hash; or -1."""
    cdef uint32_t slot
    while True:
        slot = slots.items[index[0]]
        index[0] = (index[0] + 1) & slots.mask
        if slot == 0 or slot ^ <uint32_t>hash <= slots.mask:
            return <int64_t>(slot & slots.mask) - 1


cdef inline int64_t first_candidate(const Slots* slots, uint64_t hash) noexcept nogil:
    cdef uint32_t index = home(slots, hash)
    return next_candidate(slots, hash, &index)


cdef inline int slots_check(const Slots* slots, uint64_t hash) except -1 nogil:
    """Call it before probing for a hash."""
    return check_probe(slots, hash) if unlikely(slots.mapped != NULL) else 0


cdef inline int slots_check_ahead(const Slots* slots, int64_t num_keys) except -1 nogil:
    cdef int64_t size = (<int64_t>slots.mask + 1) * <int64_t>sizeof(uint32_t)
    return check_ahead(slots.mapped, slots.items, size, num_keys)


cdef inline int slots_make_room(Slots* slots) except -1 nogil:
    if unlikely(slots.num_keys >= slots.most_keys):
        slots_grow(slots, slots.num_keys + 1)
    return 0


cdef inline void slots_add(Slots* slots, uint64_t hash) noexcept nogil:
    """Place the next id, for which there is room."""
    cdef uint32_t index = home(slots, hash)
    while slots.items[index]:
        index = (index + 1) & slots.mask
    slots.num_keys += 1
    slots.items[index] = (<uint32_t>hash & ~slots.mask) | <uint32_t>slots.num_keys


cdef inline int64_t slots_bytes_used(const Slots* slots) noexcept nogil:
    return (<int64_t>slots.mask + 1) * <int64_t>sizeof(uint32_t) if slots.most_keys else 0
