"""Keys and values of a declared type: one at a time, or as a column."""

cimport cython
from libc.stdint cimport INT64_MIN, int64_t, uint64_t

from cybytepool._results cimport borrowed_array
from cybytepool.columns.chunk cimport BINARY, TEXT, as_string
from cybytepool.columns.column cimport read_columns
from cybytepool.columns.ints cimport IntColumn
from cybytepool.columns.strings cimport StringColumn, new_string_column
from cybytepool.core.rows cimport FLOAT, SIGNED, STRING, TIME, UNSIGNED

import numpy as np

from cybytepool.columns import dtypes
from cybytepool.columns.containers import unwrap
from cybytepool.columns.layouts import Unreadable


@cython.final
cdef class Type:
    cdef object to_cell(self, object item, Cell* cell):
        """Convert one item, and return the object that keeps `cell` valid."""
        if self.field.kind == STRING:
            try:
                return as_string(item, TEXT if self.dtype is str else BINARY, cell)
            except TypeError as error:
                raise TypeError(f"{self.name}: {error}") from None
            except UnicodeEncodeError as error:
                error.reason = f"{error.reason}, in {self.name}"
                raise
        cell.size = self.number.bits_of(item, self.name, -1)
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
        column.is_ordered = True
        return column


cdef Type new_type(object given, str name, str plural, bint takes_floats):
    cdef Type made = Type.__new__(Type)
    made.name, made.plural = name, plural
    if given is str or given is bytes or (isinstance(given, str) and given in ("str", "bytes")):
        made.dtype = str if given in (str, "str") else bytes
        made.field = Field(STRING, 8, made.dtype is str, 0)
        return made
    made.number = NumberType(given, takes_floats)
    made.dtype = made.number.dtype
    kind = made.dtype.kind
    made.field = Field(
        SIGNED if kind == "i" else FLOAT if kind == "f" else TIME if kind in "mM" else UNSIGNED,
        made.dtype.itemsize, False, INT64_MIN if kind == "M" else 0,
    )
    return made


@cython.final
@cython.internal
cdef class NumberColumn(IntColumn):
    cdef Type type

    cdef uint64_t convert(self, object item, int64_t index) except? 1:
        cdef Cell cell = Cell(NULL, 0)
        if self.absent is None:
            return self.type.number.bits_of(item, self.name, index)
        if self.type.find_cell(item, &cell) is None:
            self.absent.append(index)
        return cell.size

    cdef object convert_chunk(self, object array, object missing):
        cdef NumberType number = self.type.number
        if isinstance(array, Unreadable):
            if self.absent is None:
                return IntColumn.convert_chunk(self, array, None)
            array, missing = np.zeros(array.size, np.int64), np.ones(array.size, bool)
        if self.absent is not None:
            array, absent = dtypes.as_keys(array, number.dtype)
            self.note_missing(absent)
            self.note_missing(missing)
            return array
        if missing is None and number.kind in b"iu" and array.dtype is number.dtype:
            return array
        subject = dtypes.places(self.name, self.size)
        if missing is not None and self.none_is_a_value():
            return dtypes.with_gaps(array, missing, number.dtype, subject)
        self.note_missing(missing)
        return dtypes.convert(array, number.dtype, subject, number.takes_floats)

    cdef int finish(self) except -1:
        IntColumn.finish(self)
        self.ints.is_signed = self.type.field.kind == SIGNED
        return 0

    def none_is_a_value(self) -> bool:
        return self.type.field.kind in (FLOAT, TIME)

    cdef object item_at(self, int64_t index):
        item = borrowed_array(&self.items[index], 1, self.type.dtype, self)[0]
        return item if self.type.field.kind == TIME else item.item()


cdef Input input_of(Column column) noexcept:
    if isinstance(column, StringColumn):
        return Input(NULL, &(<StringColumn>column).records)
    return Input(&(<IntColumn>column).ints, NULL)


cdef Column read_sought(Type type, object keys):
    """Read keys to look up. Any that could not be stored is noted as absent."""
    cdef Column column = type.new_column()
    column.absent = []
    column.take(keys)
    read_columns((column,))
    return column
