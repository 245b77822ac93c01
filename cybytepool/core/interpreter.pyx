"""Threads' records, deferring the garbage collector, and the end of the process."""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_type_lock,
)
from cpython.ref cimport PyObject
from libc.stdlib cimport calloc, free

from cybytepool.core.machine cimport atomic_load, atomic_replace, likely

import atexit
import gc


cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define Py_IsFinalizing _Py_IsFinalizing
    #endif
    """
    bint Py_IsFinalizing() nogil
    int64_t PyThread_get_thread_ident() nogil
    bint PyGC_Disable()
    bint PyGC_Enable()
    void* PyEval_GetFrame()
    int PyGILState_Ensure()
    PyObject* PyThreadState_GetDict()
    void* PyCapsule_GetPointer(PyObject* capsule, const char* name)


# Threads

cdef extern from *:
    "static CBP_THREAD_LOCAL void *cbp_record;"
    void* record "cbp_record"  # this thread's


cdef Thread* this_thread() except NULL:
    return <Thread*>record if likely(record != NULL) else new_thread()


cdef Thread* new_thread() except NULL:
    """Python clears a thread's dict when it ends, and so tells us. A fork ends all but one."""
    global record
    cdef PyObject* state = PyThreadState_GetDict()
    cdef Thread* thread = <Thread*>calloc(1, sizeof(Thread)) if state else NULL
    if thread == NULL:
        raise MemoryError("cannot allocate a thread's record")
    (<dict>state)[__name__] = PyCapsule_New(thread, NULL, <void (*)(object) noexcept>end_thread)
    if PyEval_GetFrame() == NULL:
        # A thread that C started loses its state at the end of each `with gil`, perhaps
        # between acquire() and release(). This keeps it.
        PyGILState_Ensure()
    record = thread
    return thread


cdef void end_thread(PyObject* capsule) noexcept:
    global record
    cdef Thread* thread = <Thread*>PyCapsule_GetPointer(capsule, NULL)
    stop_deferring(thread)
    thread.has_ended = True
    if record == thread:
        record = NULL
    if thread.num_holds == 0 and thread.num_waits == 0:  # or a lock still points to it
        free(thread)


# The collector has one switch for the whole process.

cdef object switch_guard = object()
cdef int64_t num_deferring = 0
cdef bint was_enabled = False


cdef bint defer_collection() noexcept:
    global num_deferring, was_enabled
    cdef Thread* thread = <Thread*>record
    if thread == NULL or thread.num_holds == 0 or thread.is_deferring:
        return False
    thread.is_deferring = True
    with cython.critical_section(switch_guard):
        was_enabled |= PyGC_Disable()
        num_deferring += 1
    return True


cdef void allow_collection(bint was_deferred) noexcept:
    if was_deferred:
        stop_deferring(<Thread*>record)


cdef void stop_deferring(Thread* thread) noexcept:
    global num_deferring, was_enabled
    if not thread.is_deferring:
        return
    thread.is_deferring = False
    with cython.critical_section(switch_guard):
        num_deferring -= 1
        if num_deferring == 0 and was_enabled:
            was_enabled = False
            PyGC_Enable()


cdef int collect_if_overdue() except -1:
    """Threads whose deferrals keep overlapping would leave the collector off for good."""
    if num_deferring and was_enabled and this_thread().num_holds == 0:
        is_due = [0 < limit < count for count, limit in zip(gc.get_count(), gc.get_threshold())]
        if is_due[0]:
            gc.collect(2 if is_due[2] else 1 if is_due[1] else 0)
    return 0


# The end of the process

cdef int64_t exiting_thread = 0
cdef PyThread_type_lock never_released = PyThread_allocate_lock()


@atexit.register
def note_exiting_thread() -> None:
    atomic_replace(&exiting_thread, 0, PyThread_get_thread_ident())


cdef bint is_exiting() noexcept nogil:
    return Py_IsFinalizing()


cdef void stop_if_left_behind() noexcept nogil:
    """A daemon thread that asks for the GIL after the interpreter has gone would crash."""
    cdef int64_t me = PyThread_get_thread_ident()
    while is_exiting() and atomic_load(&exiting_thread) not in (0, me):
        PyThread_acquire_lock(never_released, WAIT_LOCK)
