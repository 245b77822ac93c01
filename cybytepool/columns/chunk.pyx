"""Strings for the native layer: one object, or one chunk of a column in any layout."""

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint32_t

from cybytepool.inputs.integers cimport borrow_integers
from cybytepool.inputs.packed cimport packed_free, packed_reserve, packed_strings
from cybytepool.inputs.strings cimport (
    CODED, FIXED, OFFSETS, PADDED, VIEWS, new_strings, string_at, unpadded_size,
)
from cybytepool.runtime.arguments cimport as_bytes
from cybytepool.runtime.arrays cimport items_of
from cybytepool.runtime.memory cimport allocate_zeros, deallocate
from cybytepool.runtime.pacing cimport Steps, in_steps, next_index, next_step
from cybytepool.runtime.utf8 cimport LAST_CODE, put_utf8

from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np

from cybytepool.columns.containers import unwrap
from cybytepool.columns.layouts import Coded, Offsets, Unreadable, Views
from cybytepool.runtime.arguments import is_missing, shown

cdef tuple BOOLS = (bool, np.bool_)
# These are told without a call to unwrap, which is slow.
cdef tuple NEVER_BOOLS = (float, np.number, np.datetime64, Decimal, date, time, timedelta)


cdef enum:
    ENTRIES_A_ROW = 4  # the most for which a dictionary is worth remembering ids for


# One string

cdef str name_of(Accepts accepts):
    return "str" if accepts == TEXT else "bytes" if accepts == BINARY else "str or bytes"


cdef object as_string(object item, Accepts accepts, Span* span):
    """Point `span` at a string's bytes, and return the object that keeps them valid."""
    cdef Py_ssize_t size
    if not isinstance(item, (str, bytes)):
        item = unwrap(item)
    if isinstance(item, str):
        if accepts & TEXT:
            span.data = <const uint8_t*>PyUnicode_AsUTF8AndSize(item, &size)
            span.size = size
            return item
    elif accepts & BINARY and (isinstance(item, bytes) or is_plain_buffer(item)):
        return as_bytes(item, span)
    if is_missing(item) or (isinstance(item, float) and item != item):
        raise TypeError(f"a string is missing: there is {item!r}")
    raise TypeError(f"expected {name_of(accepts)}, not {type(item).__name__} ({shown(item, True)})")


cdef bint is_plain_buffer(object item) except -1:
    """NumPy's numbers, NaN among them, have buffers too, and so do its arrays of strings."""
    if isinstance(item, np.ndarray):
        return item.ndim > 0 and item.dtype.kind not in "SUT"
    return type(item) is np.void if isinstance(item, np.generic) else PyObject_CheckBuffer(item)


cdef int pack_item(Packed* packed, object item, Accepts accepts, int64_t index) except -1:
    cdef Span span
    if pack_if_ascii(packed, item, accepts):
        return 0
    try:
        item = as_string(item, accepts, &span)
    except TypeError as error:
        raise TypeError(f"at index {index}: {error}") from None
    except UnicodeEncodeError as error:
        error.reason = f"{error.reason}, in the string at index {index}"
        raise
    copy_short(packed_append(packed, span.size), span.data, span.size)
    return 0


cdef bint is_bool(object item) except -1:
    if type(item) is int or isinstance(item, NEVER_BOOLS):
        return False
    return isinstance(unwrap(item), BOOLS)


cdef bint pack_sought(Packed* packed, object item, Accepts accepts) except -1:
    """The same for a key to look up. Return False, and pack b"", if no table could hold it."""
    try:
        pack_item(packed, item, accepts, packed.count)
    except (TypeError, UnicodeEncodeError):
        packed_append(packed, 0)
        return False
    return True


# A chunk

cdef class Chunk:
    def __dealloc__(self):
        packed_free(&self.packed)
        deallocate(self.ids)


cdef Span span_of(object array) except *:
    """Where an array's first item is. Unlike as_bytes, this never copies."""
    return Span(<const uint8_t*>items_of(array), array.nbytes)


cdef object what_is_wrong(object layout, Accepts accepts):
    """What a layout holds, if it is not what is accepted; otherwise None."""
    if isinstance(layout, Unreadable):
        return layout.holds
    if isinstance(layout, (Offsets, Views)):
        is_text = layout.is_text
    elif isinstance(layout, np.ndarray) and len(layout) and layout.dtype.kind in "SVUT":
        is_text = layout.dtype.kind in "UT"
    else:
        return None
    if is_text is None or accepts & (TEXT if is_text else BINARY):
        return None
    return "text" if is_text else "binary data"


cdef int64_t size_of(object layout) except -1:
    if isinstance(layout, Offsets):
        return len(layout.offsets) - 1
    return len(layout.views) if isinstance(layout, Views) else layout.size


