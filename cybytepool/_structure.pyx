"""What all five structures have."""

cimport cython
from libc.stdint cimport int64_t

from cybytepool.keyed.store cimport KeyedStore, attempt, locked
from cybytepool.pool.shared cimport lock_if_needed, must_retry, unlock
from cybytepool.runtime.lock cimport lock_acquire
from cybytepool.storage.sections cimport Source, Target

from cybytepool.storage import files, pickles
from cybytepool.storage.classes import open_stored


@cython.no_gc_clear
cdef class Structure:
    """The base of ByteStreams, TermTable, IntTable, MultiMap and InvertedIndex."""

    cdef void release(self) noexcept:
        (<KeyedStore>self._store).shared.release()

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.bytes_used

    def __reduce_ex__(self, protocol: int) -> tuple:
        memory = self._write_to(Target)
        kind = (<KeyedStore>self._store).kind
        return pickles.reduce(kind, memory.numbers, memory.sections, protocol)

    def __copy__(self) -> Self:
        memory = self._write_to(Target)
        return open_stored((<KeyedStore>self._store).kind, Source(memory.numbers, memory.sections))

    def __deepcopy__(self, memo: dict) -> Self:
        return self.__copy__()

    def _write_to(self, new_target: Callable[[], Target]) -> Target:
        cdef KeyedStore store = <KeyedStore?>self._store
        cdef Target target
        store.describe()
        while True:
            target = new_target()
            attempt(store, False)
            try:
                store.write_to(target)
                return target
            finally:
                if must_retry(store.shared):
                    continue

    @property
    def bytes_used(self) -> int:
        """The memory in use. That of a pool counts whole, shared or not; a mapped file does not."""
        cdef KeyedStore store = self._store
        if store is None:  # it is of no subclass
            return 0
        cdef bint has_locked = lock_if_needed(store.shared)
        cdef int64_t size = store.bytes_used()
        if has_locked:
            unlock(store.shared)
        return size

    def clear(self) -> None:
        """Forget everything, and free the memory. A pool that holds other data is left alone."""
        cdef KeyedStore store = <KeyedStore?>self._store
        lock_acquire(store.shared.lock, False)
        try:
            store.clear()
        finally:
            unlock(store.shared)

    def compact(self) -> None:
        """Lay each list or key out in one piece, and free the spare room. Writing can go on."""
        cdef KeyedStore store = <KeyedStore?>self._store
        locked(store, True, lambda: store.compact())

    def save(self, path: str | os.PathLike) -> None:
        """Write the contents to a file, for load(). The path gets all of it, or stays as it was.

        >>> table = TermTable()
        >>> ids = table.add_many(["pear", "fig"])
        >>> table.save("terms.cbp")
        >>> list(load("terms.cbp"))
        [b'pear', b'fig']
        """
        files.save((<KeyedStore?>self._store).kind, self._write_to, path)
