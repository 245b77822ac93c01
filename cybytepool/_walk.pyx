"""Iterating over a table, or over the MultiMap that it holds the keys of."""

cimport cython
from libc.stdint cimport uint64_t


@cython.final
@cython.internal
cdef class Walk:
    cdef Tenant table
    cdef uint64_t num_clears
    cdef object ids
    cdef object read
    cdef bint has_ended

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> object:
        if self.has_ended:
            raise StopIteration
        try:
            id = next(self.ids, None)
            if id is not None:
                return self.read(id)
        finally:  # afterwards, as another thread may clear it at any moment
            if self.table._num_clears != self.num_clears:
                raise RuntimeError("clear() was called during iteration") from None
        self.has_ended = True
        raise StopIteration


cdef object walk(Tenant table, object read, bint backwards):
    cdef Walk made = Walk.__new__(Walk)
    made.table, made.read, made.num_clears = table, read, table._num_clears
    made.ids = iter(range(len(table))[:: -1 if backwards else 1])
    return made
