"""Hashing integers, and storing them."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.inputs.integers cimport ANY, as_wide, integers_of, load_integers
from cybytepool.keys.slots cimport Slots, prefetch_home, scatter
from cybytepool.keys.table cimport (
    KEY_STEP, MAX_KEYS, Ids, Probe, Search, adds_keys, confirm, first_candidate, grow_slots, id_at,
    place_of_null, probe_for,
)
from cybytepool.runtime.arrays cimport INT64, UINT64, new_array
from cybytepool.runtime.errors cimport overflow_error
from cybytepool.runtime.machine cimport prefetch_far, unlikely
from cybytepool.runtime.memory cimport Memory, deallocate, resized, return_to_system
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.runtime.system cimport fold
from cybytepool.storage.sections cimport Source, Target
from cybytepool.structs cimport Ints, int_keys_get


cdef inline void make_probe(const Slots* slots, uint64_t key, Probe* probe) noexcept nogil:
    probe.low = key
    probe.hash = scatter(fold(key ^ slots.seed[0], slots.seed[1] | 1))


cdef inline int holds(Keys keys, int64_t id, const Probe* probe) except -1 nogil:
    return (<IntegerKeys>keys).view.items[id] == probe.low


cdef inline int append(Keys keys, const Probe* probe) except -1 nogil:
    cdef IntKeys* view = &(<IntegerKeys>keys).view
    if unlikely(view.size >= (<IntegerKeys>keys).capacity):
        resize(<IntegerKeys>keys, keys.slots.most_keys)
    view.items[view.size] = probe.low
    view.size += 1


cdef int resize(IntegerKeys keys, int64_t capacity) except -1 nogil:
    cdef void* own = keys.view.items if keys.capacity else NULL
    cdef void* items = resized(own, capacity, sizeof(uint64_t))
    if keys.view.size and not keys.capacity:
        memcpy(items, keys.view.items, keys.view.size * sizeof(uint64_t))
    keys.view.items = <uint64_t*>items
    keys.capacity = capacity


cdef void copy_items(IntegerKeys keys, Ids ids, uint64_t* out) noexcept:
    cdef const uint64_t* items = keys.view.items
    cdef int64_t i
    for i in range(ids.count):
        out[i] = items[id_at(ids, i)]


cdef void free_items(IntegerKeys keys) noexcept:
    if keys.capacity:
        deallocate(keys.view.items)
        return_to_system(keys.view.size * sizeof(uint64_t))
    keys.view.items = NULL
    keys.view.size = keys.capacity = 0


@cython.no_gc
cdef class IntegerKeys(Keys):
    """A key is its 64 bits. A column's are compared by value, whatever its type."""

    def __cinit__(self, bint is_signed):
        self.view = IntKeys(0, is_signed, NULL, <void*>self)

    def __dealloc__(self):
        free_items(self)

    cdef int64_t find(self, Cell key) except -2 nogil:
        cdef Probe probe
        make_probe(&self.slots, key.bits, &probe)
        return probe_for(self, &probe, holds, NULL)

    cdef int64_t add(self, Cell key) except -1 nogil:
        cdef Probe probe
        make_probe(&self.slots, key.bits, &probe)
        return probe_for(self, &probe, holds, append)

    cdef int get(self, int64_t id, Cell* key) except -1 nogil:
        return int_keys_get(&self.view, id, &key.bits)

    cdef int check_new(self, const Input* keys) except -1 nogil:
        cdef uint64_t[KEY_STEP] loaded
        cdef Steps step = in_steps(0, keys.numbers.size, KEY_STEP)
        cdef int64_t i
        while keys.numbers.is_signed != self.view.is_signed and next_step(&step):
            load_integers(&keys.numbers, ANY, step.start, step.count, loaded)
            for i in range(step.count):
                if loaded[i] >> 63:
                    overflow_error("keys[%lld] does not fit the table's type", step.start + i)

    cdef int load_sought(self, Search search, Probe* out) except -1 nogil:
        cdef uint64_t[KEY_STEP] room
        cdef const uint64_t* bits = as_wide(&search.keys.numbers, search.start, search.count, room)
        cdef Slots slots = self.slots  # or each store might have changed it
        cdef int64_t i
        for i in range(search.count):
            make_probe(&slots, bits[i], &out[i])
            prefetch_home(&slots, out[i].hash)

    cdef int load_stored(self, int64_t first, int64_t count, Probe* out) except -1 nogil:
        cdef int64_t i
        for i in range(count):
            make_probe(&self.slots, self.view.items[first + i], &out[i])

    cdef int resolve(self, Probe* probes, Search search) except -1 nogil:
        cdef Slots slots = self.slots  # or each store might have changed it
        cdef int64_t i
        for i in range(search.count):
            search.ids[i] = first_candidate(&slots, probes, i, search.count)
            prefetch_far(self.view.items + max(search.ids[i], 0))
        return confirm(self, probes, search, holds, append)

    cdef int append_blank(self) except -1 nogil:
        cdef Probe blank
        blank.low = 0
        return append(self, &blank)

    cdef void drop_newest(self, const Probe* _probe) noexcept nogil:
        self.view.size -= 1

    cdef uint64_t sort_prefix(self, Cell key) noexcept nogil:
        return key.bits ^ <uint64_t>self.view.is_signed << 63

    cdef object key_at(self, int64_t id):
        cdef Cell key
        self.get(id, &key)
        return <object><int64_t>key.bits if self.view.is_signed else <object>key.bits

    cdef object export(self, Ids ids, Input* view):
        cdef uint64_t* items
        array = new_array(ids.count, INT64 if self.view.is_signed else UINT64, &items)
        copy_items(self, ids, items)
        if view:
            view.numbers = integers_of(Ints(items, ids.count, 8, self.view.is_signed))
        return array

    cdef Keys copy(self, Ids ids):
        cdef IntegerKeys made = IntegerKeys(self.view.is_signed)
        made.null_id = place_of_null(self, ids)
        if ids.count:
            resize(made, ids.count)
            copy_items(self, ids, made.view.items)
            made.view.size = made.slots.num_keys = ids.count
            with nogil:
                grow_slots(made, ids.count)
        return made

    cdef int compact(self) except -1:
        return resize(self, self.view.size) if self.capacity > self.view.size > 0 else 0

    cdef int look_up_step(self, Search search) except -1 nogil:
        cdef int64_t i
        Keys.look_up_step(self, search)
        if search.keys.numbers.is_signed != self.view.is_signed and not adds_keys(search):
            for i in range(search.count):
                if search.ids[i] >= 0 and self.view.items[search.ids[i]] >> 63:
                    search.ids[i] = -1  # the same bits, but another number

    cdef int64_t bytes_used(self) noexcept nogil:
        return Keys.bytes_used(self) + (self.view.size * sizeof(uint64_t) if self.capacity else 0)

    cdef int clear(self) except -1:
        free_items(self)
        self.lent_items = None
        return Keys.clear(self)

    cdef int write_to(self, Target target) except -1:
        target.numbers.append(self.view.size)
        target.add(self.view.items, self.view.size * sizeof(uint64_t))
        return Keys.write_to(self, target)

    cdef int open(self, Source source) except -1:
        cdef int64_t size = source.number(0, MAX_KEYS)
        cdef Memory stored = source.section(size * sizeof(uint64_t))
        self.view.size = self.slots.num_keys = size
        self.view.items, self.lent_items = <uint64_t*>stored.data, stored
        if size and stored.lender is None:  # take the memory over
            self.capacity, stored.data = size, NULL
        return Keys.open(self, source)
