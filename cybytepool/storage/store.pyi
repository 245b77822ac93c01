from collections.abc import Callable
from typing import Any

class Store:
    numbers: list[int]
    sections: list[Any]

class FileStore(Store):
    def __init__(self, write: Callable[[memoryview], object]) -> None: ...
    def flush(self) -> None: ...
