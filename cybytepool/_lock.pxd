cimport cython


@cython.final
cdef class Lock:
    cdef unsigned long owner  # the thread that holds it, or 0
    cdef unsigned long heir   # a thread that has waited long enough to go next, or 0
    cdef unsigned long forks  # how many the process had been through when it was last taken

    cdef int acquire(self) except -1
    cdef void release(self) noexcept
    cdef bint is_mine(self) noexcept
    cdef int wait_turn(self) except -1
