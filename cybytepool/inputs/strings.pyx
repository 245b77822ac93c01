"""Checking a batch's byte strings, and pointing at them."""

from libc.stdint cimport INT64_MAX, int32_t
from libc.string cimport memcpy

from cybytepool.inputs.integers cimport ANY, LOAD_STEP, OFFSET, load_integers
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.pacing cimport COPY_STEP, Steps, in_steps, next_index, next_step
from cybytepool.runtime.utf8 cimport is_ascii, is_utf8


cdef struct View:
    int32_t size
    int32_t prefix  # with the next two, the bytes of a short string
    int32_t buffer
    int32_t offset


# One function for each layout. `start` counts from the chunk's own first string.

cdef int load_offsets(
    const Strings* chunk, int64_t start, int64_t count, uint64_t* out
) except -1 nogil:
    load_integers(&chunk.ints, OFFSET, start, count + 1, out)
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
    const Strings* chunk, int64_t start, int64_t count, Span* out
) except -1 nogil:
    cdef uint64_t[LOAD_STEP + 1] offsets
    cdef const uint8_t* data = chunk.data.data
    cdef int64_t i
    load_offsets(chunk, start, count, offsets)
    for i in range(count):
        out[i] = Span(data + offsets[i], offsets[i + 1] - offsets[i])
    return <int64_t>offsets[count] <= chunk.data.size - WIDE_LOAD


cdef bint load_views(const Strings* chunk, int64_t start, int64_t count, Span* out) except -1 nogil:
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
        size = chunk.buffer_sizes[view.buffer] if 0 <= view.buffer < chunk.num_buffers else 0
        if (view.size | view.offset) < 0 or view.size > size - view.offset:
            value_error("the view at index %lld leads outside its buffers", chunk.first + start + i)
        out[i].data = chunk.buffers[view.buffer] + view.offset
        is_wide &= view.offset <= size - WIDE_LOAD
    return is_wide


cdef bint load_fixed(const Strings* chunk, int64_t start, int64_t count, Span* out) noexcept nogil:
    cdef const uint8_t* item
    cdef int64_t size, i
    for i in range(count):
        item = chunk.data.data + (start + i) * chunk.stride
        size = unpadded_size(item, chunk.width) if chunk.layout == PADDED else chunk.width
        out[i] = Span(item, size)
    return chunk.width >= WIDE_LOAD or (chunk.size - start - count) * chunk.stride >= WIDE_LOAD


cdef int load_codes(
    const Strings* chunk, int64_t start, int64_t count, uint64_t* out
) except -1 nogil:
    cdef int64_t i
    load_integers(&chunk.ints, ANY, start, count, out)
    for i in range(count):
        if unlikely(out[i] >= <uint64_t>chunk.inner.size):
            value_error(
                "the code at index %lld is %lld, but the dictionary has %lld entries",
                chunk.first + start + i, out[i], chunk.inner.size,
            )


cdef bint load_coded(const Strings* chunk, int64_t start, int64_t count, Span* out) except -1 nogil:
    cdef uint64_t[LOAD_STEP] codes
    cdef bint is_wide = True
    cdef int64_t i
    load_codes(chunk, start, count, codes)
    for i in range(count):
        is_wide &= load_chunk(chunk.inner, codes[i], 1, out + i)
    return is_wide


cdef bint load_chunk(const Strings* chunk, int64_t start, int64_t count, Span* out) except -1 nogil:
    if chunk.layout == OFFSETS:
        return load_between(chunk, start, count, out)
    if chunk.layout == VIEWS:
        return load_views(chunk, start, count, out)
    if chunk.layout == CODED:
        return load_coded(chunk, start, count, out)
    return load_fixed(chunk, start, count, out)


# Any layout

cdef bint load_strings(
    const Strings* strings, int64_t start, int64_t count, int64_t longest, Span* out
) except -1 nogil:
    cdef const Strings* chunk
    cdef bint is_wide = True
    cdef int64_t done = 0
    cdef int64_t signs = 0
    cdef int64_t place, some, i
    while done < count:
        chunk = chunk_of(strings, start + done)
        place = start + done - (0 if chunk == strings else chunk.first)
        some = min(count - done, chunk.size - place)
        is_wide &= load_chunk(chunk, place, some, out + done)
        done += some
    if longest == INT64_MAX:
        return is_wide
    for i in range(count):
        signs |= longest - out[i].size
    if signs < 0:
        for i in range(count):
            if out[i].size > longest:
                value_error(
                    "the term at index %lld has %lld bytes; the limit is %lld",
                    start + i, out[i].size, longest,
                )
    return is_wide


