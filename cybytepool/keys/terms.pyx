"""Hashing byte strings, and storing them."""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, uint32_t, uint64_t
from libc.string cimport memcmp

from cybytepool.core.pool cimport MAX_TERM_LENGTH, left_in_block, pool_at, pool_term, store_term
from cybytepool.inputs.cells cimport Cell, Input
from cybytepool.inputs.strings cimport (
    WIDE_LOAD, Strings, check_strings, chunk_of, load_codes, load_strings, string_at, strings_of,
)
from cybytepool.keys.slots cimport Slots, prefetch_home, scatter
from cybytepool.keys.table cimport (
    KEY_STEP, MAX_KEYS, Probe, Search, adds_keys, confirm, first_candidate, first_ids, grow_slots,
    id_at, place_of_null, probe_for,
)
from cybytepool.pool.blocks cimport Blocks
from cybytepool.runtime.arrays cimport INT64, UINT8, new_array
from cybytepool.runtime.errors cimport index_error, value_error
from cybytepool.runtime.machine cimport Span, copy_short, likely, load64, prefetch_far, unlikely
from cybytepool.runtime.memory cimport deallocate, grow_array, return_to_system
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_index, next_step, run_native
from cybytepool.runtime.sorting cimport prefix_of
from cybytepool.runtime.system cimport fold, load_under_eight
from cybytepool.storage.runs cimport (
    NO_RUNS, RunsWriter, check_runs, open_runs, runs_locate, runs_written_to,
)
from cybytepool.storage.sections cimport Source, Target, sink_write
from cybytepool.structs cimport PAGE_IDS, csr


cdef enum:
    SHORT = 15  # a term this long fits in two words with its size, and is compared as such

# For each size of short term, the bits of the two words that it fills.
cdef uint64_t[SHORT + 1] LOW_MASK = [(1 << 8 * min(size, 8)) - 1 for size in range(16)]
cdef uint64_t[SHORT + 1] HIGH_MASK = [(1 << 8 * max(size - 8, 0)) - 1 for size in range(16)]

cdef uint8_t[MAX_TERM_LENGTH] ZEROS
cdef const char* OVERWRITTEN = "the terms' lengths have changed: they were overwritten"


cdef inline void load_exactly(const uint8_t* data, int64_t size, Probe* probe) noexcept nogil:
    """A short term's words, from loads that overlap and so stay within it."""
    probe.high = 0
    if size >= 8:
        probe.low = load64(data)
        probe.high = load64(data + size - 8) >> 8 >> 8 * (SHORT - size)
    else:
        probe.low = load_under_eight(data, size)


cdef inline void make_probe(TermKeys keys, Span term, bint is_wide, Probe* probe) noexcept nogil:
    """If it `is_wide`, WIDE_LOAD bytes can be read at the term, however short it is."""
    cdef const uint64_t* seed = &keys.slots.seed[0]
    cdef const uint8_t* data = term.data
    cdef int64_t size = term.size
    cdef uint64_t state
    cdef int64_t done
    probe.string = term
    if likely(size <= SHORT):
        if likely(is_wide):
            probe.low = load64(data) & LOW_MASK[size]
            probe.high = load64(data + 8) & HIGH_MASK[size]
        else:
            load_exactly(data, size, probe)
        state = fold(probe.low ^ seed[0], (probe.high | <uint64_t>size << 56) ^ seed[1])
    else:
        probe.low = probe.high = 0
        state = fold(size ^ seed[1], seed[2])
        for done in range(0, size, 16):
            data = term.data + min(done, size - 16)  # the last piece overlaps the one before
            state = fold(load64(data) ^ seed[0], load64(data + 8) ^ state) + seed[1]
    probe.hash = scatter(state)


cdef inline int term_at(TermKeys keys, int64_t id, Span* term) except -1 nogil:
    if id < keys.runs.size:
        return runs_locate(&keys.runs, id, term)
    return pool_term(keys.view.pool, keys.addresses[id - keys.runs.size], term)


cdef inline bint has_slack(TermKeys keys, int64_t id) noexcept nogil:
    """Whether WIDE_LOAD bytes can be read where a short term is stored."""
    return id < keys.runs.size or left_in_block(keys.addresses[id - keys.runs.size]) > WIDE_LOAD


