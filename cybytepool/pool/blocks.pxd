cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cybytepool.core.pool cimport BYTE_BLOCK_SHIFT, Pool
from cybytepool.pool.ledger cimport Ledger
from cybytepool.runtime.lock cimport Lock
from cybytepool.runtime.machine cimport load_whole


cdef enum:
    MAX_BLOCKS = 1114112  # 34 GiB: as far as a link reaches


@cython.final
cdef class Blocks:            # the owner of a Pool
    cdef Pool pool
    cdef Ledger ledger
    cdef Lock lock
    cdef int64_t max_bytes    # the cap on blocks in use, or -1
    cdef int64_t num_ready    # blocks in the table: those in use, then spare ones
    cdef int64_t num_bare     # the last of those, if take_bare_block has left them with no slab
    cdef int64_t capacity     # of the table
    cdef int64_t reserved     # addresses that draining its streams' buffers could take
    cdef bint has_raw_data    # appended bytes or terms, whose addresses the user keeps
    cdef bint is_foreign      # its allocator is the user's: blocks come singly, and may be mapped
    cdef int64_t is_unsettled  # it may have spare blocks to give back
    cdef list slabs           # in the pool's order
    cdef PyObject* allocator  # the SharedPool holds the reference, where the collector can see it
    cdef object watch         # a weak one, which dies if the allocator becomes garbage
    cdef int64_t num_settled  # blocks held when spare ones were last given back
    cdef int64_t num_slabs_settled
    cdef long num_forks       # that the process had been through when it took its allocator
    cdef object inherited     # a parent process's slabs and allocator, which must stay as they are

    cdef int use_allocator(self, object allocator) except -1
    cdef void empty(self) noexcept
    cdef int settle(self) except -1
    cdef bint is_inherited(self) noexcept
    cdef int copy_after_fork(self, object allocator) except -1


# See that there are blocks up to address `needed`, and up to `wanted` if that is easy.
cdef int make_ready(Pool* pool, int64_t needed, int64_t wanted) except -1 nogil

# Its two halves. Readers may be beside a drain, which so must not move the table of blocks. That
# is enlarged as writes are buffered, and always has room for what is reserved.
cdef int enlarge_table(Pool* pool, int64_t address) except -1 nogil
cdef int take_memory(const Pool* pool, int64_t needed, int64_t wanted) except -1 nogil
cdef int take_bare_block(const Pool* pool, int64_t address) except -1 nogil  # needing no GIL


cdef inline int64_t pool_limit(const Pool* pool) noexcept nogil:
    """The most bytes of blocks that the pool may hold."""
    cdef int64_t limit = <int64_t>MAX_BLOCKS << BYTE_BLOCK_SHIFT
    cdef int64_t cap = (<Blocks>pool.owner).max_bytes
    return cap if 0 <= cap < limit else limit


cdef inline Ledger* ledger_of(const Pool* pool) noexcept nogil:
    return &(<Blocks>pool.owner).ledger


cdef inline bint can_buffer(const Pool* pool) noexcept nogil:
    """A drain must need nothing but memory: no code of the user's, and no higher limit."""
    if (<Blocks>pool.owner).is_foreign or (<Blocks>pool.owner).max_bytes >= 0:
        return False
    return pool.position + load_whole(&(<Blocks>pool.owner).reserved) < 3 * pool_limit(pool) // 4
