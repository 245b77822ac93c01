"""Decoding many vints, with no branch on their sizes."""

from libc.stdint cimport uint16_t, uint32_t, uint64_t

from cybytepool.runtime.errors cimport overflow_error, value_error
from cybytepool.runtime.machine cimport copy_short, load64, unlikely
from cybytepool.runtime.pacing cimport COPY_STEP, Steps, in_steps, next_step
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, vint_decode
from cybytepool.runtime.workers cimport MOST_TASKS, run_tasks, share_by_size, tasks_for, threads_for


cdef extern from "decode_vector.h" nogil:
    const bint HAS_SHUFFLE
    void prepare_vector_decoding()
    int64_t decode_vectors(const uint8_t* data, int64_t size, uint32_t* out, int64_t* taken)

prepare_vector_decoding()

cdef enum:
    LEAST_BYTES = 1 << 18  # for each thread

ctypedef fused decoded:
    uint32_t
    uint64_t

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef int64_t count_vints(const uint8_t* data, int64_t size) except -1 nogil:
    """How many vints end in these bytes."""
    cdef int64_t count = size
    cdef Steps step = in_steps(0, size, COPY_STEP)
    cdef uint16_t going_on  # a narrow sum lets the compiler use many lanes
    cdef int64_t i
    while next_step(&step):
        going_on = 0
        for i in range(step.start, step.start + step.count):
            going_on += data[i] >> 7
        count -= going_on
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


cdef int decode_any(const uint8_t* data, int64_t size, Output* out) except -1 nogil:
    """Decode vints of any size. Every byte stores the value so far; a last byte keeps it."""
    cdef uint64_t[DECODE_STEP] values
    cdef uint64_t value = 0
    cdef uint64_t goes_on
    cdef int64_t count = 0
    cdef int64_t i
    cdef uint64_t shift = 0
    for i in range(size):
        if unlikely(shift == 63 and data[i] > 1):  # too long, but an earlier fault comes first
            keep(&values[0], count, out)
            vint_decode(data + i + 1 - MAX_VINT_SIZE, MAX_VINT_SIZE, &values[count])
        value |= <uint64_t>(data[i] & 0x7F) << shift
        values[count] = value
        goes_on = -<uint64_t>(data[i] >> 7)
        count += 1 + <int64_t>goes_on
        value &= goes_on
        shift = (shift + 7) & goes_on
    return keep(&values[0], count, out)


cdef int64_t decode_step(const uint8_t* data, int64_t size, Output* out) except -1 nogil:
    """Decode the vints that end in these bytes. Return how many bytes they took."""
    cdef uint32_t[DECODE_STEP] short_values
    cdef uint64_t unfinished
    cdef int64_t whole = size
    cdef int64_t taken = 0
    while whole and data[whole - 1] >= 0x80:
        whole -= 1
    if out.data == NULL:
        out.size += count_vints(data, whole)
    else:
        if HAS_SHUFFLE:
            keep(&short_values[0], decode_vectors(data, whole, short_values, &taken), out)
        decode_any(data + taken, whole - taken, out)
    vint_decode(data + whole, size - whole, &unfinished)  # raises if it is too long already
    return whole


cdef inline int64_t vints_ending(uint64_t word, int64_t size) noexcept nogil:
    """How many vints end in the first `size` of eight bytes."""
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t wanted = ones if size == 8 else ones & ((<uint64_t>1 << 8 * size) - 1)
    return ((~word >> 7) & wanted) * ones >> 56  # the product sums the bytes


