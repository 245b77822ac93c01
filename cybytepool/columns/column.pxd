from libc.stdint cimport int64_t


cdef class Column:
    cdef str name       # of the argument
    cdef int64_t size   # items read so far
    cdef int64_t extra  # how many more it must have than the batch has rows
    cdef object unread  # an iterator over the rest, or None once all are read
    cdef bint was_iterator
    cdef list refused   # the item that could not be read, if any

    cdef int iterate(self, object items) except -1
    cdef int read(self, int64_t limit) except -1
    cdef int append(self, object item) except -1
    cdef int finish(self) except -1
    cdef list items_from(self, int64_t start)

cdef int read_columns(tuple columns) except -1
cdef int note_progress(object error, int64_t written, tuple columns) except -1
