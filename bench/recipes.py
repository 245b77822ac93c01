"""The functions in docs/recipes.md at a real size, beside the plain Python that they replace."""

import contextlib
import doctest
import io
import math
import pickle
import re
import runpy
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench import tables, workloads
from bench.measure import US, Figure, Settings, check, time_runs
from cybytepool import InvertedIndex, MultiMap

DOCS = Path(__file__).parent.parent / "docs"
PLAIN = "plain Python"

# Its name, our side, and the plain one. Each gives a result, or a function that makes one
# when the clock has stopped, and the two must be the same.
Race = tuple[str, Callable[[], Any], Callable[[], Any]]


def recipes() -> SimpleNamespace:
    """What the page's examples define."""
    names: dict[str, Any] = {}
    text = (DOCS / "recipes.md").read_text("utf-8").replace("```", "")
    with contextlib.redirect_stdout(io.StringIO()):
        for example in doctest.DocTestParser().get_examples(text):
            exec(example.source, names)
    return SimpleNamespace(**names)


def kmers(ours: Any, settings: Settings) -> Iterator[Race]:
    random = np.random.default_rng(0)
    genome = random.integers(4, size=settings.scaled(4_000_000))
    starts = random.integers(len(genome) - 150, size=settings.scaled(10_000))
    text = bytes(genome.astype("u1"))

    def plain_index() -> dict[bytes, list[int]]:
        index = defaultdict(list)
        for at in range(len(text) - 20):
            index[text[at : at + 21]].append(at)
        return index

    def plain_starts(read: bytes) -> list[int]:
        found = ((at, plain.get(read[at : at + 21], ())) for at in range(len(read) - 20))
        return sorted({position - at for at, positions in found for position in positions})

    yield "Index 4 M bases", lambda: len(ours.index_kmers(genome)), lambda: len(plain_index())
    index, plain = ours.index_kmers(genome), plain_index()
    yield (
        "Place 10,000 reads of 150 bases",
        lambda: [ours.starts_of(index, genome[at : at + 150]) for at in starts],
        lambda: [plain_starts(text[at : at + 150]) for at in starts],
    )