cdef inline void prefetch_term(const uint8_t* stored, const Probe* probe) noexcept nogil:
    """It may end in the next cache line."""
    prefetch_far(stored)
    prefetch_far(stored + max(probe.string.size, <int64_t>WIDE_LOAD))


cdef inline bint is_short(const uint8_t* data, int64_t size, const Probe* probe) noexcept nogil:
    return not (
        <uint64_t>(size ^ probe.string.size)
        | ((load64(data) & LOW_MASK[probe.string.size]) ^ probe.low)
        | ((load64(data + 8) & HIGH_MASK[probe.string.size]) ^ probe.high)
    )


cdef inline int holds(Keys keys, int64_t id, const Probe* probe) except -1 nogil:
    cdef int64_t place = id - (<TermKeys>keys).runs.size
    cdef const uint8_t* stored
    if likely(probe.string.size <= SHORT and place >= 0 and has_slack(<TermKeys>keys, id)):
        stored = pool_at((<TermKeys>keys).view.pool, (<TermKeys>keys).addresses[place])
        return is_short(stored + 1, stored[0], probe)
    return holds_any(<TermKeys>keys, id, probe)


cdef int holds_any(TermKeys keys, int64_t id, const Probe* probe) except -1 nogil:
    cdef Span term
    term_at(keys, id, &term)
    if probe.string.size <= SHORT and id < keys.runs.size:
        return is_short(term.data, term.size, probe)
    if term.size != probe.string.size:
        return False
    return term.size == 0 or memcmp(term.data, probe.string.data, term.size) == 0


cdef int append(Keys keys, const Probe* probe) except -1 nogil:
    cdef Terms* view = &(<TermKeys>keys).view
    cdef int64_t** addresses = &(<TermKeys>keys).addresses
    cdef int64_t* capacity = &(<TermKeys>keys).capacity
    cdef int64_t place = view.size - (<TermKeys>keys).runs.size
    if place == capacity[0]:
        grow_array(addresses, capacity, place + 1, sizeof(int64_t))
    addresses[0][place] = store_term(view.pool, probe.string.data, probe.string.size)
    view.size += 1
    view.num_bytes += probe.string.size


cdef inline int64_t find_term(void* keys, Span term) except -2 nogil:
    cdef Probe probe
    if not 0 <= term.size <= MAX_TERM_LENGTH:
        return -1
    make_probe(<TermKeys>keys, term, False, &probe)
    return probe_for(<TermKeys>keys, &probe, holds, NULL)


cdef inline int64_t add_term(void* keys, Span term) except -1 nogil:
    cdef Probe probe
    if not 0 <= term.size <= MAX_TERM_LENGTH:
        value_error("the term has %lld bytes; the limit is %lld", term.size, MAX_TERM_LENGTH)
    make_probe(<TermKeys>keys, term, False, &probe)
    return probe_for(<TermKeys>keys, &probe, holds, append)


cdef int adopt(TermKeys keys, OwnedRuns owned) except -1:
    """Replace the terms by these runs."""
    deallocate(keys.addresses)
    return_to_system(keys.capacity * sizeof(int64_t))
    keys.addresses, keys.capacity = NULL, 0
    keys.owned_runs, keys.runs = owned, owned.runs
    keys.view.size = keys.slots.num_keys = keys.runs.size
    keys.view.num_bytes = keys.runs.data.size
    keys.view.generation += 1


cdef int64_t look_up_one(TermKeys keys, Search search, int64_t index) except -2 nogil:
    cdef Cell key
    string_at(&search.keys.strings, index, &key.string)
    if not adds_keys(search):
        return keys.find(key)
    search.progress[0] = index
    return keys.add(key)


