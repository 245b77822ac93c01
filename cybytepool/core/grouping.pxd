# Grouping a batch's records by id: one stable pass of a counting sort on their top bits.
#
# Over many streams the wait is for the page tables, which no prefetch hides. Grouped
# records visit the cursors in order, and the slices they take lie side by side, so later
# writes and exports touch fewer pages too. A group of records is written whole or undone.

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcmp, memset

from cybytepool.core.ints cimport RUN, Ints, load_ids
from cybytepool.core.errors cimport value_error
from cybytepool.core.machine cimport leading_zeros
from cybytepool.core.pool cimport pool_limit
from cybytepool.core.slices cimport FIRST_LEVEL_SIZE, LAST_LEVEL_SIZE
from cybytepool.core.streams cimport PAGE_BITS, PAGE_STREAMS, Streams


cdef enum:
    GROUP_BITS = 8           # 64 groups, or 1,024, were no faster
    NUM_GROUPS = 256
    GROUPED_RUN = 1 << 16    # records sorted at a time: they fit the second-level cache
    MAX_RUN_BYTES = 1 << 24  # of records written between chances for Ctrl-C

    # Sorting costs about 3 ns a record. It pays for enough records, once the places being
    # written are spread over more memory than the processor keeps translations for.
    FEWEST_GROUPED = 1 << 13
    SPREAD_BYTES = 1 << 24
    SAMPLE = 128  # ids looked at, to see whether a batch is in order already

    # The most that a record takes from the pool beyond twice its size, waste included.
    WORST_OVERHEAD = 2 * (PAGE_STREAMS * FIRST_LEVEL_SIZE + LAST_LEVEL_SIZE)

cdef struct Groups:
    uint32_t places[NUM_GROUPS]  # where each group's next record goes
    uint32_t ends[NUM_GROUPS]
    uint32_t count
    int shift


cdef inline bint should_group(
    const Streams* streams, const uint32_t* ids, int64_t count, int64_t num_bytes
) noexcept nogil:
    """Whether to group `count` records, of which `ids` has the first."""
    cdef int64_t tails = streams.num_pages * PAGE_STREAMS * LAST_LEVEL_SIZE
    cdef int64_t room = pool_limit(streams.pool) - streams.pool.position
    cdef int64_t jumps = 0
    cdef int64_t i
    if count < FEWEST_GROUPED or min(tails, streams.pool.position) < SPREAD_BYTES:
        return False
    # Near its cap the pool is written in order, so that it fills to the last record.
    if not 0 <= num_bytes <= MAX_RUN_BYTES or 2 * num_bytes + count * WORST_OVERHEAD > room:
        return False
    for i in range(SAMPLE):
        jumps += (ids[i] ^ ids[i + 1]) >> PAGE_BITS != 0
    return jumps > SAMPLE >> 2


cdef inline int64_t group_of(const Groups* groups, uint32_t id) noexcept nogil:
    return min(id >> groups.shift, <uint32_t>NUM_GROUPS - 1)


cdef inline int plan_groups(
    Groups* groups, const Streams* streams, const Ints* ids, int64_t start, int64_t count
) except -1 nogil:
    """Count each group's records. Ids that are higher than any so far go in the last."""
    cdef uint32_t[RUN] run_ids
    cdef int64_t done = 0
    cdef int64_t run, i
    groups.shift = max(0, 64 - leading_zeros(streams.size - 1 | 1) - GROUP_BITS)
    groups.count = count
    memset(groups.ends, 0, sizeof(groups.ends))
    while done < count:
        run = min(<int64_t>RUN, count - done)
        load_ids(ids, start + done, run, run_ids)
        for i in range(run):
            groups.ends[group_of(groups, run_ids[i])] += 1
        done += run
    for i in range(NUM_GROUPS):
        groups.places[i] = groups.ends[i - 1] if i else 0
        groups.ends[i] += groups.places[i]
    return 0


cdef inline int64_t next_place(Groups* groups, uint32_t id) noexcept nogil:
    cdef uint32_t* place = &groups.places[group_of(groups, id)]
    place[0] += 1
    return min(place[0], groups.count) - 1


cdef inline int check_groups(const Groups* groups) except -1 nogil:
    """The ids are read twice, so see that each group got as many as were counted."""
    if memcmp(groups.places, groups.ends, sizeof(groups.ends)):
        value_error("another thread changed the batch while it was being read")
    return 0
