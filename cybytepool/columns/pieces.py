"""One chunk of a column, whatever its container."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cybytepool.arrow.arrays import Mask

Array: TypeAlias = NDArray[Any]


class Piece(NamedTuple):
    """Items where they lie. One that is missing has some value, which means nothing."""

    kind: str  # one of kinds.py, or the name of what no type takes
    size: int
    # An array, a Chunk of strings, a list of objects, or decimals' integers and their places.
    items: Any = None
    missing: Mask | None = None
    extension: str | None = None


def either(*masks: Mask | None) -> Mask | None:
    """The rows that any of them marks. None stands for a mask that marks none."""
    found = None
    for mask in masks:
        if mask is not None and np.count_nonzero(mask):
            found = np.asarray(mask if found is None else found | mask)
    return found
