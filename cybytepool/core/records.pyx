"""Checking a batch's byte strings, and pointing at them."""

from libc.stdint cimport INT64_MAX, int32_t
from libc.string cimport memcpy

from cybytepool.core.errors cimport value_error
from cybytepool.core.ints cimport ANY, OFFSET, RUN, load_ints
from cybytepool.core.machine cimport unlikely
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.text cimport is_utf8


cdef enum:
    MOST_INLINE = 12  # bytes that a view holds itself

cdef struct View:
    int32_t size
    int32_t prefix  # with the next two, the bytes of a short record
    int32_t buffer
    int32_t offset


# One function for each layout. `start` counts from the chunk's own first record.

cdef int load_offsets(
    const Records* chunk, int64_t start, int64_t count, uint64_t* out
) except -1 nogil:
    load_ints(&chunk.ints, OFFSET, start, count + 1, out)
    cdef uint64_t signs = 0
    cdef int64_t i
    for i in range(count):
        signs |= out[i + 1] - out[i]
    if <int64_t>signs >= 0 and <int64_t>out[count] <= chunk.data.size:
        return 0
    for i in range(count + 1):
        if <int64_t>out[i] > chunk.data.size:
            value_error(
                "offsets[%lld] is %lld, past the %lld bytes of data",
                start + i, out[i], chunk.data.size,
            )
        if i and out[i] < out[i - 1]:
            value_error(
                "offsets[%lld] is %lld, less than the %lld before it", start + i, out[i], out[i - 1]
            )
    return 0


cdef bint load_between(
    const Records* chunk, int64_t start, int64_t count, Span* out
) except -1 nogil:
    cdef uint64_t[RUN + 1] offsets
    cdef const uint8_t* data = chunk.data.data
    cdef int64_t i
    load_offsets(chunk, start, count, offsets)
    for i in range(count):
        out[i] = Span(data + offsets[i], offsets[i + 1] - offsets[i])
    return <int64_t>offsets[count] <= chunk.data.size - WIDE_LOAD


cdef bint load_views(const Records* chunk, int64_t start, int64_t count, Span* out) except -1 nogil:
    cdef const uint8_t* stored = chunk.data.data + start * sizeof(View)
    cdef bint is_wide = start + count < chunk.size
    cdef int64_t size
    cdef View view
    cdef int64_t i
    for i in range(count):
        memcpy(&view, stored + i * sizeof(View), sizeof(View))
        out[i] = Span(stored + i * sizeof(View) + sizeof(view.size), view.size)
        if <unsigned int>view.size <= MOST_INLINE:
            continue
        size = chunk.buffer_sizes[view.buffer] if 0 <= view.buffer < chunk.count else 0
        if (view.size | view.offset) < 0 or view.size > size - view.offset:
            value_error("the view at index %lld leads outside its buffers", chunk.first + start + i)
        out[i].data = chunk.buffers[view.buffer] + view.offset
        is_wide &= view.offset <= size - WIDE_LOAD
    return is_wide


cdef bint load_fixed(const Records* chunk, int64_t start, int64_t count, Span* out) noexcept nogil:
    cdef const uint8_t* item
    cdef int64_t size, i
    for i in range(count):
        item = chunk.data.data + (start + i) * chunk.stride
        size = unpadded_size(item, chunk.width) if chunk.layout == PADDED else chunk.width
        out[i] = Span(item, size)
    return chunk.width >= WIDE_LOAD or (chunk.size - start - count) * chunk.stride >= WIDE_LOAD


cdef int load_codes(
    const Records* chunk, int64_t start, int64_t count, uint64_t* out
) except -1 nogil:
    cdef int64_t i
    load_ints(&chunk.ints, ANY, start, count, out)
    for i in range(count):
        if unlikely(out[i] >= <uint64_t>chunk.parts.size):
            value_error(
                "the code at index %lld is %lld, but the dictionary has %lld entries",
                chunk.first + start + i, out[i], chunk.parts.size,
            )
    return 0


cdef bint load_coded(const Records* chunk, int64_t start, int64_t count, Span* out) except -1 nogil:
    cdef uint64_t[RUN] codes
    cdef bint is_wide = True
    cdef int64_t i
    load_codes(chunk, start, count, codes)
    for i in range(count):
        is_wide &= load_chunk(chunk.parts, codes[i], 1, out + i)
    return is_wide


cdef bint load_chunk(const Records* chunk, int64_t start, int64_t count, Span* out) except -1 nogil:
    if chunk.layout == OFFSETS:
        return load_between(chunk, start, count, out)
    if chunk.layout == VIEWS:
        return load_views(chunk, start, count, out)
    if chunk.layout == CODED:
        return load_coded(chunk, start, count, out)
    return load_fixed(chunk, start, count, out)


# Any layout

