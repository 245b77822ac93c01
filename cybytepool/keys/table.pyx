"""What every kind of key shares."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.string cimport memcpy, memset

from cybytepool.keys.slots cimport prefetch_home, slots_add_shared, slots_size
from cybytepool.pool.undo cimport undo_note
from cybytepool.runtime.arrays cimport BOOL, new_array
from cybytepool.runtime.errors cimport overflow_error, value_error
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.machine cimport leading_zeros
from cybytepool.runtime.memory cimport Memory, allocate, deallocate, return_to_system
from cybytepool.runtime.pacing cimport COPY_STEP, Steps, in_steps, next_index, next_step, pace
from cybytepool.runtime.sorting cimport Ranked, Ties, compare_strings, sort_ranked
from cybytepool.runtime.workers cimport run_tasks, share_in_steps, tasks_for, threads_for

import os


cdef enum:
    LEAST_BITS = 4
    HASH_VERSION = 1  # raise it with any change to a hash or the slots: they are then made afresh
    TASK_KEYS = 1 << 12
    LEAST_A_THREAD = 1 << 14
    FOUND_A_TURN = 1 << 15  # by each thread, between turns at adding

cdef uint32_t[2] no_slots  # they stand in until there is a key, so that a look-up needs no test


@cython.no_gc
cdef class Keys:
    def __cinit__(self):
        free_slots(&self.slots)
        self.null_id = -1
        cdef bytes seed = call_library(os.urandom, (sizeof(self.slots.seed),))
        memcpy(self.slots.seed, <const char*>seed, len(seed))

    def __dealloc__(self):
        free_slots(&self.slots)

    # Cython has no abstract methods: each subclass replaces these.

    cdef int64_t find(self, Cell key) except -2 nogil:
        raise NotImplementedError

    cdef int64_t add(self, Cell key) except -1 nogil:
        raise NotImplementedError

    cdef int get(self, int64_t id, Cell* key) except -1 nogil:
        raise NotImplementedError

    cdef int check_new(self, const Input* keys) except -1 nogil:
        raise NotImplementedError

    cdef int load_sought(self, Search search, Probe* out) except -1 nogil:
        raise NotImplementedError

    cdef int load_stored(self, int64_t first, int64_t count, Probe* out) except -1 nogil:
        raise NotImplementedError

    cdef int resolve(self, Probe* probes, Search search) except -1 nogil:
        raise NotImplementedError

    cdef int append_blank(self) except -1 nogil:
        raise NotImplementedError

    cdef void drop_newest(self, const Probe* probe) noexcept nogil:
        pass

    cdef uint64_t sort_prefix(self, Cell key) noexcept nogil:
        pass

    cdef object key_at(self, int64_t id):
        raise NotImplementedError

    cdef object export(self, Ids ids, Input* view):
        raise NotImplementedError

    cdef Keys copy(self, Ids ids):
        raise NotImplementedError

    cdef int compact(self) except -1:
        raise NotImplementedError

    cdef int look_up_step(self, Search search) except -1 nogil:
        cdef Probe[KEY_STEP] probes
        self.load_sought(search, probes)
        return self.resolve(probes, search)

    cdef int64_t bytes_used(self) noexcept nogil:
        return self.removed.size + (slots_size(&self.slots) if self.slots.most_keys else 0)

    cdef int clear(self) except -1:
        free_slots(&self.slots)
        self.lent_slots, self.null_id = None, -1
        self.removed, self.removed_array = Removed(NULL, 0, 0), None

    cdef int write_to(self, Target target) except -1:
        """Slots are only a cache. A file has them, so that a look-up need not wait for them."""
        if target.is_file:
            target.numbers += [<int>HASH_VERSION, *[<int64_t>self.slots.seed[i] for i in range(3)]]
            target.add(self.slots.items, slots_size(&self.slots))

    cdef int open(self, Source source) except -1:
        cdef Slots* slots = &self.slots
        cdef Memory stored
        if not source.is_file:
            return 0
        version = source.number(1, INT64_MAX)
        seed = [<uint64_t>source.number(INT64_MIN, INT64_MAX) for _ in range(3)]
        stored = source.section()
        if version != HASH_VERSION or slots.num_keys == 0:
            return 0
        if stored.size & (stored.size - 1) or not 4 * slots.num_keys < stored.size <= 1 << 34:
            raise ValueError(f"{stored.size} bytes cannot be the slots of {slots.num_keys} keys")
        slots.seed = seed
        slots.items = <uint32_t*>stored.data
        slots.mask = <uint32_t>((stored.size >> 2) - 1)
        slots.shift = leading_zeros(slots.mask)
        self.lent_slots = stored
        if stored.lender is None:  # take the memory over
            slots.most_keys = most_keys(64 - slots.shift)
            stored.data = NULL
        return 0

    cdef int check(self) except -1:
        with nogil:
            if self.slots.items != no_slots:
                check_slots(&self.slots, self.slots.num_keys - (self.null_id >= 0))
            elif self.slots.num_keys:
                grow_slots(self, self.slots.num_keys)
            return check_ids(self)


# Slots

cdef void free_slots(Slots* slots) noexcept nogil:
    if slots.most_keys:
        deallocate(slots.items)
        return_to_system(slots_size(slots))
    slots.items = no_slots
    slots.mask = 1
    slots.shift = 63
    slots.num_keys = slots.most_keys = 0


cdef inline int64_t most_keys(int bits) noexcept nogil:
    return min((<int64_t>2 << bits) // 3, <int64_t>MAX_KEYS)


cdef struct Growth:
    void* keys
    Slots larger
    int64_t num_tasks


cdef int clear_task(void* context, int64_t task, int _thread) except -1 nogil:
    """A page from calloc would fault twice: when read, and when written."""
    cdef const Growth* growth = <const Growth*>context
    cdef Steps step = share_in_steps(slots_size(&growth.larger), task, growth.num_tasks, COPY_STEP)
    while next_step(&step):
        memset(<char*>growth.larger.items + step.start, 0, step.count)


cdef int place_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Growth* growth = <const Growth*>context
    cdef Slots larger = growth.larger
    cdef Steps step = share_in_steps(larger.num_keys, task, growth.num_tasks, KEY_STEP)
    cdef Removed removed = (<Keys>growth.keys).removed
    cdef int64_t null_id = (<Keys>growth.keys).null_id
    cdef Probe[KEY_STEP] probes
    cdef int64_t i
    larger.num_keys = step.start
    while next_step(&step):
        (<Keys>growth.keys).load_stored(step.start, step.count, probes)
        for i in range(step.count):
            prefetch_home(&larger, probes[i].hash)
        for i in range(step.count):
            prefetch_home(&larger, probes[min(i + 2 * SLOT_AHEAD, step.count - 1)].hash)
            if is_removed(&removed, step.start + i) or step.start + i == null_id:
                larger.num_keys += 1
            elif growth.num_tasks == 1:
                slots_add(&larger, probes[i].hash, home(&larger, probes[i].hash))
            else:
                slots_add_shared(&larger, probes[i].hash)


cdef int grow_slots(Keys keys, int64_t num_keys) except -1 nogil:
    """Make room for this many keys in all."""
    cdef int threads = threads_for(keys.slots.num_keys, LEAST_A_THREAD)
    cdef Growth growth = Growth(<void*>keys, keys.slots, tasks_for(threads))
    cdef Slots* larger = &growth.larger
    cdef int bits = LEAST_BITS
    if num_keys > MAX_KEYS:
        overflow_error("the table is full: it holds %lld keys", MAX_KEYS)
    while most_keys(bits) < num_keys:
        bits += 1
    larger.items = <uint32_t*>allocate(<int64_t>1 << bits, sizeof(uint32_t))
    larger.mask = <uint32_t>((<int64_t>1 << bits) - 1)
    larger.shift = 64 - bits
    larger.most_keys = most_keys(bits)
    try:
        run_tasks(clear_task, &growth, growth.num_tasks, threads)
        run_tasks(place_task, &growth, growth.num_tasks, threads)
        keys.slots, larger[0] = larger[0], keys.slots
    finally:
        if larger.most_keys:
            deallocate(larger.items)


cdef void free_slot(Keys keys, int64_t id, uint64_t hash) noexcept nogil:
    """Later keys move back into the gap, where their probing would stop at it."""
    cdef Slots* slots = &keys.slots
    cdef uint32_t gap = home(slots, hash)
    cdef Probe later
    if id == keys.null_id:
        keys.null_id = -1
        return
    while slots.items[gap] & slots.mask != id + 1:
        gap = (gap + 1) & slots.mask
    cdef uint32_t index = (gap + 1) & slots.mask
    while slots.items[index]:
        keys.load_stored((slots.items[index] & slots.mask) - 1, 1, &later)
        if (index - home(slots, later.hash)) & slots.mask >= (index - gap) & slots.mask:
            slots.items[gap], gap = slots.items[index], index
        index = (index + 1) & slots.mask
    slots.items[gap] = 0


cdef void drop_keys(Keys keys, int64_t count) noexcept nogil:
    cdef Probe probe
    while keys.slots.num_keys > count:
        keys.slots.num_keys -= 1
        keys.load_stored(keys.slots.num_keys, 1, &probe)
        free_slot(keys, keys.slots.num_keys, probe.hash)
        keys.drop_newest(&probe)


cdef void revert_keys(Undo* _undo, void* keys, uint64_t num_keys) noexcept nogil:
    drop_keys(<Keys>keys, num_keys)


cdef void undo_note_keys(Undo* undo, Keys keys) noexcept nogil:
    undo_note(undo, revert_keys, <void*>keys, keys.slots.num_keys)


# The null key

cdef int64_t add_null(Keys keys) except -1 nogil:
    if keys.null_id < 0:
        if keys.slots.num_keys >= keys.slots.most_keys:
            grow_slots(keys, keys.slots.num_keys + 1)
        keys.append_blank()
        keys.null_id = keys.slots.num_keys
        keys.slots.num_keys += 1
    return keys.null_id


cdef int64_t place_of_null(Keys keys, Ids ids) noexcept nogil:
    cdef int64_t i
    for i in range(ids.count if keys.null_id >= 0 else 0):
        if id_at(ids, i) == keys.null_id:
            return i
    return -1


cdef object mark_null(Keys keys, Ids ids, Input* view):
    cdef uint8_t* missing
    cdef int64_t i
    if place_of_null(keys, ids) < 0:
        return None
    mask = new_array(ids.count, BOOL, &missing)
    for i in range(ids.count):
        missing[i] = id_at(ids, i) == keys.null_id
    if view:
        view.missing = missing
    return mask


# Checking what was stored

cdef int check_slots(const Slots* slots, int64_t num_placed) except -1 nogil:
    cdef Steps step = in_steps(0, <int64_t>slots.mask + 1, COPY_STEP)
    cdef int64_t num_used = 0
    cdef int64_t num_sound = 0
    cdef int64_t i
    while next_step(&step):
        for i in range(step.start, step.start + step.count):
            num_used += slots.items[i] != 0
            num_sound += (slots.items[i] & slots.mask) - <uint64_t>1 < <uint64_t>slots.num_keys
    if not num_used == num_sound == num_placed:
        value_error("its hash slots do not match its keys")


cdef int check_ids(Keys keys) except -1 nogil:
    """That each key is found under its own."""
    cdef Probe[KEY_STEP] probes
    cdef int32_t[KEY_STEP] ids
    cdef Steps step = in_steps(0, keys.slots.num_keys, KEY_STEP)
    cdef int64_t i
    while next_step(&step):
        keys.load_stored(step.start, step.count, probes)
        for i in range(step.count):
            prefetch_home(&keys.slots, probes[i].hash)
        keys.resolve(probes, Search(NULL, 0, step.count, &ids[0], NULL))
        for i in range(step.count):
            if ids[i] != step.start + i != keys.null_id:
                value_error("a key is listed twice, or unlisted")


# Batches. Threads find the keys that are known. One then adds the rest, in order, so that the ids
# are the same as it would have given alone.

cdef struct Job:
    void* keys
    Search search


cdef int look_up_alone(Keys keys, Search search) except -1 nogil:
    cdef Steps step = in_steps(0, search.count, KEY_STEP)
    while next_step(&step):
        keys.look_up_step(subsearch(search, step.start, step.count))
        if adds_keys(search):
            search.progress[0] = search.start + step.start + step.count


cdef int add_chosen(Keys keys, Search search, const int32_t* chosen, int64_t count) except -1 nogil:
    cdef Probe[KEY_STEP] probes
    cdef int32_t[KEY_STEP] ids
    cdef int64_t done = 0
    cdef int64_t i
    try:
        for i in range(count):
            keys.load_sought(subsearch(search, chosen[i], 1), &probes[i])
        keys.resolve(probes, Search(NULL, 0, count, &ids[0], &done))
        done = count
    finally:
        for i in range(done):
            search.ids[chosen[i]] = ids[i]
        search.progress[0] = search.start + chosen[done]


cdef int add_missing(Keys keys, Search search) except -1 nogil:
    """Those whose ids are -1."""
    cdef int32_t[KEY_STEP + 1] chosen
    cdef int64_t count
    cdef int32_t i = 0
    while i < search.count:
        count = 0
        while i < search.count and count < KEY_STEP:
            chosen[count] = i
            count += search.ids[i] < 0
            i += 1
        chosen[count] = i
        add_chosen(keys, search, chosen, count)
        pace()


cdef int find_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t done = task * TASK_KEYS
    cdef Search mine = subsearch(job.search, done, min(job.search.count - done, TASK_KEYS))
    mine.progress = NULL
    return look_up_alone(<Keys>job.keys, mine)


cdef int look_up(Keys keys, Search search) except -1 nogil:
    # Threads would race to note the ids of a dictionary's entries.
    cdef int threads = 1 if search.keys.strings.ids else threads_for(search.count, LEAST_A_THREAD)
    cdef Steps step = in_steps(0, search.count, FOUND_A_TURN * threads)
    cdef Slots* slots = &keys.slots
    cdef const uint8_t* nulls = search.keys.missing
    cdef int64_t num_keys, i
    cdef Job job
    while next_step(&step):
        if nulls and adds_keys(search) and keys.null_id < 0 and not keys.skips_nulls:
            i = 0
            while i < step.count and not nulls[search.start + step.start + i]:
                i += 1
            if i == 0:  # it is the null's turn to be added
                add_null(keys)
            step.count = i or step.count
        job = Job(<void*>keys, subsearch(search, step.start, step.count))
        num_keys = slots.num_keys
        if not nulls and (threads == 1 or adds_keys(search) and (keys.mostly_new or not num_keys)):
            look_up_alone(keys, job.search)
        else:
            run_tasks(find_task, &job, (step.count + TASK_KEYS - 1) // TASK_KEYS, threads)
            for i in range(step.count if nulls else 0):
                if nulls[job.search.start + i]:
                    job.search.ids[i] = 0 if keys.skips_nulls else <int32_t>keys.null_id
            if adds_keys(search):
                add_missing(keys, job.search)
        if adds_keys(search):
            keys.mostly_new = 3 * (slots.num_keys - num_keys) > step.count
    return 0


cdef int look_up_all(void* keys, Search search) except -1 nogil:
    if adds_keys(search):
        search.progress[0] = 0
        (<Keys>keys).check_new(search.keys)
    return look_up(<Keys>keys, search)


# Sorting

cdef int precedes(void* keys, int64_t a, int64_t b) except -1 nogil:
    cdef Cell first, second
    (<Keys>keys).get(a, &first)
    (<Keys>keys).get(b, &second)
    return compare_strings(first.string, second.string) < 0


cdef int sort_ids(Keys keys, int32_t* ids) except -1 nogil:
    cdef int64_t size = keys.slots.num_keys
    cdef Ranked* items = <Ranked*>allocate(2 * size, sizeof(Ranked))
    cdef const Ranked* result
    cdef int64_t i = -1
    cdef Cell key
    try:
        while next_index(&i, size):
            keys.get(i, &key)
            items[i] = Ranked(keys.sort_prefix(key), i)
        result = sort_ranked(items, items + size, size, Ties(precedes, <void*>keys))
        for i in range(size):
            ids[i] = <int32_t>result[i].index
    finally:
        deallocate(items)
