"""Lowering each character by itself, and then NFC, in linear time. An i drops any dot above."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from cybytepool.core.machine cimport copy_short, unlikely
from cybytepool.core.memory cimport with_capacity
from cybytepool.core.pacing cimport pace
from cybytepool.core.text cimport text_read
from cybytepool.core.unicode cimport CLASS_SHIFT, Facts, composite_of, facts_of, parts_of


cdef enum:
    RUN_LENGTH = 1024  # a run ends at the first boundary after this many characters
    DOT_ABOVE = 0x307


cdef inline int reserve(Run* run, int64_t size) except -1 nogil:
    if unlikely(size > run.capacity):
        run.codes = <uint32_t*>with_capacity(run.codes, &run.capacity, size, sizeof(uint32_t))
    return 0


cdef int decompose(Run* run, int64_t start, Pacer* pacer) except -1 nogil:
    """Replace the characters from `start` on by their parts, each with its combining class."""
    cdef int64_t end = run.size
    cdef const Facts* facts
    cdef uint32_t code
    cdef int64_t i
    cdef int j
    for i in range(start, run.size):
        pace(pacer, 1)
        code = run.codes[i]
        facts = facts_of(code)
        reserve(run, end + facts.num_parts + 1)
        for j in range(facts.num_parts):
            run.codes[end + j] = parts_of(code, facts)[j]
        if facts.num_parts == 0:
            run.codes[end] = <uint32_t>facts.combining_class << CLASS_SHIFT | code
        end += facts.num_parts or 1
    cdef int64_t count = end - run.size
    copy_short(<uint8_t*>(run.codes + start), <uint8_t*>(run.codes + run.size), 4 * count)
    run.size = start + count
    return 0


cdef int sort_marks(Run* run, int64_t start, int64_t end) except -1 nogil:
    """A stable sort by combining class. It counts, as nothing limits how many marks there are."""
    cdef int64_t[256] places
    cdef int64_t place = run.size
    cdef int64_t i
    reserve(run, run.size + end - start)
    memset(places, 0, sizeof(places))
    for i in range(start, end):
        places[run.codes[i] >> CLASS_SHIFT] += 1
    for i in range(256):
        places[i], place = place, place + places[i]
    for i in range(start, end):
        run.codes[places[run.codes[i] >> CLASS_SHIFT]] = run.codes[i]
        places[run.codes[i] >> CLASS_SHIFT] += 1
    memcpy(run.codes + start, run.codes + run.size, (end - start) * sizeof(uint32_t))
    return 0


cdef int reorder(Run* run, int64_t start) except -1 nogil:
    """Put each sequence of marks from `start` on in canonical order."""
    cdef int64_t end
    cdef bint is_sorted
    while start < run.size:
        end = start + 1
        if run.codes[start] >> CLASS_SHIFT:
            is_sorted = True
            while end < run.size and run.codes[end] >> CLASS_SHIFT:
                is_sorted &= run.codes[end - 1] >> CLASS_SHIFT <= run.codes[end] >> CLASS_SHIFT
                end += 1
            if not is_sorted:
                sort_marks(run, start, end)
        start = end
    return 0


cdef int compose(Run* run, int64_t start, Pacer* pacer) except -1 nogil:
    """Compose the parts from `start` on, and drop their classes."""
    cdef int64_t starter = -1  # the last character of class 0
    cdef int64_t end = start
    cdef bint is_on_an_i = False
    cdef uint32_t last_class = 0
    cdef uint32_t code, combining_class, composite
    cdef int64_t i
    for i in range(start, run.size):
        pace(pacer, 1)
        code = run.codes[i] & ((1 << CLASS_SHIFT) - 1)
        combining_class = run.codes[i] >> CLASS_SHIFT
        if code == DOT_ABOVE and is_on_an_i:  # as in İ, lowered or decomposed
            continue
        if starter >= 0 and (last_class == 0 or last_class < combining_class):  # not blocked
            composite = composite_of(run.codes[starter], code)
            if composite:
                run.codes[starter] = composite
                continue
        if combining_class == 0:
            starter = end
            is_on_an_i = code == ord("i")
        last_class = combining_class
        run.codes[end] = code
        end += 1
    run.size = end
    return 0


cdef int64_t normalize_tail(Run* run, int64_t start, int64_t end, Pacer* pacer) except -1 nogil:
    """Normalize codes[start:end], which ends the run, and return where it then ends."""
    run.size = end
    decompose(run, start, pacer)
    reorder(run, start)
    compose(run, start, pacer)
    return run.size


cdef int64_t normalize_run(Run* run, Text text, int64_t at, Pacer* pacer) except -1 nogil:
    """Fill `run` from the text at `at`, which is 0 or what the last call returned."""
    # Most text is in NFC already, so characters are only copied. Where that is in doubt,
    # those between the two nearest boundaries are taken apart and put together again.
    cdef int64_t size = 0
    cdef int64_t boundary = 0
    cdef bint in_doubt = False
    cdef uint8_t last_class = 0
    cdef const Facts* facts
    cdef uint32_t code
    cdef int64_t start
    while at < text.length:
        start = at
        code = text_read(text, &at)
        facts = facts_of(code)
        if facts.lower != code:
            code = facts.lower
            facts = facts_of(code)
        if unlikely(size >= RUN_LENGTH):
            if facts.is_boundary:
                at = start
                break
            pace(pacer, 1)
        if unlikely(in_doubt) and facts.is_boundary:
            size = normalize_tail(run, boundary, size, pacer)
            in_doubt = False
        boundary = size if facts.is_boundary else boundary
        in_doubt |= facts.may_change
        in_doubt |= (facts.combining_class != 0) & (facts.combining_class < last_class)
        last_class = facts.combining_class
        reserve(run, size + 1)
        run.codes[size] = code
        size += 1
    run.size = normalize_tail(run, boundary, size, pacer) if in_doubt else size
    return at
