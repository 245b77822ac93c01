# cython: language_level = 3, boundscheck = False, wraparound = False
"""A directed graph whose adjacency lists are streams of vints."""

from libc.stdint cimport int64_t, uint64_t

from cybytepool cimport (
    ByteStreams, SliceReader, Streams, reader_eof, reader_read_vint, streams_reader,
    streams_write, streams_write_vint,
)

import numpy as np


cdef int add_edge(Streams* lists, int64_t source, int64_t target) except -1 nogil:
    if <uint64_t>target >= <uint64_t>lists.size:
        streams_write(lists, target, NULL, 0)  # every node has a list, if only an empty one
    return streams_write_vint(lists, source, target)


cdef int search(
    const Streams* lists, int64_t origin, int64_t* distances, int64_t* queue
) except -1 nogil:
    cdef SliceReader reader
    cdef uint64_t target = 0
    cdef int64_t head = 0
    cdef int64_t tail = 1
    queue[0] = origin
    distances[origin] = 0
    while head < tail:
        streams_reader(lists, queue[head], &reader)
        while not reader_eof(&reader):
            reader_read_vint(lists.pool, &reader, &target)
            if distances[target] < 0:
                distances[target] = distances[queue[head]] + 1
                queue[tail] = target
                tail += 1
        head += 1
    return 0


cdef class Graph:
    cdef ByteStreams lists

    def __cinit__(self):
        self.lists = ByteStreams()

    def add_edges(self, const int64_t[:] sources not None, const int64_t[:] targets not None):
        cdef Py_ssize_t i
        if sources.shape[0] != targets.shape[0]:
            raise ValueError("there must be as many sources as targets")
        cdef Streams* lists = self.lists.acquire()  # lock once,
        try:
            with nogil:                             # then loop without the GIL
                for i in range(sources.shape[0]):
                    add_edge(lists, sources[i], targets[i])
        finally:
            self.lists.release()

    def neighbours(self, node: int) -> np.ndarray:
        return self.lists.read_vints(node)

    def distances(self, int64_t origin) -> np.ndarray:
        """The fewest edges from `origin` to each node, or -1."""
        cdef int64_t[::1] found = np.full(len(self.lists), -1, np.int64)
        cdef int64_t[::1] queue = np.empty_like(found)
        if not 0 <= origin < found.shape[0]:
            raise IndexError(f"there is no node {origin}")
        cdef const Streams* lists = self.lists.acquire_shared()
        try:
            if lists.size != found.shape[0]:
                raise RuntimeError("another thread added a node")
            with nogil:
                search(lists, origin, &found[0], &queue[0])
        finally:
            self.lists.release()
        return np.asarray(found)
