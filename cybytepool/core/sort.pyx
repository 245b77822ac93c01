"""A merge sort, which goes to the pool only when two terms' first eight bytes tie."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from cybytepool.core.int_keys cimport int_keys_get
from cybytepool.core.machine cimport load64, swap64
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.terms cimport terms_get


cdef struct Entry:
    uint64_t prefix  # of a term, big-endian; or all of a key
    int64_t id


cdef inline int precedes(const Terms* terms, Entry a, Entry b) except -1 nogil:
    cdef Span first, second
    if a.prefix != b.prefix or terms == NULL:
        return a.prefix < b.prefix
    terms_get(terms, a.id, &first)
    terms_get(terms, b.id, &second)
    cdef int order = memcmp(first.data, second.data, min(first.size, second.size))
    return order < 0 if order else first.size < second.size


cdef int merge(
    const Terms* terms, const Entry* entries, int64_t middle, int64_t end, Entry* out, Pacer* pacer
) except -1 nogil:
    cdef int64_t left = 0
    cdef int64_t right = middle
    cdef int64_t i
    if middle == end or precedes(terms, entries[middle - 1], entries[middle]):  # in order already
        memcpy(out, entries, end * sizeof(Entry))
        return pace(pacer, end)
    for i in range(end):
        pace(pacer, 8)
        if left == middle or (right < end and precedes(terms, entries[right], entries[left])):
            out[i] = entries[right]
            right += 1
        else:
            out[i] = entries[left]
            left += 1
    return 0


cdef inline int prefix_of(
    const Terms* terms, const IntKeys* keys, int64_t id, uint64_t* out
) except -1 nogil:
    cdef uint8_t[8] prefix
    cdef Span term
    if keys:
        int_keys_get(keys, id, out)
        out[0] ^= <uint64_t>keys.is_signed << 63
    else:
        terms_get(terms, id, &term)
        memset(prefix, 0, 8)
        memcpy(prefix, term.data, min(term.size, 8))
        out[0] = swap64(load64(prefix))
    return 0


cdef int sort(const Terms* terms, const IntKeys* keys, int32_t* ids) except -1 nogil:
    """Exactly one of the two tables is given."""
    cdef int64_t size = keys.size if keys else terms.size
    cdef Entry* entries = <Entry*>allocate(size, sizeof(Entry))
    cdef Entry* spare = NULL
    cdef Pacer pacer = new_pacer()
    cdef int64_t width = 1
    cdef int64_t i
    try:
        spare = <Entry*>allocate(size, sizeof(Entry))
        for i in range(size):
            pace(&pacer, 8)
            entries[i].id = i
            prefix_of(terms, keys, i, &entries[i].prefix)
        while width < size:
            i = 0
            while i < size:
                merge(
                    terms, entries + i, min(width, size - i), min(2 * width, size - i),
                    spare + i, &pacer,
                )
                i += 2 * width
            entries, spare = spare, entries
            width *= 2
        for i in range(size):
            ids[i] = <int32_t>entries[i].id
    finally:
        deallocate(entries)
        deallocate(spare)
    return 0


cdef int terms_sort(const Terms* terms, int32_t* ids) except -1 nogil:
    return sort(terms, NULL, ids)


cdef int int_keys_sort(const IntKeys* keys, int32_t* ids) except -1 nogil:
    return sort(NULL, keys, ids)
