"""Keys and values of a declared type: one at a time, or as a column."""

cimport cython
from libc.stdint cimport INT64_MAX, uint64_t

from cybytepool.columns.chunk cimport BINARY, TEXT, as_string, is_bool, pack_if_ascii
from cybytepool.columns.column cimport IntColumn, StringColumn, new_string_column, read_columns
from cybytepool.columns.numbers cimport subject_of
from cybytepool.inputs.integers cimport LOAD_STEP
from cybytepool.inputs.packed cimport packed_append
from cybytepool.inputs.strings cimport load_strings
from cybytepool.runtime.arrays cimport borrowed_array
from cybytepool.runtime.machine cimport copy_short
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache

import numpy as np

from cybytepool.arrow.arrays import NULLABLE
from cybytepool.columns import dtypes, forms
from cybytepool.columns.containers import objects_in, unwrap
from cybytepool.columns.layouts import Unreadable
from cybytepool.runtime.arguments import is_missing, shown

cdef frozenset NEVER_MISSING = frozenset([bool, date, datetime, time, timedelta])
cdef frozenset SCALAR_CLASSES = frozenset([bool, bytes, float, int, str, *np.sctypeDict.values()])
cdef tuple FLOATS = (float, np.floating)
cdef tuple TIMES = (np.datetime64, np.timedelta64, datetime)  # pandas' NaT is of the last


@cython.no_gc
cdef class Type:
    def __cinit__(self, given: object, name: str, plural: str, is_key: bool, takes_floats: bool):
        self.name, self.plural, self.is_key = name, plural, is_key
        self.form = form = forms.form_of(given, name)
        self.dtype, self.width = form.dtype, form.width
        if self.dtype is not str and self.dtype is not bytes:
            self.number = NumberType(self.dtype, takes_floats)
        if type(form).adapt is not forms.Form.adapt:
            self.adapt = form.adapt
        if isinstance(form, forms.Decimals):
            self.to_decimal = form.maker()
        if form.bounds is not None:
            self.is_bounded, (self.least, self.most) = True, form.bounds
        if form.declared is not None:
            self.is_nullable = form.declared.flags & NULLABLE and not is_key
        is_time = self.number is not None and self.number.kind in b"mM"
        self.is_strict = form.declared is not None or (is_key and is_time)
        if self.adapt is None and self.width < 0 and not self.is_bounded:
            self.plain = plain_of(self.dtype)
        if self.plain == INT:
            self.least, self.most = self.number.least, min(self.number.most, <uint64_t>INT64_MAX)

    cdef object to_cell(self, object item, Cell* cell):
        if take_plain(self, item, cell):
            return item
        if self.number is not None and not self.is_strict:
            cell.bits = self.number.bits_of(item, self.name, -1)
            return True
        return convert(self, item, cell, -1, self.adapt)

    cdef object find_cell(self, object item, Cell* cell):
        if take_plain(self, item, cell):
            return item
        adapt = self.adapt
        if type(item) is not int and type(item) is not str:
            item = unwrap(item)
            if isinstance(item, FLOATS) and item.is_integer():  # as in a dict
                item = int(item)
            if isinstance(self.form, forms.Zoned):  # its keys come out in UTC, with no zone
                adapt = None
        try:
            return convert(self, item, cell, -1, adapt)
        except (TypeError, OverflowError, ValueError):
            return None

    cdef Column new_column(self, bint is_sought=False):
        cdef Column column
        if self.number is not None:
            column = NumberColumn.__new__(NumberColumn)
            (<NumberColumn>column).type = self
            (<NumberColumn>column).is_signed = self.number.kind == b"i"
        elif self.is_strict:
            column = StrictStrings.__new__(StrictStrings)
            (<StrictStrings>column).type = self
            (<StrictStrings>column).accepts = TEXT if self.dtype is str else BINARY
        else:
            column = new_string_column(self.plural, TEXT if self.dtype is str else BINARY)
        column.name, column.is_sought = self.plural, is_sought
        column.is_ordered, column.keeps_items = True, self.is_strict
        column.gaps = [] if is_sought or self.is_nullable else None
        return column

    cdef Column read_sought(self, object keys):
        cdef Column column = self.new_column(True)
        column.take(keys)
        read_columns((column,))
        return column


cdef object shared_type = lru_cache(1024)(Type)  # each field of a map takes an entry


