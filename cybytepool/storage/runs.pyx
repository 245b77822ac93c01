"""Searching the compact form, checking it, and storing it."""

cimport cython
from libc.stdint cimport uint32_t

from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport store32, store64
from cybytepool.runtime.memory cimport Memory
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.storage.mapped cimport PIECE_BITS
from cybytepool.storage.sections cimport Sink, sink_size, sink_write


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


# Checking

cdef int check_ahead(const Runs* runs, int64_t num_reads) except -1 nogil:
    """Check each section at once, if so many random reads would come to most of it."""
    if num_reads > runs.bounds.size >> PIECE_BITS:
        check_run(runs, Span(runs.directory, runs.num_pages * ENTRY_SIZE))
        check_run(runs, runs.bounds)
    return check_run(runs, runs.data) if num_reads > runs.data.size >> PIECE_BITS else 0


cdef int check_runs(const Runs* runs) except -1 nogil:
    """Raise unless the runs follow one another, and make up all of the data."""
    cdef const uint8_t* next = runs.data.data
    cdef int64_t number = -1
    cdef int64_t index = -1
    cdef int64_t i
    cdef RunPage page
    cdef Span run
    while next_index(&index, runs.num_pages):
        if page_number(runs, index) <= number:
            value_error("the pages of runs do not rise")
        number = page_number(runs, index)
        if runs_page(runs, number, &page):
            for i in range(PAGE_IDS):
                page_runs(runs, &page, i, 1, &run)
                if run.data != next:
                    value_error("the runs do not follow one another")
                next += run.size
    if next != runs.data.data + runs.data.size:
        value_error("the runs do not span their data")


# Storing: a number, then their bounds, their directory and their data

@cython.no_gc
cdef class OwnedRuns:
    """With the sections that keep them valid."""


NO_RUNS = OwnedRuns()


cdef OwnedRuns runs_in(int64_t size, Memory bounds, Memory directory, Memory data):
    cdef OwnedRuns owned = OwnedRuns()
    owned.sections = [bounds, directory, data]
    owned.runs = Runs(
        Span(<uint8_t*>data.data, data.size), Span(<uint8_t*>bounds.data, bounds.size),
        <uint8_t*>directory.data, directory.size // ENTRY_SIZE, size, NULL,
        bounds.size + directory.size + data.size if data.lender is None else 0,
    )
    return owned


cdef OwnedRuns runs_written_to(Target memory):
    return runs_in(memory.numbers[0], memory.sections[0], memory.sections[1], memory.sections[2])


cdef OwnedRuns open_runs(Source source, int64_t most):
    size, bounds, directory = source.number(0, most), source.section(), source.section()
    return runs_in(size, bounds, directory, source.section())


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


cdef class RunsWriter:
    def __cinit__(self, Target target not None, count: int):
        self.target, self.directory = target, Target()
        target.numbers.append(count)
        target.begin(0)
        self.directory.begin(0)

    cdef int describe(self, int64_t first, int64_t count, const int64_t* offsets) except -1 nogil:
        cdef Steps page = in_steps(0, count, PAGE_IDS)
        while next_step(&page):
            if offsets[page.start + page.count] > offsets[page.start]:
                describe_page(
                    (first + page.start) >> PAGE_BITS, page.count, offsets + page.start,
                    &self.target.sink, &self.directory.sink,
                )

    cdef int finish(self) except -1:
        self.target.end()
        return self.target.add(self.directory.sink.start, sink_size(&self.directory.sink))


def describe(offsets: np.ndarray) -> list[Buffer]:
    """The bounds and the directory of strings that have these rising int64 offsets."""
    cdef RunsWriter writer = RunsWriter(Target(), 0)
    aligned = offsets.copy()
    writer.describe(0, len(aligned) - 1, <const int64_t*>items_of(aligned))
    writer.finish()
    return writer.target.sections
