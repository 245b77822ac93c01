# The native interface: `from cybytepool cimport ...`. docs/cimport.md is the guide.
#
# A class owns memory and a lock. Its acquire() returns a plain struct, and the
# functions below work on that struct without the GIL, until release().

# The pool
from cybytepool._pool cimport ByteBlockPool
from cybytepool.core.pool cimport (
    BYTE_BLOCK_MASK, BYTE_BLOCK_SHIFT, BYTE_BLOCK_SIZE, MAX_TERM_LENGTH, Pool, Span, pool_append,
    pool_append_term, pool_at, pool_bytes_used, pool_next_buffer, pool_read, pool_read_byte,
    pool_reserve, pool_term,
)

# Writing one stream
from cybytepool.core.addresses cimport pool_alloc_slice, writer_open
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, SliceWriter, pool_new_slice, writer_address, writer_start, writer_write,
    writer_write_byte, writer_write_vint, writer_write_zint,
)

# Reading one stream
from cybytepool.core.addresses cimport reader_open
from cybytepool.core.slices cimport (
    SliceReader, reader_eof, reader_read, reader_read_byte, reader_read_vint, reader_read_zint,
    reader_take, reader_tell,
)

# Vints in your own memory
from cybytepool.core.vint cimport (
    MAX_VINT_SIZE, unzigzag, vint_decode, vint_encode, vint_size, zigzag,
)

# The inputs of a batch
from cybytepool.core.ints cimport Ints, int32s, int64s, uint32s, uint64s
from cybytepool.core.records cimport Records, csr, records_check, records_get

# Streams by id
from cybytepool._streams cimport ByteStreams
from cybytepool.core.ints cimport MAX_STREAM_ID
from cybytepool.core.batch cimport streams_commit_vints, streams_write_many, streams_write_vints
from cybytepool.core.decode cimport Output
from cybytepool.core.export cimport (
    streams_count_vints, streams_export, streams_export_vints, streams_measure, streams_read_vints,
    streams_take, streams_take_vints,
)
from cybytepool.core.stream_merging cimport streams_merge
from cybytepool.core.streams cimport (
    Streams, streams_bytes_used, streams_num_bytes, streams_prefetch, streams_reader,
    streams_write, streams_write_vint,
)

# Terms
from cybytepool._terms cimport TermTable
from cybytepool.core.sort cimport terms_sort
from cybytepool.core.terms cimport (
    Terms, terms_add, terms_add_many, terms_bytes_used, terms_export, terms_find,
    terms_find_many, terms_get,
)

# Integer keys
from cybytepool._int_table cimport IntTable
from cybytepool.core.int_keys cimport (
    IntKeys, int_keys_add, int_keys_add_many, int_keys_bytes_used, int_keys_find,
    int_keys_find_many, int_keys_get,
)

# The index
from cybytepool._index cimport InvertedIndex
from cybytepool.core.index cimport Index, index_doc_length
from cybytepool.core.indexing cimport index_add_text, index_add_texts, index_add_tokens
from cybytepool.core.postings cimport (
    Postings, postings_next, postings_next_position, postings_open,
)
