"""Input that looks like one thing and is another, and input from less usual sources."""

import copy
import datetime as dt
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest
from support import library, peak_in

from cybytepool import ByteStreams, InexactError, IntTable, InvertedIndex, MultiMap, TermTable

pa = pytest.importorskip("pyarrow")

TOKYO = pa.timestamp("us", "Asia/Tokyo")
NINE = dt.datetime(2020, 1, 1, 9)


def periods(frequency):
    pd = library("pandas")
    return pd.DataFrame({"k": pd.period_range("2024-01-05", periods=2, freq=frequency), "v": 1})


def forms_of(frame):
    column = pa.table(frame)["k"]
    coded = pa.DictionaryArray.from_arrays([0, 1], column.chunk(0))
    categories = frame["k"].astype("category")
    return frame["k"], frame.set_index("k").index, categories, column, coded


def test_an_extensions_name_and_metadata_are_part_of_its_type():
    monthly, daily = periods("M"), periods("D")
    m, other = MultiMap.from_table(monthly, "k"), MultiMap.from_table(daily, "k")
    for column in forms_of(monthly):
        assert m.counts(column).tolist() == m.counts(list(column)).tolist() == [1, 1]
    assert m.counts(m.export()[0]).tolist() == [1, 1]
    for column in forms_of(daily):
        for call in m.counts, IntTable().add_many, lambda it: m.add_many(it, {"v": [1, 1]}):
            with pytest.raises(TypeError, match=r"pandas.period"):
                call(column)
        with pytest.raises(TypeError, match=r"pandas.period"):
            m.add(next(iter(column)), (1,))
        assert m.counts(list(column)).tolist() == [0, 0]
    for refused in (lambda: m.merge(other)), lambda: m.add_many(pa.table(daily)):
        with pytest.raises(TypeError, match=r"pandas.period"):
            refused()
    assert pa.table(m).to_pandas()["k"].tolist() == monthly["k"].tolist()


def test_an_extension_that_pyarrow_does_not_know_is_told_apart_too():
    def table(unit):
        metadata = {"ARROW:extension:name": "length", "ARROW:extension:metadata": unit}
        return pa.table([[1], [2]], pa.schema([("k", "i8"), pa.field("v", "i8", True, metadata)]))

    m = MultiMap.from_table(table("m"), "k")
    m.add_many(table("m"))
    with pytest.raises(TypeError, match="length"):
        m.add_many(table("ft"))


def test_nan_is_a_null_in_whatever_is_pandas():
    pd = library("pandas")
    frame = pd.DataFrame({"k": [np.nan, 1.0], "x": [0.5, np.nan]})
    expected = MultiMap.from_table(pa.table(frame), "k")
    assert pa.table(expected).to_pydict() == {"k": [None, 1], "x": [[0.5], [None]]}
    for kind in float, "float32", object, "category", "Float64", "Sparse":
        made, given = MultiMap(expected.key_type, expected.value_type), frame.astype(kind)
        made.add_many(given)
        assert (made == expected, made.counts(given["k"]).tolist()) == (True, [1, 1]), kind
    pairs = MultiMap.from_table(frame.assign(v=0), ["k", "x"])
    assert pairs.counts(frame.set_index(["k", "x"]).index).tolist() == [1, 1]
    for rows in (row for _, row in frame.iterrows()), frame.itertuples():
        made = MultiMap(expected.key_type, expected.value_type)
        made.add_many([None, 1], rows)
        assert made == expected
    never_null = MultiMap(int, pa.field("x", pa.float64(), False))
    never_null.add_many([0, 0], frame["x"])
    assert str(never_null[0].tolist()) == "[0.5, nan]"
    with pytest.raises(TypeError, match=r"\[1\] is missing"):
        never_null.add_many([0, 0], frame["x"].astype("Float64"))


def test_a_time_with_no_zone_is_never_taken_for_one_that_has():
    pd, m = library("pandas"), MultiMap(TOKYO, TOKYO)
    m.add(NINE.replace(tzinfo=dt.UTC), NINE.replace(tzinfo=dt.UTC))
    for naive in NINE, NINE.date(), pd.Timestamp(NINE), pa.scalar(NINE):
        for call in m.pop, m.get, m.__contains__, m.__delitem__, lambda it: m.add(it, None):
            with pytest.raises(TypeError, match="no zone"):
                call(naive)
    for column in [NINE], pa.array([NINE]), pd.Series([NINE]), library("polars").Series([NINE]):
        with pytest.raises(TypeError, match="no zone"):
            m.remove_many(column)
    (key,) = m
    m.add_many([key + 1], m.pop(key))
    assert (list(m), m[key + 1].tolist()) == ([key + 1], [NINE])


def test_a_typed_column_of_the_wrong_kind_is_refused_but_one_key_of_it_is_absent():
    pd, m = library("pandas"), MultiMap(int, int)
    m.add(1, 1)
    typed = [np.array(["1"]), pa.array(["1"]), pd.array(["1"], "string[python]")]
    for column in *typed, pd.Categorical(["1"]), np.array([1], "m8[s]"), pa.array([[1]]):
        for call in m.get_many, m.counts, m.remove_many, m.to_arrow, IntTable().find_many:
            with pytest.raises(TypeError, match=r"keys\[0\].* must be int64"):
                call(column)
        assert m.counts(list(column)).tolist() == [0]
    with pytest.raises(TypeError, match="must be str or bytes"):
        TermTable().find_many(np.array([1]))


class Index:
    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


