# Grouping a batch's records by id: one stable pass of a counting sort on their top bits.
#
# Over many streams the wait is for the page tables, which no prefetch hides. Grouped
# records visit the cursors in order, and the slices they take lie side by side, so later
# writes and exports touch fewer pages too. A group of records is written whole or undone.

from libc.stdint cimport int64_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.inputs.strings cimport Strings
from cybytepool.pool.undo cimport Undo
from cybytepool.runtime.machine cimport Span
from cybytepool.streams.staged cimport Staged
from cybytepool.structs cimport Streams


cdef struct Batch:           # value or record i goes to stream ids[i]
    const Integers* ids
    const Integers* values       # Exactly one of these two is set.
    const Strings* records

cdef struct Scratch:         # all zeros is an empty one
    Staged staged
    Span* records
    int64_t capacity         # of `records`

cdef void scratch_free(Scratch* scratch) noexcept nogil

# How many records from `start` on to group and write as one, or 0 to write some in order.
cdef int64_t grouped_length(
    const Streams* streams, const Batch* batch, int64_t start
) except -1 nogil

# Write part of a batch, grouped if that pays, as part of a larger change.
cdef int write_part(
    Undo* undo, Scratch* scratch, Streams* streams, const Batch* batch, int64_t start,
    int64_t count,
) except -1 nogil


cdef inline Scratch new_scratch() noexcept nogil:
    return Scratch(Staged(NULL, NULL, NULL, 0, 0), NULL, 0)
