"""Arrow in and out through its C interface, whatever is installed."""

import gc
import tracemalloc
import uuid
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import contents, entries, library, only, run_script

from cybytepool import IntTable, InvertedIndex, MultiMap, TermTable
from cybytepool.arrow.capsules import Producer
from cybytepool.arrow.columns import ArrowColumn

WORDS = ["", "a", "é€", "a word of more than twelve bytes"]
ITEMS = {
    "int8": [-128, 0, 5],
    "uint64": [0, 5, 2**64 - 1],
    "float32": [0.5, 5.0, -1.0],
    "bool": [True, False],
    "date32": [-1, 0, 20_000],
    "timestamp[ns]": [-1, 0, 123456789],
    "string": WORDS,
    "large_string": WORDS,
    "string_view": WORDS,
}
FIELDS = {"date32": "M8[D]", "timestamp[ns]": "M8[ns]", **dict.fromkeys(list(ITEMS)[-3:], str)}


@st.composite
def encoded(draw, kind, items, depth=2):
    """An array of these items, behind any dictionaries and runs, and a slice of a longer one."""
    pa, anything = library("pyarrow"), st.sampled_from([None, *ITEMS[kind]])
    before, after = draw(st.lists(anything, max_size=9)), draw(st.lists(anything, max_size=2))
    whole = before + items + after
    how = draw(st.sampled_from(["plain", "dictionary", "runs"] if depth and whole else ["plain"]))
    if how == "plain":
        array = pa.array(whole, pa.type_for_alias(kind))
    elif how == "dictionary":
        known = draw(st.permutations([None, *ITEMS[kind]]))
        codes = [None if it is None and draw(st.booleans()) else known.index(it) for it in whole]
        array = pa.DictionaryArray.from_arrays(pa.array(codes, "u1"), draw(encoded(kind, known, 0)))
    else:
        ends = [at + 1 for at, it in enumerate(whole) if whole[at + 1 : at + 2] != [it]]
        values = draw(encoded(kind, [whole[end - 1] for end in ends], depth - 1))
        if values.type.id == pa.run_end_encoded(pa.int16(), pa.int8()).id:
            values = pa.array([whole[end - 1] for end in ends], pa.type_for_alias(kind))
        array = pa.RunEndEncodedArray.from_arrays(pa.array(ends, "i2"), values)
    return array[len(before) : len(before) + len(items)]


def outcome(call):
    try:
        return call()
    except TypeError as error:
        assert "missing" in str(error)
        return "missing"


@settings(max_examples=400)
@given(st.data())
def test_any_encoding_of_a_column_is_read_as_a_list_of_its_items_is(data):
    pa, kind = library("pyarrow"), data.draw(st.sampled_from(list(ITEMS)))
    choices = ITEMS[kind] + [None] * data.draw(st.booleans())
    items = data.draw(st.lists(st.sampled_from(choices), max_size=12))
    array, cut = data.draw(encoded(kind, items)), data.draw(st.integers(0, len(items)))
    column = pa.chunked_array([array[:cut], array[cut:]])
    field = FIELDS.get(kind, kind)
    if kind in ("date32", "timestamp[ns]"):
        items = [None if it is None else np.array(it, field)[()] for it in items]

    def stored(values):
        m = MultiMap(int, field)
        m.add_many([0] * len(items), values)
        return entries(m)

    assert outcome(lambda: stored(column)) == outcome(lambda: stored(items))
    for key, keys in ("i8", [-128, -1, 0, 1, 5]), ("u8", [1, 5, 2**64 - 1]), (str, WORDS):
        m = MultiMap(key, int)
        m.add_many(keys, range(len(keys)))
        is_of_its_kind = (key is str) == (field is str) and kind[:4] not in ("date", "time")
        if is_of_its_kind or not any(item is not None for item in items):
            np.testing.assert_equal(m.get_many(column), m.get_many(items))
        else:
            with pytest.raises(TypeError):
                m.get_many(column)
            assert not m.counts(items).any()


