"""The arguments of a batch, and how far it got with them."""

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyIndex_Check
from libc.stdint cimport INT64_MAX, uint32_t, uint8_t

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.columns.chunk cimport (
    EITHER, TEXT, Chunk, is_bool, new_chunk, pack_if_ascii, pack_item, pack_sought,
)
from cybytepool.inputs.integers cimport (
    ANY, OFFSET, as_unsigned, borrow_integers, integers_of, noun_of,
)
from cybytepool.inputs.packed cimport packed_free, packed_reserve, packed_strings
from cybytepool.inputs.strings cimport CHUNKED, find_bad_text, new_strings
from cybytepool.runtime.arguments cimport as_index, refuse_type
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.memory cimport allocate, deallocate, grow_array
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.structs cimport Ints, int64s, uint64s

import itertools
from collections import deque

import numpy as np

from cybytepool.arrow.columns import ArrowColumn
from cybytepool.columns.containers import (
    check_is_column, contents_of, has_layout, is_repeatable, number_pieces, objects_in,
    string_pieces, unwrap,
)
from cybytepool.columns.layouts import Unreadable
from cybytepool.columns.unwritten import Unwritten, unwritten_from


cdef object END = object()


cdef enum:
    TURN = 4         # items read from one iterator before another has its turn
    LONG_TURN = 256  # where there are not two iterators to keep in step


cdef class Column:
    """One argument of a batch. All of it is read before any is used, so bad input loses nothing."""

    cdef int take(self, object items) except -1:
        """Whatever reading would use up is left to read_columns."""
        if type(items) is list:
            return self.iterate(items)
        if type(items) is not cnp.ndarray:
            check_is_column(items, self.name, ordered=self.is_ordered)
            items = self.source = contents_of(items)
            if isinstance(items, ArrowColumn):
                self.arrow = items
                return 0
        return self.take_container(items)

    cdef int iterate(self, object items) except -1:
        if type(items) is not list and not is_repeatable(items):
            self.held = deque()  # which has room for its first items already
            self.kept = [] if self.keeps_items else None
        self.unread = iter(items)

    cdef int read(self, int64_t limit) except -1:
        iterator, end = self.unread, END
        while self.size < limit:
            item = next(iterator, end)
            if item is end:
                self.unread = None
                return self.finish()
            try:
                self.append(item)
                if self.kept is not None:
                    self.kept.append(item)
            except BaseException:
                if self.held is not None:
                    self.held.append(item)
                raise
            self.size += 1
        return 0

    cdef int note_missing(self, object missing) except -1:
        """Given a mask for the chunk that comes next, or None."""
        if missing is None:
            return 0
        if self.gaps is None:
            raise TypeError(f"{self.name}[{self.size + int(missing.argmax())}] is missing")
        self.gaps.append((self.size, missing))
        return 0

    cdef int hide_absent(self, object ids) except -1:
        """Those were looked up as some other key."""
        if self.missing is not None:
            call_library(ids.__setitem__, (self.missing, -1))

    cdef int seal(self) except -1:
        if not self.gaps:
            return 0
        self.missing = np.zeros(self.size, bool)
        self.missing[[gap for gap in self.gaps if type(gap) is int]] = True
        for start, mask in [gap for gap in self.gaps if type(gap) is tuple]:
            self.missing[start : start + len(mask)] |= mask
        self.input.missing = <const uint8_t*>items_of(self.missing)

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
        return itertools.chain(map(self._item_at, range(start, self.size)), self.held)

    def _item_at(self, int64_t index) -> object:
        return self.item_at(index) if self.kept is None else self.kept[index]


cdef int read_columns(tuple columns) except -1:
    """Read iterables side by side, so that an endless one is caught by any that ends."""
    cdef Column column
    cdef Column shortest = None
    cdef int num_iterators = 0
    for column in columns:
        if column.arrow is not None:
            column.take_container(column.arrow)
        num_iterators += column.held is not None
    cdef Steps turn = in_steps(0, INT64_MAX, TURN if num_iterators > 1 else LONG_TURN)
    cdef int64_t enough = INT64_MAX >> 1  # rows: one more than the shortest column has
    cdef bint has_more = True
    while has_more and next_step(&turn):
        has_more = False
        for column in columns:
            if column.unread is not None and rows(column) < enough:
                column.read(min(turn.start + turn.count, enough + column.extra))
                has_more |= column.unread is not None
            if column.unread is None and rows(column) < enough - 1:
                shortest, enough = column, rows(column) + 1
    for column in columns:
        if rows(column) != rows(shortest):
            refuse_lengths(columns, column, shortest)
        column.seal()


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


# Integers: ids, values or offsets

cnp.PyArray_ImportNumPyAPI()


