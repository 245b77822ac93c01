"""The library's own exceptions."""

import pickle


class PoolFullError(MemoryError):
    """The pool has reached `max_bytes`, or the end of its address space.

    After a batch, `written` is the number of its leading records that were stored.
    """

    __module__ = "cybytepool"

    written: int = 0


class BadPickleError(pickle.UnpicklingError, ValueError):
    """A pickle is damaged, or of a format newer than this release."""

    __module__ = "cybytepool"
