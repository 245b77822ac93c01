# For the classes that are a table and streams, alone in a pool.

from cybytepool._streams cimport ByteStreams
from cybytepool._terms cimport TermTable


cdef int compact_both(TermTable table, ByteStreams streams) except -1  # `table` may be None
