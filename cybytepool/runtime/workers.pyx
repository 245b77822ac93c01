"""The helper threads. They are started when first needed, and end when idle."""

from cpython.pythread cimport (
    NOWAIT_LOCK, PY_LOCK_ACQUIRED, WAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.string cimport memset

from cybytepool.runtime.interpreter cimport (
    PyThread_acquire_lock_timed, Thread, begin_call, end_call, enter_python, has_gil, is_finalizing,
    leave_python, nap, new_thread, park_if_finalizing,
)
from cybytepool.runtime.memory cimport has_memory
from cybytepool.runtime.system cimport (
    atomic_add, atomic_load, atomic_replace, spin_pause, thread_time, wall_time,
)

import operator
import os
import sys


cdef extern from "Python.h" nogil:
    PyThread_type_lock PyThread_allocate_lock()
    unsigned long PyThread_get_thread_native_id()
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*run)(void*) noexcept nogil, void* argument)

cdef enum:
    SPINS = 1 << 12         # some 100 microseconds: waking a thread takes about as long
    IDLE_LIFE = 1_000_000   # microseconds
    LONGEST_REST = 1        # seconds
    LEAST_REST = 12         # times what was lost. It doubles while threads keep losing
    MOST_REST = 96

cdef enum:  # a helper's state. Whoever changes ASLEEP to CALLED or DISMISSED rings its bell
    ABSENT
    IDLE
    ASLEEP
    CALLED
    DISMISSED  # it is ending, and becoming ABSENT is the last thing that it does
    BUSY
    AWAITED  # busy, and the caller sleeps until the helper rings `finished`

cdef struct Helper:
    int64_t state
    PyThread_type_lock bell
    PyThread_type_lock finished
    PyObject* error      # or NULL
    int64_t failed_task  # that raised it
    double worked        # seconds of CPU in the latest job
    int64_t native_id
    char padding[72]     # so that no two share a cache line

cdef struct Job:
    int64_t is_taken
    Task task
    void* context
    int64_t num_tasks
    int64_t next_task
    double began

cdef double FIRST_CREDIT = 0.003  # seconds: time for the system to move a helper to a free CPU
cdef double MOST_CREDIT = 0.02

cdef Helper[MOST_THREADS] helpers  # the first stands for the caller
cdef Job job
cdef int64_t num_threads = 1
cdef int64_t num_cpus = 1
cdef double credit = FIRST_CREDIT  # seconds that threads may yet lose
cdef int next_rest = LEAST_REST
cdef int64_t resting_until = 0     # in milliseconds of wall_time


# The number of threads

def get_num_threads() -> int:
    """The most threads that one large call uses, its own among them."""
    return atomic_load(&num_threads)


def set_num_threads(count: int) -> None:
    """Set the most threads that one large call uses, its own among them. Results do not change."""
    if operator.index(count) < 1:
        raise ValueError(f"count is {count}; it must be at least 1")
    cdef int64_t wanted = count
    while not atomic_replace(&num_threads, atomic_load(&num_threads), wanted):
        pass


def count_cpus() -> int:
    if hasattr(os, "process_cpu_count"):  # which heeds PYTHON_CPU_COUNT
        return os.process_cpu_count() or 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_num_threads() -> int:
    given = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(given) if given.isdecimal() and 0 < int(given) < 2**31 else num_cpus


def dismiss_helpers() -> None:
    """Before a fork, which Python warns of if the system still counts them."""
    cdef Helper* helper
    if is_finalizing() or not atomic_replace(&job.is_taken, False, True):
        return
    for helper in helpers[1:MOST_THREADS]:
        if atomic_load(&helper.state) != ABSENT:
            while atomic_load(&helper.state) != ABSENT or is_listed(helper.native_id):
                if atomic_replace(&helper.state, ASLEEP, DISMISSED):
                    PyThread_release_lock(helper.bell)
                nap()
    atomic_replace(&job.is_taken, True, False)


cdef bint is_listed(int64_t native_id) except -1:
    return os.access(f"/proc/self/task/{native_id}", os.F_OK)


