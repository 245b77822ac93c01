# The hash slots of a table whose keys have dense ids, in the order first seen. The table
# keeps the keys; a slot has only an id, and above it as many bits of the hash as fit.
#
# Probing is linear. The hash is seeded, and ids never depend on the seed.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cybytepool.runtime.machine cimport prefetch, prefetch_far
from cybytepool.runtime.system cimport atomic_swap32, fold


cdef struct Slots:
    uint32_t* items    # hash & ~mask | id + 1, or 0 if empty
    uint32_t mask      # their number, a power of two, less one
    int shift          # a hash's home is `hash >> shift`
    int64_t num_keys   # the next id. Those of keys that were removed have no slot
    int64_t most_keys  # before they must grow. It is 0 while `items` is not ours to change or free
    uint64_t seed[3]


cdef inline uint64_t scatter(uint64_t state) noexcept nogil:
    """Finish a hash. One product leaves keys in a sequence evenly spaced, and under some seeds
    that clusters them. A second, by 2**64 over the golden ratio, scatters them.
    """
    return fold(state, 0x9E3779B97F4A7C15ULL)


cdef inline uint32_t home(const Slots* slots, uint64_t hash) noexcept nogil:
    return <uint32_t>(hash >> slots.shift)


cdef inline void prefetch_home(const Slots* slots, uint64_t hash) noexcept nogil:
    prefetch_far(&slots.items[home(slots, hash)])


cdef inline void prefetch_probing(const Slots* slots, uint64_t hash) noexcept nogil:
    """Nearer the time. Probing may run on into the next cache line."""
    prefetch(&slots.items[home(slots, hash)])
    prefetch(&slots.items[(home(slots, hash) + 4) & slots.mask])


cdef inline int64_t find_candidate(
    const Slots* slots, uint64_t hash, uint32_t* index
) noexcept nogil:
    """Move `index` on to a slot whose key may have this hash, and return its id; or to an empty
    one, and return -1.
    """
    cdef uint32_t slot = slots.items[index[0]]
    while slot != 0 and slot ^ <uint32_t>hash > slots.mask:
        index[0] = (index[0] + 1) & slots.mask
        slot = slots.items[index[0]]
    return <int64_t>(slot & slots.mask) - 1


cdef inline void slots_add(Slots* slots, uint64_t hash, uint32_t index) noexcept nogil:
    """Place the next id, for which there is room. No slot from its home to `index` is empty."""
    while slots.items[index]:
        index = (index + 1) & slots.mask
    slots.num_keys += 1
    slots.items[index] = (<uint32_t>hash & ~slots.mask) | <uint32_t>slots.num_keys


cdef inline void slots_add_shared(Slots* slots, uint64_t hash) noexcept nogil:
    """slots_add, while other threads place other ids."""
    slots.num_keys += 1
    cdef uint32_t slot = (<uint32_t>hash & ~slots.mask) | <uint32_t>slots.num_keys
    cdef uint32_t index = home(slots, hash)
    while atomic_swap32(&slots.items[index], 0, slot):
        index = (index + 1) & slots.mask


cdef inline int64_t slots_size(const Slots* slots) noexcept nogil:
    """In bytes."""
    return (<int64_t>slots.mask + 1) * <int64_t>sizeof(uint32_t)
