"""ByteStreams."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint32_t, uint64_t

from cybytepool._args cimport (
    MANY_BYTES, MANY_ITEMS, as_bytes, as_index, as_integer_dtype, as_unsigned,
)
from cybytepool._reader cimport new_reader, read_from
from cybytepool._results cimport new_array
from cybytepool.columns.column cimport note_progress, read_columns
from cybytepool.columns.ints cimport IntColumn, new_int_column
from cybytepool.core cimport batch, export, streams as core
from cybytepool.core.decode cimport Output, count_vints, decode_all
from cybytepool.core.ints cimport OFFSET, RUN, STREAM_ID, VALUE, Ints, load_ints
from cybytepool.core.pool cimport Span, pool_bytes_used
from cybytepool.core.records cimport Records, between
from cybytepool.core.slices cimport SliceReader

import numpy as np

from cybytepool import _pickling


@cython.final
@cython.no_gc_clear
cdef class ByteStreams(Tenant):
    """ByteStreams(pool=None)\n--

    Append-only byte streams, numbered from 0, in `pool` or in a pool of their own.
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
        """Append values[i] to stream ids[i], for every i."""
        cdef IntColumn id_column = new_int_column(STREAM_ID)
        cdef IntColumn value_column = new_int_column(VALUE)
        cdef int64_t written = 0
        try:
            id_column.take(ids)
            value_column.take(values)
            read_columns((id_column, value_column))
            write_vints(self, id_column.ints, value_column.ints, &written)
        except BaseException as error:
            note_progress(error, written, (id_column, value_column))
            raise

    def write_many(self, ids: ArrayLike, offsets: ArrayLike, data: Buffer) -> None:
        """Append bytes offsets[i] to offsets[i + 1] of `data` to stream ids[i], for every i."""
        cdef IntColumn id_column = new_int_column(STREAM_ID)
        cdef IntColumn offset_column = new_int_column(OFFSET)
        cdef int64_t written = 0
        cdef Span span
        try:
            _owner = as_bytes(data, &span)
            id_column.take(ids)
            offset_column.take(offsets)
            read_columns((id_column, offset_column))
            if (itemsize := memoryview(data).itemsize) > 1:
                check_counts_bytes(&offset_column.ints, span.size, itemsize)
            write_many(self, id_column.ints, between(offset_column.ints, span), &written)
        except BaseException as error:
            note_progress(error, written, (id_column, offset_column))
            raise

    def read(self, id: int) -> bytes:
        """All of one stream."""
        cdef int64_t stream = as_index(id, "id")
        cdef SliceReader reader
        cdef const Streams* streams = self.acquire_shared()
        try:
            core.streams_reader(streams, stream, &reader)
            return read_from(streams.pool, &reader, INT64_MAX)
        finally:
            self.pool._leave()

    def read_vints(self, id: int, dtype: DTypeLike = "uint64") -> np.ndarray:
        """All of one stream, decoded."""
        cdef Span encoded
        cdef Output out
        dtype = as_integer_dtype(dtype)
        _data = as_bytes(self.read(id), &encoded)
        values = new_output(count_vints(encoded.data, encoded.size), dtype, &out)
        if encoded.size < MANY_BYTES:
            decode_all(encoded.data, encoded.size, &out)
        else:
            with nogil:
                decode_all(encoded.data, encoded.size, &out)
        return values

    def reader(self, id: int) -> ByteSliceReader:
        """A reader of one stream as it is now."""
        cdef int64_t stream = as_index(id, "id")
        cdef SliceReader reader
        cdef const Streams* streams = self.acquire_shared()
        try:
            core.streams_reader(streams, stream, &reader)
            generation = streams.pool.generation
        finally:
            self.pool._leave()
        return new_reader(self, &reader, generation)

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        """All streams as (offsets, data): stream i is data[offsets[i]:offsets[i + 1]]."""
        cdef int64_t* offset_items
        cdef uint8_t* data_items
        cdef const Streams* streams = self.acquire_shared()
        try:
            offsets = new_array(streams.size + 1, np.int64, &offset_items)
            data = new_array(core.streams_num_bytes(streams), np.uint8, &data_items)
            with nogil:
                export.streams_export(streams, offset_items, data_items)
        finally:
            self.pool._leave()
        return offsets, data

    def export_vints(self, dtype: DTypeLike = "uint64") -> tuple[np.ndarray, np.ndarray]:
        """All streams decoded, as (offsets, values)."""
        cdef int64_t* offset_items
        cdef int64_t count
        cdef Output out
        dtype = as_integer_dtype(dtype)
        cdef const Streams* streams = self.acquire_shared()
        try:
            with nogil:
                count = export.streams_count_vints(streams)
            offsets = new_array(streams.size + 1, np.int64, &offset_items)
            values = new_output(count, dtype, &out)
            with nogil:
                export.streams_export_vints(streams, offset_items, &out)
        finally:
            self.pool._leave()
        return offsets, values

    def clear(self) -> None:
        """Forget every stream, and reset a pool that was made for it if nothing else is there."""
        self.pool._enter()
        try:
            self._move_out()
            core.streams_free(&self._streams)
        finally:
            self.pool._leave()

    def __reduce_ex__(self, protocol: int) -> tuple:
        cdef uint32_t* id_items
        cdef int64_t* offset_items
        cdef uint8_t* data_items
        cdef int64_t count
        cdef const Streams* streams = self.acquire_shared()
        try:
            count = streams.num_pages * core.PAGE_STREAMS
            ids = new_array(count, np.uint32, &id_items)
            offsets = new_array(count + 1, np.int64, &offset_items)
            data = new_array(core.streams_num_bytes(streams), np.uint8, &data_items)
            with nogil:
                count = export.streams_export_sparse(streams, id_items, offset_items, data_items)
        finally:
            self.pool._leave()
        arrays = (ids[:count], offsets[:count + 1], data)
        return _pickling.reduce(ByteStreams, protocol, (streams.pool.max_bytes,), arrays)

    @staticmethod
    def _restore(fields: tuple[int, ...], buffers: tuple[Buffer, ...]) -> ByteStreams:
        max_bytes, = fields
        ids, offsets, data = buffers
        ids = np.frombuffer(ids, "<u4")
        if np.count_nonzero(ids[1:] <= ids[:-1]):
            raise ValueError("the stream ids do not rise")
        streams = ByteStreams()
        streams.write_many(ids, _pickling.strings_of(offsets, data).offsets, data)
        streams.pool.max_bytes = None if max_bytes == -1 else max_bytes
        return streams


