# How far a batch got. A call that writes one goes:
#
#     try:
#         progress = Progress()
#         ...                      # take the columns, progress.read them, and write them
#         progress.finish()
#     except BaseException as error:
#         note_progress(error, progress)
#         raise

cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Progress:
    cdef int64_t written
    cdef object unwritten  # None if nothing was taken from the caller

    cdef int read(self, tuple columns) except -1
    cdef int finish(self) except -1

cdef int note_progress(object error, Progress progress) except -1  # which may be None
