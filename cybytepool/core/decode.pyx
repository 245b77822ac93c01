"""Decoding long runs of vints, with no branch on their sizes."""

from libc.stdint cimport uint16_t, uint32_t

from cybytepool.core.errors cimport overflow_error, value_error
from cybytepool.core.machine cimport unlikely
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.vint cimport MAX_VINT_SIZE, vint_decode


cdef extern from "decode_vector.h" nogil:
    const bint HAS_SHUFFLE
    void prepare_vector_decoding()
    int64_t decode_vectors(const uint8_t* data, int64_t size, uint32_t* out, int64_t* taken)

prepare_vector_decoding()

ctypedef fused decoded:
    uint32_t
    uint64_t

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef int64_t count_vints(const uint8_t* data, int64_t size) noexcept nogil:
    """How many vints end in these bytes."""
    cdef int64_t count = size
    cdef int64_t i
    for i in range(size):
        count -= data[i] >> 7
    return count


cdef int64_t decode_any(const uint8_t* data, int64_t size, uint64_t* values) except -1 nogil:
    """Decode vints of any size. Every byte stores the value so far; a last byte keeps it."""
    cdef uint64_t value = 0
    cdef uint64_t goes_on
    cdef int64_t count = 0
    cdef int64_t i
    cdef uint64_t shift = 0
    for i in range(size):
        if unlikely(shift == 63):
            vint_decode(data + i + 1 - MAX_VINT_SIZE, MAX_VINT_SIZE, &values[count])
        value |= <uint64_t>(data[i] & 0x7F) << shift
        values[count] = value
        goes_on = -<uint64_t>(data[i] >> 7)
        count += 1 + <int64_t>goes_on
        value &= goes_on
        shift = (shift + 7) & goes_on
    return count


cdef inline uint64_t convert(const decoded* values, int64_t count, item* out) noexcept nogil:
    cdef decoded bits = 0
    cdef int64_t i
    for i in range(count):
        bits |= values[i]
        out[i] = <item>values[i]
    return bits


cdef int keep(const decoded* values, int64_t found, Output* out) except -1 nogil:
    cdef int64_t count = min(found, out.capacity - out.size)
    cdef uint64_t bits
    cdef int64_t i
    if count <= 0:
        bits = 0
    elif out.itemsize == 8:
        bits = convert(values, count, <uint64_t*>out.data + out.size)
    elif out.itemsize == 4:
        bits = convert(values, count, <uint32_t*>out.data + out.size)
    elif out.itemsize == 2:
        bits = convert(values, count, <uint16_t*>out.data + out.size)
    else:
        bits = convert(values, count, <uint8_t*>out.data + out.size)
    if bits > out.largest:
        for i in range(count):
            if values[i] > out.largest:
                overflow_error(
                    "the value at index %lld, %llu, is too large for the dtype: the limit is %llu",
                    out.size + i, values[i], out.largest,
                )
    out.size += found
    return 0


cdef int64_t decode_run(const uint8_t* data, int64_t size, Output* out) except -1 nogil:
    """Decode the vints that end in these bytes. Return how many bytes they took."""
    cdef uint32_t[DECODE_RUN] short_values
    cdef uint64_t[DECODE_RUN] values
    cdef uint64_t unfinished
    cdef int64_t whole = size
    cdef int64_t taken = 0
    while whole and data[whole - 1] >= 0x80:
        whole -= 1
    vint_decode(data + whole, size - whole, &unfinished)  # raises if it is too long already
    if out.data == NULL:
        out.size += count_vints(data, whole)
        return whole
    if HAS_SHUFFLE:
        keep(&short_values[0], decode_vectors(data, whole, short_values, &taken), out)
    keep(&values[0], decode_any(data + taken, whole - taken, values), out)
    return whole


cdef int decode_all(const uint8_t* data, int64_t size, Output* out) except -1 nogil:
    """Decode a whole stream, of any length."""
    cdef Pacer pacer = new_pacer()
    cdef int64_t done = 0
    if size and data[size - 1] >= 0x80:
        value_error("the stream ends in the middle of a vint")
    while done < size:
        pace(&pacer, DECODE_RUN)
        done += decode_run(data + done, min(size - done, <int64_t>DECODE_RUN), out)
    return 0
