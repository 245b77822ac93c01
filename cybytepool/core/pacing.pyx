"""Looking for signals, and sharing the GIL, by the clock."""

from libc.math cimport fabs
from libc.time cimport time_t

from cybytepool.core.interpreter cimport run_signal_handlers, stop_if_left_behind


cdef extern from "Python.h":
    bint PyGILState_Check() nogil

cdef extern from "<time.h>" nogil:
    struct timespec:
        time_t tv_sec
        long tv_nsec
    const int TIME_UTC
    int timespec_get(timespec* clock, int base)

# Beside a busy thread, taking the GIL costs up to 5 ms: a twentieth of this.
cdef double SECONDS_BETWEEN_LOOKS = 0.1
# A waiting thread asks for the GIL after 5 ms, and only then is sure to be given it.
cdef double SECONDS_BETWEEN_YIELDS = 0.02


cdef bint is_due(Pacer* pacer, double interval) noexcept nogil:
    cdef timespec clock
    timespec_get(&clock, TIME_UTC)
    cdef double now = clock.tv_sec + clock.tv_nsec * 1e-9
    pacer.work = 0
    if pacer.last_look == 0:
        pacer.last_look = now
    if fabs(now - pacer.last_look) < interval:  # the clock may be set back
        return False
    pacer.last_look = now
    return True


cdef int share_the_gil() except -1:
    with nogil:
        pass
    return run_signal_handlers()


cdef int pacer_look(Pacer* pacer) except -1 nogil:
    if is_due(pacer, SECONDS_BETWEEN_LOOKS):
        stop_if_left_behind()
        if PyGILState_Check():
            with gil:
                share_the_gil()
        else:
            with gil:
                run_signal_handlers()
    return 0


cdef int pacer_yield(Pacer* pacer) except -1:
    if is_due(pacer, SECONDS_BETWEEN_YIELDS):
        share_the_gil()
    return 0
