# cython: boundscheck = False, wraparound = False
"""Loops of single calls through `cimport`. Each returns something to check it by."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

cimport cybytepool as cbp
from cybytepool cimport ByteStreams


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


def fill_map(cbp.MultiMap owner not None, const int64_t[::1] keys, const uint32_t[::1] values):
    cdef Py_ssize_t i
    cdef cbp.Map* map = owner.acquire()
    try:
        with nogil:
            for i in range(keys.shape[0]):
                cbp.map_add_integer(map, cbp.integer_key(keys[i]), values[i])
    finally:
        owner.release()