cdef bint is_plainly_right(const Strings* chunk, int64_t longest) except -1 nogil:
    """A quicker check, that points at no string. If it fails, each must be looked at."""
    cdef uint64_t[LOAD_STEP + 1] numbers
    cdef Steps step = in_steps(0, chunk.size, LOAD_STEP)
    cdef int64_t signs = 0
    cdef int64_t i
    if chunk.layout in (FIXED, PADDED):
        return chunk.width <= longest
    if chunk.layout == VIEWS or (chunk.layout == CODED and chunk.inner.size > chunk.size):
        return False
    if chunk.layout == CODED:
        while next_step(&step):
            load_codes(chunk, step.start, step.count, numbers)
        return first_unfit(chunk.inner, longest, False) < 0
    load_offsets(chunk, 0, 0, numbers)  # the one that there is even with no strings
    while next_step(&step):
        load_offsets(chunk, step.start, step.count, numbers)
        for i in range(step.count):
            signs |= longest - (numbers[i + 1] - numbers[i])
    return signs >= 0


cdef int64_t first_unfit(const Strings* chunk, int64_t longest, bint is_text) except -2 nogil:
    """The first string that is too long, or is not the UTF-8 that it should be; or -1."""
    cdef Span[LOAD_STEP] spans
    cdef Steps step = in_steps(0, chunk.size, LOAD_STEP)
    cdef int64_t i
    while next_step(&step):
        load_chunk(chunk, step.start, step.count, spans)
        for i in range(step.count):
            if spans[i].size > longest or (is_text and not is_utf8(spans[i].data, spans[i].size)):
                return step.start + i
    return -1


cdef int64_t check_strings(const Strings* strings, int64_t longest) except -1 nogil:
    """Raise unless every string lies in its data and is short enough. Return their number."""
    cdef const Strings* chunk
    cdef int64_t number = -1
    cdef int64_t unfit
    cdef Span span
    if strings.size < 0:
        value_error("there are no offsets; n records need n + 1")
    while next_index(&number, strings.num_chunks if strings.layout == CHUNKED else 1):
        chunk = &strings.inner[number] if strings.layout == CHUNKED else strings
        unfit = -1 if is_plainly_right(chunk, longest) else first_unfit(chunk, longest, False)
        if unfit >= 0:
            load_strings(strings, chunk.first + unfit, 1, longest, &span)  # which raises
    return strings.size


cdef bint is_all_ascii(const Strings* chunk) except -1 nogil:
    """Of OFFSETS, which lie together."""
    cdef Span first, last
    string_at(chunk, 0, &first)
    string_at(chunk, chunk.size - 1, &last)
    cdef Steps step = in_steps(0, last.data + last.size - first.data, COPY_STEP)
    while next_step(&step):
        if not is_ascii(first.data + step.start, step.count):
            return False
    return True


cdef bint is_all_text(const Strings* chunk) except -1 nogil:
    if chunk.layout == OFFSETS and chunk.size and is_all_ascii(chunk):
        return True
    if chunk.layout == CODED and chunk.inner.size <= chunk.size and is_all_text(chunk.inner):
        return True
    return first_unfit(chunk, INT64_MAX, True) < 0


cdef int string_at(const Strings* strings, int64_t index, Span* string) except -1 nogil:
    """Point `string` at one of the strings, whose index is in range."""
    load_strings(strings, index, 1, INT64_MAX, string)


cdef void forget_ids(const Strings* strings) noexcept nogil:
    cdef int64_t i
    if strings.layout == CHUNKED:
        for i in range(strings.num_chunks):
            if i == 0 or strings.inner[i].ids != strings.inner[i - 1].ids:
                forget_ids(&strings.inner[i])
    elif strings.ids:
        memset(strings.ids, 0, strings.inner.size * sizeof(uint32_t))
