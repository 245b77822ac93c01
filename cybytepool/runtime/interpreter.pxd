# What code that runs without the GIL, or under a pool's lock, must know of the interpreter.
#
# While one of our Python calls holds a pool, no finalizer or signal handler may run on its thread.
# They run between bytecodes, so such a call runs none under the lock: see docs/development.md.
# Python 3.11 also collects as it allocates, so there the collector is off while that thread has
# the GIL. No other thread can see that, since the GIL is taken and dropped only through `gil_api`.

from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t


cdef extern from "Python.h" nogil:
    """
    #ifdef Py_GIL_DISABLED
    #define CBP_HAS_GIL 0
    #else
    #define CBP_HAS_GIL 1
    #endif
    /* Cython takes the GIL unasked too, as when it passes an error on. If that were inlined,
       many a hot function would be too large to be. */
    static inline int cbp_call_ensure(void);
    static inline void cbp_call_release(int);
    static Py_NO_INLINE int cbp_ensure_gil(void) { return cbp_call_ensure(); }
    static Py_NO_INLINE void cbp_release_gil(int state) { cbp_call_release(state); }
    #define PyEval_SaveThread() cbp_gil_api.drop()
    #define PyEval_RestoreThread(state) cbp_gil_api.retake(state)
    #define PyGILState_Ensure() cbp_ensure_gil()
    #define PyGILState_Release(state) cbp_release_gil(state)
    """
    const bint COLLECTS_ON_ALLOCATION "(PY_VERSION_HEX < 0x030C0000)"
    const bint HAS_GIL "CBP_HAS_GIL"  # this build of Python has one
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, bint signals)

cdef struct GilApi:
    void* (*drop)() noexcept nogil
    void (*retake)(void* state) noexcept nogil
    int (*ensure)() noexcept nogil
    void (*release)(int state) noexcept nogil

cdef struct Call:      # one of our Python calls. All zeros is none
    int64_t num_holds  # locks that it holds
    bint can_retry     # so a handler of the user's for Ctrl-C may stop it: see pacing.pxd
    bint is_stopped
    int64_t num_looks  # for Ctrl-C, in this attempt
    int64_t patience   # how many of those are passed over

cdef struct Thread:
    Call call
    int64_t num_holds     # locks that it holds, by a call or by acquire()
    int64_t num_waits     # and that it waits for
    int64_t num_steps     # of long loops: see pacing.pyx
    double last_look[2]   # for signals, outside a lock and under one; 0 until the clock is read
    bint holds_collector  # it has switched that off
    bint is_helper        # one of those in workers.pyx
    bint has_ended        # or did not come through a fork

cdef GilApi gil_api "cbp_gil_api"
cdef int* collector_is_on

cdef Thread* this_thread() except NULL
cdef Thread* known_thread() noexcept nogil  # the same, or NULL if it has no record yet
cdef Thread* new_thread() except NULL

# Put these around the user's own code.
cdef Call leave_call() noexcept
cdef void resume_call(Call call) noexcept
# Under a lock, this is the way to call a function in C that runs no Python but may drop the GIL.
cdef object call_library(object function, tuple arguments)

cdef bint has_gil() noexcept nogil
cdef void nap() noexcept nogil  # for a fraction of a millisecond, without the GIL

cdef bint is_finalizing() noexcept nogil
cdef void park_if_finalizing() noexcept nogil

# For a callback from another library, whose thread must neither be stopped nor be ended by
# Python. If entering succeeds, it may take the GIL until it leaves: the program waits to end.
cdef bint enter_python() noexcept nogil
cdef void leave_python() noexcept nogil


cdef inline int call_ensure "cbp_call_ensure" () noexcept nogil:
    return gil_api.ensure()


cdef inline void call_release "cbp_call_release" (int state) noexcept nogil:
    gil_api.release(state)


cdef inline void hold_collector(Thread* thread) noexcept nogil:
    if COLLECTS_ON_ALLOCATION and thread and thread.call.num_holds and collector_is_on[0]:
        thread.holds_collector, collector_is_on[0] = True, False


cdef inline void free_collector(Thread* thread) noexcept nogil:
    if COLLECTS_ON_ALLOCATION and thread and thread.holds_collector:
        thread.holds_collector, collector_is_on[0] = False, True


cdef inline void begin_call(Thread* thread) noexcept:
    thread.call.num_holds += 1
    hold_collector(thread)


cdef inline void end_call(Thread* thread) noexcept:
    """By itself, it leaves the lock to the user who called acquire()."""
    thread.call.num_holds -= 1
    if thread.call.num_holds == 0:
        thread.call.can_retry = False
        free_collector(thread)
