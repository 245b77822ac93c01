# InvertedIndex, and the functions on its struct. docs/cimport.md says what each does.

cimport cython
from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool._structure cimport Structure
from cybytepool.core.slices cimport SliceReader, reader_eof, reader_read_vint
from cybytepool.runtime.errors cimport eof_error
from cybytepool.runtime.machine cimport unlikely
from cybytepool.structs cimport Index, Records, Streams


@cython.final
cdef class InvertedIndex(Structure):
    cdef readonly object terms
    """The terms and their ids, as a Vocabulary."""

    cdef Index* acquire(self) except NULL               # its lock, until release()
    cdef const Index* acquire_shared(self) except NULL  # the same, to read beside others

cdef struct Postings:  # a term's, as they were when this was opened
    int64_t num_docs
    int64_t doc        # these three are of the latest step
    int64_t frequency
    int64_t position
    int64_t end        # one past its last document
    const Streams* streams
    SliceReader docs
    SliceReader positions
    int64_t skipped    # positions in earlier documents that were not read
    int64_t unread     # and in this one
    bint has_positions

cdef int64_t index_add_text(Index* index, const uint8_t* text, int64_t size) except -1 nogil
cdef int64_t index_add_tokens(Index* index, Records tokens) except -1 nogil
cdef int index_add_texts(Index* index, Records texts, int64_t* written) except -1 nogil
cdef int64_t index_doc_length(const Index* index, int64_t doc) except -1 nogil
cdef int postings_open(const Index* index, int64_t term, Postings* postings) except -1 nogil
cdef int refuse_postings(const Postings* postings) except -1 nogil


cdef inline bint postings_next(Postings* postings) except -1 nogil:
    cdef uint64_t code = 0
    cdef uint64_t frequency = 1
    if reader_eof(&postings.docs):
        return False
    reader_read_vint(postings.streams.pool, &postings.docs, &code)
    if not code & 1:
        reader_read_vint(postings.streams.pool, &postings.docs, &frequency)
    # The postings may come from a file, and callers index arrays with `doc`.
    if unlikely(code >> 1 >= <uint64_t>(postings.end - postings.doc - 1) or frequency >> 31):
        refuse_postings(postings)
    postings.doc += (code >> 1) + 1
    postings.skipped += postings.unread
    postings.frequency = postings.unread = frequency
    postings.position = -1
    return True


cdef inline int64_t postings_next_position(Postings* postings) except -1 nogil:
    cdef uint64_t gap = 0
    if postings.unread <= 0 or not postings.has_positions:
        eof_error("the term has no more positions in this document, or the index keeps none")
    while postings.skipped > 0:
        reader_read_vint(postings.streams.pool, &postings.positions, &gap)
        postings.skipped -= 1
    reader_read_vint(postings.streams.pool, &postings.positions, &gap)
    postings.unread -= 1
    postings.position += <int64_t>(gap & 0x7FFFFFFF) + 1
    return postings.position
