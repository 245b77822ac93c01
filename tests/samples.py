"""A small object of each class that can be stored: how to make it, see all of it, and add to it.

The stored files and pickles were made from these, so what `make` gives must not change.
"""

import copy
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
from support import BLOCK, DirtyAllocator, contents, entries, image, pattern, split

from cybytepool import (
    ByteBlockPool,
    ByteSliceWriter,
    ByteStreams,
    IntTable,
    InvertedIndex,
    MultiMap,
    TermTable,
)
from cybytepool.arrow.arrays import NULLABLE, ORDERED, ArrowType, array_of
from cybytepool.arrow.columns import OneChunk
from cybytepool.arrow.decoding import decode
from cybytepool.rows.schema import ArrowField


def pool():
    made = ByteBlockPool(DirtyAllocator(), max_bytes=4 * BLOCK)
    ByteSliceWriter(made).write(b"abcde")
    made.append_term(b"term")
    return made


def streams():
    made = ByteStreams()
    made.write(0, pattern(700))
    made.write_vints([2, 2], [300, 2**64 - 1])
    made.write(1030, b"")
    return made


def table():
    made = TermTable()
    made.add_many(["b", "", "é", "a\0", "x" * 200])
    return made


def index():
    made = InvertedIndex()
    made.add_many(["To be, or not to be", "", ["é", "be"], ""])
    return made


def numbers():
    made = IntTable()
    made.add_many([7, -(2**63), 0])
    return made


def graph():
    made = MultiMap("uint32", "int16")
    made.add_many([9, 4, 9], [-1, 300, 2])
    return made


def events():
    made = MultiMap(str, {"at": "datetime64[us]", "cost": "float32", "page": str})
    times = np.array(["2030-01-02", "NaT", "2030-01-01"], "M8[us]")
    made.add_many(["é", "", "é"], {"at": times, "cost": [0.5, -0.0, 9], "page": ["/", "", "x\0"]})
    return made


def arrow_field(format, dictionary=None):
    """A nullable one, without pyarrow."""
    return ArrowField(ArrowType(format, dictionary=dictionary and ArrowType(dictionary)))


def no_sales():
    value = {
        "at": arrow_field("tsu:Europe/Paris"),
        "price": arrow_field("d:38,2"),
        "weight": arrow_field("f"),
        "kind": arrow_field("s", "u"),
        "id": arrow_field("w:2"),
    }
    return MultiMap({"shop": "int32", "item": arrow_field("c", "u")}, value)


def sales(kind="é"):
    made, noon = no_sales(), datetime(2030, 1, 2, 12, tzinfo=UTC)
    rows = [(noon, Decimal("-1.5"), 0.5, kind, b"ab"), (None,) * 5, (noon, 10**35, 0, "b", b"cd")]
    made.add_many([(-1, "tea"), (7, ""), (-1, "tea")], rows)
    return made


def grades():
    """Null and float keys, and categories that came out of their order."""
    value = ArrowField(ArrowType("c", dictionary=ArrowType("u"), flags=ORDERED | NULLABLE))
    made = MultiMap(arrow_field("g"), value)
    made.add_many([0.5, None], in_order("lh"))
    made.add_many([None, -0.0, 0.5], in_order("lmh"))
    return made


def in_order(letters):
    """A column that has each once, as an ordered dictionary, without pyarrow."""
    count, data = len(letters), np.frombuffer(letters.encode(), "u1")
    entries = array_of(ArrowType("u"), count, [None, np.arange(count + 1, dtype="i4"), data])
    type = ArrowType("c", dictionary=entries.type, flags=ORDERED)
    codes = array_of(type, count, [None, np.arange(count, dtype="i1")])
    return OneChunk(type, decode(replace(codes, dictionary=entries)))


def see_grades(made):
    ranked = copy.copy(made)
    ranked.sort()
    return entries(made), entries(ranked)


def see_table(table):
    keys = list(table)
    return keys, table.find_many(keys).tolist(), [*map(table.find, keys)]


def see_index(index):
    return contents(index), index.doc_lengths().tolist(), index.doc_frequencies().tolist()


def see_streams(streams):
    ids = [id for id in (0, 2, 1030) if id < len(streams)]
    return split(*streams.export()), split(*streams.export(ids)), [*map(streams.read, ids)]


SAVED = {
    "streams": (streams, see_streams, lambda it: it.write(2, pattern(50))),
    "table": (table, see_table, lambda it: it.add_many(["b", "more"])),
    "index": (index, see_index, lambda it: it.add("be more")),
    "numbers": (numbers, see_table, lambda it: it.add_many([0, 1])),
    "graph": (graph, entries, lambda it: it.add_many([4, 5], [6, 7])),
    "events": (events, entries, lambda it: it.merge(events())),
    "sales": (sales, entries, lambda it: it.merge(sales("other"))),
    "grades": (grades, see_grades, lambda it: it.merge(grades())),
}
PICKLED = {
    "pool": (pool, lambda it: (image(it)[::2], it.max_bytes), lambda it: it.append(b"more")),
    **SAVED,
}