cdef int check_counts_bytes(const Ints* offsets, int64_t size, int64_t itemsize) except -1:
    """Offsets into an array that were meant to count its items would silently store a part."""
    cdef uint64_t[RUN] run
    cdef int64_t start, count, i
    for start in range(0, offsets.size, RUN):
        count = min(<int64_t>RUN, offsets.size - start)
        load_ints(offsets, OFFSET, start, count, run)
        for i in range(count):
            is_last = start + i == offsets.size - 1
            if run[i] % itemsize or (is_last and 0 < <int64_t>run[i] * itemsize == size):
                raise ValueError(
                    f"offsets[{start + i}] is {run[i]}, which seems to count items of {itemsize} "
                    f"bytes. Offsets count bytes: multiply them by {itemsize}, or if they do count "
                    "bytes, pass the data as an array of uint8"
                )
    return 0


cdef int write_vints(ByteStreams owner, Ints ids, Ints values, int64_t* written) except -1:
    cdef Streams* streams = owner.acquire()
    try:
        if ids.size < MANY_ITEMS:
            return batch.streams_write_vints(streams, ids, values, written)
        with nogil:
            return batch.streams_write_vints(streams, ids, values, written)
    finally:
        owner.pool._leave()


cdef int write_many(ByteStreams owner, Ints ids, Records records, int64_t* written) except -1:
    cdef Streams* streams = owner.acquire()
    try:
        if ids.size < MANY_ITEMS and records.data.size < MANY_BYTES:
            return batch.streams_write_many(streams, ids, records, written)
        with nogil:
            return batch.streams_write_many(streams, ids, records, written)
    finally:
        owner.pool._leave()


cdef object new_output(int64_t count, object dtype, Output* out):
    cdef int itemsize = dtype.itemsize
    cdef int value_bits = 8 * itemsize - (dtype.kind == "i")
    out[0] = Output(NULL, itemsize, ~<uint64_t>0 >> (64 - value_bits), 0, count)
    return new_array(count, dtype, &out.data)
