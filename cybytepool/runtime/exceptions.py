"""The library's own exceptions."""

import pickle
from collections.abc import Sequence
from typing import Any


class PoolFullError(MemoryError):
    """The pool has reached `max_bytes`, or the end of its address space.

    After a batch, `written` is the number of its leading records that were stored, and
    `unwritten` has the items that were taken from an iterator or a stream and not stored.
    """

    __module__ = "cybytepool"

    written: int = 0
    unwritten: Sequence[Any] = ()


class InexactError(OverflowError, ValueError):
    """A number or a time cannot be held exactly by the type that it is for."""

    __module__ = "cybytepool"


class BadPickleError(pickle.UnpicklingError, ValueError):
    """A pickle is damaged, or of a format newer than this release."""

    __module__ = "cybytepool"


class BadFileError(ValueError):
    """A saved file is damaged, cut short, not one of ours, or of a newer format."""

    __module__ = "cybytepool"
