# Removing keys from a table, and passing over them afterwards.
#
# A key that is removed gives up its slot, and is flagged. It keeps its id and its bytes until the
# table is replaced by a copy of those that are kept, in which each has its rank for its id.
#
# A flag of n + 1 also says that all the 2**n ids that differ from it only in their low n bits are
# removed. Each such block has that at both ends, so any stretch is crossed in a few jumps.

from libc.stdint cimport int32_t, int64_t

from cybytepool.keys.table cimport Ids, Keys, Removed, is_removed
from cybytepool.runtime.arrays cimport items_of


cdef struct Place:  # among the keys that are kept. It stays good in such a copy
    int64_t rank
    int64_t id      # from which to look for that key

# Flagging leaves out repeats and -1, and counts the ids that are left, even if it fails. Then
# either finish, which changes nothing if it fails, or unflag them.
cdef int flag_removed(Keys keys, int32_t* ids, int64_t count, int64_t* num_flagged) except -1
cdef int finish_removal(void* keys, const int32_t* ids, int64_t count) except -1 nogil
cdef void unflag_removed(Keys keys, const int32_t* ids, int64_t count) noexcept

cdef object kept_ids(Keys keys, int64_t start, int64_t end)  # among those, as an int32 array
cdef int renumber_kept(object ids, object flags) except -1  # to what they are in such a copy


cdef inline Ids ids_in(object array, int64_t start, int64_t count) except *:
    """The array is None for all of a table's."""
    cdef Ids ids = Ids(NULL, start, count)
    if array is not None:
        ids.chosen = <const int32_t*>items_of(array)
    return ids


cdef inline int64_t next_kept(const Removed* removed, Place* place, int direction) noexcept nogil:
    """The id of the key at this place, which must have one. It then moves on."""
    cdef int64_t id = place.id if removed.count else place.rank
    cdef int64_t low_bits
    while is_removed(removed, id):
        low_bits = (<int64_t>1 << (removed.flags[id] - 1)) - 1
        id = (id | low_bits) + 1 if direction > 0 else (id & ~low_bits) - 1
    place[0] = Place(place.rank + direction, id + direction)
    return id
