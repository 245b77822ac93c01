"""Reading streams out whole: as arrays, or as runs to store or to keep."""

from libc.stdint cimport UINT64_MAX
from libc.string cimport memmove

from cybytepool.runtime.arrays cimport INT64, UINT8, items_of, new_array
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport Memory, allocate, deallocate, in_huge_pages
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_step, run_native
from cybytepool.runtime.workers cimport threads_for
from cybytepool.storage.runs cimport RunsWriter, check_runs, open_runs, runs_written_to
from cybytepool.storage.sections cimport Sink, new_section
from cybytepool.streams.decode cimport (
    DECODE_STEP, VintDecoder, count_vints, decode_exported, decode_streams,
)
from cybytepool.streams.gather cimport (
    LEAST_COPIED, copy_streams, gather, gather_exactly, measure_streams, next_window, select,
)
from cybytepool.streams.pages cimport refuse_streams, streams_adopt
from cybytepool.structs cimport MAX_STREAM_ID, PAGE_IDS, Totals, streams_num_bytes


# Bytes

cdef bint measure_for_threads(const Selection* whole, int64_t* offsets) except -1 nogil:
    """Return whether threads are to copy the streams, and if so fill `offsets` for them.

    It returns False on a wrong total too, so that one thread finds out why.
    """
    cdef int64_t size = streams_num_bytes(whole.streams)
    offsets[0] = 0
    if threads_for(size, LEAST_COPIED) == 1:
        return False
    cdef bint is_right = measure_streams(whole, 0, whole.size, offsets) == size
    return is_right and threads_for(size, LEAST_COPIED) > 1


