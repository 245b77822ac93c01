"""split_words."""

from cpython.unicode cimport (
    PyUnicode_DATA, PyUnicode_DecodeUTF8, PyUnicode_GET_LENGTH, PyUnicode_KIND,
)
from libc.stdint cimport int64_t
from libc.string cimport memset

from cybytepool._args cimport MANY_BYTES
from cybytepool.core.pacing cimport Pacer, new_pacer, pace_with_gil
from cybytepool.core.packed cimport Packed, packed_free
from cybytepool.core.words cimport Splitter, split_text, splitter_free


cdef Text text_of(str text):
    """The characters of a str, borrowed. Pass a subclass's as <str>text; never pass None."""
    return Text(PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text), PyUnicode_KIND(text))


cdef list decoded(const Packed* words):
    cdef Pacer pacer = new_pacer()
    cdef list strings = []
    cdef int64_t size, i
    for i in range(words.count):
        size = words.offsets[i + 1] - words.offsets[i]
        pace_with_gil(&pacer, size + 32)
        strings.append(PyUnicode_DecodeUTF8(<char*>words.data + words.offsets[i], size, NULL))
    return strings


def split_words(text: str) -> list[str]:
    r"""The words that an InvertedIndex takes from a str. Use it to split queries.

    The text is lowered, with İ as i, and normalized to NFC. A word begins at a character
    that re calls \w, and goes on through those, combining marks, U+200C and U+200D. A Han
    or Hiragana character, with its marks, is a word by itself. A word of more than
    MAX_TERM_LENGTH bytes in UTF-8 is cut into pieces between characters. A sigma is final
    or not by its place in its word.

    Args:
        text: Any str. A lone surrogate in it is no part of a word.

    Returns:
        The words in order, with repeats.

    Raises:
        TypeError: If `text` is not a str.

    >>> split_words("İzmir's CAFÉ, 字节pool")
    ['izmir', 's', 'café', '字', '节', 'pool']
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    cdef Text characters = text_of(<str>text)
    cdef Packed words = Packed(NULL, NULL, 0, 0, 0)
    cdef Splitter splitter
    memset(&splitter, 0, sizeof(Splitter))
    try:
        if characters.length < MANY_BYTES:
            split_text(&splitter, characters, &words)
        else:
            with nogil:
                split_text(&splitter, characters, &words)
        return decoded(&words)
    finally:
        splitter_free(&splitter)
        packed_free(&words)
