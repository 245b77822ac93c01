"""Sorting rows. A long stream is sorted in chunks, each where it lies, and those are merged."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, UINT64_MAX
from libc.string cimport memcpy

from cybytepool.inputs.cells cimport Cell
from cybytepool.keys.table cimport Keys
from cybytepool.rows.cells cimport Wide, find_cells, is_null_cell, refuse_row, string_in, wide_in
from cybytepool.rows.codec cimport spelled_out
from cybytepool.rows.dictionary cimport Dictionary
from cybytepool.rows.fields cimport CODE, FLOAT, SIGNED, STRING, TIME, WIDE, decode, float_prefix
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.machine cimport load64, unlikely
from cybytepool.runtime.memory cimport (
    Memory, allocate, allocate_zeros, deallocate, new_memory, resized,
)
from cybytepool.runtime.pacing cimport ITEM_WORK, next_index, pace, run_native
from cybytepool.runtime.sorting cimport Ties, compare_strings, prefix_of, sort_ranked
from cybytepool.storage.overwriting cimport free_tiles, move_bytes
from cybytepool.storage.sections cimport Sink, sink_put, sink_size


# A chunk ends with the row that brings it to either. They are not powers of two, or the rows that
# are being merged would all fall in the same few sets of the cache.
cdef enum:
    CHUNK_SIZE = 125_000
    CHUNK_ROWS = 15_625

cdef enum:
    LONG_ROW = 512         # bytes, so that comparing it is a step of its own for Ctrl-C
    MOST_RANKED = 1 << 16  # categories. More would take memory, and are compared where they lie

cdef struct Value:
    uint64_t prefix  # which is all that there is to a number
    Span string
    Wide wide

cdef struct Head:  # what is left of a chunk
    uint64_t prefix
    const uint8_t* row
    const uint8_t* next
    const uint8_t* end
    const uint8_t* held  # see free_tiles


# Comparing

cdef inline uint64_t as_unsigned(uint64_t signed_bits) noexcept nogil:
    return signed_bits ^ <uint64_t>INT64_MIN


cdef inline uint64_t prefix_for(const Criterion* by, const Value* value) noexcept nogil:
    """A number's bits are given in its prefix. To descend, a time or a float is negated, so that
    NaT and NaN stay last.
    """
    if by.kind == SIGNED:
        return as_unsigned(value.prefix) ^ by.flip
    if by.kind == TIME:
        return as_unsigned((value.prefix ^ by.flip) - by.flip - 1)
    if by.kind == FLOAT:
        return float_prefix(value.prefix ^ by.flip << (8 * by.itemsize - 1), by.itemsize)
    if by.kind == STRING:
        return prefix_of(value.string) ^ by.flip
    if by.kind != WIDE:
        return value.prefix ^ by.flip
    if <int64_t>value.wide.high == <int64_t>value.wide.low >> 63:
        return as_unsigned(value.wide.low) ^ by.flip
    return by.flip if value.wide.high >> 63 else ~by.flip


cdef int take_entry(const Criterion* by, int64_t code, Value* value) except -1 nogil:
    cdef Cell entry
    (<Keys>by.entries).get(code, &entry)
    if by.kind == STRING:
        value.string = Span(entry.string.data + by.shared, entry.string.size - by.shared)
    elif by.kind == WIDE:
        value.wide = Wide(load64(entry.string.data), load64(entry.string.data + 8))
    else:
        value.prefix = entry.bits
    value.prefix = prefix_for(by, value)


cdef int take_category(const Criterion* by, uint64_t code, Value* value) except -1 nogil:
    if unlikely(code >= <uint64_t>by.field.num_codes):
        refuse_row()
    if by.entries:
        return take_entry(by, code, value)
    value.prefix = (<uint64_t>by.ranks[code] if by.ranks else code) ^ by.flip


cdef inline int take_value(const Criterion* by, const Found* cell, Value* value) except -1 nogil:
    if by.field.kind == CODE:
        return take_category(by, cell.code, value)
    if by.kind == STRING:
        value.string = string_in(cell)
    elif by.kind == WIDE:
        value.wide = wide_in(cell)
    else:
        value.prefix = decode(&by.field, cell.code)
    value.prefix = prefix_for(by, value)


cdef inline int compare_numbers(uint64_t a, uint64_t b) noexcept nogil:
    return (a > b) - (a < b)


cdef inline int compare_values(const Criterion* by, const Value* a, const Value* b) noexcept nogil:
    if a.prefix != b.prefix or (by.kind != STRING and by.kind != WIDE):
        return compare_numbers(a.prefix, b.prefix)
    if by.flip:
        a, b = b, a
    if by.kind == STRING:
        return compare_strings(a.string, b.string)
    if a.wide.high == b.wide.high:
        return compare_numbers(a.wide.low, b.wide.low)
    return compare_numbers(as_unsigned(a.wide.high), as_unsigned(b.wide.high))


cdef int compare_cells(const Criterion* by, const Found* a, const Found* b) except -2 nogil:
    cdef Value first, second
    if by.field.has_nulls and (is_null_cell(&by.field, a) or is_null_cell(&by.field, b)):
        return is_null_cell(&by.field, a) - is_null_cell(&by.field, b)
    if by.entries and a.code == b.code:
        return 0
    take_value(by, a, &first)
    take_value(by, b, &second)
    return compare_values(by, &first, &second)


cdef int compare_rows(const Order* order, const uint8_t* a, const uint8_t* b) except -2 nogil:
    cdef Found* first = order.cells
    cdef Found* second = order.cells + order.fields.size + 1
    cdef const Criterion* by
    cdef int64_t i
    cdef int result
    if unlikely(find_cells(order.fields, a, order.end, first) - a > LONG_ROW):
        pace()
    find_cells(order.fields, b, order.end, second)
    for i in range(order.num_criteria):
        by = &order.criteria[i]
        result = compare_cells(by, first + by.place, second + by.place)
        if result:
            return result
    return 0


cdef int precedes(void* order, int64_t a, int64_t b) except -1 nogil:
    return compare_rows(<Order*>order, (<Order*>order).rows[a], (<Order*>order).rows[b]) < 0


cdef inline bint are_equal(const Order* order, const Head* a, const Head* b) except -1 nogil:
    if a.prefix != b.prefix:
        return False
    return not order.has_ties or compare_rows(order, a.row, b.row) == 0


cdef inline const uint8_t* take_row(
    const Order* order, const uint8_t* row, uint64_t* prefix
) except NULL nogil:
    """Return its end."""
    cdef const uint8_t* end = find_cells(order.fields, row, order.end, order.cells)
    cdef const Criterion* by = order.criteria
    cdef Value value
    if unlikely(by.field.has_nulls) and is_null_cell(&by.field, order.cells + by.place):
        value.prefix = UINT64_MAX
    else:
        take_value(by, order.cells + by.place, &value)
    prefix[0] = value.prefix
    return end


# Categories

cdef int find_shared(Criterion* by) except -1 nogil:
    """Or the prefixes of such strings as URLs would all tie."""
    cdef int64_t code = 0
    cdef int64_t most
    cdef Cell first, other
    (<Keys>by.entries).get(0, &first)
    by.shared = first.string.size
    while by.shared and next_index(&code, by.field.num_codes):
        (<Keys>by.entries).get(code, &other)
        most, by.shared = min(by.shared, other.string.size), 0
        while by.shared < most and other.string.data[by.shared] == first.string.data[by.shared]:
            by.shared += 1


cdef int entry_precedes(void* by, int64_t a, int64_t b) except -1 nogil:
    cdef Value first, second
    take_entry(<Criterion*>by, a, &first)
    take_entry(<Criterion*>by, b, &second)
    return compare_values(<Criterion*>by, &first, &second) < 0


cdef int rank_entries(Criterion* by, Ranked* items) except -1 nogil:
    """Equal ones, as both zeros are, share a rank. `items` has room for twice as many."""
    cdef int64_t count = by.field.num_codes
    cdef int64_t i
    cdef int32_t rank = 0
    cdef Value value
    by.ranks = <int32_t*>allocate(count, sizeof(int32_t))
    for i in range(count):
        take_entry(by, i, &value)
        items[i] = Ranked(value.prefix, i)
    items = sort_ranked(items, items + count, count, Ties(entry_precedes, by))
    i = -1
    while next_index(&i, count):
        rank += i and entry_precedes(by, items[i - 1].index, items[i].index)
        by.ranks[items[i].index] = rank
    by.kind, by.entries, by.flip = CODE, NULL, 0


cdef int compare_by_entries(Criterion* by, Dictionary dictionary) except -1:
    cdef Field entry = spelled_out(dictionary.type)
    cdef Memory items
    by.kind, by.itemsize, by.entries = entry.kind, entry.itemsize, <void*>dictionary.keys
    if entry.kind == STRING and by.field.num_codes:
        run_native(ITEM_WORK * by.field.num_codes, find_shared, by)
    if by.field.num_codes <= MOST_RANKED:
        items = new_memory(2 * by.field.num_codes * sizeof(Ranked))
        run_native(ITEM_WORK * by.field.num_codes, rank_entries, by, <Ranked*>items.data)


# One chunk

cdef int grow(Order* order) except -1 nogil:
    cdef int64_t capacity = 4 * order.capacity if order.capacity else 64
    order.rows = <const uint8_t**>resized(order.rows, capacity + 1, sizeof(void*))
    order.items = <Ranked*>resized(order.items, 2 * capacity, sizeof(Ranked))
    order.capacity = capacity


cdef int64_t find_chunk(Order* order, const uint8_t* row) except -1 nogil:
    """Return how many rows it has. One that is longer than a chunk is alone in its own."""
    cdef const uint8_t* limit = row + min(<int64_t>(order.end - row), <int64_t>CHUNK_SIZE)
    cdef int64_t count = 0
    while row < limit and count < CHUNK_ROWS:
        if unlikely(count == order.capacity):
            grow(order)
        order.rows[count], order.items[count].index = row, count
        row = take_row(order, row, &order.items[count].prefix)
        count += 1
    order.rows[count] = row
    return count - (count > 1 and row - order.rows[count - 1] > CHUNK_SIZE)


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
        head.prefix, head.row = items[i].prefix, row[0]
        if not (local.is_unique and i and are_equal(&local, &head, &latest)):
            sink_put(out, row[0], row[1] - row[0])
            latest = head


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


cdef int set_head(const Order* order, Head* head, const uint8_t* row) except -1 nogil:
    head.row, head.next = row, take_row(order, row, &head.prefix)


cdef inline int64_t move_on(
    const Order* order, Head* heap, int64_t size, int64_t place
) except -1 nogil:
    """To the next row of the chunk at the top, or at a child of it. Return the heap's size."""
    cdef Head* head = heap + place
    if head.next < head.end:
        set_head(order, head, head.next)
    else:
        size -= 1
        head[0] = heap[size]
    sift(order, heap, size, place)
    return size


