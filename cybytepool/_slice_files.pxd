# The Python faces of SliceWriter and SliceReader. From Cython, use the structs themselves.

cimport cython
from libc.stdint cimport int64_t

from cybytepool._pool cimport ByteBlockPool, Tenant
from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport SliceReader, SliceWriter


cdef class SliceFile(Tenant):
    cdef readonly bint closed

    cdef Pool* _open_pool(self) except NULL


@cython.final
cdef class ByteSliceWriter(SliceFile):
    cdef SliceWriter _writer
    cdef readonly int64_t start
    cdef int64_t _written  # since the stream was begun or switched to


@cython.final
cdef class ByteSliceReader(SliceFile):
    cdef SliceReader _reader
    cdef SliceReader _origin  # the reader as it was opened, for seek()
    cdef int64_t _first_size

cdef ByteSliceReader wrap_reader(ByteBlockPool pool, const SliceReader* reader)
cdef bytes read_from(const Pool* pool, SliceReader* reader, int64_t limit)
