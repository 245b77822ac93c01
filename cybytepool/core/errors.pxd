# Raising from code that runs without the GIL. Each function takes the GIL, sets
# an exception and returns -1, so its callers hold no Python object themselves.
# In a message, each %lld takes the next number.

from libc.stdint cimport int64_t

ctypedef long long number

cdef int value_error(const char* text, number a=*, number b=*, number c=*) except -1 with gil
cdef int index_error(const char* text, number a=*, number b=*, number c=*) except -1 with gil
cdef int overflow_error(const char* text, number a=*, number b=*, number c=*) except -1 with gil
cdef int eof_error(const char* text) except -1 with gil
cdef int pool_full_error(const char* text, number a, number b) except -1 with gil
cdef int memory_error(int64_t size) except -1 with gil


# A long loop reports its work to a Pacer, which raises KeyboardInterrupt for it.
cdef struct Pacer:
    int64_t work     # items or bytes since the clock was last read
    double deadline  # when to look for signals next; 0 until the clock is first read

cdef int pacer_look(Pacer* pacer) except -1 nogil


cdef inline Pacer new_pacer() noexcept nogil:
    return Pacer(0, 0)


cdef inline int pace(Pacer* pacer, int64_t work) except -1 nogil:
    pacer.work += work
    if pacer.work >> 18:  # enough work to hide the cost of reading the clock
        pacer_look(pacer)
    return 0
