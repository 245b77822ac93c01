cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.column cimport Column
from cybytepool.columns.typed cimport Type


@cython.final
cdef class Progress:  # how far a batch got
    cdef int64_t written
    cdef object unwritten  # None if nothing was taken from the caller


@cython.final
cdef class Argument:  # one container of a batch
    cdef str name
    cdef Type field       # or None, for rows
    cdef object contents  # as containers.opened gives them. An iterator's items are put in a list
    cdef object unread    # that iterator, until it ends
    cdef bint is_arrow
    cdef bint is_used_up  # by reading it
    cdef int64_t extra    # how many more items it must have than the batch has rows
    cdef int64_t size     # once it is lined up

    cdef Column read(self)

cdef Argument new_argument(object given, str name, bint is_ordered=*)
cdef Argument argument_for(Type field, object given)
# Take all of each, and check that they are of one length. `progress` is None for a look-up.
cdef int line_up(list arguments, Progress progress, int64_t most=*) except -1
cdef Column read_alone(Type field, object given, Progress progress, int64_t most=*)
cdef Column read_integers(Type field, object given, int64_t most=*)  # checked. None gives None

ctypedef object (*BatchCall)(object owner, tuple arguments, Progress progress)

# Every call that writes a batch goes through this, which gives any exception its two attributes.
cdef object run_batch(BatchCall call, object owner, tuple arguments)
