# Splitting ASCII text. Characters are classed eight at a time, which gives a bit for
# each of 64, and words are read off those bits.

from libc.stdint cimport int64_t, uint64_t, uint8_t
from libc.string cimport memcpy

from cybytepool.inputs.packed cimport Packed
from cybytepool.runtime.machine cimport leading_zeros, load64, store64, unlikely
from cybytepool.runtime.system cimport load_under_eight


cdef enum:
    WIDE_COPY = 16  # bytes copied for any word, so that its length is seldom branched on

cdef enum:  # how a text ended
    IN_GAP
    IN_WORD
    NOT_ASCII


cdef inline uint64_t each_byte(uint8_t byte) noexcept nogil:
    return byte * 0x0101010101010101ULL


cdef inline uint64_t in_range(uint64_t eight, uint8_t first, uint8_t last) noexcept nogil:
    """The top bit of each of eight ASCII characters that is in this range."""
    return (eight + each_byte(0x80 - first)) & ~(eight + each_byte(0x7F - last)) & each_byte(0x80)


cdef inline uint64_t lower_eight(uint64_t eight, uint8_t* out) noexcept nogil:
    """Store eight characters in lower case, and return a bit for each that is part of a word."""
    cdef uint64_t letters = in_range(eight | each_byte(0x20), c"a", c"z")
    cdef uint64_t tops = letters | in_range(eight, c"0", c"9") | in_range(eight, c"_", c"_")
    store64(out, eight | letters >> 2)
    return tops * 0x0002040810204081ULL >> 56  # the product gathers the top bits


cdef inline uint64_t load_rest(const uint8_t* text, int64_t length) noexcept nogil:
    """The last 1 to 7 bytes of a text whose length is no multiple of 8, padded with zeros."""
    if length >= 8:
        return load64(text + length - 8) >> 8 * (-length & 7)
    return load_under_eight(text, length)


cdef inline int lowest_bit(uint64_t nonzero) noexcept nogil:
    return 63 - leading_zeros(nonzero & ~(nonzero - 1))


cdef inline void append_marked(
    const uint8_t* block, uint64_t bits, bint goes_on, Packed* words
) noexcept nogil:
    """Append a word for each series of set bits. With `goes_on`, the first extends the last."""
    cdef uint64_t firsts = bits & ~(bits << 1)
    cdef uint64_t lasts = bits & ~(bits >> 1)
    cdef uint8_t* out = words.data
    cdef int64_t* offset = words.offsets + words.count
    cdef int64_t end = offset[0]
    cdef int64_t start, size
    offset -= goes_on
    while firsts:
        start = lowest_bit(firsts)
        size = lowest_bit(lasts) + 1 - start
        memcpy(out + end, block + start, WIDE_COPY)
        if unlikely(size > WIDE_COPY):
            memcpy(out + end, block + start, size)
        end += size
        offset += 1
        offset[0] = end
        firsts &= firsts - 1
        lasts &= lasts - 1
    words.count = offset - words.offsets


cdef inline int append_ascii(const uint8_t* text, int64_t length, Packed* words) noexcept nogil:
    """Append the words of a text, and return how it ended. Leave WIDE_COPY bytes to spare."""
    cdef uint8_t[64 + WIDE_COPY] block
    cdef uint64_t seen = 0
    cdef uint64_t in_word = 0
    cdef uint64_t bits, eight
    cdef int64_t start, size, i
    for start in range(0, length, 64):
        size = min(length - start, 64)
        bits = 0
        for i in range(0, size & ~7, 8):
            eight = load64(text + start + i)
            seen |= eight
            bits |= lower_eight(eight, block + i) << i
        if size & 7:
            eight = load_rest(text, length)
            seen |= eight
            bits |= lower_eight(eight, block + (size & ~7)) << (size & ~7)
        if seen & each_byte(0x80):
            return NOT_ASCII
        append_marked(block, bits, in_word & bits != 0, words)
        in_word = bits >> (size - 1)
    return IN_WORD if in_word else IN_GAP
