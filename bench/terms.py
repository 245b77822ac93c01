"""GCIDE's words to ids, and its paragraphs to an index and a matrix."""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import build, workloads
from bench.measure import US, Figure, Settings, check, resident_growth, time_runs
from cybytepool import InvertedIndex, TermTable

ARROW, LIST = "words in Arrow", "words in a list"


def with_dict(words: list[str]) -> list[int]:
    known: dict[str, int] = {}
    return [known.setdefault(word, len(known)) for word in words]


def checksum(ids: Any) -> int:
    return zlib.crc32(np.asarray(ids).astype("<i4"))


def encoder(case: str, contender: str, words: list[str]) -> Callable[[], Any]:
    column: Any = words
    if case == ARROW:
        import pyarrow as pa

        column = pa.array(words)
    if contender == "pyarrow":
        return lambda: column.dictionary_encode().indices
    if contender == "pandas":
        import pandas as pd

        objects = np.array(words, object)
        return lambda: pd.factorize(objects)[0]
    return lambda: TermTable().add_many(column) if contender == US else with_dict(words)


def encode(settings: Settings, case: str, contender: str) -> Iterator[Figure]:
    words = workloads.words(settings)
    samples, ids = time_runs(encoder(case, contender, words), settings, len(words))
    check(contender, checksum(ids), checksum(with_dict(words)))
    yield Figure(case, "add", contender, "ns", samples)


def encode_with_lucene(settings: Settings) -> Iterator[Figure]:
    words = workloads.words(settings)
    encoded = [word.encode() for word in words]
    folder = settings.folder / "words"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "data").write_bytes(b"".join(encoded))
    np.cumsum([0, *map(len, encoded)]).astype("<i4").tofile(folder / "offsets")
    result = build.lucene("terms", folder, settings.repeats)
    check("Lucene", result["checksum"], checksum(with_dict(words)))
    yield Figure(ARROW, "add", "Lucene", "ns", result["add"])


def index_of(paragraphs: list[str], positions: bool) -> InvertedIndex:
    index = InvertedIndex(positions=positions)
    index.add_many(paragraphs)
    index.postings(index.terms[len(index.terms) - 1])  # which finishes any buffered writes
    return index


def vectorizer(contender: str, paragraphs: list[str]) -> Callable[[], Any]:
    import scipy.sparse  # noqa: F401  (so that importing it is not measured)

    if contender == US:
        return lambda: index_of(paragraphs, positions=False).to_csc()
    from sklearn.feature_extraction.text import CountVectorizer

    return lambda: CountVectorizer(token_pattern=r"\w+").fit_transform(paragraphs)


def matrix(settings: Settings, contender: str) -> Iterator[Figure]:
    paragraphs = workloads.paragraphs(settings)
    run = vectorizer(contender, paragraphs)
    _, peak = resident_growth(run)
    samples, counts = time_runs(run, settings, 1_000_000)
    totals = np.bincount(with_dict(workloads.words(settings)))
    check(contender, counts.shape, (len(paragraphs), len(totals)))
    check(contender, sorted(np.ravel(counts.sum(axis=0))), sorted(totals))
    yield Figure("paragraphs to a matrix", "time", contender, "ms", samples)
    yield Figure("paragraphs to a matrix", "peak", contender, "MB", [peak])


def count(settings: Settings, contender: str) -> Iterator[Figure]:
    """Half of the paragraphs, under the vocabulary of the other half."""
    from sklearn.feature_extraction.text import CountVectorizer

    paragraphs = workloads.paragraphs(settings)
    known, others = paragraphs[::2], paragraphs[1::2]
    if contender == US:
        transform = index_of(known, positions=False).count
    else:
        transform = CountVectorizer(token_pattern=r"\w+").fit(known).transform
    vocabulary = set(re.findall(r"\w+", " ".join(known).lower()))
    expected = sum(word in vocabulary for word in re.findall(r"\w+", " ".join(others).lower()))
    samples, counts = time_runs(lambda: transform(others), settings, 1_000_000)
    check(contender, counts.sum(), expected)
    yield Figure("count half", "time", contender, "ms", samples)
    samples, _ = time_runs(lambda: [transform([text]) for text in others[:1000]], settings, 10**6)
    yield Figure("count 1,000 singly", "time", contender, "ms", samples)


def index(settings: Settings, contender: str) -> Iterator[Figure]:
    paragraphs = workloads.paragraphs(settings)
    if contender == US:
        samples, built = time_runs(lambda: index_of(paragraphs, True), settings, 1_000_000)
        check(US, len(built.positions("the")), workloads.words(settings).count("the"))
        held, num_docs = built.bytes_used, built.num_docs
    else:
        file = settings.folder / "paragraphs"
        file.write_text("\0".join(paragraphs), "utf-8")
        result = build.lucene("index", file, settings.repeats)
        samples, held, num_docs = result["add"], result["held"], result["unflushed"]
    check(contender, num_docs, len(paragraphs))
    yield Figure("paragraphs with positions", "time", contender, "ms", samples)
    yield Figure("paragraphs with positions", "held", contender, "MB", [held / 1e6])
