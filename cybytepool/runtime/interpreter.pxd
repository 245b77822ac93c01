# What code that runs without the GIL, or under a pool's lock, must know of the interpreter.

from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t


cdef extern from "Python.h" nogil:
    """
    #ifdef Py_GIL_DISABLED
    #define CBP_HAS_GIL 0
    #else
    #define CBP_HAS_GIL 1
    #endif
    """
    const bint HAS_GIL "CBP_HAS_GIL"  # this build of Python has one
    bint PyGILState_Check()
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, bint signals)

cdef struct Thread:
    int64_t num_holds     # locks that it holds
    int64_t num_waits     # and that it waits for
    int generations_owed  # to the garbage collector: see lock.pyx
    int64_t num_steps     # of long loops: see pacing.pyx
    double last_look[2]   # for signals, outside a lock and under one; 0 until the clock is read
    bint is_helper        # one of those in workers.pyx
    bint has_ended        # or did not come through a fork

cdef Thread* this_thread() except NULL
cdef Thread* known_thread() noexcept nogil  # the same, or NULL if it has no record yet
cdef Thread* new_thread() except NULL

cdef void nap() noexcept nogil  # for a fraction of a millisecond, without the GIL

cdef bint is_finalizing() noexcept nogil
cdef void park_if_finalizing() noexcept nogil  # call it before taking the GIL

# For a callback from another library, whose thread must neither be stopped nor be ended by
# Python. If entering succeeds, it may take the GIL until it leaves: the program waits to end.
cdef bint enter_python() noexcept nogil
cdef void leave_python() noexcept nogil
