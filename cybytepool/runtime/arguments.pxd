from libc.stdint cimport int64_t

from cybytepool.runtime.machine cimport Span

cdef int refuse_type(object value, str name) except -1
cdef int64_t as_index(object value, str name) except? -1
cdef int64_t as_size(object value, str name) except -1
cdef int64_t as_signed(object value) except? -1

# These fill a struct with borrowed pointers, and return the object that keeps them valid.
cdef object as_bytes(object data, Span* span)
cdef object as_writable(object out, Span* span)