cdef Chunk new_chunk(object layout, Accepts accepts, dict dictionaries, bint is_sought=False):
    """`dictionaries` has the chunks already made of a dictionary's entries."""
    cdef Chunk chunk = Chunk.__new__(Chunk)
    cdef Strings* strings = &chunk.strings
    chunk.owner = layout
    if (wrong := what_is_wrong(layout, accepts)) is not None:
        if not is_sought:
            raise TypeError(f"expected {name_of(accepts)}, not {wrong}")
        strings[0] = new_strings(FIXED, size_of(layout))  # each of no bytes
        strings.data.data = <const uint8_t*>b""
        chunk.absent, chunk.has_bools = np.broadcast_to(True, strings.size), wrong == "bool"
    elif isinstance(layout, Offsets):
        strings[0] = new_strings(OFFSETS, size_of(layout))
        strings.data = span_of(layout.data)
        chunk.owner = layout, borrow_integers(layout.offsets, &strings.ints)
    elif isinstance(layout, Views):
        strings[0] = new_strings(VIEWS, size_of(layout))
        strings.data = span_of(layout.views)
        strings.num_buffers = len(layout.addresses)
        strings.buffers = <const uint8_t**>items_of(layout.addresses)
        strings.buffer_sizes = <const int64_t*>items_of(layout.sizes)
    elif isinstance(layout, Coded):
        borrow_coded(chunk, layout, accepts, dictionaries, is_sought)
    else:
        chunk.owner = layout = layout[:]  # a view of our own, whose shape nobody can change
        chunk.absent = np.zeros(len(layout), bool) if is_sought else None
        take_array(chunk, layout, accepts)
    return chunk


cdef int borrow_coded(
    Chunk chunk, object layout, Accepts accepts, dict dictionaries, bint is_sought
) except -1:
    cdef Chunk entries
    if id(layout.entries) not in dictionaries:
        entries = new_chunk(layout.entries, accepts, dictionaries, is_sought)
        dictionaries[id(layout.entries)] = entries, layout.entries
    entries = dictionaries[id(layout.entries)][0]
    entries.num_uses += len(layout.codes)
    if entries.ids == NULL and entries.strings.size <= ENTRIES_A_ROW * entries.num_uses:
        entries.ids = allocate_zeros(entries.strings.size, sizeof(uint32_t))
    chunk.strings = new_strings(CODED, len(layout.codes))
    chunk.strings.inner = &entries.strings
    chunk.strings.ids = <uint32_t*>entries.ids
    chunk.owner = entries, borrow_integers(layout.codes, &chunk.strings.ints)
    if entries.absent is not None:
        chunk.absent, chunk.has_bools = entries.absent[layout.codes], entries.has_bools


cdef int take_array(Chunk chunk, object array, Accepts accepts) except -1:
    cdef int64_t i = -1
    kind = "O" if array.dtype.hasobject and array.dtype.kind != "T" else array.dtype.kind
    if kind in "SV":
        chunk.strings = new_strings(PADDED if kind == "S" else FIXED, len(array))
        chunk.strings.data = span_of(array)
        chunk.strings.width = array.itemsize
        chunk.strings.stride = array.strides[0]
        return 0
    packed_reserve(&chunk.packed, len(array), 0)
    if kind == "U":
        pack_utf32(chunk, array)
    elif kind == "T":
        pack_string_dtype(chunk, array)
    else:
        while next_index(&i, len(array)):
            pack_next(chunk, array[i], accepts)
    chunk.strings = packed_strings(&chunk.packed)
    return 0


cdef int pack_next(Chunk chunk, object item, Accepts accepts) except -1:
    if chunk.absent is None:
        pack_item(&chunk.packed, item, accepts, chunk.packed.count)
    elif not pack_sought(&chunk.packed, item, accepts):
        chunk.absent[chunk.packed.count - 1] = True
        chunk.has_bools |= is_bool(item)


cdef int pack_utf32(Chunk chunk, object array) except -1:
    array = np.require(array, array.dtype.newbyteorder("="), ["ALIGNED"])
    cdef const uint8_t* item = span_of(array).data
    cdef int64_t width = array.itemsize
    cdef int64_t stride = array.strides[0]
    cdef int64_t i = -1
    cdef int64_t length
    while next_index(&i, len(array)):
        length = (unpadded_size(item, width) + 3) >> 2
        if not pack_code_points(&chunk.packed, <const uint32_t*>item, length):
            pack_next(chunk, array[i], TEXT)  # which says what is wrong with it
        item += stride


cdef bint pack_code_points(Packed* packed, const uint32_t* text, int64_t length) except -1:
    """Return False if UTF-8 cannot encode them."""
    cdef uint8_t* out = packed_append(packed, 4 * length)
    cdef int64_t i
    for i in range(length):
        if text[i] > LAST_CODE or 0xD800 <= text[i] <= 0xDFFF:
            packed.count -= 1
            return False
        out += put_utf8(text[i], out)
    packed.offsets[packed.count] = out - packed.data
    return True


cdef int pack_string_dtype(Chunk chunk, object array) except -1:
    from cybytepool.columns.string_dtype import pack  # which needs NumPy 2 even to be imported

    cdef Steps step = in_steps(0, len(array), 4096)
    while next_step(&step):
        pack(array, step.start + step.count, <size_t>&chunk.packed)
        if chunk.packed.count < step.start + step.count:  # a null reads as its dtype's na_object
            pack_next(chunk, array[chunk.packed.count], TEXT)
        step.count = chunk.packed.count - step.start


def strings_in(layout: object) -> list[bytes]:
    cdef Chunk chunk = new_chunk(layout, EITHER, {})
    cdef Span span
    found = []
    for index in range(chunk.strings.size):
        string_at(&chunk.strings, index, &span)
        found.append(span.data[:span.size])
    return found
