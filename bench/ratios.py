"""The pairs of figures that the report gives as ratios."""

from typing import NamedTuple

from bench.engines import ENGINES
from bench.lists import AT_FIRST, CIMPORT, FEW, FRESH, LATER, MANY, SHAPES, SINGLY, WHOLE
from bench.maps import DICT, DICT_TO_ARRAY, PLAIN, STRINGS, WORKLOADS
from bench.measure import ALL_THREADS, US
from bench.scripts import LANGUAGES
from bench.storage import KINDS, MAPPED
from bench.streams import COMPACT, MILLIONS, ONE_AT_A_TIME, PLAIN_VECTOR, VECTOR
from bench.tables import PARQUET, POLARS_ENGINES, RACES
from bench.terms import ARROW, LIST
from bench.threads import BUSY, ONE_BATCH
from bench.workloads import VINT_WORKLOADS

STREAMS = (*VINT_WORKLOADS, "runs", "records")
MATRIX, POSITIONS = ("paragraphs to a matrix",), ("paragraphs with positions",)
EVERY_CORE = US + ALL_THREADS
BEST = "the best engine"
PEERS = (*ENGINES, BEST)


class Ratio(NamedTuple):
    """The peer's figure over ours."""

    label: str
    cases: tuple[str, ...]
    operation: str
    peer: str
    ours: str = US


RATIOS = {
    "ByteStreams": [
        *(Ratio("Write a value", STREAMS, "write", it) for it in ("Lucene", VECTOR, PLAIN_VECTOR)),
        *(Ratio("Read a value", STREAMS, "read", peer) for peer in ("Lucene", VECTOR)),
        Ratio("Memory held", STREAMS, "held", "Lucene"),
        Ratio("Peak resident memory", STREAMS, "peak of writing", "Lucene"),
        *(Ratio("Resident memory", STREAMS, "resident", peer) for peer in ("Lucene", VECTOR)),
        Ratio("Write singly", VINT_WORKLOADS, "write", "Lucene", ONE_AT_A_TIME),
        Ratio("Write singly", VINT_WORKLOADS, "write", PLAIN_VECTOR, ONE_AT_A_TIME),
        Ratio("Scan singly", VINT_WORKLOADS, "scan", PLAIN_VECTOR),
        Ratio("Read singly", VINT_WORKLOADS, "read singly", PLAIN_VECTOR),
        Ratio("A read after each write", VINT_WORKLOADS, "a read in 1", PLAIN_VECTOR),
        Ratio("A read after 100 writes", VINT_WORKLOADS, "a read in 100", PLAIN_VECTOR),
        Ratio("Take one stream of 200,000", ("take a random stream",), "take", "pyarrow"),
    ],
    "Compact and saved": [
        Ratio("Read a value", STREAMS, "read", VECTOR, COMPACT),
        Ratio("Scan singly", VINT_WORKLOADS, "scan", PLAIN_VECTOR, COMPACT),
        Ratio("Read singly", VINT_WORKLOADS, "read singly", PLAIN_VECTOR, COMPACT),
        Ratio("compact() a value", STREAMS, "compact", "export()"),
        Ratio("load() and one read", KINDS, "reopen", "pickle"),
        Ratio("The same with mmap=True", KINDS, "reopen", "pickle", MAPPED),
    ],
    "MultiMap and IntTable": [
        *(Ratio("Keys to ids", WORKLOADS, "factorize", peer) for peer in ("pandas", "pyarrow")),
        *(Ratio("Group a row", WORKLOADS, PLAIN, peer) for peer in PEERS),
        *(
            Ratio("Group a row on all threads", WORKLOADS, PLAIN, peer + ALL_THREADS, EVERY_CORE)
            for peer in PEERS
        ),
        *(
            Ratio("Group by strings", WORKLOADS, STRINGS, it)
            for it in ("Polars", "ClickHouse", BEST)
        ),
        Ratio("Add a row", WORKLOADS, "fill", DICT),
        Ratio("Resident memory", WORKLOADS, "map memory", DICT),
        *(Ratio("m[key]", WORKLOADS, "one key", peer) for peer in (DICT, DICT_TO_ARRAY)),
    ],
    "Tables": [
        *(
            Ratio(shape.capitalize(), WORKLOADS, shape, peer)
            for shape, peers in RACES.items()
            for peer in peers
        ),
        *(
            Ratio(
                "Peak memory for 10 M rows, Parquet to Parquet",
                (PARQUET,),
                "through Parquet",
                f"Polars {it}",
            )
            for it in POLARS_ENGINES
        ),
    ],
    "As a dict of lists": [
        Ratio("remove_many, a key of 1 M", (MANY,), "remove", DICT),
        Ratio("del m[key], of 1 M", (MANY,), "remove", DICT, SINGLY),
        Ratio("Peak memory as 1 M keys come and go", (MANY,), "churn", FRESH),
        Ratio("A row into sorted sets", WORKLOADS, "sets", "Polars"),
        Ratio("A row into the last five", WORKLOADS, "last five", "Polars"),
        Ratio("The first get(key, last=5)", tuple(SHAPES), AT_FIRST, WHOLE),
        Ratio("A later one", tuple(SHAPES), LATER, WHOLE),
        Ratio("m[key] of ten values", (FEW, MANY), "ten values", DICT_TO_ARRAY),
        Ratio("A step of values()", (FEW, MANY), "values", DICT),
        Ratio("add of two fields", (FEW, MANY), "add a row", DICT),
        Ratio("add_many of ten rows", (FEW, MANY), "add ten", DICT),
        Ratio("Ten adds from cimport", (FEW, MANY), "add ten", DICT, CIMPORT),
    ],
    "Words": [
        Ratio("A word in Arrow to its id", (ARROW,), "add", "pyarrow"),
        Ratio("A word in Arrow to its id", (ARROW,), "add", "Lucene"),
        Ratio("A word in a list to its id", (LIST,), "add", "pandas"),
        Ratio("Paragraphs to a matrix", MATRIX, "time", "CountVectorizer"),
        Ratio("The same on all threads", MATRIX, "time", "CountVectorizer", EVERY_CORE),
        Ratio("Its peak memory", MATRIX, "peak", "CountVectorizer"),
        Ratio("Index paragraphs with positions", POSITIONS, "time", "Lucene"),
        Ratio("count()", ("count half", "count 1,000 singly"), "time", "CountVectorizer"),
        Ratio("A word to a matrix", tuple(LANGUAGES), "to a matrix", "CountVectorizer"),
    ],
    "Python threads": [
        Ratio(
            "Write text, a pool for each of two",
            ("text, a pool for each thread",),
            "threads",
            "one thread",
            "two threads",
        ),
        Ratio(
            "Read zipf, two from one object",
            ("zipf, one object",),
            "threads",
            "one thread",
            "two threads",
        ),
        Ratio("Beside a busy thread", ONE_BATCH, "threads", "alone", BUSY),
    ],
}

# The same call on one thread and on all.
RATIOS["All threads against one"] = [
    Ratio(label, cases, operation, contender, contender + ALL_THREADS)
    for label, cases, operation, contender in (
        ("Write a value", STREAMS, "write", US),
        ("Export a value", STREAMS, "read", US),
        ("Write a value, in batches of 1 M", VINT_WORKLOADS, "write", MILLIONS),
        ("compact() a value", VINT_WORKLOADS, "compact", US),
        ("Group a row", WORKLOADS, "group", US),
        ("A word in Arrow to its id", (ARROW,), "add", US),
        ("Paragraphs to a matrix", MATRIX, "time", US),
        ("Beside a busy thread", ONE_BATCH, "threads", BUSY),
    )
]
