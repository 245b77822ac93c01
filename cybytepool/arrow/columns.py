"""A column that comes through Arrow: all of a source's arrays, or one field of a table's."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from cybytepool.arrow import decoding
from cybytepool.arrow.arrays import STRUCT, Array, ArrowType
from cybytepool.arrow.capsules import Producer


def has_capsules(given: object) -> bool:
    kind = type(given)
    return hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")


def places_of(names: list[str], found: list[object], table: str) -> list[int]:
    """Where each of these names is among a table's."""
    counts, places = Counter(found), {name: place for place, name in enumerate(found)}
    for name in names:
        if counts[name] != 1:
            raise ValueError(f"{table} must have one column named {name!r}, and has {found!r:.200}")
    return [places[name] for name in names]


class ArrowColumn:
    enum: Any = None  # the Polars Enum that it was made from, which has an order
    is_used_up_by_reading = False

    def __init__(self, source: Producer) -> None:
        self.source, self.is_used_up_by_reading = source, source.is_used_up_by_reading

    def __len__(self) -> int:
        return sum([chunk.size for chunk in self.chunks])

    @cached_property
    def type(self) -> ArrowType:
        """As it was declared."""
        return self.source.type

    def check(self, name: str) -> None:
        """What can be known to be wrong before any row is taken."""
        if self.type.format == STRUCT:
            raise TypeError(f"{name} must be a column, not a table")

    @cached_property
    def chunks(self) -> list[decoding.Items]:
        return [decoding.decode(array) for array in self.source.read_all()]


class OneChunk(ArrowColumn):
    def __init__(self, type: ArrowType, items: decoding.Items) -> None:
        self.type, self.chunks = type, [items]


class ArrowTable:
    def __init__(self, source: Producer, names: list[str], name: str) -> None:
        self.source, self.names, self.name = source, names, name

    @cached_property
    def places(self) -> list[int]:
        if (type := self.source.type).format != STRUCT:
            raise TypeError(f"{self.name} must be a table of {self.names}, not {type}")
        return places_of(self.names, [child.name for child in type.children], self.name)

    @cached_property
    def chunks(self) -> list[decoding.Items]:
        return ArrowColumn(self.source).chunks

    def one_by_one(self) -> Iterator[list[OneChunk]]:
        """The columns of each batch, which is not kept."""
        types = {place: self.source.type.children[place] for place in self.places}

        def columns_of(batch: Array) -> list[OneChunk]:
            rows = decoding.decode(batch)
            return [OneChunk(types[place], decoding.field(rows, place)) for place in self.places]

        return map(columns_of, self.source.one_by_one())


class TableColumn(ArrowColumn):
    """The column of a table's `number`-th name."""

    def __init__(self, table: ArrowTable, number: int) -> None:
        super().__init__(table.source)
        self.table, self.number = table, number

    @cached_property
    def type(self) -> ArrowType:
        place = self.table.places[self.number]
        return self.source.type.children[place]

    @cached_property
    def chunks(self) -> list[decoding.Items]:
        place = self.table.places[self.number]
        return [decoding.field(rows, place) for rows in self.table.chunks]
