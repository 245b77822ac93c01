"""What all columns share: reading iterables item by item, and side by side."""

from libc.stdint cimport INT64_MAX

from cybytepool.core.pacing cimport OBJECT_WORK, new_pacer, pace_with_gil

from collections import deque

import numpy as np

from cybytepool.arrow.columns import Column as ArrowColumn
from cybytepool.columns.containers import check_is_column, contents_of, is_repeatable

cdef object ndarray = np.ndarray
cdef object END = object()


cdef enum:
    LONG_TURN = 4096  # where there are not two iterators to keep in step


cdef class Column:
    """One argument of a batch. All of it is read before any is used, so bad input loses nothing."""

    cdef int take(self, object items) except -1:
        """Whatever reading would use up is left to read_columns."""
        if type(items) is list:
            return self.iterate(items)
        if type(items) is not ndarray:
            check_is_column(items, self.name, ordered=self.is_ordered)
            items = contents_of(items)
            if isinstance(items, ArrowColumn):
                self.arrow = items
                return 0
        return self.take_container(items)

    cdef int iterate(self, object items) except -1:
        if type(items) is not list and not is_repeatable(items):
            self.held = deque()  # which has room for its first items already
        self.unread = iter(items)
        return 0

    cdef int read(self, int64_t limit, Pacer* pacer) except -1:
        cdef int64_t work = OBJECT_WORK >> 4 if self.held is None else OBJECT_WORK
        iterator, end = self.unread, END
        while self.size < limit:
            item = next(iterator, end)
            if item is end:
                self.unread = None
                return self.finish()
            try:
                self.append(item)
            except BaseException:
                if self.held is not None:
                    self.held.append(item)
                raise
            self.size += 1
            pace_with_gil(pacer, work)
        return 0

    cdef int note_missing(self, object missing) except -1:
        """Given a mask for the chunk that comes next, or None."""
        if missing is None:
            return 0
        if self.absent is None:
            raise TypeError(f"{self.name}[{self.size + int(missing.argmax())}] is missing")
        self.absent.append(self.size + np.flatnonzero(missing))
        return 0

    cdef int hide_absent(self, object ids) except -1:
        """Those were looked up as some other key."""
        for places in self.absent:
            ids[places] = -1
        return 0

    cdef int take_container(self, object container) except -1:
        raise NotImplementedError

    cdef int append(self, object item) except -1:
        raise NotImplementedError

    cdef int finish(self) except -1:
        raise NotImplementedError

    cdef object item_at(self, int64_t index):
        raise NotImplementedError

    # What was taken from an iterator, for unwritten.py

    def num_taken(self) -> int:
        return self.size + len(self.held)

    def take_up_to(self, count: int) -> None:
        try:
            while self.unread is not None and self.num_taken() < count:
                self.held.append(next(self.unread))
        except MemoryError:
            raise
        except Exception:  # it has ended, one way or another
            self.unread = None

    def none_is_a_value(self) -> bool:
        return False

    def taken_from(self, int64_t start) -> Iterator[object]:
        cdef int64_t index
        for index in range(start, self.size):
            yield self.item_at(index)
        yield from self.held


cdef int read_columns(tuple columns) except -1:
    """Read iterables side by side, so that an endless one is caught by any that ends."""
    cdef Pacer pacer = new_pacer()
    cdef Column column
    cdef Column shortest = None
    cdef int num_iterators = 0
    for column in columns:
        if column.arrow is not None:
            column.take_container(column.arrow)
        num_iterators += column.held is not None
    cdef int64_t turn = TURN if num_iterators > 1 else LONG_TURN
    cdef int64_t limit = 0
    cdef int64_t enough = INT64_MAX >> 1  # rows: one more than the shortest column has
    cdef bint has_read = True
    while has_read:
        has_read = False
        limit += turn
        for column in columns:
            if column.unread is not None and rows(column) < enough:
                column.read(min(limit, enough + column.extra), &pacer)
                has_read = True
            if column.unread is None and rows(column) < enough - 1:
                shortest, enough = column, rows(column) + 1
    for column in columns:
        if rows(column) != rows(shortest):
            refuse_lengths(columns, column, shortest)
    return 0


cdef inline int64_t rows(Column column) noexcept:
    return column.size - column.extra


cdef int refuse_lengths(tuple columns, Column longer, Column shorter) except -1:
    cdef Column column
    counts = [
        f"{'' if column.unread is None else 'at least '}{column.size} {column.name}"
        for column in columns
        if column is longer or column is shorter
    ]
    hint = "; n records need n + 1 offsets" if longer.extra or shorter.extra else ""
    raise ValueError(f"there are {' and '.join(counts)}{hint}")
