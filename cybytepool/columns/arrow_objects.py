"""Arrow's items as Python objects. Batches never need this: it is for giving rows back."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

from cybytepool.arrow import decoding
from cybytepool.arrow.arrays import STRUCT
from cybytepool.columns import arrow_layouts
from cybytepool.columns.chunk import strings_in


@dataclass(frozen=True)
class StandIn:
    """In the place of an item that cannot be given as it was. No call takes it for a value."""

    description: str


def objects(items: decoding.Items) -> list[Any]:
    """Rows are dicts, nulls are None, and times are NumPy's, which lose no precision."""
    found = present(items)
    if items.missing is None:
        return found
    return [None if gap else item for item, gap in zip(found, items.missing.tolist(), strict=True)]


def present(items: decoding.Items) -> list[Any]:
    type = items.array.type
    if (numbers := decoding.numbers(items)) is not None:
        return list(numbers if numbers.dtype.kind in "mM" else numbers.tolist())
    if type.format.startswith(arrow_layouts.STRINGS):
        strings = strings_in(arrow_layouts.strings(items, {}))
        is_text = type.format in ("u", "U", "vu")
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
    if type.format.startswith("d:"):
        _, scale, bits = [*map(int, type.format[2:].split(",")), 128][:3]
        return [Decimal(f"{each}E{-scale}") for each in decoding.integers(items, bits // 8, True)]
    return [StandIn(str(type))] * items.size
