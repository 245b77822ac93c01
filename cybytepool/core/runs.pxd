# The compact form: byte strings by dense id, each in one run, that never change.
#
#     data        all of them, end to end
#     bounds      for each page of 256 ids, 257 offsets from the page's first byte, as narrow as fit
#     directory   an entry for each page that is not empty, in order
#
# They may come from a file, so every offset is checked. Each of the three can be read
# RUN_SLACK bytes past its end.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from cybytepool.core.machine cimport likely, load32, load64, unlikely
from cybytepool.core.mapped cimport Mapped, check_mapped, refuse_stored
from cybytepool.core.pool cimport Span
from cybytepool.core.sink cimport Sink


cdef enum:
    PAGE_BITS = 8
    PAGE_IDS = 256
    RUN_SLACK = 32

    # A directory entry: two 64-bit offsets, then two 32-bit numbers.
    DATA_AT = 0
    BOUNDS_AT = 8
    NUMBER_AT = 16
    WIDTH_AT = 20
    ENTRY_SIZE = 24

cdef struct Runs:  # all zeros has none
    Span data
    Span bounds
    const uint8_t* directory
    int64_t num_pages
    int64_t size   # ids
    const Mapped* mapped

cdef struct RunPage:
    const uint8_t* bounds
    int64_t width
    uint64_t start  # in the data

cdef int64_t runs_search(const Runs* runs, int64_t number) except -1 nogil
cdef int64_t runs_next_page(const Runs* runs, int64_t number) except -2 nogil
cdef int runs_check_ahead(const Runs* runs, int64_t num_reads) except -1 nogil
cdef int runs_check(const Runs* runs) except -1 nogil

# Describe `count` strings from id `first`, which begins a page, given their `count + 1` offsets.
cdef int describe_runs(
    int64_t first, int64_t count, const int64_t* offsets, Sink* bounds, Sink* directory
) except -1 nogil


cdef inline int64_t page_number(const Runs* runs, int64_t index) except -1 nogil:
    check_mapped(runs.mapped, runs.directory + index * ENTRY_SIZE, ENTRY_SIZE)
    return load32(runs.directory + index * ENTRY_SIZE + NUMBER_AT)


cdef inline bint runs_page(const Runs* runs, int64_t number, RunPage* page) except -1 nogil:
    """Find a page, or return False if all its runs are empty."""
    cdef int64_t index = number
    if not likely(index < runs.num_pages and page_number(runs, index) == number):
        index = runs_search(runs, number)
        if index == runs.num_pages or page_number(runs, index) != number:
            return False
    cdef const uint8_t* entry = runs.directory + index * ENTRY_SIZE
    cdef uint64_t offset = load64(entry + BOUNDS_AT)
    page.width = load32(entry + WIDTH_AT)
    page.start = load64(entry + DATA_AT)
    if unlikely(
        not 0 < page.width <= 8
        or page.start > <uint64_t>runs.data.size
        or offset > <uint64_t>runs.bounds.size
        or (PAGE_IDS + 1) * page.width > runs.bounds.size - <int64_t>offset
    ):
        refuse_stored(runs.mapped, "a page of runs lies outside its section")
    page.bounds = runs.bounds.data + offset
    check_mapped(runs.mapped, page.bounds, (PAGE_IDS + 1) * page.width)
    return True


cdef inline uint64_t bound(const RunPage* page, int64_t place) noexcept nogil:
    return load64(page.bounds + place * page.width) & (~<uint64_t>0 >> (64 - 8 * page.width))


cdef inline int page_runs(
    const Runs* runs, const RunPage* page, int64_t place, int64_t count, Span* out
) except -1 nogil:
    """Point at `count` runs of a page together. Their own bytes are not checked yet."""
    cdef uint64_t start = bound(page, place)
    cdef uint64_t end = bound(page, place + count)
    if unlikely(start > end or end > runs.data.size - page.start):
        refuse_stored(runs.mapped, "a run lies outside its section")
    out[0] = Span(runs.data.data + page.start + start, end - start)
    return 0


cdef inline int runs_locate(const Runs* runs, int64_t id, Span* run) except -1 nogil:
    cdef RunPage page
    if id < runs.size and runs_page(runs, id >> PAGE_BITS, &page):
        return page_runs(runs, &page, id & (PAGE_IDS - 1), 1, run)
    run[0] = Span(runs.data.data, 0)
    return 0


cdef inline int runs_get(const Runs* runs, int64_t id, Span* run) except -1 nogil:
    """Point at the run of any id that is not negative."""
    runs_locate(runs, id, run)
    return check_mapped(runs.mapped, run.data, run.size)


cdef inline int64_t runs_bytes_used(const Runs* runs) noexcept nogil:
    return 0 if runs.mapped else runs.data.size + runs.bounds.size + runs.num_pages * ENTRY_SIZE