cdef class IntColumn(Column):
    def __dealloc__(self):
        deallocate(self.chunks)
        deallocate(self.starts)
        deallocate(self.items)

    cdef int take_container(self, object container) except -1:
        if type(container) is cnp.ndarray and cnp.PyArray_NDIM(container) == 1:
            if cnp.PyArray_ISOBJECT(container):
                return self.iterate(container)
            return borrow_number_chunks(self, [(container, None)])
        if PyObject_CheckBuffer(container) and not has_layout(container):
            container = np.asarray(memoryview(container))
        pieces = self.pieces_of(container)
        if pieces is None:
            return self.iterate(container)
        if any([type(items) is cnp.ndarray and items.dtype.kind == "O" for items, _ in pieces]):
            return self.iterate([item for item in objects_in(pieces)])
        return borrow_number_chunks(self, pieces)

    cdef list pieces_of(self, object container):
        return number_pieces(container, self.name)

    cdef uint64_t convert(self, object item, int64_t index) except? 1:
        """Item by item: NumPy would turn a list that mixes 1 and 2**63 into floats."""
        if type(item) is not int and not PyIndex_Check(item):
            item = unwrap(item)
        if self.role != ANY:
            return as_unsigned(item, self.role, index)
        if type(item) is bool:  # of a mask, which would pick the ids 0 and 1
            refuse_type(item, f"{self.name}[{index}]")
        cdef int overflow = True
        cdef int64_t small
        small = PyLong_AsLongLongAndOverflow(item, &overflow) if type(item) is int else 0
        return as_index(item, f"{self.name}[{index}]") if overflow else small

    cdef object convert_chunk(self, object array, object missing):
        """The next chunk, which is not empty, as an array of integers."""
        self.note_missing(missing)
        if isinstance(array, Unreadable):
            raise TypeError(f"{self.name} must be numbers, not {array.holds}")
        if cnp.PyArray_ISINTEGER(array):
            return array
        at = np.argmax(array != np.trunc(array)) if array.dtype.kind == "f" else 0
        found = array[at] if array[at] == array[at] else "missing"
        subject = f"{self.name}[{self.size + at}]"
        raise TypeError(f"{self.name} must be integers, not {array.dtype}: {subject} is {found}")

    cdef int append(self, object item) except -1:
        cdef uint64_t value = self.convert(item, self.size)
        if self.size == self.capacity:
            grow_array(&self.items, &self.capacity, self.size + 1, sizeof(uint64_t))
        self.items[self.size] = value

    cdef int finish(self) except -1:
        self.input.numbers = integers_of(Ints(self.items, self.size, 8, self.is_signed))

    cdef object item_at(self, int64_t index):
        return self.items[index]


cdef IntColumn new_int_column(Role role):
    cdef IntColumn column = IntColumn.__new__(IntColumn)
    column.role = role
    column.name = noun_of(role) + "s"
    column.extra = role == OFFSET
    column.is_signed = role == ANY
    column.is_ordered = True
    return column


cdef Column read_integers(object given, Role role, str name, int64_t expected=INT64_MAX - 1):
    if given is None:
        return None
    cdef Column column = new_int_column(role)
    cdef Steps step = in_steps(0, expected + 1, 256)
    column.name = name
    column.take(given)
    if column.arrow is not None:
        column.take_container(column.arrow)
    while column.unread is not None and next_step(&step):
        column.read(step.start + step.count)
    if column.unread is not None:  # there are too many, which the callee will say
        column.finish()
    return column


cdef int borrow_number_chunks(IntColumn column, list pieces) except -1:
    cdef int64_t count = 0
    cdef bint is_signed = False
    column.owners = []
    column.chunks = <Integers*>allocate(len(pieces), sizeof(Integers))
    column.starts = <int64_t*>allocate(len(pieces), sizeof(int64_t))
    for array, missing in pieces:
        if array.size:
            array = column.convert_chunk(array, missing)
            column.owners.append(borrow_integers(array, &column.chunks[count]))
            column.starts[count] = column.size
            column.size += column.chunks[count].size
            if missing is None or not missing.all():  # or its type may be any
                is_signed = column.chunks[count].is_signed
            count += 1
    cdef Integers* whole = &column.input.numbers
    whole[0] = column.chunks[0] if count else integers_of(uint64s(NULL, 0))
    if count > 1:
        whole[0] = Integers(
            <const char*>column.chunks, column.size, 0, 0, is_signed, count, column.starts
        )


# Strings: terms, tokens, keys or values

