# Rows as bytes. A row is its fields in turn, and a key's stream is its rows. A key of several
# fields is a row too. docs/files.md has the format.
#
# A null is spelled in a way that no value is, so a field pays nothing for being nullable.

from libc.stdint cimport INT64_MIN, int64_t, uint64_t

from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.vint cimport unzigzag, zigzag


cdef enum Kind:
    UNSIGNED  # a vint
    SIGNED    # a zint
    TIME      # a vint of its distance from the field's base: see encode
    CODE      # a vint, which numbers an entry of the field's dictionary
    WIDE      # a zint of up to 128 bits. Its cell is a string of 16 bytes
    FLOAT     # its own bytes
    STRING    # a vint of its length, then its bytes

cdef enum:
    NULL_VINT = 0x0080  # zero, in two bytes
    MAX_WIDE_SIZE = 19

cdef struct Field:
    Kind kind
    int itemsize
    bint is_text
    bint is_nullable
    bint has_nulls     # or may have
    int64_t width      # of each string, or -1
    int64_t base       # of a time. A date's is INT64_MIN, which is NaT, until the first other comes
    int64_t num_codes

cdef struct Fields:
    Field* items
    int64_t size


cdef inline bint is_one_vint(Fields fields) noexcept nogil:
    return fields.size == 1 and fields.items[0].kind <= TIME


cdef inline bint has_strings(const Field* field) noexcept nogil:
    """As its cells."""
    return field.kind == STRING or field.kind == WIDE


cdef inline uint64_t null_float(int itemsize) noexcept nogil:
    """A NaN. In a nullable field a byte follows it: 0 for a null, and 1 for that very NaN."""
    return 0x7FF5A5A5A5A5A5A5ULL >> (64 - 8 * itemsize)


cdef inline uint64_t float_prefix(uint64_t bits, int itemsize) noexcept nogil:
    """A number that sorts as the float does. Both zeros are equal, and so are all NaNs."""
    cdef uint64_t sign = <uint64_t>1 << (8 * itemsize - 1)
    cdef int fraction_bits = 52 if itemsize == 8 else 23 if itemsize == 4 else 10
    cdef uint64_t infinity = sign - (<uint64_t>1 << fraction_bits)
    cdef uint64_t magnitude = bits & (sign - 1)
    if unlikely(magnitude > infinity):
        return sign + infinity + 1
    return sign - magnitude if bits & sign else sign + magnitude


cdef inline int64_t sampled(int64_t i, int64_t count) noexcept nogil:
    """The place of one of three samples."""
    return (2 * i + 1) * count // 6


cdef inline int64_t base_for(const int64_t* three) noexcept nogil:
    """Their median, so that a time that only stands for "never" does no harm."""
    return max(min(three[0], three[1]), min(max(three[0], three[1]), three[2]))


cdef inline uint64_t encode(Field* field, uint64_t bits) noexcept nogil:
    """The vint for an integer, a time or a code. A field's first date becomes its base."""
    if field.base == INT64_MIN:
        field.base = bits
    return code_for(field, bits)


cdef inline uint64_t code_for(const Field* field, uint64_t bits) noexcept nogil:
    cdef int unused = 64 - 8 * field.itemsize
    if field.kind == SIGNED:
        return zigzag(<int64_t>(bits << unused) >> unused)
    if field.kind != TIME:
        return bits << unused >> unused
    # NaT is 0 whatever the base, and the codes below its own move up to make room.
    cdef uint64_t code = zigzag(bits - field.base)
    cdef uint64_t nat = zigzag(<uint64_t>INT64_MIN - field.base)
    return 0 if code == nat else code + (code < nat)


cdef inline uint64_t decode(const Field* field, uint64_t code) noexcept nogil:
    if field.kind != TIME:
        return unzigzag(code) if field.kind == SIGNED else code
    if code == 0:
        return <uint64_t>INT64_MIN
    code -= code <= zigzag(<uint64_t>INT64_MIN - field.base)
    return <uint64_t>unzigzag(code) + field.base