cdef inline int64_t find_repeat(const Order* order, const Head* heap, int64_t size) except -1 nogil:
    """A child of the top that equals it, or 0."""
    cdef int64_t child
    for child in range(1, min(size, 3)):
        if are_equal(order, heap, heap + child):
            return child
    return 0


cdef int merge_chunks(const Order* order, Head* heap, int64_t size, Overwriter out) except -1 nogil:
    """A row's repeats are dropped before it is moved, as moving it may overwrite it."""
    cdef int64_t child, i
    for i in reversed(range(size)):
        set_head(order, heap + i, heap[i].row)
        sift(order, heap, size, i)
    while size and next_index(&i, INT64_MAX):
        child = find_repeat(order, heap, size) if order.is_unique else 0
        if child:
            free_tiles(out, &heap[child].held, heap[child].next)
            size = move_on(order, heap, size, child)
        else:
            move_bytes(out, &heap.held, heap.row, heap.next)
            size = move_on(order, heap, size, 0)


cdef int sort_long(Order* order, uint8_t* stream, Sink* chunk, Overwriter out) except -1 nogil:
    cdef Head* heap = <Head*>allocate((order.end - stream) // CHUNK_ROWS + 1, sizeof(Head))
    cdef int64_t size = 0
    cdef int64_t count
    try:
        while stream < order.end:
            count, chunk.next = find_chunk(order, stream), chunk.start
            heap[size] = Head(0, stream, NULL, order.rows[count], stream)
            if count > 1:
                sort_chunk(order, count, chunk)
                memcpy(stream, chunk.start, sink_size(chunk))
                heap[size].end = stream + sink_size(chunk)
            stream, size = <uint8_t*>order.rows[count], size + 1
            pace()
        return merge_chunks(order, heap, size, out)
    finally:
        deallocate(heap)


@cython.no_gc
cdef class Sorter:
    def __dealloc__(self):
        cdef int64_t i
        for i in range(self.order.num_criteria):
            deallocate(self.order.criteria[i].ranks)
        deallocate(self.order.criteria)
        deallocate(self.order.cells)
        deallocate(self.order.rows)
        deallocate(self.order.items)

    cdef int change(self, Span rows, Overwriter out) except -1 nogil:
        self.order.end = rows.data + rows.size
        cdef int64_t count = find_chunk(&self.order, rows.data)
        if self.order.rows[count] == self.order.end and rows.size <= CHUNK_SIZE:
            return sort_chunk(&self.order, count, &out.sink)
        return sort_long(&self.order, <uint8_t*>rows.data, &self.chunk.sink, out)


cdef Sorter new_sorter(Codec codec, list places, list descending, bint is_unique):
    cdef Sorter sorter = Sorter.__new__(Sorter)
    cdef Order* order = &sorter.order
    cdef Dictionary dictionary
    cdef Criterion* by
    order.cells = <Found*>allocate(2 * (codec.fields.size + 1), sizeof(Found))
    order.criteria = <Criterion*>allocate_zeros(len(places), sizeof(Criterion))
    order.fields, order.num_criteria, order.is_unique = codec.fields, len(places), is_unique
    grow(order)
    sorter.chunk = Target()
    sorter.chunk.begin(0)
    dictionaries = {dictionary.place: dictionary for dictionary in codec.dictionaries}
    for i, place in enumerate(places):
        by = &order.criteria[i]
        by.place, by.field = place, codec.fields.items[<int64_t>place]
        by.kind, by.itemsize = by.field.kind, by.field.itemsize
        by.flip = UINT64_MAX if descending[i] else 0
        if (dictionary := dictionaries.get(place)) is not None and not dictionary.is_ordered:
            compare_by_entries(by, dictionary)
        elif dictionary is not None and dictionary.ranks is not None:
            by.ranks = <int32_t*>allocate(by.field.num_codes, sizeof(int32_t))
            memcpy(by.ranks, items_of(dictionary.ranks), by.field.num_codes * sizeof(int32_t))
    by = order.criteria
    order.has_ties = len(places) > 1 or by.field.has_nulls or by.kind in (STRING, WIDE)
    return sorter
