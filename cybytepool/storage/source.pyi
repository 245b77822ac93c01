from collections.abc import Iterable
from typing import BinaryIO, TypeAlias

from typing_extensions import Buffer

_Places: TypeAlias = list[tuple[int, int]]

PIECE_SIZE: int

class Source:
    def check_all_taken(self) -> None: ...

class MappedFile:
    def __init__(self, path: str, body: memoryview, checksums: memoryview) -> None: ...

class MappedSource(Source):
    def __init__(self, file: MappedFile, numbers: Iterable[int], places: _Places) -> None: ...

def check_places(places: _Places, body_size: int) -> None: ...
def read_body(
    file: BinaryIO, body_size: int, numbers: Iterable[int], places: _Places
) -> Source: ...
def copy_of(numbers: Iterable[int], buffers: Iterable[Buffer]) -> Source: ...
