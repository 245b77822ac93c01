cimport cython

from cybytepool._pool cimport Tenant
from cybytepool.core.terms cimport Terms


@cython.final
cdef class TermTable(Tenant):
    cdef Terms _terms

    cdef Terms* acquire(self) except NULL  # takes the pool's lock, until release()
    cdef Terms* borrow(self) except NULL   # for a thread that holds it already

cdef tuple export_terms(const Terms* terms)
