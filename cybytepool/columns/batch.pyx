"""The arguments of a batch, and how far it got with them.

All of each is read before any is used, so bad input loses nothing.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.iterator cimport PyIter_Check
from libc.stdint cimport INT64_MAX

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.columns.column cimport read_column
from cybytepool.columns.typed cimport BYTES, STR
from cybytepool.runtime.pacing cimport next_index

from cybytepool.arrow.columns import ArrowColumn
from cybytepool.columns import unwritten
from cybytepool.columns.containers import is_repeatable, opened

cnp.PyArray_ImportNumPyAPI()

cdef object ENDED = unwritten.ENDED
cdef int64_t FIRST_ROWS = 4096  # are checked early, so that endless bad input does not fill memory


@cython.no_gc
cdef class Argument:
    cdef Column read(self):
        return read_column(self.field, self.contents, self.size)


cdef Argument new_argument(object given, str name, bint is_ordered=True):
    cdef Argument made = Argument.__new__(Argument)
    made.name, made.contents = name, given
    if type(given) is list or (type(given) is cnp.ndarray and cnp.PyArray_NDIM(given) == 1):
        return made
    made.contents = given if isinstance(given, ArrowColumn) else opened(given, name, is_ordered)
    if isinstance(made.contents, ArrowColumn):
        made.is_arrow, made.is_used_up = True, made.contents.is_used_up_by_reading
    elif PyIter_Check(made.contents):
        made.unread, made.contents, made.is_used_up = made.contents, [], not is_repeatable(given)
    return made


cdef Argument argument_for(Type field, object given):
    if not field.letter and isinstance(given, (bytes, bytearray, memoryview)):
        raise TypeError(f"{field.plural} must be a column, not one {type(given).__name__}")
    made = new_argument(given, field.plural, field.plain != STR | BYTES)  # terms may be a set
    made.field = field
    return made


cdef Column read_alone(Type field, object given, Progress progress, int64_t most=INT64_MAX - 1):
    if type(given) is list:
        return read_column(field, given, len(given))
    cdef Argument argument = argument_for(field, given)
    line_up([argument], progress, most)
    return argument.read()


cdef Column read_integers(Type field, object given, int64_t most=INT64_MAX - 1):
    return None if given is None else read_alone(field, given, None, most).checked()


cdef inline int64_t rows_in(Argument argument) noexcept:
    return argument.size - argument.extra


cdef int line_up(list arguments, Progress progress, int64_t most=INT64_MAX - 1) except -1:
    """An iterator is read to one past the shortest column, or `most`, in case it is endless."""
    cdef list iterators = [], used_up = []
    cdef Argument each, shortest = None
    for each in arguments:
        if each.unread is not None:
            iterators.append(each)
        if each.is_used_up:
            used_up.append(each.contents)
    if len(iterators) > 1 and len({id(each.unread) for each in iterators}) < len(iterators):
        raise ValueError("one iterator was given twice: make a list of it first")
    if used_up and progress is not None:
        progress.unwritten = unwritten.unwritten_from(used_up)
    for each in arguments:
        if each.is_arrow:
            each.contents.check(each.name)
    for each in arguments:
        each.size = each.contents.read() if each.is_arrow else len(each.contents)
        most = most if each.unread is not None else min(most, rows_in(each))
    if iterators:
        take_rows(iterators, most + 1, progress is None)
    for each in arguments:
        if shortest is None or rows_in(each) < rows_in(shortest):
            shortest = each
    for each in arguments:
        if rows_in(each) != rows_in(shortest):
            refuse_lengths(arguments, each, shortest)


cdef int take_rows(list iterators, int64_t count, bint is_sought) except -1:
    cdef Argument each
    cdef int64_t row = -1
    try:
        for each in iterators:
            if each.extra:
                take_row([each])
        while next_index(&row, count) and take_row(iterators):
            for each in iterators if row == FIRST_ROWS and not is_sought else ():
                if each.field is not None:
                    read_column(each.field, each.contents, row).checked()
    finally:
        for each in iterators:
            if each.contents and each.contents[-1] is ENDED:
                del each.contents[-1]
            each.size = len(each.contents)


cdef bint take_row(list iterators) except -1:
    """An item of each, whatever fails, so that they stay in step. Room comes first, so that none is
    lost for lack of it. Return whether all had one.
    """
    cdef bint is_whole = True
    cdef Argument each
    failure = None
    for each in iterators:
        (<list>each.contents).append(ENDED)
    for each in iterators:
        try:
            (<list>each.contents)[-1] = next(each.unread)
        except StopIteration:
            each.unread, is_whole = None, False
        except BaseException as error:
            failure = error if failure is None else failure
    if failure is not None:
        raise failure
    return is_whole


cdef int refuse_lengths(list arguments, Argument longer, Argument shorter) except -1:
    cdef Argument each
    counts = [
        f"{'' if each.unread is None else 'at least '}{each.size} {each.name}"
        for each in arguments
        if each is longer or each is shorter
    ]
    hint = "; n records need n + 1 offsets" if longer.extra or shorter.extra else ""
    raise ValueError(f"there are {' and '.join(counts)}{hint}")


# Telling whatever exception stops a batch what was stored, and what was taken and not stored

# Objects like those that note_progress makes. It frees them first, so it cannot lack the memory.
cdef list reserve = []


cdef class Progress:
    def __cinit__(self):
        if not reserve:
            reserve.append({"written": id(self), "unwritten": []})  # any int that is newly made


cdef object run_batch(BatchCall call, object owner, tuple arguments):
    cdef Progress progress = None
    try:
        progress = Progress()
        result = call(owner, arguments, progress)
        PyErr_CheckSignals()  # or a Ctrl-C that came during the call would be raised just after it
    except BaseException as error:
        note_progress(error, progress)
        raise
    return result


cdef int note_progress(object error, Progress progress) except -1:
    reserve.clear()
    cdef dict attributes = error.__dict__  # not by assignment, which a frozen one would refuse
    attributes["written"] = written = 0 if progress is None else progress.written
    rest = None if progress is None else progress.unwritten
    attributes["unwritten"] = [] if rest is None else rest
    if isinstance(rest, unwritten.Unwritten):
        rest.start = written