cdef int look_up_codes(TermKeys keys, const Strings* chunk, Search search) except -1 nogil:
    """Rows of one chunk that has a dictionary. Each entry is looked up only once."""
    cdef uint64_t[KEY_STEP] codes
    cdef uint32_t* known = chunk.ids  # each entry's id plus two, or 0
    cdef uint32_t unknown = search.keys.missing != NULL  # as keys are then added between look-ups
    cdef int64_t i
    load_codes(chunk, search.start - chunk.first, search.count, codes)
    for i in range(search.count):
        if unlikely(known[codes[i]] <= unknown):
            known[codes[i]] = <uint32_t>(look_up_one(keys, search, search.start + i) + 2)
        search.ids[i] = <int32_t>(known[codes[i]] - 2)


cdef int copy_terms(
    void* keys, Ids ids, int64_t* offsets, uint8_t* data, int64_t size
) except -1 nogil:
    cdef int64_t i = -1
    cdef Span term
    offsets[0] = 0
    while next_index(&i, ids.count):
        term_at(<TermKeys>keys, id_at(ids, i), &term)
        offsets[i + 1] = offsets[i] + term.size
        if offsets[i + 1] <= size:
            copy_short(data + offsets[i], term.data, term.size)
    return value_error(OVERWRITTEN) if offsets[ids.count] != size else 0


cdef int64_t size_of_terms(void* keys, Ids ids) except -1 nogil:
    cdef int64_t size = 0
    cdef int64_t i = -1
    cdef Span term
    if ids.count == (<TermKeys>keys).view.size and not ids.chosen:
        return (<TermKeys>keys).view.num_bytes
    while next_index(&i, ids.count):
        term_at(<TermKeys>keys, id_at(ids, i), &term)
        size += term.size
    return size


cdef int store_terms(TermKeys keys, Ids ids, Target target) except -1:
    cdef RunsWriter writer = RunsWriter(target, ids.count)
    cdef Steps page = in_steps(0, ids.count, PAGE_IDS)
    cdef int64_t[PAGE_IDS + 1] offsets
    cdef int64_t i
    cdef Span term
    offsets[0] = 0
    with nogil:
        while next_step(&page):
            for i in range(page.count):
                term_at(keys, id_at(ids, page.start + i), &term)
                offsets[i + 1] = offsets[i] + term.size
            writer.describe(page.start, page.count, offsets)
            offsets[0] = offsets[page.count]
    if not ids.chosen and offsets[0] != size_of_terms(<void*>keys, ids):
        value_error(OVERWRITTEN)
    writer.finish()
    target.begin(offsets[0])
    i = -1
    with nogil:
        while next_index(&i, ids.count):
            term_at(keys, id_at(ids, i), &term)
            sink_write(&target.sink, term.data, term.size)
    return target.end()


