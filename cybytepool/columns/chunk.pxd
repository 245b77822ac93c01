cimport cython
from libc.stdint cimport int64_t

from cybytepool.inputs.packed cimport Packed
from cybytepool.inputs.strings cimport Strings


@cython.final
cdef class Chunk:
    cdef Strings strings
    cdef Packed packed       # a copy of the strings, where their layout forces one
    cdef readonly bint has_surrogates  # each of which is spelled as UTF-8 forbids
    cdef void* ids           # if it is a dictionary: see Strings
    cdef int64_t num_uses    # and how many rows have a code into it
    cdef object owner
