"""Many interleaved streams: written from empty, then all read into one array."""

import itertools
import zlib
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import build, workloads
from bench.measure import US, Figure, Settings, check, resident_growth, time_runs
from bench.workloads import BATCH, Workload
from cybytepool import ByteStreams

ONE_AT_A_TIME = "cybytepool, one at a time"
MILLIONS = "cybytepool, batches of 1 M"
COMPACT = "cybytepool, compacted"
VECTOR = "C++ with prefetch"
PLAIN_VECTOR = "C++, plain"

# A contender prepares, untimed, and returns how to write a workload and how to read the result.
Plan = tuple[Callable[[], Any], Callable[[Any], Any]]


def drained(streams: ByteStreams) -> ByteStreams:
    """Any read finishes the writes that were buffered, which is charged to them."""
    streams.export([])
    return streams


def fill(streams: Any, work: Workload, offsets: Any = None, size: int = BATCH) -> Any:
    for start in range(0, len(work.ids), size):
        ids = work.ids[start : start + size]
        if offsets is None:
            streams.write_vints(ids, work.values[start : start + size])
        else:
            streams.write_many(ids, offsets[start : start + size + 1], work.data)
    return drained(streams) if isinstance(streams, ByteStreams) else streams


def batched(work: Workload) -> Plan:
    if len(work.data):
        offsets = work.offsets
        return lambda: fill(ByteStreams(), work, offsets), lambda streams: streams.export()[1]
    return lambda: fill(ByteStreams(), work), lambda streams: streams.export_vints(np.uint32)[1]


def compacted(work: Workload) -> Plan:
    write, read = batched(work)
    return lambda: (streams := write()).compact() or streams, read


def one_at_a_time(work: Workload) -> Plan:
    write_each = build.native("cimported").write_each

    def write() -> ByteStreams:
        streams = ByteStreams()
        write_each(streams, work.ids, work.values)
        return drained(streams)

    return write, batched(work)[1]


def vector(work: Workload, prefetches: bool = True) -> Plan:
    new = build.native("vector_string").VectorOfStrings
    offsets = work.offsets if len(work.data) else None
    read = new.export if len(work.data) else new.export_vints
    return lambda: fill(new(work.num_streams, prefetches), work, offsets), read


def _appended(work: Workload, new: Callable[[], Any]) -> list[Any]:
    streams = [new() for _ in range(work.num_streams)]
    for start in range(0, len(work.ids), BATCH):
        ids, values = work.ids[start : start + BATCH], work.values[start : start + BATCH]
        for id, value in zip(ids.tolist(), values.tolist(), strict=True):
            streams[id].append(value)
    return streams


def lists(work: Workload) -> Plan:
    def read(streams: list[list[int]]) -> Any:
        return np.fromiter(itertools.chain.from_iterable(streams), np.uint32, len(work.ids))

    return lambda: _appended(work, list), read


def arrays(work: Workload) -> Plan:
    return lambda: _appended(work, lambda: array("I")), b"".join


def bytearrays(work: Workload) -> Plan:
    ids, offsets, data = work.ids.tolist(), work.offsets.tolist(), work.data.tobytes()

    def write() -> list[bytearray]:
        streams = [bytearray() for _ in range(work.num_streams)]
        for id, (start, end) in zip(ids, itertools.pairwise(offsets), strict=True):
            streams[id] += data[start:end]
        return streams

    return write, b"".join


def coo_to_csr(work: Workload) -> Plan:
    from scipy.sparse import coo_array

    rows, columns = work.ids.astype(np.int32), np.arange(len(work.ids), dtype=np.int32)
    return lambda: coo_array((work.values, (rows, columns))).tocsr(), lambda matrix: matrix.data


def group_by(work: Workload) -> Plan:
    import pyarrow as pa

    values = pa.array(work.values)
    if len(work.data):
        buffers = [None, pa.py_buffer(work.offsets), pa.py_buffer(work.data)]
        values = pa.Array.from_buffers(pa.large_binary(), len(work.ids), buffers)
    table = pa.table({"id": work.ids, "value": values})

    def read(groups: Any) -> Any:
        flat = groups.sort_by("id")["value_list"].combine_chunks().flatten()
        return memoryview(flat.buffers()[-1])[: len(work.data) or 4 * len(flat)]

    return lambda: table.group_by("id", use_threads=False).aggregate([("value", "list")]), read


