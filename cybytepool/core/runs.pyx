"""Searching the compact form, checking it, and describing it."""

from libc.stdint cimport uint32_t

from cybytepool.core.machine cimport store32, store64
from cybytepool.core.mapped cimport check_ahead
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.sink cimport sink_size, sink_write


cdef int64_t runs_search(const Runs* runs, int64_t number) except -1 nogil:
    """The index of the first entry whose page has this number or a higher one."""
    cdef int64_t low = 0
    cdef int64_t high = min(runs.num_pages, number)
    cdef int64_t middle
    while low < high:
        middle = (low + high) >> 1
        if page_number(runs, middle) < number:
            low = middle + 1
        else:
            high = middle
    return low


cdef int64_t runs_next_page(const Runs* runs, int64_t number) except -2 nogil:
    """The first page from this one on that is not empty, or -1."""
    if number < runs.num_pages and page_number(runs, number) == number:
        return number
    cdef int64_t index = runs_search(runs, number)
    return max(number, page_number(runs, index)) if index < runs.num_pages else -1


cdef int runs_check_ahead(const Runs* runs, int64_t num_reads) except -1 nogil:
    check_ahead(runs.mapped, runs.directory, runs.num_pages * ENTRY_SIZE, num_reads)
    check_ahead(runs.mapped, runs.bounds.data, runs.bounds.size, num_reads)
    return check_ahead(runs.mapped, runs.data.data, runs.data.size, num_reads)


cdef int runs_check(const Runs* runs) except -1 nogil:
    """Raise unless the runs follow one another, and make up all of the data."""
    cdef Pacer pacer = new_pacer()
    cdef const uint8_t* next = runs.data.data
    cdef int64_t number = -1
    cdef int64_t index, i
    cdef RunPage page
    cdef Span run
    for index in range(runs.num_pages):
        pace(&pacer, PAGE_IDS)
        if page_number(runs, index) <= number:
            refuse_stored(runs.mapped, "the pages of runs do not rise")
        number = page_number(runs, index)
        for i in range(PAGE_IDS if runs_page(runs, number, &page) else 0):
            page_runs(runs, &page, i, 1, &run)
            if run.data != next or (run.size and (number << PAGE_BITS) + i >= runs.size):
                refuse_stored(runs.mapped, "the runs do not follow one another")
            next += run.size
    if next != runs.data.data + runs.data.size:
        refuse_stored(runs.mapped, "the runs do not span their data")
    return 0


cdef int describe_page(
    int64_t number, int64_t count, const int64_t* offsets, Sink* bounds, Sink* directory
) except -1 nogil:
    cdef uint8_t[(PAGE_IDS + 1) * 8] packed
    cdef uint8_t[ENTRY_SIZE] entry
    cdef int64_t width = 1
    cdef int64_t i
    while width < 8 and (offsets[count] - offsets[0]) >> 8 * width:
        width += 1
    store64(&entry[DATA_AT], offsets[0])
    store64(&entry[BOUNDS_AT], sink_size(bounds))
    store32(&entry[NUMBER_AT], <uint32_t>number)
    store32(&entry[WIDTH_AT], <uint32_t>width)
    for i in range(PAGE_IDS + 1):
        store64(&packed[i * width], offsets[min(i, count)] - offsets[0])
    sink_write(bounds, packed, (PAGE_IDS + 1) * width)
    return sink_write(directory, entry, ENTRY_SIZE)


cdef int describe_runs(
    int64_t first, int64_t count, const int64_t* offsets, Sink* bounds, Sink* directory
) except -1 nogil:
    cdef int64_t done = 0
    cdef int64_t size
    while done < count:
        size = min(<int64_t>PAGE_IDS, count - done)
        if offsets[done + size] > offsets[done]:
            describe_page((first + done) >> PAGE_BITS, size, offsets + done, bounds, directory)
        done += size
    return 0
