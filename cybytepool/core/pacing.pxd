# A long loop reports its work to a Pacer, which lets Ctrl-C and other threads through.

from libc.stdint cimport int64_t


cdef enum:
    PACE_WORK = 262144  # native items or bytes: enough to hide the cost of reading the clock
    OBJECT_WORK = 4096  # what an item from a Python iterator counts for, which may be slow

cdef struct Pacer:
    int64_t work      # since the clock was last read
    double last_look  # 0 until it is first read

cdef int pacer_look(Pacer* pacer) except -1 nogil
cdef int pacer_yield(Pacer* pacer) except -1


cdef inline Pacer new_pacer() noexcept nogil:
    return Pacer(0, 0)


cdef inline int pace(Pacer* pacer, int64_t work) except -1 nogil:
    pacer.work += work
    if pacer.work >= PACE_WORK:
        pacer_look(pacer)
    return 0


cdef inline int pace_with_gil(Pacer* pacer, int64_t work) except -1:
    """For a loop that holds the GIL, and must share it."""
    pacer.work += work
    if pacer.work >= PACE_WORK:
        pacer_yield(pacer)
    return 0
