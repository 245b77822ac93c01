"""How one chunk of a column lies in memory. Each describes buffers that it does not copy."""

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Offsets(NamedTuple):
    """String i is data[offsets[i]:offsets[i + 1]]."""

    offsets: Array
    data: Array
    is_text: bool


class Views(NamedTuple):
    """Arrow's 16 bytes for each string, which hold a short one and point to a long one."""

    views: Array
    buffers: list[Array]
    is_text: bool


class Coded(NamedTuple):
    """String i is entry codes[i]."""

    codes: Array
    entries: "Strings"


class Lists(NamedTuple):
    """List i is items[bounds[i]:bounds[i + 1]]."""

    bounds: Array
    items: "Strings"


# A NumPy array stands for itself: fixed-width strings, variable ones, or objects.
Strings: TypeAlias = Offsets | Views | Coded | Array


class MissingError(TypeError):
    """A column has no value at `index`."""

    def __init__(self, index: int) -> None:
        self.index = index
