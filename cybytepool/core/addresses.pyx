"""Checking the addresses of a stream that the user keeps."""

from libc.stdint cimport uint64_t

from cybytepool.core.errors cimport value_error
from cybytepool.core.ledger cimport (
    EXACT, Entry, entry_address, least_room, ledger_find, ledger_search, make_entry, most_room,
)
from cybytepool.core.machine cimport load64, store64
from cybytepool.core.memory cimport with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport BYTE_BLOCK_MASK, left_in_block, pool_at, pool_check
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, LAST_LEVEL, LAST_LEVEL_SIZE, LEVEL_SIZE, LINK_SIZE, MARKER, Slice,
    check_slice_size, grow_in_ledger, in_ledger, is_last, make_writer, reader_begin, step,
    writer_address,
)


cdef enum:
    ANY_ROOM = -1


cdef int marker_level(const Pool* pool, int64_t address, int64_t room) noexcept nogil:
    """The level of the stream's last slice that ends here, if it may have this room; else -1."""
    cdef uint8_t marker = pool_at(pool, address)[0]
    cdef int level = marker - MARKER
    if not 0 <= level <= LAST_LEVEL:
        return -1
    if (address & BYTE_BLOCK_MASK) + 1 < (LEVEL_SIZE[level] if level else LINK_SIZE):
        return -1
    if level and room > LEVEL_SIZE[level] - LINK_SIZE:
        return -1
    if address < pool.ledger.start:  # there are only the bytes to go by
        return level
    cdef const Entry* entry = ledger_find(&pool.ledger, address)
    if entry == NULL or entry.marker != marker:
        return -1
    return level if room == ANY_ROOM or least_room(entry) <= room <= most_room(entry) else -1


cdef int64_t writer_find(const Pool* pool, SliceWriter* writer, int64_t address) except -2 nogil:
    """Go on at `address`, from which only zeros may lead to a marker.

    Return the slice's index in the ledger, or -1.
    """
    pool_check(pool, address, 1)
    cdef const uint8_t* ahead = pool_at(pool, address)
    cdef int64_t last = min(left_in_block(address), pool.position - address) - 1
    cdef int64_t room = 0
    while room < last and ahead[room] == 0:
        room += 1
    cdef int level = marker_level(pool, address + room, room)
    if level < 0:
        value_error("address %lld is not the end of a stream: no slice marker follows", address)
    writer[0] = in_ledger(make_writer(address, level, room))
    return -1 if address + room < pool.ledger.start else ledger_search(&pool.ledger, address + room)


cdef int writer_open(const Pool* pool, SliceWriter* writer, int64_t address) except -1 nogil:
    cdef int64_t index = writer_find(pool, writer, address)
    if index >= 0:
        pool.ledger.entries[index].room &= EXACT - 1
    return 0


cdef int64_t pool_alloc_slice(Pool* pool, int64_t marker_address) except -1 nogil:
    """Grow the stream whose marker is here, and return where writing goes on."""
    cdef int level = -1
    if 0 <= marker_address < pool.position:
        level = marker_level(pool, marker_address, 0)
    if level < 0:
        value_error("there is no slice marker at address %lld", marker_address)
    cdef SliceWriter writer = make_writer(marker_address, level, 0)
    grow_in_ledger(pool, &writer, 0)
    return writer_address(writer)


cdef inline bint has_marker(const Pool* pool, Slice slice) noexcept nogil:
    return marker_level(pool, slice.address + slice.size - 1, ANY_ROOM) == slice.level


cdef bint is_first_slice(const Pool* pool, int64_t address, int64_t size) noexcept nogil:
    if size > min(left_in_block(address), pool.position - address):
        return False
    cdef const Entry* entry = ledger_find(&pool.ledger, address + size - 1)
    if entry == NULL:
        return address < pool.ledger.start
    return entry.marker <= MARKER and most_room(entry) < size


cdef int reader_open(
    const Pool* pool, SliceReader* reader, int64_t start, int64_t end,
    int64_t first_size=FIRST_LEVEL_SIZE,
) except -1 nogil:
    """Open the stream from `start` to `end`, after walking its chain to check them."""
    check_slice_size(first_size)
    pool_check(pool, start, 0)
    pool_check(pool, end, 0)
    if end < start:
        value_error("the stream's end, %lld, is before its start, %lld", end, start)
    if not is_first_slice(pool, start, first_size):
        value_error("no slice of %lld bytes begins a stream at address %lld", first_size, start)

    cdef Pacer pacer = new_pacer()
    cdef Slice first = Slice(start, first_size, 0)
    cdef Slice slice = first
    while not is_last(slice, end):
        pace(&pacer, LAST_LEVEL_SIZE)
        if slice.address >= pool.ledger.start and has_marker(pool, slice):
            break
        step(pool, &slice, end)
    cdef int64_t after = slice.address + slice.size
    cdef const Entry* entry = ledger_find(&pool.ledger, after - 1)
    if not end < after - (least_room(entry) if entry else 0) or after > pool.position:
        value_error("the stream that starts at address %lld cannot end at %lld", start, end)
    if end > after - LINK_SIZE and not has_marker(pool, slice):
        value_error(
            "the stream that starts at address %lld does not end at %lld: it has grown "
            "since, or an address is wrong",
            start, end,
        )
    return reader_begin(pool, reader, Span(NULL, 0), first, end)


cdef void ledger_export(const Pool* pool, uint8_t* out) noexcept nogil:
    cdef const Entry* entry
    cdef int64_t i
    for i in range(pool.ledger.size):
        entry = &pool.ledger.entries[i]
        store64(
            out + 8 * i,
            entry_address(entry) | <uint64_t>entry.marker << 40 | <uint64_t>entry.room << 48,
        )


cdef int ledger_restore(Pool* pool, int64_t start, Span stored) except -1 nogil:
    cdef int64_t count = stored.size >> 3
    cdef int64_t last = start - 1
    cdef int64_t address, i
    cdef uint64_t word
    if stored.size & 7 or not 0 <= start <= pool.position:
        value_error("a ledger of %lld bytes cannot begin at address %lld", stored.size, start)
    pool.ledger.entries = <Entry*>with_capacity(NULL, &pool.ledger.capacity, count, sizeof(Entry))
    pool.ledger.start = start
    for i in range(count):
        word = load64(stored.data + 8 * i)
        address = word & ((<uint64_t>1 << 40) - 1)
        if not last < address < pool.position:
            value_error("the ledger has a slice at address %lld, after one at %lld", address, last)
        pool.ledger.entries[i] = make_entry(address, <uint8_t>(word >> 40), word >> 48)
        last = address
    pool.ledger.size = count
    return 0
