from collections.abc import Iterable

from typing_extensions import Buffer

PIECE_SIZE: int

class Source:
    def check_all_taken(self) -> None: ...

class MappedFile:
    def __init__(self, path: str, body: memoryview, checksums: memoryview) -> None: ...

class FileSource(Source):
    def __init__(
        self, file: MappedFile, numbers: Iterable[int], sections: Iterable[int]
    ) -> None: ...

def copy_of(numbers: Iterable[int], buffers: Iterable[Buffer]) -> Source: ...
