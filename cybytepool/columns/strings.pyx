"""A column of strings: terms, tokens, keys or values."""

cimport cython
from libc.stdint cimport uint32_t

from cybytepool.columns.chunk cimport (
    EITHER, TEXT, Chunk, new_chunk, pack_if_ascii, pack_item, pack_sought,
)
from cybytepool.core.ints cimport int64s
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.packed cimport packed_free, packed_records, packed_reserve
from cybytepool.core.records cimport CHUNKED, new_records, records_find_bad_text

from cybytepool.columns.containers import string_pieces, unwrap


@cython.final
cdef class StringColumn(Column):
    def __dealloc__(self):
        deallocate(self.parts)
        deallocate(self.starts)
        packed_free(&self.packed)

    cdef int take_container(self, object container) except -1:
        if isinstance(container, (bytes, bytearray, memoryview)):
            raise TypeError(f"{self.name} must be a column, not one {type(container).__name__}")
        pieces = string_pieces(container, self.name)
        if not pieces:
            return self.iterate(container if pieces is None else [])
        borrow_chunks(self, pieces)
        # It will be given back as text, and others trust that to be UTF-8.
        return check_text(self) if self.accepts == TEXT and self.absent is None else 0

    cdef int iterate(self, object items) except -1:
        packed_reserve(&self.packed, len(items) if type(items) is list else 0, 0)
        Column.iterate(self, items)
        if self.held is not None:
            self.are_str = bytearray()
        return 0

    cdef int append(self, object item) except -1:
        if self.held is not None:
            item = item if isinstance(item, (str, bytes)) else unwrap(item)
            self.are_str.append(isinstance(item, str))
        if pack_if_ascii(&self.packed, item, self.accepts):
            return 0
        if self.absent is not None:
            if not pack_sought(&self.packed, item, self.accepts):
                self.absent.append(self.size)
            return 0
        try:
            return pack_item(&self.packed, item, self.accepts, self.size)
        except TypeError as error:
            raise TypeError(f"in {self.name}, {error}") from None
        except UnicodeEncodeError as error:
            error.reason = f"{error.reason} of {self.name}"
            raise

    cdef int finish(self) except -1:
        self.records = packed_records(&self.packed)
        return 0

    cdef object item_at(self, int64_t index):
        item = self.packed.data[self.packed.offsets[index] : self.packed.offsets[index + 1]]
        return item.decode() if self.are_str[index] else item


cdef StringColumn new_string_column(str name, Accepts accepts):
    cdef StringColumn column = StringColumn.__new__(StringColumn)
    column.name = name
    column.accepts = accepts
    column.is_ordered = accepts != EITHER
    return column


cdef int borrow_chunks(StringColumn column, list pieces) except -1:
    cdef int64_t count = len(pieces)
    cdef uint32_t* ids = NULL
    cdef Chunk chunk
    cdef int64_t i
    column.chunks, dictionaries = [], {}
    column.parts = <Records*>allocate(count, sizeof(Records))
    column.starts = <int64_t*>allocate(count, sizeof(int64_t))
    for i, (layout, missing) in enumerate(pieces):
        if missing is not None and column.absent is None:
            raise TypeError(f"in {column.name}, index {column.size + missing.argmax()} is missing")
        try:
            chunk = new_chunk(layout, column.accepts, dictionaries, column.absent is not None)
        except TypeError as error:
            raise TypeError(f"in {column.name}, {error}") from None
        column.note_missing(missing)
        column.note_missing(chunk.absent)
        column.chunks.append(chunk)
        column.parts[i] = chunk.records
        column.parts[i].first = column.starts[i] = column.size
        column.size += chunk.records.size
        ids = ids if ids else chunk.records.ids
    column.records = column.parts[0]
    if count > 1:
        column.records = new_records(CHUNKED, column.size)
        column.records.parts = column.parts
        column.records.count = count
        column.records.ints = int64s(column.starts, count)
        column.records.ids = ids
    return 0


cdef int check_text(StringColumn column) except -1:
    cdef int64_t bad = records_find_bad_text(&column.records)
    if bad >= 0:
        raise ValueError(f"{column.name} is not valid UTF-8 at index {bad}")
    return 0
