# A MultiMap's store: each key's stream is its rows.
#
# A key is added only together with a row, so no key is ever empty. One that is removed keeps its
# stream until a rewrite.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.keyed.store cimport KeyedStore
from cybytepool.multimap.bookmarks cimport Bookmarks
from cybytepool.rows.codec cimport Codec
from cybytepool.rows.ordering cimport Sorter
from cybytepool.storage.mapped cimport MappedFile
from cybytepool.structs cimport Map


@cython.final
cdef class RowStore(KeyedStore):
    cdef Map view
    cdef Codec key
    cdef Codec value
    cdef bint has_string_keys
    cdef bint has_dictionaries
    cdef MappedFile file  # or None. Its rows are checked only as they are decoded
    cdef int64_t waste    # about how much memory its removed keys hold
    cdef Bookmarks bookmarks

    cdef int rewrite(self, int64_t last, Sorter sorter) except -1  # all or nothing
    cdef void settle(self, bint keeps) noexcept  # both codecs
    cdef object blame(self, object error)
