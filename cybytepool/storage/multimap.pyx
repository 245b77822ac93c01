"""Whether a stored MultiMap's keys and rows are of its types."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from cybytepool.core.int_keys cimport int_keys_check, int_keys_get
from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.multimap cimport is_one_vint
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.rows cimport check_rows, decode, encode
from cybytepool.core.runs cimport Runs, runs_get
from cybytepool.core.terms cimport terms_check, terms_get
from cybytepool.core.text cimport is_utf8


cdef enum:
    STRETCH = 4096  # bytes


cdef int check_key_type(const Map* map, Field key) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef uint64_t number = 0
    cdef bint fits
    cdef int64_t id
    cdef Span term
    if key.itemsize == 8 and not key.is_text:
        return 0
    for id in range(map.streams.size):
        pace(&pacer, 8)
        if map.int_keys:
            int_keys_get(map.int_keys, id, &number)
            fits = decode(&key, encode(&key, number)) == number
        else:
            terms_get(map.terms, id, &term)
            fits = is_utf8(term.data, term.size)
        if not fits:
            refuse_stored(map.fields.mapped, "a key is not of the keys' type")
    return 0


cdef int check_mapped_keys(const Map* map, Field key) except -1 nogil:
    if map.int_keys:
        int_keys_check(map.int_keys)
    else:
        terms_check(map.terms)
    return check_key_type(map, key)


cdef bint vints_fit(Span vints, int itemsize, Pacer* pacer) except -1 nogil:
    """Without decoding them: a byte that follows so many unfinished ones has few bits to spare."""
    cdef int64_t num_whole = 8 * itemsize // 7
    cdef uint8_t most = (1 << 8 * itemsize % 7) - 1
    cdef uint8_t[STRETCH] marks
    cdef uint8_t faults = 0
    cdef int64_t start = num_whole
    cdef int64_t count, back, i
    while start < vints.size:
        count = min(vints.size - start, <int64_t>STRETCH)
        pace(pacer, count)
        for i in range(count):
            marks[i] = 0x80 if vints.data[start + i] > most else 0
        for back in range(1, num_whole + 1):
            for i in range(count):
                marks[i] &= vints.data[start + i - back]
        for i in range(count):
            faults |= marks[i]
        start += count
    return faults == 0


cdef int check_all_rows(const Map* map) except -1 nogil:
    cdef const Runs* runs = &map.streams.runs
    cdef Pacer pacer = new_pacer()
    cdef bint is_plain = is_one_vint(map.fields)
    cdef int64_t id
    cdef Span rows
    is_plain = is_plain and vints_fit(runs.data, map.fields.items.itemsize, &pacer)
    for id in range(runs.size):
        pace(&pacer, 8)
        runs_get(runs, id, &rows)
        if not is_plain or (rows.size and rows.data[rows.size - 1] >= 0x80):
            check_rows(map.fields, rows, &pacer)
    return 0
