# The compact form: byte strings by dense id, each in one run, that never change.
#
#     data        all of them, end to end
#     bounds      for each page of 256 ids, 257 offsets from the page's first byte, as narrow as fit
#     directory   an entry for each page that is not empty, in order
#
# They may come from a file, so every offset is checked. Each of the three is a section.

cimport cython
from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.runtime.machine cimport Span, likely, load32, load64, unlikely
from cybytepool.storage.mapped cimport Mapped, check_mapped, refuse_stored
from cybytepool.storage.sections cimport Source, Target
from cybytepool.structs cimport PAGE_BITS, PAGE_IDS


cdef enum:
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
    const Mapped* mapped  # if they are checked as they are read
    int64_t bytes_used    # 0 if they lie in a file

cdef struct RunPage:
    const uint8_t* bounds
    int64_t width
    uint64_t start  # in the data
    int64_t size    # ids from its first to the last of all. Bounds past those are not read


@cython.final
cdef class OwnedRuns:
    cdef Runs runs
    cdef list sections


@cython.final
cdef class RunsWriter:  # of their number, their bounds and their directory. The data comes after
    cdef Target target
    cdef Target directory

    # Describe `count` runs from id `first`, which begins a page, given `count + 1` offsets.
    cdef int describe(self, int64_t first, int64_t count, const int64_t* offsets) except -1 nogil
    cdef int finish(self) except -1

cdef OwnedRuns NO_RUNS

cdef OwnedRuns runs_written_to(Target memory)
cdef OwnedRuns open_runs(Source source, int64_t most)
cdef int check_runs(const Runs* runs) except -1 nogil
cdef int check_ahead(const Runs* runs, int64_t num_reads) except -1 nogil
cdef int64_t runs_search(const Runs* runs, int64_t number) except -1 nogil
cdef int64_t runs_next_page(const Runs* runs, int64_t number) except -2 nogil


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
    page.bounds, page.size = runs.bounds.data + offset, max(runs.size - (number << PAGE_BITS), 0)
    check_mapped(runs.mapped, page.bounds, (PAGE_IDS + 1) * page.width)
    return True


cdef inline uint64_t bound(const RunPage* page, int64_t place) noexcept nogil:
    place = min(place, page.size)
    return load64(page.bounds + place * page.width) & (~<uint64_t>0 >> (64 - 8 * page.width))


cdef inline int page_runs(
    const Runs* runs, const RunPage* page, int64_t place, int64_t count, Span* out
) except -1 nogil:
    """Point at `count` runs of a page together. To read them, call check_run first."""
    cdef uint64_t start = bound(page, place)
    cdef uint64_t end = bound(page, place + count)
    if unlikely(start > end or end > runs.data.size - page.start):
        refuse_stored(runs.mapped, "a run lies outside its section")
    out[0] = Span(runs.data.data + page.start + start, end - start)


cdef inline int runs_locate(const Runs* runs, int64_t id, Span* run) except -1 nogil:
    cdef RunPage page
    if id < runs.size and runs_page(runs, id >> PAGE_BITS, &page):
        return page_runs(runs, &page, id & (PAGE_IDS - 1), 1, run)
    run[0] = Span(runs.data.data, 0)
    return 0


cdef inline int check_run(const Runs* runs, Span run) except -1 nogil:
    return check_mapped(runs.mapped, run.data, run.size)


cdef inline int runs_get(const Runs* runs, int64_t id, Span* run) except -1 nogil:
    """Point at the run of any id that is not negative."""
    runs_locate(runs, id, run)
    return check_run(runs, run[0])
