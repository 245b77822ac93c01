# Keys: the one interface to a table that numbers its keys in the order first seen.
#
# A kind of key is a subclass, which stores keys by id and hashes them. Probing, growing, threads,
# undo, checking and sorting are here. A key that cannot be added changes nothing.
#
# One key may be null. It is stored as a blank, and has an id but no slot.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.keys.slots cimport Slots, find_candidate, home, prefetch_probing, slots_add
from cybytepool.pool.undo cimport Undo
from cybytepool.runtime.machine cimport Span, likely, unlikely
from cybytepool.storage.sections cimport Source, Target


cdef enum:
    MAX_KEYS = 0x7FFFFFFF
    KEY_STEP = 256  # keys hashed, and their slots fetched, before the first is looked up
    SLOT_AHEAD = 16  # keys. A processor drops fetches that come too fast, so each is made again
    CACHED_SLOTS = 1 << 18  # unless there are no more slots than this

cdef struct Probe:  # a key that has been hashed
    uint64_t hash
    uint64_t low, high  # an integer, or a short string padded with zeros
    Span string
    uint32_t index      # the slot of its first candidate, once that is known

cdef struct Search:  # some keys of a column, and where their ids go
    const Input* keys
    int64_t start
    int64_t count
    int32_t* ids
    # If it is not NULL, new keys are added. It is set to the index of the first not yet dealt with.
    int64_t* progress

cdef struct Ids:  # `count` of them: the numbers from `start` on, or else those places in `chosen`
    const int32_t* chosen
    int64_t start
    int64_t count

cdef struct Removed:  # all zeros has none. See removal.pxd
    uint8_t* flags    # by id
    int64_t size      # of those
    int64_t count


@cython.no_gc
cdef class Keys:
    cdef Slots slots
    cdef object lent_slots  # what keeps them valid, while they are not ours
    cdef bint mostly_new    # the keys of the last batch
    cdef int64_t null_id    # or -1
    cdef bint skips_nulls   # so they are never added, and their ids are 0
    cdef Removed removed
    cdef object removed_array  # which holds its flags, or None

    # A subclass defines these.
    cdef int64_t find(self, Cell key) except -2 nogil  # its id, or -1
    cdef int64_t add(self, Cell key) except -1 nogil
    cdef int get(self, int64_t id, Cell* key) except -1 nogil
    cdef int check_new(self, const Input* keys) except -1 nogil  # before any of them is added
    cdef int load_sought(self, Search search, Probe* out) except -1 nogil  # and fetch their slots
    cdef int load_stored(self, int64_t first, int64_t count, Probe* out) except -1 nogil
    cdef int resolve(self, Probe* probes, Search search) except -1 nogil
    cdef int append_blank(self) except -1 nogil
    cdef void drop_newest(self, const Probe* probe) noexcept nogil
    cdef uint64_t sort_prefix(self, Cell key) noexcept nogil  # keys that tie in it are strings
    cdef object key_at(self, int64_t id)
    cdef object export(self, Ids ids, Input* view)  # and point `view` there
    cdef Keys copy(self, Ids ids)  # a compact table of only those. It adds nothing to the pool
    cdef int compact(self) except -1

    # A subclass extends these. Opening reads nothing, and check() must come before any other use.
    cdef int look_up_step(self, Search search) except -1 nogil
    cdef int64_t bytes_used(self) noexcept nogil
    cdef int clear(self) except -1
    cdef int write_to(self, Target target) except -1
    cdef int open(self, Source source) except -1
    cdef int check(self) except -1

cdef int grow_slots(Keys keys, int64_t num_keys) except -1 nogil
cdef int64_t add_null(Keys keys) except -1 nogil
cdef int64_t place_of_null(Keys keys, Ids ids) noexcept nogil  # among those, or -1
cdef object mark_null(Keys keys, Ids ids, Input* view)  # in a mask that it returns, if it is there
cdef int look_up(Keys keys, Search search) except -1 nogil
cdef int look_up_all(void* keys, Search search) except -1 nogil  # a whole column, checked first
cdef int sort_ids(Keys keys, int32_t* ids) except -1 nogil  # all of them, by their keys
cdef void free_slot(Keys keys, int64_t id, uint64_t hash) noexcept nogil  # so that it is not found
cdef void drop_keys(Keys keys, int64_t count) noexcept nogil  # the newest, until so many are left
cdef void undo_note_keys(Undo* undo, Keys keys) noexcept nogil