cdef int count_offsets(
    VintDecoder* decoder, const uint8_t* data, int64_t size, int64_t num_streams
) except -1 nogil:
    """Convert the offsets of the streams that end in these bytes."""
    # A count for every eighth byte gives each stream's offset with no loop over its bytes.
    cdef int64_t[(DECODE_STEP >> 3) + 1] before
    cdef uint8_t[8] last = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef int64_t* offsets = decoder.offsets
    cdef int64_t position = decoder.position
    cdef int64_t count = decoder.out.size
    cdef int64_t stream = decoder.num_done
    cdef int64_t end, i
    if stream == num_streams or offsets[stream] - position > size:
        return 0
    for i in range(size >> 3):
        before[i] = count
        count += vints_ending(load64(data + 8 * i), 8)
    before[size >> 3] = count
    copy_short(last, data + (size & ~7), size & 7)
    while stream < num_streams and offsets[stream] - position <= size:
        end = offsets[stream] - position
        if end and data[end - 1] >= 0x80:
            decode_step(data, end, decoder.out)  # an earlier fault comes first
            value_error("the stream at index %lld ends inside a vint", decoder.first + stream)
        i = end >> 3
        offsets[stream] = before[i] + vints_ending(
            load64(data + 8 * i if i < size >> 3 else &last[0]), end & 7
        )
        stream += 1
    decoder.num_done = stream
    return 0


cdef int64_t decode_streams(
    VintDecoder* decoder, const uint8_t* data, int64_t size, int64_t num_streams
) except -1 nogil:
    """Decode the vints that end in the next bytes, and return how many bytes they took.

    The ends of `num_streams` streams are known, among them all that end in these bytes.
    """
    cdef Steps step = in_steps(0, size, DECODE_STEP)
    cdef int64_t given
    if size == 0:
        return count_offsets(decoder, data, 0, num_streams)
    while next_step(&step):
        given = step.count
        count_offsets(decoder, data + step.start, given, num_streams)
        step.count = decode_step(data + step.start, given, decoder.out)
        decoder.position += step.count
        if step.start + given == size:
            break
    return step.start + step.count


cdef struct Exported:
    const uint8_t* data
    int64_t* offsets
    int64_t first
    const Output* out
    int64_t streams[MOST_TASKS + 1]  # where each task begins, in streams, bytes and values
    int64_t bytes[MOST_TASKS + 1]
    int64_t values[MOST_TASKS + 1]


cdef int count_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef Exported* whole = <Exported*>context
    cdef int64_t start = whole.bytes[task]
    whole.values[task + 1] = count_vints(whole.data + start, whole.bytes[task + 1] - start)


cdef int decode_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Exported* whole = <const Exported*>context
    cdef int64_t start = whole.bytes[task]
    cdef int64_t stream = whole.streams[task]
    cdef Output out = whole.out[0]
    cdef int64_t* ends = whole.offsets + stream + 1
    cdef VintDecoder decoder = VintDecoder(&out, ends, 0, start, whole.first + stream)
    out.size = whole.values[task]
    cdef int64_t size = whole.bytes[task + 1] - start
    decode_streams(&decoder, whole.data + start, size, whole.streams[task + 1] - stream)


cdef int decode_exported(
    const uint8_t* data, int64_t* offsets, int64_t count, int64_t first, Output* out
) except -1 nogil:
    cdef int threads = threads_for(offsets[count], LEAST_BYTES)
    cdef int64_t num_tasks = tasks_for(threads)
    cdef VintDecoder decoder = VintDecoder(out, offsets + 1, 0, 0, first)
    cdef Exported whole
    cdef int64_t task
    if threads == 1:
        decode_streams(&decoder, data, offsets[count], count)
        return 0
    whole.data, whole.offsets, whole.first, whole.out = data, offsets, first, out
    for task in range(num_tasks + 1):
        whole.streams[task] = share_by_size(offsets, count, task, num_tasks)
        whole.bytes[task] = offsets[whole.streams[task]]
    run_tasks(count_task, &whole, num_tasks, threads)
    whole.values[0] = 0
    for task in range(num_tasks):
        whole.values[task + 1] += whole.values[task]
    run_tasks(decode_task, &whole, num_tasks, threads)
    out.size = whole.values[num_tasks]
    return 0
