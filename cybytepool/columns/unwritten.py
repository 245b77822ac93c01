"""What a stopped batch took from its caller and did not store, as objects once it is read."""

import contextlib
import itertools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from cybytepool.arrow.arrays import STRUCT, Array
from cybytepool.arrow.capsules import Producer, stream_capsule
from cybytepool.arrow.decoding import decode
from cybytepool.columns.arrow_objects import StandIn, objects

MOST_TOKENS = 1 << 20  # of a document that is an iterator, and may be endless, when it is pickled
ROWS_AT_A_TIME = 4096
ENDED = StandIn("past the end of its argument")  # where None would be stored, as NaN or NaT


class Taken(Protocol):
    """The items taken from one argument."""

    def num_taken(self) -> int: ...
    def take_up_to(self, count: int) -> None: ...
    def taken_from(self, start: int) -> Iterator[Any]: ...
    def none_is_a_value(self) -> bool: ...


class ArrowRows:
    """All of a stream counts as taken, since its owner may have no other way to the rest."""

    def __init__(self, source: Producer) -> None:
        self.source = source

    @cached_property
    def arrays(self) -> list[Array]:
        return self.source.read_all()

    def arrays_from(self, start: int) -> Iterator[Array]:
        for array in self.arrays:
            if start < array.length:
                yield array.window(max(start, 0), array.length - max(start, 0))
            start -= array.length

    def num_taken(self) -> int:
        return sum(array.length for array in self.arrays)

    def take_up_to(self, count: int) -> None:
        pass

    def none_is_a_value(self) -> bool:
        return True

    def taken_from(self, start: int) -> Iterator[Any]:
        for array in self.arrays_from(start):
            for at in range(0, array.length, ROWS_AT_A_TIME):
                yield from objects(decode(array.window(at, min(ROWS_AT_A_TIME, array.length - at))))


class Unwritten(Sequence[Any]):
    """It acts as a list does: of items, or of tuples if several arguments were used up."""

    def __init__(self, sources: list[Taken]) -> None:
        self.sources, self.start = sources, 0

    def even_out(self, most: int) -> None:
        """Bring iterators that are a few items apart to the same row, so they can go on from it."""
        iterators = [each for each in self.sources if not isinstance(each, ArrowRows)]
        count = max((each.num_taken() for each in iterators), default=0)
        for each in iterators:
            each.take_up_to(min(count, each.num_taken() + most))

    @cached_property
    def _size(self) -> int:
        count = max(source.num_taken() for source in self.sources)
        for source in self.sources:
            source.take_up_to(count)
        return count - self.start

    @cached_property
    def _items(self) -> list[Any]:
        return list(self)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        if "_items" in vars(self):
            return iter(self._items)
        columns = [
            itertools.chain(
                source.taken_from(self.start),
                itertools.repeat(ENDED if source.none_is_a_value() else None),
            )
            for source in self.sources
        ]
        items = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
        return itertools.islice(items, len(self))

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
            return as_a_pickled_list(self._items)
        except Exception as error:  # the rest of a stream cannot be read
            return list, ([StandIn(repr(error))],)


class UnwrittenStream(Unwritten):
    """Of one Arrow stream, which it can give back exactly as it came."""

    def __init__(self, rows: ArrowRows) -> None:
        super().__init__([rows])
        self.rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        arrays = map(from_its_start, self.rows.arrays_from(self.start))
        return stream_capsule(self.rows.source.type, arrays)


class UnwrittenDocuments(list[Any]):
    """The same for an index, which takes one document at a time: perhaps an iterator."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return as_a_pickled_list(self)


def unwritten_from(sources: list[Any]) -> Unwritten:
    taken = [ArrowRows(each) if isinstance(each, Producer) else each for each in sources]
    is_one_stream = len(taken) == 1 and isinstance(taken[0], ArrowRows)
    return UnwrittenStream(taken[0]) if is_one_stream else Unwritten(taken)


def from_its_start(array: Array) -> Array:
    """Readers take a table's offset only if it is in each column."""
    if array.type.format != STRUCT or array.may_have_nulls:
        return array
    return replace(array, offset=0, children=tuple(map(array.field, range(len(array.children)))))


def can_be_pickled(item: object) -> bool:
    try:
        pickle.loads(pickle.dumps(item))
    except Exception:
        return False
    return True


def spelled_out(item: Any) -> Any:
    """An iterator's items as a list, if they come to an end. Nothing that it gives is lost."""
    if not isinstance(item, Iterator):
        return item
    items: list[Any] = []
    with contextlib.suppress(Exception):
        items.extend(itertools.islice(item, MOST_TOKENS))
        if len(items) < MOST_TOKENS:
            return items
    return itertools.chain(items, (each for each in item))


def portable(item: Any) -> Any:
    if can_be_pickled(item):
        return item
    if type(item) in (list, tuple):
        return type(item)(map(portable, item))
    return StandIn(object.__repr__(item))


def as_a_pickled_list(items: list[Any]) -> tuple[Any, ...]:
    """Whatever they are, so that an error always gets out of a worker process."""
    items[:] = map(spelled_out, items)
    return list, (portable(list(items)),)
