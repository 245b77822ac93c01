# A pool as its users share it: writers, readers, views and structures, on any threads.
#
# A call that may be long is made in attempts, so that the user's handler for Ctrl-C can run between
# two. An attempt that is stopped has changed nothing, or has counted what it has written.
#
#     while attempt_on(shared, writes):
#         try:
#             return ...
#         finally:
#             if must_retry(shared):
#                 continue

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cybytepool.core.pool cimport Pool
from cybytepool.pool.blocks cimport Blocks
from cybytepool.runtime.interpreter cimport HAS_GIL, Thread
from cybytepool.runtime.lock cimport Lock, lock_acquire, lock_release
from cybytepool.runtime.machine cimport load_whole, unlikely
from cybytepool.runtime.pacing cimport run_handler


@cython.final
cdef class SharedPool:
    cdef Blocks blocks
    cdef Lock lock
    cdef object allocator
    cdef uint64_t num_resets  # by reset(), which all that use the pool must notice
    cdef int64_t num_views
    cdef set users            # weak references to the stores that may have data in it
    cdef bint is_automatic    # made by a structure, and not by the user
    cdef object __weakref__

    cdef Thread* holder(self) except NULL  # this thread, which must have called acquire()
    cdef void release(self) noexcept
    cdef int wait_for_writer(self) except -1
    cdef int set_cap(self, object max_bytes) except -1
    cdef object cap(self)
    cdef int empty(self) except -1
    cdef int reset(self) except -1  # empty it, whoever has data there

cdef bint lock_if_needed(SharedPool shared) except -1  # to read a few fields. True if it did
cdef int copy_blocks_after_fork(SharedPool shared) except -1
cdef void settle_blocks(SharedPool shared) noexcept


cdef inline bint is_idle(SharedPool shared, bint writes) noexcept:
    """Whether a short step can do without the lock, since nobody has it, and nobody can take it
    while this thread keeps the GIL. The step must not pace, nor run Python except to raise.
    """
    if not HAS_GIL or shared.lock.num_holders or load_whole(&shared.blocks.is_unsettled):
        return False
    return not (writes and shared.blocks.is_foreign)


cdef inline Pool* pool_of(SharedPool shared) noexcept:
    return &shared.blocks.pool


cdef inline Thread* lock_pool(SharedPool shared, bint writes) except NULL:
    cdef Thread* thread = lock_acquire(shared.lock, not writes)
    if writes and unlikely(shared.blocks.is_foreign):
        copy_blocks_after_fork(shared)
    return thread


cdef inline Thread* unlock(SharedPool shared) noexcept:
    """For a thread that is known to hold the lock."""
    if unlikely(load_whole(&shared.blocks.is_unsettled) != 0):
        settle_blocks(shared)
    return lock_release(shared.lock)


cdef inline bint begin_attempt(Thread* thread) noexcept:
    thread.call.can_retry, thread.call.num_looks = True, 0
    return True


cdef inline bint attempt_on(SharedPool shared, bint writes) except -1:
    return begin_attempt(lock_pool(shared, writes))


cdef inline bint must_retry(SharedPool shared) except -1:
    """Unlock. If the attempt was stopped for a handler, run that."""
    cdef Thread* thread = unlock(shared)
    if unlikely(thread.call.is_stopped):
        return run_handler(thread)
    thread.call.patience = 0
    return False
