"""Exports. Bytes go straight to their place, and vints by way of a small buffer."""

from libc.string cimport memmove

from cybytepool.core.decode cimport DECODE_RUN, Decoder, decode_exported, decode_streams
from cybytepool.core.gather cimport gather, measure, select
from cybytepool.core.mapped cimport refuse_stored
from cybytepool.core.memory cimport allocate, deallocate, in_huge_pages
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.runs cimport PAGE_IDS, runs_check_ahead
from cybytepool.core.sink cimport Sink, check_filled, fixed_sink
from cybytepool.core.streams cimport streams_check_id, streams_num_bytes
from cybytepool.core.workers cimport run_tasks, share, share_by_size, tasks_for, threads_for


# Bytes

cdef enum:
    LEAST_STREAMS = 1 << 13  # for each thread
    LEAST_BYTES = 1 << 19

cdef struct Part:
    const Selection* selection
    int64_t start
    int64_t count
    int64_t* offsets
    uint8_t* data
    int64_t num_tasks


cdef inline int64_t measured_share(const Part* part, int64_t task) noexcept nogil:
    """The first tasks are the smallest: of ids in the order first seen, the first are longest."""
    cdef int64_t cube = part.num_tasks * part.num_tasks * part.num_tasks
    return share(part.count, task * task * task, cube)


cdef int measure_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Part* part = <const Part*>context
    cdef int64_t first = measured_share(part, task)
    cdef int64_t count = measured_share(part, task + 1) - first
    return measure(part.selection, part.start + first, count, part.offsets + first + 1)


cdef int measure_part(
    const Selection* selection, int64_t start, int64_t count, int64_t* offsets
) except -1 nogil:
    cdef int threads = threads_for(count, LEAST_STREAMS)
    cdef Part part = Part(selection, start, count, offsets, NULL, tasks_for(threads))
    cdef int64_t total = offsets[0]
    cdef int64_t i
    run_tasks(measure_task, &part, part.num_tasks, threads)
    for i in range(count):
        total += offsets[i + 1]
        offsets[i + 1] = total
    return 0


cdef int copy_task(void* context, int64_t task, int _thread) except -1 nogil:
    cdef const Part* part = <const Part*>context
    cdef const int64_t* offsets = part.offsets
    cdef int64_t first = share_by_size(offsets, part.count, task, part.num_tasks)
    cdef int64_t end = share_by_size(offsets, part.count, task + 1, part.num_tasks)
    cdef Sink sink = fixed_sink(
        part.data + offsets[first], offsets[end] - offsets[first],
        part.selection.streams.runs.mapped,
    )
    gather(part.selection, part.start + first, end - first, &sink, NULL)
    return check_filled(&sink)


cdef int copy_part(
    const Selection* selection, int64_t start, int64_t count, const int64_t* offsets, uint8_t* data
) except -1 nogil:
    cdef int threads = threads_for(offsets[count] - offsets[0], LEAST_BYTES)
    cdef Part part = Part(selection, start, count, <int64_t*>offsets, data, tasks_for(threads))
    return run_tasks(copy_task, &part, part.num_tasks, threads)


