"""What a stopped batch took from its caller and did not store, as objects once it is read."""

import itertools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from cybytepool.arrow import decoding, kinds
from cybytepool.arrow.arrays import STRUCT, Array
from cybytepool.arrow.capsules import Producer, stream_capsule
from cybytepool.arrow.columns import ArrowColumn
from cybytepool.columns.arrow_pieces import strings

ROWS_AT_A_TIME = 4096


@dataclass(frozen=True)
class StandIn:
    """In the place of an item that cannot be given as it was. No call takes it for a value."""

    description: str


ENDED = StandIn("past the end of its argument")


def objects(items: decoding.Items) -> list[Any]:
    """Rows are dicts, nulls are None, and times with no zone are NumPy's, which lose nothing."""
    found = _present(items)
    if items.missing is None:
        return found
    return [None if gap else item for item, gap in zip(found, items.missing.tolist(), strict=True)]


def _in_utc(time: Any) -> Any:
    plain = time.item()  # an int, if a datetime lacks its unit or its year
    return plain.replace(tzinfo=UTC) if isinstance(plain, datetime) else time


def _present(items: decoding.Items) -> list[Any]:
    type = items.array.type
    kind = type.kind
    if kind == kinds.DECIMALS:
        return decoding.wide_objects(items)
    if (numbers := decoding.numbers(items)) is not None:
        if kind == kinds.ZONED:
            return list(map(_in_utc, numbers))
        return list(numbers if numbers.dtype.kind in "mM" else numbers.tolist())
    if kind == kinds.BINARY:
        return list(strings(items, {}))
    if kind == kinds.TEXT:
        return [each.decode(errors="surrogateescape") for each in strings(items, {})]
    if kind == kinds.LISTS:
        bounds, inner = decoding.lists(items)
        flat = objects(inner)
        return [flat[start:end] for start, end in itertools.pairwise(bounds.tolist())]
    if type.format == STRUCT:
        names = [child.name for child in type.children]
        fields = [objects(decoding.field(items, place)) for place in range(len(names))]
        return [
            dict(zip(names, row, strict=True))
            for _, *row in zip(range(items.size), *fields, strict=True)
        ]
    return [None if kind == kinds.NULLS else StandIn(kind)] * items.size


def arrays_from(source: Producer, start: int) -> Iterator[Array]:
    """All of a stream counts as taken, since its owner may have no other way to the rest."""
    start -= source.num_dropped
    for array in source.read_all():
        if start < array.length:
            yield array.window(max(start, 0), array.length - max(start, 0))
        start -= array.length


def items_from(source: list[Any] | Producer, start: int) -> Iterator[Any]:
    if isinstance(source, list):
        yield from source[start:]
        return
    for array in arrays_from(source, start):
        for at in range(0, array.length, ROWS_AT_A_TIME):
            some = array.window(at, min(ROWS_AT_A_TIME, array.length - at))
            yield from objects(decoding.decode(some))


class Unwritten(Sequence[Any]):
    """It acts as a list does: of items, or of tuples if several arguments were used up."""

    def __init__(self, sources: list[Any]) -> None:
        self.sources, self.start = sources, 0

    @cached_property
    def _items(self) -> list[Any]:
        return list(iter(self))

    def __len__(self) -> int:
        return max(map(len, self.sources)) - self.start

    def __iter__(self) -> Iterator[Any]:
        columns = [items_from(source, self.start) for source in self.sources]
        return columns[0] if len(columns) == 1 else itertools.zip_longest(*columns, fillvalue=ENDED)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __eq__(self, other: object) -> bool:
        return self._items == other

    def __add__(self, other: list[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: list[Any]) -> list[Any]:
        return [*other, *self]

    def __repr__(self) -> str:
        return repr(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return list, (portable(self._items),)
        except Exception as error:  # the rest of a stream cannot be read
            return list, ([StandIn(repr(error))],)


class UnwrittenStream(Unwritten):
    """Of one Arrow stream, which it can give back exactly as it came."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        (source,) = self.sources
        return stream_capsule(source.type, map(from_its_start, arrays_from(source, self.start)))


class UnwrittenDocuments(list[Any]):
    """The same for an index, which takes one document at a time."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (portable(list(self)),)


def unwritten_from(taken: list[Any]) -> Unwritten:
    """Of lists and Arrow columns. A table's columns share one source."""
    sources = [each.source if isinstance(each, ArrowColumn) else each for each in taken]
    sources = list({id(each): each for each in sources}.values())
    is_one_stream = len(sources) == 1 and isinstance(sources[0], Producer)
    return (UnwrittenStream if is_one_stream else Unwritten)(sources)


def from_its_start(array: Array) -> Array:
    """Readers take a table's offset only if it is in each column."""
    if array.type.format != STRUCT or array.may_have_nulls:
        return array
    return replace(array, offset=0, children=tuple(map(array.field, range(len(array.children)))))


def portable(item: Any) -> Any:
    """Whatever it is, so that an error always gets out of a worker process."""
    try:
        pickle.loads(pickle.dumps(item))
    except Exception:
        is_plain = type(item) in (list, tuple)
        return type(item)(map(portable, item)) if is_plain else StandIn(object.__repr__(item))
    return item
