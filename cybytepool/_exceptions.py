"""The library's own exception."""


class PoolFullError(MemoryError):
    """The pool has reached `max_bytes`, or the end of its address space.

    After a batch, `written` is the number of its leading records that were stored.
    """

    __module__ = "cybytepool"

    written: int = 0