def forget_helpers() -> None:
    """A forked child has none of them."""
    memset(helpers, 0, sizeof(helpers))
    job.is_taken = False


num_cpus = count_cpus()
set_num_threads(default_num_threads())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=dismiss_helpers, after_in_child=forget_helpers)


cdef int threads_for(int64_t work, int64_t least) noexcept nogil:
    cdef int64_t count = min(work // least, atomic_load(&num_threads), <int64_t>MOST_THREADS)
    if count <= 1 or has_gil() or is_finalizing():
        return 1
    cdef double rest = atomic_load(&resting_until) / 1000.0 - wall_time()
    return 1 if 0 < rest <= LONGEST_REST and atomic_load(&num_threads) <= num_cpus else <int>count


cdef void account_for_job(int count) noexcept nogil:
    """Threads that must share their CPUs hold each other up, and are then slower than one.

    So once they have lost what they gained they rest, for long enough that trying again costs
    little. A user who has asked for more threads than there are CPUs gets them all the same.
    """
    global credit, next_rest
    cdef double now = wall_time()
    cdef double longest = 0
    cdef double total = 0
    cdef int thread
    for thread in range(count):
        longest = max(longest, helpers[thread].worked)
        total += helpers[thread].worked
        helpers[thread].worked = 0
    cdef double alone = longest + (total - longest) / 2  # work takes longer when it is shared
    credit += alone - (now - job.began)
    if credit < 0:
        now += min(next_rest * (FIRST_CREDIT - credit), <double>LONGEST_REST)
        atomic_replace(&resting_until, atomic_load(&resting_until), <int64_t>(1000 * now))
        credit, next_rest = FIRST_CREDIT, min(2 * next_rest, <int>MOST_REST)
    elif credit > MOST_CREDIT:
        credit, next_rest = MOST_CREDIT, LEAST_REST


# A helper

cdef int take_tasks(int thread) except -1 nogil:
    cdef int64_t task = atomic_add(&job.next_task, 1) if thread else 0
    cdef double ran_before = thread_time()
    try:
        while task < job.num_tasks:
            helpers[thread].failed_task = task
            job.task(job.context, task, thread)
            task = atomic_add(&job.next_task, 1)
    finally:
        atomic_add(&job.next_task, job.num_tasks)
        helpers[thread].worked = thread_time() - ran_before


cdef bint wait_for_a_call(Helper* helper) noexcept nogil:
    """Become BUSY or, if none comes for long, DISMISSED."""
    cdef int _i
    while atomic_load(&helper.state) != DISMISSED:
        for _i in range(SPINS):
            if atomic_load(&helper.state) == CALLED and atomic_replace(&helper.state, CALLED, BUSY):
                return True
            spin_pause()
        if not atomic_replace(&helper.state, IDLE, ASLEEP):
            continue
        if PyThread_acquire_lock_timed(helper.bell, IDLE_LIFE, False) != PY_LOCK_ACQUIRED:
            if atomic_replace(&helper.state, ASLEEP, DISMISSED):
                return False
            PyThread_acquire_lock(helper.bell, WAIT_LOCK)  # it is being rung
    return False


cdef void finish(Helper* helper) noexcept nogil:
    if not atomic_replace(&helper.state, BUSY, IDLE):
        atomic_replace(&helper.state, AWAITED, IDLE)
        PyThread_release_lock(helper.finished)


cdef void mark_absent(Helper* helper) noexcept nogil:
    """For one that could not be started."""
    while not atomic_replace(&helper.state, atomic_load(&helper.state), ABSENT):
        pass
    leave_python()


cdef void serve(void* number) noexcept with gil:
    cdef int thread = <int><size_t>number
    cdef Helper* helper = &helpers[thread]
    cdef Thread* record
    try:
        record = new_thread()
        record.is_helper = True
        begin_call(record)  # it works under its caller's lock, so no finalizer may run on it
    except MemoryError:
        mark_absent(helper)
        return
    leave_python()
    while True:
        try:
            with nogil:
                while wait_for_a_call(helper):
                    take_tasks(thread)
                    finish(helper)
                park_if_finalizing()
            end_call(record)
            return
        except BaseException as error:
            Py_INCREF(error)
            helper.error = <PyObject*>error
        finish(helper)


cdef void begin(void* number) noexcept nogil:
    """Python crashes if it has no memory for a new thread's state, so see that there is some."""
    cdef Helper* helper = &helpers[<size_t>number]
    helper.native_id = PyThread_get_thread_native_id()
    if has_memory(1 << 18):
        serve(number)
        atomic_replace(&helper.state, DISMISSED, ABSENT)
    else:
        mark_absent(helper)


# The caller

cdef PyThread_type_lock new_bell() noexcept nogil:
    cdef PyThread_type_lock bell = PyThread_allocate_lock()
    if bell != NULL:
        PyThread_acquire_lock(bell, NOWAIT_LOCK)
    return bell


cdef void start_helper(size_t thread) noexcept nogil:
    """A thread of the system's, which gevent cannot make a greenlet. If none is given, do without.

    It needs the GIL to begin, and is not waited for.
    """
    cdef Helper* helper = &helpers[thread]
    helper.bell = helper.bell if helper.bell else new_bell()
    helper.finished = helper.finished if helper.finished else new_bell()
    if helper.bell and helper.finished and enter_python():
        atomic_replace(&helper.state, ABSENT, IDLE)
        if PyThread_start_new_thread(begin, <void*>thread) == PYTHREAD_INVALID_THREAD_ID:
            mark_absent(helper)


cdef void call(Helper* helper) noexcept nogil:
    while atomic_load(&helper.state) not in (ABSENT, DISMISSED):
        if atomic_replace(&helper.state, IDLE, CALLED):
            break
        if atomic_replace(&helper.state, ASLEEP, CALLED):
            PyThread_release_lock(helper.bell)
            break


cdef void wait_for_helper(Helper* helper) noexcept nogil:
    """Wait until it is not busy. One that has not yet answered is not waited for."""
    cdef int _i
    if atomic_replace(&helper.state, CALLED, IDLE):
        return
    for _i in range(SPINS):
        if atomic_load(&helper.state) != BUSY:
            return
        spin_pause()
    if atomic_replace(&helper.state, BUSY, AWAITED):
        PyThread_acquire_lock(helper.finished, WAIT_LOCK)


cdef int raise_first(int count, int first, bint has_failed) except -1 with gil:
    """Apart from end_job, since Cython takes the GIL to leave any function that has an object."""
    cdef int thread
    if has_failed and not isinstance(sys.exc_info()[1], Exception):
        first = 0  # Ctrl-C is never dropped
    error = <object>helpers[first].error if first else None
    for thread in range(1, count):
        Py_XDECREF(helpers[thread].error)
        helpers[thread].error = NULL
    atomic_replace(&job.is_taken, True, False)
    if error is not None:
        raise error


cdef int end_job(int count, bint has_failed) except -1 nogil:
    cdef int first = 0 if has_failed else -1
    cdef bint has_errors = False
    cdef int thread
    for thread in range(1, count):
        wait_for_helper(&helpers[thread])
        if helpers[thread].error != NULL:
            has_errors = True
            if first < 0 or helpers[thread].failed_task < helpers[first].failed_task:
                first = thread
    account_for_job(count)
    if has_errors:
        return raise_first(count, first, has_failed)
    atomic_replace(&job.is_taken, True, False)
    return 0


cdef int run_tasks(Task task, void* context, int64_t num_tasks, int num_threads) except -1 nogil:
    cdef bint has_failed = True
    cdef int64_t number
    cdef int thread
    if num_threads == 1 or not atomic_replace(&job.is_taken, False, True):
        for number in range(num_tasks):
            task(context, number, 0)
        return 0
    job.task, job.context, job.num_tasks, job.next_task = task, context, num_tasks, 1
    job.began = wall_time()
    try:
        for thread in range(1, num_threads):
            if atomic_load(&helpers[thread].state) == ABSENT:
                start_helper(thread)
            call(&helpers[thread])
        take_tasks(0)
        has_failed = False
    finally:
        end_job(num_threads, has_failed)
    return 0
