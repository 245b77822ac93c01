"""Exports.

Streams are gathered, a page at a time and whole slices at a time, into a small buffer.
Whenever that fills it is copied or decoded in one go, whatever streams it holds.
"""

from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy, memmove

from cybytepool.core.decode cimport DECODE_RUN, decode_run
from cybytepool.core.errors cimport value_error
from cybytepool.core.machine cimport likely, load64, prefetch, unlikely
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Pool, left_in_block, pool_at
from cybytepool.core.slices cimport (
    LAST_LEVEL_SIZE, LINK_SIZE, Slice, is_last, step, writer_address,
)
from cybytepool.core.streams cimport (
    PAGE_BITS, PAGE_STREAMS, Page, cursor_load, first_slice, streams_check_id, streams_num_bytes,
)


cdef enum:
    STEP = 32  # slices are copied in steps of this size: one for each of the first four levels
    SLACK = LAST_LEVEL_SIZE + STEP  # the most that copying one slice reads and writes
    PREFETCHED_BYTES = 1 << 19  # for one page: they must stay in the second-level cache

cdef struct Gathered:
    uint8_t bytes[DECODE_RUN]
    int64_t size
    uint16_t ends[DECODE_RUN]  # where in `bytes` the streams not yet in `offsets` end
    int64_t num_ends
    int64_t* offsets           # or NULL
    int64_t num_streams        # in `offsets`
    Output* out
    bint as_vints
    Pacer pacer


cdef inline void begin_gathering(
    Gathered* gathered, int64_t* offsets, Output* out, bint as_vints
) noexcept nogil:
    gathered.size = gathered.num_ends = gathered.num_streams = 0
    gathered.offsets = offsets
    gathered.out = out
    gathered.as_vints = as_vints
    gathered.pacer = new_pacer()
    if offsets != NULL:
        offsets[0] = 0


cdef inline void end_stream(Gathered* gathered) noexcept nogil:
    gathered.ends[gathered.num_ends] = <uint16_t>gathered.size
    gathered.num_ends += 1


cdef int flush_bytes(Gathered* gathered) except -1 nogil:
    cdef Output* out = gathered.out
    cdef int64_t i
    cdef int64_t fits = min(gathered.size, out.capacity - out.size)
    for i in range(gathered.num_ends):
        gathered.offsets[gathered.num_streams + i + 1] = out.size + gathered.ends[i]
    if fits > 0:
        memcpy(<uint8_t*>out.data + out.size, gathered.bytes, fits)
    out.size += gathered.size
    gathered.size = 0
    return 0


cdef inline int64_t vints_ending(const uint8_t* data, int64_t size) noexcept nogil:
    """How many vints end in the first `size` of eight bytes."""
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t wanted = ones if size == 8 else ones & ((<uint64_t>1 << 8 * size) - 1)
    return ((~load64(data) >> 7) & wanted) * ones >> 56  # the product sums the bytes


cdef int flush_vints(Gathered* gathered) except -1 nogil:
    # A count for every eighth byte gives each stream's offset with no loop over its bytes.
    cdef int64_t[DECODE_RUN >> 3] before
    cdef int64_t count = gathered.out.size
    cdef int64_t end, i
    for i in range(gathered.size >> 3):
        before[i] = count
        count += vints_ending(&gathered.bytes[8 * i], 8)
    before[gathered.size >> 3] = count
    for i in range(gathered.num_ends):
        end = gathered.ends[i]
        if end and gathered.bytes[end - 1] >= 0x80:
            value_error("stream %lld ends in the middle of a vint", gathered.num_streams + i)
        if gathered.offsets != NULL:
            count = before[end >> 3] + vints_ending(&gathered.bytes[end & ~7], end & 7)
            gathered.offsets[gathered.num_streams + i + 1] = count
    cdef int64_t whole = decode_run(gathered.bytes, gathered.size, gathered.out)
    gathered.size -= whole
    memmove(gathered.bytes, &gathered.bytes[whole], gathered.size)
    return 0


cdef int flush(Gathered* gathered) except -1 nogil:
    if gathered.as_vints:
        flush_vints(gathered)
    else:
        flush_bytes(gathered)
    gathered.num_streams += gathered.num_ends
    gathered.num_ends = 0
    return pace(&gathered.pacer, DECODE_RUN)


cdef inline void prefetch_slice(const uint8_t* data, int64_t size) noexcept nogil:
    cdef int64_t line
    for line in range((size + 63) >> 6):
        prefetch(data + 64 * line)
    prefetch(data + size - 1)


cdef inline int64_t stream_end(const Page* page, int64_t id) noexcept nogil:
    return writer_address(cursor_load(&page.cursors[id & (PAGE_STREAMS - 1)]))


