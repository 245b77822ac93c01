"""Whether a stored MultiMap's keys and rows are of its types."""

from libc.stdint cimport int64_t, uint64_t

from cybytepool.core.int_keys cimport int_keys_check, int_keys_get
from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.rows cimport check_rows, decode, encode
from cybytepool.core.runs cimport runs_get
from cybytepool.core.terms cimport terms_check, terms_get
from cybytepool.core.text cimport is_utf8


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


cdef int check_all_rows(const Map* map) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t id
    cdef Span rows
    for id in range(map.streams.size):
        runs_get(&map.streams.runs, id, &rows)
        check_rows(map.fields, rows, &pacer)
    return 0
