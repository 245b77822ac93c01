"""The same data in every container, for each role: ids, terms, texts and lists of tokens."""

import datetime
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import workloads
from bench.measure import US, Figure, Settings, check, time_runs
from bench.streams import drained
from cybytepool import ByteStreams, InvertedIndex, MultiMap, TermTable, split_words

ROLES = ("ids", "terms", "texts", "token lists")
SHARE = 4  # a quarter of GCIDE is enough


def forms(role: str, items: list[Any]) -> dict[str, Callable[[], Any]]:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    array = pa.array(items)
    step = len(items) // 100 + 1
    found: dict[str, Callable[[], Any]] = {
        "Python list": lambda: items,
        "Arrow": lambda: array,
        "Arrow, 100 chunks": lambda: pa.chunked_array(
            [array[at : at + step] for at in range(0, len(items), step)]
        ),
        "Polars": lambda: pl.Series(array),
        "pandas": lambda: pd.Series(pd.arrays.ArrowExtensionArray(array)),
    }
    if role == "token lists":
        found["Polars categorical"] = lambda: pl.Series(array).cast(pl.List(pl.Categorical))
        return found
    found["Arrow dictionary"] = array.dictionary_encode
    found["pandas categorical"] = lambda: pd.Series(items, dtype="category")
    found["NumPy"] = lambda: np.array(items, None if role == "ids" else "T")
    if role == "terms":
        found["NumPy S"] = lambda: np.array([item.encode() for item in items])
        found["NumPy U"] = lambda: np.array(items)
    return found


def run(settings: Settings, role: str) -> Iterator[Figure]:
    texts = workloads.paragraphs(settings)
    texts = texts[: len(texts) // SHARE]
    lists = [split_words(text) for text in texts]
    words = [word for tokens in lists for word in tokens]
    items = {"terms": words, "texts": texts, "token lists": lists}.get(role)

    def use(column: Any) -> Callable[[], Any]:
        if role == "terms":
            ids = TermTable().add_many(column)
            return lambda: ids
        if role == "ids":
            streams = ByteStreams()
            streams.write_vints(column, column)
            drained(streams)
            return lambda: streams.export()[1]
        index = InvertedIndex()
        index.add_many(column)
        index.postings(index.terms[len(index.terms) - 1])  # which finishes any buffered writes
        return index.doc_frequencies

    items = items or TermTable().add_many(words).tolist()
    expected = zlib.crc32(use(items)())
    for name, make in forms(role, items).items():
        column = make()
        samples, result = time_runs(use, settings, len(words), lambda column=column: (column,))
        check(name, zlib.crc32(result()), expected)
        yield Figure(role, "column", name, "ns", samples)


def awkward_batches(size: int) -> dict[str, tuple[Any, Any, Any]]:
    """A value's type, keys and values, where the cost could follow `size` and not the cells."""
    import pyarrow as pa

    numbers = np.arange(size)
    words = pa.array(numbers + 10**15).cast(pa.string())
    coded, hundred = words.dictionary_encode(), slice(size - 100, size)
    chunks = pa.chunked_array([coded[at : at + 1000] for at in range(0, size, 1000)])
    runs = pa.RunEndEncodedArray.from_arrays(numbers + 1, words)
    views = pa.array(words.to_pylist(), pa.string_view())
    names = [f"field {number}" for number in range(size // 200)]
    return {
        "chunks that share a dictionary": (int, chunks, numbers),
        "100 rows of a dictionary": (int, coded[hundred], numbers[hundred]),
        "100 rows of runs": (int, runs[hundred], numbers[hundred]),
        "100 rows of views": (int, views[hundred], numbers[hundred]),
        "many fields": (dict.fromkeys(names, int), words[:10], dict.fromkeys(names, numbers[:10])),
        "large ints as float64": (float, words, (numbers + 10**15).tolist()),
        "NaN as float32": ("float32", words, [np.nan] * size),
        "datetimes in ns": ("M8[ns]", words, [datetime.datetime(2030, 1, 2)] * size),
    }


def awkward(settings: Settings, size: int) -> Iterator[Figure]:
    for case, (kind, keys, values) in awkward_batches(settings.scaled(size)).items():
        cells = len(keys) * (len(kind) if isinstance(kind, dict) else 1)
        samples, filled = time_runs(
            lambda fresh, keys=keys, values=values: fresh.add_many(keys, values) or fresh,
            settings, cells, lambda kind=kind: (MultiMap(str, kind),),
        )  # fmt: skip
        check(US, list(filled), keys.to_pylist())
        yield Figure(case, "awkward", f"size {size:,}", "ns", samples)
