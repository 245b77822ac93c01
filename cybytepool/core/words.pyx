"""Splitting text into words: ASCII directly, and other text by Unicode's facts."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

from cybytepool.core.ascii cimport IN_WORD, NOT_ASCII, WIDE_COPY, append_ascii
from cybytepool.core.errors cimport value_error
from cybytepool.core.machine cimport unlikely
from cybytepool.core.memory cimport deallocate
from cybytepool.core.normalize cimport normalize_run
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.packed cimport packed_reserve, put_utf8
from cybytepool.core.pool cimport MAX_TERM_LENGTH
from cybytepool.core.unicode cimport GAP, LETTER, MARK, facts_of


cdef enum:
    STRETCH = 4096  # normalized characters split between checks of the room left


cdef void splitter_free(Splitter* splitter) noexcept nogil:
    deallocate(splitter.run.codes)
    splitter.run = Run(NULL, 0, 0)


cdef inline int make_room(Packed* words, int64_t count, int64_t size) except -1 nogil:
    """packed_reserve, with no call if there is room."""
    if unlikely(
        words.count + count >= words.offsets_capacity
        or words.offsets[words.count] + size >= words.data_capacity
    ):
        packed_reserve(words, count, size)
    return 0


cdef inline bint split_ascii(const uint8_t* text, int64_t length, Packed* words) except -1 nogil:
    """Return whether the text was all ASCII. If not, only some of it has been split."""
    cdef Pacer pacer = new_pacer()
    cdef int64_t taken, last_size
    cdef int ending
    while length:
        # Taking no more than a term may hold is what cuts a longer word.
        taken = min(length, MAX_TERM_LENGTH)
        pace(&pacer, taken)
        make_room(words, (taken >> 1) + 1, taken + WIDE_COPY)
        ending = append_ascii(text, taken, words)
        if ending == NOT_ASCII:
            return False
        if ending == IN_WORD and taken < length:
            last_size = words.offsets[words.count] - words.offsets[words.count - 1]
            if last_size < taken:  # the last word may go on, so take it again next time
                words.count -= 1
                taken -= last_size
        text += taken
        length -= taken
    return True


cdef int append_codes(
    const uint32_t* codes, int64_t length, int begun, Packed* words
) except -1 nogil:
    """Split normalized characters, and return `begun` for those that follow.

    `begun` is the role of the first character of the last word, or GAP once that has ended.
    """
    make_room(words, length, 4 * length)
    cdef uint8_t* out = words.data
    cdef int64_t* offsets = words.offsets
    cdef int64_t count = words.count
    cdef int64_t start = offsets[count - 1] if count else 0
    cdef int64_t end = offsets[count]
    cdef int64_t i
    cdef bint goes_on
    cdef int role
    for i in range(length):
        role = facts_of(codes[i]).role
        goes_on = (role == MARK) | ((role == LETTER) & (begun == LETTER))
        begun = begun if goes_on else role
        if begun != GAP:
            end += put_utf8(codes[i], out + end)
            if not goes_on or end - start > MAX_TERM_LENGTH:
                start = offsets[count]
                count += 1
            offsets[count] = end
    words.count = count
    return begun


cdef int split_unicode(Splitter* splitter, Text text, Packed* words) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int begun = GAP
    cdef int64_t at = 0
    cdef int64_t start, length
    while at < text.length:
        at = normalize_run(&splitter.run, text, at, &pacer)
        start = 0
        while start < splitter.run.size:
            length = min(splitter.run.size - start, STRETCH)
            pace(&pacer, length)
            begun = append_codes(splitter.run.codes + start, length, begun, words)
            start += length
    return 0


cdef int split_text(Splitter* splitter, Text text, Packed* words) except -1 nogil:
    """Append the words of a text, as UTF-8. On failure, some of them may have been appended."""
    if text.width not in (UTF8, 1, 2, 4):
        return value_error("a text's width must be 1, 2, 4 or UTF8, not %lld", text.width)
    if text.length <= 0:
        return packed_reserve(words, 0, 0)  # so that there is a first offset to read
    cdef int64_t count = words.count
    if text.width in (UTF8, 1) and split_ascii(<const uint8_t*>text.data, text.length, words):
        return 0
    words.count = count
    return split_unicode(splitter, text, words)
