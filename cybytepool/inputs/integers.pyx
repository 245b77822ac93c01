"""Checking a batch's integers, and loading them into plain arrays."""

from libc.stdint cimport INT64_MAX, UINT64_MAX, int16_t, int32_t, int8_t, uint16_t, uint8_t

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.structs cimport MAX_STREAM_ID

cnp.PyArray_ImportNumPyAPI()

ctypedef fused given:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t

ctypedef fused loaded:
    uint32_t
    uint64_t


cdef inline uint64_t convert(
    const given* items, int64_t step, int64_t count, loaded* out
) noexcept nogil:
    cdef given bits = 0
    cdef given item
    cdef int64_t i
    if out == NULL:
        for i in range(count):
            bits |= items[i * step]
    else:
        for i in range(count):
            item = items[i * step]
            bits |= item
            out[i] = <loaded>item
    return <uint64_t>bits


cdef uint64_t load_as(
    const given* items, int64_t stride, int64_t count, loaded* out
) noexcept nogil:
    if stride == sizeof(given):  # a constant step lets the compiler use vectors
        return convert(items, 1, count, out)
    return convert(items, stride // <int64_t>sizeof(given), count, out)


cdef uint64_t load_chunk(
    const Integers* ints, int64_t start, int64_t count, loaded* out
) noexcept nogil:
    cdef const char* items = ints.data + start * ints.stride
    if ints.is_signed:
        if ints.itemsize == 8:
            return load_as(<const int64_t*>items, ints.stride, count, out)
        if ints.itemsize == 4:
            return load_as(<const int32_t*>items, ints.stride, count, out)
        if ints.itemsize == 2:
            return load_as(<const int16_t*>items, ints.stride, count, out)
        return load_as(<const int8_t*>items, ints.stride, count, out)
    if ints.itemsize == 8:
        return load_as(<const uint64_t*>items, ints.stride, count, out)
    if ints.itemsize == 4:
        return load_as(<const uint32_t*>items, ints.stride, count, out)
    if ints.itemsize == 2:
        return load_as(<const uint16_t*>items, ints.stride, count, out)
    return load_as(<const uint8_t*>items, ints.stride, count, out)


cdef uint64_t load(const Integers* ints, int64_t start, int64_t count, loaded* out) noexcept nogil:
    """Copy items to `out`, unless it is NULL. Return them all ored, signs extended."""
    if ints.num_chunks == 0:
        return load_chunk(ints, start, count, out)
    cdef int64_t number = chunk_at(ints.starts, ints.num_chunks, start)
    cdef const Integers* chunk = <const Integers*>ints.data + number
    cdef uint64_t bits = 0
    cdef int64_t some
    start -= ints.starts[number]
    while count:
        some = min(count, chunk.size - start)
        bits |= load_chunk(chunk, start, some, out)
        out = out + some if out else NULL
        count -= some
        start = 0
        chunk += 1
    return bits


cdef uint64_t largest(const Integers* ints, Role role) noexcept nogil:
    """The largest item allowed. It is all ones, so it also bounds items ored together."""
    if role == STREAM_ID:
        return MAX_STREAM_ID
    if role == ANY:
        return UINT64_MAX
    return <uint64_t>INT64_MAX if ints.is_signed or role == OFFSET else UINT64_MAX


cdef int refuse_integer(Role role, uint64_t item, bint is_signed, int64_t index) except -1 nogil:
    """Item `index` of a batch or, if that is -1, a lone one."""
    with gil:
        noun = "value" if role == VALUE else "offset" if role == OFFSET else "id"
        subject = noun if index < 0 else f"{noun}s[{<long long>index}]"
        subject += f" is {<long long>item}" if is_signed else f" is {<unsigned long long>item}"
        if role == STREAM_ID:
            raise ValueError(f"{subject}; a stream id must be from 0 to {<int>MAX_STREAM_ID}")
        if role == VALUE:
            raise OverflowError(f"{subject}; a vint must be from 0 to 2**64 - 1")
        raise ValueError(f"{subject}; an offset must be from 0 to the size of the data")


cdef int refuse_first_bad(
    const Integers* ints, Role role, int64_t start, int64_t count
) except -1 nogil:
    cdef uint64_t item
    cdef int64_t index
    for index in range(start, start + count):
        item = load(ints, index, 1, <uint64_t*>NULL)
        if item > largest(ints, role):
            refuse_integer(role, item, ints.is_signed, index)
    return value_error("another thread changed the batch while it was being read")


cdef int load_checked(
    const Integers* ints, Role role, int64_t start, int64_t count, loaded* out
) except -1 nogil:
    if load(ints, start, count, out) > largest(ints, role):
        refuse_first_bad(ints, role, start, count)


cdef int check_integers(const Integers* ints, Role role) except -1 nogil:
    """Raise unless every item is in range."""
    cdef Steps step = in_steps(0, ints.size, LOAD_STEP)
    if role != VALUE or ints.is_signed:
        while next_step(&step):
            load_checked(ints, role, step.start, step.count, <uint64_t*>NULL)


cdef int load_ids(const Integers* ids, int64_t start, int64_t count, uint32_t* out) except -1 nogil:
    return load_checked(ids, STREAM_ID, start, count, out)


cdef const uint32_t* as_narrow(
    const Integers* ints, int64_t start, int64_t count, uint32_t* out
) noexcept nogil:
    if ints.itemsize == ints.stride == 4 and not ints.num_chunks:
        return <const uint32_t*>ints.data + start
    return NULL if load(ints, start, count, out) >> 32 else out


cdef const uint64_t* as_wide(
    const Integers* ints, int64_t start, int64_t count, uint64_t* out
) noexcept nogil:
    if ints.itemsize == ints.stride == 8 and not ints.num_chunks:
        return <const uint64_t*>ints.data + start
    load(ints, start, count, out)
    return out


cdef int load_integers(
    const Integers* ints, Role role, int64_t start, int64_t count, uint64_t* out
) except -1 nogil:
    return load_checked(ints, role, start, count, out)


cdef object borrow_integers(object array, Integers* ints):
    """Point `ints` at an array of integers, and return what keeps that valid."""
    if not cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray?>array):
        array = array.astype(array.dtype.newbyteorder("="))
    cdef cnp.ndarray view = array[:]  # of our own, whose shape nobody can change
    ints[0] = Integers(
        cnp.PyArray_BYTES(view), cnp.PyArray_DIM(view, 0), cnp.PyArray_STRIDE(view, 0),
        <int>cnp.PyArray_ITEMSIZE(view), cnp.PyArray_ISSIGNED(view), 0, NULL,
    )
    return view


cdef const Integers* integers_or_all(object array, Integers* room) except? NULL:
    """Of ids of our own, which are read where they lie."""
    if array is None:
        return NULL
    borrow_integers(array, room)
    return room
