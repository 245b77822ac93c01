# A MultiMap's store: each key's stream is its rows.
#
# A key is added only together with a row, so no key is ever empty. One that is removed keeps its
# stream until a rewrite.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.keyed.store cimport KeyedStore
from cybytepool.keys.table cimport Keys
from cybytepool.multimap.rewriting cimport Rewrite
from cybytepool.rows.codec cimport Codec
from cybytepool.rows.ordering cimport Sorter
from cybytepool.rows.row_index cimport RowIndex
from cybytepool.storage.mapped cimport MappedFile
from cybytepool.structs cimport Map


cdef enum:
    KEY_SIZE = 32  # about what a key takes beside its bytes and its rows


@cython.final
cdef class RowStore(KeyedStore):
    cdef Map view
    cdef Codec key
    cdef Codec value
    cdef bint has_string_keys
    cdef list dictionaries  # of both
    cdef MappedFile file  # or None. Its rows are checked only as they are decoded
    cdef int64_t waste    # about how much memory its removed keys hold
    cdef int64_t old_categories  # their size, at the last rewrite or when it was loaded
    cdef RowIndex index

    cdef int rewrite(self, int64_t count, Sorter sorter) except -1  # all or nothing: see Rewrite
    cdef int64_t size_of_categories(self) noexcept
    cdef void commit_categories(self, bint keeps) noexcept  # both codecs
    cdef object as_file_error(self, object error)

cdef Rewrite rewrite_of(RowStore store, int64_t count, Sorter sorter, bint is_for_file)
cdef int64_t size_of_table(Keys keys) noexcept  # about, wherever it lies
