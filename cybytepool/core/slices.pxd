# Lucene's slices, ByteSliceWriter and ByteSliceReader: a stream as a chain of ever larger pieces.
#
#     last slice      [ data ...        | 0 0 0 ... | marker ]    marker = 16 | level
#     earlier slice   [ data ...             | link, 4 bytes ]
#
# When data reaches the marker, the stream takes a slice of the next level, moves its
# last three bytes there, and puts the link over them and the marker. Addresses rise
# along a chain, so a reader that knows the stream's end can tell which slice is last.
#
# This file has what runs for every value, and slices.pyx the rest. Nothing read from
# the pool is trusted: a damaged chain gives an error or wrong bytes, never a wild access.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from cybytepool.core.pool cimport Pool, claim, left_in_block, pool_at
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport (
    Span, copy_short, leading_zeros, likely, load32, prefetch, store32, store64, swap32, unlikely,
)
from cybytepool.runtime.vint cimport (
    SHORT_VINT_BITS, short_vint, squeeze, unzigzag, vint_decode, vint_mask, vint_size,
)


cdef extern from *:
    """
    #ifndef CYBYTEPOOL_LEVELS
    #define CYBYTEPOOL_LEVELS
    CYTHON_UNUSED static const uint8_t cbp_level_size[] = {5, 14, 20, 30, 40, 40, 80, 80, 120, 200};
    #endif
    """
    const uint8_t* LEVEL_SIZE "cbp_level_size"

cdef enum:
    FIRST_LEVEL_SIZE = 5
    LAST_LEVEL = 9
    LAST_LEVEL_SIZE = 200
    MARKER = 16
    LINK_SIZE = 4
    MOVED_BYTES = 3

    # A link below 2 GiB is the address itself, as in Lucene. Above, its top bit is set
    # and the rest counts steps of 16 bytes from 2 GiB, which reaches 32 GiB further.
    NEAR_BITS = 31
    FAR_STEP_BITS = 4

    LEVEL_SHIFT = 36
    ROOM_SHIFT = 40

cdef struct Slice:
    int64_t address
    int64_t size
    int level

# Where a stream goes on. Lucene's looks for the marker; this knows its room, and need not read.
cdef struct SliceWriter:
    uint64_t bits  # bytes before the marker << ROOM_SHIFT | level << LEVEL_SHIFT | address

# A place in a stream as it was when the reader was opened. It may be copied.
cdef struct SliceReader:
    const uint8_t* next  # the unread bytes of this slice are from `next` to `stop`
    const uint8_t* stop  # four bytes can always be read here
    int64_t passed       # bytes of the stream before `stop`
    Slice following      # of size 0 if there is none
    int64_t end
    int64_t num_held     # the stream's last bytes, copied if a link may replace them:
    uint8_t held[MOVED_BYTES + 4]  # the `num_held` before the last four are still to come

