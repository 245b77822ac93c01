# Streams by dense id, at eight bytes each beside their slices.
#
# Ids come in pages of 256. A page is made when one of its streams is first written, and
# takes all their first slices in one piece, so a stream's start follows from its id and
# only its end is stored, as a cursor. A write that fails has changed nothing.
#
# Once compacted or loaded, a stream is its run and then its chain, either of which may be empty.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport FIRST_LEVEL_SIZE, Slice, SliceWriter, write_if_room
from cybytepool.pool.calls cimport spill_whole
from cybytepool.pool.undo cimport Undo
from cybytepool.runtime.errors cimport index_error
from cybytepool.runtime.machine cimport load_whole
from cybytepool.storage.mapped cimport refuse_stored
from cybytepool.storage.runs cimport Runs
from cybytepool.structs cimport PAGE_IDS, Page, Streams, Totals, cursor_of, has_page

cdef int streams_adopt(Streams* streams, const Runs* runs, Totals totals) except -1 nogil
cdef void streams_free(Streams* streams) noexcept nogil
cdef int streams_cover(Streams* streams, int64_t id) except -1 nogil
cdef SliceWriter* open_cursor(Streams* streams, int64_t id) except NULL nogil
cdef int write_in_new_page(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil
cdef void undo_note_streams(Undo* undo, Streams* streams) noexcept nogil  # but not their tails


cdef inline const Runs* runs_of(const Streams* streams) noexcept nogil:
    return <const Runs*>streams.runs


cdef inline int refuse_streams(const Streams* streams, const char* what) except -1 nogil:
    """For contents that make no sense. The error names any file that they came from."""
    return refuse_stored(runs_of(streams).mapped, what)


cdef inline Slice first_slice(const Page* page, int64_t id) noexcept nogil:
    """The blank page's streams begin, and end, at address 0."""
    cdef int64_t address = page.start + FIRST_LEVEL_SIZE * (id & (PAGE_IDS - 1))
    return Slice(address if page.start >= 0 else 0, FIRST_LEVEL_SIZE, 0)


cdef inline int check_stream_id(const Streams* streams, int64_t id) except -1 nogil:
    if not 0 <= id < streams.size:
        index_error("there is no stream %lld: there are %lld streams", id, streams.size)


cdef inline int64_t bytes_beside_pool(const Streams* streams) noexcept nogil:
    cdef int64_t pages = streams.num_pages * sizeof(Page) + streams.capacity * sizeof(Page*)
    return pages + load_whole(&streams.buffer.size) + runs_of(streams).bytes_used


cdef inline int write_at(
    Pool* pool, SliceWriter* cursor, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef SliceWriter writer = cursor[0]
    if not write_if_room(pool, &writer, data, size):
        writer.bits = spill_whole(pool, writer, data, size)
    cursor[0] = writer


cdef inline int write_directly(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    """count_writes is left to the caller."""
    if has_page(streams, id):
        return write_at(streams.pool, cursor_of(streams, id), data, size)
    return write_in_new_page(streams, id, data, size)
