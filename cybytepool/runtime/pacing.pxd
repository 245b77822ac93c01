# How long calls let Ctrl-C and other threads through.
#
# A loop that may be long is driven by next_step, next_index or paced. One turn of it should take
# well under a millisecond, or have such a loop inside. Any of the three may raise.
#
# Under a Python call's lock they run no signal handler, and look for Ctrl-C alone. If its handler
# is the user's, the call is stopped as if by KeyboardInterrupt, and run_handler then says whether
# to make another attempt. A call that cannot make one is not stopped for such a handler.

from libc.stdint cimport int64_t

cimport cybytepool.runtime.system  # no-cython-lint
from cybytepool.runtime.interpreter cimport Thread
from cybytepool.runtime.machine cimport unlikely


cdef extern from *:
    """
    CYTHON_UNUSED static CBP_THREAD_LOCAL PyThreadState *cbp_released;
    CYTHON_UNUSED static CBP_THREAD_LOCAL int64_t cbp_result;
    #define CBP_MUCH_WORK (1 << 18)
    #define cbp_run_native(work, function, ...) ((work) < CBP_MUCH_WORK ? function(__VA_ARGS__) : \\
        (cbp_released = PyEval_SaveThread(), cbp_result = function(__VA_ARGS__), \\
        PyEval_RestoreThread(cbp_released), cbp_result))
    """
    # run_native(work, function, arguments...) calls a nogil function that returns -1 on failure.
    # `work` counts bytes, or ITEM_WORK for each item. If there is much, the GIL is released. A
    # small call keeps it, since beside a busy thread taking it back costs up to 5 ms.
    int64_t run_native "cbp_run_native" (int64_t work, ...) except -1
    const int64_t MUCH_WORK "CBP_MUCH_WORK"

cdef enum:
    ITEM_WORK = 64
    COPY_STEP = 32768  # bytes

cdef struct Steps:
    int64_t start  # of this step
    int64_t count  # its items. The loop's body may lower this, to take fewer
    int64_t size   # the most in a step
    int64_t end

cdef double seconds_between_looks  # Only tests change it.

cdef int pace() except -1 nogil
cdef object paced(object iterable)
cdef int look_for_signals(Thread* thread) except -1
cdef bint run_handler(Thread* thread) except -1  # once its call has stopped, and unlocked


cdef inline Steps in_steps(int64_t start, int64_t end, int64_t size) noexcept nogil:
    return Steps(start, 0, size, end)


cdef inline bint next_step(Steps* step) except -1 nogil:
    step.start += step.count
    if step.count and step.start < step.end:
        pace()
    step.count = min(step.size, step.end - step.start)
    return step.count > 0


cdef inline bint next_index(int64_t* index, int64_t end) except -1 nogil:
    """For a loop over single items. Begin with `index` one before the first."""
    index[0] += 1
    if unlikely(index[0] & 255 == 255):
        pace()
    return index[0] < end