cdef class StringColumn(Column):
    def __dealloc__(self):
        deallocate(self.chunks)
        deallocate(self.starts)
        packed_free(&self.packed)

    cdef int take_container(self, object container) except -1:
        if isinstance(container, (bytes, bytearray, memoryview)):
            raise TypeError(f"{self.name} must be a column, not one {type(container).__name__}")
        pieces = string_pieces(container, self.name)
        return self.iterate(container) if pieces is None else self.take_pieces(pieces)

    cdef int take_pieces(self, list pieces) except -1:
        return borrow_string_chunks(self, pieces) if pieces else self.iterate([])

    cdef int iterate(self, object items) except -1:
        packed_reserve(&self.packed, len(items) if type(items) is list else 0, 0)
        Column.iterate(self, items)
        if self.held is not None:
            self.are_str = bytearray()

    cdef int append(self, object item) except -1:
        if self.held is not None:
            item = item if isinstance(item, (str, bytes)) else unwrap(item)
            self.are_str.append(isinstance(item, str))
        if pack_if_ascii(&self.packed, item, self.accepts):
            return 0
        if self.is_sought:
            if not pack_sought(&self.packed, item, self.accepts):
                self.gaps.append(self.size)
                self.has_bools |= is_bool(item)
            return 0
        try:
            return pack_item(&self.packed, item, self.accepts, self.size)
        except TypeError as error:
            raise TypeError(f"in {self.name}, {error}") from None
        except UnicodeEncodeError as error:
            error.reason = f"{error.reason} of {self.name}"
            raise

    cdef int finish(self) except -1:
        self.input.strings = packed_strings(&self.packed)

    cdef object item_at(self, int64_t index):
        item = self.packed.data[self.packed.offsets[index] : self.packed.offsets[index + 1]]
        return item.decode() if self.are_str[index] else item


cdef Column new_string_column(str name, Accepts accepts):
    cdef StringColumn column = StringColumn.__new__(StringColumn)
    column.name = name
    column.accepts = accepts
    column.is_ordered = accepts != EITHER
    return column


cdef int check_text(Column column, Chunk chunk, object missing) except -1:
    """It will be given back as text, and others trust that to be UTF-8. A null may hold any."""
    cdef int64_t bad = find_bad_text(&chunk.strings, 0)
    while bad >= 0 and missing is not None and missing[bad]:
        bad = find_bad_text(&chunk.strings, bad + 1)
    if bad >= 0:
        raise ValueError(f"{column.name} is not valid UTF-8 at index {column.size + bad}")


cdef int borrow_string_chunks(StringColumn column, list pieces) except -1:
    cdef int64_t count = len(pieces)
    cdef uint32_t* ids = NULL
    cdef Chunk chunk
    cdef int64_t i
    column.owners, dictionaries = [], {}
    column.chunks = <Strings*>allocate(count, sizeof(Strings))
    column.starts = <int64_t*>allocate(count, sizeof(int64_t))
    for i, (layout, missing) in enumerate(pieces):
        if missing is not None and column.gaps is None:
            raise TypeError(f"in {column.name}, index {column.size + missing.argmax()} is missing")
        try:
            chunk = new_chunk(layout, column.accepts, dictionaries, column.is_sought)
        except TypeError as error:
            first = column.size + (0 if missing is None else missing.argmin())
            place = "" if isinstance(layout, np.ndarray) else f": see index {first}"
            raise TypeError(f"in {column.name}, {error}{place}") from None
        if column.accepts == TEXT and not column.is_sought:
            check_text(column, chunk, missing)
        column.note_missing(missing)
        column.note_missing(chunk.absent)
        column.has_bools |= chunk.has_bools
        column.owners.append(chunk)
        column.chunks[i] = chunk.strings
        column.chunks[i].first = column.starts[i] = column.size
        column.size += chunk.strings.size
        ids = ids if ids else chunk.strings.ids
    cdef Strings* whole = &column.input.strings
    whole[0] = column.chunks[0]
    if count > 1:
        whole[0] = new_strings(CHUNKED, column.size)
        whole.inner = column.chunks
        whole.num_chunks = count
        whole.ints = integers_of(int64s(column.starts, count))
        whole.ids = ids


# Telling whatever exception stops a batch what was stored, and what was taken and not stored

# Objects like those that note_progress makes. It frees them first, so it cannot lack the memory.
cdef list reserve = []


cdef class Progress:
    def __cinit__(self):
        if not reserve:
            reserve.append({"written": id(self), "unwritten": []})  # any int that is newly made

    cdef int read(self, tuple columns, tuple arguments) except -1:
        cdef Column column
        cdef Py_ssize_t i
        for i in range(len(columns)):
            (<Column>columns[i]).take(arguments[i])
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
            iterators = [id(column.unread) for column in columns if column.held is not None]
            if len(set(iterators)) < len(iterators):
                raise ValueError("one iterator was given twice: make a list of it first")
            self.unwritten = unwritten_from(list(sources))
            take_streams(columns)
        return read_columns(columns)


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


cdef int take_streams(tuple columns) except -1:
    """All of them, before a bad value in any can stop the batch: their files may then be closed."""
    cdef Column column
    for column in columns:
        if column.arrow is not None:
            column.arrow.check(column.name)
    for column in columns:
        if column.arrow is not None:
            column.arrow.source.read_all()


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
