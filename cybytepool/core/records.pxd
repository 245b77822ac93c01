# A batch's byte strings, borrowed in whatever layout the caller has them. Like Ints, they
# are checked whole, and again as they are loaded.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from cybytepool.core.ints cimport Ints, chunk_at, int64s
from cybytepool.core.machine cimport leading_zeros, load64
from cybytepool.core.pool cimport Span


cdef enum Layout:
    OFFSETS  # record i is data[ints[i]:ints[i + 1]]
    VIEWS    # `data` has Arrow's 16-byte views, and long records lie in `buffers`
    FIXED    # record i is `width` bytes at data + i * stride
    PADDED   # the same, less the zeros at its end
    CODED    # record i is number ints[i] of parts[0]
    CHUNKED  # the records of each of `parts` in turn; `ints` has where they begin

cdef struct Records:
    Layout layout
    int64_t size
    int64_t first  # of a chunk: its first record's index in the whole, for messages
    Ints ints
    Span data
    int64_t width
    int64_t stride
    const uint8_t** buffers
    const int64_t* buffer_sizes
    const Records* parts
    int64_t count  # of `buffers` or `parts`
    # If CODED: what a table has found for each entry so far, plus two; or 0. It is NULL if there
    # are too many entries for that to pay. If CHUNKED: that of any chunk that has it.
    uint32_t* ids

cdef enum:
    WIDE_LOAD = 16

cdef int64_t records_check(const Records* records, int64_t longest) except -1 nogil
cdef int64_t records_find_bad_text(const Records* records) except -2 nogil  # an index, or -1
cdef int records_get(const Records* records, int64_t index, Span* record) except -1 nogil
cdef int64_t records_num_bytes(
    const Records* records, int64_t start, int64_t count
) except -1 nogil
cdef void records_forget_ids(const Records* records) noexcept nogil

# Points at up to RUN records. Returns whether WIDE_LOAD bytes can be read from each one's start.
cdef bint load_records(
    const Records* records, int64_t start, int64_t count, int64_t longest, Span* out
) except -1 nogil
cdef int load_codes(
    const Records* chunk, int64_t start, int64_t count, uint64_t* out
) except -1 nogil


cdef inline Records new_records(Layout layout, int64_t size) noexcept nogil:
    cdef Records records
    memset(&records, 0, sizeof(Records))
    records.layout = layout
    records.size = size
    return records


cdef inline Records between(Ints offsets, Span data) noexcept nogil:
    cdef Records records = new_records(OFFSETS, offsets.size - 1)
    records.ints = offsets
    records.data = data
    return records


cdef inline Records csr(const int64_t* offsets, const uint8_t* data, int64_t count) noexcept nogil:
    """`count` records, with `count + 1` offsets."""
    return between(int64s(offsets, count + 1), Span(data, offsets[count]))


cdef inline bint records_keep_ids(const Records* records) noexcept nogil:
    return records.ids != NULL


cdef inline const Records* records_chunk(const Records* records, int64_t index) noexcept nogil:
    """The chunk that has this record, which is `records` itself if it has no chunks."""
    if records.layout != CHUNKED:
        return records
    return &records.parts[chunk_at(<const int64_t*>records.ints.data, records.count, index)]


cdef inline int64_t unpadded_size(const uint8_t* item, int64_t width) noexcept nogil:
    """Of an item that is padded with zeros, as in NumPy's S and U types."""
    cdef uint64_t word
    while width >= 8:
        word = load64(item + width - 8)
        if word:
            return width - (leading_zeros(word) >> 3)
        width -= 8
    while width and item[width - 1] == 0:
        width -= 1
    return width
