"""Looking for signals, and sharing the GIL, by the clock."""

cimport cython
from libc.math cimport fabs

from cybytepool.runtime.interpreter cimport (
    PyGILState_Check, Thread, known_thread, park_if_finalizing, this_thread,
)
from cybytepool.runtime.system cimport wall_time


cdef extern from "Python.h":
    """
    #ifdef Py_GIL_DISABLED  /* where PyErr_CheckSignals would also start a collection */
    #define cbp_run_signal_handlers Py_MakePendingCalls
    #else
    #define cbp_run_signal_handlers PyErr_CheckSignals
    #endif
    """
    int run_signal_handlers "cbp_run_signal_handlers" () except -1

# Beside a busy thread, taking the GIL costs up to 5 ms: a twentieth of this.
cdef double SECONDS_WITHOUT_GIL = 0.1
# A waiting thread asks for the GIL after 5 ms, and only then is sure to be given it.
cdef double SECONDS_WITH_GIL = 0.02


cdef bint is_due(Thread* thread) noexcept nogil:
    """A signal handler cannot use a pool that its thread holds, so the time under a lock counts
    from when that was taken. Steps there are short, so only every 16th reads the clock.
    """
    cdef double* last_look = &thread.last_look[thread.num_holds != 0]
    thread.num_steps += 1
    if thread.is_helper or (thread.num_holds and thread.num_steps & 15):
        return False
    cdef double now = wall_time()
    if last_look[0] == 0:
        last_look[0] = now
    cdef double elapsed = fabs(now - last_look[0])  # the clock may be set back
    if elapsed < SECONDS_WITH_GIL or (elapsed < SECONDS_WITHOUT_GIL and not PyGILState_Check()):
        return False
    last_look[0] = now
    return True


cdef int pace() except -1 nogil:
    cdef Thread* thread = known_thread()
    if is_due(thread) if thread else PyGILState_Check():
        park_if_finalizing()
        if PyGILState_Check():
            with gil:
                this_thread()
                with nogil:
                    pass
        with gil:
            run_signal_handlers()


@cython.final
@cython.internal
cdef class Paced:
    cdef object iterator
    cdef int64_t count

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> object:
        self.count += 1
        if self.count & 15 == 0:
            pace()
        return next(self.iterator)


cdef object paced(object iterable):
    """An iterator written in C gives Ctrl-C no chance by itself."""
    cdef Paced made = Paced.__new__(Paced)
    made.iterator = iter(iterable)
    return made
