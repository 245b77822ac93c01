# Making a codec forget what it learned only from rows that have gone: categories, the base of its
# dates, and whether there are nulls. The order of an ordered dictionary belongs to its type, so
# that keeps all its entries.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from cybytepool.keys.table cimport Keys
from cybytepool.rows.cells cimport Found
from cybytepool.rows.codec cimport Codec
from cybytepool.runtime.machine cimport Span
from cybytepool.storage.overwriting cimport Overwriter


cdef struct Usage:  # of 32 categories
    uint32_t used   # a bit for each
    int32_t first   # the new code of the first that is used


@cython.final
cdef class Recoder:
    cdef Codec old
    cdef Codec renewed
    cdef Usage** usage       # for each field whose categories may be forgotten. NULL for others
    cdef dict arrays         # that hold those, by place
    cdef int64_t num_unseen  # of the categories, and of each field's first null
    cdef bint has_dates      # whose bases change
    cdef Found* cells

    # First show it the rows that stay, until nothing is unseen, or else the keys that stay.
    cdef int note_rows(self, Span rows) except -1 nogil
    cdef int note_keys(self, Keys keys) except -1
    cdef bint renumber(self) except -1  # in order, so no code grows. Return whether any is dropped

    # From some of the first rows. A base that it leaves becomes the first time that is changed.
    cdef int choose_bases(self, Span rows) except -1 nogil
    cdef int change(self, Span rows, Overwriter out) except -1 nogil

cdef Recoder recoder_for(Codec codec, bint forgets_bases)  # None if there is nothing to forget
