"""Passing over rows."""

from libc.stdint cimport INT64_MAX, uint64_t, uint8_t

from cybytepool.rows.cells cimport find_row, refuse_row
from cybytepool.rows.fields cimport FLOAT
from cybytepool.runtime.machine cimport leading_zeros, load64, unlikely
from cybytepool.runtime.pacing cimport next_index
from cybytepool.streams.decode cimport count_vints


cdef inline bint has_only_vints(Fields fields) noexcept nogil:
    cdef int64_t f
    for f in range(fields.size):
        if fields.items[f].kind >= FLOAT:
            return False
    return True


cdef inline const uint8_t* skip_back(
    const uint8_t* start, const uint8_t* end, int64_t* count
) noexcept nogil:
    """Over up to `count` vints before `end`, which follows one. It leaves how many it lacked."""
    cdef uint64_t marks
    cdef int64_t left = count[0] + 1  # last bytes, up to that of the vint before them
    cdef int64_t found
    while end - start >= 8:
        marks = ~load64(end - 8) & 0x8080808080808080ULL
        found = (marks >> 7) * 0x0101010101010101ULL >> 56
        if found >= left:
            for _ in range(found - left):
                marks &= marks - 1
            count[0] = 0
            return end - (leading_zeros(marks & -marks) >> 3)
        end, left = end - 8, left - found
    while end > start:
        left -= end[-1] < 0x80
        if left == 0:
            break
        end -= 1
    count[0] = max(left - 1, 0)
    return end


cdef int cut_vints(Tails tails, Span data, Tail* tail) except -1 nogil:
    cdef int64_t width = tails.fields.size
    cdef const uint8_t* end = data.data + data.size
    cdef int64_t count = 0
    cdef int64_t lacking
    while end > data.data and end[-1] >= 0x80:
        end -= 1
    if width > 1 or tails.last == 0:
        count = count_vints(data.data, end - data.data)
        lacking = count % width
        end = skip_back(data.data, end, &lacking)
    lacking = min(tails.last, data.size) * width
    cdef const uint8_t* start = skip_back(data.data, end, &lacking)
    tail[0] = Tail(Span(start, end - start), count // width if width > 1 else count)


cdef inline int64_t skip_rows(
    Fields fields, const uint8_t** next, const uint8_t* end, int64_t most
) except -1 nogil:
    """Return how many there were."""
    cdef const uint8_t* row = next[0]
    cdef const uint8_t* after
    cdef int64_t count = -1
    while next_index(&count, most) and row < end:
        after = find_row(fields, row, end, NULL)
        if unlikely(after == NULL):
            break
        row = after
    next[0] = row
    return count


cdef int cut(Tails tails, Span data, Tail* tail) except -1 nogil:
    """It goes `last` rows at a time, and then back."""
    cdef const uint8_t* end = data.data + data.size
    cdef const uint8_t* next = data.data
    cdef const uint8_t* older = next
    cdef const uint8_t* newer = next
    if has_only_vints(tails.fields):
        return cut_vints(tails, data, tail)
    cdef int64_t step = skip_rows(tails.fields, &next, end, tails.last if tails.last else INT64_MAX)
    cdef int64_t count = step
    while step == tails.last and step:
        older, newer = newer, next
        step = skip_rows(tails.fields, &next, end, tails.last)
        count += step
    if tails.last == 0:
        older = next
    elif count > tails.last:
        skip_rows(tails.fields, &older, end, step)
    tail[0] = Tail(Span(older, next - older), count)


cdef int find_tail(Tails tails, Span stream, Tail* tail) except -1 nogil:
    cut(tails, stream, tail)
    if unlikely(tail.rows.data + tail.rows.size != stream.data + stream.size):
        refuse_row()


cdef int64_t size_of_first(Fields fields, Span stream, int64_t count) except -1 nogil:
    cdef const uint8_t* end = stream.data + stream.size
    cdef const uint8_t* next = stream.data
    if skip_rows(fields, &next, end, count) < count and next != end:
        refuse_row()
    return next - stream.data