cdef Type make_type(object given, str name, str plural, bint is_key, bint takes_floats=True):
    """A name or a scalar's class is remembered. Any other type may be unhashable, or change."""
    is_known = type(given) is str or (type(given) is type and given in SCALAR_CLASSES)
    return (shared_type if is_known else Type)(given, name, plural, is_key, takes_floats)


cdef Plain plain_of(object dtype) except *:
    if dtype is str or dtype is bytes:
        return STR if dtype is str else BYTES
    if dtype.kind == "f" and dtype.itemsize > 2:
        return DOUBLE if dtype.itemsize == 8 else SINGLE
    return INT if dtype.kind in "biu" else NOTHING


# One item

cdef bint is_gap(Type field, object item) except -1:
    """NaN is one too, as pandas has it, except among floats."""
    if item is None:
        return True
    cdef bint is_float = field.number is not None and field.number.kind == b"f"
    if isinstance(item, FLOATS):
        return not is_float and item != item
    if isinstance(item, Decimal):
        return not is_float and item.is_nan()
    return item != item if isinstance(item, TIMES) else is_missing(item)


cdef object convert(Type field, object item, Cell* cell, int64_t index, object adapt):
    cdef str name = field.name if index < 0 else field.plural
    if field.is_strict and type(item) is not int and type(item) is not str:
        if type(item) not in NEVER_MISSING and type(item) is not bytes:
            item = item if item is None or type(item) in (float, Decimal) else unwrap(item)
            if is_gap(field, item):
                if not field.is_nullable:
                    raise TypeError(f"{subject_of(name, index)} is missing")
                cell.string = Span(NULL, 0)
                return None
    given = item
    if adapt is not None:
        try:
            item = adapt(item)
        except (TypeError, OverflowError) as error:
            found = shown(item, quoted=True)
            raise type(error)(f"{subject_of(name, index)} is {found}: {error}") from None
    if field.number is not None:
        cell.bits = field.number.bits_of(item, name, index)
        if field.is_bounded and not field.least <= <int64_t>cell.bits <= field.most:
            raise field.form.out_of_bounds(subject_of(name, index), given)
        return True
    try:
        item = as_string(item, TEXT if field.dtype is str else BINARY, &cell.string)
    except TypeError as error:
        raise TypeError(f"{subject_of(name, index)}: {error}") from None
    except UnicodeEncodeError as error:
        error.reason = f"{error.reason}, in {subject_of(name, index)}"
        raise
    if field.width >= 0 and cell.string.size != field.width:
        refuse_size(field, subject_of(name, index), cell.string.size)
    return item


cdef int refuse_size(Type field, str subject, int64_t size) except -1:
    raise ValueError(f"{subject} has {size} bytes; its type holds exactly {field.width}")


# Columns

cdef inline object read_item(Type field, Column column, object item, int64_t index, Cell* cell):
    """Return what keeps `cell` valid. That of a gap is all zeros."""
    if column.is_sought:
        owner = field.find_cell(item, cell)
        column.has_bools |= type(item) is not int and is_bool(item)
    else:
        owner = convert(field, item, cell, index, field.adapt)
    if owner is None:
        cell.string = Span(NULL, 0)
        column.gaps.append(index)
    return owner


@cython.final
@cython.internal
cdef class NumberColumn(IntColumn):
    cdef Type type
    cdef object fault  # of its container: see Form.fault_of

    cdef int take_container(self, object container) except -1:
        if self.type.is_strict:
            self.fault = self.type.form.fault_of(container)
        return IntColumn.take_container(self, container)

    cdef list pieces_of(self, object container):
        return self.type.form.pieces(container, self.name)

    cdef uint64_t convert(self, object item, int64_t index) except? 1:
        cdef Cell cell
        if not self.is_sought and not self.type.is_strict:
            return self.type.number.bits_of(item, self.name, index)
        read_item(self.type, self, item, index, &cell)
        return cell.bits

    cdef object convert_chunk(self, object array, object missing):
        cdef NumberType number = self.type.number
        if isinstance(array, Unreadable):
            if not self.is_sought:
                subject = f"{self.name}[{self.size + (0 if missing is None else missing.argmin())}]"
                raise TypeError(f"{self.name} must be numbers, not {array.holds}: see {subject}")
            array, missing = np.zeros(array.size, np.int64), np.ones(array.size, bool)
        if self.is_sought:
            return sought_bits(self, array, missing)
        if missing is None and number.kind in b"iu" and array.dtype is number.dtype:
            return array
        subject = dtypes.places(self.name, self.size)
        if self.type.is_strict:
            return strict_bits(self, array, missing, subject)
        if missing is not None and self.none_is_a_value():
            return dtypes.with_gaps(array, missing, number.dtype, subject)
        self.note_missing(missing)
        return dtypes.convert(array, number.dtype, subject, number.takes_floats)

    def none_is_a_value(self) -> bool:
        return self.type.is_nullable if self.type.is_strict else self.type.number.kind in b"fmM"

    cdef object item_at(self, int64_t index):
        item = borrowed_array(&self.items[index], 1, self.type.dtype, self)[0]
        return item if self.type.number.kind in b"mM" else item.item()


