"""A MultiMap as a stream of batches, each made when it is asked for."""

from collections import Counter
from collections.abc import Iterator
from itertools import starmap
from types import SimpleNamespace
from typing import Any

import numpy as np

from cybytepool.arrow.arrays import STRUCT, Array, ArrowType, array_of
from cybytepool.arrow.capsules import stream_capsule
from cybytepool.arrow.columns import OneChunk
from cybytepool.arrow.decoding import decode
from cybytepool.columns.forms import Form
from cybytepool.rows.arrow_columns import arrow_array
from cybytepool.rows.schema import Fields

# A batch ends with the key that brings it to either. A key's values are never split.
BATCH_KEYS = 1 << 16
BATCH_BYTES = 1 << 22  # as stored


def _nested(format: str, name: str, length: int, buffers: list[Any], *children: Array) -> Array:
    type = ArrowType(format, tuple(child.type for child in children), name=name)
    return array_of(type, length, buffers, *children)


def _named(fields: Fields, lone_name: str) -> list[tuple[str, Form]]:
    """A lone one keeps the name of its Arrow field, if it has that."""
    return [
        ((form.declared and form.declared.name) or lone_name if name is None else name, form)
        for name, form in fields
    ]


def _decoded(reader: Any) -> Iterator[Any]:
    done = 0
    while done < reader.size:
        made = reader.read(done)[::-1]
        done += sum(len(offsets) - 1 for _, offsets, _ in made)
        while made:
            yield made.pop()  # so that it is freed once its reader has done with it


def stream_of(new_reader: Any, key_fields: Fields, value_fields: Fields) -> object:
    key, value = _named(key_fields, "key"), _named(value_fields, "value")
    for name, count in Counter(name for name, _ in key + value).items():
        if count > 1 or b"\0" in name.encode():
            raise ValueError(f"a field named {name!r} cannot be a column beside the key in Arrow")
    reader = new_reader(BATCH_KEYS, BATCH_BYTES)

    def batch(keys: list[Any], offsets: Any, values: list[Any]) -> Array:
        count = len(offsets) - 1
        columns = [
            arrow_array(column, form, name) for column, (name, form) in zip(keys, key, strict=True)
        ]
        lists = [
            _nested("+L", name, count, [None, offsets], arrow_array(column, form, "item"))
            for column, (name, form) in zip(values, value, strict=True)
        ]
        return _nested(STRUCT, "", count, [None], *columns, *lists)

    return stream_capsule(
        batch(*reader.read(reader.size)[0]).type, starmap(batch, _decoded(reader))
    )


def rows_of(new_reader: Any, key: Fields, value: Fields, unordered: list[Form]) -> Iterator[Any]:
    """Arguments for add_many: NumPy's or Arrow's, as declared. Some were never given an order."""

    def column(decoded: Any, form: Form, places: Any) -> Any:
        if form.declared is None and form.dtype not in (str, bytes):
            return decoded.items if places is None else decoded.items[places]
        array = arrow_array(decoded, form, "")
        type = array.type._replace(flags=0) if form in unordered else array.type
        return OneChunk(type, decode(array, places))

    def table(columns: list[Any], fields: Fields, places: Any) -> Any:
        pairs = zip(columns, fields, strict=True)
        named = {name: column(decoded, form, places) for decoded, (name, form) in pairs}
        return named.get(None, named)

    for keys, offsets, values in _decoded(new_reader(BATCH_KEYS, BATCH_BYTES)):
        places = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        yield table(keys, key, places), table(values, value, None)


def reader_of(capsule: object) -> Any:
    import pyarrow

    stream = SimpleNamespace(__arrow_c_stream__=lambda requested_schema=None: capsule)
    return pyarrow.RecordBatchReader.from_stream(stream)
