# A set of 64-bit integers with dense ids, in the order first seen.
#
# A key is its 64 bits: cast an int64_t. A key that cannot be added changes nothing.

from libc.stdint cimport int32_t, int64_t, uint64_t

from cybytepool.core.errors cimport index_error
from cybytepool.core.ints cimport Ints
from cybytepool.core.mapped cimport Mapped, check_mapped
from cybytepool.core.slots cimport Slots, slots_bytes_used
from cybytepool.core.undo cimport Undo


cdef struct IntKeys:
    Slots slots
    uint64_t* items       # by id
    int64_t size
    int64_t capacity      # of `items`, or 0 while they lie in a file
    bint is_signed
    const Mapped* mapped

cdef int int_keys_begin(IntKeys* keys, bint is_signed) except -1
cdef void int_keys_free(IntKeys* keys) noexcept nogil
cdef int int_keys_own(IntKeys* keys, int64_t capacity) except -1 nogil
cdef int64_t int_keys_add(IntKeys* keys, uint64_t key) except -1 nogil
cdef int64_t int_keys_find(const IntKeys* keys, uint64_t key) except -2 nogil
cdef int int_keys_check(const IntKeys* keys) except -1 nogil  # that each is found under its own id
cdef void undo_note_int_keys(Undo* undo, IntKeys* keys) noexcept nogil

# Part of a batch. Given `added` to count them in, new keys are added.
cdef int int_keys_look_up(
    IntKeys* keys, const Ints* batch, int64_t start, int64_t count, int32_t* ids, int64_t* added
) except -1 nogil

# A key that the table's type cannot hold is refused before any is added, and is never found.
cdef int int_keys_add_many(
    IntKeys* keys, Ints batch, int32_t* ids, int64_t* written
) except -1 nogil
cdef int int_keys_find_many(const IntKeys* keys, Ints batch, int32_t* ids) except -1 nogil


cdef inline int int_keys_get(const IntKeys* keys, int64_t id, uint64_t* key) except -1 nogil:
    if <uint64_t>id >= <uint64_t>keys.size:
        index_error("there is no key %lld: there are %lld keys", id, keys.size)
    check_mapped(keys.mapped, keys.items + id, sizeof(uint64_t))
    key[0] = keys.items[id]
    return 0


cdef inline int64_t int_keys_bytes_used(const IntKeys* keys) noexcept nogil:
    return slots_bytes_used(&keys.slots) + (0 if keys.mapped else keys.size << 3)