def argsort(work: Workload) -> Plan:
    if len(work.data):
        offsets = work.offsets
        return (
            lambda: np.argsort(work.ids, kind="stable"),
            lambda order: workloads.in_order(offsets, work.data, order),
        )
    return lambda: np.argsort(work.ids, kind="stable"), work.values.take


CONTENDERS = {
    US: batched,
    COMPACT: compacted,
    MILLIONS: lambda work: (lambda: fill(ByteStreams(), work, size=1 << 20), batched(work)[1]),
    ONE_AT_A_TIME: one_at_a_time,
    VECTOR: vector,
    PLAIN_VECTOR: partial(vector, prefetches=False),
    "Python lists": lists,
    "Python arrays": arrays,
    "Python bytearrays": bytearrays,
    "SciPy COO to CSR": coo_to_csr,
    "pyarrow group_by": group_by,
    "NumPy argsort": argsort,
}


def run(settings: Settings, name: str, contender: str, scale: float = 1) -> Iterator[Figure]:
    work = workloads.load(name, settings, scale)
    case = name if scale == 1 else f"{name} x{scale:g}"
    write, read = CONTENDERS[contender](work)
    resident, peak = resident_growth(write)
    yield Figure(case, "resident", contender, "MB", [resident])
    yield Figure(case, "peak of writing", contender, "MB", [peak])
    samples, written = time_runs(write, settings, len(work.ids))
    yield Figure(case, "write", contender, "ns", samples)
    samples, output = time_runs(lambda: read(written), settings, len(work.ids))
    check(contender, zlib.crc32(output), work.checksum)
    if contender not in (ONE_AT_A_TIME, MILLIONS):  # whose reading is the batch export again
        yield Figure(case, "read", contender, "ns", samples)
    if contender == US:
        yield Figure(case, "held", US, "MB", [written.bytes_used / 1e6])
        yield Figure(case, "held a value", US, "B", [written.bytes_used / len(work.ids)])


def read_singly(settings: Settings, name: str, contender: str) -> Iterator[Figure]:
    """Each stream is read to its end before the next is named: random ones, and all in order."""
    work = workloads.load(name, settings)
    random = np.random.default_rng(0).integers(0, work.num_streams, settings.scaled(200_000), "u4")
    written = CONTENDERS[contender](work)[0]()
    read = partial(build.native("cimported").sum_each, written) if US in contender else None
    for operation, ids in (
        ("read singly", random),
        ("scan", np.arange(work.num_streams, dtype="u4")),
    ):
        count = int(np.bincount(work.ids)[ids].sum())
        samples, total = time_runs(partial(read or written.sum_each, ids), settings, count)
        check(contender, total, int(np.bincount(work.ids, work.values)[ids].sum()))
        yield Figure(name, operation, contender, "ns", samples)


def in_turn(settings: Settings, name: str, contender: str) -> Iterator[Figure]:
    """Single writes, and after each so many a read of the first value of the last one's stream."""
    work = workloads.load(name, settings)
    ids, values = work.ids[: len(work.ids) // 4], work.values[: len(work.ids) // 4]
    firsts = np.zeros(work.num_streams, np.int64)
    distinct, places = np.unique(ids, return_index=True)
    firsts[distinct] = values[places]

    def run(every: int) -> tuple[Any, int]:
        if contender == US:
            streams = ByteStreams()
            return streams, build.native("cimported").write_and_read(streams, ids, values, every)
        streams = build.native("vector_string").VectorOfStrings(work.num_streams, False)
        return streams, streams.write_and_read(ids, values, every)

    for every in 1, 100:
        samples, (_, total) = time_runs(partial(run, every), settings, len(ids))
        check(contender, total, firsts[ids[every - 1 :: every]].sum())
        yield Figure(name, f"a read in {every}", contender, "ns", samples)


def run_lucene(settings: Settings, name: str) -> Iterator[Figure]:
    result = build.lucene("streams", workloads.folder_of(name, settings), settings.repeats)
    check("Lucene", result["checksum"], workloads.load(name, settings).checksum)
    yield Figure(name, "write", "Lucene", "ns", result["write"])
    yield Figure(name, "read", "Lucene", "ns", result["read"])
    for operation in "held", "peak of writing", "resident":  # its own count, which is the least
        yield Figure(name, operation, "Lucene", "MB", [result["held"] / 1e6])
