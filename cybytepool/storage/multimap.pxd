# Checking what is particular to a stored MultiMap.

from cybytepool.core.multimap cimport Map
from cybytepool.core.rows cimport Field


cdef int check_key_type(const Map* map, Field key) except -1 nogil
cdef int check_mapped_keys(const Map* map, Field key) except -1 nogil  # that, and their table
cdef int check_all_rows(const Map* map) except -1 nogil
