"""A column of strings: terms, tokens, keys or values."""

cimport cython

from cybytepool.columns.chunk cimport EITHER, TEXT, Chunk, new_chunk, pack_if_ascii, pack_item
from cybytepool.core.ints cimport int64s
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.packed cimport packed_free, packed_records, packed_reserve
from cybytepool.core.records cimport CHUNKED, new_records

from cybytepool.columns.containers import check_is_column, string_chunks
from cybytepool.columns.layouts import MissingError


@cython.final
cdef class StringColumn(Column):
    def __dealloc__(self):
        deallocate(self.parts)
        deallocate(self.starts)
        packed_free(&self.packed)

    cdef int take(self, object column) except -1:
        if type(column) is not list:
            if isinstance(column, (bytes, bytearray, memoryview)):
                raise TypeError(f"{self.name} must be a column, not one {type(column).__name__}")
            check_is_column(column, self.name, ordered=self.accepts != EITHER)
            try:
                layouts = string_chunks(column, self.name, check_text=self.accepts == TEXT)
            except MissingError as error:
                raise TypeError(f"in {self.name}, index {error.index} is missing") from None
            if layouts:
                return borrow_chunks(self, layouts)
            if layouts is not None:
                column = []
        packed_reserve(&self.packed, len(column) if type(column) is list else 0, 0)
        self.iterate(column)
        if self.was_iterator:
            self.are_str = bytearray()
        return 0

    cdef int append(self, object item) except -1:
        if self.was_iterator:
            self.are_str.append(isinstance(item, str))
        if pack_if_ascii(&self.packed, item, self.accepts):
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

    cdef list items_from(self, int64_t start):
        cdef int64_t i
        items = []
        for i in range(start, self.size):
            item = self.packed.data[self.packed.offsets[i] : self.packed.offsets[i + 1]]
            items.append(item.decode() if self.are_str[i] else item)
        return items


cdef StringColumn new_string_column(str name, Accepts accepts):
    cdef StringColumn column = StringColumn.__new__(StringColumn)
    column.name = name
    column.accepts = accepts
    return column


cdef int borrow_chunks(StringColumn column, list layouts) except -1:
    cdef int64_t count = len(layouts)
    cdef int64_t i
    dictionaries = {}
    try:
        column.chunks = [new_chunk(layout, column.accepts, dictionaries) for layout in layouts]
    except TypeError as error:
        raise TypeError(f"in {column.name}, {error}") from None
    column.parts = <Records*>allocate(count, sizeof(Records))
    column.starts = <int64_t*>allocate(count, sizeof(int64_t))
    for i in range(count):
        column.parts[i] = (<Chunk>column.chunks[i]).records
        column.parts[i].first = column.starts[i] = column.size
        column.size += column.parts[i].size
    column.records = column.parts[0]
    if count > 1:
        column.records = new_records(CHUNKED, column.size)
        column.records.parts = column.parts
        column.records.count = count
        column.records.ints = int64s(column.starts, count)
    return 0
