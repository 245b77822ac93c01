# Raising from code that may run without the GIL. Each function sets an exception and returns -1,
# so its callers hold no Python object themselves. In a message, each %lld takes the next number.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t


cdef extern from *:
    # A dependent imports this class before anything else of ours, so one that was built for other
    # declarations gets an ImportError.
    ctypedef class cybytepool.core.abi.cybytepool_abi_4 [object PyObject, check_size ignore]:
        pass

ctypedef long long Number

cdef int value_error(const char* text, Number a=*, Number b=*, Number c=*) except -1 nogil
cdef int index_error(const char* text, Number a=*, Number b=*, Number c=*) except -1 nogil
cdef int overflow_error(const char* text, Number a=*, Number b=*, Number c=*) except -1 nogil
cdef int type_error(const char* text) except -1 nogil
cdef int eof_error(const char* text) except -1 nogil
cdef int pool_full_error(const char* text, Number a, Number b) except -1 nogil
cdef int memory_error(int64_t size) except -1 nogil