cdef object strict_bits(NumberColumn column, object array, object missing, object subject):
    """In Arrow, NaN and the count that NumPy takes for NaT are values like any other."""
    cdef Type field = column.type
    if array.dtype.kind in "mM":
        has_marks = column.arrow is None or field.is_key or array.dtype != field.dtype
    else:
        has_marks = column.arrow is None and array.dtype.kind == "f" and field.dtype.kind != "f"
    missing = dtypes.with_nans(array, missing) if has_marks else missing
    column.note_missing(missing)
    if column.fault is not None and (missing is None or not missing.all()):
        at = 0 if missing is None else missing.argmin()
        raise TypeError(f"{subject(at)} is {array[at]}: {column.fault}")
    return field.form.convert(array, missing, subject)


cdef object sought_bits(NumberColumn column, object array, object missing):
    if column.type.number.kind not in b"mM":
        column.has_bools |= array.dtype.kind == "b"
        array, absent = dtypes.as_keys(array, column.type.dtype)
        column.note_missing(absent)
        column.note_missing(missing)
        return array
    missing = dtypes.with_nans(array, missing) if array.dtype.kind in "mM" else missing
    column.note_missing(missing)
    try:
        return column.type.form.convert(array, missing, str)
    except (TypeError, OverflowError):  # some cannot be there
        bits = [column.convert(item, at) for at, item in enumerate(array, column.size)]
        return np.array(bits, np.uint64)


@cython.final
@cython.internal
cdef class StrictStrings(StringColumn):
    cdef Type type

    cdef int take_container(self, object container) except -1:
        if isinstance(container, (bytes, bytearray, memoryview)):
            return StringColumn.take_container(self, container)  # which refuses it
        pieces = self.type.form.pieces(container, self.name)
        if pieces is None:
            return self.iterate(container)
        for items, _ in pieces:
            if type(items) is np.ndarray and may_hide_gaps(items.dtype):
                return self.iterate([item for item in objects_in(pieces)])
        return self.take_pieces(pieces)

    cdef int append(self, object item) except -1:
        cdef Cell cell
        if not pack_if_ascii(&self.packed, item, self.accepts):
            _owner = read_item(self.type, self, item, self.size, &cell)
            copy_short(
                packed_append(&self.packed, cell.string.size), cell.string.data, cell.string.size
            )

    cdef int seal(self) except -1:
        StringColumn.seal(self)
        if self.type.width >= 0 and self.owners is not None:
            check_sizes(self)

    def none_is_a_value(self) -> bool:
        return self.type.is_nullable


cdef bint may_hide_gaps(object dtype) except -1:
    return hasattr(dtype, "na_object") or dtype.kind not in "SUVT"


cdef int check_sizes(StrictStrings column) except -1:
    cdef Steps step = in_steps(0, column.size, LOAD_STEP)
    cdef Span[LOAD_STEP] strings
    cdef int64_t i
    if all([column.chunks[i].width == column.type.width > 0 for i in range(len(column.owners))]):
        return 0
    while next_step(&step):
        load_strings(&column.input.strings, step.start, step.count, INT64_MAX, strings)
        for i in range(step.count):
            if strings[i].size == column.type.width:
                continue
            if column.is_sought:
                column.gaps.append(step.start + i)
            elif not (column.input.missing and column.input.missing[step.start + i]):
                refuse_size(column.type, f"{column.name}[{step.start + i}]", strings[i].size)
    return StringColumn.seal(column) if column.is_sought else 0
