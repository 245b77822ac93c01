# Storing the structures that the classes are made of, and opening them again.
# docs/files.md has the format. Opening returns what keeps the structure's memory valid.
# What is in memory is checked whole as it is opened; what is mapped, as it is read.

from cybytepool.core.int_keys cimport IntKeys
from cybytepool.core.pool cimport Pool
from cybytepool.core.streams cimport Streams
from cybytepool.core.terms cimport Terms
from cybytepool.storage.source cimport Source
from cybytepool.storage.store cimport Store


cdef int store_cap(Store store, const Pool* pool) except -1
cdef int store_streams(Store store, const Streams* streams, bint with_totals) except -1
cdef int store_terms(Store store, const Terms* terms) except -1
cdef int store_int_keys(Store store, const IntKeys* keys) except -1

cdef int open_cap(Source source, Pool* pool) except -1
cdef object open_streams(Source source, Streams* streams)
cdef object open_terms(Source source, Terms* terms)
cdef object open_int_keys(Source source, IntKeys* keys)

# These replace a structure's contents by runs, which `store.sections` then keeps valid.
cdef int compact_streams(Store store, Streams* streams) except -1
cdef int compact_terms(Store store, Terms* terms) except -1
