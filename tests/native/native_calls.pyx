# cython: freethreading_compatible = True
"""Calls through `cimport`, each with the lock held and the GIL released."""

from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cimport cybytepool as cbp
from cybytepool cimport ByteBlockPool, ByteStreams, IntTable, InvertedIndex, TermTable
from cybytepool._structure cimport Structure
from cybytepool.keyed.store cimport KeyedStore
from cybytepool.keys.slots cimport Slots, home
from cybytepool.keys.table cimport Keys, Probe
from cybytepool.pool.shared cimport SharedPool
from cybytepool.runtime cimport pacing
from cybytepool.runtime.interpreter cimport this_thread
from cybytepool.runtime.workers cimport threads_for
from cybytepool.streams.buffer cimport Thresholds, thresholds

import numpy as np


cdef extern from "Python.h":
    int PyErr_SetInterruptEx(int number)
    unsigned long PyThread_start_new_thread(void (*run)(void*) noexcept nogil, void* argument)


def write_mixed(ByteBlockPool owner, const uint64_t[::1] values, address=None):
    """Write each value as a byte, a vint, a zint and eight bytes. Return the start and end."""
    cdef cbp.SliceWriter writer
    cdef int64_t start = -1 if address is None else address
    cdef Py_ssize_t i
    cdef cbp.Pool* pool = owner.acquire()
    try:
        with nogil:
            if start < 0:
                start = cbp.writer_start(pool, &writer)
            else:
                cbp.writer_open(pool, &writer, start)
            for i in range(values.shape[0]):
                cbp.writer_write_byte(pool, &writer, <uint8_t>values[i])
                cbp.writer_write_vint(pool, &writer, values[i])
                cbp.writer_write_zint(pool, &writer, <int64_t>values[i])
                cbp.writer_write(pool, &writer, <const uint8_t*>&values[i], 8)
        return start, cbp.writer_address(writer)
    finally:
        owner.release()


def read_mixed(ByteBlockPool owner, int64_t start, int64_t end):
    cdef cbp.SliceReader reader
    cdef uint64_t vint = 0
    cdef uint64_t raw = 0
    cdef int64_t zint = 0
    cdef int byte
    rows = []
    cdef cbp.Pool* pool = owner.acquire()
    try:
        cbp.reader_open(pool, &reader, start, end)
        while not cbp.reader_eof(&reader):
            with nogil:
                byte = cbp.reader_read_byte(pool, &reader)
                cbp.reader_read_vint(pool, &reader, &vint)
                cbp.reader_read_zint(pool, &reader, &zint)
                cbp.reader_read(pool, &reader, <uint8_t*>&raw, 8)
            rows.append((byte, vint, <uint64_t>zint, raw))
        return rows
    finally:
        owner.release()


def append_and_read(ByteBlockPool owner, bytes data, int64_t size):
    """Store `size` bytes of `data` raw and as a term, and read both back."""
    cdef const uint8_t* source = data
    cdef bytearray copy = bytearray(len(data))
    cdef uint8_t* out = copy
    cdef cbp.Span term
    cdef cbp.Pool* pool = owner.acquire()
    try:
        with nogil:
            cbp.pool_read(pool, cbp.pool_append(pool, source, size), out, size)
            cbp.pool_term(pool, cbp.pool_append_term(pool, source, size), &term)
        return bytes(copy), term.data[:term.size]
    finally:
        owner.release()


def write_each(ByteStreams owner, const int64_t[::1] ids, const uint64_t[::1] values):
    cdef Py_ssize_t i
    cdef cbp.Streams* streams = owner.acquire()
    try:
        with nogil:
            for i in range(ids.shape[0]):
                cbp.streams_write_vint(streams, ids[i], values[i])
    finally:
        owner.release()


def write_bytes(ByteStreams owner, int64_t id, bytes data, int64_t size):
    cdef cbp.Streams* streams = owner.acquire()
    try:
        cbp.streams_write(streams, id, data, size)
    finally:
        owner.release()


def write_batches(ByteStreams owner, const int32_t[::1] ids, const uint64_t[::1] values):
    """Write each value as a vint, and then as a record of eight bytes."""
    cdef int64_t count = ids.shape[0]
    cdef const int64_t[::1] offsets = 8 * np.arange(count + 1, dtype="i8")
    cdef cbp.Records records = cbp.csr(&offsets[0], <const uint8_t*>&values[0], count)
    cdef int64_t vints, raw
    cdef cbp.Streams* streams = owner.acquire()
    try:
        with nogil:
            cbp.streams_write_vints(
                streams, cbp.int32s(&ids[0], count), cbp.uint64s(&values[0], count), &vints
            )
            cbp.streams_write_many(
                streams, cbp.uint32s(<const uint32_t*>&ids[0], count), records, &raw
            )
        return vints, raw
    finally:
        owner.release()


