# Raising from code that may run without the GIL. Each function
# sets an exception and returns -1, so its callers hold no Python object themselves.
# In a message, each %lld takes the next number.

from libc.stdint cimport int64_t

ctypedef long long number

cdef int value_error(const char* text, number a=*, number b=*, number c=*) except -1 nogil
cdef int index_error(const char* text, number a=*, number b=*, number c=*) except -1 nogil
cdef int overflow_error(const char* text, number a=*, number b=*, number c=*) except -1 nogil
cdef int buffer_error(const char* text, number a) except -1 nogil
cdef int eof_error(const char* text) except -1 nogil
cdef int pool_full_error(const char* text, number a, number b) except -1 nogil
cdef int memory_error(int64_t size) except -1 nogil
