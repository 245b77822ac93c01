"""Removing keys."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from cybytepool.keys.slots cimport prefetch_probing
from cybytepool.keys.table cimport KEY_STEP, Probe, free_slot, grow_slots
from cybytepool.runtime.arrays cimport new_array

import numpy as np


cdef int make_room(Keys keys) except -1:
    """For a flag for each key, and for changes to slots that lie in a file."""
    if not keys.slots.most_keys:
        with nogil:
            grow_slots(keys, keys.slots.num_keys)
    flags = np.zeros(keys.slots.most_keys, bool)
    if keys.removed.size:
        memcpy(items_of(flags), keys.removed.flags, keys.removed.size)
    keys.removed_array = flags
    keys.removed.flags, keys.removed.size = <uint8_t*>items_of(flags), keys.slots.most_keys


cdef int64_t flag_removed(Keys keys, int32_t* ids, int64_t count) except -1:
    cdef int64_t num_new = 0
    cdef int32_t id
    for id in ids[:count]:
        if id < 0 or is_removed(&keys.removed, id):
            continue
        if num_new == 0 and keys.removed.size < keys.slots.num_keys:
            make_room(keys)
        keys.removed.flags[id], ids[num_new] = True, id
        num_new += 1
    keys.removed.count += num_new
    return num_new


cdef void unflag_removed(Keys keys, const int32_t* ids, int64_t count) noexcept:
    cdef int64_t i
    for i in range(count):
        keys.removed.flags[ids[i]] = False
    keys.removed.count -= count


cdef int free_slots_of(void* keys, const int32_t* ids, int64_t count) noexcept nogil:
    cdef Removed* removed = &(<Keys>keys).removed
    cdef Probe[KEY_STEP] probes
    cdef int64_t step, i
    while count:
        step = min(count, <int64_t>KEY_STEP)
        for i in range(step):
            (<Keys>keys).load_stored(ids[i], 1, &probes[i])
            prefetch_probing(&(<Keys>keys).slots, probes[i].hash)
        for i in range(step):
            free_slot(<Keys>keys, ids[i], probes[i].hash)
        ids, count = ids + step, count - step
    while is_removed(removed, removed.leading):
        removed.leading += 1
    return 0


cdef object kept_ids(Keys keys, int64_t start, int64_t end):
    cdef Removed removed = keys.removed
    cdef int64_t count = 0
    cdef int32_t* ids
    cdef int64_t id
    array = new_array(min(end - start, keys.slots.num_keys - removed.count) + 1, np.int32, &ids)
    for id in range(start, end):
        ids[count] = <int32_t>id
        count += not is_removed(&removed, id)
    return array[:count]