@settings(max_examples=200)
@given(st.data())
def test_any_encoding_of_lists_gives_the_same_documents(data):
    pa, words = library("pyarrow"), st.sampled_from(WORDS * 9 + [None])
    tokens = data.draw(st.lists(words, min_size=2, max_size=9))
    flat = data.draw(encoded(data.draw(st.sampled_from(["string", "string_view"])), tokens))
    spans = st.tuples(st.integers(0, len(tokens) - 2), st.integers(0, 2))
    starts, sizes = zip(*data.draw(st.lists(spans, min_size=1, max_size=5)), strict=True)
    lists, documents = data.draw(
        st.sampled_from([
            (
                pa.ListViewArray.from_arrays(starts, sizes, flat),
                [tokens[start : start + size] for start, size in zip(starts, sizes, strict=True)],
            ),
            (pa.LargeListArray.from_arrays([0, 1, 1, len(tokens)], flat)[1:], [[], tokens[1:]]),
            (pa.FixedSizeListArray.from_arrays(flat, 1)[1:], [[token] for token in tokens[1:]]),
        ])
    )  # fmt: skip
    found, expected = InvertedIndex(), InvertedIndex()
    assert outcome(lambda: found.add_many(lists)) == outcome(lambda: expected.add_many(documents))
    assert contents(found) == contents(expected)


def test_a_columns_declared_type_and_its_nulls_are_kept():
    pa = library("pyarrow")
    column = ArrowColumn(Producer(pa.array([1, None], pa.timestamp("us", "Asia/Tokyo"))))
    column.check("times"), column.read()
    assert (column.type.format, column.chunks[0].missing.tolist()) == (
        "tsu:Asia/Tokyo",
        [False, True],
    )


def test_polars_needs_no_pyarrow_in_either_direction():
    library("polars")
    script = """
import datetime, sys
sys.modules["pyarrow"] = None
import polars as pl
from cybytepool import *
table, index, streams = TermTable(), InvertedIndex(), ByteStreams()
table.add_many(pl.Series(["ab", "cd"]))
index.add_many(pl.Series([["ab", "cd"]]))
streams.write_vints(pl.Series([0]), pl.Series([7]))
print(list(table), list(index.terms), streams.read(0))
m = MultiMap(int, {"at": "M8[ns]", "on": "M8[D]"})
at = pl.Series([123456789]).cast(pl.Datetime("ns"))
m.add_many([1], pl.DataFrame({"at": at, "on": [datetime.date(2030, 1, 2)]}))
print(*m[1]["at"], *m[1]["on"], pl.DataFrame(m)["at"].explode().equals(at))
"""
    assert run_script(script).splitlines() == [
        "[b'ab', b'cd'] [b'ab', b'cd'] b'\\x07'",
        "1970-01-01T00:00:00.123456789 2030-01-02 True",
    ]


def test_polars_times_and_categories_in_a_frame_a_struct_or_a_slice_and_back():
    pl, fields = library("polars"), {"on": "M8[D]", "took": "m8[ms]", "kind": str}
    numbers = pl.Series(np.arange(70_000))  # more than a batch, of which Polars 1.9 keeps one
    kinds = (numbers % 3).cast(pl.String)
    frame = pl.DataFrame({
        "on": numbers.cast(pl.Date),
        "took": numbers.cast(pl.Duration("ms")),
        "kind": kinds.cast(pl.Enum(["2", "1", "0"])),
    })  # fmt: skip
    m = MultiMap(int, fields)
    m.add_many(numbers[:5], frame[:5].to_struct())
    m.add_many(numbers[5:], frame[5:])
    assert pl.DataFrame(m).drop("key").explode(*fields).equals(frame.with_columns(kind=kinds))


@pytest.mark.parametrize("item", ["String", "Categorical", "Enum"])
def test_polars_lists_and_arrays_sliced_among_nulls(item):
    pl = pytest.importorskip("polars", "2" if item == "Categorical" else "1.10")
    rows = [None, ["a", "b"], ["c", "d"], None]
    item = pl.Enum(list("abcd")) if item == "Enum" else getattr(pl, item)
    for kind in pl.List(item), pl.Array(item, 2):
        found, expected = InvertedIndex(), InvertedIndex()
        found.add_many(pl.Series(rows, dtype=kind)[1:-1])
        expected.add_many(rows[1:-1])
        assert contents(found) == contents(expected)


