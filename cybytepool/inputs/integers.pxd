# A batch's integers, borrowed in whatever form the caller has them.
#
# Another thread may change an input while a batch runs. So a batch checks all of it
# first, in order to refuse it whole, and then works from short private copies, which
# are checked again as they are loaded.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cybytepool.structs cimport LINEUP_SIZE, Ints


cdef struct Integers:          # of any width, aligned, in the machine's byte order
    const char* data       # the first; or, if there are chunks, an array of Integers
    int64_t size
    int64_t stride         # in bytes
    int itemsize
    bint is_signed
    int64_t num_chunks
    const int64_t* starts  # the index at which each chunk begins

cdef enum Role:       # what an integer stands for, which sets its range and its error
    STREAM_ID
    VALUE
    OFFSET
    ANY               # 64 bits, whatever they mean

cdef enum:
    LOAD_STEP = LINEUP_SIZE  # items loaded at a time

cdef object borrow_integers(object array, Integers* ints)
cdef const Integers* integers_or_all(object array, Integers* room) except? NULL  # None gives NULL
cdef int refuse_integer(Role role, uint64_t item, bint is_signed, int64_t index) except -1 nogil
cdef int check_integers(const Integers* ints, Role role) except -1 nogil
cdef int load_ids(const Integers* ids, int64_t start, int64_t count, uint32_t* out) except -1 nogil
# The items as 32 bits each, unchecked: where they lie, or else in `out`. NULL if one has more.
cdef const uint32_t* as_narrow(
    const Integers* ints, int64_t start, int64_t count, uint32_t* out
) noexcept nogil
cdef const uint64_t* as_wide(  # the same for 64 bits
    const Integers* ints, int64_t start, int64_t count, uint64_t* out
) noexcept nogil
cdef int load_integers(
    const Integers* ints, Role role, int64_t start, int64_t count, uint64_t* out
) except -1 nogil


cdef inline Integers integers_of(Ints plain) noexcept nogil:
    cdef int size = plain.itemsize
    return Integers(<const char*>plain.data, plain.size, size, size, plain.is_signed, 0, NULL)


cdef inline int64_t chunk_at(const int64_t* starts, int64_t count, int64_t index) noexcept nogil:
    """The last of `count` chunks that begins at or before `index`."""
    cdef int64_t first = 0
    while count > 1:
        if starts[first + (count >> 1)] <= index:
            first += count >> 1
        count -= count >> 1
    return first
