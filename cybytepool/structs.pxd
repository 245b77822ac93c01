# The structs that dependent modules see, and the steps on them that are compiled into those
# modules. What an `owner` points to is private.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport (
    SliceWriter, store_word, write_if_room, writer_advance, writer_room,
)
from cybytepool.pool.calls cimport SPILL_STEP
from cybytepool.runtime.errors cimport index_error
from cybytepool.runtime.machine cimport (
    Span, copy_short, likely, prefetch_write, store32, store64, unlikely,
)


cdef enum:
    MAX_STREAM_ID = 0x7FFFFFFF
    PAGE_BITS = 8
    PAGE_IDS = 256
    LINEUP_SIZE = 1024   # writes: they stay in the first-level cache
    TAIL_AHEAD = 40      # writes, which must outlast a trip to memory
    RANGE_BITS = 13
    RANGE_IDS = 8192     # their cursors and the ends of their slices fit in the second-level cache

    # A buffered write: two bytes of `id in its range << SIZE_BITS | size`, and then its own.
    SIZE_BITS = 3        # a size that does not fit is 0 here, and follows in two bytes more
    HEADER_SIZE = 2
    WRITE_SLACK = 8      # the room that it needs beyond its own size
    LONGEST_BUFFERED = SPILL_STEP  # or Ctrl-C could stop it as it was drained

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

cdef struct Lineup:      # streams/lineup.pxd explains it
    int64_t count
    int64_t done
    const Span* records  # or NULL if all are words, of one to four bytes
    uint64_t* before     # unless NULL, it gets what each write's cursor was
    bint is_scattered    # over more memory than the cache holds
    uint32_t ids[LINEUP_SIZE]
    uint32_t words[LINEUP_SIZE]
    uint32_t sizes[LINEUP_SIZE]
    SliceWriter* cursors[LINEUP_SIZE + 2 * TAIL_AHEAD]

cdef struct Range:       # buffered writes, from `start` to `next`
    uint8_t* next
    uint8_t* start
    uint8_t* limit
    uint32_t pages       # a bit for each that is known to be made

cdef struct WriteBuffer:  # streams/buffer.pxd explains it
    Lineup* queue        # At most one of these two is set. If neither is, writes are direct.
    Range* ranges        # they cover every id that has a page
    int64_t num_ranges
    int64_t size         # its memory
    int64_t scatter      # of the latest writes
    int64_t last_id      # of the latest batch
    int64_t bytes_at_stop   # the streams' length when writes last became direct

cdef struct Streams:
    Pool* pool
    Page** pages
    const Page* blank    # it stands for each page that is not yet made. Its cursors are all zero
    int64_t size         # the highest id written, plus one
    Totals totals
    WriteBuffer buffer
    int64_t capacity     # of `pages`
    int64_t num_pages    # made
    uint64_t generation  # changes whenever readers of its streams stop being good
    const void* runs     # private

# Tables, the map and the index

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
    uint64_t* items      # by id
    void* owner

cdef struct Bounds:      # of an integer type. Those of uint64 are int64's, as it is cast to that
    int64_t least
    int64_t most

cdef struct Map:         # all private
    Bounds key
    Bounds value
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


cdef inline int int_keys_get(const IntKeys* keys, int64_t id, uint64_t* key) except -1 nogil:
    if unlikely(<uint64_t>id >= <uint64_t>keys.size):
        index_error("there is no key %lld: there are %lld keys", id, keys.size)
    key[0] = keys.items[id]


cdef inline SliceWriter* cursor_of(const Streams* streams, uint64_t id) noexcept nogil:
    return &streams.pages[id >> PAGE_BITS].cursors[id & (PAGE_IDS - 1)]


cdef inline bint has_page(const Streams* streams, uint64_t id) noexcept nogil:
    id >>= PAGE_BITS
    return likely(id < <uint64_t>streams.capacity) and likely(streams.pages[id] != streams.blank)