cdef int streams_export(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil:
    cdef Selection selection = select(streams, NULL)
    cdef int64_t size = streams_num_bytes(streams)
    cdef Sink sink = fixed_sink(data, size, streams.runs.mapped)
    runs_check_ahead(&streams.runs, size)
    offsets[0] = 0
    if threads_for(size, LEAST_BYTES) > 1:  # each must know where its streams go
        measure_part(&selection, 0, selection.size, offsets)
        if offsets[selection.size] == size:  # or else one thread finds out what is wrong
            return copy_part(&selection, 0, selection.size, offsets, data)
    gather(&selection, 0, selection.size, &sink, offsets + 1)
    return check_filled(&sink)


cdef int64_t streams_measure(const Streams* streams, Ints ids, int64_t* offsets) except -1 nogil:
    cdef Selection selection = select(streams, &ids)
    runs_check_ahead(&streams.runs, ids.size)
    offsets[0] = 0
    measure_part(&selection, 0, ids.size, offsets)
    return offsets[ids.size]


cdef int streams_take(
    const Streams* streams, Ints ids, const int64_t* offsets, uint8_t* data
) except -1 nogil:
    cdef Selection selection = select(streams, &ids)
    return copy_part(&selection, 0, ids.size, offsets, data)


# Vints

cdef struct Decoding:
    Sink sink
    Decoder decoder
    int64_t num_streams  # whose ends are known, or else still UNKNOWN
    uint8_t buffer[DECODE_RUN]

cdef int64_t UNKNOWN = <int64_t>1 << 62


cdef int decode_buffer(Sink* sink) except -1 nogil:
    cdef Decoding* decoding = <Decoding*>sink.owner
    cdef int64_t size = sink.next - sink.start
    cdef int64_t taken = decode_streams(&decoding.decoder, sink.start, size, decoding.num_streams)
    memmove(sink.start, sink.start + taken, size - taken)
    sink.next -= taken
    sink.passed += taken
    return 0


cdef int decode_part(
    const Selection* selection, int64_t start, int64_t count, int64_t* ends, Output* values
) except -1 nogil:
    cdef Decoding decoding
    cdef uint8_t* buffer = decoding.buffer
    cdef Pacer pacer = new_pacer()
    cdef int64_t done = 0
    cdef int64_t i
    decoding.sink = Sink(buffer, buffer, buffer + DECODE_RUN, 0, decode_buffer, &decoding, NULL)
    decoding.decoder = Decoder(values, ends, 0, 0, start)
    decoding.num_streams = 0
    if ends == NULL:
        gather(selection, start, count, &decoding.sink, NULL)
    while ends and done < count:
        decoding.num_streams = min(count, done + 4 * PAGE_IDS)
        pace(&pacer, 64 * PAGE_IDS)
        for i in range(done, decoding.num_streams):
            ends[i] = UNKNOWN
        gather(selection, start + done, decoding.num_streams - done, &decoding.sink, ends + done)
        done = decoding.num_streams
    return decode_buffer(&decoding.sink)


cdef int64_t streams_count_vints(const Streams* streams) except -1 nogil:
    """How many vints the streams hold. It takes a pass only if some were written as bytes."""
    cdef Selection selection = select(streams, NULL)
    cdef Output counted = Output(NULL, 8, ~<uint64_t>0, 0, 0)
    if streams.totals.raw_bytes == 0:
        return streams.totals.num_vints
    runs_check_ahead(&streams.runs, streams_num_bytes(streams))
    decode_part(&selection, 0, selection.size, NULL, &counted)
    return counted.size


cdef int streams_export_vints(
    const Streams* streams, int64_t* offsets, Output* values
) except -1 nogil:
    cdef Selection selection = select(streams, NULL)
    cdef int64_t size = streams_num_bytes(streams)
    cdef uint8_t* data
    runs_check_ahead(&streams.runs, size)
    offsets[0] = 0
    if threads_for(size, LEAST_BYTES) == 1:
        decode_part(&selection, 0, selection.size, offsets + 1, values)
    else:  # only the bytes tell where each thread's values go
        data = <uint8_t*>in_huge_pages(allocate(size, 1), size)
        try:
            streams_export(streams, offsets, data)
            decode_exported(data, offsets, selection.size, 0, values)
        finally:
            deallocate(data)
    if values.size != values.capacity:
        refuse_stored(streams.runs.mapped, "the vints are not as many as were written")
    return 0


cdef int64_t streams_take_vints(
    const Streams* streams, Ints ids, int64_t* offsets, Output* values
) except -1 nogil:
    cdef Selection selection = select(streams, &ids)
    runs_check_ahead(&streams.runs, ids.size)
    offsets[0] = 0
    decode_part(&selection, 0, ids.size, offsets + 1, values)
    return values.size


cdef int64_t streams_read_vints(
    const Streams* streams, int64_t id, uint64_t* values, int64_t capacity
) except -1 nogil:
    cdef Selection selection = select(streams, NULL)
    cdef Output out = Output(values, 8, ~<uint64_t>0, 0, capacity)
    cdef int64_t end
    streams_check_id(streams, id)
    decode_part(&selection, id, 1, &end, &out)
    return out.size
