"""Terms from Python: one str or bytes, or a column of them in any common form."""

cimport cython
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from cybytepool._args cimport as_bytes, as_ints
from cybytepool.core.arrays cimport OFFSET
from cybytepool.core.pacing cimport OBJECT_WORK, Pacer, new_pacer, pace_with_gil
from cybytepool.core.packed cimport (
    packed_append, packed_append_text, packed_free, packed_records, packed_reserve,
)

import importlib.util

import numpy as np


@cython.final
cdef class Column:
    def __dealloc__(self):
        packed_free(&self.packed)


cdef object as_term(object term, Span* span):
    """Point `span` at a term's bytes, and return the object that keeps them valid."""
    cdef Py_ssize_t size
    if not isinstance(term, (str, bytes)):
        term = unwrap(term)
    if isinstance(term, str):
        span.data = <const uint8_t*>PyUnicode_AsUTF8AndSize(term, &size)
        span.size = size
        return term
    if not isinstance(term, bytes) and not is_plain_buffer(term):
        raise TypeError(f"a term must be str or bytes, not {type(term).__name__} ({term!r:.40})")
    return as_bytes(term, span)


cdef object unwrap(object item):
    """The Python value in an Arrow scalar or a NumPy string of no dimensions."""
    if type(item) is np.ndarray and item.ndim == 0 and item.dtype.kind in "SUT":
        return item.item()
    return item.as_py() if hasattr(type(item), "as_py") else item


cdef bint is_plain_buffer(object term) except -1:
    """NumPy's numbers, NaN among them, have buffers too, and so do its arrays of strings."""
    if isinstance(term, np.ndarray):
        return term.ndim > 0 and term.dtype.kind not in "SUT"
    return PyObject_CheckBuffer(term) and not isinstance(term, np.generic)


cdef int pack_items(Packed* packed, object terms) except -1:
    cdef Pacer pacer = new_pacer()
    cdef int64_t work = 16 if type(terms) is list else OBJECT_WORK
    cdef Span span
    for term in terms:
        try:
            term = as_term(term, &span)
        except TypeError as error:
            raise TypeError(f"at index {packed.count}: {error}") from None
        except UnicodeEncodeError as error:
            error.reason = f"{error.reason}, in the term at index {packed.count}"
            raise
        memcpy(packed_append(packed, span.size), span.data, span.size)
        pace_with_gil(&pacer, span.size + work)
    return 0


cdef int pack_fixed_width(Packed* packed, object array) except -1:
    """NumPy's S and U dtypes, whose items are padded with zeros."""
    cdef bint is_text = array.dtype.kind == "U"
    cdef int64_t width = array.itemsize
    cdef int64_t count = len(array)
    cdef Pacer pacer = new_pacer()
    cdef const uint8_t* item
    cdef int64_t length, i
    cdef Span span
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "ALIGNED", "ENSUREARRAY"])
    array = as_bytes(array, &span)
    for i in range(min(count, span.size // width) if width else count):
        pace_with_gil(&pacer, width + 8)
        item = span.data + i * width
        length = width
        while length and item[length - 1] == 0:
            length -= 1
        if is_text:
            packed_append_text(packed, <const uint32_t*>item, (length + 3) >> 2)
        else:
            memcpy(packed_append(packed, length), item, length)
    return 0


cdef bint is_arrow(object terms) except -1:
    """Whether these terms are held as Arrow data that pyarrow is here to read."""
    if not (hasattr(terms, "__arrow_c_array__") or hasattr(terms, "__arrow_c_stream__")):
        return False
    # A column of Python objects is not: pandas would convert them by rules of its own,
    # and Polars would export their addresses.
    dtype = getattr(terms, "dtype", None)
    if hasattr(dtype, "kind") and getattr(dtype, "storage", None) != "pyarrow":
        return False
    if str(dtype) == "Object":
        return False
    return importlib.util.find_spec("pyarrow") is not None


cdef object borrow_arrow(object terms, Records* records):
    import pyarrow as pa

    column = pa.chunked_array([pa.array(terms)] if hasattr(terms, "__arrow_c_array__") else terms)
    chunks = [plain_chunk(chunk, pa) for chunk in column.chunks if len(chunk)]
    if len(chunks) == 1:
        array = chunks[0]
    else:
        array = pa.concat_arrays([chunk.cast("large_binary") for chunk in [*chunks, pa.nulls(0)]])
    if array.null_count:
        raise TypeError(f"the term at index {array.is_null().index(True)} is missing")

    _, offsets, data = array.buffers()
    dtype = np.int32 if array.type in (pa.string(), pa.binary()) else np.int64
    offsets = np.frombuffer(offsets, dtype, array.offset + len(array) + 1)[array.offset:]
    return (
        as_ints(offsets, OFFSET, &records.offsets),
        as_bytes(b"" if data is None else data, &records.data),
    )


cdef object plain_chunk(object chunk, object pa):
    """An Arrow array of strings in any encoding, as one with offsets and data."""
    if chunk.type in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        return chunk
    if isinstance(chunk, pa.ExtensionArray):
        return plain_chunk(chunk.storage, pa)
    if isinstance(chunk, pa.DictionaryArray):
        return plain_chunk(chunk.dictionary, pa).cast("large_binary").take(chunk.indices)
    if isinstance(chunk, pa.RunEndEncodedArray):
        return plain_chunk(importlib.import_module("pyarrow.compute").run_end_decode(chunk), pa)
    is_view = chunk.type in (pa.string_view(), pa.binary_view())
    if is_view or pa.types.is_fixed_size_binary(chunk.type):
        return chunk.cast("large_binary")
    raise TypeError(f"terms must be strings or binary, not Arrow's {chunk.type}")


cdef bint is_column(object items) except -1:
    """False for what can be iterated, but gives its characters or its columns, not items."""
    is_string = isinstance(items, (str, bytes, bytearray, memoryview))
    return not is_string and not hasattr(type(items), "columns")


cdef Column as_column(object terms):
    """Read all of `terms`, so that a bad one is found before any is used."""
    cdef Column column = Column.__new__(Column)
    if type(terms) is not list and not is_column(terms):
        raise TypeError(f"expected a column of terms, not one {type(terms).__name__}")
    if type(terms) is not list and is_arrow(terms):
        column.owner = borrow_arrow(terms, &column.records)
        return column
    packed_reserve(&column.packed, len(terms) if type(terms) is list else 0, 0)
    if isinstance(terms, np.ndarray) and terms.ndim != 1:
        raise ValueError(f"terms must have one dimension, not {terms.ndim}")
    if type(terms) in (np.ndarray, np.memmap) and terms.dtype.kind in "SU":
        pack_fixed_width(&column.packed, terms)
    else:
        pack_items(&column.packed, terms)
    column.records = packed_records(&column.packed)
    return column
