"""Sorting by prefixes, which takes no branch that is hard to predict, and then settling ties."""

from libc.string cimport memcpy, memset

from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step, pace


cdef enum:
    FEW = 40  # items
    STEP = 1 << 14


cdef void place_few(const Ranked* items, int64_t count, Ranked* out) noexcept nogil:
    """Each goes after as many as precede it. The compiler counts those with vectors."""
    cdef uint64_t[FEW] prefixes
    cdef uint64_t[FEW] taken
    cdef uint64_t place
    cdef int64_t i, j
    for i in range(count):
        prefixes[i], taken[i] = items[i].prefix, 0
    for i in range(count):
        place = 0
        for j in range(count):
            place += prefixes[j] < prefixes[i]
        out[place + taken[place]] = items[i]
        taken[place] += 1


cdef int place_by_byte(
    const Ranked* items, int64_t count, uint64_t least, int shift, Ranked* out
) except -1 nogil:
    cdef int64_t[256] places
    cdef Steps step = in_steps(0, count, STEP)
    cdef int64_t total = 0
    cdef int64_t byte, i
    memset(places, 0, sizeof(places))
    while next_step(&step):
        for i in range(step.start, step.start + step.count):
            places[(items[i].prefix - least) >> shift & 255] += 1
    for byte in range(256):
        places[byte], total = total, total + places[byte]
    step = in_steps(0, count, STEP)
    while next_step(&step):
        for i in range(step.start, step.start + step.count):
            byte = (items[i].prefix - least) >> shift & 255
            out[places[byte]] = items[i]
            places[byte] += 1


cdef Ranked* sort_prefixes(Ranked* items, Ranked* spare, int64_t count) except NULL nogil:
    cdef uint64_t least = items.prefix
    cdef uint64_t varying = 0
    cdef int64_t i = 0
    cdef int shift
    while i + 1 < count and items[i].prefix <= items[i + 1].prefix:
        i += 1
    if i + 1 >= count:
        return items
    if count <= FEW:
        place_few(items, count, spare)
        return spare
    for i in range(count):
        least = min(least, items[i].prefix)
    for i in range(count):
        varying |= items[i].prefix - least
    for shift in range(0, 64, 8):
        if varying >> shift & 255:
            place_by_byte(items, count, least, shift, spare)
            items, spare = spare, items
    return items


cdef int sort_ties(Ranked* items, Ranked* spare, int64_t count, Ties ties) except -1 nogil:
    """A merge sort."""
    cdef int64_t middle = count >> 1
    cdef int64_t left = 0
    cdef int64_t right = middle
    cdef int64_t i = -1
    if count < 2:
        return 0
    sort_ties(items, spare, middle, ties)
    sort_ties(items + middle, spare, count - middle, ties)
    if count >> 8:
        pace()
    if not ties.precedes(ties.context, items[middle].index, items[middle - 1].index):
        return 0
    memcpy(spare, items, middle * sizeof(Ranked))
    while next_index(&i, right):
        if right < count and ties.precedes(ties.context, items[right].index, spare[left].index):
            items[i] = items[right]
            right += 1
        else:
            items[i] = spare[left]
            left += 1


cdef Ranked* sort_ranked(Ranked* items, Ranked* spare, int64_t count, Ties ties) except NULL nogil:
    cdef Ranked* result = sort_prefixes(items, spare, count) if count > 1 else items
    cdef int64_t start = 0
    cdef int64_t end = 0
    while ties.precedes and next_index(&end, count + 1):
        if end == count or result[end].prefix != result[start].prefix:
            sort_ties(result + start, spare if result == items else items, end - start, ties)
            start = end
    return result
