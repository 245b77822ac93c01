# The inputs of a batch, borrowed in whatever form the caller has them.
#
# Another thread may change an input while a batch runs. So a batch checks all of it
# first, in order to refuse it whole, and then works from short private copies, which
# are checked again as they are loaded.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from cybytepool.core.pool cimport Span


cdef struct Ints:     # integers of any width, aligned, in the machine's byte order
    const char* data
    int64_t size
    int64_t stride    # in bytes
    int itemsize
    bint is_signed

cdef struct Records:  # byte strings: record i is data[offsets[i]:offsets[i + 1]]
    Ints offsets
    Span data

cdef enum Role:       # what an integer stands for, which sets its range and its error
    STREAM_ID
    VALUE
    OFFSET

cdef enum:
    MAX_STREAM_ID = 0x7FFFFFFF

cdef object out_of_range(Role role, object value, int64_t index)
cdef int refuse_integer(Role role, uint64_t item, bint is_signed, int64_t index) except -1 nogil
cdef int ints_check(const Ints* ints, Role role) except -1 nogil
cdef int load_ids(const Ints* ids, int64_t start, int64_t count, uint32_t* out) except -1 nogil
cdef int load_values(
    const Ints* values, int64_t start, int64_t count, uint64_t* out
) except -1 nogil

cdef int64_t records_check(const Records* records, int64_t longest) except -1 nogil
cdef int64_t records_num_bytes(const Records* records) except -1 nogil
cdef int records_get(const Records* records, int64_t index, Span* record) except -1 nogil
cdef int load_offsets(
    const Records* records, int64_t start, int64_t count, int64_t longest, uint64_t* out
) except -1 nogil


cdef inline Ints int32s(const int32_t* data, int64_t size) noexcept nogil:
    return Ints(<const char*>data, size, 4, 4, True)


cdef inline Ints uint32s(const uint32_t* data, int64_t size) noexcept nogil:
    return Ints(<const char*>data, size, 4, 4, False)


cdef inline Ints int64s(const int64_t* data, int64_t size) noexcept nogil:
    return Ints(<const char*>data, size, 8, 8, True)


cdef inline Ints uint64s(const uint64_t* data, int64_t size) noexcept nogil:
    return Ints(<const char*>data, size, 8, 8, False)


cdef inline Records csr(const int64_t* offsets, const uint8_t* data, int64_t count) noexcept nogil:
    """`count` records, with `count + 1` offsets."""
    cdef Records records
    records.offsets = int64s(offsets, count + 1)
    records.data = Span(data, offsets[count])
    return records


cdef inline Span record_at(const Records* records, const uint64_t* offsets) noexcept nogil:
    """The record between two offsets that load_offsets gave."""
    return Span(records.data.data + offsets[0], offsets[1] - offsets[0])
