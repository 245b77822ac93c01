"""Splitting text into words: ASCII directly, and other text by Unicode's facts."""

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND
from libc.stdint cimport int64_t, uint32_t, uint8_t

from cybytepool.core.pool cimport MAX_TERM_LENGTH
from cybytepool.inputs.packed cimport packed_free, packed_reserve
from cybytepool.runtime.arguments cimport PyUnicode_GET_LENGTH
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.interpreter cimport this_thread
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step, run_native
from cybytepool.runtime.utf8 cimport put_utf8
from cybytepool.text.ascii cimport IN_WORD, NOT_ASCII, WIDE_COPY, append_ascii
from cybytepool.text.normalize cimport UTF8, normalize_next
from cybytepool.text.unicode cimport CASE_IGNORABLE, CASED, GAP, LETTER, MARK, Facts, facts_of


cdef enum:
    SPLIT_STEP = 4096  # normalized characters split between checks of the room left
    SIGMA = 0x3C3      # in UTF-8, the final form's last byte is one less

cdef struct Word:       # what is known of the last one
    int begun           # the role of its first character, or GAP once it has ended
    bint ends_cased     # in a cased letter, and then only what case ignores
    int64_t sigma_end   # if that letter is a sigma that was taken to be final; otherwise 0


cdef inline bint split_ascii(const uint8_t* text, int64_t length, Packed* words) except -1 nogil:
    """Return whether the text was all ASCII. If not, only some of it has been split."""
    cdef Steps step = in_steps(0, length, MAX_TERM_LENGTH)  # which is what cuts a longer word
    cdef int64_t last_size
    cdef int ending
    while next_step(&step):
        packed_reserve(words, (step.count >> 1) + 1, step.count + WIDE_COPY)
        ending = append_ascii(text + step.start, step.count, words)
        if ending == NOT_ASCII:
            return False
        if ending == IN_WORD and step.start + step.count < length:
            last_size = words.offsets[words.count] - words.offsets[words.count - 1]
            if last_size < step.count:  # the last word may go on, so take it again next time
                words.count -= 1
                step.count -= last_size
    return True


cdef int append_codes(
    const uint32_t* codes, int64_t length, Word* last, Packed* words
) except -1 nogil:
    """Split normalized characters, which go on from the last word."""
    packed_reserve(words, length, 4 * length)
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


cdef int split_unicode(Stretch* scratch, Text text, Packed* words) except -1 nogil:
    cdef Steps stretch = in_steps(0, text.length, text.length)
    cdef Word word = Word(GAP, False, 0)
    cdef Steps step
    while next_step(&stretch):
        stretch.count = normalize_next(scratch, text, stretch.start) - stretch.start
        step = in_steps(0, scratch.size, SPLIT_STEP)
        while next_step(&step):
            append_codes(scratch.codes + step.start, step.count, &word, words)


cdef int split_text(Stretch* scratch, Text text, Packed* words) except -1 nogil:
    """Append the words of a text, as UTF-8. On failure, some of them may have been appended."""
    if text.width not in (UTF8, 1, 2, 4):
        return value_error("a text's width must be 1, 2, 4 or UTF8, not %lld", text.width)
    if text.length <= 0:
        return packed_reserve(words, 0, 0)  # so that there is a first offset to read
    cdef int64_t count = words.count
    if text.width in (UTF8, 1) and split_ascii(<const uint8_t*>text.data, text.length, words):
        return 0
    words.count = count
    return split_unicode(scratch, text, words)


cdef Text text_of(str text):
    """The characters of a str, borrowed. Pass a subclass's as <str>text; never pass None."""
    return Text(PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text), PyUnicode_KIND(text))


def split_words(text: str) -> list[str]:
    """The words that an InvertedIndex takes from a str, in order. Use it to split queries.

    >>> split_words("İzmir's CAFÉ, 字节pool")
    ['izmir', 's', 'café', '字', '节', 'pool']
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    cdef Text characters = text_of(<str>text)
    cdef Packed words = Packed(NULL, NULL, 0, 0, 0)
    cdef Stretch scratch = Stretch(NULL, 0, 0)
    cdef list strings = []
    cdef int64_t i = -1
    this_thread()  # pacing needs its record, and it may never have taken a lock
    try:
        run_native(characters.length, split_text, &scratch, characters, &words)
        while next_index(&i, words.count):
            strings.append((<char*>words.data)[words.offsets[i] : words.offsets[i + 1]].decode())
        return strings
    finally:
        deallocate(scratch.codes)
        packed_free(&words)
