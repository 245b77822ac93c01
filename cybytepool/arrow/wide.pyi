from typing import Any

from numpy.typing import NDArray

def rescaled(integers: NDArray[Any], places: int, limit: int) -> NDArray[Any] | None: ...
