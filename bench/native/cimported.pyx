# cython: boundscheck = False, wraparound = False
"""Loops of single calls through `cimport`. Each returns something to check it by."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cimport cybytepool as cbp
from cybytepool cimport ByteBlockPool, ByteStreams, TermTable


cdef enum:
    RECORD = 16

cdef const uint8_t* TEXT = b"sixteen bytes..."


def write_each(ByteStreams owner, const uint32_t[::1] ids, const uint32_t[::1] values) -> None:
    cdef Py_ssize_t i
    cdef cbp.Streams* streams = owner.acquire()
    try:
        with nogil:
            for i in range(ids.shape[0]):
                cbp.streams_write_vint(streams, ids[i], values[i])
    finally:
        owner.release()


def sum_each(ByteStreams owner, const uint32_t[::1] ids) -> int:
    """The sum of these streams' values, read one stream at a time."""
    cdef cbp.SliceReader reader
    cdef uint64_t value = 0
    cdef uint64_t total = 0
    cdef Py_ssize_t i
    cdef cbp.Streams* streams = owner.acquire()
    try:
        for i in range(ids.shape[0]):
            cbp.streams_reader(streams, ids[i], &reader)
            while not cbp.reader_eof(&reader):
                cbp.reader_read_vint(streams.pool, &reader, &value)
                total += value
        return total
    finally:
        owner.release()


def write_and_read(
    ByteStreams owner, const uint32_t[::1] ids, const uint32_t[::1] values, int every
) -> int:
    """The sum of the first value of each `every`-th write's stream."""
    cdef cbp.SliceReader reader
    cdef uint64_t value = 0
    cdef uint64_t total = 0
    cdef int left = every
    cdef Py_ssize_t i
    cdef cbp.Streams* streams = owner.acquire()
    try:
        for i in range(ids.shape[0]):
            cbp.streams_write_vint(streams, ids[i], values[i])
            left -= 1
            if left == 0:
                cbp.streams_reader(streams, ids[i], &reader)
                cbp.reader_read_vint(streams.pool, &reader, &value)
                total += value
                left = every
        return total
    finally:
        owner.release()


def write_stream(ByteBlockPool owner, str kind, const uint32_t[::1] values) -> int:
    """Write a byte, a vint or a record for each value. Return the stream's end."""
    cdef cbp.SliceWriter writer
    cdef Py_ssize_t i, _i
    cdef cbp.Pool* pool = owner.acquire()
    try:
        cbp.writer_start(pool, &writer)
        if kind == "byte":
            for i in range(values.shape[0]):
                cbp.writer_write_byte(pool, &writer, <uint8_t>values[i])
        elif kind == "vint":
            for i in range(values.shape[0]):
                cbp.writer_write_vint(pool, &writer, values[i])
        else:
            for _i in range(values.shape[0]):
                cbp.writer_write(pool, &writer, TEXT, RECORD)
        return cbp.writer_address(writer)
    finally:
        owner.release()


def read_stream(ByteBlockPool owner, str kind, int64_t end) -> int:
    """The sum of the bytes, the vints, or the records' lengths."""
    cdef cbp.SliceReader reader
    cdef uint8_t[RECORD] record
    cdef uint64_t value = 0
    cdef uint64_t total = 0
    cdef cbp.Pool* pool = owner.acquire()
    try:
        cbp.reader_open(pool, &reader, 0, end)
        if kind == "byte":
            while not cbp.reader_eof(&reader):
                total += cbp.reader_read_byte(pool, &reader)
        elif kind == "vint":
            while not cbp.reader_eof(&reader):
                cbp.reader_read_vint(pool, &reader, &value)
                total += value
        else:
            while not cbp.reader_eof(&reader):
                total += cbp.reader_read(pool, &reader, record, RECORD)
        return total
    finally:
        owner.release()


def append_records(ByteBlockPool owner, int64_t count) -> None:
    cdef int64_t _i
    cdef cbp.Pool* pool = owner.acquire()
    try:
        for _i in range(count):
            cbp.pool_append(pool, TEXT, RECORD)
    finally:
        owner.release()


def read_records(ByteBlockPool owner, int64_t count) -> bytes:
    """Read each record, and return the last."""
    cdef uint8_t[RECORD] record
    cdef int64_t i
    cdef cbp.Pool* pool = owner.acquire()
    try:
        for i in range(count):
            cbp.pool_read(pool, i * RECORD, record, RECORD)
        return record[:RECORD]
    finally:
        owner.release()


def look_up(TermTable owner, bint add, const int64_t[::1] offsets, const uint8_t[::1] data) -> int:
    """The sum of the terms' ids."""
    cdef int64_t total = 0
    cdef Py_ssize_t i
    cdef cbp.Terms* terms = owner.acquire()
    try:
        for i in range(offsets.shape[0] - 1):
            if add:
                total += cbp.terms_add(terms, &data[offsets[i]], offsets[i + 1] - offsets[i])
            else:
                total += cbp.terms_find(terms, &data[offsets[i]], offsets[i + 1] - offsets[i])
        return total
    finally:
        owner.release()


def copy(uint8_t[::1] out, Py_ssize_t offset, const uint8_t[::1] data) -> None:
    memcpy(&out[offset], &data[0], data.shape[0])


def fill_map(cbp.MultiMap owner not None, const int64_t[::1] keys, const uint32_t[::1] values):
    cdef Py_ssize_t i
    cdef cbp.Map* map = owner.acquire()
    try:
        with nogil:
            for i in range(keys.shape[0]):
                cbp.map_add_integer(map, cbp.integer_key(keys[i]), values[i])
    finally:
        owner.release()
