"""ByteStreams, from Python and from cimport."""

cimport cython
from libc.stdint cimport INT64_MAX, UINT64_MAX

from cybytepool._pool cimport as_pool
from cybytepool._slice_files cimport read_up_to, wrap_reader
from cybytepool.columns.batch cimport (
    Argument, Progress, argument_for, line_up, read_integers, run_batch,
)
from cybytepool.columns.column cimport Column
from cybytepool.columns.typed cimport VINT, Type, as_number
from cybytepool.inputs.integers cimport Integers, integers_of
from cybytepool.inputs.strings cimport Strings, between, check_strings, string_at, strings_of
from cybytepool.keyed.store cimport (
    KeyedStore, acquire_store, attempt, borrow_store, lock_store, locked, open_store,
)
from cybytepool.pool.shared cimport must_retry, unlock
from cybytepool.pool.undo cimport Undo, undo_begin, undo_end, undo_keep
from cybytepool.runtime.arguments cimport as_bytes, as_index
from cybytepool.runtime.arrays cimport UINT64
from cybytepool.runtime.pacing cimport ITEM_WORK, MUCH_WORK, run_native
from cybytepool.storage.sections cimport Source
from cybytepool.streams.batch cimport Batch, merge_streams, write_batch
from cybytepool.streams.buffer cimport catch_up, prepare_for_undo
from cybytepool.streams.export cimport (
    count_all_vints, decode_vints, export_all, export_all_vints, export_bytes, export_vints,
    gather_vints, output_of, take_vints,
)
from cybytepool.streams.gather cimport (
    Selection, copy_streams, measure_streams, select, selection_of,
)
from cybytepool.streams.pages cimport bytes_beside_pool, check_stream_id
from cybytepool.streams.single cimport (
    fetch_next_streams, open_stream, write_stream, write_stream_vint,
)
from cybytepool.streams.staged cimport Staged, Write, undo_note_staged, write_staged
from cybytepool.structs cimport int64s

import copy

import numpy as np

from cybytepool.columns import forms
from cybytepool.runtime.arguments import shown
from cybytepool.storage.classes import opens

cdef Type WRITTEN_ID = Type(forms.WRITTEN_ID, "id", "ids")
cdef Type READ_ID = Type(forms.READ_ID, "id", "ids")
cdef Type OFFSET = Type(forms.OFFSET, "offset", "offsets")