cdef int export_all(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil:
    cdef int64_t size = streams_num_bytes(streams)
    cdef Selection selection
    select(streams, NULL, &selection)
    if measure_for_threads(&selection, offsets):
        return copy_streams(&selection, 0, selection.size, offsets, data)
    return gather_exactly(&selection, 0, selection.size, Span(data, size), offsets + 1)


cdef tuple export_bytes(const Streams* streams, const Integers* ids):
    cdef int64_t size = streams_num_bytes(streams)
    cdef int64_t* offsets
    cdef uint8_t* data
    cdef Selection selection
    select(streams, ids, &selection)
    cdef int64_t work = ITEM_WORK * selection.size
    offset_array = new_array(selection.size + 1, INT64, &offsets)
    offsets[0] = 0
    if ids:
        size = run_native(work, measure_streams, &selection, 0, ids.size, offsets)
    data_array = new_array(size, UINT8, &data)
    if ids:
        run_native(work + size, copy_streams, &selection, 0, ids.size, offsets, data)
    else:
        run_native(work + size, export_all, streams, offsets, data)
    return offset_array, data_array


# Vints

cdef struct Decoding:
    Sink sink
    VintDecoder decoder
    int64_t num_streams  # whose ends are known, or else still UNKNOWN
    uint8_t buffer[DECODE_STEP]

cdef int64_t UNKNOWN = <int64_t>1 << 62


cdef int decode_buffer(Sink* sink) except -1 nogil:
    cdef Decoding* decoding = <Decoding*>sink.owner
    cdef int64_t size = sink.next - sink.start
    cdef int64_t taken = decode_streams(&decoding.decoder, sink.start, size, decoding.num_streams)
    memmove(sink.start, sink.start + taken, size - taken)
    sink.next -= taken
    sink.passed += taken


cdef int gather_vints(
    const Selection* selection, int64_t start, int64_t count, int64_t* ends, Output* values
) except -1 nogil:
    cdef Steps step = in_steps(0, count, 4 * PAGE_IDS)
    cdef Decoding decoding
    cdef uint8_t* buffer = decoding.buffer
    cdef int64_t i
    decoding.sink = Sink(buffer, buffer, buffer + DECODE_STEP, 0, decode_buffer, &decoding, False)
    decoding.decoder = VintDecoder(values, ends, 0, 0, start)
    decoding.num_streams = 0
    if ends == NULL:
        gather(selection, start, count, &decoding.sink, NULL)
    while ends and next_step(&step):
        decoding.num_streams += step.count
        for i in range(step.start, decoding.num_streams):
            ends[i] = UNKNOWN
        gather(selection, start + step.start, step.count, &decoding.sink, ends + step.start)
    return decode_buffer(&decoding.sink)


cdef int64_t take_vints(
    const Streams* streams, Integers ids, int64_t* offsets, Output* values
) except -1 nogil:
    cdef Selection selection
    select(streams, &ids, &selection)
    offsets[0] = 0
    gather_vints(&selection, 0, ids.size, offsets + 1, values)
    return values.size


cdef int64_t count_all_vints(const Streams* streams) except -1 nogil:
    """It takes a pass only if some were written as bytes."""
    cdef Output counted = Output(NULL, 8, UINT64_MAX, 0, 0)
    cdef Selection selection
    if streams.totals.raw_bytes == 0:
        return streams.totals.num_vints
    select(streams, NULL, &selection)
    gather_vints(&selection, 0, selection.size, NULL, &counted)
    return counted.size


cdef int export_all_vints(const Streams* streams, int64_t* offsets, Output* values) except -1 nogil:
    cdef int64_t size = streams_num_bytes(streams)
    cdef Selection selection
    cdef uint8_t* data
    select(streams, NULL, &selection)
    if not measure_for_threads(&selection, offsets):
        gather_vints(&selection, 0, selection.size, offsets + 1, values)
    else:  # only the bytes tell where each thread's values go
        data = <uint8_t*>in_huge_pages(allocate(size, 1), size)
        try:
            copy_streams(&selection, 0, selection.size, offsets, data)
            decode_exported(data, offsets, selection.size, 0, values)
        finally:
            deallocate(data)
    if values.size != values.capacity:
        refuse_streams(streams, "the vints are not as many as were written")


cdef tuple export_vints(const Streams* streams, const Integers* ids, object dtype, Output out):
    cdef int64_t work = ITEM_WORK * streams.size + streams_num_bytes(streams)
    cdef int64_t* offsets
    if ids:  # only their bytes tell how many values they have
        offset_array, data = export_bytes(streams, ids)
        offsets = <int64_t*>items_of(offset_array)
        values = decode_vints(<uint8_t*>items_of(data), offsets, ids.size, 0, dtype, out)
        return offset_array, values
    offset_array = new_array(streams.size + 1, INT64, &offsets)
    out.capacity = run_native(work, count_all_vints, streams)
    values = new_array(out.capacity, dtype, &out.data)
    run_native(work, export_all_vints, streams, offsets, &out)
    return offset_array, values


cdef object decode_vints(
    const uint8_t* data, int64_t* offsets, int64_t count, int64_t first, object dtype, Output out
):
    """The values of streams that lie end to end. Their offsets then count values, not bytes."""
    cdef int64_t size = offsets[count]
    out.capacity = run_native(size, count_vints, data, size)
    values = new_array(out.capacity, dtype, &out.data)
    run_native(size, decode_exported, data, offsets, count, first, &out)
    return values


cdef Output output_of(object dtype):
    cdef int itemsize = dtype.itemsize
    cdef int value_bits = 8 * itemsize - (dtype.kind == "i")
    return Output(NULL, itemsize, UINT64_MAX >> (64 - value_bits), 0, 0)


# Runs, laid out with memory that does not grow with them

cdef enum:
    WINDOW = 1 << 20  # ids


cdef int lay_out(RunsWriter writer, const Selection* whole, uint8_t* data) except -1 nogil:
    """It also fills in `data`, unless that is NULL."""
    cdef int64_t size = streams_num_bytes(whole.streams)
    cdef Steps window = in_steps(0, whole.size, WINDOW)
    cdef int64_t* offsets = <int64_t*>allocate(min(whole.size, WINDOW) + 1, sizeof(int64_t))
    offsets[0] = 0
    try:
        while offsets[0] <= size and next_window(whole.streams, &window):
            if measure_streams(whole, window.start, window.count, offsets) <= size and data:
                copy_streams(whole, window.start, window.count, offsets, data)
            writer.describe(window.start, window.count, offsets)
            offsets[0] = offsets[window.count]
        if offsets[0] != size:
            refuse_streams(whole.streams, "the contents do not come to the length that was written")
    finally:
        deallocate(offsets)


cdef int store_streams(Target target, const Streams* streams) except -1:
    cdef Steps window = in_steps(0, streams.size, WINDOW)
    cdef Memory data = None if target.is_file else new_section(streams_num_bytes(streams))
    cdef uint8_t* out = NULL if target.is_file else <uint8_t*>data.data
    cdef RunsWriter writer = RunsWriter(target, streams.size)
    cdef Selection whole
    select(streams, NULL, &whole)
    with nogil:
        lay_out(writer, &whole, out)
    writer.finish()
    if target.is_file:
        target.begin(0)
        with nogil:
            while next_window(streams, &window):
                gather(&whole, window.start, window.count, &target.sink, NULL)
        target.end()
    else:
        target.sections.append(data)
    target.numbers += [streams.totals.vint_bytes, streams.totals.num_vints]


cdef OwnedRuns open_streams(Source source, Streams* streams):
    cdef OwnedRuns owned = open_runs(source, <int64_t>MAX_STREAM_ID + 1)
    cdef Span data = owned.runs.data
    cdef Totals totals
    totals.vint_bytes = source.number(0, data.size)
    totals.num_vints = source.number(0, totals.vint_bytes)
    totals.raw_bytes = data.size - totals.vint_bytes
    if source.file is not None:  # they may be far too large to check whole
        owned.runs.mapped = &source.file.mapped
        for section in owned.sections:
            source.unchecked.remove(section)
    else:
        run_native(data.size, check_runs, &owned.runs)
        if totals.raw_bytes == 0:
            if run_native(data.size, count_vints, data.data, data.size) != totals.num_vints:
                raise ValueError("it has not as many vints as it says")
    streams_adopt(streams, &owned.runs, totals)
    return owned


cdef OwnedRuns compact_streams(Streams* streams):
    cdef Target memory = Target()
    store_streams(memory, streams)
    cdef OwnedRuns owned = runs_written_to(memory)
    streams_adopt(streams, &owned.runs, streams.totals)
    return owned
