"""The pairs of figures that the report gives as ratios."""

from typing import NamedTuple

from bench.calls import BUILT_IN, PYTHON
from bench.measure import US
from bench.scripts import LANGUAGES
from bench.streams import ONE_AT_A_TIME, PLAIN_VECTOR, VECTOR
from bench.terms import ARROW, LIST
from bench.workloads import VINT_WORKLOADS


class Ratio(NamedTuple):
    """The peer's figure over ours."""

    cases: tuple[str, ...]
    operation: str
    peer: str
    ours: str = US


RATIOS = [
    *(
        Ratio(VINT_WORKLOADS, operation, peer)
        for operation in ("write", "read")
        for peer in ("Lucene", VECTOR, PLAIN_VECTOR)
    ),
    Ratio(VINT_WORKLOADS, "held", "Lucene"),
    Ratio(VINT_WORKLOADS, "resident", VECTOR),
    Ratio(VINT_WORKLOADS, "write", "Lucene", ONE_AT_A_TIME),
    Ratio(VINT_WORKLOADS, "write", PLAIN_VECTOR, ONE_AT_A_TIME),
    Ratio(VINT_WORKLOADS, "read singly", PLAIN_VECTOR),
    Ratio(("write 3 bytes by id",), "call", BUILT_IN, PYTHON),
    Ratio(("append 1 MiB, new blocks",), "copy", "memcpy"),
    Ratio(("append 1 MiB, recycled",), "copy", "memcpy"),
    Ratio(("read_bytes 1 MiB",), "copy", "memcpy"),
    Ratio(("text, a pool for each thread",), "threads", "one thread", "two threads"),
    Ratio(("zipf in one batch",), "threads", "alone", "beside a busy thread"),
    Ratio((ARROW,), "add", "pyarrow"),
    Ratio((ARROW,), "add", "Lucene"),
    Ratio((LIST,), "add", "pandas"),
    Ratio(("paragraphs to a matrix",), "time", "CountVectorizer"),
    Ratio(("paragraphs to a matrix",), "peak", "CountVectorizer"),
    Ratio(("count half", "count 1,000 singly"), "time", "CountVectorizer"),
    Ratio(("paragraphs with positions",), "time", "Lucene"),
    Ratio(tuple(LANGUAGES), "to a matrix", "CountVectorizer"),
]
