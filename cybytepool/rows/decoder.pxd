# Decoding rows as they are gathered, in one pass, into a growing array for each field.
#
# Only finding a cell must wait for the cell before. So the cells of a few rows are found first, and
# then stored a field at a time. No byte is trusted.

cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.rows.cells cimport Found
from cybytepool.rows.fields cimport Field, Fields
from cybytepool.rows.row_index cimport RowIndex
from cybytepool.storage.sections cimport Sink
from cybytepool.streams.gather cimport Selection
from cybytepool.structs cimport Streams


cdef struct Strip:  # the cells that were found of one field
    const Found* first
    int64_t stride
    int64_t count

cdef struct Result:   # of one field
    bint is_wanted
    uint8_t* items    # for strings, their offsets
    uint8_t* missing  # if it has nulls
    uint8_t* data     # of strings
    int64_t size
    int64_t capacity


@cython.final
cdef class Decoder:
    cdef Fields fields
    cdef int64_t expected  # about how many bytes will come
    cdef int64_t last      # rows that take_streams takes of each stream
    cdef RowIndex* index   # for when that is not all
    cdef bint only_checks  # and keeps nothing

    cdef Sink sink
    cdef const uint8_t* next  # the first row in its buffer that has not been found
    cdef int64_t* ends        # of the streams: in rows before `stream`, and in bytes from there on
    cdef int64_t stream
    cdef int64_t num_streams

    cdef Found* found
    cdef int64_t num_found    # rows
    cdef int64_t most_found
    cdef Result* results
    cdef int64_t num_rows     # in those
    cdef int64_t most_rows

    # Call one of these two, once. It leaves in `ends` the count of rows up to each stream's end.
    # The first returns how many streams it took, and the second is given their ends in bytes.
    cdef int64_t take_streams(
        self, const Selection* selection, int64_t start, int64_t count, int64_t* ends
    ) except -1
    cdef int take_bytes(self, const uint8_t* data, int64_t count, int64_t* ends) except -1
    cdef list finish(self, list types)  # a Decoded for each, or None if it is not wanted

cdef Decoder new_decoder(Fields fields, int64_t expected, list places=*)  # of the wanted fields
cdef int64_t gather_rows(  # take_streams, for a thread that does not have the GIL
    void* decoder, const Selection* selection, int64_t start, int64_t count, int64_t* ends
) except -1 nogil
cdef int check_rows(Fields fields, const Streams* streams) except -1  # which were just loaded

cdef int store_numbers(
    const Field* field, Strip cells, uint8_t* out, const uint8_t* missing
) except -1 nogil

# A lone field's vints, as unsigned items of its own width, become its values.
cdef int decode_in_place(const Field* field, void* items, int64_t count) noexcept nogil
