"""Making staged writes, and taking them back."""

from cybytepool.core.slices cimport SliceWriter, writer_address, writer_room
from cybytepool.inputs.integers cimport LOAD_STEP, Integers, integers_of
from cybytepool.pool.undo cimport retract, undo_note
from cybytepool.runtime.memory cimport deallocate, resized
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.streams.buffer cimport remove_from_range
from cybytepool.streams.pages cimport undo_note_streams
from cybytepool.streams.steps cimport Writes, write_step
from cybytepool.structs cimport cursor_of, uint32s, uint64s


cdef int staged_reserve(Staged* staged, int64_t count) except -1 nogil:
    if count > staged.capacity:
        staged.ids = <uint32_t*>resized(staged.ids, count, sizeof(uint32_t))
        staged.writes = <Write*>resized(staged.writes, count, sizeof(Write))
        staged.capacity = count


cdef void staged_free(Staged* staged) noexcept nogil:
    deallocate(staged.ids)
    deallocate(staged.writes)


cdef void revert_staged(Undo* undo, void* target, uint64_t _before) noexcept nogil:
    cdef Staged* staged = <Staged*>target
    cdef SliceWriter* cursor
    cdef SliceWriter before
    cdef int64_t marker, i
    for i in reversed(range(staged.done)):
        if staged.streams.buffer.ranges:
            remove_from_range(staged.streams, staged.ids[i], staged.writes[i].before)
        else:
            before = SliceWriter(staged.writes[i].before)
            cursor = cursor_of(staged.streams, staged.ids[i])
            marker = writer_address(before) + writer_room(before)
            retract(undo.pool, before, writer_address(cursor[0]) > marker)
            cursor[0] = before


cdef void undo_note_staged(Undo* undo, Staged* staged, Streams* streams) noexcept nogil:
    staged.streams = streams
    staged.done = 0
    undo_note_streams(undo, streams)
    undo_note(undo, revert_staged, staged, 0)


cdef int write_staged(Staged* staged, const Span* records, int64_t count) except -1 nogil:
    cdef Steps step = in_steps(0, count, LOAD_STEP)
    cdef Integers values = integers_of(uint64s(<uint64_t*>staged.writes, staged.done + count))
    cdef Integers ids = integers_of(uint32s(staged.ids, staged.done + count))
    cdef Writes some = Writes(&ids, &values, 0, 0, NULL, NULL)
    while next_step(&step):
        some.before = &staged.writes[staged.done].before
        some.start, some.count = staged.done, step.count
        some.records = records + step.start if records else NULL
        write_step(staged.streams, some, &staged.done)
