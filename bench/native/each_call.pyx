# cython: boundscheck = False, wraparound = False
"""A loop of each `cimport` function over a log's rows. Each returns a number to check it by."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cimport cybytepool as cbp

import numpy as np


cdef enum:
    PIECE = 16


cdef class Log:
    """The columns, and room for any result."""

    cdef int64_t size
    cdef const uint32_t[::1] ids
    cdef const int64_t[::1] keys
    cdef const uint64_t[::1] values
    cdef cbp.Records records, paths, texts
    cdef uint64_t[::1] numbers
    cdef int64_t[::1] offsets
    cdef int32_t[::1] found
    cdef uint8_t[::1] data
    cdef readonly tuple columns

    def __init__(self, *columns: object) -> None:
        self.columns = columns
        self.ids, self.keys, self.values = columns[:3]
        self.records, self.paths = records_of(columns[3]), records_of(columns[4])
        self.texts, self.size = records_of(columns[5]), len(self.ids)
        self.numbers, self.offsets = np.ones(self.size, "u8"), np.ones(self.size + 1, "i8")
        self.found, self.data = np.ones(self.size, "i4"), np.ones(8 * self.size, "u1")

    @property
    def results(self) -> tuple:
        return bytes(self.numbers), bytes(self.data)


cdef cbp.Records records_of(tuple pair) except *:
    cdef const int64_t[::1] offsets = pair[0]
    cdef const uint8_t[::1] data = pair[1]
    return cbp.csr(&offsets[0], &data[0], len(offsets) - 1)


cdef inline const uint8_t* data_at(cbp.Records records, int64_t i) noexcept:
    return records.data.data + records.offsets[i]


cdef inline int64_t size_at(cbp.Records records, int64_t i) noexcept:
    return records.offsets[i + 1] - records.offsets[i]


cdef int64_t sum_of(const int32_t[::1] numbers, int64_t count) noexcept:
    cdef int64_t total = 0
    cdef int64_t i
    for i in range(count):
        total += numbers[i]
    return total


def on_pool(str call, cbp.ByteBlockPool owner, Log log) -> int:
    cdef cbp.Records records = log.records
    cdef uint8_t[PIECE] piece
    cdef int64_t total = 0
    cdef int64_t i, _
    cdef uint64_t value = 0
    cdef cbp.SliceWriter writer
    cdef cbp.Span term
    cdef cbp.Pool* pool = owner.acquire()
    if call == "pool_append":
        for i in range(log.size):
            total += cbp.pool_append(pool, data_at(records, i), size_at(records, i))
    elif call == "pool_append_term, pool_term":
        for i in range(log.size):
            address = cbp.pool_append_term(pool, data_at(records, i), size_at(records, i))
            cbp.pool_term(pool, address, &term)
            total += term.size
    elif call == "pool_read":
        for i in range(log.size - PIECE):
            cbp.pool_read(pool, records.offsets[i], piece, PIECE)
            total += piece[5]
    elif call == "pool_read_byte":
        for i in range(log.size):
            total += cbp.pool_read_byte(pool, records.offsets[i] + 5)
    elif call == "pool_at":
        for i in range(log.size):
            total += cbp.pool_at(pool, records.offsets[i] + 5)[0]
    elif call == "writer_start, writer_open":
        for _ in range(log.size):
            cbp.writer_open(pool, &writer, cbp.writer_start(pool, &writer))
        total = min(pool.position // cbp.FIRST_LEVEL_SIZE, log.size)
    elif call == "pool_next_buffer":
        for _ in range(log.size // 1000):
            cbp.pool_next_buffer(pool)
        total = cbp.pool_bytes_used(pool) >> cbp.BYTE_BLOCK_SHIFT
    elif call == "acquire, release":
        for _ in range(log.size):
            owner.release()
            total += owner.acquire() == pool
    elif call == "records_check, records_get":
        for i in range(cbp.records_check(&records, 99)):
            cbp.records_get(&records, i, &term)
            total += term.data[term.size - 2]
    elif call == "vint_encode, vint_decode, zigzag":
        for i in range(log.size):
            cbp.vint_decode(piece, cbp.vint_encode(cbp.zigzag(log.values[i]), piece), &value)
            total += cbp.unzigzag(value)
    elif call == "pool_new_slice, pool_alloc_slice":
        for _ in range(log.size):
            total += cbp.pool_alloc_slice(pool, cbp.pool_new_slice(pool, 5) + 4) > 0
    owner.release()
    return total


def write_one_stream(str call, cbp.ByteBlockPool owner, Log log) -> int:
    """It returns the stream's end."""
    cdef cbp.Records records = log.records
    cdef const uint64_t* values = &log.values[0]
    cdef cbp.SliceWriter writer
    cdef int64_t i
    cdef cbp.Pool* pool = owner.acquire()
    cbp.writer_start(pool, &writer)
    if call == "writer_write_byte":
        for i in range(log.size):
            cbp.writer_write_byte(pool, &writer, <uint8_t>values[i])
    elif call == "writer_write_vint":
        for i in range(log.size):
            cbp.writer_write_vint(pool, &writer, values[i])
    elif call == "writer_write_zint":
        for i in range(log.size):
            cbp.writer_write_zint(pool, &writer, values[i])
    elif call == "writer_write":
        for i in range(log.size):
            cbp.writer_write(pool, &writer, data_at(records, i), size_at(records, i))
    owner.release()
    return cbp.writer_address(writer)


