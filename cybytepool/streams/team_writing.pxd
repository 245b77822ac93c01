# Making staged writes on several threads. The writes are in groups that share no page, and a
# group is one thread's. Each thread has its own copy of the streams' and the pool's counters.

from libc.stdint cimport int64_t, uint32_t

from cybytepool.runtime.machine cimport Span
from cybytepool.streams.staged cimport Staged
from cybytepool.structs cimport Streams

# Whether the pool has the blocks ready for these writes, whatever they come to.
cdef bint ready_for_team(
    Streams* streams, int64_t count, int64_t top, int64_t num_bytes
) except -1 nogil

# `ends` has where each of the groups ends. `records` is NULL for vints.
cdef int write_as_team(
    Staged* staged, const Span* records, const uint32_t* ends, int num_groups, int num_threads
) except -1 nogil
