# distutils: language = c++
# cython: boundscheck = False, wraparound = False
"""What each_call.pyx does, with C++'s standard containers. A look-up copies no key."""

from cython.operator cimport dereference
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.deque cimport deque
from libcpp.string cimport string
from libcpp.string_view cimport string_view
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import numpy as np


cdef extern from "<cctype>":
    int isalnum(int character)
    int tolower(int character)

cdef extern from "<mutex>" namespace "std":
    cppclass mutex:
        void lock()
        void unlock()

cdef enum:
    PIECE = 16

cdef struct Strings:
    const int64_t* offsets
    const char* data
    int64_t size


cdef Strings strings_of(tuple both) except *:
    cdef const int64_t[::1] offsets = both[0]
    cdef const uint8_t[::1] data = both[1]
    return Strings(&offsets[0], <const char*>&data[0], len(offsets) - 1)


cdef inline string_view view_at(Strings strings, int64_t i) noexcept:
    cdef int64_t start = strings.offsets[i]
    return string_view(strings.data + start, strings.offsets[i + 1] - start)


cdef inline void append(string& out, string_view more) noexcept:
    out.append(more.data(), more.size())


cdef inline void put_vint(string& out, uint64_t value) noexcept:
    while value >= 0x80:
        out.push_back(<char>(value | 0x80))
        value >>= 7
    out.push_back(<char>value)


cdef inline const uint8_t* take_vint(const uint8_t* next, uint64_t* out) noexcept:
    cdef uint64_t value = 0
    cdef uint64_t shift = 0
    while next[0] >= 0x80:
        value |= <uint64_t>(next[0] & 0x7F) << shift
        next, shift = next + 1, shift + 7
    out[0] = value | <uint64_t>next[0] << shift
    return next + 1


cdef inline int64_t decode(const string& vints, uint64_t* out) noexcept:
    cdef const uint8_t* next = <const uint8_t*>vints.data()
    cdef const uint8_t* end = next + vints.size()
    cdef int64_t count = 0
    while next < end:
        next, count = take_vint(next, out + count), count + 1
    return count


