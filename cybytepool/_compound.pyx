"""Compacting a table and its streams under one hold of their lock."""

from cybytepool.core.pool cimport pool_empty
from cybytepool.storage.parts cimport compact_streams, compact_terms
from cybytepool.storage.store cimport Store


cdef int compact_both(TermTable table, ByteStreams streams) except -1:
    cdef Store terms = Store()
    cdef Store runs = Store()
    streams.pool.acquire()
    try:
        if table is not None and table._terms.size > table._terms.runs.size:
            compact_terms(terms, &table._terms)
            table._runs = terms.sections
        if streams._streams.num_pages:
            compact_streams(runs, &streams._streams)
            streams._runs = runs.sections
        pool_empty(&streams.pool._pool)
    finally:
        streams.pool._leave()
    return 0