@pytest.mark.parametrize("item", ["Categorical", "Enum"])
def test_many_polars_lists_of_categories(item):
    pl = pytest.importorskip("polars")
    rows = [list("abcd")[row % 5 :] for row in range(20_000)]
    kind = pl.List(pl.Enum(list("dcba")) if item == "Enum" else pl.Categorical)
    found, expected = InvertedIndex(), InvertedIndex()
    found.add_many(pl.Series(rows).cast(kind)[3:])
    expected.add_many(rows[3:])
    assert contents(found) == contents(expected)


def test_a_type_that_may_equal_keys_and_is_not_read_is_refused():
    pa, m = library("pyarrow"), MultiMap(int, int)
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    with pytest.raises(TypeError, match="not unions"):
        m.get_many(union)


def test_polars_integers_of_128_bits_are_read_exactly():
    pl, table = pytest.importorskip("polars", "1.19"), IntTable("uint64")
    table.add_many(pl.Series([5, 2**64 - 1], dtype=pl.Int128))
    sought = pl.Series([2**64 - 1, -1, None, 2**64 + 5, 5], dtype=pl.Int128)
    assert table.find_many(sought).tolist() == [1, -1, -1, -1, 0]
    with pytest.raises(OverflowError, match=r"keys\[1\] is -1"):
        table.add_many(sought[:2])


def test_uuids_beside_a_null_are_found():
    pa, m = library("pyarrow"), MultiMap(bytes, int)
    keys = pa.array([uuid.UUID(int=7).bytes, None, bytes(16)], pa.uuid())
    m.add_many(keys.drop_null(), [1, 2])
    for sought in keys, list(keys):
        np.testing.assert_equal(m.get_many(sought), ([0, 1, 1, 2], [1, 2]))


def test_a_stream_that_can_be_read_once_is_read_once():
    pa, m = library("pyarrow"), MultiMap(int, int)
    m.add_many([0, 1], [5, 6])
    capsule = pa.chunked_array([[1, None], [None], [0]], pa.int64()).__arrow_c_stream__()
    once = type("Once", (), {"__arrow_c_stream__": lambda *_: capsule})()
    np.testing.assert_equal(m.get_many(once), ([0, 1, 1, 1, 2], [6, 5]))
    with pytest.raises(ValueError, match="read already"):
        m.get_many(once)
    reader = pa.table({"key": [1]}).to_reader()
    for call in m.get_many, IntTable().find_many, TermTable().add_many, InvertedIndex().add_many:
        with pytest.raises(TypeError, match="not a table"):
            call(reader)
    assert len(reader.read_all()) == 1


@pytest.mark.parametrize(
    "sought",
    [
        lambda: np.array(["\ud800", "a"]),
        lambda: np.ma.array(["a", "a"], mask=[1, 0]),
        lambda: np.array(
            [None, "a"], pytest.importorskip("numpy", "2").dtypes.StringDType(na_object=None)
        ),
        lambda: library("pandas").Series([None, "a"]),
        lambda: library("pandas").Categorical([None, "a"]),
        lambda: library("pandas").Categorical([7, "a"]),
        lambda: library("polars").Series([None, "a"], dtype=library("polars").Categorical),
    ],
)
def test_a_string_key_that_cannot_be_there_hides_no_other(sought):
    m = MultiMap(str, int)
    m.add_many(["", "a"], [5, 6])
    np.testing.assert_equal(m.get_many(sought()), ([0, 0, 1], [6]))


def test_a_struct_that_is_null_has_no_fields():
    pa, m = library("pyarrow"), MultiMap(int, {"x": float})
    rows = pa.StructArray.from_arrays([[9.0, 1.0, 2.0]], ["x"], mask=pa.array([False, True, False]))
    m.add_many([0, 0], rows[1:])
    np.testing.assert_equal(m[0]["x"], [np.nan, 2])


