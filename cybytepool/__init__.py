"""Millions of small append-only byte streams in a few large blocks, after Lucene's design.

Which class to use:
    MultiMap: for each key, a list of typed values or records.
    InvertedIndex: for each term, its documents, frequencies and positions.
    TermTable, IntTable: a dense id for each distinct string, or integer.
    ByteStreams: for each dense id, a stream of bytes or of vints (variable-length integers).
    ByteBlockPool, ByteSliceWriter, ByteSliceReader: the blocks and single streams beneath those.

Constants:
    BYTE_BLOCK_SIZE: The bytes in a block: 32,768.
    BYTE_BLOCK_SHIFT: address >> BYTE_BLOCK_SHIFT is the index of an address's block.
    BYTE_BLOCK_MASK: address & BYTE_BLOCK_MASK is its offset in that block.
    MAX_TERM_LENGTH: The most bytes in a term: 32,766.
    FIRST_LEVEL_SIZE: The bytes in a stream's first slice.
    LEVEL_SIZE_ARRAY: The bytes in a slice of each level.
    NEXT_LEVEL_ARRAY: For each level, the level of the slice that follows.
"""

from cybytepool import _pickling as _pickling
from cybytepool._index import InvertedIndex
from cybytepool._multimap import MultiMap
from cybytepool._pool import (
    BYTE_BLOCK_MASK,
    BYTE_BLOCK_SHIFT,
    BYTE_BLOCK_SIZE,
    FIRST_LEVEL_SIZE,
    LEVEL_SIZE_ARRAY,
    MAX_TERM_LENGTH,
    NEXT_LEVEL_ARRAY,
    ByteBlockPool,
)
from cybytepool._slice_files import ByteSliceReader, ByteSliceWriter
from cybytepool._streams import ByteStreams
from cybytepool._tables import IntTable, TermTable, Vocabulary
from cybytepool.core.allocator import Allocator, DirectAllocator, RecyclingAllocator
from cybytepool.runtime.exceptions import BadFileError, BadPickleError, InexactError, PoolFullError
from cybytepool.runtime.workers import get_num_threads, set_num_threads
from cybytepool.storage.files import load
from cybytepool.text.words import split_words

__version__ = "0.4.0"

__all__ = [
    "BYTE_BLOCK_MASK",
    "BYTE_BLOCK_SHIFT",
    "BYTE_BLOCK_SIZE",
    "FIRST_LEVEL_SIZE",
    "LEVEL_SIZE_ARRAY",
    "MAX_TERM_LENGTH",
    "NEXT_LEVEL_ARRAY",
    "Allocator",
    "BadFileError",
    "BadPickleError",
    "ByteBlockPool",
    "ByteSliceReader",
    "ByteSliceWriter",
    "ByteStreams",
    "DirectAllocator",
    "InexactError",
    "IntTable",
    "InvertedIndex",
    "MultiMap",
    "PoolFullError",
    "RecyclingAllocator",
    "TermTable",
    "Vocabulary",
    "get_num_threads",
    "load",
    "set_num_threads",
    "split_words",
]
