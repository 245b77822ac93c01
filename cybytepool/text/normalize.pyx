"""Lowering each character by itself, and then NFC, in linear time. An i drops any dot above."""

from libc.stdint cimport int32_t, uint16_t, uint8_t
from libc.string cimport memcpy, memset

from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport copy_short, unlikely
from cybytepool.runtime.memory cimport grow_array
from cybytepool.runtime.pacing cimport next_index
from cybytepool.runtime.utf8 cimport LAST_CODE, read_utf8
from cybytepool.text.unicode cimport CLASS_SHIFT, Facts, composite_of, facts_of, parts_of


cdef enum:
    STRETCH_LENGTH = 1024  # a stretch ends at the first boundary after this many characters
    DOT_ABOVE = 0x307


cdef inline int32_t text_read(Text text, int64_t* at) except -1 nogil:
    """Return the character at `at`, which is before the end, and step past it."""
    cdef uint32_t code
    if text.width == 2:
        code = (<const uint16_t*>text.data)[at[0]]
    elif text.width == UTF8:
        code = read_utf8(<const uint8_t*>text.data, text.length, at)
        if code > LAST_CODE:
            return value_error("the text is not valid UTF-8 at byte %lld", at[0])
        return code
    elif text.width == 1:
        code = (<const uint8_t*>text.data)[at[0]]
    else:
        code = (<const uint32_t*>text.data)[at[0]]
        if code > LAST_CODE:
            return value_error("the text has %lld, not a code point, at index %lld", code, at[0])
    at[0] += 1
    return code


cdef inline int reserve(Stretch* chars, int64_t size) except -1 nogil:
    if unlikely(size > chars.capacity):
        grow_array(&chars.codes, &chars.capacity, size, sizeof(uint32_t))


cdef int decompose(Stretch* chars, int64_t start) except -1 nogil:
    """Replace the characters from `start` on by their parts, each with its combining class."""
    cdef int64_t end = chars.size
    cdef const Facts* facts
    cdef uint32_t code
    cdef int64_t i = start - 1
    cdef int j
    while next_index(&i, chars.size):
        code = chars.codes[i]
        facts = facts_of(code)
        reserve(chars, end + facts.num_parts + 1)
        for j in range(facts.num_parts):
            chars.codes[end + j] = parts_of(code, facts)[j]
        if facts.num_parts == 0:
            chars.codes[end] = <uint32_t>facts.combining_class << CLASS_SHIFT | code
        end += facts.num_parts or 1
    cdef int64_t count = end - chars.size
    copy_short(<uint8_t*>(chars.codes + start), <uint8_t*>(chars.codes + chars.size), 4 * count)
    chars.size = start + count


cdef int sort_marks(Stretch* chars, int64_t start, int64_t end) except -1 nogil:
    """A stable sort by combining class. It counts, as nothing limits how many marks there are."""
    cdef int64_t[256] places
    cdef int64_t place = chars.size
    cdef int64_t i
    reserve(chars, chars.size + end - start)
    memset(places, 0, sizeof(places))
    for i in range(start, end):
        places[chars.codes[i] >> CLASS_SHIFT] += 1
    for i in range(256):
        places[i], place = place, place + places[i]
    for i in range(start, end):
        chars.codes[places[chars.codes[i] >> CLASS_SHIFT]] = chars.codes[i]
        places[chars.codes[i] >> CLASS_SHIFT] += 1
    memcpy(chars.codes + start, chars.codes + chars.size, (end - start) * sizeof(uint32_t))


cdef int reorder(Stretch* chars, int64_t start) except -1 nogil:
    """Put each sequence of marks from `start` on in canonical order."""
    cdef int64_t end
    cdef bint is_sorted
    while start < chars.size:
        end = start + 1
        if chars.codes[start] >> CLASS_SHIFT:
            is_sorted = True
            while end < chars.size and chars.codes[end] >> CLASS_SHIFT:
                is_sorted &= chars.codes[end - 1] >> CLASS_SHIFT <= chars.codes[end] >> CLASS_SHIFT
                end += 1
            if not is_sorted:
                sort_marks(chars, start, end)
        start = end


cdef int compose(Stretch* chars, int64_t start) except -1 nogil:
    """Compose the parts from `start` on, and drop their classes."""
    cdef int64_t starter = -1  # the last character of class 0
    cdef int64_t end = start
    cdef bint is_on_an_i = False
    cdef uint32_t last_class = 0
    cdef uint32_t code, combining_class, composite
    cdef int64_t i = start - 1
    while next_index(&i, chars.size):
        code = chars.codes[i] & ((1 << CLASS_SHIFT) - 1)
        combining_class = chars.codes[i] >> CLASS_SHIFT
        if code == DOT_ABOVE and is_on_an_i:  # as in İ, lowered or decomposed
            continue
        if starter >= 0 and (last_class == 0 or last_class < combining_class):  # not blocked
            composite = composite_of(chars.codes[starter], code)
            if composite:
                chars.codes[starter] = composite
                continue
        if combining_class == 0:
            starter = end
            is_on_an_i = code == ord("i")
        last_class = combining_class
        chars.codes[end] = code
        end += 1
    chars.size = end


cdef int64_t normalize_tail(Stretch* chars, int64_t start, int64_t end) except -1 nogil:
    """Normalize codes[start:end], which ends the stretch, and return where it then ends."""
    chars.size = end
    decompose(chars, start)
    reorder(chars, start)
    compose(chars, start)
    return chars.size


cdef int64_t normalize_next(Stretch* chars, Text text, int64_t at) except -1 nogil:
    """Fill `chars` from the text at `at`, which is 0 or what the last call returned."""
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
        if unlikely(size >= STRETCH_LENGTH) and facts.is_boundary:
            at = start
            break
        if unlikely(in_doubt) and facts.is_boundary:
            size = normalize_tail(chars, boundary, size)
            in_doubt = False
        boundary = size if facts.is_boundary else boundary
        in_doubt |= facts.may_change
        in_doubt |= (facts.combining_class != 0) & (facts.combining_class < last_class)
        last_class = facts.combining_class
        reserve(chars, size + 1)
        chars.codes[size] = code
        size += 1
    chars.size = normalize_tail(chars, boundary, size) if in_doubt else size
    return at
