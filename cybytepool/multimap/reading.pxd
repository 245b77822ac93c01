# A MultiMap's keys and rows, under its lock. Ids are an int32 array, or None for all.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.multimap.store cimport RowStore
from cybytepool.rows.codec cimport Codec, Columns
from cybytepool.rows.decoder cimport Decoder
from cybytepool.rows.fields cimport is_one_vint
from cybytepool.streams.gather cimport Selection


@cython.final
cdef class Wanted:    # how much of each key's values
    cdef list places  # of the fields, or None for all
    cdef int64_t last

cdef Wanted EVERYTHING
cdef Wanted wanted_of(Codec codec, object fields, object last)  # as the user gave them

cdef object ids_of(RowStore store, Columns keys)  # -1 for one that is absent. None gives all
cdef object choose(RowStore store, object ids, int64_t min_count)  # those that have so many rows
cdef object count_values(RowStore store, object ids)

cdef tuple read_many(RowStore store, object ids, Wanted wanted)  # as decode_some does
cdef tuple read_all(RowStore store, int64_t min_count, Wanted wanted)  # the same, after the keys
cdef object read_one(RowStore store, int64_t id, Wanted wanted)  # as Codec.arrays_of gives them

# (offsets, a Decoded for each field), of as many of `count` streams as gather would take
cdef tuple decode_some(
    RowStore store, const Selection* selection, int64_t start, int64_t count, Wanted wanted
)
cdef Decoder decoder_for(RowStore store, const Selection* selection, int64_t count, Wanted wanted)
# The last two are for Arrow: see Dictionary.attach. `num_codes` is by place.
cdef list from_decoder(Codec codec, Decoder decoder, dict num_codes=*, bint has_strays=*)


cdef inline bint is_all_vints(Codec codec) noexcept:
    """Those of a lone field are decoded many at once, unless some may be nulls."""
    return is_one_vint(codec.fields) and not codec.fields.items.has_nulls
