"""The cost of one call, from Python and through cimport, beside the nearest built-in."""

import io
import mmap
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import build
from bench.measure import US, Figure, Settings, check, return_freed_memory, time_runs
from cybytepool import (
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    RecyclingAllocator,
    TermTable,
)

PYTHON, CIMPORT, BUILT_IN = "from Python", "from cimport", "built-in"
RECORD = b"sixteen bytes..."
MIB = 1 << 20


def each(call: Callable[[Any], Any], arguments: Any) -> None:
    for argument in arguments:
        call(argument)


def _written(method: str, arguments: list[Any]) -> tuple[ByteBlockPool, int]:
    writer = ByteSliceWriter(ByteBlockPool())
    each(getattr(writer, method), arguments)
    return writer.pool, writer.address


def _one_stream(settings: Settings, kind: str, numbers: Any) -> Iterator[Figure]:
    native = build.native("cimported")
    count = len(numbers)
    arguments = [RECORD] * count if kind == "16 bytes" else numbers.tolist()
    total = len(RECORD) * count if kind == "16 bytes" else sum(arguments)
    suffix = "" if kind == "16 bytes" else f"_{kind}"

    samples, (pool, end) = time_runs(lambda: _written(f"write{suffix}", arguments), settings, count)
    yield Figure(f"write {kind}", "call", PYTHON, "ns", samples)
    samples, native_end = time_runs(
        lambda: native.write_stream(ByteBlockPool(), kind, numbers), settings, count
    )
    check(CIMPORT, native_end, end)
    yield Figure(f"write {kind}", "call", CIMPORT, "ns", samples)

    def read(source: Any) -> int:
        if kind == "16 bytes":
            return sum(len(source.read(16)) for _ in range(count))
        call = getattr(source, f"read{suffix}")
        return sum(call() for _ in range(count))

    readers = {
        PYTHON: lambda: read(ByteSliceReader(pool, 0, end)),
        CIMPORT: lambda: native.read_stream(pool, kind, end),
    }
    if kind == "16 bytes":
        everything = RECORD * count
        readers[BUILT_IN] = lambda: read(io.BytesIO(everything))
        samples, _ = time_runs(lambda: each(io.BytesIO().write, arguments), settings, count)
        yield Figure(f"write {kind}", "call", BUILT_IN, "ns", samples)
    for contender, reader in readers.items():
        samples, got = time_runs(reader, settings, count)
        check(contender, got, total)
        yield Figure(f"read {kind}", "call", contender, "ns", samples)


def slices(settings: Settings) -> Iterator[Figure]:
    values = (2 ** np.random.default_rng(0).uniform(0, 21, settings.scaled(10**6))).astype("u4")
    yield from _one_stream(settings, "byte", values & 0xFF)
    yield from _one_stream(settings, "vint", values)
    yield from _one_stream(settings, "16 bytes", values)


def by_id(settings: Settings) -> Iterator[Figure]:
    """Over so few streams that the call is measured, and not the memory."""
    ids = np.random.default_rng(0).integers(0, 1000, settings.scaled(10**6)).tolist()

    def ours(streams: ByteStreams) -> bytes:
        for id in ids:
            streams.write(id, b"abc")
        return streams.read(ids[0])

    def theirs(bytearrays: list[bytearray]) -> bytearray:
        for id in ids:
            bytearrays[id].extend(b"abc")
        return bytearrays[ids[0]]

    for contender, run, setup in (
        (PYTHON, ours, lambda: (ByteStreams(),)),
        (BUILT_IN, theirs, lambda: ([bytearray() for _ in range(1000)],)),
    ):
        samples, stream = time_runs(run, settings, len(ids), setup)
        check(contender, stream, b"abc" * ids.count(ids[0]))
        yield Figure("write 3 bytes by id", "call", contender, "ns", samples)


