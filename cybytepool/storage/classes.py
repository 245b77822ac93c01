"""The classes that can be stored. Each names here the function that opens it again."""

from collections.abc import Callable
from typing import Any

from cybytepool.storage.sections import Source

Opener = Callable[[Source], Any]

OPENERS: dict[str, Opener] = {}
# What opening raises when what was stored makes no sense.
INCONSISTENT = (ValueError, TypeError, OverflowError, EOFError, IndexError, RecursionError)


def opens(kind: str) -> Callable[[Opener], Opener]:
    return lambda opener: OPENERS.setdefault(kind, opener)


def open_stored(kind: str, source: Source) -> Any:
    if kind not in OPENERS:
        raise ValueError(f"there is no class {kind!r}")
    opened = OPENERS[kind](source)
    if source.numbers or source.sections:
        raise ValueError("it has more numbers or sections than its class does")
    return opened
