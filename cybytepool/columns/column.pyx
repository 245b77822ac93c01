"""The one door for input: any container, as a column of a declared type."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t, uint8_t

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.columns.chunk cimport Chunk
from cybytepool.columns.typed cimport DOUBLE, INT, SINGLE, take_plain
from cybytepool.inputs.cells cimport Item
from cybytepool.inputs.integers cimport Integers, borrow_integers, integers_of
from cybytepool.inputs.packed cimport packed_add, packed_free, packed_reserve, packed_strings
from cybytepool.inputs.strings cimport CHUNKED, Strings, new_strings
from cybytepool.runtime.arrays cimport BOOL, items_of, new_zeros
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport next_index
from cybytepool.structs cimport Ints, int64s

from cybytepool.arrow import kinds
from cybytepool.columns import forms
from cybytepool.columns.containers import pieces_of
from cybytepool.columns.pieces import either
from cybytepool.columns.verdict import Verdict

cnp.PyArray_ImportNumPyAPI()

cdef int64_t FEW = 200  # integers, which the short cut checks sooner than NumPy could
cdef tuple ANY_INTEGERS = (forms.IDS, forms.VINTS)


@cython.no_gc
cdef class Column:
    def __dealloc__(self):
        deallocate(self.items)
        deallocate(self.starts)
        packed_free(&self.packed)

    cdef Column checked(self):
        if self.unfit is not None:
            raise self.verdict.error()
        return self

    cdef int hide_unfit(self, object ids) except -1:
        if self.unfit is not None:
            call_library(ids.__setitem__, (self.unfit, -1))


cdef Column read_column(Type field, object contents, int64_t size, Py_ssize_t place=-1):
    cdef Column column = Column.__new__(Column)
    column.source, column.size = contents, size
    cdef bint is_array = type(contents) is cnp.ndarray
    if type(contents) is list:
        read_objects(column, field, contents, place)
    elif is_array and needs_no_rule(field, contents):
        column.owners = borrow_integers(contents, &column.input.numbers)
        check_size(column, column.input.numbers.size)
    elif is_array and size <= FEW and field.plain == INT and cnp.PyArray_ISINTEGER(contents):
        read_objects(column, field, contents.tolist(), -1)
    else:
        read_pieces(column, field, pieces_of(contents))
        if field.is_nullable and field.letter == b"f" and hasattr(contents, "isna"):
            column.missing = either(column.missing, contents.isna())  # NaN is pandas' null
    if column.missing is not None:
        column.input.missing = <const uint8_t*>items_of(column.missing)
    return column


cdef int check_size(Column column, int64_t size) except -1:
    if size != column.size:
        raise ValueError("another thread changed the batch while it was being read")


cdef bint needs_no_rule(Type field, object array) except -1:
    if array.dtype is field.dtype and field.letter != b"b":
        return field.plain & (INT | DOUBLE | SINGLE) != 0
    return cnp.PyArray_ISINTEGER(array) and field.form.kind in ANY_INTEGERS


# Objects

cdef int read_objects(Column column, Type field, list objects, Py_ssize_t place) except -1:
    cdef uint64_t* bits = NULL
    cdef uint8_t* nulls = NULL
    cdef dict others = None  # those that had no short cut, by row
    cdef int64_t size = column.size
    cdef int64_t i = -1
    cdef Item item
    if field.letter:
        column.items = bits = <uint64_t*>allocate(size, sizeof(uint64_t))
    else:
        packed_reserve(&column.packed, size, 0)
    while next_index(&i, size):
        given = objects[i] if place < 0 else (<tuple?>objects[i])[place]
        if unlikely(not take_plain(field, given, &item.cell)):
            if (_owner := field.short_cut(given, &item, &column.has_bools)) is None:
                others = others or {}
                others[i], item.cell = given, field.blank
            elif item.is_null:
                if not nulls:
                    column.missing = new_zeros(size, BOOL, &nulls)
                nulls[i] = True
        if bits:
            bits[i] = item.cell.bits
        else:
            packed_add(&column.packed, item.cell.string)
    if bits:
        column.input.numbers = integers_of(Ints(bits, size, 8, field.letter == b"i"))
    else:
        column.input.strings = packed_strings(&column.packed)
    if others is not None:
        for i, number in verdict_on(column, field).take_objects(others):
            bits[i] = number
        accept_verdict(column)


cdef object verdict_on(Column column, Type field):
    column.verdict = Verdict(field.form, column.size, field.plural)
    return column.verdict


cdef int accept_verdict(Column column) except -1:
    column.unfit = column.verdict.unfit
    column.missing = either(column.missing, column.verdict.nulls, column.unfit)


# Pieces

cdef int read_pieces(Column column, Type field, list found) except -1:
    check_size(column, sum([piece.size for piece in found]))
    if column.size == 0 or found[0].kind == kinds.OBJECTS:
        return read_objects(column, field, found[0].items if column.size else [], -1)
    column.owners = chunks = verdict_on(column, field).take_pieces(found)
    column.starts = <int64_t*>allocate(len(chunks), sizeof(int64_t))
    column.has_bools = any([piece.kind == kinds.BOOLS for piece in found])
    accept_verdict(column)
    return join_numbers(column, chunks) if field.letter else join_strings(column, chunks)


cdef int join_numbers(Column column, list arrays) except -1:
    cdef int64_t count = len(arrays)
    cdef Integers* chunks = <Integers*>allocate(count, sizeof(Integers))
    cdef Integers whole = Integers(<const char*>chunks, 0, 0, 0, False, count, column.starts)
    cdef int64_t i
    column.items = chunks
    for i in range(count):
        arrays[i] = borrow_integers(arrays[i], &chunks[i])
        column.starts[i] = whole.size
        whole.size += chunks[i].size
        whole.is_signed |= chunks[i].is_signed
    column.input.numbers = chunks[0] if count == 1 else whole


cdef int join_strings(Column column, list owners) except -1:
    cdef int64_t count = len(owners)
    cdef Strings* chunks = <Strings*>allocate(count, sizeof(Strings))
    cdef Strings whole = new_strings(CHUNKED, 0)
    cdef int64_t i
    column.items = chunks
    whole.inner, whole.num_chunks = chunks, count
    whole.ints = integers_of(int64s(column.starts, count))
    for i in range(count):
        chunks[i] = (<Chunk?>owners[i]).strings
        chunks[i].first = column.starts[i] = whole.size
        whole.size += chunks[i].size
        whole.ids = whole.ids if whole.ids else <uint32_t*>chunks[i].ids
    column.input.strings = chunks[0] if count == 1 else whole
