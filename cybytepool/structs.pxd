# The structs that dependent modules see. What an `owner` points to is private.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport SliceWriter, write_if_room, write_vint
from cybytepool.pool.calls cimport spill_whole
from cybytepool.runtime.machine cimport Span, likely
from cybytepool.runtime.vint cimport vint_size


cdef enum:
    MAX_STREAM_ID = 0x7FFFFFFF
    PAGE_BITS = 8
    PAGE_IDS = 256

# A batch's input and output

cdef struct Ints:
    const void* data
    int64_t size
    int itemsize
    bint is_signed

cdef struct Records:  # record i is data[offsets[i]:offsets[i + 1]]
    const int64_t* offsets
    Span data
    int64_t size

cdef struct Output:   # an array of integers being filled
    void* data        # NULL to count the values and keep none
    int itemsize
    uint64_t largest  # the largest value that an item holds
    int64_t size      # values seen: any past `capacity` are not kept
    int64_t capacity

# Streams by id. streams/pages.pxd explains them.

cdef struct Page:
    SliceWriter cursors[PAGE_IDS]
    int64_t start        # the address of its first stream; -1 in the blank page

cdef struct Totals:      # they let an export size its output
    int64_t num_vints
    int64_t vint_bytes   # written as vints
    int64_t raw_bytes    # written otherwise

cdef struct Streams:
    Pool* pool
    Page** pages         # one not yet made is the blank page, whose cursors are all zero
    int64_t size         # the highest id written, plus one
    Totals totals
    int64_t capacity     # of `pages`
    int64_t num_pages    # made
    uint64_t generation  # changes whenever readers of its streams stop being good
    const void* runs     # private

# Tables, and the index

cdef struct Terms:
    Pool* pool
    int64_t size
    int64_t num_bytes    # of all terms together
    uint64_t generation  # changes whenever Spans of its terms stop being good
    void* owner
    int64_t (*find)(void* owner, Span term) except -2 nogil
    int64_t (*add)(void* owner, Span term) except -1 nogil

cdef struct IntKeys:
    int64_t size
    bint is_signed
    void* owner

cdef struct Index:
    Terms* terms
    Streams* streams
    int64_t num_docs
    bint has_positions
    void* owner


cdef inline Ints int32s(const int32_t* data, int64_t size) noexcept nogil:
    return Ints(data, size, 4, True)


cdef inline Ints uint32s(const uint32_t* data, int64_t size) noexcept nogil:
    return Ints(data, size, 4, False)


cdef inline Ints int64s(const int64_t* data, int64_t size) noexcept nogil:
    return Ints(data, size, 8, True)


cdef inline Ints uint64s(const uint64_t* data, int64_t size) noexcept nogil:
    return Ints(data, size, 8, False)


cdef inline Records csr(const int64_t* offsets, const uint8_t* data, int64_t count) noexcept nogil:
    """`count` records, with `count + 1` offsets."""
    return Records(offsets, Span(data, offsets[count]), count)


cdef inline SliceWriter* cursor_of(const Streams* streams, uint64_t id) noexcept nogil:
    return &streams.pages[id >> PAGE_BITS].cursors[id & (PAGE_IDS - 1)]


cdef inline bint has_cursor(const Streams* streams, uint64_t id) noexcept nogil:
    return likely(id < <uint64_t>streams.size) and likely(cursor_of(streams, id).bits != 0)


cdef inline int64_t streams_num_bytes(const Streams* streams) noexcept nogil:
    """The length of all streams together."""
    return streams.totals.vint_bytes + streams.totals.raw_bytes


cdef inline int write_at(
    Streams* streams, SliceWriter* cursor, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef SliceWriter writer = cursor[0]
    if not write_if_room(streams.pool, &writer, data, size):
        writer.bits = spill_whole(streams.pool, writer, data, size)
    cursor[0] = writer
    streams.totals.raw_bytes += size


cdef inline int write_vint_at(
    Streams* streams, SliceWriter* cursor, uint64_t value
) except -1 nogil:
    cdef SliceWriter writer = cursor[0]
    write_vint(streams.pool, &writer, value)
    cursor[0] = writer
    streams.totals.num_vints += 1
    streams.totals.vint_bytes += vint_size(value)
