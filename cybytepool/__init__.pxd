# The native interface: `from cybytepool cimport ...`. docs/cimport.md is the guide.
#
# A class owns memory and a lock. Its acquire() returns a plain struct, and the functions below
# work on that struct without the GIL, until release(). The headers that this one leads to are the
# whole ABI: every other is private.

from cybytepool._index cimport (
    InvertedIndex, Postings, index_add_text, index_add_texts, index_add_tokens, index_doc_length,
    postings_next, postings_next_position, postings_open,
)
from cybytepool._multimap cimport MultiMap
from cybytepool._pool cimport ByteBlockPool
from cybytepool._streams cimport (
    ByteStreams, records_check, records_get, streams_bytes_used, streams_commit_vints,
    streams_count_vints, streams_export, streams_export_vints, streams_measure, streams_merge,
    streams_prefetch, streams_read_vints, streams_reader, streams_take, streams_take_vints,
    streams_write, streams_write_many, streams_write_vint, streams_write_vints,
)
from cybytepool._tables cimport (
    IntTable, TermTable, int_keys_add, int_keys_add_many, int_keys_bytes_used, int_keys_find,
    int_keys_find_many, terms_add, terms_add_many, terms_bytes_used, terms_export, terms_find,
    terms_find_many, terms_get, terms_sort,
)
from cybytepool.core.pool cimport (
    BYTE_BLOCK_MASK, BYTE_BLOCK_SHIFT, BYTE_BLOCK_SIZE, MAX_TERM_LENGTH, Pool, pool_at,
    pool_read_byte, pool_term,
)
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, SliceReader, SliceWriter, reader_eof, reader_read_byte, reader_read_vint,
    reader_read_zint, reader_take, reader_tell, writer_address,
)
from cybytepool.multimap.numbers cimport (
    MapKey, MapValues, bytes_key, integer_key, map_add_float, map_add_integer, map_next, map_open,
)
from cybytepool.pool.calls cimport (
    pool_alloc_slice, pool_append, pool_append_term, pool_bytes_used, pool_new_slice,
    pool_next_buffer, pool_read, pool_reserve, reader_open, reader_read, writer_open, writer_start,
    writer_write, writer_write_byte, writer_write_vint, writer_write_zint,
)
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.vint cimport (
    MAX_VINT_SIZE, unzigzag, vint_decode, vint_encode, vint_size, zigzag,
)
from cybytepool.structs cimport (
    MAX_STREAM_ID, Index, IntKeys, Ints, Map, Output, Records, Streams, Terms, csr, int32s, int64s,
    int_keys_get, streams_num_bytes, uint32s, uint64s,
)
