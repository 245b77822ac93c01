"""The ratios that the project holds itself to."""

from typing import NamedTuple

from bench.calls import BUILT_IN, PYTHON
from bench.measure import US
from bench.streams import ONE_AT_A_TIME, VECTOR
from bench.terms import ARROW, LIST


class Target(NamedTuple):
    """The peer's figure over ours must be at least `must`."""

    case: str
    operation: str
    ours: str
    peer: str
    must: float
    aim: float | None = None


def _each(
    operation: str, ours: str, peer: str, musts: tuple[float, ...], aims: tuple[float, ...]
) -> list[Target]:
    rows = zip(("text", "zipf", "uniform"), musts, aims, strict=True)
    return [Target(case, operation, ours, peer, must, aim) for case, must, aim in rows]


TARGETS = [
    *_each("write", US, "Lucene", (1.8, 2.5, 2.5), (4, 5, 5)),
    *_each("read", US, "Lucene", (1.5, 2.5, 4), (4, 5, 8)),
    *_each("write", US, VECTOR, (1.3,) * 3, (3,) * 3),
    *_each("held", US, "Lucene", (1 / 1.15,) * 3, (1,) * 3),
    *_each("write", ONE_AT_A_TIME, "Lucene", (1,) * 3, (1.5,) * 3),
    Target("write 3 bytes by id", "call", PYTHON, BUILT_IN, 0.8, 1.2),
    Target("append 1 MiB, new blocks", "copy", US, "memcpy", 0.8, 0.95),
    Target("append 1 MiB, recycled", "copy", US, "memcpy", 0.8, 0.95),
    Target("read_bytes 1 MiB", "copy", US, "memcpy", 0.8, 0.95),
    Target("text, a pool for each thread", "threads", "two threads", "one thread", 1.6, 1.9),
    Target("zipf in one batch", "threads", "beside a busy thread", "alone", 1 / 1.5),
    Target(ARROW, "add", US, "pyarrow", 2.5),
    Target(ARROW, "add", US, "Lucene", 2),
    Target(LIST, "add", US, "pandas", 2),
    Target("paragraphs to a matrix", "time", US, "CountVectorizer", 8),
    Target("paragraphs to a matrix", "peak", US, "CountVectorizer", 2),
    Target("paragraphs with positions", "time", US, "Lucene", 3),
]
