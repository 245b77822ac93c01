# Splitting text into words. docs/words.md has the rule.
#
# Any number of threads may split at once, each with its own Splitter and Packed.
# The GIL is taken only to raise, to look for signals, and to load Unicode's facts on first need.

from cybytepool.core.normalize cimport Run
from cybytepool.core.packed cimport Packed
from cybytepool.core.text cimport UTF8, Text


cdef struct Splitter:   # scratch memory, to keep between texts; all zeros is an empty one
    Run run

cdef void splitter_free(Splitter* splitter) noexcept nogil
cdef int split_text(Splitter* splitter, Text text, Packed* words) except -1 nogil
