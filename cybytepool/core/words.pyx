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
from cybytepool.core.unicode cimport CASE_IGNORABLE, CASED, GAP, LETTER, MARK, Facts, facts_of


cdef enum:
    STRETCH = 4096  # normalized characters split between checks of the room left
    SIGMA = 0x3C3   # in UTF-8, the final form's last byte is one less

cdef struct Word:       # what is known of the last one
    int begun           # the role of its first character, or GAP once it has ended
    bint ends_cased     # in a cased letter, and then only what case ignores
    int64_t sigma_end   # if that letter is a sigma that was taken to be final; otherwise 0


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
    const uint32_t* codes, int64_t length, Word* last, Packed* words
) except -1 nogil:
    """Split normalized characters, which go on from the last word."""
    make_room(words, length, 4 * length)
    cdef uint8_t* out = words.data
    cdef int64_t* offsets = words.offsets
    cdef int64_t count = words.count
    cdef int64_t start = offsets[count - 1] if count else 0
    cdef int64_t end = offsets[count]
    cdef int64_t i
    cdef bint goes_on
    cdef Word word = last[0]
    cdef const Facts* facts
    for i in range(length):
        facts = facts_of(codes[i])
        goes_on = (facts.role == MARK) | ((facts.role == LETTER) & (word.begun == LETTER))
        word.begun = word.begun if goes_on else facts.role
        word.ends_cased &= goes_on
        if unlikely(word.sigma_end != 0) and (not goes_on or facts.casing != CASE_IGNORABLE):
            out[word.sigma_end - 1] += goes_on and facts.casing == CASED  # it was not final
            word.sigma_end = 0
        if word.begun != GAP:
            end += put_utf8(codes[i], out + end)
            if unlikely(codes[i] == SIGMA) and word.ends_cased:
                out[end - 1] -= 1
                word.sigma_end = end
            if facts.casing != CASE_IGNORABLE:
                word.ends_cased = facts.casing == CASED
            if not goes_on or end - start > MAX_TERM_LENGTH:
                start = offsets[count]
                count += 1
            offsets[count] = end
    words.count = count
    last[0] = word
    return 0


cdef int split_unicode(Splitter* splitter, Text text, Packed* words) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef Word word = Word(GAP, False, 0)
    cdef int64_t at = 0
    cdef int64_t start, length
    while at < text.length:
        at = normalize_run(&splitter.run, text, at, &pacer)
        start = 0
        while start < splitter.run.size:
            length = min(splitter.run.size - start, STRETCH)
            pace(&pacer, length)
            append_codes(splitter.run.codes + start, length, &word, words)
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
