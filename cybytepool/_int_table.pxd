cimport cython
from libc.stdint cimport int64_t

from cybytepool._tenant cimport Tenant
from cybytepool.core.int_keys cimport IntKeys


@cython.final
cdef class IntTable(Tenant):
    cdef IntKeys _keys
    cdef object _type

    cdef IntKeys* acquire(self) except NULL               # the pool's lock, until release()
    cdef const IntKeys* acquire_shared(self) except NULL  # the same, to read beside others
    cdef IntKeys* borrow(self) except NULL                # for a thread that holds it already

cdef object export_int_keys(const IntKeys* keys, int64_t start, int64_t count)
