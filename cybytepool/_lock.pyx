"""The lock that makes Python calls on one pool take turns."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_get_thread_ident

import os
from time import sleep

# A waiter polls, with pauses that double between these. That lets Ctrl-C through, and
# leaves nothing for release() to do: uncontended, the lock is a few stores.
cdef double FIRST_PAUSE = 25e-6
cdef double LONGEST_PAUSE = 1e-3

cdef unsigned long forks = 0
cdef unsigned long survivor = 0  # the one thread that came through the last fork


def note_fork() -> None:
    global forks, survivor
    forks += 1
    survivor = PyThread_get_thread_ident()


os.register_at_fork(after_in_child=note_fork)


@cython.final
cdef class Lock:
    """Its fields are guarded by the GIL or, in a free-threaded build, a critical section."""

    cdef int acquire(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if not try_acquire(self, thread, False):
            wait_for(self, thread)
        return 0

    cdef void release(self) noexcept:
        with cython.critical_section(self):
            self.owner = 0

    cdef bint is_mine(self) noexcept:
        with cython.critical_section(self):
            return self.owner == <unsigned long>PyThread_get_thread_ident()

    cdef int wait_turn(self) except -1:
        """Let another thread's call finish, before reading a single field."""
        if not self.is_mine():
            self.acquire()
            self.release()
        return 0


cdef inline bint try_acquire(Lock lock, unsigned long thread, bint impatient) noexcept:
    with cython.critical_section(lock):
        if lock.owner == 0 and (lock.heir == 0 or lock.heir == thread):
            lock.owner = thread
            lock.heir = 0
            lock.forks = forks
            return True
        if impatient and lock.heir == 0:
            lock.heir = thread
    return False


cdef int wait_for(Lock lock, unsigned long thread) except -1:
    cdef double pause = FIRST_PAUSE
    with cython.critical_section(lock):
        if lock.forks != forks:
            if lock.owner not in (0, survivor):
                raise RuntimeError(
                    "the pool cannot be used in this process: another thread was in the middle "
                    "of a call on it at the fork"
                )
            lock.heir = 0
    if lock.is_mine():
        raise RuntimeError(
            "the pool is in the middle of another call on this thread: an allocator or a "
            "signal handler cannot call back into it"
        )
    try:
        while not try_acquire(lock, thread, pause == LONGEST_PAUSE):
            sleep(pause)
            PyErr_CheckSignals()  # sleep() misses one that another thread received
            pause = min(2 * pause, LONGEST_PAUSE)
    finally:
        with cython.critical_section(lock):
            if lock.heir == thread:
                lock.heir = 0
    return 0
