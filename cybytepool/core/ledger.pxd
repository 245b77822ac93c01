# The ledger: where the slices are of streams whose addresses the user keeps.
#
# The pool's bytes cannot tell a marker from data that looks like one, so an address from
# outside is believed only if the ledger agrees. It has one entry for each such slice, in
# the order of their addresses. ByteStreams keeps its own addresses, and has no entries.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t


cdef struct Entry:
    uint32_t address_low  # of the slice's last byte
    uint8_t address_high
    uint8_t marker        # that byte until the slice is linked; 0 if its link ends in the same
    uint16_t room         # the most bytes before it that may be unwritten, and the flag EXACT

cdef enum:
    EXACT = 0x8000  # just that many are. Python's writes say so; native ones leave no word here

cdef struct Ledger:
    Entry* entries
    int64_t size
    int64_t capacity
    int64_t start  # it knows nothing of lower addresses, which came from a format 1 pickle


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
