# Streams by dense id, at eight bytes each beside their slices.
#
# Ids come in pages of 256. A page is made when one of its streams is first written, and
# takes all their first slices in one piece, so a stream's start follows from its id and
# only its end is stored, as a cursor. A write that fails has changed nothing.
#
# Once compacted or loaded, a stream is its run and then its chain, either of which may be empty.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from cybytepool.core.errors cimport index_error
from cybytepool.core.machine cimport likely, prefetch_write
from cybytepool.core.pool cimport Pool
from cybytepool.core.runs cimport PAGE_BITS, PAGE_IDS, Runs, runs_bytes_used
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, Slice, SliceReader, SliceWriter, writer_write, writer_write_vint,
)
from cybytepool.core.undo cimport Undo
from cybytepool.core.vint cimport vint_size


cdef struct Page:
    SliceWriter cursors[PAGE_IDS]
    int64_t start       # the address of its first stream; -1 in the blank page

cdef struct Totals:     # they let an export size its output
    int64_t num_vints
    int64_t vint_bytes  # written as vints
    int64_t raw_bytes   # written otherwise

cdef struct Streams:
    Pool* pool
    Page** pages        # one not yet made is the blank page, whose cursors are all zero
    int64_t size        # the highest id written, plus one
    Totals totals
    int64_t capacity    # of `pages`
    int64_t num_pages   # made
    uint64_t generation  # changes whenever readers of its streams stop being good
    Runs runs           # their memory is the owner's

cdef void streams_free(Streams* streams) noexcept nogil
cdef int streams_adopt(Streams* streams, Runs runs, Totals totals) except -1 nogil
cdef int streams_cover(Streams* streams, int64_t id) except -1 nogil
cdef SliceWriter* streams_open(Streams* streams, int64_t id) except NULL nogil
cdef int write_first(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil
cdef int write_first_vint(Streams* streams, int64_t id, uint64_t value) except -1 nogil
cdef int streams_reader(const Streams* streams, int64_t id, SliceReader* reader) except -1 nogil
cdef void undo_note_streams(Undo* undo, Streams* streams) noexcept nogil  # but not their tails


cdef inline SliceWriter* streams_cursor(const Streams* streams, uint64_t id) noexcept nogil:
    return &streams.pages[id >> PAGE_BITS].cursors[id & (PAGE_IDS - 1)]


cdef inline Slice first_slice(const Page* page, int64_t id) noexcept nogil:
    return Slice(page.start + FIRST_LEVEL_SIZE * (id & (PAGE_IDS - 1)), FIRST_LEVEL_SIZE, 0)


cdef inline int streams_check_id(const Streams* streams, int64_t id) except -1 nogil:
    if not 0 <= id < streams.size:
        index_error("there is no stream %lld: there are %lld streams", id, streams.size)
    return 0


cdef inline int64_t streams_num_bytes(const Streams* streams) noexcept nogil:
    """The length of all streams together."""
    return streams.totals.vint_bytes + streams.totals.raw_bytes


cdef inline int64_t streams_bytes_used(const Streams* streams) noexcept nogil:
    """The memory held beside the pool."""
    cdef int64_t pages = streams.num_pages * sizeof(Page) + streams.capacity * sizeof(Page*)
    return pages + runs_bytes_used(&streams.runs)


cdef inline void streams_prefetch(const Streams* streams, int64_t id) noexcept nogil:
    """Hint that this stream, which need not exist, is about to be written."""
    if <uint64_t>id < <uint64_t>streams.size:
        prefetch_write(streams_cursor(streams, id))


cdef inline int write_at(
    Streams* streams, SliceWriter* cursor, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef SliceWriter writer = cursor[0]
    writer_write(streams.pool, &writer, data, size)
    cursor[0] = writer
    streams.totals.raw_bytes += size
    return 0


cdef inline int streams_write(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef SliceWriter* cursor
    if likely(<uint64_t>id < <uint64_t>streams.size):
        cursor = streams_cursor(streams, id)
        if likely(cursor.bits != 0):
            return write_at(streams, cursor, data, size)
    return write_first(streams, id, data, size)


cdef inline int streams_write_vint(Streams* streams, int64_t id, uint64_t value) except -1 nogil:
    cdef SliceWriter* cursor
    cdef SliceWriter writer
    if likely(<uint64_t>id < <uint64_t>streams.size):
        cursor = streams_cursor(streams, id)
        writer = cursor[0]
        if likely(writer.bits != 0):
            writer_write_vint(streams.pool, &writer, value)
            cursor[0] = writer
            streams.totals.num_vints += 1
            streams.totals.vint_bytes += vint_size(value)
            return 0
    return write_first_vint(streams, id, value)
