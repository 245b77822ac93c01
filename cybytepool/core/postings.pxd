# Reading an index: a term's documents, and its frequency and positions in each.

from libc.stdint cimport int32_t, int64_t, uint64_t

from cybytepool.core.errors cimport eof_error
from cybytepool.core.index cimport Index
from cybytepool.core.machine cimport unlikely
from cybytepool.core.mapped cimport Mapped, refuse_stored
from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport SliceReader, reader_eof, reader_read_vint


cdef struct Postings:  # a term's, as they were when this was opened
    int64_t num_docs
    int64_t doc        # these three are of the latest step
    int64_t frequency
    int64_t position
    int64_t end        # one past its last document
    const Mapped* mapped
    const Pool* pool
    SliceReader docs
    SliceReader positions
    int64_t skipped    # positions in earlier documents that were not read
    int64_t unread     # and in this one
    bint has_positions

cdef int postings_open(const Index* index, int64_t term, Postings* postings) except -1 nogil

cdef int64_t read_postings(Postings postings, int32_t* docs, int32_t* frequencies) except -1 nogil
cdef int read_positions(Postings postings, int32_t* positions) except -1 nogil
cdef int read_matrix(
    const Index* index, int64_t* offsets, int32_t* docs, int32_t* frequencies
) except -1 nogil


cdef inline bint postings_next(Postings* postings) except -1 nogil:
    """Step to the next document, if there is one."""
    cdef uint64_t code = 0
    cdef uint64_t frequency = 1
    if reader_eof(&postings.docs):
        return False
    reader_read_vint(postings.pool, &postings.docs, &code)
    if not code & 1:
        reader_read_vint(postings.pool, &postings.docs, &frequency)
    # The postings may come from a file, and callers index arrays with `doc`.
    if unlikely(code >> 1 >= <uint64_t>(postings.end - postings.doc - 1) or frequency >> 31):
        refuse_stored(postings.mapped, "a term's postings hold a number out of range")
    postings.doc += (code >> 1) + 1
    postings.skipped += postings.unread
    postings.frequency = postings.unread = frequency
    postings.position = -1
    return True


cdef inline int64_t postings_next_position(Postings* postings) except -1 nogil:
    """Step to the next of the term's `frequency` positions in this document, and return it."""
    cdef uint64_t gap = 0
    if postings.unread <= 0 or not postings.has_positions:
        eof_error("the term has no more positions in this document, or the index keeps none")
    while postings.skipped > 0:
        reader_read_vint(postings.pool, &postings.positions, &gap)
        postings.skipped -= 1
    reader_read_vint(postings.pool, &postings.positions, &gap)
    postings.unread -= 1
    postings.position += <int64_t>(gap & 0x7FFFFFFF) + 1
    return postings.position