cdef inline int64_t streams_num_bytes(const Streams* streams) noexcept nogil:
    """The length of all streams together."""
    return streams.totals.vint_bytes + streams.totals.raw_bytes


cdef inline void count_writes(
    Streams* streams, int64_t top, int64_t num_vints, int64_t size
) noexcept nogil:
    """Once they are made. `top` is their highest id, and they are all vints or none."""
    if unlikely(top >= streams.size):
        streams.size = top + 1
    if num_vints:
        streams.totals.num_vints += num_vints
        streams.totals.vint_bytes += size
    else:
        streams.totals.raw_bytes += size


cdef inline void line_up(Lineup* lineup, int64_t i, SliceWriter* cursor) noexcept nogil:
    lineup.cursors[i] = cursor
    prefetch_write(cursor)


cdef inline uint32_t page_bit(uint64_t id) noexcept nogil:
    return <uint32_t>1 << ((id & (RANGE_IDS - 1)) >> PAGE_BITS)


cdef inline bint range_takes(const Range* buffered, uint64_t id, int64_t size) noexcept nogil:
    cdef bint has_room = buffered.limit - buffered.next - WRITE_SLACK >= size
    return likely(has_room) and likely(buffered.pages & page_bit(id) != 0)


# Writes that need no new memory. Each returns False if it does, and has then done nothing.

cdef inline bint buffer_word(
    Range* ranges, uint64_t id, uint64_t word, int64_t size
) noexcept nogil:
    cdef Range* buffered = &ranges[id >> RANGE_BITS]
    cdef uint8_t* out = buffered.next
    if not range_takes(buffered, id, 0):
        return False
    buffered.next = out + HEADER_SIZE + size
    store64(out, word << 8 * HEADER_SIZE | (id & (RANGE_IDS - 1)) << SIZE_BITS | size)
    return True


cdef inline bint buffer_bytes(
    Range* ranges, uint64_t id, const uint8_t* data, int64_t size
) noexcept nogil:
    cdef Range* buffered = &ranges[id >> RANGE_BITS]
    cdef uint8_t* out = buffered.next
    cdef bint is_short = 0 < size < 1 << SIZE_BITS
    if <uint64_t>size > LONGEST_BUFFERED or not range_takes(buffered, id, size):
        return False
    store32(out, size << 8 * HEADER_SIZE | (id & (RANGE_IDS - 1)) << SIZE_BITS | size * is_short)
    out += HEADER_SIZE if is_short else 2 * HEADER_SIZE
    buffered.next = out + size
    copy_short(out, data, size)
    return True


cdef inline bint queue_word(
    Streams* streams, uint64_t id, uint32_t word, int64_t size
) noexcept nogil:
    cdef Lineup* queue = streams.buffer.queue
    cdef int64_t i = queue.count
    if unlikely(i == LINEUP_SIZE or not has_page(streams, id)):
        return False
    line_up(queue, i, cursor_of(streams, id))
    queue.ids[i], queue.words[i], queue.sizes[i] = <uint32_t>id, word, <uint32_t>size
    queue.count = i + 1
    return True


cdef inline bint try_write(
    Streams* streams, uint64_t id, const uint8_t* data, int64_t size
) noexcept nogil:
    if id >> RANGE_BITS < <uint64_t>streams.buffer.num_ranges:
        return buffer_bytes(streams.buffer.ranges, id, data, size)
    if streams.buffer.queue or not has_page(streams, id):
        return False
    return write_if_room(streams.pool, cursor_of(streams, id), data, size)


cdef inline bint try_write_word(
    Streams* streams, uint64_t id, uint32_t word, int64_t size
) noexcept nogil:
    if streams.buffer.queue:
        return queue_word(streams, id, word, size)
    if id >> RANGE_BITS < <uint64_t>streams.buffer.num_ranges:
        return buffer_word(streams.buffer.ranges, id, word, size)
    if unlikely(id >= <uint64_t>streams.size or size > writer_room(cursor_of(streams, id)[0])):
        return False
    store_word(writer_advance(streams.pool, cursor_of(streams, id), size), word, size)
    return True
