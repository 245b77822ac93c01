# Making a small array, and freeing it, costs more than reading a key. So the latest of each size
# are kept, and one that its user has dropped, unchanged in form, is filled again: as zip() does
# with its tuples. Without a GIL there is no telling that it was dropped, and all are new.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

cimport cybytepool.runtime.numpy_api as cnp


cdef extern from "Python.h":
    """
    #define cbp_is_only_ours(object) (Py_REFCNT(object) == 1 && \\
        !*(PyObject **)((char *)(object) + Py_TYPE(object)->tp_weaklistoffset))
    """
    bint is_only_ours "cbp_is_only_ours" (PyObject* array)

cdef enum:
    LONGEST_SPARE = 32


@cython.final
@cython.no_gc
cdef class Spares:
    cdef object dtype  # of numbers
    cdef PyObject* arrays[LONGEST_SPARE + 1][2]  # two, as a loop holds one while it takes the next

cdef object new_spare(Spares self, int64_t size, void* pointer)


cdef inline bint is_free(PyObject* array, int64_t size, const void* dtype) noexcept:
    return (
        array != NULL
        and is_only_ours(array)
        and cnp.PyArray_CHKFLAGS(<cnp.ndarray>array, cnp.NPY_ARRAY_CARRAY)
        and cnp.PyArray_DESCR(<cnp.ndarray>array) == dtype
        and cnp.PyArray_NDIM(<cnp.ndarray>array) == 1
        and cnp.PyArray_DIM(<cnp.ndarray>array, 0) == size
    )


cdef inline object take_array(Spares self, int64_t size, void* pointer):
    """new_array, of its type."""
    cdef PyObject* spare
    if size <= LONGEST_SPARE:
        for spare in self.arrays[size][:2]:
            if is_free(spare, size, <void*>self.dtype):
                (<void**>pointer)[0] = cnp.PyArray_BYTES(<cnp.ndarray>spare)
                return <object>spare
    return new_spare(self, size, pointer)
