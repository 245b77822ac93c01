# Lowering a text and normalizing it to NFC, a run at a time.

from libc.stdint cimport int64_t, uint32_t

from cybytepool.core.pacing cimport Pacer
from cybytepool.core.text cimport Text


cdef struct Run:    # some code points; all zeros is an empty one
    uint32_t* codes
    int64_t size
    int64_t capacity

cdef int64_t normalize_run(Run* run, Text text, int64_t at, Pacer* pacer) except -1 nogil
