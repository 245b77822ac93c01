"""Waiting for a pool's lock.

Waiters queue up, each asleep on a lock of CPython's, and a release wakes the first. A thread
that is already running may still take a free lock ahead of it, or two busy threads would have to
swap after every call. But once the first has woken to find the lock taken, nobody overtakes it.
"""

cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK, PY_LOCK_ACQUIRED, PyThread_acquire_lock, PyThread_allocate_lock,
    PyThread_free_lock, PyThread_release_lock, PyThread_type_lock,
)

from cybytepool.runtime.interpreter cimport PyThread_acquire_lock_timed, is_finalizing, nap
from cybytepool.runtime.memory cimport deallocate, grow_array
from cybytepool.runtime.pacing cimport look_for_signals, pace
from cybytepool.runtime.system cimport atomic_load, atomic_replace


cdef enum:
    # Microseconds. Two things wake nobody: a holder's end, and a signal sent to another thread.
    LONGEST_SLEEP = 100000
    QUICK_TRIES = 1000  # for a turn, most of which are far shorter than a nap


@cython.no_gc
cdef class Lock:
    def __cinit__(self):
        self.waiters = []
        grow_array(&self.holders, &self.capacity, 1, sizeof(Thread*))

    def __dealloc__(self):
        deallocate(self.holders)


@cython.final
@cython.internal
cdef class Waiter:
    cdef Thread* thread
    cdef PyThread_type_lock alarm  # released to wake it
    cdef bint is_woken
    cdef bint has_waited

    def __cinit__(self):
        self.alarm = PyThread_allocate_lock()
        if self.alarm == NULL:
            raise MemoryError("cannot allocate a lock")
        PyThread_acquire_lock(self.alarm, NOWAIT_LOCK)

    def __dealloc__(self):
        if self.alarm != NULL:
            PyThread_free_lock(self.alarm)


cdef void wake_first(Lock lock) noexcept:
    cdef Waiter first = lock.waiters[0]
    if not first.is_woken:
        first.is_woken = True
        PyThread_release_lock(first.alarm)


cdef int drop_ended_threads(Lock lock) except -1:
    """Forget threads that ended while they read or waited. One that was writing is an error."""
    cdef bint is_written = not lock.is_shared or atomic_load(&lock.turn) == DRAINING
    cdef int64_t i
    for i in reversed(range(lock.num_holders)):
        if is_finalizing() or (lock.holders[i].has_ended and is_written):
            raise RuntimeError(
                "the pool is held by a thread that has gone: it ended without release(), or was "
                "in the middle of a call at the fork or as the program ended"
            )
        if lock.holders[i].has_ended:
            atomic_replace(&lock.turn, <int64_t>lock.holders[i], 0)
            lock.num_holders -= 1
            lock.holders[i] = lock.holders[lock.num_holders]
    while lock.waiters and (is_finalizing() or (<Waiter>lock.waiters[0]).thread.has_ended):
        del lock.waiters[0]


cdef bint try_take(Lock lock, Thread* thread, bint shared) except -1:
    drop_ended_threads(lock)
    cdef Waiter first = lock.waiters[0] if lock.waiters else None
    if lock.num_holders and not (shared and lock.is_shared):
        return False
    # It may be first twice over: a signal handler or finalizer can run while it waits.
    if first is not None and first.thread != thread and (first.has_waited or lock.num_holders):
        return False
    grow_array(&lock.holders, &lock.capacity, lock.num_holders + 1, sizeof(Thread*))
    add_holder(lock, thread, shared)
    return True


cdef int leave_queue(Lock lock, Waiter waiter) except -1:
    if waiter in lock.waiters:
        lock.waiters.remove(waiter)
    if lock.waiters and (lock.is_shared or lock.num_holders == 0):
        wake_first(lock)


cdef int wait_for(Lock lock, Thread* thread, bint shared) except -1:
    cdef int status
    if is_holder(lock, thread):
        raise RuntimeError(
            "this thread already holds the pool. An allocator cannot call back into it. After "
            "acquire(), use borrow() for anything else in the pool, and release() before calling "
            "a Python method"
        )
    cdef Waiter waiter = Waiter.__new__(Waiter)
    waiter.thread = thread
    with cython.critical_section(lock):
        if try_take(lock, thread, shared):
            return 0
        lock.waiters.append(waiter)
    thread.num_waits += 1
    try:
        while True:
            with nogil:
                status = PyThread_acquire_lock_timed(waiter.alarm, LONGEST_SLEEP, True)
            look_for_signals(thread)
            with cython.critical_section(lock):
                waiter.is_woken &= status != PY_LOCK_ACQUIRED
                waiter.has_waited = True
                if try_take(lock, thread, shared):
                    return 0
    finally:
        thread.num_waits -= 1
        with cython.critical_section(lock):
            leave_queue(lock, waiter)


cdef int take_turn(Lock lock, int64_t turn) except -1 nogil:
    cdef int64_t num_tries = 0
    while not atomic_replace(&lock.turn, 0, turn):
        num_tries += 1
        if num_tries > QUICK_TRIES:
            nap()
            pace()


cdef void end_turn(Lock lock) noexcept nogil:
    atomic_replace(&lock.turn, atomic_load(&lock.turn), 0)