def graphs(ours: Any, settings: Settings) -> Iterator[Race]:
    side = math.isqrt(settings.scaled(1_000_000))
    nodes = np.arange(side * side).reshape(side, side)
    scattered = np.random.default_rng(0).integers(nodes.size // 4, size=(2, 2 * nodes.size))
    grid = np.hstack(
        [[nodes[:-1].ravel(), nodes[1:].ravel()], [nodes[:, :-1].ravel(), nodes[:, 1:].ravel()]]
    )

    def search(edges: dict[int, list[tuple[int, float]]], start: int) -> list[int]:
        seen, frontier = {start}, [start]
        for node in frontier:
            for target, _ in edges.get(node, ()):
                if target not in seen:
                    seen.add(target)
                    frontier.append(target)
        return sorted(seen)

    def race(name: str, sources: Any, targets: Any) -> Race:
        graph, edges = MultiMap("int32", {"to": "int32", "weight": "float64"}), defaultdict(list)
        graph.add_many(sources, {"to": targets, "weight": np.ones(len(targets))})
        for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
            edges[source].append((target, 1.0))
        start = int(sources[0])
        return name, lambda: ours.reachable(graph, start, nodes.size), lambda: search(edges, start)

    yield race("Search 2 M random edges", *scattered)
    yield race("Search a grid of 2 M edges", *grid)


def parquet(ours: Any, settings: Settings) -> Iterator[Race]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    keys = np.random.default_rng(0).integers(settings.scaled(100_000), size=settings.scaled(10**6))
    log = tables.events(keys, keys % 1000, tables.SIX).rename_columns({"key": "user"})
    pq.write_table(log, "log.parquet")

    def first_users(path: str) -> tuple[int, list[Any]]:
        users = pq.read_table(path)
        return len(users), users[:1000].to_pylist()

    def plain() -> Any:
        users: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for chunk in pq.ParquetFile("log.parquet").iter_batches():
            for row in chunk.to_pylist():
                users[row["user"]].append(row)
        columns = {
            field.name: pa.array(
                [[row[field.name] for row in rows] for rows in users.values()], pa.list_(field.type)
            )
            for field in log.drop_columns("user").schema
        }
        pq.write_table(pa.table({"user": list(users), **columns}), "plain.parquet")
        return lambda: first_users("plain.parquet")

    def run() -> Any:
        ours.write_users(ours.events_by_user("log.parquet"), "users.parquet")
        return lambda: first_users("users.parquet")

    yield "Group 1 M events from Parquet", run, plain


def near_duplicates(ours: Any, settings: Settings) -> Iterator[Race]:
    hashes = np.random.default_rng(0).integers(
        2**64, size=(settings.scaled(300_000), 8), dtype="u8"
    )
    hashes[1::100, :3] = hashes[::100, :3]

    def plain() -> set[tuple[int, int]]:
        buckets = defaultdict(list)
        for document, row in enumerate(hashes.tolist()):
            for key in enumerate(row):
                buckets[key].append(document)
        return {pair for bucket in buckets.values() for pair in combinations(bucket, 2)}

    yield "Near-duplicates among 300,000", lambda: ours.candidates(hashes), plain


def service(ours: Any, settings: Settings) -> Iterator[Race]:
    """An event a second. One in ten also reads, and the upkeep comes every 100,000."""
    count, period = settings.scaled(1_000_000), settings.scaled(100_000)
    draws = np.random.default_rng(0).integers(count // 10, size=count)
    times = np.arange(count).astype("M8[s]")
    events = [
        (f"user{n}", at, f"/page/{n % 97}") for n, at in zip(draws, times.tolist(), strict=True)
    ]
    idle = np.timedelta64(2 * period, "s")

    def run() -> tuple[int, list[str]]:
        recent = MultiMap(str, {"at": "datetime64[s]", "page": str})
        for number, (user, at, page) in enumerate(events, 1):
            recent.add(user, (at, page))
            if number % 10 == 0:
                last = recent.get(user, last=2)
            if number % period == 0:
                ours.upkeep(recent, times[number - 1], idle=idle)
        return len(recent), last["page"].tolist()

    def plain() -> tuple[int, list[str]]:
        recent = defaultdict(list)
        for number, (user, at, page) in enumerate(events, 1):
            recent[user].append((at, page))
            if number % 10 == 0:
                last = recent[user][-2:]
            if number % period == 0:
                oldest = at - idle.item()
                kept = {user: rows[-3:] for user, rows in recent.items() if rows[-1][0] >= oldest}
                recent = defaultdict(list, kept)
                Path("recent.pickle").write_bytes(pickle.dumps(recent))
        return len(recent), [page for _, page in last]

    yield "Serve 1 M events", run, plain


def spills(ours: Any, settings: Settings) -> Iterator[Race]:
    """Plain Python writes each part once, and never joins them."""
    count, budget = settings.scaled(10_000_000), settings.scaled(20_000_000)
    ids = np.random.default_rng(0).integers(settings.scaled(10_000), size=count)
    values = np.arange(count)
    batches = list(zip(np.split(ids, 100), np.split(values / 2, 100), strict=True))

    def parts(code: str, column: Any) -> Iterator[dict[int, Any]]:
        for start in range(0, count, budget // 8):
            part = defaultdict(lambda: array(code))
            some = slice(start, start + budget // 8)
            for id, value in zip(ids[some].tolist(), column[some].tolist(), strict=True):
                part[id].append(value)
            yield dict(part)

    def spill() -> int:
        total = 0
        with open("readings.pickle", "wb") as file:
            for part in parts("d", values / 2):
                pickle.dump(part, file)
                total += len(part[ids[0]])
        return total

    yield "Collect 80 MB within 20", lambda: len(ours.collect(batches, budget)[ids[0]]), spill
    yield (
        "Write 10 M values in parts",
        lambda: [
            value
            for offsets, part in ours.in_parts(ids, values, budget // 2)
            for value in part[: offsets[1]].tolist()
        ],
        lambda: [value for part in parts("q", values) for value in part.get(0, ())],
    )


def search(ours: Any, settings: Settings) -> Iterator[Race]:
    texts = workloads.paragraphs(settings)
    tokens = [re.findall(r"\w+", text.lower(), re.ASCII) for text in texts]
    index, postings = InvertedIndex(positions=False), defaultdict(list)
    index.add_many(tokens)
    for doc, words in enumerate(tokens):
        for word, count in Counter(words).items():
            postings[word].append((doc, count))
    lengths = list(map(len, tokens))
    mean = sum(lengths) / len(lengths)

    def best(query: str, k1: float = 1.2, b: float = 0.75) -> float:
        scores: dict[int, float] = defaultdict(float)
        for word in re.findall(r"\w+", query.lower()):
            found = postings[word]
            idf = math.log(1 + (len(lengths) - len(found) + 0.5) / (len(found) + 0.5))
            for doc, count in found:
                scores[doc] += (
                    idf * (k1 + 1) * count / (count + k1 * (1 - b + b * lengths[doc] / mean))
                )
        return round(max(scores.values()), 6)

    def race(name: str, words: list[str]) -> Race:
        draws = np.random.default_rng(0).integers(len(words), size=(100, 3))
        queries = [" ".join(words[i] for i in draw) for draw in draws]
        return (
            name,
            lambda: [round(ours.bm25(index, query)[1].max(), 6) for query in queries],
            lambda: list(map(best, queries)),
        )

    said = [word for words in tokens for word in words]
    yield race("BM25, 100 queries of 3 words", said)
    yield race(
        "The same, of words in under 1%", [w for w in said if len(postings[w]) < len(texts) / 100]
    )


def classifier(ours: Any, settings: Settings) -> Iterator[Race]:
    from sklearn.feature_extraction.text import CountVectorizer

    texts = [text for text in workloads.paragraphs(settings)[::2] if text.isascii()]
    labels = [len(text) % 2 for text in texts]

    def predicted(counter: Any) -> list[int]:
        model = ours.make_pipeline(counter, ours.MultinomialNB()).fit(texts, labels)
        return model.predict(texts[:10_000]).tolist()

    yield (
        "Classify 126,000 paragraphs",
        lambda: predicted(ours.WordCounts()),
        lambda: predicted(CountVectorizer(token_pattern=r"\w+")),
    )


def shards(_ours: Any, settings: Settings) -> Iterator[Race]:
    """The Dask example's own work, with each shard pickled as it would be between processes."""
    example = runpy.run_path(str(DOCS / "examples" / "dask_shards.py"))
    lines = workloads.gcide(settings).encode("ascii", "ignore").splitlines(True)[::3]
    paths = [f"shard{number}" for number in range(4)]
    for number, path in enumerate(paths):
        Path(path).write_bytes(b"".join(lines[number::4]))

    def plain_shard(path: str) -> dict[str, list[tuple[str, int]]]:
        uses = defaultdict(list)
        for number, line in enumerate(Path(path).read_text().split("\n"), 1):
            for word in re.findall(r"\w+", line.lower()):
                uses[word].append((path, number))
        return uses

    def plain() -> Any:
        whole = defaultdict(list)
        for path in paths:
            for word, uses in pickle.loads(pickle.dumps(plain_shard(path))).items():
                whole[word] += uses
        return lambda: (list(whole), whole["the"])

    def run() -> Any:
        whole = MultiMap(str, example["USE"])
        for path in paths:
            whole.merge(pickle.loads(pickle.dumps(example["map_shard"](path), 5)))
        return lambda: (list(whole), list(zip(*whole["the"].values(), strict=True)))

    yield "Merge four shards of 480,000 words", run, plain


ALL = kmers, graphs, parquet, near_duplicates, service, spills, search, classifier, shards


def run(settings: Settings, name: str) -> Iterator[Figure]:
    (races,) = (each for each in ALL if each.__name__ == name)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for case, *sides in races(recipes(), settings):
            results = []
            for contender, side in zip((US, PLAIN), sides, strict=True):
                samples, result = time_runs(side, settings, 10**6)
                results.append(result() if callable(result) else result)
                yield Figure(case, "recipe", contender, "ms", samples)
            check(case, *results)
