# Writing a map's rows out afresh, a window of keys at a time: the one way in which any are dropped
# or moved. Keys that were removed are always left out.
#
# Making a Rewrite changes nothing, so it may be made for a file under a shared lock.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.keyed.store cimport KeyedStore
from cybytepool.keys.table cimport Keys
from cybytepool.rows.codec cimport Codec
from cybytepool.rows.ordering cimport Sorter
from cybytepool.rows.recoding cimport Recoder
from cybytepool.rows.tails cimport Tails
from cybytepool.storage.overwriting cimport Overwriter
from cybytepool.storage.sections cimport Target
from cybytepool.streams.gather cimport Chosen


@cython.final
cdef class Rewrite:
    cdef Chosen kept
    cdef bint is_for_file
    cdef Tails tails
    cdef bint keeps_first   # so many rows, and not the last
    cdef Sorter sorter      # or None
    cdef Recoder recoder    # likewise
    cdef Overwriter overwriter
    cdef Target gathered    # the rows. For a file, only those that are being changed

    # What it makes
    cdef Codec key
    cdef Codec value
    cdef Keys keys
    cdef Target runs        # with no data, if it is for a file

    cdef int write_streams(self, Target target) except -1  # as store_streams does

# Of each key it keeps `count` rows: the last or, if that is negative, so many of the first.
cdef Rewrite new_rewrite(
    KeyedStore store, Codec key, Codec value, int64_t count, Sorter sorter, bint is_for_file
)
