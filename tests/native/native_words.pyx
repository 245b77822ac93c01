# cython: freethreading_compatible = True
"""split_text as a cimport caller has it: on raw memory, without the GIL."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from cybytepool.core.packed cimport Packed, packed_free
from cybytepool.core.words cimport UTF8, Splitter, Text, split_text, splitter_free


def split(list texts, int width=UTF8, int beyond=0):
    """The words of all of `texts`, which are bytes, each less its last `beyond` units."""
    cdef Packed words = Packed(NULL, NULL, 0, 0, 0)
    cdef Splitter splitter
    cdef Text text
    cdef void* exact = NULL  # with no spare byte, so that the sanitizers see a read past the end
    cdef bytes data
    memset(&splitter, 0, sizeof(Splitter))
    try:
        for data in texts:
            free(exact)
            exact = malloc(len(data) or 1)
            memcpy(exact, <char*>data, len(data))
            text = Text(exact, len(data) // (width or 1) - beyond, width)
            with nogil:
                split_text(&splitter, text, &words)
        return [
            words.data[words.offsets[i]:words.offsets[i + 1]].decode() for i in range(words.count)
        ]
    finally:
        free(exact)
        splitter_free(&splitter)
        packed_free(&words)
