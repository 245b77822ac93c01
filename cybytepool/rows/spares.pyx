"""Small arrays that are used again."""

cimport cython
from cpython.ref cimport Py_INCREF, Py_XDECREF

from cybytepool.runtime.arrays cimport new_array
from cybytepool.runtime.interpreter cimport HAS_GIL


@cython.final
@cython.no_gc
cdef class Spares:
    def __cinit__(self, dtype: object):
        self.dtype = dtype

    def __dealloc__(self):
        cdef int size
        for size in range(LONGEST_SPARE + 1):
            Py_XDECREF(self.arrays[size][0])
            Py_XDECREF(self.arrays[size][1])


cdef object new_spare(Spares self, int64_t size, void* pointer):
    array = new_array(size, self.dtype, pointer)
    cdef PyObject** pair
    cdef PyObject* oldest
    if HAS_GIL and size <= LONGEST_SPARE:
        Py_INCREF(array)
        pair = &self.arrays[size][0]
        oldest, pair[0], pair[1] = pair[0], pair[1], <PyObject*>array
        Py_XDECREF(oldest)
    return array