@cython.no_gc
cdef class TermKeys(Keys):
    def __cinit__(self, Blocks blocks not None):
        self.view.pool, self.view.owner = &blocks.pool, <void*>self
        self.view.find, self.view.add = find_term, add_term

    def __dealloc__(self):
        deallocate(self.addresses)
        return_to_system(self.capacity * sizeof(int64_t))

    cdef int64_t find(self, Cell key) except -2 nogil:
        return find_term(<void*>self, key.string)

    cdef int64_t add(self, Cell key) except -1 nogil:
        return add_term(<void*>self, key.string)

    cdef int get(self, int64_t id, Cell* key) except -1 nogil:
        if <uint64_t>id >= <uint64_t>self.view.size:
            index_error("there is no term %lld: there are %lld terms", id, self.view.size)
        return term_at(self, id, &key.string)

    cdef int check_new(self, const Input* keys) except -1 nogil:
        check_strings(&keys.strings, MAX_TERM_LENGTH)

    cdef int load_sought(self, Search search, Probe* out) except -1 nogil:
        cdef Span[KEY_STEP] terms
        cdef int64_t longest = MAX_TERM_LENGTH if adds_keys(search) else INT64_MAX
        cdef const Strings* column = &search.keys.strings
        cdef bint is_wide = load_strings(column, search.start, search.count, longest, terms)
        cdef int64_t i
        for i in range(search.count):
            make_probe(self, terms[i], is_wide, &out[i])
            prefetch_home(&self.slots, out[i].hash)

    cdef int load_stored(self, int64_t first, int64_t count, Probe* out) except -1 nogil:
        cdef Span term
        cdef int64_t i
        for i in range(count):
            term_at(self, first + i, &term)
            if term.size > MAX_TERM_LENGTH:
                value_error("a term is too long")
            make_probe(self, term, has_slack(self, first + i), &out[i])

    cdef int resolve(self, Probe* probes, Search search) except -1 nogil:
        """Each pass fetches what the next will read: addresses, and then bytes."""
        cdef Slots slots = self.slots  # or each store might have changed it
        cdef int32_t* ids = search.ids
        cdef int64_t num_runs = self.runs.size
        cdef int64_t i
        cdef Span term
        for i in range(search.count):
            ids[i] = first_candidate(&slots, probes, i, search.count)
            prefetch_far(self.addresses + max(ids[i] - num_runs, 0))
        if self.view.size > num_runs:
            for i in range(search.count):
                term.data = pool_at(self.view.pool, self.addresses[max(ids[i] - num_runs, 0)])
                prefetch_term(term.data, &probes[i])
        if num_runs:
            for i in range(search.count):
                runs_locate(&self.runs, max(ids[i], 0), &term)
                prefetch_term(term.data, &probes[i])
        return confirm(self, probes, search, holds, append)

    cdef int append_blank(self) except -1 nogil:
        cdef Probe blank
        blank.string = Span(&ZEROS[0], self.blank_size)
        return append(self, &blank)

    cdef void drop_newest(self, const Probe* probe) noexcept nogil:
        self.view.size -= 1
        self.view.num_bytes -= probe.string.size

    cdef uint64_t sort_prefix(self, Cell key) noexcept nogil:
        return prefix_of(key.string)

    cdef object key_at(self, int64_t id):
        cdef Cell key
        self.get(id, &key)
        return (<const char*>key.string.data)[: key.string.size]

    cdef object export(self, Ids ids, Input* view):
        cdef int64_t size = size_of_terms(<void*>self, ids)
        cdef int64_t* offsets
        cdef uint8_t* data
        arrays = new_array(ids.count + 1, INT64, &offsets), new_array(size, UINT8, &data)
        run_native(ITEM_WORK * ids.count + size, copy_terms, <void*>self, ids, offsets, data, size)
        if view:
            view.strings = strings_of(csr(offsets, data, ids.count))
        return arrays

    cdef Keys copy(self, Ids ids):
        cdef TermKeys made = TermKeys(<Blocks>self.view.pool.owner)
        cdef Target memory = Target()
        made.null_id, made.blank_size = place_of_null(self, ids), self.blank_size
        if ids.count:
            store_terms(self, ids, memory)
            adopt(made, runs_written_to(memory))
            with nogil:
                grow_slots(made, ids.count)
        return made

    cdef int compact(self) except -1:
        cdef Target memory = Target()
        if self.view.size == self.runs.size:
            return 0
        store_terms(self, first_ids(self.view.size), memory)
        return adopt(self, runs_written_to(memory))

    cdef int look_up_step(self, Search search) except -1 nogil:
        cdef const Strings* chunk = chunk_of(&search.keys.strings, search.start)
        if chunk.ids and search.start + search.count <= chunk.first + chunk.size:
            return look_up_codes(self, chunk, search)
        return Keys.look_up_step(self, search)

    cdef int64_t bytes_used(self) noexcept nogil:
        cdef int64_t addresses = (self.view.size - self.runs.size) * sizeof(int64_t)
        return Keys.bytes_used(self) + self.runs.bytes_used + addresses

    cdef int clear(self) except -1:
        adopt(self, NO_RUNS)
        return Keys.clear(self)

    cdef int write_to(self, Target target) except -1:
        store_terms(self, first_ids(self.view.size), target)
        return Keys.write_to(self, target)

    cdef int open(self, Source source) except -1:
        adopt(self, open_runs(source, MAX_KEYS))
        if self.view.size > self.view.num_bytes + 2:  # so many would take ages to place in slots
            raise ValueError("the empty term is listed twice")
        return Keys.open(self, source)

    cdef int check(self) except -1:
        run_native(ITEM_WORK * self.runs.size, check_runs, &self.runs)
        return Keys.check(self)
