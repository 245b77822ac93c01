# What code that runs without the GIL, or under a pool's lock, must know of the interpreter.

from libc.stdint cimport int64_t


cdef extern from "Python.h":
    """
    #ifdef Py_GIL_DISABLED  /* where PyErr_CheckSignals would also start a collection */
    #define cbp_run_signal_handlers Py_MakePendingCalls
    #else
    #define cbp_run_signal_handlers PyErr_CheckSignals
    #endif
    """
    int run_signal_handlers "cbp_run_signal_handlers" () except -1

cdef struct Thread:
    int64_t num_holds     # locks that it holds
    int64_t num_waits     # and that it waits for
    int generations_owed  # to the garbage collector: see collector.pyx
    bint has_ended        # or did not come through a fork

cdef Thread* this_thread() except NULL
cdef Thread* known_thread() noexcept  # the same, or NULL if it has no record yet
cdef Thread* new_thread() except NULL

cdef bint is_exiting() noexcept nogil
cdef void stop_if_left_behind() noexcept nogil  # call it before taking the GIL

# For a callback from another library, whose thread must neither be stopped nor be ended by
# Python. If entering succeeds, it may take the GIL until it leaves: the program waits to end.
cdef bint enter_python() noexcept nogil
cdef void leave_python() noexcept nogil
