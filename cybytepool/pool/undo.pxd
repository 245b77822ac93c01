# The undo log: the one way to make several changes succeed or fail together.
#
#     undo_begin(&undo, pool)
#     try:
#         ...                # note each thing, then change it
#         undo_keep(&undo)
#     finally:
#         undo_end(&undo)    # unless kept: reverts the notes, newest first, then rewinds the pool
#
# Logs may nest. Noting cannot fail, and what a note points to must last until undo_end.

from libc.stdint cimport int64_t, uint64_t, uint8_t
from libc.string cimport memmove, memset

from cybytepool.core.pool cimport Pool, left_in_block, pool_at
from cybytepool.core.slices cimport (
    MARKER, MOVED_BYTES, SliceWriter, load_link, writer_address, writer_level, writer_room,
)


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
    int num_notes
    Note notes[MAX_NOTES]


cdef inline void undo_begin(Undo* undo, Pool* pool) noexcept nogil:
    undo.pool = pool
    undo.position = pool.position
    undo.stop = pool.stop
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


cdef inline void retract(Pool* pool, SliceWriter before, bint has_grown) noexcept nogil:
    """Take back what a stream was given since its writer was `before`."""
    cdef uint8_t* ahead = pool_at(pool, writer_address(before))
    cdef int64_t room = writer_room(before)
    cdef uint8_t* link = ahead + room - MOVED_BYTES
    cdef int64_t moved
    if has_grown:
        moved = load_link(link)
        if moved + MOVED_BYTES <= pool.position and left_in_block(moved) >= MOVED_BYTES:
            memmove(link, pool_at(pool, moved), MOVED_BYTES)
        ahead[room] = MARKER | writer_level(before)
    memset(ahead, 0, room)
