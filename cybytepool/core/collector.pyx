"""Keeping finalizers off a thread while it holds a pool's lock.

A finalizer that ran there could not use the pool, and what it wrote would be lost. Yet some Python
must run there: a user's allocator, a signal handler, the raising of an error. And the collector's
switch is the user's. So a collection that starts on such a thread is given nothing to find, and
is made up for when the thread lets go.
"""

from cybytepool.core.interpreter cimport known_thread

import gc
import operator

cdef list callbacks = gc.callbacks
cdef list spared = None  # every object that the collection under way looks at
cdef list hidden = None  # the callbacks after ours, which may use a pool as a finalizer may


def spare_everything(phase: str, info: dict) -> None:
    global spared, hidden
    cdef Thread* thread = known_thread()
    if thread == NULL or thread.num_holds == 0 or phase != "start":
        return
    cdef int count = info["generation"] + 1
    thread.generations_owed = max(thread.generations_owed, count)
    is_incremental = gc.get_threshold()[2] == 0  # it then looks at some old objects each time
    objects = gc.get_objects(None if is_incremental else 0)
    for generation in range(1, count):
        objects += gc.get_objects(generation)
    place = callbacks.index(spare_everything) + 1
    hidden = callbacks[place:]
    # The collector goes through the list as it changes, so idle stand-ins keep their places.
    callbacks[place:] = [operator.is_] * len(hidden) + [stop_sparing]
    spared = objects


def stop_sparing(phase: str, _info: dict) -> None:
    global spared, hidden
    if phase == "stop":
        end = callbacks.index(stop_sparing) + 1
        callbacks[end - 1 - len(hidden) : end] = hidden
        spared = hidden = None


cdef void collect_what_is_owed(Thread* thread) noexcept:
    """What was spared is now a generation older. Only a full collection is worth another."""
    cdef int generation = 2 if thread.generations_owed == 3 else 1
    thread.generations_owed = 0
    if gc.isenabled():
        gc.collect(generation)


callbacks.insert(0, spare_everything)
