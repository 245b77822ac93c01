# The lock of one pool: held by one writer, or by any number of readers.
#
# Its fields are guarded by the GIL or, in a free-threaded build, a critical section. So
# with no other thread about, taking and releasing it are a few stores.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.runtime.interpreter cimport Thread, begin_call, end_call, this_thread


@cython.final
cdef class Lock:
    cdef Thread** holders
    cdef int64_t num_holders
    cdef int64_t capacity  # of `holders`
    cdef bint is_shared    # by its holders, who only read
    cdef list waiters      # in order of arrival
    cdef int64_t turn      # 0, DRAINING, or the address of a reader's Thread

cdef enum:
    DRAINING = 1

# One reader at a time may change what readers share, as a drain does. These two need no GIL.
cdef int take_turn(Lock lock, int64_t turn) except -1 nogil
cdef void end_turn(Lock lock) noexcept nogil

cdef int wait_for(Lock lock, Thread* thread, bint shared) except -1
cdef void wake_first(Lock lock) noexcept


cdef inline void add_holder(Lock lock, Thread* thread, bint shared) noexcept:
    lock.holders[lock.num_holders] = thread
    lock.num_holders += 1
    lock.is_shared = shared
    thread.num_holds += 1
    thread.last_look[True] = 0
    begin_call(thread)


cdef inline int64_t holder_index(Lock lock, const Thread* thread) noexcept:
    """A thread's index among the holders, or -1."""
    cdef int64_t place = lock.num_holders - 1
    while place >= 0 and lock.holders[place] != thread:
        place -= 1
    return place


cdef inline bint is_holder(Lock lock, const Thread* thread) noexcept:
    with cython.critical_section(lock):
        return holder_index(lock, thread) >= 0


cdef inline Thread* lock_acquire(Lock lock, bint shared) except NULL:
    cdef Thread* thread = this_thread()
    with cython.critical_section(lock):
        if lock.num_holders == 0 and not lock.waiters:
            add_holder(lock, thread, shared)
            return thread
    wait_for(lock, thread, shared)
    return thread


cdef inline bint lock_keep_alone(Lock lock) noexcept:
    """Whether the thread that holds it is the only one. If so, no reader can then join it."""
    with cython.critical_section(lock):
        lock.is_shared &= lock.num_holders > 1
        return not lock.is_shared


cdef inline Thread* lock_release(Lock lock) noexcept:
    """For a thread that is known to hold it."""
    cdef Thread* thread
    cdef int64_t place
    with cython.critical_section(lock):
        place = holder_index(lock, this_thread()) if lock.num_holders > 1 else 0
        thread = lock.holders[place]
        lock.num_holders -= 1
        lock.holders[place] = lock.holders[lock.num_holders]
        if lock.waiters and lock.num_holders == 0:
            wake_first(lock)
    thread.num_holds -= 1
    end_call(thread)
    return thread
