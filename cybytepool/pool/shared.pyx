"""A pool with its allocator and its lock."""

cimport cython

from cybytepool.core.allocator cimport Allocator, DirectAllocator
from cybytepool.runtime.arguments cimport as_size
from cybytepool.runtime.interpreter cimport begin_call, this_thread
from cybytepool.runtime.lock cimport is_holder, lock_keep_alone

import os
import weakref

import cybytepool.runtime.workers  # no-cython-lint: its hook for forks must run after ours
from cybytepool.runtime.arguments import shown

cdef dict buffered_pools = {}  # its keys are weak references to all that have had a buffer


@cython.no_gc_clear
cdef class SharedPool:
    def __cinit__(self, allocator: Allocator | None = None):
        if allocator is not None and not isinstance(allocator, Allocator):
            raise TypeError(f"allocator must be an Allocator, not {shown(allocator, True)}")
        self.users = set()
        self.allocator = DirectAllocator() if allocator is None else allocator
        self.blocks = Blocks()
        self.lock = self.blocks.lock
        self.blocks.max_bytes = -1
        self.blocks.use_allocator(self.allocator)

    def __dealloc__(self):
        if self.blocks is not None:
            self.blocks.empty()
            self.blocks.settle()

    cdef Thread* holder(self) except NULL:
        cdef Thread* thread = this_thread()
        if not is_holder(self.lock, thread):
            raise RuntimeError("this thread does not hold the pool: call acquire() first")
        return thread

    cdef void release(self) noexcept:
        begin_call(self.holder())  # its error cannot be raised from here, so Python reports it
        unlock(self)

    cdef int wait_for_writer(self) except -1:
        """Let another thread's write finish, before reading a single field."""
        if lock_if_needed(self):
            unlock(self)

    cdef object cap(self):
        return None if self.blocks.max_bytes < 0 else self.blocks.max_bytes

    cdef int set_cap(self, object max_bytes) except -1:
        cdef int64_t cap = -1 if max_bytes is None else as_size(max_bytes, "max_bytes")
        while begin_attempt(lock_acquire(self.lock, False)):
            try:
                drain_users(self)
                self.blocks.max_bytes = cap
                return 0
            finally:
                if must_retry(self):
                    continue

    cdef int empty(self) except -1:
        cdef long long num_views = self.num_views
        if num_views:
            raise BufferError(f"cannot reset a pool while {num_views} view(s) of it are alive")
        self.blocks.empty()

    cdef int reset(self) except -1:
        self.empty()
        self.num_resets += 1
        self.users.clear()
        self.blocks.settle()


cdef bint lock_if_needed(SharedPool shared) except -1:
    if is_idle(shared, False) or is_holder(shared.lock, this_thread()):
        return False
    lock_pool(shared, False)
    return True


cdef void settle_blocks(SharedPool shared) noexcept:
    """An error from recycle() is reported here, so that the lock is still released."""
    if lock_keep_alone(shared.lock):  # or the last reader will
        shared.blocks.settle()
        if load_whole(&shared.blocks.reserved):
            buffered_pools[weakref.ref(shared, buffered_pools.pop)] = None


cdef int copy_blocks_after_fork(SharedPool shared) except -1:
    """Before a forked child first writes: a user's blocks may be memory that the parent shares."""
    try:
        if shared.blocks.is_inherited():
            allocator = DirectAllocator()
            shared.blocks.copy_after_fork(allocator)
            shared.allocator = allocator
    except BaseException:
        unlock(shared)
        raise


cdef int drain_users(SharedPool shared) except -1:
    for reference in list(shared.users):
        if (user := reference()) is not None:
            user.stop_buffering()


def drain_before_fork() -> None:
    """Or each child would drain for itself, and so copy most of the pool. None is waited for."""
    cdef SharedPool shared
    for reference in list(buffered_pools):
        shared = reference()
        if shared is not None and shared.lock.num_holders == 0:
            lock_acquire(shared.lock, False)
            try:
                drain_users(shared)
            except MemoryError:
                pass  # the rest stays buffered, in both processes
            finally:
                unlock(shared)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=drain_before_fork)
