r"""Splitting text as re.findall(r"\w+", text) does, into UTF-8."""

from libc.stdint cimport uint8_t, uint32_t

from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.packed cimport packed_reserve, put_utf8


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


cdef inline int split_units(Packed* words, const unit* text, int64_t length) except -1 nogil:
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
    packed_reserve(words, 1, 0)
    start = 0
    while start < length:
        stop = min(length, start + RUN)
        pace(&pacer, RUN)
        packed_reserve(words, stop - start + 1, size - words.offsets[count] + 4 * (stop - start))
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


cdef int split_text(Packed* words, Text text) except -1 nogil:
    """Replace `words` with the words of a text. ASCII is lowered here, and nothing else."""
    if text.width == 1:
        return split_units(words, <const uint8_t*>text.data, text.length)
    if text.width == 2:
        return split_units(words, <const unsigned short*>text.data, text.length)
    return split_units(words, <const uint32_t*>text.data, text.length)
