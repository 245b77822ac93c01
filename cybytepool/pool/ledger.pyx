"""Checking the addresses that the user keeps. None, however wrong, lets a writer touch anything
but the end of such a stream.
"""

from libc.stdint cimport INT64_MAX, uint64_t

from cybytepool.core.pool cimport BYTE_BLOCK_MASK, check_address, left_in_block, pool_end
from cybytepool.core.slices cimport LAST_LEVEL, LEVEL_SIZE, make_writer
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport load64, store64
from cybytepool.runtime.pacing cimport next_index


cdef enum:
    ANY_ROOM = -1


cdef inline int64_t ledger_search(const Ledger* ledger, int64_t address) noexcept nogil:
    """The index of the first slice that ends at or after `address`, or `size`."""
    cdef int64_t low = 0
    cdef int64_t high = ledger.size
    cdef int64_t middle
    while low < high:
        middle = (low + high) >> 1
        if entry_address(&ledger.entries[middle]) < address:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline Entry* ledger_find(const Ledger* ledger, int64_t address) noexcept nogil:
    """The entry of the slice whose last byte is at `address`, or NULL."""
    cdef int64_t index = ledger_search(ledger, address)
    if index < ledger.size and entry_address(&ledger.entries[index]) == address:
        return &ledger.entries[index]
    return NULL


cdef void mark_linked(Ledger* ledger, int64_t marker_address) noexcept nogil:
    cdef Entry* entry = ledger_find(ledger, marker_address)
    if entry != NULL:
        entry.marker = 0


cdef int marker_level(
    const Ledger* ledger, const Pool* pool, int64_t address, int64_t room
) noexcept nogil:
    """The level of the stream's last slice that ends here, if it may have this room; else -1."""
    cdef uint8_t marker = pool_at(pool, address)[0]
    cdef int level = marker - MARKER
    if not 0 <= level <= LAST_LEVEL:
        return -1
    if (address & BYTE_BLOCK_MASK) + 1 < (LEVEL_SIZE[level] if level else LINK_SIZE):
        return -1
    if level and room > LEVEL_SIZE[level] - LINK_SIZE:
        return -1
    if address < ledger.start:  # there are only the bytes to go by
        return level
    cdef const Entry* entry = ledger_find(ledger, address)
    if entry == NULL or entry.marker != marker:
        return -1
    return level if room == ANY_ROOM or least_room(entry) <= room <= most_room(entry) else -1


cdef int64_t find_end(
    const Ledger* ledger, const Pool* pool, int64_t address, SliceWriter* writer
) except -2 nogil:
    """Go on at `address`, from which only zeros may lead to a marker.

    Return the slice's index in the ledger, or -1.
    """
    check_address(pool, address, 1)
    cdef const uint8_t* ahead = pool_at(pool, address)
    cdef int64_t last = min(left_in_block(address), pool_end(pool) - address) - 1
    cdef int64_t room = 0
    while room < last and ahead[room] == 0:
        room += 1
    cdef int level = marker_level(ledger, pool, address + room, room)
    if level < 0:
        value_error("address %lld is not the end of a stream: no slice marker follows", address)
    writer[0] = make_writer(address, level, room)
    return -1 if address + room < ledger.start else ledger_search(ledger, address + room)


cdef inline bint has_marker(const Ledger* ledger, const Pool* pool, Slice slice) noexcept nogil:
    return marker_level(ledger, pool, slice.address + slice.size - 1, ANY_ROOM) == slice.level


cdef bint is_first_slice(const Ledger* ledger, const Pool* pool, Slice slice) noexcept nogil:
    if slice.size > min(left_in_block(slice.address), pool_end(pool) - slice.address):
        return False
    cdef const Entry* entry = ledger_find(ledger, slice.address + slice.size - 1)
    if entry == NULL:
        return slice.address < ledger.start
    return entry.marker <= MARKER and most_room(entry) < slice.size


cdef int check_chain(
    const Ledger* ledger, const Pool* pool, Slice first, int64_t end
) except -1 nogil:
    cdef int64_t start = first.address
    check_address(pool, start, 0)
    check_address(pool, end, 0)
    if end < start:
        value_error("the stream's end, %lld, is before its start, %lld", end, start)
    if not is_first_slice(ledger, pool, first):
        value_error("no slice of %lld bytes begins a stream at address %lld", first.size, start)

    cdef Slice slice = first
    cdef int64_t num_links = -1
    while next_index(&num_links, INT64_MAX) and not is_last(slice, end):
        if slice.address >= ledger.start and has_marker(ledger, pool, slice):
            break
        follow_link(pool, &slice, end)
    cdef int64_t after = slice.address + slice.size
    cdef const Entry* entry = ledger_find(ledger, after - 1)
    if not end < after - (least_room(entry) if entry else 0) or after > pool_end(pool):
        value_error("the stream that starts at address %lld cannot end at %lld", start, end)
    if end > after - LINK_SIZE and not has_marker(ledger, pool, slice):
        value_error(
            "the stream that starts at address %lld does not end at %lld: it has grown "
            "since, or an address is wrong",
            start, end,
        )


cdef void ledger_export(const Ledger* ledger, uint8_t* out) noexcept nogil:
    cdef const Entry* entry
    cdef int64_t i
    for i in range(ledger.size):
        entry = &ledger.entries[i]
        store64(
            out + 8 * i,
            entry_address(entry) | <uint64_t>entry.marker << 40 | <uint64_t>entry.room << 48,
        )


cdef int ledger_restore(Ledger* ledger, int64_t start, int64_t end, Span stored) except -1 nogil:
    cdef int64_t count = stored.size >> 3
    cdef int64_t last = start - 1
    cdef int64_t address, i
    cdef uint64_t word
    if stored.size & 7 or not 0 <= start <= end:
        value_error("a ledger of %lld bytes cannot begin at address %lld", stored.size, start)
    grow_array(&ledger.entries, &ledger.capacity, count, sizeof(Entry))
    ledger.start = start
    for i in range(count):
        word = load64(stored.data + 8 * i)
        address = word & ((<uint64_t>1 << 40) - 1)
        if not last < address < end:
            value_error("the ledger has a slice at address %lld, after one at %lld", address, last)
        ledger.entries[i] = make_entry(address, <uint8_t>(word >> 40), word >> 48)
        last = address
    ledger.size = count
