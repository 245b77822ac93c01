"""Keys and values that may have fields: one at a time, as a table, or as rows."""

cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.chunk cimport is_bool
from cybytepool.columns.column cimport Column, read_columns
from cybytepool.columns.numbers cimport subject_of
from cybytepool.columns.typed cimport make_type
from cybytepool.runtime.pacing cimport paced

from collections.abc import Iterable

import numpy as np

from cybytepool.columns.containers import columns_in, fields_in
from cybytepool.runtime.arguments import shown


cdef class Record:
    def __init__(self, given: object, name: str, is_key: bool):
        """`given` is one type, or a dict of them."""
        self.name, self.plural = name, f"{name}s"
        self.places = list(range(len(given) if type(given) is dict else 1))
        if type(given) is not dict:
            self.types = [make_type(given, name, self.plural, is_key)]
            return
        self.names, self.places_by_name = list(given), dict(zip(given, self.places))
        if not self.names or not all([isinstance(each, str) for each in self.names]):
            found = shown(given, True)
            raise TypeError(f"a {name} needs one or more fields, each named by a str: {found}")
        self.types = [
            make_type(given[each], f"{name}[{each!r}]", f"{self.plural}[{each!r}]", is_key)
            for each in given
        ]

    cdef object to_items(self, object given, Item* items):
        cdef Py_ssize_t f
        if take_plain_row(self, given, items):
            return given
        if self.names is None:
            owner = (<Type>self.types[0]).to_cell(given, &items.cell)
            items.is_null = owner is None
            return owner
        cdef list owners = list(fields_of(self, given, -1))
        for f in range(len(owners)):
            owners[f] = (<Type>self.types[f]).to_cell(owners[f], &items[f].cell)
            items[f].is_null = owners[f] is None
        return owners

    cdef object find_items(self, object given, Item* items):
        cdef Py_ssize_t f
        if take_plain_row(self, given, items):
            return given
        cdef list owners = [given] if self.names is None else list(sought_fields(self, given))
        for f in range(len(owners)):
            owners[f] = (<Type>self.types[f]).find_cell(owners[f], &items[f].cell)
            items[f].is_null = False
            if owners[f] is None:
                return None
        return owners

    cdef list columns_for(
        self, object given, list found, bint is_sought, list readers, list arguments
    ):
        cdef list columns = [(<Type>each).new_column(is_sought) for each in self.types]
        if found is None and self.names is not None:
            readers.append(new_rows(self, columns, is_sought))
        else:
            readers += columns
        arguments += [given] if found is None else found
        return columns

    cdef list read_sought(self, object given, bint refuses_masks=False):
        cdef list readers = [], arguments = []
        cdef Column first, column
        found = None if self.names is None else columns_in(given, self.names, self.plural)
        columns = self.columns_for(given, found, True, readers, arguments)
        for column, argument in zip(readers, arguments):
            column.take(argument)
        read_columns(tuple(readers))
        if refuses_masks and is_mask(self, readers[0], columns):
            raise TypeError("keys are booleans: pass the keys that this mask picks")
        first = columns[0]
        for column in columns[1:]:
            first.gaps += column.gaps
        if len(columns) > 1:
            Column.seal(first)
        return columns

    cdef list places_of(self, object names, str argument):
        if names is None:
            return self.places
        if self.names is None:
            found = shown(names, True)
            raise ValueError(f"{argument} is {found}, but the {self.plural} have no fields")
        if isinstance(names, str):
            names = [names]
        elif type(names) is not list:
            if isinstance(names, (bytes, set, frozenset)) or not isinstance(names, Iterable):
                found = shown(names, True)
                raise TypeError(f"{argument} must be a name or a list of names, not {found}")
        cdef dict places = {}
        for name in paced(names):
            if not isinstance(name, str) or name not in self.places_by_name:
                found = shown(name, True)
                raise ValueError(
                    f"{argument} has {found}, which is none of the fields {self.names!r:.200}"
                )
            places[self.places_by_name[name]] = None
        return list(places)

    cdef list forms(self):
        return list(zip(self.names or [None], [(<Type>each).form for each in self.types]))


cdef bint is_mask(Record record, Column reader, list columns) except -1:
    """Whether booleans stood for whole rows, or for a field of another type."""
    cdef Column column
    cdef Type field
    for column, field in zip(columns, record.types):
        if column.has_bools and field.dtype != bool:
            return True
    return isinstance(reader, Rows) and reader.has_bools


cdef tuple fields_of(Record record, object row, int64_t index):
    if type(row) is tuple and len(<tuple>row) == len(record.names):
        return row
    if type(row) is dict:
        try:
            return tuple([(<dict>row)[name] for name in record.names])
        except KeyError:
            pass
    subject = subject_of(record.name if index < 0 else record.plural, index)
    return fields_in(row, record.names, subject)


cdef tuple sought_fields(Record record, object row):
    """No key is null, so None stands for one of the wrong shape. A list raises, as in a dict."""
    try:
        return fields_of(record, row, -1)
    except (TypeError, ValueError):
        if isinstance(row, (list, np.ndarray)):
            raise
        return (None,) * len(record.names)


@cython.final
@cython.internal
cdef class Rows(Column):
    """Hands each row's fields on to their columns."""

    cdef Record record
    cdef list columns

    cdef int take_container(self, object container) except -1:
        return self.iterate(container)

    cdef int append(self, object item) except -1:
        cdef tuple fields
        cdef Column column
        cdef Py_ssize_t f
        if self.is_sought:
            fields = sought_fields(self.record, item)
            self.has_bools |= type(item) is not tuple and is_bool(item)
        else:
            fields = fields_of(self.record, item, self.size)
        for f in range(len(fields)):
            column = <Column>self.columns[f]
            column.append(fields[f])
            column.size += 1

    cdef int finish(self) except -1:
        for column in self.columns:
            (<Column>column).finish()

    cdef int seal(self) except -1:
        for column in self.columns:
            (<Column>column).seal()


cdef Rows new_rows(Record record, list columns, bint is_sought):
    cdef Rows rows = Rows.__new__(Rows)
    rows.record, rows.columns, rows.name, rows.is_sought = record, columns, record.plural, is_sought
    rows.is_ordered = rows.keeps_items = True
    for column in columns:
        (<Column>column).iterate([])
    return rows
