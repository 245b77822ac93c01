# Streams as NumPy arrays. `ids` is NULL for all of them.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.ints cimport Ints
from cybytepool.core.streams cimport Streams


# These two are called under the pool's lock. `data` has `slack` zeros after the last stream.
cdef tuple export_bytes(const Streams* streams, const Ints* ids, int64_t slack)
cdef tuple export_vints(const Streams* streams, const Ints* ids, object dtype)

cdef object decode_vints(
    const uint8_t* data, int64_t* offsets, int64_t count, int64_t first, object dtype
)
