"""Every benchmark to run, and what each needs installed."""

import importlib.util
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from bench import (
    build,
    calls,
    columns,
    lists,
    maps,
    recipes,
    scripts,
    storage,
    streams,
    tables,
    terms,
    threads,
    workloads,
)
from bench.engines import ENGINES
from bench.measure import ALL_THREADS, US, Figure, Settings
from cybytepool import get_num_threads, set_num_threads

SUITES = (
    "streams",
    "peers",
    "growth",
    "maps",
    "tables",
    "lists",
    "storage",
    "terms",
    "columns",
    "scripts",
    "calls",
    "recipes",
    "threads",
)


@dataclass
class Job:
    suite: str
    function: Callable[..., Iterator[Figure]]
    arguments: tuple[Any, ...] = ()
    needs: tuple[str, ...] = ()
    all_threads: bool = False

    def run(self, settings: Settings) -> list[Figure]:
        """In a process of its own, since Polars reads its number of threads only once."""
        count = get_num_threads() if self.all_threads else 1
        os.environ["POLARS_MAX_THREADS"] = str(count)
        set_num_threads(count)
        suffix = ALL_THREADS * self.all_threads
        figures = self.function(settings, *self.arguments)
        return [replace(figure, contender=figure.contender + suffix) for figure in figures]

    def __str__(self) -> str:
        return (
            " ".join(map(str, [self.suite, self.function.__name__, *self.arguments]))
            + ALL_THREADS * self.all_threads
        )


def is_installed(need: str) -> bool:
    if need == "liblucene8-java":
        return build.lucene_jar() is not None
    if need == "dict-gcide":
        return workloads.GCIDE.exists()
    if need == "libgtk2.0-common":
        return all(scripts.catalogues(language) for language in scripts.LANGUAGES)
    return importlib.util.find_spec(need) is not None


