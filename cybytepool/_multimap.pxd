cimport cython

from cybytepool._structure cimport Structure
from cybytepool.structs cimport Map


@cython.final
cdef class MultiMap(Structure):
    cdef Map* acquire(self) except NULL               # its lock, until release()
    cdef const Map* acquire_shared(self) except NULL  # the same, to read beside others
