r"""Splitting text as re.findall(r"\w+", text) does, into UTF-8."""

from cybytepool.core.errors cimport Pacer, new_pacer, pace, value_error
from cybytepool.core.memory cimport deallocate, with_capacity


cdef extern from "Python.h" nogil:
    bint Py_UNICODE_ISALNUM(Py_UCS4 character)  # reads constant tables only

cdef enum:
    RUN = 4096  # characters split between checks of the room left

ctypedef fused unit:
    uint8_t
    unsigned short
    uint32_t

# An ASCII character in lower case, or 0 if it is no part of a word.
cdef uint8_t[128] ASCII_WORD = [
    ord(chr(code).lower()) if chr(code).isalnum() or chr(code) == "_" else 0 for code in range(128)
]


cdef void words_free(Words* words) noexcept nogil:
    deallocate(words.data)
    deallocate(words.offsets)
    words[0] = Words(NULL, NULL, 0, 0, 0)


cdef int words_reserve(Words* words, int64_t count, int64_t size) except -1 nogil:
    """Make room for `count` more words, of `size` bytes in all."""
    words.offsets = <int64_t*>with_capacity(
        words.offsets, &words.offsets_capacity, words.count + count + 1, sizeof(int64_t)
    )
    words.offsets[0] = 0
    words.data = <uint8_t*>with_capacity(
        words.data, &words.data_capacity, words.offsets[words.count] + size, 1
    )
    return 0


cdef inline int put_utf8(uint32_t code, uint8_t* out) noexcept nogil:
    cdef int size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    cdef int i
    for i in range(size - 1, 0, -1):
        out[i] = 0x80 | (code & 0x3F)
        code >>= 6
    out[0] = <uint8_t>(code if size == 1 else code | (0xFF00 >> size))
    return size


cdef int words_append_text(Words* words, const uint32_t* text, int64_t length) except -1 nogil:
    """Add one word, given as code points."""
    cdef uint8_t* out = words_append(words, 4 * length)
    cdef uint32_t code
    cdef int64_t i
    for i in range(length):
        code = text[i]
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            value_error(
                "the term at index %lld has code point %lld, which UTF-8 cannot encode",
                words.count - 1, code,
            )
        out += put_utf8(code, out)
    words.offsets[words.count] = out - words.data
    return 0


cdef inline int split_units(Words* words, const unit* text, int64_t length) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t size = 0
    cdef int64_t count = 0
    cdef int64_t start, stop, i
    cdef int64_t* ends
    cdef uint8_t* out
    cdef uint8_t byte
    cdef int64_t in_word = 0
    cdef int64_t was_in_word
    words.count = 0
    words_reserve(words, 1, 0)
    start = 0
    while start < length:
        stop = min(length, start + RUN)
        pace(&pacer, RUN)
        words_reserve(words, stop - start + 1, size - words.offsets[count] + 4 * (stop - start))
        out = words.data
        ends = words.offsets + 1
        # Where words end is hard to predict, so every character is stored and every
        # position noted as an end. Those that turn out not to count are overwritten.
        for i in range(start, stop):
            was_in_word = in_word
            if text[i] < 0x80:
                byte = ASCII_WORD[text[i]]
                out[size] = byte
                in_word = byte != 0
                size += in_word
            else:
                in_word = Py_UNICODE_ISALNUM(text[i]) != 0
                if in_word:
                    size += put_utf8(text[i], out + size)
            ends[count] = size
            count += was_in_word > in_word
        words.count = count
        start += RUN
    words.count += in_word
    return 0


cdef int split_text(Words* words, Text text) except -1 nogil:
    """Replace `words` with the words of a text. ASCII is lowered here, and nothing else."""
    if text.width == 1:
        return split_units(words, <const uint8_t*>text.data, text.length)
    if text.width == 2:
        return split_units(words, <const unsigned short*>text.data, text.length)
    return split_units(words, <const uint32_t*>text.data, text.length)
