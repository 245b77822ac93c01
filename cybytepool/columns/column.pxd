cimport cython
from libc.stdint cimport int64_t, uint64_t

from cybytepool.columns.chunk cimport Accepts
from cybytepool.inputs.cells cimport Input
from cybytepool.inputs.integers cimport Integers, Role
from cybytepool.inputs.packed cimport Packed
from cybytepool.inputs.strings cimport Strings


cdef class Column:
    cdef Input input    # once all of it is read
    cdef str name       # of the argument
    cdef int64_t size   # items read so far
    cdef int64_t extra  # how many more it must have than the batch has rows
    cdef bint is_ordered
    cdef object source  # the container that it is read from, if any
    cdef object arrow   # the ArrowColumn that it is read from, if any
    cdef object unread  # an iterator over the rest, or None once all are read
    cdef object held    # if that is used up by reading: what was taken from it after those items
    cdef bint keeps_items  # as item_at cannot make them again
    cdef list kept      # those items, if it does and they were used up
    cdef bint is_sought
    cdef bint has_bools  # if it is sought
    # The items that are null or, if it is sought, cannot be found. Each is an index, or an index
    # and a mask that begins there. It is None if such items are refused.
    cdef list gaps
    cdef object missing  # all those as one mask, once it is read; or None

    cdef int take(self, object items) except -1
    cdef int iterate(self, object items) except -1
    cdef int read(self, int64_t limit) except -1
    cdef int note_missing(self, object missing) except -1
    cdef int hide_absent(self, object ids) except -1
    cdef int seal(self) except -1  # once all of it is read

    # For a subclass to define
    cdef int take_container(self, object container) except -1
    cdef int append(self, object item) except -1
    cdef int finish(self) except -1
    cdef object item_at(self, int64_t index)

cdef int read_columns(tuple columns) except -1


cdef class IntColumn(Column):
    cdef Role role
    cdef list owners       # of the chunks
    cdef Integers* chunks
    cdef int64_t* starts
    cdef uint64_t* items   # those read from an iterable
    cdef int64_t capacity
    cdef bint is_signed    # whether those are

    cdef list pieces_of(self, object container)
    cdef uint64_t convert(self, object item, int64_t index) except? 1
    cdef object convert_chunk(self, object array, object missing)

cdef IntColumn new_int_column(Role role)
cdef Column read_integers(object given, Role role, str name, int64_t expected=*)  # None gives None


cdef class StringColumn(Column):
    cdef Accepts accepts
    cdef list owners
    cdef Strings* chunks
    cdef int64_t* starts
    cdef Packed packed      # those read from an iterable
    cdef bytearray are_str  # for each of those, if it was an iterator

    cdef int take_pieces(self, list pieces) except -1

cdef Column new_string_column(str name, Accepts accepts)


@cython.final
cdef class Progress:  # how far a batch got
    cdef int64_t written
    cdef object unwritten  # None if nothing was taken from the caller

    cdef int read(self, tuple columns, tuple arguments) except -1

ctypedef object (*BatchCall)(object owner, tuple arguments, Progress progress)

# Every call that writes a batch goes through this, which gives any exception its two attributes.
cdef object run_batch(BatchCall call, object owner, tuple arguments)