def commit(ByteStreams owner, const uint32_t[::1] ids, uint64_t[::1] values):
    cdef cbp.Streams* streams = owner.acquire()
    try:
        cbp.streams_commit_vints(streams, &ids[0], &values[0], ids.shape[0])
    finally:
        owner.release()


def log_words(TermTable table, ByteStreams owner, list words):
    """Write each word's place to its term's stream, holding their one pool once."""
    cdef cbp.Streams* streams
    cdef cbp.Terms* terms = table.acquire()
    try:
        streams = owner.borrow()
        for place, word in enumerate(words):
            cbp.streams_write_vint(streams, cbp.terms_add(terms, word, len(word)), place)
        return [cbp.terms_find(terms, word, len(word)) for word in words]
    finally:
        table.release()


def read_vints(ByteStreams owner, int64_t id, uint64_t[::1] out, int64_t capacity):
    cdef const cbp.Streams* streams = owner.acquire_shared()
    try:
        return cbp.streams_read_vints(streams, id, &out[0], capacity)
    finally:
        owner.release()


def block(ByteBlockPool owner, int64_t index):
    cdef const uint8_t[::1] view
    owner.acquire_shared()
    try:
        view = owner.borrow_block(index)
    finally:
        owner.release()
    return view


def generations(ByteStreams owner):
    cdef const cbp.Streams* streams = owner.acquire_shared()
    result = streams.pool.generation, streams.generation
    owner.release()
    return result


def acquire(ByteBlockPool owner):
    owner.acquire()


def release(ByteBlockPool owner):
    owner.release()


def num_waiters(ByteBlockPool owner):
    return len((<SharedPool>owner._shared).lock.waiters)


def num_holds():
    return this_thread().num_holds


def num_steps():
    """Of long loops on this thread. It measures work as no clock can."""
    return this_thread().num_steps


def num_rewrites(Structure owner):
    return (<KeyedStore>owner._store).streams.generation


def swap_seconds_between_looks(double seconds):
    usual, pacing.seconds_between_looks = pacing.seconds_between_looks, seconds
    return usual


cdef class Insistent:
    """A signal handler that is always due again, and so runs wherever any handler could."""

    cdef object under_lock, after_looks
    cdef public bint goes_on

    def __init__(self, under_lock, after_looks=int):
        self.under_lock, self.after_looks, self.goes_on = under_lock, after_looks, True

    def __call__(self, int number, _frame):
        if this_thread().num_holds:
            self.under_lock()
        elif this_thread().call.num_looks:
            self.after_looks()
            this_thread().call.num_looks = 0
        if self.goes_on:
            PyErr_SetInterruptEx(number)


def while_reading(ByteBlockPool owner, action):
    owner.acquire_shared()
    try:
        return action()
    finally:
        owner.release()


def while_holding(ByteBlockPool owner, action):
    owner.acquire()
    try:
        return action()
    finally:
        owner.release()


cdef Keys keys_of(object table):
    return (<KeyedStore>(<Structure?>table)._store).keys


def mean_probes(table):
    """The slots looked at to find a key, on average."""
    cdef Keys keys = keys_of(table)
    cdef const Slots* slots = &keys.slots
    cdef Probe probe
    cdef int64_t total = 0
    cdef int64_t index
    for index in range(slots.mask + 1):
        if slots.items[index]:
            keys.load_stored((slots.items[index] & slots.mask) - 1, 1, &probe)
            total += 1 + ((index - home(slots, probe.hash)) & slots.mask)
    return total / len(table)


def seed_of(TermTable table):
    return keys_of(table).slots.seed[0]


def make_all_hashes_collide(TermTable table):
    """With no seed, a short term's hash is 0 if its first eight bytes are."""
    keys_of(table).slots.seed = [0, 0, 0]


def add_to_a_table_of(int64_t size):
    """Limits too large to reach in a test are reached by miscounting."""
    cdef TermTable table = TermTable()
    keys_of(table).slots.num_keys = size
    table.add(b"new")


