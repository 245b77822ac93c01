from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int64_t, uint8_t

cdef object BOOL, INT32, INT64, OBJECT, UINT8, UINT64, V16  # NumPy's dtypes

cdef bytes new_bytes(int64_t size, uint8_t** data)
cdef object new_array(int64_t size, object dtype, void* pointer)
cdef object new_zeros(int64_t size, object dtype, void* pointer)
cdef object new_objects(int64_t size, PyObject*** items)
cdef object borrowed_array(const void* items, int64_t size, object dtype, object owner)
cdef object adopt_array(void** items, int64_t size, object dtype)
cdef void* items_of(object array) except NULL


cdef inline void set_item(PyObject** place, object item) noexcept:
    """In a new array of objects."""
    Py_INCREF(item)
    Py_XDECREF(place[0])
    place[0] = <PyObject*>item