def read_one_stream(str call, cbp.ByteBlockPool owner, int64_t start, int64_t end) -> int:
    cdef cbp.SliceReader reader
    cdef uint8_t[PIECE] piece
    cdef uint64_t value = 0
    cdef int64_t signed_value = 0
    cdef int64_t total = 0
    cdef int64_t i
    cdef cbp.Span span
    cdef cbp.Pool* pool = owner.acquire()
    cbp.reader_open(pool, &reader, start, end)
    if call == "reader_read_byte":
        while not cbp.reader_eof(&reader):
            total += cbp.reader_read_byte(pool, &reader)
    elif call == "reader_read_vint":
        while not cbp.reader_eof(&reader):
            cbp.reader_read_vint(pool, &reader, &value)
            total += value
    elif call == "reader_read_zint":
        while not cbp.reader_eof(&reader):
            cbp.reader_read_zint(pool, &reader, &signed_value)
            total += signed_value
    elif call == "reader_read":
        while not cbp.reader_eof(&reader):
            total += cbp.reader_read(pool, &reader, piece, PIECE) + piece[0]
    elif call == "reader_take, reader_tell":
        while not cbp.reader_eof(&reader):
            cbp.reader_take(pool, &reader, end, &span)
            for i in range(span.size):
                total += span.data[i]
        total += cbp.reader_tell(&reader)
    owner.release()
    return total


def write_streams(str call, cbp.ByteStreams owner, Log log) -> int:
    cdef cbp.Records records = log.records
    cdef cbp.Ints ids = cbp.uint32s(&log.ids[0], log.size)
    cdef cbp.SliceReader reader
    cdef int64_t written, i
    cdef cbp.Streams* streams = owner.acquire()
    if call == "streams_write":
        for i in range(log.size):
            cbp.streams_write(streams, log.ids[i], data_at(records, i), size_at(records, i))
    elif call == "streams_write_vint":
        for i in range(log.size):
            cbp.streams_write_vint(streams, log.ids[i], log.values[i])
    elif call == "streams_prefetch, pool_reserve":
        cbp.pool_reserve(streams.pool, 4 * log.size)
        for i in range(log.size):
            cbp.streams_prefetch(streams, log.ids[min(i + 16, log.size - 1)])
            cbp.streams_write_vint(streams, log.ids[i], log.values[i])
    elif call == "streams_write_many":
        cbp.streams_write_many(streams, ids, records, &written)
    elif call == "streams_write_vints":
        cbp.streams_write_vints(streams, ids, cbp.uint64s(&log.values[0], log.size), &written)
    elif call == "streams_commit_vints":
        log.numbers[:] = log.values
        cbp.streams_commit_vints(streams, &log.ids[0], &log.numbers[0], log.size)
    cbp.streams_reader(streams, 0, &reader)  # which drains the buffer
    written = cbp.streams_num_bytes(streams)
    owner.release()
    return written


def read_streams(str call, cbp.ByteStreams owner, Log log) -> int:
    """Of vints. It returns how many values there are, or how many bytes."""
    cdef cbp.Output output = cbp.Output(&log.numbers[0], 8, <uint64_t>-1, 0, log.size)
    cdef cbp.SliceReader reader
    cdef int64_t total = 0
    cdef int64_t id
    cdef const cbp.Streams* streams = owner.acquire_shared()
    cdef int32_t[::1] backwards = log.found
    cdef cbp.Ints ids = cbp.int32s(&backwards[0], streams.size)
    for id in range(streams.size):
        backwards[id] = streams.size - 1 - id
    if call == "streams_reader":
        for id in range(streams.size):
            cbp.streams_reader(streams, backwards[id], &reader)
            while not cbp.reader_eof(&reader):
                cbp.reader_read_vint(streams.pool, &reader, &log.numbers[total])
                total += 1
    elif call == "streams_read_vints":
        for id in range(streams.size):
            total += cbp.streams_read_vints(streams, backwards[id], &log.numbers[total], log.size)
    elif call == "streams_take_vints":
        total = cbp.streams_take_vints(streams, ids, &log.offsets[0], &output)
    elif call == "streams_export_vints":
        total = cbp.streams_count_vints(streams)
        cbp.streams_export_vints(streams, &log.offsets[0], &output)
    elif call == "streams_measure, streams_take":
        total = cbp.streams_measure(streams, ids, &log.offsets[0])
        cbp.streams_take(streams, ids, &log.offsets[0], &log.data[0])
    elif call == "streams_export":
        cbp.streams_export(streams, &log.offsets[0], &log.data[0])
        total = log.offsets[streams.size]
    owner.release()
    return total