def index_empty_tokens(int64_t count, int64_t num_terms):
    """Add a document to an index that claims to have this many terms."""
    cdef InvertedIndex owner = InvertedIndex()
    cdef int64_t zero = 0
    cdef cbp.Records tokens = cbp.csr(&zero, NULL, 0)
    tokens.size = count
    cdef cbp.Index* index = owner.acquire()
    index.terms.size = num_terms
    try:
        cbp.index_add_tokens(index, tokens)
    finally:
        index.terms.size = 0
        owner.release()


def index_natively(InvertedIndex owner, bytes text, const int64_t[::1] offsets):
    """Add a text, then its pieces as texts, then its pieces as tokens."""
    cdef const uint8_t* data = text
    cdef int64_t size = len(text)
    cdef cbp.Records pieces = cbp.csr(&offsets[0], data, offsets.shape[0] - 1)
    cdef int64_t first, written, last
    cdef cbp.Index* index = owner.acquire()
    try:
        with nogil:
            first = cbp.index_add_text(index, data, size)
            cbp.index_add_texts(index, pieces, &written)
            last = cbp.index_add_tokens(index, pieces)
    finally:
        owner.release()
    return first, written, last


def walk_postings(InvertedIndex owner, bytes term, int64_t most_positions):
    """Each document, its frequency, and its first positions."""
    cdef cbp.Postings postings
    rows = []
    cdef const cbp.Index* index = owner.acquire_shared()
    try:
        cbp.postings_open(index, cbp.terms_find(index.terms, term, len(term)), &postings)
        while cbp.postings_next(&postings):
            count = min(most_positions, postings.frequency + (most_positions == 99))
            places = [cbp.postings_next_position(&postings) for _ in range(count)]
            rows.append((postings.doc, postings.frequency, places))
    finally:
        owner.release()
    return rows


def use_int_keys(IntTable table, const int64_t[::1] batch):
    cdef int32_t[::1] added = np.empty(len(batch), np.int32)
    cdef int32_t[::1] found = np.empty(len(batch), np.int32)
    cdef cbp.Ints ints = cbp.int64s(&batch[0], batch.shape[0])
    cdef int64_t written, id, absent
    cdef uint64_t key = 0
    cdef cbp.IntKeys* keys = table.acquire()
    try:
        with nogil:
            cbp.int_keys_add_many(keys, ints, &added[0], &written)
            cbp.int_keys_find_many(keys, ints, &found[0])
            absent = cbp.int_keys_find(keys, 9)
            id = cbp.int_keys_add(keys, 9)
            cbp.int_keys_get(keys, id, &key)
    finally:
        table.release()
    return list(added), list(found), id, absent, key


def merge_and_take(ByteStreams owner, ByteStreams other, const int64_t[::1] ids):
    """Merge, and read the streams of `ids` as bytes and as vints."""
    cdef cbp.Ints chosen = cbp.int64s(&ids[0], ids.shape[0])
    cdef int64_t[::1] offsets = np.empty(len(ids) + 1, np.int64)
    cdef int64_t[::1] value_offsets = np.empty(len(ids) + 1, np.int64)
    cdef uint8_t[::1] data = np.zeros(99, np.uint8)
    cdef uint32_t[::1] values = np.zeros(99, np.uint32)
    cdef cbp.Output out = cbp.Output(&values[0], 4, 0xFFFFFFFF, 0, 99)
    cdef int64_t size, count
    cdef cbp.Streams* streams = owner.acquire()
    try:
        cbp.streams_merge(streams, other.borrow(), NULL)
        with nogil:
            size = cbp.streams_measure(streams, chosen, &offsets[0])
            cbp.streams_take(streams, chosen, &offsets[0], &data[0])
            count = cbp.streams_take_vints(streams, chosen, &value_offsets[0], &out)
    finally:
        owner.release()
    return [np.asarray(each) for each in (offsets, data[:size], value_offsets, values[:count])]


def swap_thresholds(Thresholds given):
    """For putting writes off. Return those that were in force."""
    before = thresholds
    (&thresholds)[0] = given
    return before


def waiting_in(Structure owner):
    """Where its writes are put off: "queue", "ranges" or None."""
    cdef const cbp.Streams* streams = &(<KeyedStore>owner._store).streams
    return "queue" if streams.buffer.queue else "ranges" if streams.buffer.ranges else None


def threads_for_a_large_call():
    cdef int count
    with nogil:
        count = threads_for(1 << 20, 1)
    return count


def turn_is_taken(ByteStreams owner):
    return (<KeyedStore>owner._store).shared.lock.turn != 0