cdef class Containers:
    cdef int64_t size
    cdef const uint32_t[::1] ids
    cdef const int64_t[::1] keys
    cdef const uint64_t[::1] values
    cdef Strings records, paths, texts
    cdef uint64_t[::1] numbers
    cdef uint8_t[::1] data

    cdef readonly string stream
    cdef readonly vector[string] streams
    cdef deque[string] terms  # which never move
    cdef unordered_map[string_view, int32_t] term_ids
    cdef vector[int64_t] integers
    cdef unordered_map[int64_t, int32_t] integer_ids
    cdef unordered_map[int64_t, vector[int64_t]] lists
    cdef unordered_map[string_view, vector[int64_t]] path_lists
    cdef vector[vector[pair[int32_t, int32_t]]] postings  # a document and a position
    cdef vector[int32_t] lengths

    def __init__(self, *columns: object) -> None:
        self.ids, self.keys, self.values = columns[:3]
        self.records, self.paths = strings_of(columns[3]), strings_of(columns[4])
        self.texts, self.size = strings_of(columns[5]), len(self.ids)
        self.numbers, self.data = np.ones(self.size, "u8"), np.ones(8 * self.size, "u1")
        self.streams.resize(columns[0].max() + 1)

    @property
    def results(self) -> tuple:
        return bytes(self.numbers), bytes(self.data)

    cdef inline int32_t term_id(self, string_view term) noexcept:
        found = self.term_ids.find(term)
        if found != self.term_ids.end():
            return dereference(found).second
        self.terms.push_back(string(term.data(), term.size()))
        self.term_ids[string_view(self.terms.back().data(), term.size())] = self.terms.size() - 1
        return self.terms.size() - 1

    cdef inline void post(self, string_view term) noexcept:
        cdef int32_t id = self.term_id(term)
        self.postings.resize(self.terms.size())
        self.postings[id].push_back(
            pair[int32_t, int32_t](self.lengths.size() - 1, self.lengths.back())
        )
        self.lengths[self.lengths.size() - 1] += 1

    def on_string(self, str call) -> int:
        cdef uint8_t[PIECE] piece
        cdef int64_t total = 0
        cdef int64_t i, size, _
        cdef vector[string] small
        cdef mutex lock
        cdef uint64_t value
        cdef const uint8_t* next = <const uint8_t*>self.stream.data()
        cdef const uint8_t* end = next + self.stream.size()
        if call == "append":
            for i in range(self.size):
                total += self.stream.size()
                append(self.stream, view_at(self.records, i))
        elif call == "append with a length":
            for i in range(self.size):
                size = self.stream.size()
                put_vint(self.stream, view_at(self.records, i).size())
                append(self.stream, view_at(self.records, i))
                total += self.stream[size]
        elif call == "copy":
            for i in range(self.size - PIECE):
                memcpy(piece, &self.stream.at(self.records.offsets[i] + PIECE) - PIECE, PIECE)
                total += piece[5]
        elif call == "at":
            for i in range(self.size):
                total += self.stream.at(self.records.offsets[i] + 5)
        elif call == "make and reserve":
            for _ in range(self.size):
                small.push_back(string())
                small.back().reserve(19)
            total = small.size()
        elif call == "push_back":
            for i in range(self.size):
                self.stream.push_back(<char>self.values[i])
        elif call == "push_back a vint":
            for i in range(self.size):
                put_vint(self.stream, self.values[i])
        elif call == "push_back a zint":
            for i in range(self.size):
                put_vint(self.stream, 2 * self.values[i])
        elif call == "each byte":
            for i in range(self.stream.size()):
                total += <uint8_t>self.stream.at(i)
        elif call == "each piece":
            for i in range(0, self.stream.size(), PIECE):
                total += self.stream.copy(<char*>piece, PIECE, i) + piece[0]
        elif call == "each vint":
            while next < end:
                next = take_vint(next, &value)
                total += value
        elif call == "sum":
            for i in range(end - next):
                total += next[i]
            total += end - next
        elif call == "[]":
            for i in range(self.size):
                total += next[self.records.offsets[i] + 5]
        elif call == "make":
            for _ in range(self.size):
                small.push_back(string())
            total = small.size()
        elif call == "a block, for each 1,000 rows":
            for _ in range(self.size // 1000):
                small.push_back(string(<size_t>32768, <char>0))
            total = small.size()
        elif call == "lock a mutex":
            for _ in range(self.size):
                lock.lock()
                total += 1
                lock.unlock()
        elif call == "each view":
            for i in range(self.size):
                total += view_at(self.records, i).at(view_at(self.records, i).size() - 2)
        elif call == "a zint and back":
            for i in range(self.size):
                self.stream.clear()
                put_vint(self.stream, 2 * self.values[i])
                take_vint(<const uint8_t*>self.stream.data(), &value)
                total += value >> 1
        return total

    def on_strings(self, str call, Containers other=None) -> int:
        cdef int64_t total = 0
        cdef int64_t i
        cdef int64_t count = self.streams.size()
        cdef bint backwards = call.endswith("backwards")
        cdef string* stream
        if call.startswith("decode"):
            for i in range(count):
                stream = &self.streams[count - 1 - i if backwards else i]
                total += decode(stream[0], &self.numbers[total])
            return total
        if call.startswith("copy"):
            for i in range(count):
                stream = &self.streams[count - 1 - i if backwards else i]
                total += stream.copy(<char*>&self.data[total], stream.size())
            return total
        if call == "append":
            for i in range(self.size):
                append(self.streams[self.ids[i]], view_at(self.records, i))
        elif call == "push_back a vint":
            for i in range(self.size):
                put_vint(self.streams[self.ids[i]], self.values[i])
        elif call == "append each":
            for i in range(self.streams.size()):
                self.streams[i].append(other.streams[i])
        return 0

    def on_terms(self, str call) -> int:
        cdef vector[pair[string_view, int32_t]] order
        cdef string_view term
        cdef int64_t total = 0
        cdef int64_t i
        if call == "find or add":
            for i in range(self.size):
                total += self.term_id(view_at(self.paths, i))
        elif call == "at":
            for i in range(self.size):
                total += self.terms.at(self.ids[i]).back()
        elif call == "sort":
            for i in range(self.terms.size()):
                term = string_view(self.terms[i].data(), self.terms[i].size())
                order.push_back(pair[string_view, int32_t](term, i))
            sort(order.begin(), order.end())
            for i in range(order.size() // 2):
                total += order[i].second
        elif call == "copy":
            for i in range(self.terms.size()):
                total += self.terms[i].copy(<char*>&self.data[total], self.terms[i].size())
        return total

    def on_integers(self, str call) -> int:
        cdef int64_t total = 0
        cdef int64_t i
        cdef int32_t* id
        if call == "at":
            for i in range(self.size):
                total += self.integers.at(self.ids[i]) & 255
            return total
        for i in range(self.size):
            id = &self.integer_ids[self.keys[i]]  # plus one
            if id[0] == 0:
                self.integers.push_back(self.keys[i])
                id[0] = self.integers.size()
            total += id[0] - 1
        return total

    def on_map(self, str call) -> int:
        cdef int64_t total = 0
        cdef int64_t i, value
        if call == "push_back by string":
            for i in range(self.size):
                self.path_lists[view_at(self.paths, i)].push_back(self.values[i])
            return sum(self.path_lists[view_at(self.paths, 0)])
        if call == "push_back":
            for i in range(self.size):
                self.lists[self.keys[i]].push_back(self.values[i])
        for i in range(1 if call == "push_back" else self.size // 16):
            for value in self.lists[self.keys[i]]:
                total += value
        return total

    def on_index(self, str call) -> int:
        cdef int64_t total = 0
        cdef int64_t i, at
        cdef string word
        if call == "split and post":
            for i in range(self.texts.size):
                self.lengths.push_back(0)
                for at in range(self.texts.offsets[i], self.texts.offsets[i + 1]):
                    if isalnum(self.texts.data[at]):
                        word.push_back(tolower(self.texts.data[at]))
                    elif word.size():
                        self.post(string_view(word.data(), word.size()))
                        word.clear()
        elif call == "post":
            for i in range(self.size // 12 * 12):
                if i % 12 == 0:
                    self.lengths.push_back(0)
                self.post(view_at(self.paths, i))
        elif call == "at":
            for i in range(self.size):
                total += self.lengths.at(self.ids[i] >> 1)
        else:
            for i in range(self.postings.size()):
                for posting in self.postings[i]:
                    total += posting.first + posting.second
        return total + self.terms.size()
