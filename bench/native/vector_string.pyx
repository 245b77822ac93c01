# distutils: language = c++
# cython: boundscheck = False, wraparound = False
"""The C++ peer: a std::string for each stream, in a vector that is sized in advance."""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

import numpy as np


cdef class VectorOfStrings:
    cdef vector[string] streams
    cdef int64_t size  # values or bytes

    def __init__(self, num_streams: int) -> None:
        self.streams.resize(num_streams)

    def write_vints(self, const uint32_t[::1] ids, const uint32_t[::1] values) -> None:
        cdef string* streams = self.streams.data()
        cdef string* stream
        cdef uint32_t value
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            stream = &streams[ids[i]]
            value = values[i]
            while value >= 0x80:
                stream.push_back(<char>(value | 0x80))
                value >>= 7
            stream.push_back(<char>value)
        self.size += ids.shape[0]

    def write_many(
        self, const uint32_t[::1] ids, const int64_t[::1] offsets, const uint8_t[::1] data
    ) -> None:
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            self.streams[ids[i]].append(<const char*>&data[offsets[i]], offsets[i + 1] - offsets[i])
        self.size += offsets[ids.shape[0]] - offsets[0]

    def export_vints(self) -> np.ndarray:
        result = np.empty(self.size, np.uint32)
        cdef uint32_t[::1] view = result
        cdef uint32_t* out = &view[0]
        cdef const uint8_t* data
        cdef const uint8_t* end
        cdef uint32_t value, shift
        cdef size_t id
        for id in range(self.streams.size()):
            data = <const uint8_t*>self.streams[id].data()
            end = data + self.streams[id].size()
            while data != end:
                value = shift = 0
                while data[0] >= 0x80:
                    value |= <uint32_t>(data[0] & 0x7F) << shift
                    shift += 7
                    data += 1
                out[0] = value | <uint32_t>data[0] << shift
                data += 1
                out += 1
        return result

    def export(self) -> np.ndarray:
        result = np.empty(self.size, np.uint8)
        cdef uint8_t[::1] view = result
        cdef uint8_t* out = &view[0]
        cdef size_t id
        for id in range(self.streams.size()):
            memcpy(out, self.streams[id].data(), self.streams[id].size())
            out += self.streams[id].size()
        return result
