"""Small arrays that are used again."""

cimport cython
from cpython.ref cimport Py_INCREF, Py_XDECREF

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.runtime.arrays cimport new_array


cdef extern from "Python.h":
    """
    #ifdef Py_GIL_DISABLED
    #define CBP_HAS_GIL 0
    #else
    #define CBP_HAS_GIL 1
    #endif
    #define cbp_is_only_ours(object) (Py_REFCNT(object) == 1 && \\
        !*(PyObject **)((char *)(object) + Py_TYPE(object)->tp_weaklistoffset))
    """
    const bint HAS_GIL "CBP_HAS_GIL"
    bint is_only_ours "cbp_is_only_ours" (PyObject* array)

cnp.PyArray_ImportNumPyAPI()


cdef inline bint is_as_new(cnp.ndarray array, int64_t size, object dtype) noexcept:
    return (
        cnp.PyArray_CHKFLAGS(array, cnp.NPY_ARRAY_CARRAY)
        and cnp.PyArray_DESCR(array) == <void*>dtype
        and cnp.PyArray_NDIM(array) == 1
        and cnp.PyArray_DIM(array, 0) == size
    )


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

    cdef object take(self, int64_t size, void* pointer):
        if not HAS_GIL or size > LONGEST_SPARE:
            return new_array(size, self.dtype, pointer)
        cdef PyObject** pair = &self.arrays[size][0]
        pair[0], pair[1] = pair[1], pair[0]
        cdef PyObject* older = pair[0]
        if older and is_only_ours(older) and is_as_new(<cnp.ndarray>older, size, self.dtype):
            (<void**>pointer)[0] = cnp.PyArray_BYTES(<cnp.ndarray>older)
            return <object>older
        array = new_array(size, self.dtype, pointer)
        Py_INCREF(array)
        pair[0], older = <PyObject*>array, pair[0]
        Py_XDECREF(older)
        return array
