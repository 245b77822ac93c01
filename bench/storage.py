"""Compacting, and opening what was stored."""

import pickle
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import maps, streams, terms, workloads
from bench.measure import US, Figure, Settings, check, time_runs
from cybytepool import ByteStreams, load

KINDS = ("1 GB of streams", "a MultiMap", "an index")
MAPPED = "cybytepool, mapped"


def compact(settings: Settings, name: str) -> Iterator[Figure]:
    work = workloads.load(name, settings)
    write, read = streams.batched(work)
    written = write()
    samples, (_, data) = time_runs(written.export, settings, len(work.ids))
    yield Figure(name, "compact", "export()", "ns", samples)
    samples, written = time_runs(
        lambda fresh: fresh.compact() or fresh, settings, len(work.ids), lambda: (write(),)
    )
    check(US, zlib.crc32(read(written)), work.checksum)
    yield Figure(name, "compact", US, "ns", samples)
    yield Figure(name, "overhead", US, "B", [(written.bytes_used - len(data)) / len(written)])


def sample(settings: Settings, kind: str) -> tuple[Any, Callable[[Any], bytes]]:
    """An object, and one read of it."""
    if kind == "an index":
        index = terms.index_of(workloads.paragraphs(settings), True)
        return index, lambda it: it.postings("abbey")[0].tobytes()
    if kind == "a MultiMap":
        keys, values = maps.keyed("uniform", settings)
        return maps.filled(keys, values), lambda it: it[keys[0]].tobytes()
    count, made = settings.scaled(2_000_000), ByteStreams()
    data = np.random.default_rng(0).bytes(100 * count)
    for _ in range(5):
        made.write_many(np.arange(count), np.arange(count + 1) * 100, data)
    return made, lambda it: it.read(count // 2)


def reopen(settings: Settings, kind: str) -> Iterator[Figure]:
    original, read = sample(settings, kind)
    path, pickled = settings.folder / "saved", settings.folder / "pickled"
    original.save(path)
    pickled.write_bytes(pickle.dumps(original, 5))

    def unpickled() -> Any:
        with pickled.open("rb") as file:
            return pickle.load(file)

    ways = {US: lambda: load(path), MAPPED: lambda: load(path, mmap=True), "pickle": unpickled}
    for contender, reopened in ways.items():
        samples, (_, got) = time_runs(lambda f=reopened: (it := f(), read(it)), settings, 10**6)
        check(contender, got, read(original))
        yield Figure(kind, "reopen", contender, "ms", samples)
    path.unlink()
    pickled.unlink()
