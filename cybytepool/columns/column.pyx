"""What all columns share: reading iterables item by item, and saying how far a batch got."""

from libc.stdint cimport INT64_MAX

from cybytepool.core.pacing cimport OBJECT_WORK, Pacer, new_pacer, pace_with_gil

import contextlib
import itertools

from cybytepool.columns.containers import is_repeatable


cdef enum:
    STEP = 4096  # items read from one iterable before the next has its turn


cdef class Column:
    """One argument of a batch. All of it is read before any is used, so bad input loses nothing."""

    cdef int iterate(self, object items) except -1:
        """Take the items from an iterable, when read_columns is called."""
        self.unread = iter(items)
        self.was_iterator = type(items) is not list and not is_repeatable(items)
        return 0

    cdef int read(self, int64_t limit) except -1:
        cdef Pacer pacer = new_pacer()
        cdef int64_t work = OBJECT_WORK if self.was_iterator else OBJECT_WORK >> 4
        for item in self.unread:
            try:
                self.append(item)
            except BaseException:
                self.refused = [item]
                raise
            self.size += 1
            if self.size >= limit:
                return 0
            pace_with_gil(&pacer, work)
        self.unread = None
        return self.finish()

    cdef int append(self, object item) except -1:
        raise NotImplementedError

    cdef int finish(self) except -1:
        raise NotImplementedError

    cdef list items_from(self, int64_t start):
        raise NotImplementedError


cdef int read_columns(tuple columns) except -1:
    """Read iterables side by side, so that an endless one is caught by any that ends."""
    cdef Pacer pacer = new_pacer()
    cdef Column column
    cdef Column shortest = None
    cdef int64_t limit = INT64_MAX if len(columns) == 1 else 0
    while True:
        for column in columns:
            if column.unread is None and (shortest is None or rows(column) < rows(shortest)):
                shortest = column
        if shortest is not None:
            break
        limit += STEP if limit < INT64_MAX else 0
        pace_with_gil(&pacer, STEP * OBJECT_WORK)
        for column in columns:
            column.read(limit)
    for column in columns:
        if column.unread is not None and rows(column) <= rows(shortest):
            column.read(rows(shortest) + column.extra + 1)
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


cdef int note_progress(object error, int64_t written, tuple columns) except -1:
    """Set `written` and `unwritten` on whatever exception stopped a batch, even a frozen one."""
    cdef Column column
    taken = [
        column.items_from(written) + (column.refused or [])
        for column in columns
        if column.was_iterator
    ]
    sources = [column.unread for column in columns if column.was_iterator]
    for items, source in zip(taken, sources):  # bring them all to the same row
        with contextlib.suppress(Exception):
            items += itertools.islice(source or (), max(map(len, taken)) - len(items))
    unwritten = taken[0] if len(taken) == 1 else list(itertools.zip_longest(*taken))
    vars(error).update(written=written, unwritten=unwritten)
    return 0
