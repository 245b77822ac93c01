# Counting rows that lie together, and finding their last ones, without decoding any.
#
# Rows that have only vints are counted by those, and walked backwards. Any others must be walked
# from the first. See cells.pxd for the slack that they need.

from libc.stdint cimport int64_t

from cybytepool.rows.fields cimport Fields
from cybytepool.runtime.machine cimport Span


cdef struct Tails:
    Fields fields
    int64_t last  # rows of each stream; INT64_MAX for all

cdef struct Tail:  # the last of some whole rows
    Span rows
    int64_t num_before  # it is counted only if `last` is 0

cdef int cut(Tails tails, Span data, Tail* tail) except -1 nogil  # which may end in part of a row
cdef int find_tail(Tails tails, Span stream, Tail* tail) except -1 nogil
cdef int64_t size_of_first(Fields fields, Span stream, int64_t count) except -1 nogil  # rows
