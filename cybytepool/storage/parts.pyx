"""Streams and tables as numbers and sections."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t

from cybytepool._args cimport as_bytes
from cybytepool._results cimport HeapMemory
from cybytepool.core.compacting cimport lay_out_streams, lay_out_terms, write_streams, write_terms
from cybytepool.core.decode cimport count_vints
from cybytepool.core.int_keys cimport int_keys_check
from cybytepool.core.ints cimport MAX_STREAM_ID
from cybytepool.core.machine cimport leading_zeros
from cybytepool.core.mapped cimport check_mapped, refuse_stored
from cybytepool.core.pacing cimport PACE_WORK, Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.runs cimport ENTRY_SIZE, Runs, describe_runs, runs_check
from cybytepool.core.sink cimport Sink, sink_size
from cybytepool.core.slots cimport MAX_KEYS, Slots, slots_grow, slots_own
from cybytepool.core.streams cimport Totals, streams_adopt, streams_num_bytes
from cybytepool.core.terms cimport terms_adopt, terms_check
from cybytepool.storage.store cimport begin_growing, new_section


cdef enum:
    HASH_VERSION = 1  # raise it with any change to the hash or the slots: they are then made afresh


cdef int store_cap(Store store, const Pool* pool) except -1:
    store.numbers.append(pool.max_bytes)
    return 0


cdef int open_cap(Source source, Pool* pool) except -1:
    pool.max_bytes = source.number(-1, INT64_MAX)
    return 0


# Runs: a number, then their bounds, their directory and their data

cdef int store_runs(Store store, const Streams* streams, const Terms* terms) except -1:
    """Of the streams or, if that is NULL, of the terms."""
    cdef int64_t size = streams_num_bytes(streams) if streams else terms.num_bytes
    cdef HeapMemory directory = new_section(0)
    cdef HeapMemory data = new_section(size) if streams and not store.is_file else None
    cdef uint8_t* out = NULL if data is None else <uint8_t*>data.data
    cdef Sink entries
    begin_growing(&entries, directory)
    store.numbers.append(streams.size if streams else terms.size)
    cdef Sink* sink = store.begin(0)
    with nogil:
        if streams:
            lay_out_streams(streams, sink, &entries, out)
        else:
            lay_out_terms(terms, sink, &entries)
    store.end()
    store.add(directory.data, sink_size(&entries))
    if data is not None:
        store.sections.append(data)
        return 0
    sink = store.begin(size)
    with nogil:
        if streams:
            write_streams(streams, sink)
        else:
            write_terms(terms, sink)
    return store.end()


cdef Runs runs_in(Store store) except *:
    cdef HeapMemory bounds = store.sections[0]
    cdef HeapMemory directory = store.sections[1]
    cdef HeapMemory data = store.sections[2]
    return Runs(
        Span(<uint8_t*>data.data, data.size), Span(<uint8_t*>bounds.data, bounds.size),
        <uint8_t*>directory.data, directory.size // ENTRY_SIZE, store.numbers[0], NULL,
    )


cdef tuple open_runs(Source source, int64_t most, Runs* runs):
    cdef Span directory
    runs.size = source.number(0, most)
    owners = source.section(&runs.bounds), source.section(&directory), source.section(&runs.data)
    runs.directory = directory.data
    runs.num_pages = directory.size // ENTRY_SIZE
    runs.mapped = source.mapped
    if not source.mapped:
        with nogil:
            runs_check(runs)
    return owners


def describe(offsets: np.ndarray) -> list[Buffer]:
    """The bounds and the directory of strings that have these rising int64 offsets."""
    cdef Span span
    cdef Store bounds = Store()
    cdef Store directory = Store()
    _owner = as_bytes(offsets.copy(), &span)  # a copy is aligned
    describe_runs(0, (span.size >> 3) - 1, <int64_t*>span.data, bounds.begin(0), directory.begin(0))
    bounds.end()
    directory.end()
    return bounds.sections + directory.sections


# Streams: their runs, and how much of those was written as vints

cdef int store_streams(Store store, const Streams* streams, bint with_totals) except -1:
    store_runs(store, streams, NULL)
    store.numbers.append(streams.totals.vint_bytes if with_totals else 0)
    store.numbers.append(streams.totals.num_vints if with_totals else 0)
    return 0


cdef int check_vints(Span data, int64_t num_vints) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t size
    while data.size:
        size = min(data.size, <int64_t>PACE_WORK)
        pace(&pacer, size)
        num_vints -= count_vints(data.data, size)
        data = Span(data.data + size, data.size - size)
    return refuse_stored(NULL, "it has not as many vints as it says") if num_vints else 0


cdef object open_streams(Source source, Streams* streams):
    cdef Totals totals
    cdef Runs runs
    owners = open_runs(source, <int64_t>MAX_STREAM_ID + 1, &runs)
    totals.vint_bytes = source.number(0, runs.data.size)
    totals.num_vints = source.number(0, totals.vint_bytes)
    totals.raw_bytes = runs.data.size - totals.vint_bytes
    if totals.raw_bytes == 0 and not source.mapped:
        with nogil:
            check_vints(runs.data, totals.num_vints)
    streams_adopt(streams, runs, totals)
    return owners


cdef int compact_streams(Store store, Streams* streams) except -1:
    store_runs(store, streams, NULL)
    return streams_adopt(streams, runs_in(store), streams.totals)


# Hash slots are only a cache. A file has them, so that a look-up need not wait for them.

cdef int store_slots(Store store, const Slots* slots) except -1:
    cdef int64_t size = (<int64_t>slots.mask + 1) * sizeof(uint32_t)
    cdef int i
    if store.is_file:
        store.numbers.append(HASH_VERSION)
        for i in range(3):
            store.numbers.append(<int64_t>slots.seed[i])
        check_mapped(slots.mapped, slots.items, size)
        store.add(slots.items, size)
    return 0


cdef object open_slots(Source source, Slots* slots, int64_t num_keys):
    cdef Span span
    slots.num_keys = num_keys
    if source.is_file:
        version = source.number(1, INT64_MAX)
        seed = [<uint64_t>source.number(INT64_MIN, INT64_MAX) for _ in range(3)]
        owner = source.section(&span)
        if version == HASH_VERSION and num_keys:
            if span.size & (span.size - 1) or not max(8, 4 * num_keys + 1) <= span.size <= 1 << 34:
                raise ValueError(f"{span.size} bytes cannot be the slots of {num_keys} keys")
            slots.seed = seed
            slots.items = <uint32_t*>span.data
            slots.mask = <uint32_t>((span.size >> 2) - 1)
            slots.shift = leading_zeros(slots.mask)
            slots.mapped = source.mapped
            if source.mapped:
                return owner
            with nogil:
                slots_own(slots)
            (<HeapMemory>owner).data = NULL
            return None
    if num_keys:
        with nogil:
            slots_grow(slots, num_keys)
    return None


# Terms: their runs, and their slots

cdef int store_terms(Store store, const Terms* terms) except -1:
    store_runs(store, NULL, terms)
    return store_slots(store, &terms.slots)


cdef object open_terms(Source source, Terms* terms):
    cdef Runs runs
    owners = open_runs(source, MAX_KEYS, &runs)
    terms_adopt(terms, runs)
    if terms.size > terms.num_bytes + 1:  # so many empty ones would take ages to place in slots
        raise ValueError("a term is listed twice")
    file = open_slots(source, &terms.slots, terms.size)
    if not source.mapped:
        with nogil:
            terms_check(terms)
    return owners, file


cdef int compact_terms(Store store, Terms* terms) except -1:
    store_runs(store, NULL, terms)
    terms_adopt(terms, runs_in(store))
    return 0


# Integers: their number, themselves, and their slots

cdef int store_int_keys(Store store, const IntKeys* keys) except -1:
    store.numbers.append(keys.size)
    check_mapped(keys.mapped, keys.items, keys.size * sizeof(uint64_t))
    store.add(keys.items, keys.size * sizeof(uint64_t))
    return store_slots(store, &keys.slots)


cdef object open_int_keys(Source source, IntKeys* keys):
    cdef int64_t size = source.number(0, MAX_KEYS)
    owner = source.array(size, sizeof(uint64_t), <const void**>&keys.items)
    keys.size = size
    keys.mapped = source.mapped
    open_slots(source, &keys.slots, size)
    if size and not source.mapped:
        keys.capacity = size  # the table takes the memory over
        (<HeapMemory>owner).data = NULL
        with nogil:
            int_keys_check(keys)
    return owner
