"""The same data in every container, for each role: ids, terms, texts and lists of tokens."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import workloads
from bench.measure import Figure, Settings, check, time_runs
from cybytepool import ByteStreams, InvertedIndex, TermTable, split_words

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
            return lambda: streams.export()[1]
        index = InvertedIndex()
        index.add_many(column)
        return index.doc_frequencies

    items = items or TermTable().add_many(words).tolist()
    expected = zlib.crc32(use(items)())
    for name, make in forms(role, items).items():
        column = make()
        samples, result = time_runs(use, settings, len(words), lambda column=column: (column,))
        check(name, zlib.crc32(result()), expected)
        yield Figure(role, "column", name, "ns", samples)
