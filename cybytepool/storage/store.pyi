from collections.abc import Callable
from typing import Any

from cybytepool.storage.checksums import Checksums

class Store:
    numbers: list[int]
    sections: list[Any]

class FileStore(Store):
    checksums: Checksums
    def __init__(self, write: Callable[[memoryview], object]) -> None: ...
    def flush(self) -> None: ...
