# A MultiMap's store: each key's stream is its rows.
#
# A key is added only together with a row, so no key is ever empty.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.inputs.cells cimport Item
from cybytepool.keyed.store cimport KeyedStore
from cybytepool.rows.codec cimport Codec, Table
from cybytepool.storage.mapped cimport MappedFile


@cython.final
cdef class RowStore(KeyedStore):
    cdef Codec key
    cdef Codec value
    cdef bint has_string_keys
    cdef bint has_dictionaries
    cdef MappedFile file  # or None. Its rows are checked only as they are decoded

    # These take the lock. The key's items come before the row's, and may be changed.
    cdef int add(self, Item* items) except -1
    cdef int add_tables(self, Table keys, Table values, int64_t* written) except -1

    cdef void settle(self, bint keeps) noexcept  # both codecs
    cdef object blame(self, object error)
