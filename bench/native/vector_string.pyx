# distutils: language = c++
# cython: boundscheck = False, wraparound = False
"""The C++ peer: a std::string for each stream, in a vector that is sized in advance."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

import numpy as np


cdef extern from *:
    void prefetch "__builtin_prefetch" (const void* address, bint for_writing)

cdef enum:
    AHEAD = 16  # records between fetching a string, fetching its end, and writing there


cdef inline void look_ahead(const string* streams, const uint32_t* ids) noexcept:
    prefetch(&streams[ids[2 * AHEAD]], True)
    prefetch(streams[ids[AHEAD]].data() + streams[ids[AHEAD]].size(), True)


cdef inline int encode(string* stream, uint32_t value) except -1:
    while value >= 0x80:
        stream.push_back(<char>(value | 0x80))
        value >>= 7
    stream.push_back(<char>value)


cdef inline const uint8_t* decode(const uint8_t* data, uint32_t* out) noexcept:
    cdef uint32_t value = 0
    cdef uint32_t shift = 0
    while data[0] >= 0x80:
        value |= <uint32_t>(data[0] & 0x7F) << shift
        shift += 7
        data += 1
    out[0] = value | <uint32_t>data[0] << shift
    return data + 1


cdef class VectorOfStrings:
    cdef vector[string] streams
    cdef int64_t size  # values or bytes
    cdef bint prefetches

    def __init__(self, num_streams: int, prefetches: bool) -> None:
        self.streams.resize(num_streams + AHEAD)
        self.prefetches = prefetches

    def write_vints(self, const uint32_t[::1] ids, const uint32_t[::1] values) -> None:
        cdef string* streams = self.streams.data()
        cdef Py_ssize_t fetched = ids.shape[0] - 2 * AHEAD if self.prefetches else 0
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            if i < fetched:
                look_ahead(streams, &ids[i])
            encode(&streams[ids[i]], values[i])
        self.size += ids.shape[0]

    def write_and_read(
        self, const uint32_t[::1] ids, const uint32_t[::1] values, int every
    ) -> int:
        cdef string* streams = self.streams.data()
        cdef uint32_t value
        cdef uint64_t total = 0
        cdef int left = every
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            encode(&streams[ids[i]], values[i])
            left -= 1
            if left == 0:
                decode(<const uint8_t*>streams[ids[i]].data(), &value)
                total += value
                left = every
        return total

    def write_many(
        self, const uint32_t[::1] ids, const int64_t[::1] offsets, const uint8_t[::1] data
    ) -> None:
        cdef string* streams = self.streams.data()
        cdef Py_ssize_t fetched = ids.shape[0] - 2 * AHEAD if self.prefetches else 0
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            if i < fetched:
                look_ahead(streams, &ids[i])
            streams[ids[i]].append(<const char*>&data[offsets[i]], offsets[i + 1] - offsets[i])
        self.size += offsets[ids.shape[0]] - offsets[0]

    def export_vints(self) -> np.ndarray:
        result = np.empty(self.size, np.uint32)
        cdef uint32_t[::1] view = result
        cdef uint32_t* out = &view[0]
        cdef const uint8_t* data
        cdef const uint8_t* end
        cdef size_t id
        for id in range(self.streams.size() - AHEAD):
            if self.prefetches:
                prefetch(self.streams[id + AHEAD].data(), False)
            data = <const uint8_t*>self.streams[id].data()
            end = data + self.streams[id].size()
            while data != end:
                data = decode(data, out)
                out += 1
        return result

    def export(self) -> np.ndarray:
        result = np.empty(self.size, np.uint8)
        cdef uint8_t[::1] view = result
        cdef uint8_t* out = &view[0]
        cdef size_t id
        for id in range(self.streams.size() - AHEAD):
            if self.prefetches:
                prefetch(self.streams[id + AHEAD].data(), False)
            memcpy(out, self.streams[id].data(), self.streams[id].size())
            out += self.streams[id].size()
        return result

    def sum_each(self, const uint32_t[::1] ids) -> int:
        """The sum of these streams' values, read one stream at a time."""
        cdef const uint8_t* data
        cdef const uint8_t* end
        cdef uint32_t value
        cdef uint64_t total = 0
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            data = <const uint8_t*>self.streams[ids[i]].data()
            end = data + self.streams[ids[i]].size()
            while data != end:
                data = decode(data, &value)
                total += value
        return total
