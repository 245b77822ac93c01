# What code that runs under a pool's lock must know of the interpreter.
#
# A finalizer that ran under the lock could not use the pool, and what it wrote would be
# lost. So whatever may start the garbage collector there defers it first.

from libc.stdint cimport int64_t


cdef extern from *:
    # Later versions collect only while they run Python code or look for signals.
    const bint ALLOCATING_COLLECTS "(PY_VERSION_HEX < 0x030C0000)"

cdef struct Thread:
    int64_t num_holds  # locks that it holds
    int64_t num_waits  # and that it waits for
    bint is_deferring
    bint has_ended     # or did not come through a fork

cdef Thread* this_thread() except NULL

# Deferring lasts until it is undone, or the thread's last lock is released. It does nothing
# on a thread that holds no lock or is deferring already, and then returns False.
cdef bint defer_collection() noexcept
cdef void allow_collection(bint was_deferred) noexcept

cdef int collect_if_overdue() except -1

cdef bint is_exiting() noexcept nogil
cdef void stop_if_left_behind() noexcept nogil  # call it before taking the GIL
