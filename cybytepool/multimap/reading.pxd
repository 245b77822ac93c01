# A MultiMap's keys and rows, under its lock. Rows come as (offsets, a Decoded for each field).

from libc.stdint cimport int32_t, int64_t, uint8_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.multimap.store cimport RowStore
from cybytepool.rows.codec cimport Codec
from cybytepool.rows.decoder cimport Decoder

cdef tuple read_rows(RowStore store, const Integers* ids)  # NULL for all
cdef list read_one_key(RowStore store, int32_t id)         # with no offsets

# Of `count` streams that lie end to end. Their offsets then count rows, not bytes.
cdef list from_vints(Codec codec, const uint8_t* data, int64_t* offsets, int64_t count)
cdef list from_decoder(Codec codec, Decoder decoder, bint for_arrow)


cdef inline bint is_all_vints(Codec codec) noexcept:
    """Those of a lone field are decoded many at once, unless some may be nulls."""
    return codec.unsigned_type is not None and not codec.fields.items.has_nulls
