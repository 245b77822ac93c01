"""Keys and values that may have fields: one at a time, as a table, or as rows."""

from libc.stdint cimport int64_t

from cybytepool.columns.batch cimport Argument, argument_for, new_argument
from cybytepool.columns.column cimport read_column
from cybytepool.columns.typed cimport make_type
from cybytepool.runtime.pacing cimport next_index, paced

from collections.abc import Iterable

import numpy as np

from cybytepool.columns.tables import columns_in, fields_in
from cybytepool.columns.unwritten import ENDED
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

    cdef object to_items(self, object given, Item* items, bint is_sought):
        cdef Py_ssize_t f
        cdef Type field
        if take_plain_row(self, given, items):
            return given
        if self.names is None:
            return (<Type>self.types[0]).take(given, items, is_sought)
        cdef list owners = list(row_of(self, given, -1, is_sought))
        for f, field in enumerate(self.types):
            owners[f] = field.take(owners[f], &items[f], is_sought)
            if owners[f] is None:
                return None
        return owners

    cdef list arguments_in(self, object given):
        if self.names is None:
            return [argument_for(<Type>self.types[0], given)]
        columns = None if type(given) is list else columns_in(given, self.names, self.plural)
        if columns is None:
            return [new_argument(given, self.plural)]
        return [argument_for(field, column) for field, column in zip(self.types, columns)]

    cdef list read(self, list arguments, bint is_sought):
        cdef Argument each = arguments[0]
        if each.field is not None:
            return [each.read() for each in arguments]
        rows = as_tuples(self, each.contents, is_sought)
        return [read_column(field, rows, each.size, f) for f, field in enumerate(self.types)]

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


cdef list as_tuples(Record record, object given, bint is_sought):
    cdef list rows = given if type(given) is list else list(given)
    cdef int64_t i = -1
    while next_index(&i, len(rows)):
        if (row := row_of(record, rows[i], i, is_sought)) is not rows[i]:
            rows = rows.copy() if rows is given else rows
            rows[i] = row
    return rows


cdef inline tuple row_of(Record record, object row, int64_t index, bint is_sought):
    """A key of the wrong shape is absent. But a list raises, as in a dict, and so does a mask."""
    if type(row) is tuple and len(<tuple>row) == len(record.names):
        return row
    try:
        return fields_of(record, row, index)
    except (TypeError, ValueError):
        if index >= 0 and isinstance(row, (bool, np.bool_)):
            raise TypeError(f"{record.plural} is a mask: pass the rows that it picks") from None
        if not is_sought or isinstance(row, (list, np.ndarray)):
            raise
        return (ENDED,) * len(record.names)


cdef tuple fields_of(Record record, object row, int64_t index):
    cdef Type field
    if type(row) is dict:
        try:
            return tuple([(<dict>row)[name] for name in record.names])
        except KeyError:
            pass
    items = fields_in(row, record.names, record.name if index < 0 else f"{record.plural}[{index}]")
    if not type(row).__module__.startswith("pandas"):
        return items
    gaps = [isinstance(item, (float, np.floating)) and item != item for item in items]  # are nulls
    return tuple([
        None if gap and field.is_nullable else item
        for field, item, gap in zip(record.types, items, gaps)
    ])