cdef bint load_records(
    const Records* records, int64_t start, int64_t count, int64_t longest, Span* out
) except -1 nogil:
    cdef const Records* chunk
    cdef bint is_wide = True
    cdef int64_t done = 0
    cdef int64_t signs = 0
    cdef int64_t place, run, i
    while done < count:
        chunk = records_chunk(records, start + done)
        place = start + done - (0 if chunk == records else chunk.first)
        run = min(count - done, chunk.size - place)
        is_wide &= load_chunk(chunk, place, run, out + done)
        done += run
    for i in range(count if longest < INT64_MAX else 0):
        signs |= longest - out[i].size
    for i in range(count if signs < 0 else 0):
        if out[i].size > longest:
            value_error(
                "the term at index %lld has %lld bytes; the limit is %lld",
                start + i, out[i].size, longest,
            )
    return is_wide


cdef bint is_plainly_right(const Records* chunk, int64_t longest) except -1 nogil:
    """A quicker check, that points at no record. If it fails, each must be looked at."""
    cdef uint64_t[RUN + 1] numbers
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t signs = 0
    cdef int64_t count, i
    if chunk.layout in (FIXED, PADDED):
        return chunk.width <= longest
    if chunk.layout == VIEWS or (chunk.layout == CODED and chunk.parts.size > chunk.size):
        return False
    while start <= chunk.size:
        pace(&pacer, RUN)
        count = min(<int64_t>RUN, chunk.size - start)
        if chunk.layout == CODED:
            load_codes(chunk, start, count, numbers)
        else:
            load_offsets(chunk, start, count, numbers)
            for i in range(count):
                signs |= longest - (numbers[i + 1] - numbers[i])
        start += RUN
    return fits(chunk.parts, longest) if chunk.layout == CODED else signs >= 0


cdef bint fits(const Records* entries, int64_t longest) except -1 nogil:
    cdef Span[RUN] spans
    cdef int64_t start = 0
    cdef int64_t signs = 0
    cdef int64_t count, i
    while start < entries.size:
        count = min(<int64_t>RUN, entries.size - start)
        load_chunk(entries, start, count, spans)
        for i in range(count):
            signs |= longest - spans[i].size
        start += RUN
    return signs >= 0


cdef int64_t records_check(const Records* records, int64_t longest) except -1 nogil:
    """Raise unless every record lies in its data and is short enough. Return their number."""
    cdef Span[RUN] spans
    cdef Pacer pacer = new_pacer()
    cdef const Records* chunk
    cdef int64_t start, end, number
    if records.size < 0:
        value_error("there are no offsets; n records need n + 1")
    for number in range(records.count if records.layout == CHUNKED else 1):
        chunk = &records.parts[number] if records.layout == CHUNKED else records
        start = chunk.first
        end = start if is_plainly_right(chunk, longest) else start + chunk.size
        while start < end:
            pace(&pacer, RUN)
            load_records(records, start, min(<int64_t>RUN, end - start), longest, spans)
            start += RUN
    return records.size


cdef int64_t records_find_bad_text(const Records* records) except -2 nogil:
    """The first that is not UTF-8."""
    cdef Span[RUN] spans
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t count, i
    if records.layout == CHUNKED:
        for i in range(records.count):
            start = records_find_bad_text(&records.parts[i])
            if start >= 0:
                return records.parts[i].first + start
        return -1
    if records.layout == CODED and records.parts.size <= records.size:
        if records_find_bad_text(records.parts) < 0:
            return -1
    while start < records.size:
        count = min(<int64_t>RUN, records.size - start)
        load_chunk(records, start, count, spans)
        for i in range(count):
            pace(&pacer, 8 + spans[i].size)
            if not is_utf8(spans[i].data, spans[i].size):
                return start + i
        start += count
    return -1


cdef int records_get(const Records* records, int64_t index, Span* record) except -1 nogil:
    """Point `record` at one of the records, whose index is in range."""
    load_records(records, index, 1, INT64_MAX, record)
    return 0


cdef int64_t records_num_bytes(
    const Records* records, int64_t start, int64_t count
) except -1 nogil:
    """How long these records are together: exactly for OFFSETS, and otherwise at a guess."""
    cdef Span first, last
    if count == 0:
        return 0
    records_get(records, start, &first)
    records_get(records, start + count - 1, &last)
    if records.layout == OFFSETS:
        return max(0, <int64_t>(last.data + last.size - first.data))
    return count * min(first.size, last.size, <int64_t>WIDE_LOAD)


cdef void records_forget_ids(const Records* records) noexcept nogil:
    cdef int64_t i
    if records.layout == CODED and records_keep_ids(records):
        memset(records.ids, 0, records.parts.size * sizeof(uint32_t))
    for i in range(records.count if records.layout == CHUNKED else 0):
        records_forget_ids(&records.parts[i])
