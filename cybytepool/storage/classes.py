"""The classes that can be stored, by name."""

import importlib
from typing import Any

MODULES = {
    "ByteStreams": "_streams",
    "TermTable": "_terms",
    "IntTable": "_int_table",
    "MultiMap": "_multimap",
    "InvertedIndex": "_index",
}
# What opening raises when what was stored makes no sense.
INCONSISTENT = (ValueError, TypeError, OverflowError, EOFError, IndexError, RecursionError)


def open_stored(kind: str, source: Any) -> Any:
    if kind not in MODULES:
        raise ValueError(f"there is no class {kind!r}")
    opened = getattr(importlib.import_module(f"cybytepool.{MODULES[kind]}"), kind)._open(source)
    source.check_all_taken()
    return opened
