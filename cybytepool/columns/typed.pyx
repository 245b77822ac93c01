"""Keys and values of a declared type: one at a time, or as a column."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from libc.float cimport FLT_MAX
from libc.stdint cimport INT64_MIN, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from cybytepool.columns.chunk cimport BINARY, TEXT, as_string
from cybytepool.columns.column cimport read_columns
from cybytepool.columns.ints cimport IntColumn
from cybytepool.columns.strings cimport StringColumn, new_string_column
from cybytepool.core.rows cimport FLOAT, SIGNED, STRING, TIME, UNSIGNED

import numpy as np

from cybytepool.columns import dtypes
from cybytepool.columns.containers import check_is_column, is_repeatable, items_in, unwrap

cdef object integer = np.integer


cdef bint take_float(object item, int itemsize, Cell* cell) except -1:
    """The usual cases, without NumPy."""
    if not (isinstance(item, float) or (type(item) is int and abs(item) <= 1 << 24)):
        return False
    cdef double real = item
    cdef float narrow
    cdef uint32_t bits
    if itemsize == 8:
        memcpy(&cell.size, &real, 8)
        return True
    if itemsize != 4 or not -FLT_MAX <= real <= FLT_MAX:
        return False
    narrow = <float>real
    memcpy(&bits, &narrow, 4)
    cell.size = bits
    return True


@cython.final
cdef class Type:
    cdef object to_cell(self, object item, Cell* cell, long long index=-1):
        """Convert one item, and return the object that keeps `cell` valid."""
        cdef int overflow
        if self.field.kind == STRING:
            try:
                return as_string(item, TEXT if self.dtype is str else BINARY, cell)
            except TypeError as error:
                raise TypeError(f"{self.name}: {error}") from None
            except UnicodeEncodeError as error:
                error.reason = f"{error.reason}, in {self.name}"
                raise
        if self.field.kind <= SIGNED and (isinstance(item, int) or isinstance(item, integer)):
            if type(item) is not int and not isinstance(item, np.timedelta64):
                item = PyNumber_Index(item)
            if isinstance(item, int):
                cell.size = PyLong_AsLongLongAndOverflow(item, &overflow)
                if not overflow and (
                    self.least <= cell.size if cell.size < 0 else <uint64_t>cell.size <= self.most
                ):
                    return item
                if not self.least <= item <= self.most:
                    subject = self.name if index < 0 else f"{self.plural}[{index}]"
                    limits = f"{self.dtype} holds {self.least} to {self.most}"
                    raise OverflowError(f"{subject} is {item}; {limits}")
                cell.size = <uint64_t>item
                return item
        if self.field.kind == FLOAT and take_float(item, self.field.itemsize, cell):
            return item
        subject = self.name if index < 0 else f"{self.plural}[{index}]"
        cell.size = <uint64_t>dtypes.bits_of(item, self.dtype, subject)
        return item

    cdef object find_cell(self, object item, Cell* cell):
        """The same for a key that is only sought. Return None if no such key can be there."""
        if type(item) is not int and type(item) is not str:
            item = unwrap(item)
            if isinstance(item, (float, np.floating)) and item.is_integer():  # as in a dict
                item = int(item)
        try:
            return self.to_cell(item, cell)
        except (TypeError, OverflowError, ValueError):
            return None

    cdef Column new_column(self):
        if self.field.kind == STRING:
            return new_string_column(self.plural, TEXT if self.dtype is str else BINARY)
        cdef NumberColumn column = NumberColumn.__new__(NumberColumn)
        column.type = self
        column.name = self.plural
        return column


cdef Type new_type(object given, str name, str plural):
    cdef Type made = Type.__new__(Type)
    made.name, made.plural = name, plural
    if given is str or given is bytes or (isinstance(given, str) and given in ("str", "bytes")):
        made.dtype = str if given in (str, "str") else bytes
        made.field = Field(STRING, 8, made.dtype is str, 0)
        return made
    made.dtype = dtypes.number_type(given)
    kind = made.dtype.kind
    made.field = Field(
        SIGNED if kind == "i" else FLOAT if kind == "f" else TIME if kind in "mM" else UNSIGNED,
        made.dtype.itemsize, False, INT64_MIN if kind == "M" else 0,
    )
    if kind in "iu":
        made.least, made.most = np.iinfo(made.dtype).min, np.iinfo(made.dtype).max
    made.most += kind == "b"
    return made


@cython.final
@cython.internal
cdef class NumberColumn(IntColumn):
    cdef Type type
    cdef bint is_sought  # so integers need not fit

    cdef uint64_t convert(self, object item, int64_t index) except? 1:
        cdef Cell cell
        self.type.to_cell(item, &cell, index)
        return cell.size

    cdef object convert_chunk(self, object array, int64_t first):
        if self.is_sought and array.dtype.kind in "iu":
            return array
        return dtypes.convert(array, self.type.dtype, dtypes.places(self.name, first))

    cdef int finish(self) except -1:
        IntColumn.finish(self)
        self.ints.is_signed = self.type.field.kind == SIGNED
        return 0

    cdef list items_from(self, int64_t start):
        dtype = self.type.dtype
        bits = np.array(IntColumn.items_from(self, start), np.uint64)
        values = bits.astype(f"u{dtype.itemsize}").view(dtype)
        return list(values) if self.type.field.kind == TIME else values.tolist()


cdef int take_column(Column column, object items) except -1:
    if isinstance(column, StringColumn):
        return (<StringColumn>column).take(items)
    return (<IntColumn>column).take(items)


cdef Input input_of(Column column) noexcept:
    if isinstance(column, StringColumn):
        return Input(NULL, &(<StringColumn>column).records)
    return Input(&(<IntColumn>column).ints, NULL)


cdef tuple read_sought(Type type, object keys, Input* input):
    """Read keys to look up. Return their column, and the places of any that cannot be there."""
    cdef Column column = type.new_column()
    cdef Cell cell
    if isinstance(column, NumberColumn):
        (<NumberColumn>column).is_sought = True
    elif isinstance(keys, (bytes, bytearray, memoryview)):
        raise TypeError("keys must be a column, not one key")
    check_is_column(keys, "keys", ordered=True)
    if getattr(keys, "ndim", 1) != 1:
        raise ValueError(f"keys must have one dimension, not {keys.ndim}")
    if not is_repeatable(keys):
        keys = items_in(keys)
    try:
        take_column(column, keys)
        read_columns((column,))
        input[0] = input_of(column)
        return column, []
    except (TypeError, OverflowError, ValueError):
        pass
    keys, absent = items_in(keys), []
    for place, key in enumerate(keys):
        key = type.find_cell(key, &cell)
        if key is None:
            key = type.dtype() if type.field.kind == STRING else 0
            absent.append(place)
        keys[place] = key
    column = type.new_column()
    take_column(column, keys)
    read_columns((column,))
    input[0] = input_of(column)
    return column, absent
