"""Grouping a table as it comes, and giving out what others can read."""

import datetime as dt
import shutil
import weakref
from decimal import Decimal

import numpy as np
import pytest
from support import library, only

from cybytepool import MultiMap
from cybytepool.arrow.capsules import Producer
from cybytepool.multimap import arrow_stream

pa = pytest.importorskip("pyarrow")

TABLE = pa.table({"n": [1, None, 3, 4], "k": ["a", None, "a", "b"], "x": [0.5, 0.5, None, 0.5]})
BY_K = {"k": ["a", None, "b"], "n": [[1, 3], [None], [4]], "x": [[0.5, None], [0.5], [0.5]]}


def dataset(partitioning=None):
    ds = library("pyarrow.dataset")
    options = {"partitioning": partitioning, "partitioning_flavor": "hive"}
    shutil.rmtree("set", ignore_errors=True)
    ds.write_dataset(TABLE, "set", format="parquet", max_rows_per_group=3, **options)
    return ds.dataset("set", partitioning="hive")


def parquet_file():
    parquet = library("pyarrow.parquet")
    parquet.write_table(TABLE, "file", row_group_size=3)
    return parquet.ParquetFile("file")


def in_pandas():
    return library("pandas").DataFrame(TABLE.to_pydict())


SOURCES = {
    "table": lambda: TABLE,
    "batch": lambda: TABLE.to_batches()[0],
    "reader": lambda: TABLE.to_reader(1),
    "array capsule": lambda: only("__arrow_c_array__", TABLE.to_batches()[0]),
    "Parquet file": parquet_file,
    "dataset": dataset,
    "filtered dataset": lambda: dataset().filter(library("pyarrow.dataset").scalar(True)),
    "scanner": lambda: dataset().scanner(),
    "pandas": lambda: in_pandas().set_axis([9, 7, 8, 0]),
    "pandas, by its index": lambda: in_pandas().set_index("k", append=True),
    "Polars": lambda: library("polars").from_arrow(TABLE),
    "DuckDB": lambda: library("duckdb").from_arrow(TABLE),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_any_table_is_grouped_in_one_line(source):
    assert pa.table(MultiMap.from_table(source(), "k")).to_pydict() == BY_K


@pytest.mark.parametrize("source", [*SOURCES.values(), TABLE.to_pydict], ids=[*SOURCES, "dict"])
def test_any_table_is_added_by_its_names(source):
    m = MultiMap.from_table(TABLE[:0], "k")
    m.add_many(source())
    assert pa.table(m).to_pydict() == BY_K


@pytest.mark.parametrize("source", ["Parquet file", "dataset", "filtered dataset"])
def test_only_the_columns_that_are_wanted_are_read(source):
    with pytest.raises(TypeError, match="missing") as stopped:
        MultiMap({"k": str}, {"n": int}).add_many(SOURCES[source]())
    assert pa.table(stopped.value.unwritten).to_pydict() == TABLE.select(["k", "n"]).to_pydict()


def test_a_partitions_name_is_a_column():
    m = MultiMap.from_table(dataset(["k"]), "k")
    assert {key: rows["n"].tolist() for key, rows in m.items()} == {
        "a": [1, 3],
        None: [None],
        "b": [4],
    }


def test_a_list_of_names_gives_keys_with_fields():
    m = MultiMap.from_table(TABLE, ["x", "k"])
    assert list(m) == [(0.5, "a"), (0.5, None), (None, "a"), (0.5, "b")]
    assert list(MultiMap.from_table(TABLE, ["k"])) == [("a",), (None,), ("b",)]
    lone = MultiMap({"k": str}, TABLE.schema.field("n"))
    lone.add_many(TABLE[2:])
    assert lone[("b",)].tolist() == [4]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MultiMap.from_table(TABLE, "z"), ValueError, "column named 'z'"),
        (lambda: MultiMap.from_table(TABLE, 0), TypeError, "a name or a list of names"),
        (lambda: MultiMap.from_table(TABLE, []), TypeError, "one or more fields"),
        (lambda: MultiMap.from_table(TABLE, ["k", "k"]), TypeError, "2 fields named 'k'"),
        (lambda: MultiMap.from_table(TABLE.select(["k"]), "k"), TypeError, "one or more fields"),
        (lambda: MultiMap.from_table(TABLE["k"], "k"), TypeError, "must be a table"),
        (lambda: MultiMap.from_table(TABLE.to_pydict(), "k"), TypeError, "must be a table"),
        (
            lambda: MultiMap.from_table(pa.table({"k": [1], "s": [[1]]}), "k"),
            TypeError,
            "'s'.*nested",
        ),
        (lambda: MultiMap.from_table(library("polars").LazyFrame(), "k"), TypeError, "collect"),
        (lambda: MultiMap(str, {"n": int}).add_many(TABLE), TypeError, "the key has no name"),
        (lambda: MultiMap({"k": str}, int).add_many(TABLE), TypeError, "the value has no name"),
        (lambda: MultiMap({"k": str}, {"n": int}).add_many([("a", 1)]), TypeError, "not a table"),
        (lambda: MultiMap({"k": str}, {"z": int}).add_many(TABLE.to_reader()), ValueError, "'z'"),
    ],
)
def test_what_cannot_be_grouped_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_polars_objects_are_not_taken_for_their_addresses():
    pl = library("polars")
    frame = pl.DataFrame({"k": [1], "thing": pl.Series([object()], dtype=pl.Object)})
    with pytest.raises(TypeError, match="thing"):
        MultiMap.from_table(frame, "k")


