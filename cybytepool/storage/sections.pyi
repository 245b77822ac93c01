from collections.abc import Iterable
from typing import BinaryIO, TypeAlias

from typing_extensions import Buffer

from cybytepool.storage.mapped import MappedFile

_Places: TypeAlias = list[tuple[int, int]]

PIECE_SIZE: int

class Checksums:
    size: int
    def table(self) -> bytes: ...

class FileTarget:
    numbers: list[int]
    extents: list[int]
    checksums: Checksums
    def __init__(self, descriptor: int) -> None: ...
    def flush(self) -> None: ...

class Source:
    numbers: list[int]
    sections: list[Buffer]
    def __init__(self, numbers: Iterable[int], sections: Iterable[Buffer]) -> None: ...

def check_places(places: _Places, body_size: int) -> None: ...
def read_body(file: BinaryIO, body_size: int, numbers: list[int], places: _Places) -> Source: ...
def map_body(file: MappedFile, numbers: list[int], places: _Places) -> Source: ...
