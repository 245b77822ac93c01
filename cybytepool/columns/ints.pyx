"""A column of integers: ids, values or offsets."""

from cpython.buffer cimport (
    PyBUF_STRIDES, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer,
)
from cpython.number cimport PyIndex_Check

from cybytepool._args cimport as_index, as_unsigned
from cybytepool.core.ints cimport ANY, OFFSET, noun_of, uint64s
from cybytepool.core.memory cimport allocate, deallocate, with_capacity

import numpy as np

from cybytepool.columns.containers import check_is_column, has_layout, number_chunks, unwrap
from cybytepool.columns.layouts import MissingError

cdef object ndarray = np.ndarray


cdef class IntColumn(Column):
    def __dealloc__(self):
        deallocate(self.chunks)
        deallocate(self.starts)
        deallocate(self.items)

    cdef int take(self, object column) except -1:
        if type(column) is ndarray and column.ndim == 1 and column.dtype.kind != "O":
            return borrow_chunks(self, [column])
        if type(column) is list:
            return self.iterate(column)
        if PyObject_CheckBuffer(column) and not has_layout(column):
            column = np.asarray(memoryview(column))
        check_is_column(column, self.name, ordered=True)
        try:
            chunks = number_chunks(column, self.name)
        except MissingError as error:
            raise TypeError(f"{self.name}[{error.index}] is missing") from None
        return self.iterate(column) if chunks is None else borrow_chunks(self, chunks)

    cdef uint64_t convert(self, object item, int64_t index) except? 1:
        """Item by item: NumPy would turn a list that mixes 1 and 2**63 into floats."""
        if type(item) is not int and not PyIndex_Check(item):
            item = unwrap(item)
        if self.role == ANY:
            return as_index(item, f"{self.name}[{index}]" if type(item) is not int else self.name)
        return as_unsigned(item, self.role, index)

    cdef object convert_chunk(self, object array, int64_t first):
        """A chunk that is not empty, as an array of integers."""
        if array.dtype.kind in "iu":
            return array
        at = np.argmax(array != np.trunc(array)) if array.dtype.kind == "f" else 0
        found = array[at] if array[at] == array[at] else "missing"
        raise TypeError(
            f"{self.name} must be integers, not {array.dtype}: {self.name}[{first + at}] is {found}"
        )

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

    cdef list items_from(self, int64_t start):
        return [self.items[i] for i in range(start, self.size)]


cdef IntColumn new_int_column(Role role):
    cdef IntColumn column = IntColumn.__new__(IntColumn)
    column.role = role
    column.name = noun_of(role) + "s"
    column.extra = role == OFFSET
    return column


cdef int borrow_chunks(IntColumn column, list arrays) except -1:
    cdef int64_t count = 0
    column.owners = []
    column.chunks = <Ints*>allocate(len(arrays), sizeof(Ints))
    column.starts = <int64_t*>allocate(len(arrays), sizeof(int64_t))
    for array in arrays:
        if len(array):
            array = column.convert_chunk(array, column.size)
            column.owners.append(borrow_ints(array, &column.chunks[count]))
            column.starts[count] = column.size
            column.size += column.chunks[count].size
            count += 1
    column.ints = column.chunks[0] if count else uint64s(NULL, 0)
    if count > 1:
        column.ints.data = <const char*>column.chunks
        column.ints.size = column.size
        column.ints.num_chunks = count
        column.ints.starts = column.starts
    return 0


cdef object borrow_ints(object array, Ints* ints):
    """Point `ints` at an array of integers, and return what keeps that valid."""
    cdef Py_buffer buffer
    dtype = array.dtype
    if not (dtype.isnative and array.flags.aligned):
        array = array.astype(dtype.newbyteorder("="))
    array = array[:]  # a view of our own, whose shape nobody can change
    cdef bint is_signed = dtype.kind == "i"
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    ints[0] = Ints(
        <const char*>buffer.buf, buffer.shape[0], buffer.strides[0], <int>buffer.itemsize,
        is_signed, 0, NULL,
    )
    PyBuffer_Release(&buffer)
    return array
