"""Documents from Python, handed to the native layer many at a time."""

from cybytepool.columns.batch cimport Argument, argument_for, line_up
from cybytepool.columns.chunk cimport Chunk
from cybytepool.columns.column cimport Column
from cybytepool.columns.typed cimport TERM, Type, take_plain
from cybytepool.index.tokens cimport TEXTS, token_lists, utf8_texts
from cybytepool.inputs.cells cimport Item
from cybytepool.inputs.integers cimport Integers, borrow_integers, integers_of
from cybytepool.inputs.packed cimport packed_add, packed_free, packed_reserve, packed_strings
from cybytepool.inputs.strings cimport FIXED, new_strings
from cybytepool.runtime.memory cimport deallocate, grow_array
from cybytepool.runtime.pacing cimport ITEM_WORK, MUCH_WORK, next_index, pace, paced
from cybytepool.structs cimport int64s
from cybytepool.text.words cimport text_of

from collections.abc import Mapping
from itertools import chain

import numpy as np

from cybytepool.arrow.columns import ArrowColumn
from cybytepool.columns.containers import check_is_column, contents_of, is_repeatable
from cybytepool.columns.objects import plain, unwrap
from cybytepool.columns.unwritten import UnwrittenDocuments, unwritten_from
from cybytepool.index.chunks import document_chunks
from cybytepool.runtime.arguments import shown

cdef Type TOKEN = Type(TERM.form, "token", "tokens")


cdef enum:
    # Characters that wait to go together. That is some 40 ms of work, against up to 5 ms to take
    # the GIL back from a busy thread. A token counts for 8.
    MOST_WAITING = 1 << 22


cdef class DocumentReader:
    """A subclass does something with each lot, and counts the documents in `progress.written`."""

    def __cinit__(self, IndexStore store not None, Progress progress not None):
        self.store, self.progress = store, progress
        self.texts = []

    def __dealloc__(self):
        deallocate(self.characters)
        deallocate(self.bounds)
        packed_free(&self.tokens)

    cdef int use(self, const Documents* documents, int64_t work) except -1:
        raise NotImplementedError

    cdef int read_one(self, object document) except -1:
        append(self, document)
        return flush(self)

    cdef int read_all(self, object documents) except -1:
        if type(documents) is list:
            return read_objects(self, documents)
        if isinstance(documents, (Mapping, bytes, bytearray, memoryview)):
            raise TypeError(f"documents must be a column, not one {type(documents).__name__}")
        check_is_column(documents, "documents")
        documents = contents_of(documents)
        if isinstance(documents, ArrowColumn) and documents.is_used_up_by_reading:
            self.progress.unwritten = unwritten_from([documents])
        for chunk, bounds in document_chunks(documents):
            if isinstance(chunk, Chunk):
                read_chunk(self, chunk, bounds)
            else:
                read_objects(self, chunk)
        return 0


cdef int read_chunk(DocumentReader reader, Chunk chunk, object bound_array) except -1:
    cdef Documents documents = utf8_texts(chunk.strings)
    cdef Integers bounds
    if bound_array is None:
        return reader.use(&documents, MUCH_WORK)
    _owner = borrow_integers(bound_array, &bounds)
    documents = token_lists(chunk.strings, bounds)
    return reader.use(&documents, ITEM_WORK * chunk.strings.size)


# Python objects

cdef int read_objects(DocumentReader reader, object documents) except -1:
    # An iterator is read no further than it must be, since it may be looking at the index.
    cdef bint read_ahead = type(documents) is list or is_repeatable(documents)
    cdef Progress progress = reader.progress
    cdef int64_t written
    current = None if read_ahead else UnwrittenDocuments([None])  # made while there is memory
    try:
        for document in paced(documents):
            written = progress.written
            try:
                append(reader, document)
                if reader.work >= MOST_WAITING or not read_ahead:
                    flush(reader)
                    pace()
            except BaseException:
                if not read_ahead:
                    forget_waiting(reader)
                    if progress.written == written and progress.unwritten is None:
                        current[0], progress.unwritten = document, current
                raise
    finally:
        flush(reader)