@pytest.mark.parametrize("kind", [int, "f4", "u1", pa.decimal128(5, 2)])
def test_whatever_has_an_index_is_an_integer(kind):
    m = MultiMap(kind, kind)
    m.add_many([Index(1)], [Index(2)])
    m.add(Index(1), Index(3))
    assert (list(m), m[Index(1)].tolist()) == ([1], [2, 3])
    assert m.counts([Index(1), Index(2), Index(2**200), Index(None)]).tolist() == [2, 0, 0, 0]


@pytest.mark.parametrize("mask", [[True], np.array([True]), [np.True_], pa.array([True])])
def test_booleans_are_never_ids(mask):
    streams, index = ByteStreams(), InvertedIndex()
    streams.write_vints([0], mask)
    index.add_many(["a", "b"])
    for call in (
        lambda: streams.write_vints(mask, [1]),
        lambda: streams.write_many(mask, [0, 1], b"x"),
        lambda: streams.write(mask[0], b"x"),
        lambda: streams.merge(streams, mask),
        lambda: streams.export(mask),
        lambda: index.doc_lengths(mask),
    ):
        with pytest.raises(TypeError, match=r"(?i)bool"):
            call()
    assert (len(streams), streams.read(0)) == (1, b"\1")


@pytest.mark.parametrize("digits", [3, 38])
def test_a_decimal_with_more_digits_than_its_type_says_is_refused(digits):
    data = pa.py_buffer(b"".join(n.to_bytes(16, "little", signed=True) for n in (5, -(10**digits))))
    column = pa.Array.from_buffers(pa.decimal128(digits), 2, [None, data])
    m = MultiMap(column.type, int)
    with pytest.raises(InexactError, match=r"keys\[1\] is -1000"):
        m.add_many(column, [1, 2])
    m.add_many(column[:1], [1])
    assert m.counts(column).tolist() == [1, 0]


@pytest.mark.parametrize("text", ["1e999999999", "1e-999999999", "Infinity", "0.001"])
def test_a_decimal_far_from_its_type_is_refused_at_once(text):
    for kind in pa.decimal128(5, 2), int:
        with pytest.raises(OverflowError):
            MultiMap(int, kind).add(0, Decimal(text))


@pytest.mark.parametrize("kind", ["i8", "i2", "u4"])
def test_a_column_is_checked_where_it_lies(kind):
    m, column = MultiMap(kind, int), pa.array(np.zeros(1_000_000, "i8"))
    assert peak_in(lambda: m.remove_many(column)) < column.nbytes  # its ids take half of that


def test_a_term_that_is_null_is_absent():
    table = TermTable()
    table.add_many(["", "a"])
    for column in [None, "a"], pa.array([None, "a"]), pa.array([None, "a"]).dictionary_encode():
        assert table.find_many(column).tolist() == [-1, 1]
    assert (table.find(None), None in table) == (-1, False)


def test_a_refusal_names_the_null_type():
    for column in ["a"], pa.array(["a"]), [True]:
        with pytest.raises(TypeError, match="must be Arrow's null type"):
            MultiMap(int, pa.null()).add_many([0], column)


def test_a_time_too_fine_for_its_type_is_an_inexact_error():
    with pytest.raises(InexactError, match=r"which datetime64\[s\] cannot hold exactly"):
        MultiMap(int, "M8[s]").add(0, NINE.replace(microsecond=1))


def test_the_longest_durations_are_stored_exactly_or_are_absent():
    m, long = MultiMap("m8[s]", int), dt.timedelta(days=999_999_999)
    m.add(long, 1)
    with pytest.raises(InexactError):
        m.add(dt.timedelta.max, 1)
    assert m.counts([long, dt.timedelta.max]).tolist() == [1, 0]
    assert (dt.timedelta.max in m, dt.timedelta.max in MultiMap(int, int)) == (False, False)


def test_booleans_of_eight_bits_are_booleans():
    m, column = MultiMap(int, bool), pa.array([1, 0], pa.int8()).cast(pa.bool8())
    m.add_many([0, 0], column)
    assert m[0].tolist() == [True, False]


def test_the_stream_is_preferred_where_both_capsules_are_offered():
    table, m = pa.table({"k": [1, 2], "v": [3, 4]}), MultiMap(pa.field("k", "i8"), {"v": int})

    class Chunked:
        collect = None

        def __arrow_c_array__(self, schema=None):
            raise ValueError("it has several chunks")

        def __arrow_c_stream__(self, schema=None):
            return table.to_reader(1).__arrow_c_stream__()

    m.add_many([1, 2], Chunked())
    m.add_many(Chunked())
    assert m.export()[2]["v"].tolist() == [3, 3, 4, 4]


def test_datafusion_and_nanoarrow():
    table, nanoarrow = pa.table({"k": [1, 2], "v": [3, 4]}), library("nanoarrow")
    frame = library("datafusion").SessionContext().from_arrow(table)
    m = MultiMap.from_table(frame, "k")
    expected = copy.copy(m)
    m.add_many(nanoarrow.Array(pa.chunked_array([[1], [2]])), frame)
    expected.add_many(table)
    assert m == expected


def test_a_schemas_root_may_have_a_name_but_a_struct_field_is_nested():
    root = pa.field("duckdb_query_result", pa.struct([("k", pa.int8()), ("v", pa.int8())]))
    assert list(MultiMap(root.type[0], only_schema(root)).value_type) == ["v"]
    with pytest.raises(TypeError, match="nested"):
        MultiMap(int, root)


def only_schema(field):
    return type("Schema", (SimpleNamespace,), {"__arrow_c_schema__": field.__arrow_c_schema__})()
