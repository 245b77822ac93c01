# The undo log: the one way to make several changes succeed or fail together. It is private.
#
#     undo_begin(&undo, pool)
#     try:
#         ...                # note each thing, then change it
#         undo_keep(&undo)
#     finally:
#         undo_end(&undo)    # unless kept: reverts the notes, newest first, then rewinds the pool
#
# Logs may nest. Noting cannot fail, and what a note points to must last until undo_end.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from cybytepool.core.pool cimport Pool, pool_at


cdef enum:
    MAX_NOTES = 24  # a note is for a structure or a whole batch, never for one record

ctypedef void (*Revert)(Undo* undo, void* target, uint64_t before) noexcept nogil

cdef struct Note:
    Revert revert
    void* target
    uint64_t before

cdef struct Undo:
    Pool* pool  # NULL once the changes are kept
    int64_t position
    int64_t stop
    int64_t ledger_size
    int num_notes
    Note notes[MAX_NOTES]


cdef inline void undo_begin(Undo* undo, Pool* pool) noexcept nogil:
    undo.pool = pool
    undo.position = pool.position
    undo.stop = pool.stop
    undo.ledger_size = pool.ledger.size
    undo.num_notes = 0


cdef inline void undo_note(Undo* undo, Revert revert, void* target, uint64_t before) noexcept nogil:
    undo.notes[undo.num_notes] = Note(revert, target, before)
    undo.num_notes += 1


cdef inline void revert_number(Undo* _undo, void* target, uint64_t before) noexcept nogil:
    (<int64_t*>target)[0] = before


cdef inline void undo_note_number(Undo* undo, int64_t* number) noexcept nogil:
    undo_note(undo, revert_number, number, number[0])


cdef inline void undo_keep(Undo* undo) noexcept nogil:
    undo.pool = NULL


cdef inline void undo_end(Undo* undo) noexcept nogil:
    cdef Pool* pool = undo.pool
    cdef int i
    if pool == NULL:
        return
    for i in reversed(range(undo.num_notes)):
        undo.notes[i].revert(undo, undo.notes[i].target, undo.notes[i].before)
    if undo.position < undo.stop:
        memset(pool_at(pool, undo.position), 0, undo.stop - undo.position)
    pool.position = undo.position
    pool.stop = undo.stop
    pool.ledger.size = undo.ledger_size
    pool.is_unsettled = True
