"""Removing keys."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from cybytepool.keys.slots cimport Slots, prefetch_probing, slots_size
from cybytepool.keys.table cimport KEY_STEP, Probe, free_slot, grow_slots
from cybytepool.runtime.arrays cimport INT32, UINT8, new_array, new_zeros
from cybytepool.runtime.memory cimport has_memory
from cybytepool.runtime.pacing cimport next_index


cdef enum:
    MANY = 1 << 18     # keys, whose slots take too long to free with no look for Ctrl-C
    FREEING_COST = 32  # of one slot, in keys placed in new ones


cdef int prepare_removal(Keys keys) except -1:
    """Make a flag for each key, and slots of its own in place of any that lie in a file."""
    cdef uint8_t* flags
    if not keys.slots.most_keys:
        with nogil:
            grow_slots(keys, keys.slots.num_keys)
    array = new_zeros(keys.slots.most_keys, UINT8, &flags)
    if keys.removed.size:
        memcpy(flags, keys.removed.flags, keys.removed.size)
    keys.removed_array, keys.removed.flags, keys.removed.size = array, flags, keys.slots.most_keys


cdef int flag_removed(Keys keys, int32_t* ids, int64_t count, int64_t* num_flagged) except -1:
    cdef int64_t i = -1
    while next_index(&i, count):
        if ids[i] < 0 or is_removed(&keys.removed, ids[i]):
            continue
        if keys.removed.size < keys.slots.num_keys:
            prepare_removal(keys)
        keys.removed.flags[ids[i]], ids[num_flagged[0]] = True, ids[i]
        keys.removed.count += 1
        num_flagged[0] += 1


cdef void unflag_removed(Keys keys, const int32_t* ids, int64_t count) noexcept:
    cdef int64_t i
    for i in range(count):
        keys.removed.flags[ids[i]] = False
    keys.removed.count -= count


cdef void free_slots_of(Keys keys, const int32_t* ids, int64_t count) noexcept nogil:
    cdef Probe[KEY_STEP] probes
    cdef int64_t step, i
    while count:
        step = min(count, <int64_t>KEY_STEP)
        for i in range(step):
            keys.load_stored(ids[i], 1, &probes[i])
            prefetch_probing(&keys.slots, probes[i].hash)
        for i in range(step):
            free_slot(keys, ids[i], probes[i].hash)
        ids, count = ids + step, count - step


cdef void join_blocks(Removed* removed, int64_t id) noexcept nogil:
    cdef int64_t size = 1
    cdef uint8_t flag = 1
    while id ^ size < removed.size and removed.flags[id ^ size] >= flag:
        id, size, flag = id & ~size, 2 * size, flag + 1
        removed.flags[id] = max(removed.flags[id], flag)
        removed.flags[id + size - 1] = max(removed.flags[id + size - 1], flag)


cdef int finish_removal(void* keys, const int32_t* ids, int64_t count) except -1 nogil:
    cdef const Slots* slots = &(<Keys>keys).slots
    cdef int64_t i
    if count > max(<int64_t>MANY, slots.num_keys // FREEING_COST) and has_memory(slots_size(slots)):
        grow_slots(<Keys>keys, slots.most_keys)  # new ones leave them out
        if (<Keys>keys).null_id >= 0 and is_removed(&(<Keys>keys).removed, (<Keys>keys).null_id):
            (<Keys>keys).null_id = -1
    else:
        free_slots_of(<Keys>keys, ids, count)
    for i in range(count):
        join_blocks(&(<Keys>keys).removed, ids[i])


cdef object kept_ids(Keys keys, int64_t start, int64_t end):
    cdef Removed removed = keys.removed
    cdef int64_t count = 0
    cdef int32_t* ids
    cdef int64_t id
    array = new_array(min(end - start, keys.slots.num_keys - removed.count) + 1, INT32, &ids)
    for id in range(start, end):
        ids[count] = <int32_t>id
        count += not is_removed(&removed, id)
    return array[:count]


cdef int renumber_kept(object ids, object flags) except -1:
    cdef const uint8_t* is_gone = <const uint8_t*>items_of(flags)
    cdef int32_t* items = <int32_t*>items_of(ids)
    cdef int64_t size = len(flags)
    cdef int32_t* num_before
    cdef int64_t i
    _owner = new_zeros(size + 1, INT32, &num_before)
    for i in range(size):
        num_before[i + 1] = num_before[i] + (is_gone[i] != 0)
    for i in range(len(ids)):
        items[i] -= num_before[min(<int64_t>items[i], size)]