def raw(settings: Settings) -> Iterator[Figure]:
    native = build.native("cimported")
    count = settings.scaled(10**6)
    records = [RECORD] * count
    pool = ByteBlockPool()

    def emptied() -> tuple[()]:
        pool.reset()
        return ()

    def read_all() -> bytes:
        for address in range(0, 16 * count, 16):
            record = pool.read_bytes(address, 16)
        return record

    for contender, append, read in (
        (PYTHON, lambda: each(pool.append, records), read_all),
        (
            CIMPORT,
            lambda: native.append_records(pool, count),
            lambda: native.read_records(pool, count),
        ),
    ):
        samples, _ = time_runs(append, settings, count, emptied)
        yield Figure("append 16 bytes", "call", contender, "ns", samples)
        samples, record = time_runs(read, settings, count)
        check(contender, record, RECORD)
        yield Figure("read_bytes 16 bytes", "call", contender, "ns", samples)


def terms(settings: Settings) -> Iterator[Figure]:
    """Ten thousand distinct terms, so nearly every add finds its term there."""
    native = build.native("cimported")
    numbers = np.random.default_rng(0).integers(0, 10_000, settings.scaled(10**6))
    words = [b"term%d" % number for number in numbers]
    offsets, data = np.cumsum([0, *map(len, words)]), b"".join(words)
    table, native_table = TermTable(), TermTable()
    known: dict[bytes, int] = {}
    expected = sum(known.setdefault(word, len(known)) for word in words)
    for case, contender, run in (
        ("add a term", PYTHON, lambda: sum(map(table.add, words))),
        ("add a term", CIMPORT, lambda: native.look_up(native_table, True, offsets, data)),
        ("add a term", BUILT_IN, lambda: sum(known.setdefault(w, len(known)) for w in words)),
        ("find a term", PYTHON, lambda: sum(map(table.find, words))),
        ("find a term", CIMPORT, lambda: native.look_up(native_table, False, offsets, data)),
        ("find a term", BUILT_IN, lambda: sum(map(known.get, words))),
    ):
        samples, total = time_runs(run, settings, len(words))
        check(contender, total, expected)
        yield Figure(case, "call", contender, "ns", samples)


def large(settings: Settings) -> Iterator[Figure]:
    """1 MiB at a time, into 64 MiB that is new to the process or has been used before."""
    copy = build.native("cimported").copy
    count = 2 if settings.quick else 64
    data = np.random.default_rng(0).bytes(MIB)
    starts = range(0, count * MIB, MIB)
    recycler = RecyclingAllocator(count * 32)
    used = bytearray(count * MIB)

    def append(pool: ByteBlockPool) -> ByteBlockPool:
        each(pool.append, [data] * count)
        return pool

    def memcpy(out: Any) -> Any:
        for start in starts:
            copy(out, start, data)
        return out

    def timed(case: str, contender: str, run: Any, setup: Any = tuple) -> Iterator[Figure]:
        samples, result = time_runs(run, settings, count * 1000, setup)
        last = result.read_bytes(starts[-1], MIB) if run is append else result[-MIB:]
        check(contender, bytes(last), data)
        yield Figure(case, "copy", contender, "µs", samples)

    def new_pool() -> tuple[ByteBlockPool]:
        return_freed_memory()
        return (ByteBlockPool(),)

    append(ByteBlockPool(recycler))
    yield from timed("append 1 MiB, new blocks", US, append, new_pool)
    yield from timed("append 1 MiB, new blocks", "memcpy", memcpy, lambda: (new_memory(len(used)),))
    yield from timed("append 1 MiB, recycled", US, append, lambda: (ByteBlockPool(recycler),))
    yield from timed("append 1 MiB, recycled", "memcpy", memcpy, lambda: (used,))

    def last_of(read: Callable[[int], bytes]) -> Callable[[], bytes]:
        return lambda: deque(map(read, starts), maxlen=1)[0]

    pool, flat = append(ByteBlockPool()), bytes(used)
    yield from timed("read_bytes 1 MiB", US, last_of(lambda at: pool.read_bytes(at, MIB)))
    yield from timed("read_bytes 1 MiB", "memcpy", last_of(lambda at: flat[at : at + MIB]))


def new_memory(size: int) -> mmap.mmap:
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE)
