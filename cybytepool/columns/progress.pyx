"""Telling whatever exception stops a batch what was stored, and what was taken and not stored."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from cybytepool.columns.column cimport TURN, Column, read_columns

from cybytepool.columns.unwritten import Unwritten, unwritten_from

# Objects like those that note_progress makes. It frees them first, so it cannot lack the memory.
cdef list reserve = []


@cython.final
cdef class Progress:
    def __cinit__(self):
        if not reserve:
            reserve.append({"written": id(self), "unwritten": []})  # any int that is newly made

    cdef int read(self, tuple columns) except -1:
        cdef Column column
        cdef dict sources = None  # as a set that keeps its order: a table's columns share one
        for column in columns:
            if column.held is not None:
                source = column
            elif column.arrow is not None and column.arrow.source.is_used_up_by_reading:
                source = column.arrow.source
            else:
                continue
            sources = sources or {}
            sources[source] = None
        if sources:
            self.unwritten = unwritten_from(list(sources))
            take_streams(columns)
        return read_columns(columns)

    cdef int finish(self) except -1:
        """A Ctrl-C that came during the call would otherwise be raised just after it."""
        return PyErr_CheckSignals()


cdef int take_streams(tuple columns) except -1:
    """All of them, before a bad value in any can stop the batch: their files may then be closed."""
    cdef Column column
    for column in columns:
        if column.arrow is not None:
            column.arrow.check(column.name)
    for column in columns:
        if column.arrow is not None:
            column.arrow.source.read_all()
    return 0


cdef int note_progress(object error, Progress progress) except -1:
    reserve.clear()
    cdef dict attributes = error.__dict__  # not by assignment, which a frozen one would refuse
    attributes["written"] = written = 0 if progress is None else progress.written
    if progress is None or progress.unwritten is None:
        attributes["unwritten"] = []
        return 0
    attributes["unwritten"] = progress.unwritten
    if isinstance(progress.unwritten, Unwritten):
        progress.unwritten.start = written
        try:
            progress.unwritten.even_out(TURN)
        except MemoryError:
            pass  # it is done again when they are read
    return 0
