"""Arrow's items as Python objects. A batch needs these only to give rows back, or in rare cases."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from cybytepool.arrow import decoding
from cybytepool.arrow.arrays import STRUCT, TEXTS
from cybytepool.columns import arrow_layouts
from cybytepool.columns.chunk import strings_in


@dataclass(frozen=True)
class StandIn:
    """In the place of an item that cannot be given as it was. No call takes it for a value."""

    description: str


@dataclass(frozen=True)
class Instant:
    """A time with a zone, whose unit or year a datetime lacks. It acts as pandas' times do."""

    asm8: Any  # a datetime64, in UTC

    def utcoffset(self) -> timedelta:
        return timedelta()


def in_utc(time: Any) -> datetime | Instant:
    plain = time.item()
    return plain.replace(tzinfo=UTC) if isinstance(plain, datetime) else Instant(time)


def objects(items: decoding.Items) -> list[Any]:
    """Rows are dicts, nulls are None, and times with no zone are NumPy's, which lose nothing."""
    found = present(items)
    if items.missing is None:
        return found
    return [None if gap else item for item, gap in zip(found, items.missing.tolist(), strict=True)]


def present(items: decoding.Items) -> list[Any]:
    type = items.array.type
    if type.format.startswith(decoding.WIDE):
        return decoding.wide_objects(items)
    if (times := decoding.times_of_day(items)) is not None:
        return list(times)
    if (numbers := decoding.numbers(items)) is not None:
        if type.has_zone:
            return list(map(in_utc, numbers))
        return list(numbers if numbers.dtype.kind in "mM" else numbers.tolist())
    if type.format.startswith(arrow_layouts.STRINGS):
        strings = strings_in(arrow_layouts.strings(items, {}))
        is_text = type.format in TEXTS
        return [each.decode(errors="surrogateescape") if is_text else each for each in strings]
    if type.is_list:
        bounds, inner = decoding.lists(items)
        flat = objects(inner)
        return [flat[start:end] for start, end in pairwise(bounds.tolist())]
    if type.format == STRUCT:
        names = [child.name for child in type.children]
        fields = [objects(decoding.field(items, place)) for place in range(len(names))]
        return [
            dict(zip(names, row, strict=True))
            for _, *row in zip(range(items.size), *fields, strict=True)
        ]
    return [StandIn(str(type))] * items.size
