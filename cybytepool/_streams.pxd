# ByteStreams, and the functions on its struct. docs/cimport.md says what each does.

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t

from cybytepool._pool cimport ByteBlockPool
from cybytepool._structure cimport Structure
from cybytepool.core.slices cimport SliceReader
from cybytepool.runtime.machine cimport Span, likely, prefetch_write
from cybytepool.runtime.vint cimport SHORT_VINT_BITS, short_vint, vint_size
from cybytepool.structs cimport (
    Ints, Output, Records, Streams, count_writes, cursor_of, try_write, try_write_word,
)


@cython.final
cdef class ByteStreams(Structure):
    cdef readonly ByteBlockPool pool
    """The ByteBlockPool that holds the streams."""

    cdef Streams* acquire(self) except NULL               # the pool's lock, until release()
    cdef const Streams* acquire_shared(self) except NULL  # the same, to read beside others
    cdef Streams* borrow(self) except NULL                # for a thread that holds it already

# For when try_write and try_write_word cannot. Those must stay small enough to be inlined.
cdef int write_any(Streams* streams, int64_t id, const uint8_t* data, int64_t size) except -1 nogil
cdef int write_any_vint(Streams* streams, int64_t id, uint64_t value) except -1 nogil

cdef int streams_reader(const Streams* streams, int64_t id, SliceReader* reader) except -1 nogil
cdef int64_t streams_bytes_used(const Streams* streams) noexcept nogil

cdef int records_get(const Records* records, int64_t index, Span* record) except -1 nogil
cdef int64_t records_check(const Records* records, int64_t longest) except -1 nogil
cdef int streams_write_vints(
    Streams* streams, Ints ids, Ints values, int64_t* written
) except -1 nogil
cdef int streams_write_many(
    Streams* streams, Ints ids, Records records, int64_t* written
) except -1 nogil
cdef int streams_commit_vints(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count
) except -1 nogil
cdef int streams_merge(Streams* streams, const Streams* other, const Ints* ids) except -1 nogil

cdef int streams_export(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil
cdef int64_t streams_count_vints(const Streams* streams) except -1 nogil
cdef int streams_export_vints(
    const Streams* streams, int64_t* offsets, Output* values
) except -1 nogil
cdef int64_t streams_measure(const Streams* streams, Ints ids, int64_t* offsets) except -1 nogil
cdef int streams_take(
    const Streams* streams, Ints ids, const int64_t* offsets, uint8_t* data
) except -1 nogil
cdef int64_t streams_take_vints(
    const Streams* streams, Ints ids, int64_t* offsets, Output* values
) except -1 nogil
cdef int64_t streams_read_vints(
    const Streams* streams, int64_t id, uint64_t* values, int64_t capacity
) except -1 nogil


cdef inline void streams_prefetch(const Streams* streams, int64_t id) noexcept nogil:
    if <uint64_t>id < <uint64_t>streams.size and not streams.buffer.size:
        prefetch_write(cursor_of(streams, id))


cdef inline int streams_write(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    if not try_write(streams, id, data, size):
        return write_any(streams, id, data, size)
    count_writes(streams, id, 0, size)
    return 0


cdef inline int streams_write_vint(Streams* streams, int64_t id, uint64_t value) except -1 nogil:
    cdef int64_t size = vint_size(value)
    if likely(value >> SHORT_VINT_BITS == 0):
        if try_write_word(streams, id, short_vint(<uint32_t>value, size), size):
            count_writes(streams, id, 1, size)
            return 0
    return write_any_vint(streams, id, value)
