"""The strings of one piece of a column, in any layout, as native code reads them."""

from libc.stdint cimport INT64_MAX, uint32_t, uint8_t

from cybytepool.inputs.integers cimport LOAD_STEP, borrow_integers
from cybytepool.inputs.packed cimport (
    packed_add, packed_append, packed_free, packed_reserve, packed_strings,
)
from cybytepool.inputs.strings cimport (
    CODED, FIXED, OFFSETS, PADDED, VIEWS, is_all_text, load_strings, new_strings, string_at,
    unpadded_size,
)
from cybytepool.runtime.arguments cimport as_bytes, as_utf8
from cybytepool.runtime.arrays cimport BOOL, items_of, new_array
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate_zeros, deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.runtime.utf8 cimport LAST_CODE, is_utf8, put_utf8

import numpy as np


cdef enum:
    ENTRIES_A_ROW = 4  # the most for which a dictionary is worth remembering ids for


cdef class Chunk:
    def __dealloc__(self):
        packed_free(&self.packed)
        deallocate(self.ids)

    def __iter__(self) -> Iterator[bytes]:
        return map(self.string_at, range(self.strings.size))

    def string_at(self, int64_t index) -> bytes:
        cdef Span span
        if not 0 <= index < self.strings.size:
            raise IndexError(index)
        string_at(&self.strings, index, &span)
        return span.data[: span.size]

    def unfit(self, bint is_text, int64_t width) -> np.ndarray | None:
        """A mask of those that are not UTF-8 and should be, or are not of a width other than -1."""
        cdef Steps step = in_steps(0, self.strings.size, LOAD_STEP)
        cdef Span[LOAD_STEP] spans
        cdef uint8_t* out
        cdef int64_t i
        if self.strings.layout in (FIXED, PADDED) and self.strings.width == width:
            self.strings.layout = FIXED  # so the zeros at an item's end are its own
            return None
        is_text = (is_text or self.has_surrogates) and width < 0
        if width < 0 and (not is_text or is_all_text(&self.strings)):
            return None
        mask = new_array(self.strings.size, BOOL, &out)
        while next_step(&step):
            load_strings(&self.strings, step.start, step.count, INT64_MAX, spans)
            for i in range(step.count):
                out[step.start + i] = (
                    not is_utf8(spans[i].data, spans[i].size) if is_text else spans[i].size != width
                )
        return mask


cdef Span span_of(object array) except *:
    return Span(<const uint8_t*>items_of(array), array.nbytes)


def between(offsets: np.ndarray, data: np.ndarray) -> Chunk:
    """String i is data[offsets[i]:offsets[i + 1]]."""
    cdef Chunk chunk = Chunk.__new__(Chunk)
    chunk.strings = new_strings(OFFSETS, len(offsets) - 1)
    chunk.strings.data = span_of(data)
    chunk.owner = data, borrow_integers(offsets, &chunk.strings.ints)
    return chunk


def viewed(views: np.ndarray, addresses: np.ndarray, sizes: np.ndarray) -> Chunk:
    """Arrow's 16 bytes for each string, and the buffers that the long ones lie in."""
    cdef Chunk chunk = Chunk.__new__(Chunk)
    chunk.strings, chunk.owner = new_strings(VIEWS, len(views)), (views, addresses, sizes)
    chunk.strings.data = span_of(views)
    chunk.strings.num_buffers = len(addresses)
    chunk.strings.buffers = <const uint8_t**>items_of(addresses)
    chunk.strings.buffer_sizes = <const int64_t*>items_of(sizes)
    return chunk


def coded(codes: np.ndarray, Chunk entries not None) -> Chunk:
    """String i is entry codes[i]."""
    cdef Chunk chunk = Chunk.__new__(Chunk)
    entries.num_uses += len(codes)
    if entries.ids == NULL and entries.strings.size <= ENTRIES_A_ROW * entries.num_uses:
        entries.ids = allocate_zeros(entries.strings.size, sizeof(uint32_t))
    chunk.strings = new_strings(CODED, len(codes))
    chunk.strings.inner, chunk.strings.ids = &entries.strings, <uint32_t*>entries.ids
    chunk.owner = entries, borrow_integers(codes, &chunk.strings.ints)
    chunk.has_surrogates = entries.has_surrogates
    return chunk


def blanks(int64_t size) -> Chunk:
    """Strings of no bytes."""
    cdef Chunk chunk = Chunk.__new__(Chunk)
    chunk.strings = new_strings(FIXED, size)
    chunk.strings.data.data = <const uint8_t*>b""
    return chunk


def of_array(array: np.ndarray) -> Chunk:
    """Of NumPy's S, V, U or StringDType, or of objects that are all str or bytes."""
    cdef Chunk chunk = Chunk.__new__(Chunk)
    chunk.owner = array = array[:]  # a view of our own, whose shape nobody can change
    if (kind := array.dtype.kind) in "SV":
        chunk.strings = new_strings(PADDED if kind == "S" else FIXED, len(array))
        chunk.strings.data = span_of(array)
        chunk.strings.width, chunk.strings.stride = array.itemsize, array.strides[0]
        return chunk
    packed_reserve(&chunk.packed, len(array), 0)
    if kind == "T":
        from cybytepool.columns.string_dtype import pack  # which needs NumPy 2 even to be imported

        pack(array, <size_t>&chunk.packed)
    elif kind == "U":
        pack_utf32(chunk, np.require(array, requirements=["ALIGNED"]))
    else:
        pack_objects(chunk, array.tolist())
    chunk.strings = packed_strings(&chunk.packed)
    return chunk


cdef int pack_objects(Chunk chunk, list strings) except -1:
    cdef int64_t i = -1
    cdef Span span
    while next_index(&i, len(strings)):
        if isinstance(string := strings[i], str) and not as_utf8(string, &span):
            string, chunk.has_surrogates = string.encode(errors="surrogatepass"), True
        if isinstance(string, bytes):
            string = as_bytes(string, &span)
        packed_add(&chunk.packed, span)


cdef int pack_utf32(Chunk chunk, object array) except -1:
    cdef const uint8_t* item = span_of(array).data
    cdef int64_t width = array.itemsize
    cdef int64_t stride = array.strides[0]
    cdef int64_t i = -1
    cdef int64_t length
    while next_index(&i, len(array)):
        length = (unpadded_size(item, width) + 3) >> 2
        chunk.has_surrogates |= pack_code_points(&chunk.packed, <const uint32_t*>item, length)
        item += stride


cdef bint pack_code_points(Packed* packed, const uint32_t* text, int64_t length) except -1:
    """Return whether any is a surrogate. One past the last is taken for that."""
    cdef uint8_t* out = packed_append(packed, 4 * length)
    cdef bint has_surrogates = False
    cdef uint32_t code
    for code in text[:length]:
        code = 0xD800 if code > LAST_CODE else code
        has_surrogates |= 0xD800 <= code <= 0xDFFF
        out += put_utf8(code, out)
    packed.offsets[packed.count] = out - packed.data
    return has_surrogates
