"""Exceptions and Ctrl-C for code that runs without the GIL."""

from cpython.exc cimport PyErr_CheckSignals
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from cybytepool._exceptions import PoolFullError


cdef extern from "Python.h":
    object PyErr_Format(object kind, const char* text, ...)

# Beside a busy thread, taking the GIL costs up to 5 ms: a twentieth of this.
cdef double SECONDS_BETWEEN_LOOKS = 0.1


cdef int value_error(const char* text, number a=0, number b=0, number c=0) except -1 with gil:
    PyErr_Format(ValueError, text, a, b, c)


cdef int index_error(const char* text, number a=0, number b=0, number c=0) except -1 with gil:
    PyErr_Format(IndexError, text, a, b, c)


cdef int overflow_error(const char* text, number a=0, number b=0, number c=0) except -1 with gil:
    PyErr_Format(OverflowError, text, a, b, c)


cdef int eof_error(const char* text) except -1 with gil:
    PyErr_Format(EOFError, text)


cdef int pool_full_error(const char* text, number a, number b) except -1 with gil:
    PyErr_Format(PoolFullError, text, a, b)


cdef int memory_error(int64_t size) except -1 with gil:
    raise MemoryError(f"cannot allocate {size} bytes")


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef int pacer_look(Pacer* pacer) except -1 nogil:
    cdef timespec clock
    clock_gettime(CLOCK_MONOTONIC, &clock)
    cdef double now = clock.tv_sec + clock.tv_nsec * 1e-9
    pacer.work = 0
    if now >= pacer.deadline:
        if pacer.deadline:
            check_signals()
        pacer.deadline = now + SECONDS_BETWEEN_LOOKS
    return 0
