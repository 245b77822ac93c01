# cython: freethreading_compatible = True
"""split_text as a cimport caller has it: on raw memory, without the GIL."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from cybytepool.inputs.packed cimport Packed, packed_free
from cybytepool.runtime.memory cimport deallocate
from cybytepool.text.normalize cimport UTF8, Stretch, Text
from cybytepool.text.words cimport split_text


def split(list texts, int width=UTF8, int beyond=0):
    """The words of all of `texts`, which are bytes, each less its last `beyond` units."""
    cdef Packed words = Packed(NULL, NULL, 0, 0, 0)
    cdef Stretch scratch = Stretch(NULL, 0, 0)
    cdef Text text
    cdef void* exact = NULL  # with no spare byte, so that the sanitizers see a read past the end
    cdef bytes data
    try:
        for data in texts:
            free(exact)
            exact = malloc(len(data) or 1)
            memcpy(exact, <char*>data, len(data))
            text = Text(exact, len(data) // (width or 1) - beyond, width)
            with nogil:
                split_text(&scratch, text, &words)
        return [
            words.data[words.offsets[i]:words.offsets[i + 1]].decode() for i in range(words.count)
        ]
    finally:
        free(exact)
        deallocate(scratch.codes)
        packed_free(&words)
