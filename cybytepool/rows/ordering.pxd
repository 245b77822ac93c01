# Sorting a stream's rows as they are stored, without decoding them.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from cybytepool.rows.cells cimport Found
from cybytepool.rows.codec cimport Codec
from cybytepool.rows.fields cimport Field, Fields, Kind
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.sorting cimport Ranked
from cybytepool.storage.overwriting cimport Overwriter
from cybytepool.storage.sections cimport Target


cdef struct Criterion:
    int64_t place
    Field field
    Kind kind         # of what is compared: for a category its entry, or else its rank or code
    int itemsize      # likewise
    void* entries     # their Keys, if those are compared
    int64_t shared    # bytes, with which all of those begin
    int32_t* ranks    # or NULL
    uint64_t flip     # all ones if it descends

cdef struct Order:
    Fields fields
    Criterion* criteria
    int64_t num_criteria
    bint has_ties         # a row's prefix is not all that it is sorted by
    bint is_unique
    Found* cells          # room for those of two rows
    const uint8_t* end    # of the stream
    const uint8_t** rows  # where some of its rows begin, and then where the last ends
    Ranked* items
    int64_t capacity      # rows


@cython.final
cdef class Sorter:
    cdef Order order
    cdef Target chunk

    # The rows are among the old bytes of `out`. It may write over them before it gives them up.
    cdef int change(self, Span rows, Overwriter out) except -1 nogil

# It borrows the codec's dictionaries, so it lasts only while the map's lock is held.
cdef Sorter new_sorter(Codec codec, list places, list descending, bint is_unique)