def reserved(ByteStreams owner):
    """The addresses that its pool keeps for writes that are put off."""
    return (<KeyedStore>owner._store).shared.blocks.reserved


cdef struct Helper:
    cbp.Terms* terms
    cbp.Streams* streams[2]
    int64_t first, step
    int64_t total
    PyThread_type_lock finished


cdef void read_some(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef const cbp.Streams* streams = helper.streams[helper.first & 1]
    cdef cbp.SliceReader reader
    cdef cbp.Span term
    cdef uint64_t value = 0
    cdef int64_t id = helper.first >> 1
    while id < streams.size:
        cbp.terms_get(helper.terms, id % helper.terms.size, &term)
        cbp.streams_reader(streams, id, &reader)
        while not cbp.reader_eof(&reader):
            cbp.reader_read_vint(streams.pool, &reader, &value)
            helper.total += value * id + term.size
        id += helper.step
    PyThread_release_lock(helper.finished)


def write_then_read_on_threads(
    TermTable table, ByteStreams first, ByteStreams second, const int64_t[::1] ids
):
    """Write i to stream ids[i] of both. Then six threads read them, and terms, while this one
    holds the GIL. Return where the writes waited, and each one's sum.
    """
    cdef Helper[6] helpers
    cdef int64_t i
    cdef Helper plan = Helper(table.acquire(), [NULL, NULL], 0, 3, 0, NULL)
    try:
        plan.streams = [first.borrow(), second.borrow()]
        for i in range(ids.shape[0]):
            cbp.streams_write_vint(plan.streams[0], ids[i], i)
            cbp.streams_write_vint(plan.streams[1], ids[i], i)
        places = waiting_in(first), waiting_in(second)
        for i in range(6):
            helpers[i] = plan
            helpers[i].first, helpers[i].finished = i, PyThread_allocate_lock()
            PyThread_acquire_lock(helpers[i].finished, WAIT_LOCK)
            PyThread_start_new_thread(read_some, &helpers[i])
        for i in range(6):
            PyThread_acquire_lock(helpers[i].finished, WAIT_LOCK)
            PyThread_free_lock(helpers[i].finished)
    finally:
        table.release()
    return places, [sum([helpers[i].total for i in range(which, 6, 2)]) for which in (0, 1)]


cdef cbp.MapKey key_of(object key):
    if isinstance(key, bytes):
        return cbp.bytes_key(<bytes>key, len(key))
    return cbp.integer_key(key)


def add_to_map(cbp.MultiMap owner not None, key, value):
    cdef cbp.MapKey made = key_of(key)
    cdef bint is_float = isinstance(value, float)
    cdef double real = value
    cdef int64_t integer = 0 if is_float else value
    cdef cbp.Map* map = owner.acquire()
    try:
        with nogil:
            if is_float:
                cbp.map_add_float(map, made, real)
            else:
                cbp.map_add_integer(map, made, integer)
    finally:
        owner.release()


def walk_map(cbp.MultiMap owner not None, key):
    """Whether it is there, and its values as integers and as floats."""
    cdef cbp.MapValues values
    cdef const cbp.Map* map = owner.acquire_shared()
    integers, reals = [], []
    try:
        is_there = cbp.map_open(map, key_of(key), &values)
        while cbp.map_next(&values):
            integers.append(values.integer)
            reals.append(values.real)
    finally:
        owner.release()
    return is_there, integers, reals


def longest_record(const int64_t[::1] offsets, bytes data, int64_t limit):
    """They are checked first, unless the limit is negative."""
    cdef cbp.Records records = cbp.csr(&offsets[0], data, len(offsets) - 1)
    cdef cbp.Span record
    found = []
    for index in range(records.size if limit < 0 else cbp.records_check(&records, limit)):
        cbp.records_get(&records, index, &record)
        found.append(record.data[: record.size])
    return max(found, key=len)


def bytes_beside_the_pool(TermTable table, ByteStreams owner, IntTable numbers):
    """The first two share a pool. It also hints at ids that are, and are not, there."""
    cdef cbp.Terms* terms = table.acquire()
    for id in -1, 0, 2**40:
        cbp.streams_prefetch(owner.borrow(), id)
    sizes = [cbp.terms_bytes_used(terms), cbp.streams_bytes_used(owner.borrow())]
    table.release()
    sizes.append(cbp.int_keys_bytes_used(numbers.acquire()))
    numbers.release()
    return sizes
