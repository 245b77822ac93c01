"""ByteStreams."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from cybytepool._args cimport (
    MANY_BYTES, MANY_ITEMS, as_bytes, as_index, as_integer_dtype, as_unsigned,
)
from cybytepool._exports cimport decode_vints, export_bytes, export_vints
from cybytepool._reader cimport new_reader, read_from
from cybytepool.columns.ints cimport IntColumn, new_int_column
from cybytepool.columns.progress cimport Progress, note_progress
from cybytepool.core cimport batch, streams as core
from cybytepool.core.ints cimport ANY, OFFSET, STREAM_ID, VALUE, Ints, Role
from cybytepool.core.pacing cimport Pacer, new_pacer
from cybytepool.core.pool cimport Span, pool_bytes_used
from cybytepool.core.records cimport Records, between
from cybytepool.core.slices cimport SliceReader
from cybytepool.core.stream_merging cimport streams_merge
from cybytepool.storage.parts cimport (
    compact_streams, open_cap, open_streams, store_cap, store_streams,
)
from cybytepool.storage.source cimport Source
from cybytepool.storage.store cimport Store

import copy


@cython.final
@cython.no_gc_clear
cdef class ByteStreams(Tenant):
    """ByteStreams(pool=None)\n--

    Append-only byte streams, numbered from 0, in `pool` or in a pool of their own.

    len() is the highest id written plus one, and the ids between are empty streams. Ids should
    be dense: turn other keys into ids with a TermTable or an IntTable, or use a MultiMap.

    >>> streams = ByteStreams()
    >>> streams.write(2, b"log")
    >>> len(streams), streams.read(2), streams.read(0)
    (3, b'log', b'')
    """

    def __cinit__(self, pool: ByteBlockPool | None = None):
        self._move_in(pool)
        self._streams.pool = &self.pool._pool

    def __dealloc__(self):
        core.streams_free(&self._streams)

    cdef Streams* acquire(self) except NULL:
        self._enter()
        return &self._streams

    cdef const Streams* acquire_shared(self) except NULL:
        self._enter_shared()
        return &self._streams

    cdef Streams* borrow(self) except NULL:
        self._borrow()
        return &self._streams

    def __repr__(self) -> str:
        return f"<ByteStreams: {self._streams.size} streams, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        self.pool._wait_turn()
        self._check_fresh()
        return self._streams.size

    @property
    def bytes_used(self) -> int:
        """The memory in cursors, and in the whole pool, shared or not."""
        self.pool._wait_turn()
        return core.streams_bytes_used(&self._streams) + pool_bytes_used(self._streams.pool)

    def write(self, id: int, data: Buffer) -> None:
        """Append `data` to a stream."""
        cdef int64_t stream = as_unsigned(id, STREAM_ID)
        cdef Span span
        data = as_bytes(data, &span)
        cdef Streams* streams = self.acquire()
        try:
            if span.size < MANY_BYTES:
                core.streams_write(streams, stream, span.data, span.size)
            else:
                with nogil:
                    core.streams_write(streams, stream, span.data, span.size)
        finally:
            self.pool._leave()

    def write_vint(self, id: int, value: int) -> None:
        """Append an integer from 0 to 2**64 - 1 to a stream, in one to ten bytes."""
        cdef int64_t stream = as_unsigned(id, STREAM_ID)
        cdef uint64_t number = as_unsigned(value, VALUE)
        cdef Streams* streams = self.acquire()
        try:
            core.streams_write_vint(streams, stream, number)
        finally:
            self.pool._leave()

    def write_vints(self, ids: ArrayLike, values: ArrayLike) -> None:
        """Append values[i] to stream ids[i] as a vint, for every i.

        Args:
            ids: A column of stream ids.
            values: A column of as many integers, from 0 to 2**64 - 1.

        Returns:
            None.

        Raises:
            TypeError: If an item is missing or is not an integer.
            ValueError: If the lengths differ, or an id is not from 0 to 2**31 - 1.
            OverflowError: If a value is out of range.
            PoolFullError: If the pool fills up. The first `error.written` values are stored.

        >>> streams = ByteStreams()
        >>> streams.write_vints([1, 0, 1], [7, 8, 300])
        >>> streams.read_vints(1).tolist()
        [7, 300]
        """
        cdef Progress progress = None
        try:
            progress = Progress()
            write_vints(self, ids, values, progress)
            progress.finish()
        except BaseException as error:
            note_progress(error, progress)
            raise

    def write_many(self, ids: ArrayLike, offsets: ArrayLike, data: Buffer) -> None:
        """Append bytes offsets[i] to offsets[i + 1] of `data` to stream ids[i], for every i.

        Args:
            ids: A column of stream ids, one for each record.
            offsets: A column of len(ids) + 1 offsets. They count bytes.
            data: The records end to end, in a bytes-like object whose items are bytes.

        Returns:
            None.

        Raises:
            TypeError: If an id or an offset is not an integer, or `data` is not bytes-like.
            ValueError: If an id is not from 0 to 2**31 - 1, or the offsets are too few or too
                many, decrease or lie outside `data`, or its items are wider than a byte.
            PoolFullError: If the pool fills up. The first `error.written` records are stored.

        >>> streams = ByteStreams()
        >>> streams.write_many([1, 0, 1], [0, 5, 10, 15], b"open;quit;save;")
        >>> streams.read(1)
        b'open;save;'
        """
        cdef Progress progress = None
        try:
            progress = Progress()
            write_many(self, ids, offsets, data, progress)
            progress.finish()
        except BaseException as error:
            note_progress(error, progress)
            raise

    def read(self, id: int) -> bytes:
        """All of one stream, as bytes. An id that is not from 0 to len() - 1 is an IndexError."""
        cdef int64_t stream = as_index(id, "id")
        cdef SliceReader reader
        cdef const Streams* streams = self.acquire_shared()
        try:
            core.streams_reader(streams, stream, &reader)
            return read_from(streams.pool, &reader, INT64_MAX)
        finally:
            self.pool._leave()

    def read_vints(self, id: int, dtype: DTypeLike = "uint64") -> np.ndarray:
        """Decode all the vints of one stream.

        Args:
            id: The stream's id.
            dtype: The integer type of the result.

        Returns:
            An array of `dtype`.

        Raises:
            IndexError: If `id` is not from 0 to len() - 1.
            TypeError: If `dtype` is not an integer type.
            OverflowError: If a value is too large for `dtype`.
            ValueError: If the stream ends inside a vint.

        >>> streams = ByteStreams()
        >>> streams.write_vints([0, 0], [7, 300])
        >>> streams.read_vints(0, "int32").tolist()
        [7, 300]
        """
        cdef Span encoded
        dtype = as_integer_dtype(dtype)
        _data = as_bytes(self.read(id), &encoded)
        cdef int64_t[2] offsets = [0, encoded.size]
        return decode_vints(encoded.data, offsets, 1, id, dtype)

    def reader(self, id: int) -> ByteSliceReader:
        """A ByteSliceReader, which is a binary file, of one stream as it is now."""
        cdef int64_t stream = as_index(id, "id")
        cdef SliceReader reader
        cdef const Streams* streams = self.acquire_shared()
        try:
            core.streams_reader(streams, stream, &reader)
            generation, runs = streams.pool.generation, self._runs
        finally:
            self.pool._leave()
        return new_reader(self, runs, &reader, generation)

    def export(self, ids: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Copy out all streams, or those of `ids`, end to end.

        Args:
            ids: A column of stream ids, in any order, or None for all. An id of -1, or one past
                the last stream, gives an empty stream, so a table's find_many() can be passed.

        Returns:
            (offsets, data), of int64 and uint8. The i-th stream is data[offsets[i]:offsets[i + 1]].

        Raises:
            TypeError: If an id is not an integer.
            IndexError: If an id is less than -1.

        >>> streams = ByteStreams()
        >>> streams.write_many([1, 0, 1], [0, 1, 2, 3], b"abc")
        >>> offsets, data = streams.export()
        >>> offsets.tolist(), data.tobytes()
        ([0, 1, 3], b'bac')
        """
        cdef IntColumn chosen = None if ids is None else read_ids(ids, ANY)
        cdef const Streams* streams = self.acquire_shared()
        try:
            return export_bytes(streams, NULL if ids is None else &chosen.ints, 0)
        finally:
            self.pool._leave()

    def export_vints(
        self, dtype: DTypeLike = "uint64", ids: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Decode all streams, or those of `ids`, end to end.

        Args:
            dtype: The integer type of the values.
            ids: A column of stream ids, as for export(), or None for all.

        Returns:
            (offsets, values), of int64 and `dtype`. The i-th stream's values are
            values[offsets[i]:offsets[i + 1]].

        Raises:
            TypeError: If `dtype` is not an integer type, or an id is not an integer.
            IndexError: If an id is less than -1.
            OverflowError: If a value is too large for `dtype`.
            ValueError: If a stream ends inside a vint.

        >>> streams = ByteStreams()
        >>> streams.write_vints([1, 0, 1], [7, 8, 300])
        >>> offsets, values = streams.export_vints("int32")
        >>> offsets.tolist(), values.tolist()
        ([0, 1, 3], [8, 7, 300])
        """
        cdef IntColumn chosen = None if ids is None else read_ids(ids, ANY)
        dtype = as_integer_dtype(dtype)
        cdef const Streams* streams = self.acquire_shared()
        try:
            return export_vints(streams, NULL if ids is None else &chosen.ints, dtype)
        finally:
            self.pool._leave()

    def merge(self, other: ByteStreams, ids: ArrayLike | None = None) -> None:
        """Append stream i of `other` to stream i, or to stream ids[i], for every i.

        Args:
            other: A ByteStreams, which is left as it is.
            ids: A column of len(other) stream ids, which may repeat, or None.

        Returns:
            None.

        Raises:
            TypeError: If `other` is not a ByteStreams, or an id is not an integer.
            ValueError: If there are not len(other) ids, or one is not from 0 to 2**31 - 1.
            PoolFullError: If the pool fills up. Nothing is merged.

        >>> streams, other = ByteStreams(), ByteStreams()
        >>> streams.write(1, b"ab")
        >>> other.write(0, b"c")
        >>> streams.merge(other, ids=[1])
        >>> streams.read(1)
        b'abc'
        """
        if not isinstance(other, ByteStreams):
            raise TypeError(f"other must be a ByteStreams, not {other!r:.40}")
        cdef IntColumn targets = None if ids is None else read_ids(ids, STREAM_ID, len(other))
        cdef const Ints* target_ids = NULL if ids is None else &targets.ints
        cdef ByteStreams source = copy.copy(other) if other is self else other
        enter_both(self, source)
        try:
            with nogil:
                streams_merge(&self._streams, &source._streams, target_ids)
        finally:
            if source.pool is not self.pool:
                source.pool._leave()
            self.pool._leave()

    def compact(self) -> None:
        """Lay each stream out in one piece, outside the pool. Writing can go on.

        The pool's blocks are freed, unless something else has data there or a view of it.

        Returns:
            None.

        Raises:
            MemoryError: If there is no room for the copy that is made first.

        >>> streams = ByteStreams()
        >>> streams.write(0, b"kept")
        >>> streams.compact()
        >>> streams.read(0), streams.pool.num_blocks
        (b'kept', 0)
        """
        cdef Store store = Store()
        cdef Streams* streams = self.acquire()
        try:
            if streams.num_pages:
                compact_streams(store, streams)
                self._runs = store.sections
            self._vacate()
        finally:
            self.pool._leave()

    def clear(self) -> None:
        """Forget every stream, and reset a pool that was made for it if nothing else is there."""
        self.pool._enter()
        try:
            self._move_out()
            core.streams_free(&self._streams)
        finally:
            self.pool._leave()

    def _store(self, Store store not None) -> None:
        cdef const Streams* streams = self.acquire_shared()
        try:
            store_cap(store, streams.pool)
            store_streams(store, streams, True)
        finally:
            self.pool._leave()

    @staticmethod
    def _open(Source source not None) -> ByteStreams:
        cdef ByteStreams opened = ByteStreams()
        open_cap(source, opened._streams.pool)
        opened._runs = open_streams(source, &opened._streams)
        return opened


cdef IntColumn read_ids(object ids, Role role, int64_t expected=INT64_MAX - 1):
    cdef IntColumn column = new_int_column(role)
    cdef Pacer pacer = new_pacer()
    column.take(ids)
    if column.arrow is not None:
        column.take_container(column.arrow)
    if column.unread is not None:
        column.read(expected + 1, &pacer)
        column.finish()
    return column


cdef int enter_both(ByteStreams writer, ByteStreams reader) except -1:
    """In the order of their addresses, so that opposite merges cannot wait for each other."""
    cdef bint reader_first = <size_t><void*>reader.pool < <size_t><void*>writer.pool
    cdef ByteStreams first = reader if reader_first else writer
    if reader_first:
        reader.acquire_shared()
    else:
        writer.acquire()
    try:
        if reader_first:
            writer.acquire()
        elif reader.pool is writer.pool:
            reader._check_fresh()
        else:
            reader.acquire_shared()
    except BaseException:
        first.pool._leave()
        raise
    return 0


cdef int write_vints(ByteStreams owner, object ids, object values, Progress progress) except -1:
    cdef IntColumn id_column = new_int_column(STREAM_ID)
    cdef IntColumn value_column = new_int_column(VALUE)
    cdef int64_t* written = &progress.written
    id_column.take(ids)
    value_column.take(values)
    progress.read((id_column, value_column))
    cdef Streams* streams = owner.acquire()
    try:
        if id_column.size < MANY_ITEMS:
            return batch.streams_write_vints(streams, id_column.ints, value_column.ints, written)
        with nogil:
            return batch.streams_write_vints(streams, id_column.ints, value_column.ints, written)
    finally:
        owner.pool._leave()


cdef int write_many(
    ByteStreams owner, object ids, object offsets, object data, Progress progress
) except -1:
    cdef IntColumn id_column = new_int_column(STREAM_ID)
    cdef IntColumn offset_column = new_int_column(OFFSET)
    cdef Span span
    _owner = as_bytes(data, &span)
    if (itemsize := memoryview(data).itemsize) > 1:
        raise ValueError(
            f"offsets into this data could count items of {itemsize} bytes, or bytes. Pass "
            f'data.view("u1"), and offsets in bytes: multiply those that count items by {itemsize}'
        )
    id_column.take(ids)
    offset_column.take(offsets)
    progress.read((id_column, offset_column))
    cdef Records records = between(offset_column.ints, span)
    cdef Streams* streams = owner.acquire()
    try:
        if id_column.size < MANY_ITEMS and span.size < MANY_BYTES:
            return batch.streams_write_many(streams, id_column.ints, records, &progress.written)
        with nogil:
            return batch.streams_write_many(streams, id_column.ints, records, &progress.written)
    finally:
        owner.pool._leave()
