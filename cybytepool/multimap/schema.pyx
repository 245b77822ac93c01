"""A MultiMap's types."""

cimport cython
from libc.stdint cimport INT64_MIN, int64_t

from cybytepool.multimap.rows cimport FLOAT, SIGNED, STRING, TIME, UNSIGNED, Kind, is_one_vint
from cybytepool.runtime.memory cimport allocate, deallocate

import json
import re
from collections.abc import Mapping

import numpy as np

cdef object TYPE_NAME = re.compile(r"[a-z]+[0-9]*(\[\w+\])?")


@cython.final
@cython.no_gc
cdef class Schema:
    def __cinit__(self, key: object, value: object):
        self.key = Type(key, "key", "keys", True)
        if self.key.number is not None and self.key.dtype.kind not in "iu":
            raise TypeError(f"the key's type must be an integer type, str or bytes, not {key!r}")
        if isinstance(value, Mapping):
            self.names = list(value)
            if not self.names or not all([isinstance(name, str) for name in self.names]):
                raise TypeError(f"a value needs one or more fields, each named by a str: {value!r}")
            self.types = [
                Type(value[name], f"value[{name!r}]", f"values[{name!r}]", True)
                for name in value
            ]
        else:
            self.types = [Type(value, "value", "values", True)]
        self.fields = Fields(<Field*>allocate(len(self.types), sizeof(Field)), len(self.types))
        self.forget_bases()
        if is_one_vint(self.fields):
            self.unsigned_type = np.dtype(f"u{self.fields.items.itemsize}")

    def __dealloc__(self):
        deallocate(self.fields.items)

    cdef void forget_bases(self) noexcept:
        cdef int64_t f
        for f in range(self.fields.size):
            self.fields.items[f] = field_of(self.types[f])

    cdef int set_bases(self, list bases) except -1:
        for place, base in enumerate(bases):
            if self.fields.items[place].kind == TIME:
                self.fields.items[place].base = base

    cdef object value_of(self, list columns):
        return columns[0] if self.names is None else dict(zip(self.names, columns))

    cdef tuple described(self):
        """The types, by name. Fields may be in any order."""
        return name_of(self.key), self.value_of([name_of(type) for type in self.types])

    cdef bytes stored(self):
        """As JSON."""
        items = [
            [name, name_of(type), self.fields.items[place].base]
            for place, (name, type) in enumerate(zip(self.names or [None], self.types))
        ]
        return json.dumps([name_of(self.key), items]).encode()


cdef Field field_of(Type type) noexcept:
    if type.number is None:
        return Field(STRING, 8, type.dtype is str, 0)
    cdef char letter = type.number.kind
    cdef Kind kind = SIGNED if letter == b"i" else FLOAT if letter == b"f" else UNSIGNED
    cdef int64_t base = INT64_MIN if letter == b"M" else 0
    return Field(TIME if letter in b"mM" else kind, type.number.itemsize, False, base)


cdef str name_of(Type type):
    return type.dtype.__name__ if type.number is None else type.dtype.name


cdef tuple parse_schema(bytes stored):
    key, fields = json.loads(stored)
    if not all([TYPE_NAME.fullmatch(name) for name in [key, *[dtype for _, dtype, _ in fields]]]):
        raise ValueError("its types are not names")
    value = {name: dtype for name, dtype, _ in fields}
    if len(value) != len(fields):
        raise ValueError("a field is listed twice")
    return key, value[None] if list(value) == [None] else value, [base for _, _, base in fields]
