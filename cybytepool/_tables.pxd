# TermTable and IntTable, and the functions on their structs. docs/cimport.md says what each does.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from cybytepool._pool cimport ByteBlockPool
from cybytepool._structure cimport Structure
from cybytepool.runtime.machine cimport Span
from cybytepool.structs cimport IntKeys, Ints, Records, Terms


cdef class Table(Structure):
    cdef readonly ByteBlockPool pool
    """The ByteBlockPool that holds the terms. An IntTable uses only its lock."""


@cython.final
cdef class TermTable(Table):
    cdef Terms* acquire(self) except NULL               # the pool's lock, until release()
    cdef const Terms* acquire_shared(self) except NULL  # the same, to read beside others
    cdef Terms* borrow(self) except NULL                # for a thread that holds it already


@cython.final
cdef class IntTable(Table):
    cdef IntKeys* acquire(self) except NULL
    cdef const IntKeys* acquire_shared(self) except NULL
    cdef IntKeys* borrow(self) except NULL

cdef int terms_add_many(
    Terms* terms, Records records, int32_t* ids, int64_t* written
) except -1 nogil
cdef int terms_find_many(const Terms* terms, Records records, int32_t* ids) except -1 nogil
cdef int terms_get(const Terms* terms, int64_t id, Span* term) except -1 nogil
cdef int terms_sort(const Terms* terms, int32_t* ids) except -1 nogil
cdef int terms_export(const Terms* terms, int64_t* offsets, uint8_t* data) except -1 nogil
cdef int64_t terms_bytes_used(const Terms* terms) noexcept nogil

cdef int64_t int_keys_add(IntKeys* keys, uint64_t key) except -1 nogil
cdef int64_t int_keys_find(const IntKeys* keys, uint64_t key) except -2 nogil
cdef int int_keys_add_many(
    IntKeys* keys, Ints batch, int32_t* ids, int64_t* written
) except -1 nogil
cdef int int_keys_find_many(const IntKeys* keys, Ints batch, int32_t* ids) except -1 nogil
cdef int64_t int_keys_bytes_used(const IntKeys* keys) noexcept nogil


cdef inline int64_t terms_add(Terms* terms, const uint8_t* data, int64_t size) except -1 nogil:
    return terms.add(terms.owner, Span(data, size))


cdef inline int64_t terms_find(
    const Terms* terms, const uint8_t* data, int64_t size
) except -2 nogil:
    return terms.find(terms.owner, Span(data, size))
