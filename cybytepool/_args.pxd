from libc.stdint cimport int64_t, uint64_t

from cybytepool.core.ints cimport Role
from cybytepool.core.pool cimport Span


# A smaller call keeps the GIL: beside a busy thread, taking it back costs up to 5 ms.
cdef enum:
    MANY_ITEMS = 1 << 12
    MANY_BYTES = 1 << 18

cdef int64_t as_index(object value, str name) except? -1
cdef int64_t as_size(object value, str name) except -1
cdef int64_t as_limit(object size) except -1
cdef int64_t as_signed(object value) except? -1
cdef uint64_t as_unsigned(object value, Role role, int64_t index=*) except? 1

# These fill a struct with borrowed pointers, and return the object that keeps them valid.
cdef object as_bytes(object data, Span* span)
cdef object as_writable(object out, Span* span)

cdef object as_integer_dtype(object dtype)
cdef int add_note(object error, str note) except -1
