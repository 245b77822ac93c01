# Splitting text into words. docs/words.md has the rule.
#
# Any number of threads may split at once, each with its own scratch Stretch and Packed.
# The GIL is taken only to raise, to look for signals, and to load Unicode's facts on first need.

from cybytepool.inputs.packed cimport Packed
from cybytepool.text.normalize cimport Stretch, Text

cdef int split_text(Stretch* scratch, Text text, Packed* words) except -1 nogil
cdef Text text_of(str text)
