# A few rows, for which setting up a Decoder would cost more than all the rest.

from cybytepool.rows.codec cimport Codec
from cybytepool.runtime.machine cimport Span

# What Codec.arrays_of would give. None if the rows are many, or have categories that are numbers.
cdef object decode_short(Codec codec, Span rows, list places)