@pytest.mark.parametrize("kind", ["dictionary", "numbers", "runs", "views"])
def test_a_slice_takes_no_memory_for_the_rest_of_its_column(kind):
    pa, count = library("pyarrow"), 300_000
    numbers = pa.array(np.arange(count), mask=np.arange(count) == 0)
    words = numbers.cast(pa.string())
    column = {
        "dictionary": lambda: pa.DictionaryArray.from_arrays(np.arange(count), words),
        "numbers": lambda: pa.DictionaryArray.from_arrays(np.arange(count), numbers),
        "runs": lambda: pa.RunEndEncodedArray.from_arrays(np.arange(count, dtype="i4") + 1, words),
        "views": lambda: pa.array([f"{number:020}" for number in range(count)], pa.string_view()),
    }[kind]()[200_000:200_100]
    m = MultiMap(int if kind == "numbers" else str, int)
    m.add_many(column, range(100))
    tracemalloc.start()
    m.add_many(column, range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (list(m), peak < 100_000) == (column.to_pylist(), True)


def test_only_the_text_that_is_used_must_be_valid():
    pa, m = library("pyarrow"), MultiMap(str, int)
    words = pa.array([b"a", b"\xff"]).view(pa.string())
    m.add_many(pa.DictionaryArray.from_arrays([0, 0, 0], words), range(3))
    chunks = [pa.DictionaryArray.from_arrays(codes, words) for codes in ([0, 0], [0, 1])]
    with pytest.raises(ValueError, match=r"keys\[3\].*not valid UTF-8"):
        m.add_many(pa.chunked_array(chunks), range(4))
    assert list(m) == ["a"]


def test_what_was_taken_and_what_was_given_are_released():
    pa = library("pyarrow")
    values, m = np.arange(9), MultiMap(int, int)
    alive = [weakref.ref(values), weakref.ref(m)]
    m.add_many(pa.chunked_array([values]), pa.array(values))
    m.__arrow_c_stream__()  # never read
    column, reader = pa.table(m)["value"], pa.RecordBatchReader.from_stream(m)
    gc.disable()
    try:
        del values, m, reader
        assert ([each() for each in alive], column[8].as_py()) == ([None, None], [8])
    finally:
        gc.enable()


def test_a_requested_schema_is_answered_with_our_own():
    pa, m = library("pyarrow"), MultiMap(str, "i4")
    m.add("a", 1)
    for requested in pa.schema({"other": pa.int8()}), pa.schema({"key": "int8", "value": "bool"}):
        assert pa.RecordBatchReader.from_stream(m, requested).read_all() == pa.table(m)


def test_a_map_can_be_the_table_or_the_keys_of_another():
    m = MultiMap(str, int)
    m.add_many(["a", "b"], [1, 2])
    other = MultiMap(int, {"key": str})
    other.add_many([0, 0], only("__arrow_c_stream__", m))
    assert (other[0]["key"].tolist(), m.get_many(m.keys())[1].tolist()) == (["a", "b"], [1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("read", ["scanner().head(1)", "next(kept := scanner().to_batches())"])
def test_a_native_thread_may_be_reading_as_the_program_ends(read):
    library("pyarrow.dataset")
    script = f"""
import numpy as np, pyarrow as pa, pyarrow.dataset as ds, cybytepool
m = cybytepool.MultiMap(int, int)
m.add_many(np.arange(10**6), np.arange(10**6))
scanner = lambda: ds.Scanner.from_batches(pa.RecordBatchReader.from_stream(m))
{read}
print("ended")
"""
    assert [run_script(script) for _ in range(3)] == ["ended\n"] * 3


def test_the_stream_can_be_read_by_exit_handlers_and_last_finalizers():
    library("pyarrow")
    script = """
import atexit, sys, threading
atexit.register(lambda: print(len(library.Scanner.from_batches(reader).to_table())))
import pyarrow as pa, pyarrow.dataset as library, cybytepool
m = cybytepool.MultiMap(int, int)
m.add(1, 2)
reader = pa.RecordBatchReader.from_stream(m)

class Last:
    def __del__(self, reader=pa.RecordBatchReader.from_stream(m), write=sys.__stdout__.write):
        write(f"{len(reader.read_all())}")

last = Last()
"""
    assert run_script(script) == "1\n1"
