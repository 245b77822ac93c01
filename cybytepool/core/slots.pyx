"""Growing a table's slots, and taking keys out again."""

from cybytepool.core.errors cimport overflow_error
from cybytepool.core.machine cimport prefetch_write
from cybytepool.core.mapped cimport check_mapped, refuse_stored
from cybytepool.core.memory cimport allocate_zeros, deallocate, in_huge_pages, return_to_system
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.undo cimport undo_note

import os
import struct


cdef enum:
    LEAST_BITS = 4

cdef uint32_t[2] no_slots  # they stand in until there is a key, so that a look-up needs no test


cdef int slots_begin(Slots* slots, HashKeys hash_keys, const void* table) except -1:
    slots_free(slots)
    slots.hash_keys = hash_keys
    slots.table = table
    slots.seed = struct.unpack("3Q", os.urandom(24))
    return 0


cdef void slots_free(Slots* slots) noexcept nogil:
    if slots.most_keys:
        deallocate(slots.items)
        return_to_system(slots_bytes_used(slots))
    slots.items = no_slots
    slots.mapped = NULL
    slots.mask = 1
    slots.shift = 63
    slots.num_keys = slots.most_keys = 0


cdef inline int64_t most_keys(int bits) noexcept nogil:
    return min((<int64_t>2 << bits) // 3, <int64_t>MAX_KEYS)


cdef int slots_grow(Slots* slots, int64_t num_keys) except -1 nogil:
    """Make room for this many keys in all."""
    cdef uint64_t[LOOK_UP_RUN] hashes
    cdef Pacer pacer = new_pacer()
    cdef Slots larger = slots[0]
    cdef int bits = LEAST_BITS
    cdef int64_t count, i
    if num_keys > MAX_KEYS:
        overflow_error("the table is full: it holds %lld keys", MAX_KEYS)
    while most_keys(bits) < num_keys:
        bits += 1
    larger.items = <uint32_t*>allocate_zeros(<int64_t>1 << bits, sizeof(uint32_t))
    in_huge_pages(larger.items, sizeof(uint32_t) << bits)
    larger.mask = <uint32_t>((<int64_t>1 << bits) - 1)
    larger.shift = 64 - bits
    larger.most_keys = most_keys(bits)
    larger.num_keys = 0
    larger.mapped = NULL
    try:
        while larger.num_keys < slots.num_keys:
            count = min(<int64_t>LOOK_UP_RUN, slots.num_keys - larger.num_keys)
            pace(&pacer, 8 * count)
            slots.hash_keys(slots.table, larger.num_keys, count, hashes)
            for i in range(count):
                prefetch_write(&larger.items[home(&larger, hashes[i])])
            for i in range(count):
                slots_add(&larger, hashes[i])
        slots[0], larger = larger, slots[0]
    finally:
        if larger.most_keys:
            deallocate(larger.items)
    return 0


cdef int slots_own(Slots* slots) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t num_used = 0
    cdef int64_t num_sound = 0
    cdef int64_t i
    for i in range(<int64_t>slots.mask + 1):
        pace(&pacer, 1)
        num_used += slots.items[i] != 0
        num_sound += (slots.items[i] & slots.mask) - <uint64_t>1 < <uint64_t>slots.num_keys
    if not num_used == num_sound == slots.num_keys:
        refuse_stored(NULL, "its hash slots do not match its keys")
    slots.most_keys = most_keys(64 - slots.shift)
    return 0


cdef int check_probe(const Slots* slots, uint64_t hash) except -1 nogil:
    cdef uint32_t index = home(slots, hash)
    cdef int64_t _i
    for _i in range(<int64_t>slots.mask + 1):
        check_mapped(slots.mapped, slots.items + index, sizeof(uint32_t))
        if slots.items[index] == 0:
            return 0
        if not 0 < slots.items[index] & slots.mask <= slots.num_keys:
            break
        index = (index + 1) & slots.mask
    return refuse_stored(slots.mapped, "its hash slots are full, or name a key that it lacks")


cdef void revert_slots(Undo* _undo, void* target, uint64_t num_keys) noexcept nogil:
    cdef Slots* slots = <Slots*>target
    cdef uint64_t hash = 0
    cdef uint32_t index
    while slots.num_keys > <int64_t>num_keys:
        slots.hash_keys(slots.table, slots.num_keys - 1, 1, &hash)
        index = home(slots, hash)
        while slots.items[index] & slots.mask != slots.num_keys:
            index = (index + 1) & slots.mask
        slots.items[index] = 0
        slots.num_keys -= 1


cdef void undo_note_slots(Undo* undo, Slots* slots) noexcept nogil:
    """Note it after its table's size, which hashing the keys to be removed still needs."""
    undo_note(undo, revert_slots, slots, slots.num_keys)
