# A MultiMap's store: each key's stream is its rows.
#
# A key is added only together with a row, so no key is ever empty.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.inputs.cells cimport Cell
from cybytepool.keyed.store cimport KeyedStore
from cybytepool.multimap.schema cimport Schema
from cybytepool.storage.mapped cimport MappedFile


@cython.final
cdef class RowStore(KeyedStore):
    cdef Schema schema
    cdef bint has_string_keys
    cdef MappedFile file  # or None. Its rows are checked only as they are decoded

    cdef int add(self, Cell key, const Cell* row) except -1
    cdef int add_columns(self, tuple columns, int64_t* written) except -1  # the keys come first
    cdef int merge(self, RowStore other) except -1
    cdef object blame(self, object error)