@pytest.mark.parametrize("is_new", [False, True])
def test_a_stream_is_held_a_batch_at_a_time(is_new):
    schema, alive = pa.schema([("k", "i8"), ("v", "i8")]), []

    def batches():
        for _ in range(5):
            assert not any(each() is not None for each in alive)
            alive.append(weakref.ref(numbers := np.arange(9)))
            made = [pa.record_batch([numbers, numbers], schema)]
            del numbers
            yield made.pop()

    reader = pa.RecordBatchReader.from_batches(schema, batches())
    m = MultiMap.from_table(reader if is_new else schema.empty_table(), "k")
    if not is_new:
        m.add_many(reader)
    assert m.counts().tolist() == [5] * 9


def test_a_refused_table_stores_nothing_and_a_refused_stream_says_where_it_stands():
    table, m = (
        pa.table({"k": range(6), "v": [0, 0, 0, 300, 0, 0]}),
        MultiMap({"k": int}, {"v": "u1"}),
    )
    with pytest.raises(OverflowError, match=r"\[3\] is 300"):
        m.add_many(pa.Table.from_batches(table.to_batches(2)))
    assert len(m) == 0
    with pytest.raises(OverflowError, match=r"\[1\] is 300.*\n.*row 2") as stopped:
        m.add_many(table.to_reader(2))
    rest = stopped.value.unwritten
    assert (stopped.value.written, len(m), len(rest)) == (2, 2, 4)
    assert (pa.table(rest), rest) == (table[2:], table[2:].to_pylist())


def from_polars():
    pl = library("polars")
    frame = pl.DataFrame({
        "k": ["a", None, "a"],
        "text": ["a text of over twelve bytes", None, ""],
        "data": [b"x", b"", None],
        "kind": pl.Series([None, "p", "q"], dtype=pl.Categorical),
        "size": pl.Series(["L", None, "S"], dtype=pl.Enum(["S", "L"])),
        "price": pl.Series([Decimal("1.5"), None, None], dtype=pl.Decimal(20, 1)),
        "on": [None, dt.date(2030, 1, 2), None],
    })  # fmt: skip
    return frame


@pytest.mark.parametrize("by", ["k", "kind", "size"])
def test_a_map_typed_from_polars_goes_to_pandas_parquet_duckdb_and_back(by, monkeypatch):
    monkeypatch.setattr(arrow_stream, "BATCH_KEYS", 2)
    pl, parquet, frame = library("polars"), library("pyarrow.parquet"), from_polars()
    if by != "k":  # Older ones misread dictionaries that differ, and refuse unsigned codes.
        pytest.importorskip("polars", minversion="1.33")
        pytest.importorskip("pyarrow", minversion="23")
    m = MultiMap.from_table(frame, by)
    expected = frame.group_by(by, maintain_order=True).agg(pl.all())
    rows = expected.to_dicts()
    assert (pl.DataFrame(m).schema, pl.DataFrame(m).to_dicts()) == (expected.schema, rows)
    assert [len(each) for each in pa.table(m).to_pandas()["text"]] == m.counts().tolist()
    with parquet.ParquetWriter("file", m.to_arrow().schema) as writer:
        for batch in m.to_arrow():
            writer.write_batch(batch)
    assert pl.read_parquet("file").to_dicts() == rows
    assert library("duckdb").sql("from m").fetchall() == expected.rows()


def test_duckdb_reads_a_category_that_is_null():
    kinds = pa.array(["x", None, "y"]).dictionary_encode()
    m = MultiMap.from_table(pa.table({"k": kinds, "v": kinds}), "k")
    rows = library("duckdb").from_arrow(m.to_arrow()).fetchall()
    assert rows == [("x", ["x"]), (None, [None]), ("y", ["y"])]


def test_null_counts_are_exact(monkeypatch):
    columns = {"k": [None, 1, 1], "none": [None] * 3, "s": ["a", None, None], "n": [1, 2, 3]}
    (batch,) = Producer(MultiMap.from_table(pa.table(columns), "k")).read_all()
    key, *lists = batch.children
    assert [each.null_count for each in (key, *(it.children[0] for it in lists))] == [1, 3, 2, 0]