def jobs() -> Iterator[Job]:
    gcide, lucene = ("dict-gcide",), ("liblucene8-java",)
    for name in (*workloads.VINT_WORKLOADS, "runs", "records"):
        data = gcide if name == "text" else ()
        yield Job("streams", streams.run, (name, US), data)
        yield Job("streams", streams.run_lucene, (name,), data + lucene)
        yield Job("streams", streams.run, (name, streams.VECTOR), data)
        yield Job("streams", streams.run, (name, streams.PLAIN_VECTOR), data)
        for contender in (US, streams.PLAIN_VECTOR) if name in workloads.VINT_WORKLOADS else ():
            yield Job("streams", streams.read_singly, (name, contender), data)
            yield Job("streams", streams.in_turn, (name, contender), data)
        if name == "records":
            peers = {"Python bytearrays": ()}
        else:
            yield Job("streams", streams.run, (name, streams.ONE_AT_A_TIME), data)
            peers = {"Python lists": (), "Python arrays": (), "SciPy COO to CSR": ("scipy",)}
        peers |= {"pyarrow group_by": ("pyarrow",), "NumPy argsort": ()}
        for peer, needs in peers.items():
            yield Job("peers", streams.run, (name, peer), data + needs)
        for scale in (0.1, 10) if name in workloads.VINT_WORKLOADS else ():
            yield Job("growth", streams.run, (name, US, scale), data)

        yield Job("streams", streams.run, (name, US), data, all_threads=True)
        yield Job("storage", streams.run, (name, streams.COMPACT), data)
        yield Job("storage", storage.compact, (name,), data)
        if name in workloads.VINT_WORKLOADS:
            yield Job("storage", streams.read_singly, (name, streams.COMPACT), data)
            yield Job("threads", storage.compact, (name,), data, all_threads=True)
            for all_threads in False, True:
                yield Job("threads", streams.run, (name, streams.MILLIONS), data, all_threads)

    for name in maps.WORKLOADS:
        data = (*(gcide if name == "text" else ()), "pandas", "pyarrow")
        for contender in US, "pandas", "pyarrow":
            yield Job("maps", maps.factorize, (name, contender), data)
        for contender in US, *ENGINES:
            needs = data if contender == US else (*data, ENGINES[contender][0])
            for all_threads in False, True:
                yield Job("maps", maps.group, (name, contender, maps.PLAIN), needs, all_threads)
            yield Job("maps", maps.group, (name, contender, maps.STRINGS), needs)
        for contender in US, maps.DICT:
            yield Job("maps", maps.against_a_dict, (name, contender), data)
        for shape, peers in tables.RACES.items():
            for contender in US, *peers:
                needs = data if contender == US else (*data, ENGINES[contender][0])
                yield Job("tables", tables.group, (name, contender, shape), (*needs, "polars"))
        for operation, contender in itertools.product(("sets", "last five"), (US, "Polars")):
            yield Job("lists", lists.cut_down, (name, contender, operation), (*data, "polars"))
    for contender in US, lists.SINGLY, maps.DICT:
        yield Job("lists", lists.removal, (contender,))
    for contender in US, lists.FRESH:
        yield Job("lists", lists.churn_memory, (contender,))
    for arguments in itertools.product(lists.SHAPES, (lists.AT_FIRST, lists.LATER)):
        yield Job("lists", lists.last_of_one_key, arguments, ("pyarrow",))
    for size, contender in itertools.product((lists.FEW, lists.MANY), (US, maps.DICT)):
        yield Job("lists", lists.loop_over_values, (size, contender))
        yield Job("lists", lists.read_ten, (size, contender))
        yield Job("lists", lists.small_adds, (size, contender))
    for size in lists.FEW, lists.MANY:
        yield Job("lists", lists.small_adds, (size, lists.CIMPORT))
    for arguments in (US,), *(("Polars", engine) for engine in tables.POLARS_ENGINES):
        yield Job("tables", tables.through_parquet, arguments, ("pyarrow", "polars"))
    for contender in US, "pyarrow":
        yield Job("maps", maps.take, (contender,), ("pyarrow",))
    for kind in storage.KINDS:
        yield Job("storage", storage.reopen, (kind,), (*gcide, "pyarrow"))

    for case, contender, needs in (
        (terms.ARROW, US, ("pyarrow",)),
        (terms.ARROW, "pyarrow", ("pyarrow",)),
        (terms.LIST, US, ()),
        (terms.LIST, "pandas", ("pandas",)),
        (terms.LIST, "dict", ()),
    ):
        yield Job("terms", terms.encode, (case, contender), gcide + needs)
    yield Job("terms", terms.encode_with_lucene, (), gcide + lucene)
    yield Job("terms", terms.encode, (terms.ARROW, US), (*gcide, "pyarrow"), all_threads=True)
    for all_threads in False, True:
        yield Job("terms", terms.matrix, (US,), (*gcide, "scipy"), all_threads)
    yield Job("terms", terms.matrix, ("CountVectorizer",), (*gcide, "sklearn"))
    for contender in US, "CountVectorizer":
        yield Job("terms", terms.count, (contender,), (*gcide, "sklearn"))
    for role in columns.ROLES:
        yield Job("columns", columns.run, (role,), (*gcide, "pandas", "polars", "pyarrow"))
    for size in 100_000, 1_000_000:
        yield Job("columns", columns.awkward, (size,), ("pyarrow",))
    yield Job("terms", terms.index, (US,), gcide)
    yield Job("terms", terms.index, ("Lucene",), gcide + lucene)

    gtk = ("libgtk2.0-common",)
    yield Job("scripts", scripts.matrix, (US,), (*gtk, "scipy"))
    yield Job("scripts", scripts.matrix, ("CountVectorizer",), (*gtk, "sklearn"))
    yield Job("scripts", scripts.beside_lucene, (), gtk + lucene)

    for arguments in itertools.product(calls.RACES, calls.SIZES):
        yield Job("calls", calls.run, arguments, ("pandas", "pyarrow", "sklearn"))
    for races in recipes.ALL:
        needs = *gcide, "distributed", "pyarrow", "sklearn"
        yield Job("recipes", recipes.run, (races.__name__,), needs)
    for contender in "one thread", "two threads":
        yield Job("threads", threads.separate_pools, (contender,), gcide)
        yield Job("threads", threads.one_object, (contender,))
    for all_threads in False, True:
        yield Job("threads", threads.beside_a_busy_thread, (), (), all_threads)
