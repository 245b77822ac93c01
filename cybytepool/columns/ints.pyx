"""A column of integers: ids, values or offsets."""

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.number cimport PyIndex_Check

cimport cybytepool._numpy as cnp
from cybytepool._args cimport as_index, as_unsigned
from cybytepool.core.ints cimport ANY, OFFSET, noun_of, uint64s
from cybytepool.core.memory cimport allocate, deallocate, with_capacity

import numpy as np

from cybytepool.columns.containers import has_layout, number_pieces, objects_in, unwrap
from cybytepool.columns.layouts import Unreadable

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
            return borrow_chunks(self, [(container, None)])
        if PyObject_CheckBuffer(container) and not has_layout(container):
            container = np.asarray(memoryview(container))
        pieces = number_pieces(container, self.name)
        if pieces is None:
            return self.iterate(container)
        if any([type(items) is cnp.ndarray and items.dtype.kind == "O" for items, _ in pieces]):
            return self.iterate([item for item in objects_in(pieces)])
        return borrow_chunks(self, pieces)

    cdef uint64_t convert(self, object item, int64_t index) except? 1:
        """Item by item: NumPy would turn a list that mixes 1 and 2**63 into floats."""
        if type(item) is not int and not PyIndex_Check(item):
            item = unwrap(item)
        if self.role == ANY:
            return as_index(item, f"{self.name}[{index}]" if type(item) is not int else self.name)
        return as_unsigned(item, self.role, index)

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
            self.items = <uint64_t*>with_capacity(
                self.items, &self.capacity, self.size + 1, sizeof(uint64_t)
            )
        self.items[self.size] = value
        return 0

    cdef int finish(self) except -1:
        self.ints = uint64s(self.items, self.size)
        self.ints.is_signed = self.role == ANY
        return 0

    cdef object item_at(self, int64_t index):
        return self.items[index]


cdef IntColumn new_int_column(Role role):
    cdef IntColumn column = IntColumn.__new__(IntColumn)
    column.role = role
    column.name = noun_of(role) + "s"
    column.extra = role == OFFSET
    column.is_ordered = True
    return column


cdef int borrow_chunks(IntColumn column, list pieces) except -1:
    cdef int64_t count = 0
    cdef bint is_signed = False
    column.owners = []
    column.chunks = <Ints*>allocate(len(pieces), sizeof(Ints))
    column.starts = <int64_t*>allocate(len(pieces), sizeof(int64_t))
    for array, missing in pieces:
        if array.size:
            array = column.convert_chunk(array, missing)
            column.owners.append(borrow_ints(array, &column.chunks[count]))
            column.starts[count] = column.size
            column.size += column.chunks[count].size
            if missing is None or not missing.all():  # or its type may be any
                is_signed = column.chunks[count].is_signed
            count += 1
    column.ints = column.chunks[0] if count else uint64s(NULL, 0)
    if count > 1:
        column.ints.data = <const char*>column.chunks
        column.ints.size = column.size
        column.ints.is_signed = is_signed
        column.ints.num_chunks = count
        column.ints.starts = column.starts
    return 0


cdef object borrow_ints(object array, Ints* ints):
    """Point `ints` at an array of integers, and return what keeps that valid."""
    if not cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray?>array):
        array = array.astype(array.dtype.newbyteorder("="))
    cdef cnp.ndarray view = array[:]  # of our own, whose shape nobody can change
    ints[0] = Ints(
        cnp.PyArray_BYTES(view), cnp.PyArray_DIM(view, 0), cnp.PyArray_STRIDE(view, 0),
        <int>cnp.PyArray_ITEMSIZE(view), cnp.PyArray_ISSIGNED(view), 0, NULL,
    )
    return view
