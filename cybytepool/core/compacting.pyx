"""Laying out streams and terms as runs."""

from libc.stdint cimport int64_t

from cybytepool.core.export cimport copy_part, measure_part
from cybytepool.core.gather cimport WINDOW, Selection, gather, next_window, select
from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.memory cimport allocate, deallocate
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Span
from cybytepool.core.runs cimport PAGE_IDS, describe_runs, runs_check_ahead
from cybytepool.core.sink cimport sink_write
from cybytepool.core.streams cimport streams_num_bytes
from cybytepool.core.terms cimport terms_get

cdef const char* WRONG_TOTAL = "the contents do not come to the length that was written"


cdef int lay_out_streams(
    const Streams* streams, Sink* bounds, Sink* directory, uint8_t* data
) except -1 nogil:
    cdef Selection selection = select(streams, NULL)
    cdef int64_t* offsets = <int64_t*>allocate(min(streams.size, WINDOW) + 1, sizeof(int64_t))
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t count
    offsets[0] = 0
    try:
        runs_check_ahead(&streams.runs, streams_num_bytes(streams))
        count = next_window(streams, &start)
        while count:
            pace(&pacer, 64 * count)
            measure_part(&selection, start, count, offsets)
            if offsets[count] > streams_num_bytes(streams):
                refuse_stored(streams.runs.mapped, WRONG_TOTAL)
            describe_runs(start, count, offsets, bounds, directory)
            if data:
                copy_part(&selection, start, count, offsets, data)
            offsets[0] = offsets[count]
            start += count
            count = next_window(streams, &start)
        if offsets[0] != streams_num_bytes(streams):
            refuse_stored(streams.runs.mapped, WRONG_TOTAL)
    finally:
        deallocate(offsets)
    return 0


cdef int write_streams(const Streams* streams, Sink* sink) except -1 nogil:
    cdef Selection selection = select(streams, NULL)
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t count = next_window(streams, &start)
    while count:
        pace(&pacer, 64 * count)
        gather(&selection, start, count, sink, NULL)
        start += count
        count = next_window(streams, &start)
    return 0


cdef int lay_out_terms(const Terms* terms, Sink* bounds, Sink* directory) except -1 nogil:
    cdef int64_t[PAGE_IDS + 1] offsets
    cdef Pacer pacer = new_pacer()
    cdef int64_t start = 0
    cdef int64_t count, i
    cdef Span term
    offsets[0] = 0
    runs_check_ahead(&terms.runs, terms.num_bytes)
    while start < terms.size:
        pace(&pacer, 8 * PAGE_IDS)
        count = min(<int64_t>PAGE_IDS, terms.size - start)
        for i in range(count):
            terms_get(terms, start + i, &term)
            offsets[i + 1] = offsets[i] + term.size
        describe_runs(start, count, offsets, bounds, directory)
        offsets[0] = offsets[count]
        start += count
    return refuse_stored(terms.runs.mapped, WRONG_TOTAL) if offsets[0] != terms.num_bytes else 0


cdef int write_terms(const Terms* terms, Sink* sink) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t id
    cdef Span term
    for id in range(terms.size):
        terms_get(terms, id, &term)
        pace(&pacer, term.size + 8)
        sink_write(sink, term.data, term.size)
    return 0
