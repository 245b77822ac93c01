# A batch's byte strings, borrowed in whatever layout the caller has them. Like Integers, they
# are checked whole, and again as they are loaded.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from cybytepool.inputs.integers cimport Integers, chunk_at, integers_of
from cybytepool.runtime.machine cimport Span, leading_zeros, load64
from cybytepool.structs cimport Records, int64s


cdef enum Layout:
    OFFSETS  # string i is data[ints[i]:ints[i + 1]]
    VIEWS    # `data` has Arrow's 16-byte views, and long strings lie in `buffers`
    FIXED    # string i is `width` bytes at data + i * stride
    PADDED   # the same, less the zeros at its end
    CODED    # string i is number ints[i] of `inner`, a dictionary
    CHUNKED  # the strings of each of `inner` in turn; `ints` has where they begin

cdef struct Strings:
    Layout layout
    int64_t size
    int64_t first  # of a chunk: its first string's index in the whole, for messages
    Integers ints
    Span data
    int64_t width
    int64_t stride
    const uint8_t** buffers
    const int64_t* buffer_sizes
    const Strings* inner
    int64_t num_buffers
    int64_t num_chunks
    # If CODED: what a table has found for each entry so far, plus two; or 0. It is NULL if there
    # are too many entries for that to pay. If CHUNKED: that of any chunk that has it.
    uint32_t* ids

cdef enum:
    WIDE_LOAD = 16
    MOST_INLINE = 12  # bytes that a view holds itself

cdef int64_t check_strings(const Strings* strings, int64_t longest) except -1 nogil
cdef bint is_all_text(const Strings* chunk) except -1 nogil  # UTF-8
cdef int string_at(const Strings* strings, int64_t index, Span* string) except -1 nogil
cdef void forget_ids(const Strings* strings) noexcept nogil

# Points at up to LOAD_STEP strings. Returns whether WIDE_LOAD bytes can be read at each.
cdef bint load_strings(
    const Strings* strings, int64_t start, int64_t count, int64_t longest, Span* out
) except -1 nogil
cdef int load_codes(
    const Strings* chunk, int64_t start, int64_t count, uint64_t* out
) except -1 nogil


cdef inline Strings new_strings(Layout layout, int64_t size) noexcept nogil:
    cdef Strings strings
    memset(&strings, 0, sizeof(Strings))
    strings.layout = layout
    strings.size = size
    return strings


cdef inline Strings between(Integers offsets, Span data) noexcept nogil:
    cdef Strings strings = new_strings(OFFSETS, offsets.size - 1)
    strings.ints = offsets
    strings.data = data
    return strings


cdef inline Strings strings_of(Records plain) noexcept nogil:
    return between(integers_of(int64s(plain.offsets, plain.size + 1)), plain.data)


cdef inline const Strings* chunk_of(const Strings* strings, int64_t index) noexcept nogil:
    """The chunk that has this string, which is `strings` itself if it has no chunks."""
    if strings.layout != CHUNKED:
        return strings
    return &strings.inner[chunk_at(<const int64_t*>strings.ints.data, strings.num_chunks, index)]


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
