"""The base of the structures that live in a pool, and may share it."""

cimport cython

from cybytepool._lock cimport Lock
from cybytepool.core.machine cimport unlikely
from cybytepool.core.pool cimport pool_empty

from cybytepool import _pickling
from cybytepool.storage import files


@cython.no_gc_clear
cdef class Tenant:
    """The base of the structures that keep their data in a pool."""

    def __dealloc__(self):
        if self.pool is not None:
            set_occupant(self, False)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + getattr(self, "bytes_used", 0)

    def __reduce_ex__(self, protocol: int) -> tuple:
        return _pickling.reduce(self, protocol)

    def _store(self, store: object) -> None:
        raise NotImplementedError("only a subclass has anything to store")

    def save(self, path: str | os.PathLike) -> None:
        """Write the contents to a file, for load(). Other data in a shared pool is left out.

        Args:
            path: A str or a path-like object. A file that is already there is replaced.

        Returns:
            None.

        Raises:
            OSError: If the file cannot be written. The path gets all of it or stays as it was.

        >>> import os, tempfile
        >>> table = TermTable()
        >>> ids = table.add_many(["pear", "fig"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = os.path.join(folder, "terms.cbp")
        ...     table.save(path)
        ...     list(load(path))
        [b'pear', b'fig']
        """
        files.save(self, path)

    cdef void release(self) noexcept:
        self.pool.release()

    cdef int _move_in(self, object pool) except -1:
        """Live in `pool`, or in a new one if it is None."""
        if pool is not None and not isinstance(pool, ByteBlockPool):
            raise TypeError(f"pool must be a ByteBlockPool, not {pool!r:.60}")
        self.pool = ByteBlockPool() if pool is None else pool
        self._made_pool = pool is None
        self.pool._is_automatic |= self._made_pool
        self._num_resets = self.pool._num_resets
        return 0

    cdef int _enter(self) except -1:
        self.pool.acquire()
        if unlikely(self._num_resets != self.pool._num_resets):
            refuse_stale(self)
        if unlikely(not self._is_occupant):
            set_occupant(self, True)
        return 0

    cdef int _enter_shared(self) except -1:
        self.pool.acquire_shared()
        if unlikely(self._num_resets != self.pool._num_resets):
            refuse_stale(self)
        return 0

    cdef int _borrow(self) except -1:
        self.pool.borrow()
        self._check_fresh()
        if not (<Lock>self.pool._lock).is_shared:
            set_occupant(self, True)
        return 0

    cdef int _check_fresh(self) except -1:
        if self._num_resets != self.pool._num_resets:
            raise was_reset(self)
        return 0

    cdef int _move_out(self) except -1:
        """For clear(), under the lock. The last to leave a pool that one of them made resets it."""
        cdef ByteBlockPool pool = self.pool
        if is_last(self) and (self._made_pool or (pool._is_automatic and not pool._num_views)):
            pool._empty()
        set_occupant(self, False)
        self._num_resets = pool._num_resets
        self._num_clears += 1
        self._runs = self._file = None
        return 0

    cdef void _vacate(self) noexcept:
        """After compacting: empty the pool, if nothing else has data there or a view of it."""
        if is_last(self) and self.pool._pool.stop and not self.pool._num_views:
            pool_empty(&self.pool._pool)
        set_occupant(self, False)


cdef bint is_last(Tenant tenant) noexcept:
    cdef bint is_counted = tenant._is_occupant and tenant._num_resets == tenant.pool._num_resets
    return tenant.pool._num_occupants == is_counted and not tenant.pool._pool.has_raw_data


cdef void set_occupant(Tenant tenant, bint is_occupant) noexcept:
    with cython.critical_section(tenant.pool):  # a tenant may die on any thread, without the lock
        if tenant._num_resets == tenant.pool._num_resets:
            tenant.pool._num_occupants += is_occupant - tenant._is_occupant
    tenant._is_occupant = is_occupant


cdef int refuse_stale(Tenant tenant) except -1:
    tenant.pool._leave()
    raise was_reset(tenant)


cdef object was_reset(object user):
    cause = "reset" if isinstance(user, Tenant) else "reset, or emptied by clear() or compact()"
    return ValueError(f"this {type(user).__name__} cannot be used: its pool was {cause}")
