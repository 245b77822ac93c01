"""An index as numbers and sections."""

from libc.stdint cimport int32_t

from cybytepool.core.index cimport TermState, index_state
from cybytepool.core.index_merging cimport index_rebuild
from cybytepool.core.mapped cimport check_mapped
from cybytepool.core.sink cimport Sink, sink_write
from cybytepool.core.streams cimport streams_num_bytes
from cybytepool.storage.parts cimport store_cap, store_streams, store_terms


cdef int store_states(Store store, const Index* index, bint counts) except -1:
    cdef Sink* sink = store.begin(0)
    cdef TermState state
    cdef int64_t term
    with nogil:
        for term in range(index.terms.size):
            index_state(index, term, &state)
            sink_write(sink, &state.num_docs if counts else &state.next_doc, sizeof(int32_t))
    return store.end()


cdef int store_index(Store store, const Index* index) except -1:
    store_cap(store, index.streams.pool)
    store.numbers.append(<int>index.has_positions)
    store.numbers.append(index.num_docs)
    store_terms(store, index.terms)
    store_streams(store, index.streams, False)
    if store.is_file:
        store.numbers.append(index.num_postings)
        store_states(store, index, False)
        store_states(store, index, True)
        check_mapped(index.mapped, index.lengths, index.num_docs * sizeof(int32_t))
        store.add(index.lengths, index.num_docs * sizeof(int32_t))
    return 0


cdef object open_tables(Source source, Index* index, int64_t num_docs):
    cdef int64_t num_terms = index.terms.size
    if index.streams.size != num_terms << index.has_positions:
        raise ValueError(f"there are {num_terms} terms and {index.streams.size} streams")
    cdef const void* items[3]
    cdef int64_t num_postings = 0
    if source.is_file:
        num_postings = source.number(0, streams_num_bytes(index.streams))
        source.array(num_terms, sizeof(int32_t), &items[0])
        source.array(num_terms, sizeof(int32_t), &items[1])
        owner = source.array(num_docs, sizeof(int32_t), &items[2])
    if not source.mapped:
        with nogil:
            index_rebuild(index, num_docs)
        return None
    index.mapped = source.mapped
    index.num_postings = num_postings
    index.num_docs = num_docs
    index.next_docs = <const int32_t*>items[0]
    index.doc_counts = <const int32_t*>items[1]
    index.lengths = <int32_t*>items[2]
    return owner
