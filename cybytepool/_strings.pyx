"""Terms from Python: one str or bytes, or a column of them in any common form."""

cimport cython
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from cybytepool._args cimport as_bytes, as_ints
from cybytepool.core.arrays cimport OFFSET
from cybytepool.core.errors cimport Pacer, new_pacer, pace
from cybytepool.core.words cimport (
    words_append, words_append_text, words_free, words_records, words_reserve,
)

import importlib.util
import numbers

import numpy as np


@cython.final
cdef class Column:
    def __dealloc__(self):
        words_free(&self.words)


cdef inline object borrow_term(object term, Span* span):
    cdef Py_ssize_t size
    if isinstance(term, str):
        span.data = <const uint8_t*>PyUnicode_AsUTF8AndSize(term, &size)
        span.size = size
        return term
    # NumPy's numbers have buffers too, and a missing string is often a NaN.
    if type(term) is not bytes and (
        not PyObject_CheckBuffer(term)
        or (isinstance(term, (numbers.Number, np.generic)) and not isinstance(term, bytes))
        or term is np.ma.masked
    ):
        raise TypeError(f"a term must be str or bytes, not {type(term).__name__} ({term!r:.40})")
    return as_bytes(term, span)


cdef object as_term(object term, Span* span):
    """Point `span` at a term's bytes, and return the object that keeps them valid."""
    return borrow_term(term, span)


cdef int pack_items(Words* words, object terms) except -1:
    cdef Pacer pacer = new_pacer()
    cdef Span span
    for term in terms:
        try:
            term = borrow_term(term, &span)
        except TypeError as error:
            raise TypeError(f"at index {words.count}: {error}") from None
        except UnicodeEncodeError as error:
            error.reason = f"{error.reason}, in the term at index {words.count}"
            raise
        memcpy(words_append(words, span.size), span.data, span.size)
        pace(&pacer, span.size + 8)
    return 0


cdef int pack_fixed_width(Words* words, object array) except -1:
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
        pace(&pacer, width + 8)
        item = span.data + i * width
        length = width
        while length and item[length - 1] == 0:
            length -= 1
        if is_text:
            words_append_text(words, <const uint32_t*>item, (length + 3) >> 2)
        else:
            memcpy(words_append(words, length), item, length)
    return 0


cdef bint is_arrow(object terms) except -1:
    """Whether these terms are held as Arrow data that pyarrow is here to read."""
    if not (hasattr(terms, "__arrow_c_array__") or hasattr(terms, "__arrow_c_stream__")):
        return False
    # pandas would convert its Python objects to Arrow, and by rules of its own.
    dtype = getattr(terms, "dtype", None)
    if hasattr(dtype, "kind") and getattr(dtype, "storage", None) != "pyarrow":
        return False
    return importlib.util.find_spec("pyarrow") is not None


cdef object borrow_arrow(object terms, Records* records):
    import pyarrow as pa

    column = pa.chunked_array([pa.array(terms)] if hasattr(terms, "__arrow_c_array__") else terms)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if len(column) == 0:
        column = pa.chunked_array([], pa.binary())
    elif not ("string" in str(kind) or "binary" in str(kind)) or kind.num_fields:
        raise TypeError(f"terms must be strings or binary, not Arrow's {column.type}")
    if column.num_chunks != 1 or column.type not in (pa.string(), pa.binary(), pa.large_string()):
        chunks = [plain_chunk(chunk, pa) for chunk in column.chunks]
        array = chunks[0] if len(chunks) == 1 else pa.concat_arrays(
            chunks or [pa.array([], pa.large_binary())]
        )
    else:
        array = column.chunk(0)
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
    if pa.types.is_dictionary(chunk.type):
        return chunk.dictionary.cast(pa.large_binary()).take(chunk.indices)
    return chunk.cast(pa.large_binary())


cdef Column as_column(object terms):
    """Read all of `terms`, so that a bad one is found before any is used."""
    cdef Column column = Column.__new__(Column)
    if type(terms) is not list and is_arrow(terms):
        column.owner = borrow_arrow(terms, &column.records)
        return column
    if isinstance(terms, (str, bytes, bytearray, memoryview)):
        raise TypeError(f"expected an iterable of terms, not one {type(terms).__name__}")
    words_reserve(&column.words, len(terms) if type(terms) is list else 0, 0)
    if isinstance(terms, np.ndarray) and terms.ndim != 1:
        raise ValueError(f"terms must have one dimension, not {terms.ndim}")
    if type(terms) in (np.ndarray, np.memmap) and terms.dtype.kind in "SU":
        pack_fixed_width(&column.words, terms)
    else:
        pack_items(&column.words, terms)
    column.records = words_records(&column.words)
    return column
