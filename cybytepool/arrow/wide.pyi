from decimal import Context
from typing import Any

from numpy.typing import NDArray

EXACT: Context

class Scale:
    def __init__(self, places: int, least: int, most: int) -> None: ...
    def of_integers(self, integers: NDArray[Any], places: int) -> tuple[Any, Any]: ...
    def of_numbers(self, numbers: list[Any]) -> tuple[Any, Any]: ...
