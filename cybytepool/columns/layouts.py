"""How one chunk of a column lies in memory. Each describes buffers that it does not copy."""

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Offsets(NamedTuple):
    """String i is data[offsets[i]:offsets[i + 1]]."""

    offsets: Array
    data: Array
    is_text: bool | None  # None if all are empty, and so are both


class Views(NamedTuple):
    """Arrow's 16 bytes for each string, which hold a short one and point to a long one."""

    views: Array
    addresses: Array  # of the buffers that they point into
    sizes: Array
    is_text: bool


class Coded(NamedTuple):
    """String i is entry codes[i]."""

    codes: Array
    entries: "Strings"


class Lists(NamedTuple):
    """List i is items[bounds[i]:bounds[i + 1]]."""

    bounds: Array
    items: "Strings"


class Unreadable(NamedTuple):
    """Items of a type that the column is not for."""

    size: int
    holds: str


# A NumPy array stands for itself: fixed-width strings, variable ones, or objects.
Strings: TypeAlias = Offsets | Views | Coded | Unreadable | Array


class Piece(NamedTuple):
    """One chunk of a column. An item that is missing has some value, which means nothing."""

    items: Any  # an array of numbers, or Strings
    missing: Array | None = None  # None if none is
