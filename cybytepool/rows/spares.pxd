# Making a small array, and freeing it, costs more than reading a key. So the latest of each size
# are kept, and one that its user has dropped, unchanged in form, is filled again: as zip() does
# with its tuples. Without a GIL there is no telling that it was dropped, and all are new.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t


cdef enum:
    LONGEST_SPARE = 32


@cython.final
@cython.no_gc
cdef class Spares:
    cdef object dtype  # of numbers
    cdef PyObject* arrays[LONGEST_SPARE + 1][2]  # two, as a loop holds one while it takes the next

    cdef object take(self, int64_t size, void* pointer)  # as new_array
