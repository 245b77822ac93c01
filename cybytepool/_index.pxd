cimport cython

from cybytepool._pool cimport ByteBlockPool
from cybytepool._streams cimport ByteStreams
from cybytepool._terms cimport TermTable
from cybytepool.core.index cimport Index


@cython.final
cdef class InvertedIndex:
    cdef Index _index
    cdef ByteBlockPool _pool
    cdef TermTable _table
    cdef ByteStreams _streams
    cdef readonly object terms
    """The terms and their ids, as a Vocabulary."""
    cdef object __weakref__

    cdef Index* acquire(self) except NULL               # its lock, until release()
    cdef const Index* acquire_shared(self) except NULL  # the same, to read beside others
    cdef void release(self) noexcept
