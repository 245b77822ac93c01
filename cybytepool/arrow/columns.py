"""A column that comes through Arrow: all of a source's arrays, or one field of a table's."""

from collections import Counter
from functools import cached_property

from cybytepool.arrow import decoding
from cybytepool.arrow.arrays import STRUCT, ArrowType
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
    def __init__(self, source: Producer) -> None:
        self.source = source

    @property
    def type(self) -> ArrowType:
        """As it was declared."""
        return self.source.type

    def check(self, name: str) -> None:
        """What can be known to be wrong before any row is taken."""
        if self.type.format == STRUCT:
            raise TypeError(f"{name} must be a column, not a table")

    def chunks(self) -> list[decoding.Items]:
        return [decoding.decode(array) for array in self.source.read_all()]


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
        return ArrowColumn(self.source).chunks()


class TableColumn(ArrowColumn):
    """The column of a table's `number`-th name."""

    def __init__(self, table: ArrowTable, number: int) -> None:
        self.source, self.table, self.number = table.source, table, number

    @property
    def type(self) -> ArrowType:
        place = self.table.places[self.number]
        return self.source.type.children[place]

    def chunks(self) -> list[decoding.Items]:
        place = self.table.places[self.number]
        return [decoding.field(rows, place) for rows in self.table.chunks]