# These return the writer's new bits, which lets a caller keep it in a register.
cdef int64_t spill_word(Pool* pool, SliceWriter writer, uint32_t word, int64_t size) except -1 nogil
cdef int64_t spill_vint(Pool* pool, SliceWriter writer, uint64_t value) except -1 nogil
cdef int64_t spill_bytes(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil

cdef int reader_take(
    const Pool* pool, SliceReader* reader, int64_t limit, Span* piece
) except -1 nogil
cdef int64_t read_bytes(
    const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size
) except -1 nogil
cdef int read_next_byte(const Pool* pool, SliceReader* reader) except -1 nogil
cdef int read_split_vint(const Pool* pool, SliceReader* reader, uint64_t* out) except -1 nogil


# Levels and links

cdef inline int next_level(int level) noexcept nogil:
    return level + (level < LAST_LEVEL)


cdef inline void store_link(uint8_t* link, int64_t address) noexcept nogil:
    cdef int64_t far = <int64_t>1 << NEAR_BITS
    if unlikely(address >= far):
        address = far | ((address - far) >> FAR_STEP_BITS)
    store32(link, swap32(<uint32_t>address))


cdef inline int64_t load_link(const uint8_t* link) noexcept nogil:
    cdef int64_t far = <int64_t>1 << NEAR_BITS
    cdef int64_t address = swap32(load32(link))
    if unlikely(address >= far):
        address = far + ((address - far) << FAR_STEP_BITS)
    return address


cdef inline int64_t linkable_address(const Pool* pool) noexcept nogil:
    """The first free address that a link can name."""
    if unlikely(pool.position >> NEAR_BITS):
        return pool.position + (-pool.position & ((1 << FAR_STEP_BITS) - 1))
    return pool.position


cdef inline bint is_last(Slice slice, int64_t end) noexcept nogil:
    """Whether the stream that ends at `end` does so in this slice."""
    return slice.address + slice.size >= end


cdef inline int follow_link(const Pool* pool, Slice* slice, int64_t end) except -1 nogil:
    """Move on from a slice that is not the last. Every walk of a chain is made of this."""
    cdef int64_t after = slice.address + slice.size
    cdef int64_t address = load_link(pool_at(pool, after - LINK_SIZE))
    cdef int level = next_level(slice.level)
    cdef int64_t size = LEVEL_SIZE[level]
    if unlikely(address < after or address + MOVED_BYTES > end or size > left_in_block(address)):
        value_error(
            "the link at address %lld leads to %lld, not to a slice of a stream that ends at "
            "%lld: an address is wrong, or the chain was overwritten",
            after - LINK_SIZE, address, end,
        )
    slice[0] = Slice(address, size, level)


# The writer's fields

cdef inline SliceWriter make_writer(int64_t address, int level, int64_t room) noexcept nogil:
    return SliceWriter((room << ROOM_SHIFT) | (<int64_t>level << LEVEL_SHIFT) | address)


cdef inline int64_t writer_address(SliceWriter writer) noexcept nogil:
    """Where the next byte goes, which is the stream's end."""
    return writer.bits & ((<uint64_t>1 << LEVEL_SHIFT) - 1)


cdef inline int writer_level(SliceWriter writer) noexcept nogil:
    return (writer.bits >> LEVEL_SHIFT) & 15


cdef inline int64_t writer_room(SliceWriter writer) noexcept nogil:
    return writer.bits >> ROOM_SHIFT


cdef inline uint8_t* writer_advance(
    const Pool* pool, SliceWriter* writer, int64_t size
) noexcept nogil:
    """Pass over `size` bytes of the writer's room, and return where they are."""
    cdef uint8_t* out = pool_at(pool, writer_address(writer[0]))
    writer.bits += size - (size << ROOM_SHIFT)
    return out


# newSlice and allocSlice

cdef inline int64_t new_slice(Pool* pool, int64_t size) except -1 nogil:
    cdef int64_t address = claim(pool, pool.position, size)
    (<uint8_t*>memset(pool_at(pool, address), 0, size))[size - 1] = MARKER
    return address


cdef inline uint8_t* alloc_slice(Pool* pool, SliceWriter* writer, uint64_t word) except NULL nogil:
    """Link the writer's slice to a new one, and return that one's first byte.

    The writer ends up after the moved bytes, whether or not it had written all three. If its
    room is among those, `word` may have four bytes to put where the writer was.
    """
    cdef int64_t size = LEVEL_SIZE[next_level(writer_level(writer[0]))]
    return alloc_slice_at(pool, writer, claim(pool, linkable_address(pool), size), word)


cdef inline uint8_t* alloc_slice_at(
    Pool* pool, SliceWriter* writer, int64_t address, uint64_t word
) noexcept nogil:
    """The same, where the new slice is known to fit."""
    cdef int64_t room = writer_room(writer[0])
    cdef int level = next_level(writer_level(writer[0]))
    cdef int64_t size = LEVEL_SIZE[level]
    cdef uint8_t* link = pool_at(pool, writer_address(writer[0])) + room - MOVED_BYTES
    cdef uint8_t* fresh = pool_at(pool, address)
    pool.position = address + size
    store64(fresh, (load32(link) & 0xFFFFFF) | word << 8 * ((MOVED_BYTES - room) & 3))
    fresh[size - 1] = MARKER | level
    store_link(link, address)
    writer[0] = make_writer(address + MOVED_BYTES, level, size - LINK_SIZE)
    return fresh


# Writing

cdef inline void store_word(uint8_t* out, uint32_t word, int64_t size) noexcept nogil:
    # No branch on the size, which is hard to predict: a byte that is not wanted
    # lands on the place of an earlier one, which then overwrites it.
    out[size - 1] = <uint8_t>(word >> 24)
    out[(size - 1) & 2] = <uint8_t>(word >> 16)
    out[size > 1] = <uint8_t>(word >> 8)
    out[0] = <uint8_t>word


cdef inline int write_word(
    Pool* pool, SliceWriter* writer, uint32_t word, int64_t size
) except -1 nogil:
    """Write the low one to four bytes of `word`, whose other bytes are zero."""
    if unlikely(size > writer_room(writer[0])):
        writer.bits = spill_word(pool, writer[0], word, size)
    else:
        store_word(writer_advance(pool, writer, size), word, size)


cdef inline bint write_word_in_block(
    Pool* pool, SliceWriter* cursor, uint32_t word, int64_t size
) noexcept nogil:
    """The same with no call. It fails if it may need a block, or if the writer is all zeros."""
    cdef SliceWriter writer = cursor[0]
    cdef int64_t room = writer_room(writer)
    if likely(size <= room):
        store_word(writer_advance(pool, &writer, size), word, size)
    elif likely(writer.bits != 0 and pool.position + 2 * LAST_LEVEL_SIZE <= pool.stop):
        alloc_slice_at(pool, &writer, linkable_address(pool), word)
        writer_advance(pool, &writer, size - room)
    else:
        return False
    cursor[0] = writer
    return True


cdef inline int write_vint(Pool* pool, SliceWriter* writer, uint64_t value) except -1 nogil:
    if unlikely(value >> SHORT_VINT_BITS):
        writer.bits = spill_vint(pool, writer[0], value)
        return 0
    cdef int64_t size = vint_size(value)
    return write_word(pool, writer, short_vint(<uint32_t>value, size), size)


cdef inline bint write_if_room(
    Pool* pool, SliceWriter* writer, const uint8_t* data, int64_t size
) noexcept nogil:
    """If it returns False, spill_bytes does the write."""
    if <uint64_t>size > <uint64_t>writer_room(writer[0]):
        return False
    copy_short(writer_advance(pool, writer, size), data, size)
    return True


# Reading

cdef inline int64_t data_size(const SliceReader* reader, Slice slice) noexcept nogil:
    if is_last(slice, reader.end):
        return reader.end - reader.num_held - slice.address
    return slice.size - LINK_SIZE


cdef inline int next_slice(const Pool* pool, SliceReader* reader) except -1 nogil:
    cdef Slice slice = reader.following
    cdef int64_t size = data_size(reader, slice)
    if is_last(slice, reader.end):
        reader.following.size = 0
    else:
        follow_link(pool, &reader.following, reader.end)
        prefetch(pool_at(pool, reader.following.address))
        prefetch(pool_at(pool, reader.following.address) + reader.following.size - 1)
    reader.next = pool_at(pool, slice.address)
    reader.stop = reader.next + size
    reader.passed += size


cdef inline int reader_init(
    const Pool* pool, SliceReader* reader, Span prefix, Slice first, int64_t end, int64_t room
) except -1 nogil:
    """Open a chain whose addresses are known to be right, with at least `room` after its end.

    Any `prefix` is read before it, and must have four bytes after it.
    """
    cdef const uint8_t* held
    reader.next = prefix.data if prefix.size else LEVEL_SIZE
    reader.stop = reader.next + prefix.size
    reader.passed = prefix.size
    reader.following = first
    reader.end = end
    reader.num_held = min(end - first.address, max(MOVED_BYTES - room, 0))
    if end == first.address:
        reader.following.size = 0
        return 0
    held = pool_at(pool, end - reader.num_held)
    prefetch(held)  # in the last slice, which is then on its way
    if reader.num_held:
        memcpy(&reader.held[MOVED_BYTES - reader.num_held], held, LINK_SIZE)
    return 0 if prefix.size else next_slice(pool, reader)


cdef inline bint reader_eof(const SliceReader* reader) noexcept nogil:
    return reader.next == reader.stop and reader.following.size | reader.num_held == 0


cdef inline int64_t reader_tell(const SliceReader* reader) noexcept nogil:
    return reader.passed - (reader.stop - reader.next)


cdef inline int reader_read_byte(const Pool* pool, SliceReader* reader) except -1 nogil:
    if unlikely(reader.next == reader.stop):
        return read_next_byte(pool, reader)
    reader.next += 1
    return reader.next[-1]


cdef inline int read_across(const Pool* pool, SliceReader* reader, uint64_t* out) except -1 nogil:
    """Read a vint that begins in the last three bytes before `stop`, or at it."""
    cdef int64_t left = reader.stop - reader.next
    cdef const uint8_t* rest = &reader.held[MOVED_BYTES - reader.num_held]
    cdef int64_t available = reader.num_held
    if reader.following.size:
        rest = pool_at(pool, reader.following.address)
        available = data_size(reader, reader.following)
    cdef uint32_t word = load32(reader.next) & ~(<uint32_t>0xFFFFFFFFU << 8 * left)
    word |= load32(rest) << 8 * left
    cdef uint64_t mask = vint_mask(word)
    cdef int64_t taken = 8 - (leading_zeros(mask) >> 3) - left
    if unlikely(taken > min(available, 4 - left)):
        return read_split_vint(pool, reader, out)
    if reader.following.size:
        next_slice(pool, reader)
        reader.next += taken
    else:
        reader.next = reader.stop
        reader.num_held -= taken
        reader.passed += taken
    out[0] = squeeze(word & <uint32_t>mask)
    return 0


cdef inline int read_other_vint(
    const Pool* pool, SliceReader* reader, uint64_t* out
) except -1 nogil:
    """One that is long, or not all in this slice. Apart, so that the rest is always inlined."""
    cdef int64_t left = reader.stop - reader.next
    if left < 4:
        return read_across(pool, reader, out)
    cdef int64_t size = vint_decode(reader.next, left, out)
    reader.next += size
    return 0 if size else read_split_vint(pool, reader, out)


cdef inline int reader_read_vint(
    const Pool* pool, SliceReader* reader, uint64_t* out
) except -1 nogil:
    cdef int64_t left = reader.stop - reader.next
    cdef uint32_t word = load32(reader.next)
    if word & 0x80 == 0 and likely(left):  # where that can be predicted, the next need not wait
        reader.next += 1
        out[0] = <uint8_t>word
        return 0
    cdef uint64_t mask = vint_mask(word)
    cdef int64_t size = 8 - (<uint64_t>leading_zeros(mask) >> 3)
    if unlikely(size > min(left, 4)):
        return read_other_vint(pool, reader, out)
    out[0] = squeeze(word & <uint32_t>mask)
    reader.next += size
    return 0


cdef inline int reader_read_zint(
    const Pool* pool, SliceReader* reader, int64_t* out
) except -1 nogil:
    cdef uint64_t value = 0
    reader_read_vint(pool, reader, &value)
    out[0] = unzigzag(value)
