"""Real keys: integers to ids, and a MultiMap beside query engines and a dict of lists."""

import functools
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench import workloads
from bench.engines import ENGINES, Way
from bench.measure import US, Figure, Settings, check, resident_growth, time_runs
from bench.streams import fill as fill_streams
from bench.workloads import BATCH, Array
from cybytepool import ByteStreams, IntTable, MultiMap

WORKLOADS = (*workloads.VINT_WORKLOADS, "unique")
DICT, DICT_TO_ARRAY = "defaultdict(list)", "np.array(d[key])"
PLAIN, STRINGS = "group", "group by strings"


def keyed(name: str, settings: Settings) -> tuple[Array, Array]:
    """A workload in which each id is replaced by a random key of its own."""
    work = workloads.load(name, settings)
    keys = np.random.default_rng(2).integers(-(2**63), 2**63, work.num_streams)
    return keys[work.ids], work.values


def batches(count: int) -> Iterator[slice]:
    return (slice(start, start + BATCH) for start in range(0, count, BATCH))


def factorize(settings: Settings, name: str, contender: str) -> Iterator[Figure]:
    import pandas as pd
    import pyarrow as pa

    keys, _ = keyed(name, settings)

    def ours() -> list[Array]:
        table = IntTable()
        return [table.add_many(keys[part]) for part in batches(len(keys))]

    run = {
        US: ours,
        "pandas": lambda: [pd.factorize(keys)[0]],
        "pyarrow": lambda: [pa.array(keys).dictionary_encode().indices.to_numpy()],
    }[contender]
    samples, ids = time_runs(run, settings, len(keys))
    expected = pd.factorize(keys)[0].astype("i4")
    check(contender, zlib.crc32(np.concatenate(ids).astype("i4")), zlib.crc32(expected))
    yield Figure(name, "factorize", contender, "ns", samples)


def filled(keys: Any, values: Array) -> MultiMap:
    multimap = MultiMap("int64" if isinstance(keys, np.ndarray) else str, "uint32")
    for part in batches(len(keys)):
        multimap.add_many(keys[part], values[part])
    multimap.get_many([])  # which finishes the writes that were buffered
    return multimap


def ways_to_group(contender: str, keys: Array, values: Array, as_strings: bool) -> list[Way]:
    import pyarrow as pa

    def from_export(result: Any) -> Any:
        found, offsets, numbers = result
        return pa.table({"key": found, "n": pa.LargeListArray.from_arrays(offsets, numbers)})

    column = pa.array(keys).cast(pa.string() if as_strings else pa.int64())
    if contender != US:
        return ENGINES[contender][1](pa.table({"n": values, "key": column}))
    if as_strings:
        return [Way(lambda: pa.table(filled(column, values)).rename_columns(["key", "n"]))]
    return [Way(lambda: filled(keys, values).export(), from_export)]


def digest(keys: Array, values: Array) -> int:
    """Whatever the order of rows: DuckDB keeps none, even within a key."""
    return int((keys * (values.astype(np.int64) + 1)).sum())


def group(settings: Settings, name: str, contender: str, operation: str) -> Iterator[Figure]:
    keys, values = keyed(name, settings)
    num_keys = np.count_nonzero(np.bincount(workloads.load(name, settings).ids))
    runs = []
    for way in ways_to_group(contender, keys, values, operation == STRINGS):
        samples, result = time_runs(way.run, settings, len(keys))
        result = way.to_arrow(result)
        found, lists = np.asarray(result["key"].cast("int64")), result["n"].combine_chunks()
        each = np.repeat(found, np.asarray(lists.value_lengths()))
        check(contender, digest(each, np.asarray(lists.flatten())), digest(keys, values))
        check(contender, len(found), num_keys)
        runs.append(samples)
    yield Figure(name, operation, contender, "ns", min(runs, key=min))


def as_lists(keys: Array, values: Array) -> dict[int, list[int]]:
    found = defaultdict(list)
    for part in batches(len(keys)):
        for key, value in zip(keys[part].tolist(), values[part].tolist(), strict=True):
            found[key].append(value)
    return found


def against_a_dict(settings: Settings, name: str, contender: str) -> Iterator[Figure]:
    keys, values = keyed(name, settings)
    fill = functools.partial(as_lists if contender == DICT else filled, keys, values)
    yield Figure(name, "map memory", contender, "MB", [resident_growth(fill)[0]])
    samples, built = time_runs(fill, settings, len(keys))
    yield Figure(name, "fill", contender, "ns", samples)
    yield from read_keys(settings, name, contender, built, keys)


def read_keys(
    settings: Settings, name: str, contender: str, built: Any, keys: Array
) -> Iterator[Figure]:
    sought = np.random.default_rng(4).choice(np.unique(keys), settings.scaled(200_000)).tolist()
    reads = {contender: lambda: sum(len(built[key]) for key in sought)}
    if contender == DICT:
        reads[DICT_TO_ARRAY] = lambda: sum(len(np.array(built[key])) for key in sought)
    distinct, counts = np.unique(keys, return_counts=True)
    for reader, read in reads.items():
        samples, total = time_runs(read, settings, len(sought))
        check(reader, total, counts[np.searchsorted(distinct, sought)].sum())
        yield Figure(name, "one key", reader, "ns", samples)


def take(settings: Settings, contender: str) -> Iterator[Figure]:
    import pyarrow as pa

    work = workloads.load("uniform", settings)
    streams = fill_streams(ByteStreams(), work)
    ids = np.random.default_rng(0).integers(0, work.num_streams, settings.scaled(200_000))
    finished = pa.LargeListArray.from_arrays(*streams.export_vints("uint32"))
    run = {
        US: lambda: streams.export_vints("uint32", ids)[1],
        "pyarrow": lambda: finished.take(ids).values,
    }[contender]
    samples, values = time_runs(run, settings, len(ids))
    check(contender, np.asarray(values).sum(), np.bincount(work.ids, work.values)[ids].sum())
    yield Figure("take a random stream", "take", contender, "ns", samples)
