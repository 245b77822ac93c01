"""Arrow's types and arrays, as its C data interface describes them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cybytepool.arrow import kinds
from cybytepool.runtime.arrays import address_of, array_at

Mask: TypeAlias = NDArray[np.bool_]

ORDERED, NULLABLE = 1, 2  # flags
NULL, BOOL, DATE32, DATE64, STRUCT, RUN_ENDS = "n", "b", "tdD", "tdm", "+s", "+r"
# The formats whose items NumPy has as they lie. A timestamp's goes on with its zone.
DTYPES: dict[str, np.dtype[Any]] = {
    **{letter: np.dtype(f"i{1 << place}") for place, letter in enumerate("csil")},
    **{letter: np.dtype(f"u{1 << place}") for place, letter in enumerate("CSIL")},
    **{letter: np.dtype(f"f{2 << place}") for place, letter in enumerate("efg")},
    **{f"ts{unit[0]}:": np.dtype(f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")},
    **{f"tD{unit[0]}": np.dtype(f"m8[{unit}]") for unit in ("s", "ms", "us", "ns")},
    DATE64: np.dtype("M8[ms]"),
}
TIMES_OF_DAY = {f"tt{unit[0]}": np.dtype(f"m8[{unit}]") for unit in ("s", "ms", "us", "ns")}
NARROW_TIMES = (DATE32, "tts", "ttm")  # of 32 bits
OFFSET_TYPES = {"u": "i4", "z": "i4", "U": "i8", "Z": "i8"}
VIEWS = {"vu": "U", "vz": "Z"}  # and what each is given out as
POLARS_ENUM = (b"_PL_ENUM_VALUES2", b"_PL_ENUM_VALUES")  # keys of metadata
dtype_of: Any = lru_cache(np.dtype)


class ArrowType(NamedTuple):
    format: str  # with a timestamp's zone, or a decimal's digits
    children: tuple["ArrowType", ...] = ()
    dictionary: "ArrowType | None" = None  # if it has one, `format` is that of the codes
    name: str = ""
    flags: int = NULLABLE
    metadata: tuple[tuple[bytes, bytes], ...] = ()  # which may name an extension type

    @property
    def dtype(self) -> np.dtype[Any] | None:
        return DTYPES.get(self.format[:4])

    @property
    def kind(self) -> str:
        return kinds.of_format(self.format)

    @property
    def decimal(self) -> tuple[int, int, int]:
        """A decimal's digits, how many of those follow the point, and its size in bytes."""
        precision, scale, bits, *_ = *map(int, self.format[2:].split(",")), 128
        return precision, scale, bits // 8

    @property
    def extension(self) -> str | None:
        """Its name and metadata, or those of the values behind its dictionary or its runs."""
        metadata = dict(self.metadata)
        if name := metadata.get(b"ARROW:extension:name"):
            return repr(name + metadata.get(b"ARROW:extension:metadata", b""))[2:-1]
        inner = self.children[1] if self.format == RUN_ENDS else self.dictionary
        return None if inner is None else inner.extension

    @property
    def enum(self) -> list[str] | None:
        """The categories of a Polars Enum. Its metadata has each after its size and a semicolon."""
        listed = next((value for key, value in self.metadata if key in POLARS_ENUM), None)
        if listed is None:
            return None
        categories, end = [], 0
        while end < len(listed):
            start = listed.index(b";", end) + 1
            end = start + abs(int(listed[end : start - 1]))
            categories.append(listed[start:end].decode())
        return categories

    def __str__(self) -> str:
        """What it holds, whatever the layout of its strings."""
        if self.dictionary is not None:
            order = "ordered " if self.flags & ORDERED else ""
            entries = self.dictionary._replace(metadata=())
            name = f"{order}categories of {entries} in {self.dtype} codes"
        elif self.format.startswith("d:"):
            name = f"decimal{self.decimal[:2]}"
        elif self.format.startswith("w:"):
            name = f"{self.format[2:]} bytes"
        elif self.dtype is not None and self.format != DATE64:
            name = self.dtype.name
        else:
            names = {NULL: "Arrow's null type", DATE32: "dates", DATE64: "dates in ms"}
            unit = f" in {TIMES_OF_DAY[self.format]}" if self.format in TIMES_OF_DAY else ""
            name = names.get(self.format, self.kind + unit)
        zone = f" in {self.format[4:]}" if self.kind == kinds.ZONED else ""
        more = self.extension or self.enum
        return f"{name}{zone}{f' as {more}' if more else ''}"


@dataclass(slots=True)
class Array:
    type: ArrowType
    length: int
    offset: int
    may_have_nulls: bool
    buffers: NDArray[np.uintp]  # their addresses. Arrow does not say how long they are
    children: tuple["Array", ...]
    dictionary: "Array | None"
    owner: object  # keeps the buffers valid

    @property
    def null_count(self) -> int:
        if self.type.format == NULL:
            return self.length
        return self.length - int(np.count_nonzero(self.bits(0))) if self.may_have_nulls else 0

    def window(self, start: int, length: int) -> "Array":
        if not 0 <= start <= start + length <= self.length:
            raise ValueError(
                f"an Arrow array of {self.length} has no items {start} to {start + length}"
            )
        return Array(
            self.type, length, self.offset + start, self.may_have_nulls, self.buffers,
            self.children, self.dictionary, self.owner,
        )  # fmt: skip

    def field(self, place: int) -> "Array":
        """Of a struct. It is not null where only the struct is."""
        return self.children[place].window(self.offset, self.length)

    def view(self, buffer: int, dtype: Any, start: int, count: int) -> NDArray[Any]:
        return array_at(self.buffers[buffer], start, count, dtype_of(dtype), self.owner)

    def items(self, buffer: int, dtype: Any, extra: int = 0) -> NDArray[Any]:
        return self.view(buffer, dtype, self.offset, self.length + extra)

    def bits(self, buffer: int, places: NDArray[Any] | None = None) -> Mask:
        """Those of all items, or of the items at these places."""
        skipped = self.offset % 8
        packed = self.view(buffer, "u1", self.offset // 8, (skipped + self.length + 7) // 8)
        if places is None:
            return np.unpackbits(packed, bitorder="little")[skipped:][: self.length].view(bool)
        at = places.astype(np.int64) + skipped
        return np.asarray(packed[at >> 3] >> (at & 7) & 1, bool)


def array_of(
    type: ArrowType, length: int, buffers: list[NDArray[Any] | None], *children: Array
) -> Array:
    """One of our own. The first buffer has a bit for each item that is not null, or is None."""
    addresses = np.array([0 if each is None else address_of(each) for each in buffers], np.uintp)
    may_have_nulls = bool(buffers) and buffers[0] is not None
    return Array(type, length, 0, may_have_nulls, addresses, children, None, buffers)
