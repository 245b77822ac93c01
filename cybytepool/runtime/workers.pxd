# Running a large call's tasks on several threads.
#
# The caller takes tasks too, so a helper that is slow to wake costs little. Helpers serve one
# call at a time: any other runs its tasks by itself, as does a caller that holds the GIL.

from libc.stdint cimport int64_t

from cybytepool.runtime.pacing cimport Steps, in_steps


cdef enum:
    MOST_THREADS = 64
    MOST_TASKS = 1024  # from tasks_for

# `thread` is from 0 to `num_threads` - 1. No two tasks have the same one at once, so it can
# index scratch memory.
ctypedef int (*Task)(void* context, int64_t task, int thread) except -1 nogil

# How many threads to use for this much work, if each needs at least `least` to be worth waking.
cdef int threads_for(int64_t work, int64_t least) noexcept nogil

# Tasks begin in order, and the first is the caller's.
# After a failure no more begin, and the lowest one's error is raised.
cdef int run_tasks(Task task, void* context, int64_t num_tasks, int num_threads) except -1 nogil


cdef inline int64_t share(int64_t count, int64_t task, int64_t num_tasks) noexcept nogil:
    """Where a task's even share of `count` items begins."""
    return <int64_t>(<double>count * task / num_tasks) if task < num_tasks else count


cdef inline Steps share_in_steps(
    int64_t count, int64_t task, int64_t num_tasks, int64_t size
) noexcept nogil:
    return in_steps(share(count, task, num_tasks), share(count, task + 1, num_tasks), size)


cdef inline int64_t share_by_size(
    const int64_t* offsets, int64_t count, int64_t task, int64_t num_tasks
) noexcept nogil:
    """The same for items that have these offsets. Each counts for its size, and 16 more."""
    cdef int64_t total = offsets[count] - offsets[0] + 16 * count
    cdef int64_t wanted = offsets[0] + share(total, task, num_tasks)
    cdef int64_t low = 0
    cdef int64_t middle
    while low < count:
        middle = (low + count) >> 1
        if offsets[middle] + 16 * middle < wanted:
            low = middle + 1
        else:
            count = middle
    return low


cdef inline int64_t tasks_for(int num_threads) noexcept nogil:
    """Enough that uneven ones even out."""
    return 1 if num_threads == 1 else MOST_TASKS // MOST_THREADS * num_threads