cdef int prefetch_chains(const Pool* pool, const Page* page) except -1 nogil:
    """Follow a page's chains side by side, a slice at a time, so that their misses overlap."""
    cdef Slice[PAGE_STREAMS] slices
    cdef int64_t[PAGE_STREAMS] ends
    cdef int64_t count = 0
    cdef int64_t fetched = 0
    cdef int64_t kept, i
    cdef Slice slice
    for i in range(PAGE_STREAMS):
        slices[count] = first_slice(page, i)
        ends[count] = stream_end(page, i)
        count += not is_last(slices[count], ends[count])
    # One chain has nothing to overlap with.
    while count > 1 and fetched < PREFETCHED_BYTES:
        kept = 0
        for i in range(count):
            slice = slices[i]
            step(pool, &slice, ends[i])
            prefetch_slice(pool_at(pool, slice.address), slice.size)
            slices[kept] = slice
            ends[kept] = ends[i]
            kept += not is_last(slice, ends[i])
        fetched += count * slice.size
        count = kept
    return 0


cdef inline int gather_slice(
    Gathered* gathered, const Pool* pool, int64_t address, int64_t count
) except -1 nogil:
    if unlikely(gathered.size > DECODE_RUN - SLACK):
        flush(gathered)
    cdef const uint8_t* data = pool_at(pool, address)
    cdef uint8_t* out = &gathered.bytes[gathered.size]
    cdef int64_t done = STEP
    gathered.size += count
    if likely(left_in_block(address) >= SLACK):
        memcpy(out, data, STEP)
        while done < count:
            memcpy(out + done, data + done, STEP)
            done += STEP
    else:
        memcpy(out, data, count)
    return 0


cdef inline int gather_stream(
    Gathered* gathered, const Pool* pool, const Page* page, int64_t id
) except -1 nogil:
    cdef Slice slice = first_slice(page, id)
    cdef int64_t end = stream_end(page, id)
    while not is_last(slice, end):
        gather_slice(gathered, pool, slice.address, slice.size - LINK_SIZE)
        step(pool, &slice, end)
    return gather_slice(gathered, pool, slice.address, end - slice.address)


cdef int64_t gather(
    const Streams* streams, uint32_t* ids, int64_t* offsets, Output* out, bint as_vints
) except -1 nogil:
    """Export every stream or, given `ids` to list them in, those whose pages exist."""
    cdef Gathered gathered
    cdef const Page* page
    cdef int64_t number, first, i
    begin_gathering(&gathered, offsets, out, as_vints)
    for number in range((streams.size + PAGE_STREAMS - 1) >> PAGE_BITS):
        page = streams.pages[number]
        first = number << PAGE_BITS
        if page.start >= 0:
            prefetch_chains(streams.pool, page)
        elif ids != NULL:
            continue
        if gathered.num_ends > DECODE_RUN - PAGE_STREAMS:
            flush(&gathered)
        for i in range(min(<int64_t>PAGE_STREAMS, streams.size - first)):
            if page.start >= 0:
                gather_stream(&gathered, streams.pool, page, i)
            if ids != NULL:
                ids[gathered.num_streams + gathered.num_ends] = <uint32_t>(first + i)
            end_stream(&gathered)
    flush(&gathered)
    if out.data != NULL and out.size != out.capacity:
        value_error(
            "the streams hold more than was written: they were overwritten"
            if out.size > out.capacity
            else "the streams hold less than was written: they were overwritten"
        )
    return gathered.num_streams


cdef int streams_export(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil:
    streams_export_sparse(streams, NULL, offsets, data)
    return 0


cdef int64_t streams_export_sparse(
    const Streams* streams, uint32_t* ids, int64_t* offsets, uint8_t* data
) except -1 nogil:
    cdef Output out = Output(data, 1, 0xFF, 0, streams_num_bytes(streams))
    return gather(streams, ids, offsets, &out, False)


cdef int64_t streams_count_vints(const Streams* streams) except -1 nogil:
    """How many vints the streams hold. It takes a pass only if some were written as bytes."""
    cdef Output counted = Output(NULL, 8, ~<uint64_t>0, 0, 0)
    if streams.totals.raw_bytes == 0:
        return streams.totals.num_vints
    gather(streams, NULL, NULL, &counted, True)
    return counted.size


cdef int streams_export_vints(
    const Streams* streams, int64_t* offsets, Output* values
) except -1 nogil:
    """Decode every stream into `values`, whose capacity is streams_count_vints."""
    gather(streams, NULL, offsets, values, True)
    return 0


cdef int64_t streams_read_vints(
    const Streams* streams, int64_t id, uint64_t* values, int64_t capacity
) except -1 nogil:
    """Decode one stream, and return how many values it has. Those that fit are stored."""
    cdef Output out = Output(values, 8, ~<uint64_t>0, 0, capacity)
    cdef Gathered gathered
    streams_check_id(streams, id)
    cdef const Page* page = streams.pages[id >> PAGE_BITS]
    begin_gathering(&gathered, NULL, &out, True)
    gathered.num_streams = id  # for the error that names it
    if page.start >= 0:
        gather_stream(&gathered, streams.pool, page, id)
    end_stream(&gathered)
    flush(&gathered)
    return out.size