cdef int append(DocumentReader reader, object document) except -1:
    if not isinstance(document, (str, list)):
        document = unwrap(document)
    if isinstance(document, str):
        return append_text(reader, <str>document)
    if type(document) is np.ndarray and document.ndim == 1 and document.dtype.kind == "O":
        document = document.tolist()
    if type(document) is list or type(document) is tuple:
        return append_tokens(reader, document)
    if plain(document)[0] is None or (isinstance(document, float) and document != document):
        raise TypeError(f"the document is missing: there is {shown(document, True)}")
    try:
        if isinstance(document, (Mapping, bytes, bytearray, memoryview)):
            raise TypeError
        check_is_column(document, "a document")
    except TypeError:
        kind = f"{type(document).__name__} ({shown(document, True)})"
        raise TypeError(f"a document must be a str or an iterable of tokens, not {kind}") from None
    return use_column(reader, document)


cdef int append_text(DocumentReader reader, str text) except -1:
    if reader.num_lists:
        flush(reader)
    cdef int64_t count = len(reader.texts)
    grow_array(&reader.characters, &reader.characters_capacity, count + 1, sizeof(Text))
    reader.characters[count] = text_of(text)
    reader.texts.append(text)
    reader.work += reader.characters[count].length + 16


cdef int append_tokens(DocumentReader reader, object tokens) except -1:
    cdef int64_t i = -1
    cdef Item item
    if reader.texts:
        flush(reader)
    grow_array(&reader.bounds, &reader.bounds_capacity, reader.num_lists + 2, sizeof(int64_t))
    reader.bounds[0] = 0
    cdef int64_t start = reader.bounds[reader.num_lists]
    reader.tokens.count = start
    packed_reserve(&reader.tokens, 0, 0)
    while next_index(&i, len(tokens)):
        if not take_plain(TOKEN, token := tokens[i], &item.cell):
            token = TOKEN.take(token, &item, False, i)
        packed_add(&reader.tokens, item.cell.string)
    reader.num_lists += 1
    reader.bounds[reader.num_lists] = reader.tokens.count
    reader.work += 8 * (reader.tokens.count - start) + 16


cdef int use_column(DocumentReader reader, object tokens) except -1:
    """A document whose tokens are a column, or an iterable that is not a list."""
    cdef Argument argument = argument_for(TOKEN, tokens)
    cdef Column column
    cdef Documents document
    cdef int64_t[2] bounds
    cdef Progress taken = Progress()
    flush(reader)
    cdef int64_t written = reader.progress.written
    current = UnwrittenDocuments([None])
    try:
        line_up([argument], taken)
        column = argument.read().checked()
        bounds = [0, column.size]
        document = token_lists(column.input.strings, integers_of(int64s(bounds, 2)))
        return reader.use(&document, column.size)
    except BaseException:
        if taken.unwritten is not None and reader.progress.written == written:
            reader.progress.unwritten = current
            current[0] = taken.unwritten
            if argument.unread is not None:
                current[0] = chain(taken.unwritten, argument.unread)
        raise


cdef int flush(DocumentReader reader) except -1:
    cdef Documents waiting
    waiting.kind, waiting.size, waiting.texts = TEXTS, len(reader.texts), reader.characters
    waiting.strings = new_strings(FIXED, 0)
    if reader.num_lists:
        waiting = token_lists(
            packed_strings(&reader.tokens), integers_of(int64s(reader.bounds, reader.num_lists + 1))
        )
    # A lone document is often one of many, each of which would wait for the GIL.
    cdef int64_t work = 8 * reader.work if waiting.size > 1 else reader.work // 8
    try:
        return reader.use(&waiting, work) if waiting.size else 0
    finally:
        forget_waiting(reader)


cdef int forget_waiting(DocumentReader reader) except -1:
    reader.num_lists = reader.work = 0
    reader.texts.clear()
