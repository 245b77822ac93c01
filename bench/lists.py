"""What else a dict of lists is used for: forgetting, sets, last values and small calls."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import build
from bench.maps import DICT, DICT_TO_ARRAY, as_lists, digest, filled, keyed
from bench.measure import US, Figure, Settings, check, resident_growth, time_runs
from bench.tables import FOUR, events
from bench.workloads import Array
from cybytepool import MultiMap

FEW, MANY = "1,000 keys", "1 M keys"
SINGLY, FRESH, CIMPORT = f"{US}, del", "freshly filled", f"{US}, cimport"
ONE_FIELD, TWO_FIELDS = "one field", "two fields"
SHAPES = {ONE_FIELD: ["n"], TWO_FIELDS: ["at", "cost"], FOUR: ["n", "at", "cost", "page"]}
WHOLE = "m[key]"
AT_FIRST, LATER = "last of one key", "last of one key again"
ROUNDS = 100


def num_keys(size: str, settings: Settings) -> int:
    return 1000 if size == FEW else settings.scaled(1_000_000)


def ten_each(keys: Array) -> tuple[Array, Array]:
    """Rows in no order."""
    random = np.random.default_rng(0)
    values = 2 ** random.uniform(0, 21, 10 * len(keys))
    return random.permutation(np.tile(keys, 10)), values.astype("u4")


def random_keys(count: int) -> Array:
    return np.random.default_rng(2).integers(-(2**63), 2**63, count)


# Forgetting


def churn(built: Any, keys: Array, new_keys: Array, remove: Any) -> int:
    """In each round 1% of the keys give way to new ones. Return the nanoseconds spent removing."""
    random, spent = np.random.default_rng(1), 0
    for new in new_keys.reshape(ROUNDS, -1):
        places = random.choice(len(keys), len(new), replace=False)
        old, keys[places] = keys[places], new
        old = old if remove is MultiMap.remove_many else old.tolist()
        start = time.perf_counter_ns()
        remove(built, old)
        spent += time.perf_counter_ns() - start
        if isinstance(built, MultiMap):
            built.add_many(*ten_each(new))
            built.get_many([])  # which finishes the writes that were buffered
        else:
            built.update(as_lists(*ten_each(new)))
    return spent


def delete_each(built: Any, keys: list[int]) -> None:
    for key in keys:
        del built[key]


def removal(settings: Settings, contender: str) -> Iterator[Figure]:
    count, samples = num_keys(MANY, settings), []
    for _ in range(2):
        keys, new_keys = np.split(random_keys(2 * count), 2)
        built = (as_lists if contender == DICT else filled)(*ten_each(keys))
        spent = churn(
            built, keys, new_keys, MultiMap.remove_many if contender == US else delete_each
        )
        if contender != DICT:  # so that no reclaiming is left unpaid
            start = time.perf_counter_ns()
            built.compact()
            spent += time.perf_counter_ns() - start
        check(contender, sorted(built), sorted(keys.tolist()))
        samples.append(spent / count)
    yield Figure(MANY, "remove", contender, "ns", samples)


def churn_memory(settings: Settings, contender: str) -> Iterator[Figure]:
    keys, new_keys = np.split(random_keys(3 * (count := num_keys(MANY, settings))), [count])
    rows = ten_each(keys)

    def run() -> MultiMap:
        built = filled(*rows)
        if contender == US:
            churn(built, keys, new_keys[:count], MultiMap.remove_many)
            churn(built, keys, new_keys[count:], MultiMap.remove_many)
        return built

    held, peak = resident_growth(run)
    yield Figure(MANY, "churn", contender, "MB", [peak if contender == US else held])


# Sets, and last values


def polars_queries(keys: Array, values: Array, operation: str) -> list[Any]:
    import polars as pl

    groups, n = pl.LazyFrame({"key": keys, "n": values}).group_by("key"), pl.col("n")
    if operation == "last five":
        return [groups.agg(n.tail(5)), groups.agg(n).with_columns(n.list.tail(5))]
    return [groups.agg(n.unique().sort()), groups.agg(n).with_columns(n.list.unique().list.sort())]


def expected_digest(keys: Array, values: Array, operation: str) -> int:
    import polars as pl

    rows = pl.DataFrame({"key": keys, "n": values})
    rows = rows.group_by("key").tail(5) if operation == "last five" else rows.unique()
    return digest(rows["key"].to_numpy(), rows["n"].to_numpy())


def cut_down(settings: Settings, name: str, contender: str, operation: str) -> Iterator[Figure]:
    import pyarrow as pa

    keys, values = keyed(name, settings)

    def ours() -> Any:
        multimap = filled(keys, values)
        if operation == "last five":
            return multimap.to_arrow(last=5).read_all().rename_columns(["key", "n"])
        multimap.sort(unique=True)
        found, offsets, numbers = multimap.export()
        return pa.table({"key": found, "n": pa.LargeListArray.from_arrays(offsets, numbers)})

    ways, runs = [ours], []
    if contender != US:
        queries = polars_queries(keys, values, operation)
        ways = [
            partial(it.collect, engine=by) for it in queries for by in ("in-memory", "streaming")
        ]
    expected = expected_digest(keys, values, operation)
    for way in ways:
        samples, result = time_runs(way, settings, len(keys))
        result = pa.table(result)
        lists = result["n"].combine_chunks()
        each = np.repeat(np.asarray(result["key"]), np.asarray(lists.value_lengths()))
        numbers = np.asarray(lists.flatten())
        check(contender, digest(each, numbers), expected)
        if operation == "sets":
            check(contender, ((numbers[1:] > numbers[:-1]) | (each[1:] != each[:-1])).all(), True)
        runs.append(samples)
    yield Figure(name, operation, contender, "ns", min(runs, key=min))


def last_of_one_key(settings: Settings, shape: str, operation: str) -> Iterator[Figure]:
    """Twenty keys have 100,000 rows each. Every run reads each of them once, in a new map.

    LATER, each has been read before, and then given five more rows.
    """
    import pyarrow as pa

    count = settings.scaled(2_000_000)
    keys, numbers = np.arange(count) % 20, ten_each(np.arange(count // 10))[1]
    table = events(keys, numbers, FOUR).select(SHAPES[shape])
    schema = pa.schema([field.with_nullable(False) for field in table.schema])

    def new_map() -> tuple[MultiMap]:
        multimap = MultiMap(int, schema)
        multimap.add_many(keys[:-100], table[:-100])
        if operation == LATER:
            last_five(multimap)
        multimap.add_many(keys[-100:], table[-100:])
        return (multimap,)

    def last_five(multimap: MultiMap) -> Any:
        return [multimap.get(key, last=5) for key in range(20)][-1]

    def whole(multimap: MultiMap) -> Any:
        for key in range(20):
            values = multimap[key]
        return values

    for contender, read in (WHOLE, whole), (US, last_five):
        samples, values = time_runs(read, settings, 20_000, new_map)
        for name in values:
            check(contender, values[name][-5:].tolist(), table[name][-81::20].to_pylist())
        yield Figure(shape, operation, contender, "µs", samples)


# Small calls


def loop_over_values(settings: Settings, size: str, contender: str) -> Iterator[Figure]:
    count = num_keys(size, settings)
    keys, numbers = ten_each(random_keys(count))
    built = (as_lists if contender == DICT else filled)(keys, numbers)
    repeats = settings.scaled(1_000_000) // count

    def run() -> None:
        for _ in range(repeats):
            for _values in built.values():
                pass

    check(contender, sum(int(sum(values)) for values in built.values()), int(numbers.sum()))
    yield Figure(size, "values", contender, "ns", time_runs(run, settings, repeats * count)[0])


def read_ten(settings: Settings, size: str, contender: str) -> Iterator[Figure]:
    keys, numbers = ten_each(random_keys(num_keys(size, settings)))
    built = (as_lists if contender == DICT else filled)(keys, numbers)
    sought = np.random.default_rng(4).choice(keys, settings.scaled(200_000)).tolist()

    def ours() -> Array:
        for key in sought:
            values = built[key]
        return values

    def theirs() -> Array:
        array = np.array
        for key in sought:
            values = array(built[key])
        return values

    samples, values = time_runs(theirs if contender == DICT else ours, settings, len(sought))
    check(contender, values.tolist(), numbers[keys == sought[-1]].tolist())
    yield Figure(size, "ten values", DICT_TO_ARRAY if contender == DICT else US, "ns", samples)


def small_adds(settings: Settings, size: str, contender: str) -> Iterator[Figure]:
    """Each contender makes a tuple for each row, and is given the same lists of ten."""
    count, random = settings.scaled(2_000_000), np.random.default_rng(0)
    key_array = random.choice(random_keys(num_keys(size, settings)), count)
    number_array = ten_each(np.arange(count // 10))[1]
    keys, numbers, costs = key_array.tolist(), number_array.tolist(), random.random(count).tolist()
    tens = [(keys[at : at + 10], numbers[at : at + 10]) for at in range(0, count, 10)]

    def add_rows() -> Any:
        built = MultiMap(int, {"n": "uint32", "cost": float})
        for key, number, cost in zip(keys, numbers, costs, strict=False):
            built.add(key, (number, cost))
        return built, len(built[keys[0]]["n"])

    def add_tens() -> Any:
        built = MultiMap(int, "uint32")
        for some_keys, some_numbers in tens:
            built.add_many(some_keys, some_numbers)
        return built, len(built[keys[0]])

    def append_rows() -> Any:
        built = defaultdict(list)
        for key, number, cost in zip(keys, numbers, costs, strict=False):
            built[key].append((number, cost))
        return built, len(built[keys[0]])

    def append_tens() -> Any:
        built = defaultdict(list)
        for some_keys, some_numbers in tens:
            for key, number in zip(some_keys, some_numbers):  # noqa: B905, as a keyword is slower
                built[key].append(number)
        return built, len(built[keys[0]])

    def add_natively() -> Any:
        built = MultiMap(int, "uint32")
        build.native("cimported").fill_map(built, key_array, number_array)
        return built, len(built[keys[0]])

    runs = {
        US: [("add a row", add_rows, count), ("add ten", add_tens, len(tens))],
        DICT: [("add a row", append_rows, count), ("add ten", append_tens, len(tens))],
        CIMPORT: [("add ten", add_natively, len(tens))],
    }
    for operation, run, calls in runs[contender]:
        samples, (_, size_of_first) = time_runs(run, settings, calls)
        check(contender, size_of_first, keys.count(keys[0]))
        yield Figure(size, operation, contender, "ns", samples)