@cython.no_gc_clear
cdef class ByteStreams(Structure):
    """ByteStreams(pool=None)\n--

    Append-only byte streams, numbered from 0, in `pool` or in a pool of their own.

    >>> streams = ByteStreams()
    >>> streams.write(2, b"log")
    >>> len(streams), streams.read(2), streams.read(0)
    (3, b'log', b'')
    """

    def __cinit__(self, pool: ByteBlockPool | None = None):
        self.pool = ByteBlockPool() if pool is None else as_pool(pool)
        cdef KeyedStore store = KeyedStore()
        store.begin("ByteStreams", self.pool._shared, pool is None, None, True)
        self._store = store

    cdef Streams* acquire(self) except NULL:
        acquire_store(<KeyedStore>self._store, True)
        return streams_of(self)

    cdef const Streams* acquire_shared(self) except NULL:
        acquire_store(<KeyedStore>self._store, False)
        return streams_of(self)

    cdef Streams* borrow(self) except NULL:
        borrow_store(<KeyedStore>self._store)
        return streams_of(self)

    def __repr__(self) -> str:
        size = (<KeyedStore>self._store).streams.size
        return f"<ByteStreams: {size} streams, {self.bytes_used} bytes used>"

    def __len__(self) -> int:
        return (<KeyedStore>self._store).size()

    def write(self, id: int, data: Buffer) -> None:
        """Append `data` to a stream."""
        cdef int64_t stream = as_number(WRITTEN_ID, id)
        cdef Span span
        data = as_bytes(data, &span)
        cdef Streams* streams = streams_of(self)
        while attempt(<KeyedStore>self._store, True):
            try:
                run_native(span.size, streams_write, streams, stream, span.data, span.size)
                return
            finally:
                if leave(self):
                    continue

    def write_vint(self, id: int, value: int) -> None:
        """Append an integer from 0 to 2**64 - 1 to a stream, in one to ten bytes."""
        cdef int64_t stream = as_number(WRITTEN_ID, id)
        cdef uint64_t number = as_number(VINT, value)
        lock_store(<KeyedStore>self._store, True)
        try:
            streams_write_vint(streams_of(self), stream, number)
        finally:
            unlock((<KeyedStore>self._store).shared)

    def write_vints(self, ids: ArrayLike, values: ArrayLike) -> None:
        """write_vint(ids[i], values[i]), for every i.

        >>> streams = ByteStreams()
        >>> streams.write_vints([1, 0, 1], [7, 8, 300])
        >>> streams.read_vints(1).tolist()
        [7, 300]
        """
        run_batch(write_vint_columns, self, (ids, values))

    def write_many(self, ids: ArrayLike, offsets: ArrayLike, data: Buffer) -> None:
        """Append bytes offsets[i] to offsets[i + 1] of `data` to stream ids[i], for every i.

        >>> streams = ByteStreams()
        >>> streams.write_many([1, 0, 1], [0, 5, 10, 15], b"open;quit;save;")
        >>> streams.read(1)
        b'open;save;'
        """
        run_batch(write_record_columns, self, (ids, offsets, data))

    def read(self, id: int) -> bytes:
        """All of one stream, as bytes. An id that is not from 0 to len() - 1 is an IndexError."""
        return read_stream(self, as_index(id, "id"))

    def read_vints(self, id: int, dtype: DTypeLike = "uint64") -> np.ndarray:
        """All of one stream, decoded. A value too large for `dtype` is an OverflowError."""
        cdef Span encoded
        dtype = as_integer_dtype(dtype)
        _data = as_bytes(read_stream(self, as_index(id, "id")), &encoded)
        cdef int64_t[2] offsets = [0, encoded.size]
        return decode_vints(encoded.data, offsets, 1, id, dtype, output_of(dtype))

    def reader(self, id: int) -> ByteSliceReader:
        """A ByteSliceReader, which is a binary file, of one stream as it is now."""
        cdef int64_t stream = as_index(id, "id")
        cdef SliceReader reader
        cdef KeyedStore store = <KeyedStore>self._store
        while attempt(store, False):
            try:
                open_stream(&store.streams, stream, &reader)
                generation = store.streams.pool.generation
                return wrap_reader(self.pool, (self, store.runs), &reader, generation)
            finally:
                if leave(self):
                    continue

    def export(self, ids: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Copy out all streams, or those of `ids`: the i-th is data[offsets[i]:offsets[i + 1]].

        >>> streams = ByteStreams()
        >>> streams.write_many([1, 0, 1], [0, 1, 2, 3], b"abc")
        >>> offsets, data = streams.export()
        >>> offsets.tolist(), data.tobytes()
        ([0, 1, 3], b'bac')
        """
        cdef Column chosen = read_integers(READ_ID, ids)
        while attempt(<KeyedStore>self._store, False):
            try:
                return export_bytes(streams_of(self), ids_in(chosen))
            finally:
                if leave(self):
                    continue

    def export_vints(
        self, dtype: DTypeLike = "uint64", ids: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """export(), decoded: the i-th stream's values are values[offsets[i]:offsets[i + 1]]."""
        cdef Column chosen = read_integers(READ_ID, ids)
        dtype = as_integer_dtype(dtype)
        while attempt(<KeyedStore>self._store, False):
            try:
                return export_vints(streams_of(self), ids_in(chosen), dtype, output_of(dtype))
            finally:
                if leave(self):
                    continue

    def merge(self, other: ByteStreams, ids: ArrayLike | None = None) -> None:
        """Append stream i of `other` to stream i, or to stream ids[i]: all of them, or none."""
        if not isinstance(other, ByteStreams):
            raise TypeError(f"other must be a ByteStreams, not {shown(other, True)}")
        cdef Column targets = read_integers(WRITTEN_ID, ids, len(other))
        cdef KeyedStore store = self._store
        cdef KeyedStore source = (<ByteStreams>(copy.copy(self) if other is self else other))._store

        def append() -> None:
            run_native(MUCH_WORK, merge_streams, &store.streams, &source.streams, ids_in(targets))

        locked(store, True, append, source)


@opens("ByteStreams")
def _open(Source source not None) -> ByteStreams:
    cdef ByteStreams opened = ByteStreams()
    open_store(opened._store, source)
    return opened


cdef inline Streams* streams_of(ByteStreams owner) noexcept:
    return &(<KeyedStore>owner._store).streams


cdef inline bint leave(ByteStreams owner) except -1:
    return must_retry((<KeyedStore>owner._store).shared)


cdef bytes read_stream(ByteStreams owner, int64_t id):
    cdef SliceReader reader
    while attempt(<KeyedStore>owner._store, False):
        try:
            open_stream(streams_of(owner), id, &reader)
            return read_up_to(streams_of(owner).pool, &reader, INT64_MAX)
        finally:
            if leave(owner):
                continue


cdef object as_integer_dtype(object dtype):
    if type(dtype) is str and dtype == "uint64":  # the default, which NumPy is slow to parse
        return UINT64
    if isinstance(dtype, (list, np.ndarray)):
        raise TypeError("the first argument is the dtype: to choose streams, pass ids=...")
    if isinstance(dtype, tuple):  # NumPy would read a pair of types as one of them
        raise TypeError(f"dtype must be one integer type, not {shown(dtype, True)}")
    dtype = np.dtype(dtype)
    if dtype.kind not in "iu" or not dtype.isnative:
        raise TypeError(f"dtype must be an integer type in native byte order, not {dtype}")
    return dtype


cdef inline const Integers* ids_in(Column column) noexcept:
    return NULL if column is None else &column.input.numbers


cdef int write_columns(ByteStreams owner, Batch batch, int64_t size, Progress progress) except -1:
    cdef int64_t work = ITEM_WORK * batch.ids.size + size
    while attempt(<KeyedStore>owner._store, True):
        try:
            return run_native(work, write_batch, streams_of(owner), &batch, &progress.written)
        finally:
            if leave(owner):
                continue


cdef tuple ids_with(Type second, tuple given, Progress progress):
    cdef Argument ids = argument_for(WRITTEN_ID, given[0]), others = argument_for(second, given[1])
    others.extra = second is OFFSET
    line_up([ids, others], progress)
    return ids.read().checked(), others.read().checked()


cdef object write_vint_columns(object owner, tuple arguments, Progress progress):
    cdef Column ids, values
    ids, values = ids_with(VINT, arguments, progress)
    write_columns(owner, Batch(&ids.input.numbers, &values.input.numbers, NULL), 0, progress)


cdef object write_record_columns(object owner, tuple arguments, Progress progress):
    cdef Column ids, offsets
    cdef Span data
    _owner = as_bytes(arguments[2], &data)
    if (itemsize := memoryview(arguments[2]).itemsize) > 1:
        raise ValueError(
            f"offsets into this data could count items of {itemsize} bytes, or bytes. Pass "
            f'data.view("u1"), and offsets in bytes: multiply those that count items by {itemsize}'
        )
    ids, offsets = ids_with(OFFSET, arguments, progress)
    cdef Strings records = between(offsets.input.numbers, data)
    write_columns(owner, Batch(&ids.input.numbers, NULL, &records), data.size, progress)


# From cimport. These keep the private modules out of the ABI.

cdef int write_any(Streams* streams, int64_t id, const uint8_t* data, int64_t size) except -1 nogil:
    return write_stream(streams, id, data, size)


cdef int write_any_vint(Streams* streams, int64_t id, uint64_t value) except -1 nogil:
    return write_stream_vint(streams, id, value)


cdef int streams_reader(const Streams* streams, int64_t id, SliceReader* reader) except -1 nogil:
    open_stream(streams, id, reader)
    fetch_next_streams(streams, id)


cdef int64_t streams_bytes_used(const Streams* streams) noexcept nogil:
    return bytes_beside_pool(streams)


cdef int records_get(const Records* records, int64_t index, Span* record) except -1 nogil:
    cdef int64_t start = records.offsets[index]
    cdef int64_t end = records.offsets[index + 1]
    cdef Strings strings
    if 0 <= start <= end <= records.data.size:
        record[0] = Span(records.data.data + start, end - start)
        return 0
    strings = strings_of(records[0])
    return string_at(&strings, index, record)  # which says what is wrong


cdef int64_t records_check(const Records* records, int64_t longest) except -1 nogil:
    cdef Strings strings = strings_of(records[0])
    return check_strings(&strings, longest)


cdef int streams_write_vints(
    Streams* streams, Ints ids, Ints values, int64_t* written
) except -1 nogil:
    cdef Integers id_column = integers_of(ids)
    cdef Integers value_column = integers_of(values)
    cdef Batch batch = Batch(&id_column, &value_column, NULL)
    written[0] = 0
    return write_batch(streams, &batch, written)


cdef int streams_write_many(
    Streams* streams, Ints ids, Records records, int64_t* written
) except -1 nogil:
    cdef Integers id_column = integers_of(ids)
    cdef Strings strings = strings_of(records)
    cdef Batch batch = Batch(&id_column, NULL, &strings)
    written[0] = 0
    return write_batch(streams, &batch, written)


cdef int streams_commit_vints(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count
) except -1 nogil:
    cdef Staged staged = Staged(streams, <uint32_t*>ids, <Write*>values, 0, count)
    cdef Undo undo
    prepare_for_undo(streams, count)
    undo_begin(&undo, streams.pool)
    undo_note_staged(&undo, &staged, streams)
    try:
        write_staged(&staged, NULL, count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)


cdef int streams_merge(Streams* streams, const Streams* other, const Ints* ids) except -1 nogil:
    cdef Integers targets = integers_of(ids[0] if ids else int64s(NULL, 0))
    return merge_streams(streams, other, &targets if ids else NULL)


cdef int streams_export(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil:
    return export_all(streams, offsets, data)


cdef int64_t streams_count_vints(const Streams* streams) except -1 nogil:
    return count_all_vints(streams)


cdef int streams_export_vints(
    const Streams* streams, int64_t* offsets, Output* values
) except -1 nogil:
    return export_all_vints(streams, offsets, values)


cdef int64_t streams_measure(const Streams* streams, Ints ids, int64_t* offsets) except -1 nogil:
    cdef Integers chosen = integers_of(ids)
    cdef Selection selection
    select(streams, &chosen, &selection)
    offsets[0] = 0
    return measure_streams(&selection, 0, ids.size, offsets)


cdef int streams_take(
    const Streams* streams, Ints ids, const int64_t* offsets, uint8_t* data
) except -1 nogil:
    cdef Integers chosen = integers_of(ids)
    cdef Selection selection = selection_of(streams, &chosen)
    catch_up(streams)
    return copy_streams(&selection, 0, ids.size, offsets, data)


cdef int64_t streams_take_vints(
    const Streams* streams, Ints ids, int64_t* offsets, Output* values
) except -1 nogil:
    return take_vints(streams, integers_of(ids), offsets, values)


cdef int64_t streams_read_vints(
    const Streams* streams, int64_t id, uint64_t* values, int64_t capacity
) except -1 nogil:
    cdef Selection selection = selection_of(streams, NULL)
    cdef Output out = Output(values, 8, UINT64_MAX, 0, capacity)
    cdef int64_t end
    check_stream_id(streams, id)
    catch_up(streams)
    gather_vints(&selection, id, 1, &end, &out)
    return out.size
