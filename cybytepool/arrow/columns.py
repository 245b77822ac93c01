"""A column that comes through Arrow: all of a source's arrays, or one field of a table's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from cybytepool.arrow.arrays import STRUCT, Array, ArrowType
from cybytepool.arrow.capsules import Producer
from cybytepool.arrow.decoding import Items, decode, field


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


class ArrowTable:
    """Some columns of a source's, by their names."""

    def __init__(self, source: Producer, names: list[str], name: str) -> None:
        self.source, self.names, self.name = source, names, name
        self.places: list[int] = []
        self.rows: list[Items] = []

    def check(self) -> None:
        if (type := self.source.type).format != STRUCT:
            raise TypeError(f"{self.name} must be a table of {self.names}, not {type}")
        self.places = places_of(self.names, [child.name for child in type.children], self.name)

    def one_by_one(self) -> Iterator[list["ArrowColumn"]]:
        """The columns of each batch, which is not kept."""

        def columns_of(batch: Array) -> list[ArrowColumn]:
            rows, types = decode(batch), self.source.type.children
            return [OneChunk(types[place], field(rows, place)) for place in self.places]

        self.check()
        return map(columns_of, self.source.one_by_one())


class ArrowColumn:
    """`check` finds its type and takes no row. Then `read` finds its chunks."""

    type: ArrowType
    chunks: list[Items]
    enum: Any = None  # the Polars Enum that it was made from, which has an order
    is_used_up_by_reading = False

    def __init__(self, source: Producer, table: ArrowTable | None = None, number: int = 0) -> None:
        self.source, self.table, self.number = source, table, number
        self.is_used_up_by_reading = source.is_used_up_by_reading

    def check(self, name: str) -> None:
        self.type = self.source.type
        if self.table is not None:
            if not self.table.places:
                self.table.check()
            self.type = self.type.children[self.table.places[self.number]]
        if self.type.format == STRUCT:
            raise TypeError(f"{name} must be a column, not a table")

    def read(self) -> int:
        """Return its length."""
        if (table := self.table) is None:
            self.chunks = list(map(decode, self.source.read_all()))
        else:
            table.rows = table.rows or list(map(decode, self.source.read_all()))
            self.chunks = [field(rows, table.places[self.number]) for rows in table.rows]
        return len(self.source)


class OneChunk(ArrowColumn):
    def __init__(self, type: ArrowType, items: Items) -> None:
        self.type, self.chunks = type, [items]

    def check(self, name: str) -> None:
        pass

    def read(self) -> int:
        return self.chunks[0].size
