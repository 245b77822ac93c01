"""Sorting rows. A long stream is sorted in chunks, each where it lies, and those are merged."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, UINT64_MAX, uint64_t
from libc.string cimport memcpy

from cybytepool.rows.cells cimport Wide, find_cells, is_null_cell, string_in, wide_in
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.fields cimport (
    CODE, FLOAT, SIGNED, STRING, TIME, UNSIGNED, WIDE, Field, decode, has_strings,
)
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.memory cimport allocate, allocate_zeros, deallocate, resized
from cybytepool.runtime.pacing cimport next_index, pace
from cybytepool.runtime.sorting cimport Ties, compare_strings, prefix_of, sort_ranked
from cybytepool.runtime.vint cimport unzigzag
from cybytepool.storage.overwriting cimport give_up
from cybytepool.storage.sections cimport Sink, sink_put, sink_size


# A chunk ends with the row that brings it to either. They are not powers of two, or the rows that
# are being merged would all fall in the same few sets of the cache.
cdef enum:
    CHUNK_SIZE = 125_000
    CHUNK_ROWS = 15_625

cdef enum:
    LONG_ROW = 512  # bytes, so that comparing it is a step of its own for Ctrl-C

cdef struct Head:  # what is left of a chunk
    uint64_t prefix
    const uint8_t* row
    const uint8_t* next
    const uint8_t* end
    const uint8_t* held  # see give_up


# Comparing

cdef inline uint64_t as_unsigned(uint64_t signed_bits) noexcept nogil:
    return signed_bits ^ <uint64_t>INT64_MIN


cdef inline uint64_t float_prefix(uint64_t bits, int itemsize) noexcept nogil:
    """Both zeros are equal, and so are all NaNs."""
    cdef uint64_t sign = <uint64_t>1 << (8 * itemsize - 1)
    cdef int fraction_bits = 52 if itemsize == 8 else 23 if itemsize == 4 else 10
    cdef uint64_t infinity = sign - (<uint64_t>1 << fraction_bits)
    cdef uint64_t magnitude = bits & (sign - 1)
    if unlikely(magnitude > infinity):
        return sign + infinity + 1
    return sign - magnitude if bits & sign else sign + magnitude


cdef inline uint64_t prefix_in(
    const Field* field, const Found* cell, const int64_t* ranks
) noexcept nogil:
    cdef Wide wide
    if unlikely(field.has_nulls) and is_null_cell(field, cell):
        return UINT64_MAX
    if field.kind == UNSIGNED:
        return cell.code
    if field.kind == SIGNED:
        return as_unsigned(unzigzag(cell.code))
    if field.kind == TIME:
        return as_unsigned(decode(field, cell.code) - 1)  # so NaT is last
    if field.kind == FLOAT:
        return float_prefix(cell.code, field.itemsize)
    if field.kind == STRING:
        return prefix_of(string_in(cell))
    if field.kind == CODE:  # one that is damaged is refused when it is read
        return ranks[cell.code] if cell.code < <uint64_t>field.num_codes else 0
    wide = wide_in(cell)
    if <int64_t>wide.high == <int64_t>wide.low >> 63:
        return as_unsigned(wide.low)
    return 0 if wide.high >> 63 else UINT64_MAX


cdef inline int compare_numbers(uint64_t a, uint64_t b) noexcept nogil:
    return (a > b) - (a < b)


cdef int compare_cells(
    const Field* field, const Found* a, const Found* b, const int64_t* ranks
) noexcept nogil:
    if field.has_nulls and (is_null_cell(field, a) or is_null_cell(field, b)):
        return is_null_cell(field, a) - is_null_cell(field, b)
    if field.kind == STRING:
        return compare_strings(string_in(a), string_in(b))
    if field.kind != WIDE:
        return compare_numbers(prefix_in(field, a, ranks), prefix_in(field, b, ranks))
    cdef Wide first = wide_in(a), second = wide_in(b)
    if first.high == second.high:
        return compare_numbers(first.low, second.low)
    return compare_numbers(as_unsigned(first.high), as_unsigned(second.high))


cdef int compare_rows(const Order* order, const uint8_t* a, const uint8_t* b) except? -2 nogil:
    cdef Found* first = order.cells
    cdef Found* second = order.cells + order.fields.size + 1
    cdef Criterion by
    cdef int result
    if unlikely(find_cells(order.fields, a, order.end, first) - a > LONG_ROW):
        pace()
    find_cells(order.fields, b, order.end, second)
    for by in order.criteria[: order.num_criteria]:
        result = compare_cells(
            &order.fields.items[by.place], first + by.place, second + by.place, by.ranks
        )
        if result:
            return result
    return 0


cdef int precedes(void* order, int64_t a, int64_t b) except -1 nogil:
    return compare_rows(<Order*>order, (<Order*>order).rows[a], (<Order*>order).rows[b]) < 0


cdef inline const uint8_t* take_row(
    const Order* order, const uint8_t* row, uint64_t* prefix
) except NULL nogil:
    """Return its end."""
    cdef const uint8_t* end = find_cells(order.fields, row, order.end, order.cells)
    cdef Criterion by = order.criteria[0]
    prefix[0] = prefix_in(&order.fields.items[by.place], order.cells + by.place, by.ranks)
    return end


cdef inline int put_unless_repeated(
    const Order* order, Head head, Head* latest, Sink* out
) except -1 nogil:
    if order.is_unique and latest.row and head.prefix == latest.prefix:
        if not order.has_ties or compare_rows(order, head.row, latest.row) == 0:
            return 0
    latest[0] = head
    return sink_put(out, head.row, head.next - head.row)


# One chunk

cdef int grow(Order* order) except -1 nogil:
    cdef int64_t capacity = 4 * order.capacity if order.capacity else 64
    order.rows = <const uint8_t**>resized(order.rows, capacity + 1, sizeof(void*))
    order.items = <Ranked*>resized(order.items, 2 * capacity, sizeof(Ranked))
    order.capacity = capacity


cdef int64_t find_chunk(Order* order, const uint8_t* row) except -1 nogil:
    """Return how many rows it has."""
    cdef const uint8_t* limit = row + min(<int64_t>(order.end - row), <int64_t>CHUNK_SIZE)
    cdef int64_t count = 0
    while row < limit and count < CHUNK_ROWS:
        if unlikely(count == order.capacity):
            grow(order)
        order.rows[count], order.items[count].index = row, count
        row = take_row(order, row, &order.items[count].prefix)
        count += 1
    order.rows[count] = row
    return count


cdef int sort_chunk(Order* order, int64_t count, Sink* out) except -1 nogil:
    cdef Ties ties = Ties(NULL, order)
    if order.has_ties:
        ties.precedes = precedes
    cdef const Ranked* items = sort_ranked(order.items, order.items + count, count, ties)
    cdef Order local = order[0]  # or each store might have changed it
    cdef Head latest = Head(0, NULL, NULL, NULL, NULL)
    cdef Head head = latest
    cdef const uint8_t** row
    cdef int64_t i
    for i in range(count):
        row = local.rows + items[i].index
        head.prefix, head.row, head.next = items[i].prefix, row[0], row[1]
        put_unless_repeated(&local, head, &latest, out)


# Merging chunks, by a heap

cdef inline int comes_first(const Order* order, const Head* a, const Head* b) except -1 nogil:
    if a.prefix != b.prefix:
        return a.prefix < b.prefix
    cdef int result = compare_rows(order, a.row, b.row) if order.has_ties else 0
    return result < 0 if result else a.row < b.row


cdef int sift(const Order* order, Head* heap, int64_t size, int64_t place) except -1 nogil:
    cdef int64_t child = 2 * place + 1
    while child < size:
        if child + 1 < size:
            child += comes_first(order, &heap[child + 1], &heap[child])
        if not comes_first(order, &heap[child], &heap[place]):
            break
        heap[place], heap[child] = heap[child], heap[place]
        place, child = child, 2 * child + 1


cdef int merge_chunks(const Order* order, Head* heap, int64_t size, Overwriter out) except -1 nogil:
    """The latest row is given up, but nothing overwrites it until there is a later one."""
    cdef Head latest = Head(0, NULL, NULL, NULL, NULL)
    cdef int64_t i
    for i in reversed(range(size)):
        heap[i].next = take_row(order, heap[i].row, &heap[i].prefix)
        sift(order, heap, size, i)
    while size and next_index(&i, INT64_MAX):
        put_unless_repeated(order, heap[0], &latest, &out.sink)
        give_up(out, &heap.held, heap.next)
        if heap.next < heap.end:
            heap.row, heap.next = heap.next, take_row(order, heap.next, &heap.prefix)
        else:
            size -= 1
            heap[0] = heap[size]
        sift(order, heap, size, 0)


cdef int sort_long(Order* order, uint8_t* stream, Sink* chunk, Overwriter out) except -1 nogil:
    cdef Head* heap = <Head*>allocate((order.end - stream) // CHUNK_ROWS + 1, sizeof(Head))
    cdef int64_t size = 0
    cdef int64_t count
    try:
        while stream < order.end:
            count, chunk.next = find_chunk(order, stream), chunk.start
            sort_chunk(order, count, chunk)
            memcpy(stream, chunk.start, sink_size(chunk))
            heap[size] = Head(0, stream, NULL, stream + sink_size(chunk), stream)
            stream, size = <uint8_t*>order.rows[count], size + 1
            pace()
        return merge_chunks(order, heap, size, out)
    finally:
        deallocate(heap)


@cython.final
@cython.no_gc
cdef class Sorter:
    def __dealloc__(self):
        deallocate(self.order.criteria)
        deallocate(self.order.cells)
        deallocate(self.order.rows)
        deallocate(self.order.items)

    cdef int change(self, Span rows, Overwriter out) except -1 nogil:
        self.order.end = rows.data + rows.size
        cdef int64_t count = find_chunk(&self.order, rows.data)
        if self.order.rows[count] == self.order.end:
            return sort_chunk(&self.order, count, &out.sink)
        return sort_long(&self.order, <uint8_t*>rows.data, &self.chunk.sink, out)


cdef Sorter new_sorter(Codec codec, list places, bint is_unique):
    cdef Sorter sorter = Sorter.__new__(Sorter)
    cdef Order* order = &sorter.order
    cdef const Field* first = &codec.fields.items[<int64_t>places[0]]
    cdef Dictionary dictionary
    order.fields, order.num_criteria, order.is_unique = codec.fields, len(places), is_unique
    order.has_ties = len(places) > 1 or first.has_nulls or has_strings(first)
    order.cells = <Found*>allocate(2 * (codec.fields.size + 1), sizeof(Found))
    order.criteria = <Criterion*>allocate_zeros(len(places), sizeof(Criterion))
    grow(order)
    sorter.ranks, sorter.chunk = [], Target()
    sorter.chunk.begin(0)
    dictionaries = {dictionary.place: dictionary for dictionary in codec.dictionaries}
    for i, place in enumerate(places):
        order.criteria[i].place = place
        if place in dictionaries:
            sorter.ranks.append((<Dictionary>dictionaries[place]).ranks())
            order.criteria[i].ranks = <const int64_t*>items_of(sorter.ranks[-1])
    return sorter
