"""Looking for signals, and sharing the GIL, by the clock."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs

from cybytepool.runtime.interpreter cimport Call, Thread, has_gil, known_thread, this_thread
from cybytepool.runtime.system cimport wall_time

from _signal import SIGINT, default_int_handler, getsignal  # signal's own is written in Python


cdef extern from "Python.h":
    bint PyOS_InterruptOccurred()  # and forget it
    void PyErr_SetHandledException(void* error)
    void* PyEval_GetFrame()

seconds_between_looks = 0.1  # Beside a busy thread, taking the GIL costs up to a twentieth of this.


cdef bint is_due(Thread* thread) noexcept nogil:
    """Steps under a lock are short, so only every 16th reads the clock."""
    cdef double* last_look = &thread.last_look[thread.num_holds != 0]
    thread.num_steps += 1
    if thread.is_helper or (thread.num_holds and thread.num_steps & 15):
        return False
    cdef double now = wall_time()
    if last_look[0] == 0:
        last_look[0] = now
    cdef double elapsed = fabs(now - last_look[0])  # the clock may be set back
    # A thread that waits for the GIL asks for it after 5 ms, and only then is sure to be given it.
    if elapsed < seconds_between_looks / 5 or (elapsed < seconds_between_looks and not has_gil()):
        return False
    last_look[0] = now
    return True


cdef int pace() except -1 nogil:
    cdef Thread* thread = known_thread()
    if is_due(thread) if thread else has_gil():
        if has_gil():
            with gil:
                with nogil:
                    pass
        with gil:
            look_for_signals(thread if thread else this_thread())


cdef int look_for_signals(Thread* thread) except -1:
    cdef Call* call = &thread.call
    if call.num_holds == 0:
        return PyErr_CheckSignals()
    cdef bint is_default = getsignal(SIGINT) is default_int_handler
    call.num_looks += 1
    if is_default or (call.can_retry and call.num_looks > call.patience):
        if PyOS_InterruptOccurred():
            call.is_stopped = not is_default
            raise KeyboardInterrupt


cdef bint run_handler(Thread* thread) except -1:
    """Each attempt is left alone for longer than the last, so no run of signals can starve it."""
    cdef int64_t patience = thread.call.patience
    cdef void* frame = PyEval_GetFrame()
    thread.call.is_stopped, thread.call.patience = False, 0
    PyErr_SetHandledException(NULL)  # what stopped the call is no context for later errors
    if callable(handler := getsignal(SIGINT)):
        handler(SIGINT, <object>frame if frame else None)
    thread.call.patience = patience + 1 + patience // 2
    return True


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
