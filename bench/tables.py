"""A MultiMap of real tables, filled in batches and read out as Arrow, beside query engines."""

import multiprocessing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import ENGINES, Way
from bench.maps import batches, keyed
from bench.measure import US, Figure, Settings, check, resident_growth, time_runs
from bench.workloads import Array
from cybytepool import MultiMap

FOUR, SIX, PAIRS = "four fields", "six fields", "keys of two integers"
PARQUET = "10 M rows of six fields"
POLARS_ENGINES = ("in-memory", "streaming")
# ClickHouse's groupArray drops nulls, and is slower than Polars with them wrapped in tuples.
RACES = {FOUR: ("Polars", "ClickHouse"), SIX: ("Polars",), PAIRS: ("Polars", "ClickHouse")}


def events(keys: Array, numbers: Array, shape: str) -> Any:
    """The key's columns are those whose names begin with "key"."""
    import pyarrow as pa

    random, count = np.random.default_rng(3), len(keys)
    if shape == PAIRS:
        return pa.table({"key band": (keys % 20).astype("i4"), "key": keys, "n": numbers})

    def strings(prefix: str, distinct: int) -> Any:
        names = pa.array([f"{prefix}{number}" for number in range(distinct)])
        return pa.DictionaryArray.from_arrays(random.integers(0, distinct, count, "i4"), names)

    def gaps() -> Array | None:
        return random.random(count) < 0.1 if shape == SIX else None

    times = np.datetime64("2030-01-01", "us") + np.sort(random.integers(0, 30 * 86_400e6, count))
    columns = {
        "key": keys,
        "n": numbers,
        "at": pa.array(times, pa.timestamp("us", "Europe/Paris" if shape == SIX else None)),
        "cost": pa.array(random.random(count), mask=gaps()),
        "page": strings("/page/", 1000).cast(pa.string()),
    }
    if shape == SIX:
        cents = pa.array(random.integers(0, 100_000, count), mask=gaps())
        columns["price"] = cents.cast(pa.decimal128(20)).view(pa.decimal128(12, 2))
        columns["country"] = strings("country ", 200)
    return pa.table(columns)


def filled(schema: Any, parts: Iterator[Any]) -> MultiMap:
    import pyarrow as pa

    key = [field for field in schema if field.name.startswith("key")]
    multimap = MultiMap(pa.schema(key) if len(key) > 1 else key[0], schema)
    for part in parts:
        multimap.add_many(part if len(key) > 1 else part["key"], part)
    return multimap


def digest(table: Any) -> list[int]:
    """Of rows, or of their lists: how many there are, and the sum of their hashes."""
    import polars as pl

    frame = pl.from_arrow(table)
    if lists := [name for name, kind in frame.schema.items() if kind == pl.List]:
        frame = frame.explode(lists)
    frame = frame.cast({pl.Categorical: pl.String}).select(sorted(frame.columns))
    return [len(frame), int(frame.hash_rows().to_numpy().sum())]


def group(settings: Settings, name: str, contender: str, shape: str) -> Iterator[Figure]:
    import pyarrow as pa

    keys, numbers = keyed(name, settings)
    table, runs = events(keys, numbers, shape), []
    expected = [len(table["key"].unique()), *digest(table)]

    def ours() -> Any:
        return pa.table(filled(table.schema, (table[part] for part in batches(len(keys)))))

    for way in [Way(ours)] if contender == US else ENGINES[contender][1](table):
        samples, result = time_runs(way.run, settings, len(keys))
        result = way.to_arrow(result)
        check(contender, [len(result), *digest(result)], expected)
        runs.append(samples)
    yield Figure(name, shape, contender, "ns", min(runs, key=min))


def write_events(path: Path, count: int) -> None:
    import pyarrow.parquet as pq

    random = np.random.default_rng(5)
    users = random.integers(-(2**63), 2**63, count // 10)
    numbers = (2 ** random.uniform(0, 21, count)).astype("u4")
    pq.write_table(events(random.choice(users, count), numbers, SIX), path)


def through_parquet(settings: Settings, contender: str, engine: str = "") -> Iterator[Figure]:
    import polars as pl
    import pyarrow.parquet as pq

    source, target = settings.folder / "events.parquet", settings.folder / "users.parquet"
    if not source.exists():  # elsewhere, or what that left free would be reused unseen
        arguments = source, settings.scaled(10_000_000)
        writer = multiprocessing.get_context("spawn").Process(None, write_events, None, arguments)
        writer.start()
        writer.join()

    def ours() -> None:
        file = pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)
        reader = MultiMap.from_table(file, "key").to_arrow()
        with pq.ParquetWriter(target, reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)

    def polars() -> None:
        pl.scan_parquet(source).group_by("key").agg(pl.all()).sink_parquet(target, engine=engine)

    peak = resident_growth(ours if contender == US else polars)[1]
    check(contender, digest(pq.read_table(target)), digest(pq.read_table(source)))
    yield Figure(PARQUET, "through Parquet", f"{contender} {engine}".strip(), "MB", [peak])
