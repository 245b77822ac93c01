"""Threads' records, the GIL, and the end of the process."""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from cpython.pythread cimport WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock
from cpython.ref cimport PyObject
from libc.stdlib cimport calloc, free

from cybytepool.runtime.machine cimport likely
from cybytepool.runtime.system cimport atomic_add, atomic_load, atomic_replace

import atexit
import os
import time


cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define Py_IsFinalizing _Py_IsFinalizing
    #endif
    #if PY_VERSION_HEX < 0x030C0000  /* PyGC_Disable and PyGC_Enable would slow small calls */
    #define Py_BUILD_CORE
    #undef _PyGC_FINALIZED
    #include "internal/pycore_interp.h"
    #undef Py_BUILD_CORE
    #define CBP_COLLECTOR_SWITCH (&PyInterpreterState_Get()->gc.enabled)
    #else
    #define CBP_COLLECTOR_SWITCH NULL
    #endif
    """
    int* COLLECTOR_SWITCH "CBP_COLLECTOR_SWITCH"
    bint Py_IsFinalizing() nogil
    int64_t PyThread_get_thread_ident() nogil
    void* PyEval_GetFrame()
    void* running_state "_PyThreadState_UncheckedGet" () nogil
    void* PyGILState_GetThisThreadState() nogil
    PyObject* PyThreadState_GetDict()
    void* PyCapsule_GetPointer(PyObject* capsule, const char* name)

cdef extern from "Python.h" nogil:  # in parentheses, which keep our macros off
    const int PyGILState_UNLOCKED
    void* PyEval_SaveThread "(PyEval_SaveThread)" ()
    void PyEval_RestoreThread "(PyEval_RestoreThread)" (void* state)
    int PyGILState_Ensure "(PyGILState_Ensure)" ()
    void PyGILState_Release "(PyGILState_Release)" (int state)


# Threads

cdef extern from *:
    "static CBP_THREAD_LOCAL void *cbp_record;"
    void* record "cbp_record"  # this thread's


cdef Thread* this_thread() except NULL:
    if likely(record != NULL):
        return <Thread*>record
    if PyEval_GetFrame() == NULL:
        # A thread that C started loses its state at the end of each `with gil`, perhaps
        # between acquire() and release(). This keeps it.
        PyGILState_Ensure()
    return new_thread()


cdef Thread* known_thread() noexcept nogil:
    return <Thread*>record


cdef Thread* new_thread() except NULL:
    """Python clears a thread's dict when it ends, and so tells us. A fork ends all but one."""
    global record
    cdef PyObject* state = PyThreadState_GetDict()
    cdef Thread* thread = <Thread*>calloc(1, sizeof(Thread)) if state else NULL
    if thread == NULL:
        raise MemoryError("cannot allocate a thread's record")
    (<dict>state)[__name__] = PyCapsule_New(thread, NULL, <void (*)(object) noexcept>end_thread)
    record = thread
    return thread


cdef void end_thread(PyObject* capsule) noexcept:
    global record
    cdef Thread* thread = <Thread*>PyCapsule_GetPointer(capsule, NULL)
    thread.has_ended = True
    if record == thread:
        record = NULL
    if thread.num_holds == 0 and thread.num_waits == 0:  # or a lock still points to it
        free(thread)


# The GIL

cdef void* drop_gil() noexcept nogil:
    free_collector(known_thread())
    return PyEval_SaveThread()


cdef void retake_gil(void* state) noexcept nogil:
    PyEval_RestoreThread(state)
    hold_collector(known_thread())


cdef int ensure_gil() noexcept nogil:
    park_if_finalizing()
    cdef int state = PyGILState_Ensure()
    hold_collector(known_thread())
    return state


cdef void release_gil(int state) noexcept nogil:
    if state == PyGILState_UNLOCKED:
        free_collector(known_thread())
    PyGILState_Release(state)


gil_api.drop, gil_api.retake = drop_gil, retake_gil
gil_api.ensure, gil_api.release = ensure_gil, release_gil
collector_is_on = COLLECTOR_SWITCH


cdef bint has_gil() noexcept nogil:
    """PyGILState_Check is always true once the process has made a subinterpreter."""
    return running_state() != NULL and running_state() == PyGILState_GetThisThreadState()


cdef Call leave_call() noexcept:
    cdef Thread* thread = known_thread()
    cdef Call call = Call(0, False, False, 0, 0)
    free_collector(thread)
    if thread:
        call, thread.call = thread.call, call
    return call


cdef void resume_call(Call call) noexcept:
    if known_thread():
        known_thread().call = call
        hold_collector(known_thread())


cdef object call_library(object function, tuple arguments):
    cdef Call call = leave_call()
    try:
        return function(*arguments)
    finally:
        resume_call(call)


# The end of the process

cdef int64_t exiting_thread = 0
cdef int64_t num_entered = 0
cdef PyThread_type_lock never_released = PyThread_allocate_lock()
PyThread_acquire_lock(never_released, WAIT_LOCK)


@cython.final
@cython.internal
cdef class LastExitHandler:
    """atexit drops its handlers once all have run, so this acts after any of the user's."""

    cdef bint was_called

    def __call__(self) -> None:
        self.was_called = True

    def __dealloc__(self):
        if self.was_called:
            atomic_replace(&exiting_thread, 0, PyThread_get_thread_ident())
            while atomic_add(&num_entered, 0):
                time.sleep(0.001)


def forget_entered() -> None:
    """They were threads of the parent process."""
    global num_entered
    num_entered = 0


atexit.register(LastExitHandler())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=forget_entered)


cdef bint enter_python() noexcept nogil:
    atomic_add(&num_entered, 1)
    cdef int64_t exiting = atomic_load(&exiting_thread)
    cdef int64_t me = PyThread_get_thread_ident()
    if exiting == 0 or (exiting == me and PyGILState_GetThisThreadState() != NULL):
        return True
    leave_python()
    return False


cdef void leave_python() noexcept nogil:
    atomic_add(&num_entered, -1)


cdef void nap() noexcept nogil:
    if has_gil():
        with gil:
            with nogil:
                PyThread_acquire_lock_timed(never_released, 200, False)
    else:
        PyThread_acquire_lock_timed(never_released, 200, False)


cdef bint is_finalizing() noexcept nogil:
    return Py_IsFinalizing()


cdef void park_if_finalizing() noexcept nogil:
    """A daemon thread that asks for the GIL after the interpreter has gone would crash."""
    cdef int64_t me = PyThread_get_thread_ident()
    while is_finalizing() and atomic_load(&exiting_thread) not in (0, me):
        PyThread_acquire_lock(never_released, WAIT_LOCK)
