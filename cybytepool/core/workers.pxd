# Running a large call's tasks on several threads.
#
# The caller takes tasks too, so a helper that is slow to wake costs little. Helpers serve one
# call at a time: any other runs its tasks by itself, as does a caller that holds the GIL.

from libc.stdint cimport int64_t


cdef enum:
    MOST_THREADS = 64

# `thread` is under the `num_threads` that was asked for, and runs one task at a time.
ctypedef int (*Task)(void* context, int64_t task, int thread) except -1 nogil

# How many threads to use for this much work, if each needs at least `least` to be worth waking.
cdef int threads_for(int64_t work, int64_t least) noexcept nogil

# Tasks begin in order. After a failure no more begin, and the lowest one's error is raised.
cdef int run_tasks(Task task, void* context, int64_t num_tasks, int num_threads) except -1 nogil


cdef inline int64_t share(int64_t count, int64_t task, int64_t num_tasks) noexcept nogil:
    """Where a task's even share of `count` items begins."""
    return <int64_t>(<double>count * task / num_tasks) if task < num_tasks else count
