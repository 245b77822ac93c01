from decimal import Context
from typing import Any

from numpy.typing import NDArray

EXACT: Context

def rescaled(integers: NDArray[Any], places: int, bounds: tuple[int, int]) -> tuple[Any, Any]: ...
def unscaled_objects(
    numbers: list[Any], scale: int, bounds: tuple[int, int]
) -> tuple[Any, Any]: ...
