"""A MultiMap's types."""

cimport cython

from cybytepool.columns.typed cimport new_type
from cybytepool.core.rows cimport STRING

import json
import re
from collections.abc import Mapping

cdef object TYPE_NAME = re.compile(r"[a-z]+[0-9]*(\[\w+\])?")


@cython.final
cdef class Schema:
    def __cinit__(self, key: object, value: object):
        self.key = new_type(key, "key", "keys", True)
        if self.key.field.kind != STRING and self.key.dtype.kind not in "iu":
            raise TypeError(f"the key's type must be an integer type, str or bytes, not {key!r}")
        if isinstance(value, Mapping):
            self.names = list(value)
            if not self.names or not all([isinstance(name, str) for name in self.names]):
                raise TypeError(f"a value needs one or more fields, each named by a str: {value!r}")
            self.types = [
                new_type(value[name], f"value[{name!r}]", f"values[{name!r}]", True)
                for name in value
            ]
        else:
            self.types = [new_type(value, "value", "values", True)]

    cdef object value_of(self, list columns):
        return columns[0] if self.names is None else dict(zip(self.names, columns))

    @property
    def key_type(self) -> object:
        return self.key.dtype

    @property
    def value_type(self) -> object:
        return self.value_of([(<Type>type).dtype for type in self.types])

    cdef tuple described(self):
        """The types, by name. Fields may be in any order."""
        return name_of(self.key), self.value_of([name_of(type) for type in self.types])

    cdef bytes stored(self, Fields fields):
        """As JSON, with the bases of these fields."""
        items = [
            [name, name_of(type), fields.items[place].base]
            for place, (name, type) in enumerate(zip(self.names or [None], self.types))
        ]
        return json.dumps([name_of(self.key), items]).encode()


cdef str name_of(Type type):
    return type.dtype.__name__ if type.field.kind == STRING else type.dtype.name


cdef tuple parse_schema(bytes stored):
    key, fields = json.loads(stored)
    if not all([TYPE_NAME.fullmatch(name) for name in [key, *[dtype for _, dtype, _ in fields]]]):
        raise ValueError("its types are not names")
    value = {name: dtype for name, dtype, _ in fields}
    if len(value) != len(fields):
        raise ValueError("a field is listed twice")
    return key, value[None] if list(value) == [None] else value, [base for _, _, base in fields]