# A subclass passes its own functions to the two loops below, and the compiler inlines them.
ctypedef int (*Holds)(Keys keys, int64_t id, const Probe* probe) except -1 nogil
ctypedef int (*Append)(Keys keys, const Probe* probe) except -1 nogil


cdef inline Ids first_ids(int64_t count) noexcept nogil:
    return Ids(NULL, 0, count)


cdef inline int64_t id_at(Ids ids, int64_t i) noexcept nogil:
    return ids.chosen[ids.start + i] if ids.chosen else ids.start + i


cdef inline bint is_removed(const Removed* removed, int64_t id) noexcept nogil:
    return id < removed.size and removed.flags[id]


cdef inline int64_t num_kept(Keys keys) noexcept nogil:
    return keys.slots.num_keys - keys.removed.count


cdef inline int64_t probe_from(
    Keys keys, const Probe* probe, uint32_t index, Holds holds, Append append
) except -2 nogil:
    """The key's id, if it lies at or after this slot. One that is new is added or, if `append` is
    NULL, gives -1.
    """
    cdef Slots* slots = &keys.slots
    cdef int64_t id = find_candidate(slots, probe.hash, &index)
    while id >= 0 and not holds(keys, id, probe):
        index = (index + 1) & slots.mask
        id = find_candidate(slots, probe.hash, &index)
    if id >= 0 or append == NULL:
        return id
    if unlikely(slots.num_keys >= slots.most_keys):
        grow_slots(keys, slots.num_keys + 1)
        index = home(slots, probe.hash)
    append(keys, probe)
    slots_add(slots, probe.hash, index)
    return slots.num_keys - 1


cdef inline int64_t probe_for(
    Keys keys, const Probe* probe, Holds holds, Append append
) except -2 nogil:
    return probe_from(keys, probe, home(&keys.slots, probe.hash), holds, append)


cdef inline int32_t first_candidate(
    const Slots* slots, Probe* probes, int64_t i, int64_t count
) noexcept nogil:
    cdef uint32_t index = home(slots, probes[i].hash)
    if slots.mask >= CACHED_SLOTS:
        prefetch_probing(slots, probes[min(i + SLOT_AHEAD, count - 1)].hash)
    cdef int64_t id = find_candidate(slots, probes[i].hash, &index)
    probes[i].index = index
    return <int32_t>id


cdef inline bint adds_keys(Search search) noexcept nogil:
    return search.progress != NULL


cdef inline int confirm(
    Keys keys, const Probe* probes, Search search, Holds holds, Append append
) except -1 nogil:
    """Turn each key's first candidate, in `search.ids`, into its id."""
    cdef uint32_t mask = keys.slots.mask
    cdef uint32_t index
    cdef int32_t* ids = search.ids
    cdef int64_t i
    for i in range(search.count):
        if likely(ids[i] >= 0 and holds(keys, ids[i], &probes[i])):
            continue
        if not adds_keys(search):
            ids[i] = <int32_t>probe_from(keys, &probes[i], probes[i].index, holds, NULL)
            continue
        search.progress[0] = search.start + i
        index = probes[i].index
        if unlikely(keys.slots.mask != mask):  # they have grown
            index = home(&keys.slots, probes[i].hash)
        ids[i] = <int32_t>probe_from(keys, &probes[i], index, holds, append)


cdef inline bint is_about_to_grow(Keys keys, int64_t count) noexcept nogil:
    """Whether the slots are likely to, within the next `count` keys."""
    return keys.mostly_new and keys.slots.num_keys + count > keys.slots.most_keys


cdef inline Search subsearch(Search search, int64_t skipped, int64_t count) noexcept nogil:
    return Search(search.keys, search.start + skipped, count, search.ids + skipped, search.progress)
