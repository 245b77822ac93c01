"""Sharing a look-up out among threads."""

from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.slots cimport LOOK_UP_RUN
from cybytepool.core.workers cimport run_tasks, threads_for


cdef enum:
    TASK = 1 << 12            # keys
    LEAST_A_THREAD = 1 << 14
    PART = 1 << 15            # for each thread, between turns at adding


cdef int find_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Search* search = <const Search*>context
    cdef int64_t done = task * TASK
    return search.look_up(
        <void*>search.slots.table, search.keys, search.start + done,
        min(<int64_t>TASK, search.count - done), search.ids + done, NULL,
    )


cdef int add_missing(Search search, int64_t* added) except -1 nogil:
    """Add the keys whose ids are -1."""
    cdef void* table = <void*>search.slots.table
    cdef int64_t first = added[0]
    cdef int64_t done = 0
    cdef int64_t run, missing, i
    while done < search.count:
        run = min(<int64_t>LOOK_UP_RUN, search.count - done)
        missing = 0
        for i in range(done, done + run):
            missing += search.ids[i] < 0
        if 8 * missing > run:  # enough to be worth prefetching for
            added[0] = first + done
            search.look_up(table, search.keys, search.start + done, run, search.ids + done, added)
        elif missing:
            for i in range(done, done + run):
                if search.ids[i] < 0:
                    added[0] = first + i
                    search.look_up(table, search.keys, search.start + i, 1, search.ids + i, added)
        done += run
    added[0] = first + done
    return 0


cdef int search_as_team(Search search, int64_t* added) except -1 nogil:
    cdef Slots* slots = search.slots
    cdef int threads = threads_for(search.count, LEAST_A_THREAD)
    cdef int64_t end = search.start + search.count
    cdef Pacer pacer = new_pacer()
    cdef int64_t num_keys
    if threads == 1:
        return search.look_up(
            <void*>slots.table, search.keys, search.start, search.count, search.ids, added
        )
    while search.start < end:
        search.count = min(<int64_t>PART * threads, end - search.start)
        pace(&pacer, 8 * search.count)
        num_keys = slots.num_keys
        if added and (slots.mostly_new or num_keys == 0):  # finding first would be wasted
            search.look_up(
                <void*>slots.table, search.keys, search.start, search.count, search.ids, added
            )
        else:
            run_tasks(find_task, &search, (search.count + TASK - 1) // TASK, threads)
            if added:
                add_missing(search, added)
        if added:
            slots.mostly_new = 6 * (slots.num_keys - num_keys) > search.count
        search.start += search.count
        search.ids += search.count
    return 0
