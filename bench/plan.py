"""Every benchmark to run, and what each needs installed."""

import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from bench import build, calls, columns, scripts, streams, terms, threads, workloads
from bench.measure import US, Figure, Settings

SUITES = ("streams", "peers", "growth", "terms", "columns", "scripts", "calls", "threads")


@dataclass
class Job:
    suite: str
    function: Callable[..., Iterator[Figure]]
    arguments: tuple[Any, ...] = ()
    needs: tuple[str, ...] = ()

    def run(self, settings: Settings) -> list[Figure]:
        return list(self.function(settings, *self.arguments))

    def __str__(self) -> str:
        return " ".join(map(str, [self.suite, self.function.__name__, *self.arguments]))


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

    for case, contender, needs in (
        (terms.ARROW, US, ("pyarrow",)),
        (terms.ARROW, "pyarrow", ("pyarrow",)),
        (terms.LIST, US, ()),
        (terms.LIST, "pandas", ("pandas",)),
        (terms.LIST, "dict", ()),
    ):
        yield Job("terms", terms.encode, (case, contender), gcide + needs)
    yield Job("terms", terms.encode_with_lucene, (), gcide + lucene)
    yield Job("terms", terms.matrix, (US,), (*gcide, "scipy"))
    yield Job("terms", terms.matrix, ("CountVectorizer",), (*gcide, "sklearn"))
    for contender in US, "CountVectorizer":
        yield Job("terms", terms.count, (contender,), (*gcide, "sklearn"))
    for role in columns.ROLES:
        yield Job("columns", columns.run, (role,), (*gcide, "pandas", "polars", "pyarrow"))
    yield Job("terms", terms.index, (US,), gcide)
    yield Job("terms", terms.index, ("Lucene",), gcide + lucene)

    gtk = ("libgtk2.0-common",)
    yield Job("scripts", scripts.matrix, (US,), (*gtk, "scipy"))
    yield Job("scripts", scripts.matrix, ("CountVectorizer",), (*gtk, "sklearn"))
    yield Job("scripts", scripts.beside_lucene, (), gtk + lucene)

    for function in calls.slices, calls.by_id, calls.raw, calls.terms, calls.large:
        yield Job("calls", function)
    for contender in "one thread", "two threads":
        yield Job("threads", threads.separate_pools, (contender,), gcide)
    yield Job("threads", threads.beside_a_busy_thread)