def merge_streams(cbp.ByteStreams owner, cbp.ByteStreams other) -> int:
    cdef cbp.Streams* streams = owner.acquire()
    cbp.streams_merge(streams, other.acquire_shared(), NULL)
    cdef int64_t size = cbp.streams_num_bytes(streams)
    other.release()
    owner.release()
    return size


def on_terms(str call, cbp.TermTable owner, Log log) -> int:
    cdef cbp.Records paths = log.paths
    cdef int64_t total = 0
    cdef int64_t i
    cdef cbp.Span term
    cdef cbp.Terms* terms = owner.acquire()
    if call == "terms_add":
        for i in range(log.size):
            total += cbp.terms_add(terms, data_at(paths, i), size_at(paths, i))
    elif call == "terms_find":
        for i in range(log.size):
            total += cbp.terms_find(terms, data_at(paths, i), size_at(paths, i))
    elif call == "terms_add_many":
        cbp.terms_add_many(terms, paths, &log.found[0], &i)
        total = sum_of(log.found, log.size)
    elif call == "terms_find_many":
        cbp.terms_find_many(terms, paths, &log.found[0])
        total = sum_of(log.found, log.size)
    elif call == "terms_get":
        for i in range(log.size):
            cbp.terms_get(terms, log.ids[i], &term)
            total += term.data[term.size - 1]
    elif call == "terms_sort":
        cbp.terms_sort(terms, &log.found[0])
        total = sum_of(log.found, terms.size // 2)
    elif call == "terms_export":
        cbp.terms_export(terms, &log.offsets[0], &log.data[0])
        total = log.offsets[terms.size]
    owner.release()
    return total


def on_integers(str call, cbp.IntTable owner, Log log) -> int:
    cdef cbp.Ints batch = cbp.int64s(&log.keys[0], log.size)
    cdef int64_t total = 0
    cdef uint64_t key = 0
    cdef int64_t i
    cdef cbp.IntKeys* keys = owner.acquire()
    if call == "int_keys_add":
        for i in range(log.size):
            total += cbp.int_keys_add(keys, log.keys[i])
    elif call == "int_keys_find":
        for i in range(log.size):
            total += cbp.int_keys_find(keys, log.keys[i])
    elif call == "int_keys_add_many":
        cbp.int_keys_add_many(keys, batch, &log.found[0], &i)
        total = sum_of(log.found, log.size)
    elif call == "int_keys_find_many":
        cbp.int_keys_find_many(keys, batch, &log.found[0])
        total = sum_of(log.found, log.size)
    elif call == "int_keys_get":
        for i in range(log.size):
            cbp.int_keys_get(keys, log.ids[i], &key)
            total += key & 255
    owner.release()
    return total


cdef inline cbp.MapKey path_at(Log log, int64_t i) noexcept:
    return cbp.bytes_key(data_at(log.paths, i), size_at(log.paths, i))


def on_map(str call, cbp.MultiMap owner, Log log) -> int:
    """After adding, it sums the first key's values, which drains the buffer."""
    cdef cbp.MapValues values
    cdef int64_t total = 0
    cdef int64_t count = 1
    cdef int64_t i
    cdef cbp.Map* map = owner.acquire()
    if call == "map_add_integer":
        for i in range(log.size):
            cbp.map_add_integer(map, cbp.integer_key(log.keys[i]), log.values[i])
    elif call == "map_add_float":
        for i in range(log.size):
            cbp.map_add_float(map, cbp.integer_key(log.keys[i]), log.values[i])
    elif call == "bytes_key":
        for i in range(log.size):
            cbp.map_add_integer(map, path_at(log, i), log.values[i])
    else:
        count = log.size // 16
    cdef bint has_paths = call == "bytes_key"
    for i in range(count):
        cbp.map_open(map, path_at(log, i) if has_paths else cbp.integer_key(log.keys[i]), &values)
        while cbp.map_next(&values):
            total += values.integer + <int64_t>values.real
    owner.release()
    return total


def on_index(str call, cbp.InvertedIndex owner, Log log) -> int:
    cdef cbp.Postings postings
    cdef int64_t total = 0
    cdef int64_t i, _
    cdef cbp.Index* index = owner.acquire()
    if call == "index_add_text":
        for i in range(log.texts.size):
            cbp.index_add_text(index, data_at(log.texts, i), size_at(log.texts, i))
    elif call == "index_add_texts":
        cbp.index_add_texts(index, log.texts, &i)
    elif call == "index_add_tokens":
        for i in range(log.size // 12):
            tokens = cbp.csr(log.paths.offsets + 12 * i, log.paths.data.data, 12)
            cbp.index_add_tokens(index, tokens)
    elif call == "index_doc_length":
        for i in range(log.size):
            total += cbp.index_doc_length(index, log.ids[i] >> 1)
    else:
        for i in range(index.terms.size):
            cbp.postings_open(index, i, &postings)
            while cbp.postings_next(&postings):
                for _ in range(postings.frequency):
                    total += postings.doc + cbp.postings_next_position(&postings)
    cbp.postings_open(index, 0, &postings)  # which drains the buffer
    total += index.terms.size
    owner.release()
    return total
