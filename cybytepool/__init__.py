"""Millions of small append-only byte streams in a few large blocks, after Lucene's design."""

from cybytepool._allocator import Allocator, DirectAllocator, RecyclingAllocator
from cybytepool._index import InvertedIndex
from cybytepool._int_table import IntTable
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
from cybytepool._reader import ByteSliceReader
from cybytepool._streams import ByteStreams
from cybytepool._terms import TermTable
from cybytepool._vocabulary import Vocabulary
from cybytepool._words import split_words
from cybytepool._writer import ByteSliceWriter
from cybytepool.core.exceptions import BadFileError, BadPickleError, PoolFullError
from cybytepool.core.workers import get_num_threads, set_num_threads
from cybytepool.storage.files import load

__version__ = "0.2.0"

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
