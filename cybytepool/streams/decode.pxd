# Decoding many vints into an integer array.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.structs cimport Output


cdef enum:
    DECODE_STEP = 4096  # bytes decoded at a time: input and values fit the first-level cache

cdef int64_t count_vints(const uint8_t* data, int64_t size) except -1 nogil

# Decodes streams that lie end to end, in as many calls as it takes to be given all their bytes.
cdef struct VintDecoder:
    Output* out
    int64_t* offsets   # where each stream ends: in bytes until it is decoded, and then in values
    int64_t num_done   # of those
    int64_t position   # in bytes
    int64_t first      # the first stream's id or index, for messages

cdef int64_t decode_streams(
    VintDecoder* decoder, const uint8_t* data, int64_t size, int64_t num_streams
) except -1 nogil

# The same for streams whose bytes are all here, with an offset more than there are streams.
cdef int decode_exported(
    const uint8_t* data, int64_t* offsets, int64_t count, int64_t first, Output* out
) except -1 nogil
