cimport cython
from libc.stdint cimport int64_t

from cybytepool._tenant cimport Tenant
from cybytepool.core.terms cimport Terms


@cython.final
cdef class TermTable(Tenant):
    cdef Terms _terms

    cdef Terms* acquire(self) except NULL               # the pool's lock, until release()
    cdef const Terms* acquire_shared(self) except NULL  # the same, to read beside others
    cdef Terms* borrow(self) except NULL                # for a thread that holds it already

cdef tuple export_terms(const Terms* terms, int64_t start, int64_t count)
