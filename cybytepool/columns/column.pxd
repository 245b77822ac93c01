from libc.stdint cimport int64_t

from cybytepool.core.pacing cimport Pacer


cdef class Column:
    cdef str name       # of the argument
    cdef int64_t size   # items read so far
    cdef int64_t extra  # how many more it must have than the batch has rows
    cdef bint is_ordered
    cdef object arrow   # the arrow.Column that it is read from, if any
    cdef object unread  # an iterator over the rest, or None once all are read
    cdef object held    # if that is used up by reading: what was taken from it after those items
    cdef list absent    # if it is only sought: the places, or arrays of them, that cannot be found

    cdef int take(self, object items) except -1
    cdef int iterate(self, object items) except -1
    cdef int read(self, int64_t limit, Pacer* pacer) except -1
    cdef int note_missing(self, object missing) except -1
    cdef int hide_absent(self, object ids) except -1

    # For a subclass to define
    cdef int take_container(self, object container) except -1
    cdef int append(self, object item) except -1
    cdef int finish(self) except -1
    cdef object item_at(self, int64_t index)

cdef enum:
    TURN = 4  # items read from one iterator before another has its turn

cdef int read_columns(tuple columns) except -1
