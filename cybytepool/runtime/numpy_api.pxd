# What we use of NumPy's C interface. Its own declarations would tie the generated C to one version
# of its headers. A module that cimports these calls PyArray_ImportNumPyAPI first.

from cpython.object cimport PyTypeObject
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t


cdef extern from "numpy/arrayobject.h":
    ctypedef class numpy.ndarray [object PyArrayObject, check_size ignore]:
        pass

    ctypedef class numpy.dtype [object PyArray_Descr, check_size ignore]:
        pass

    ctypedef Py_ssize_t npy_intp
    PyTypeObject PyArray_Type

    int PyArray_ImportNumPyAPI() except -1
    # These two take over the reference to `dtype`, and to `base`.
    object PyArray_NewFromDescr(
        PyTypeObject* kind, dtype dtype, int ndim, npy_intp* shape, npy_intp* strides, void* items,
        int flags, PyObject* template,
    )
    int PyArray_SetBaseObject(ndarray array, object base) except -1

    const int NPY_ARRAY_WRITEABLE
    void PyArray_ENABLEFLAGS(ndarray array, int flags)
    char* PyArray_BYTES(ndarray array)
    int PyArray_NDIM(ndarray array)
    npy_intp PyArray_DIM(ndarray array, int axis)
    npy_intp PyArray_STRIDE(ndarray array, int axis)
    npy_intp PyArray_ITEMSIZE(ndarray array)
    bint PyArray_ISBEHAVED_RO(ndarray array)  # aligned, and in the machine's byte order
    bint PyArray_ISINTEGER(ndarray array)
    bint PyArray_ISSIGNED(ndarray array)
    bint PyArray_ISOBJECT(ndarray array)
    void PyArray_ScalarAsCtype(object scalar, void* out)

cdef extern from "numpy/arrayscalars.h":
    enum NPY_DATETIMEUNIT:
        NPY_FR_W, NPY_FR_D, NPY_FR_h, NPY_FR_m, NPY_FR_s, NPY_FR_ms, NPY_FR_us, NPY_FR_ns
        NPY_FR_GENERIC

    ctypedef struct PyArray_DatetimeMetaData:
        NPY_DATETIMEUNIT base
        int num

    ctypedef struct PyDatetimeScalarObject:  # a timedelta64 is laid out alike
        int64_t obval
        PyArray_DatetimeMetaData obmeta
