# The ledger: where the slices are of streams whose addresses the user keeps.
#
# The pool's bytes cannot tell a marker from data that looks like one, so an address from
# outside is believed only if the ledger agrees. It has one entry for each such slice, in
# the order of their addresses. ByteStreams keeps its own addresses, and has no entries.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint8_t

from cybytepool.core.pool cimport Pool, pool_at
from cybytepool.core.slices cimport (
    LAST_LEVEL_SIZE, LINK_SIZE, MARKER, MOVED_BYTES, Slice, SliceWriter, follow_link, is_last,
    writer_address, writer_level, writer_room,
)
from cybytepool.runtime.machine cimport Span, prefetch, unlikely
from cybytepool.runtime.memory cimport grow_array


cdef struct Entry:
    uint32_t address_low  # of the slice's last byte
    uint8_t address_high
    uint8_t marker        # that byte until the slice is linked; 0 if its link ends in the same
    uint16_t room         # the most bytes before it that may be unwritten, and the flag EXACT

cdef enum:
    EXACT = 0x8000    # just that many are. Python's writes say so; native ones do not
    SLICES_AHEAD = 8  # those of one long write lie together, and so can be fetched early

cdef struct Ledger:
    Entry* entries
    int64_t size
    int64_t capacity
    int64_t start  # it knows nothing of lower addresses, which came from a format 1 pickle

cdef int64_t find_end(
    const Ledger* ledger, const Pool* pool, int64_t address, SliceWriter* writer
) except -2 nogil
cdef int marker_level(
    const Ledger* ledger, const Pool* pool, int64_t address, int64_t room
) noexcept nogil
cdef int check_chain(
    const Ledger* ledger, const Pool* pool, Slice first, int64_t end
) except -1 nogil
cdef void mark_linked(Ledger* ledger, int64_t marker_address) noexcept nogil

# The ledger as a pickle has it: eight bytes for each entry.
cdef void ledger_export(const Ledger* ledger, uint8_t* out) noexcept nogil
cdef int ledger_restore(Ledger* ledger, int64_t start, int64_t end, Span stored) except -1 nogil


cdef inline Entry make_entry(int64_t address, uint8_t marker, int64_t room) noexcept nogil:
    return Entry(<uint32_t>address, <uint8_t>(address >> 32), marker, <uint16_t>room)


cdef inline int64_t entry_address(const Entry* entry) noexcept nogil:
    return entry.address_low | <int64_t>entry.address_high << 32


cdef inline void set_end(Entry* entry, int64_t room) noexcept nogil:
    entry.room = <uint16_t>(room | EXACT)


cdef inline int64_t most_room(const Entry* entry) noexcept nogil:
    return entry.room & (EXACT - 1)


cdef inline int64_t least_room(const Entry* entry) noexcept nogil:
    return most_room(entry) if entry.room & EXACT else 0


cdef inline int ledger_reserve(Ledger* ledger, int64_t count) except -1 nogil:
    """Call it before taking slices, so that entering them cannot fail."""
    if unlikely(ledger.size + count > ledger.capacity):
        grow_array(&ledger.entries, &ledger.capacity, ledger.size + count, sizeof(Entry))


cdef inline void ledger_add(Ledger* ledger, Slice slice, int64_t room) noexcept nogil:
    cdef int64_t last_byte = slice.address + slice.size - 1
    ledger.entries[ledger.size] = make_entry(last_byte, MARKER | slice.level, room)
    ledger.size += 1


cdef inline int ledger_add_grown(
    Ledger* ledger, const Pool* pool, SliceWriter before, int64_t end
) except -1 nogil:
    """Enter the slices that a stream has taken since its writer was `before`."""
    cdef int64_t last_byte = writer_address(before) + writer_room(before)
    cdef Slice slice = Slice(last_byte - MOVED_BYTES, LINK_SIZE, writer_level(before))
    while not is_last(slice, end):
        # Nearly always the pool itself shows that the old marker has gone, which saves a search.
        if unlikely(pool_at(pool, last_byte)[0] == MARKER | slice.level):
            mark_linked(ledger, last_byte)
        prefetch(pool_at(pool, min(last_byte + SLICES_AHEAD * LAST_LEVEL_SIZE, end)))
        follow_link(pool, &slice, end)
        ledger_add(ledger, slice, slice.size - LINK_SIZE)
        last_byte = slice.address + slice.size - 1
