import collections
import copy
import datetime
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import bits, entries, library

from cybytepool import ByteStreams, IntTable, MultiMap, load
from cybytepool.multimap import arrow_stream

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
TYPES = [*INTEGERS, "f2", "f4", "f8", "?", "M8[us]", "M8[D]", "m8[ns]", str, bytes]


def items_of(kind):
    """Items whose bits are anything at all, NaNs with payloads and NaT among them."""
    if kind in (str, bytes):
        short = st.text("a\0é", max_size=2) | st.text(max_size=200)
        return short if kind is str else short.map(str.encode)
    size = np.dtype(kind).itemsize
    top = 1 if kind == "?" else 2 ** (8 * size) - 1
    patterns = st.sampled_from([0, 1, top, top // 2, top // 2 + 1]) | st.integers(0, top)
    return patterns.map(lambda pattern: np.array(pattern, f"u{size}").view(kind)[()])


def column(items, kind):
    return items if kind in (str, bytes) else np.array(items, kind)


@settings(max_examples=250)
@given(data=st.data())
def test_it_agrees_with_a_dict_of_lists_for_any_split(data, tmp_path_factory):
    key = data.draw(st.sampled_from([*INTEGERS, str, bytes]))
    kinds = data.draw(st.lists(st.sampled_from(TYPES), min_size=1, max_size=4))
    fields = dict(zip("abcd", kinds, strict=False))
    is_table = len(kinds) > 1 or data.draw(st.booleans())
    keys = st.sampled_from(data.draw(st.lists(items_of(key), min_size=1, max_size=5)))
    rows = st.lists(st.tuples(keys, st.tuples(*map(items_of, kinds))), max_size=9)
    whole, model = MultiMap(key, fields if is_table else kinds[0]), collections.defaultdict(list)
    path = tmp_path_factory.getbasetemp() / "multimap"

    for batch in data.draw(st.lists(rows, max_size=5)):
        how = data.draw(st.sampled_from(["singly", "arrays", "lists", "shard"]))
        target = whole
        if how == "shard":
            target = MultiMap(key, dict(reversed(fields.items())) if is_table else kinds[0])
        if how == "singly":
            for each, row in batch:
                target.add(each, dict(zip(fields, row, strict=True)) if is_table else row[0])
        else:
            wrap = column if how == "arrays" else lambda items, _: items
            table = {
                name: wrap([row[place] for _, row in batch], kind)
                for place, (name, kind) in enumerate(fields.items())
            }
            target.add_many(
                wrap([each for each, _ in batch], key), table if is_table else table["a"]
            )
        if how == "shard":
            whole.merge(target)
        for each, row in batch:
            model[each].append(row)

        step = data.draw(st.sampled_from(["", "", "compact", "pickle", "load", "map"]))
        if step == "compact":
            whole.compact()
        elif step == "pickle":
            whole = pickle.loads(pickle.dumps(whole))
        elif step:
            whole.save(path)
            whole = load(path, mmap=step == "map")

        expected = [
            (each, [bits(column([row[at] for row in rows], kind)) for at, kind in enumerate(kinds)])
            for each, rows in model.items()
        ]
        assert entries(whole) == expected


def test_long_keys_and_large_batches():
    rng = np.random.default_rng(0)
    keys = np.where(rng.random(200_000) < 0.3, 7, rng.integers(-(2**40), 2**40, 200_000) >> 24)
    values = {
        "n": rng.integers(-999, 999, 200_000),
        "s": np.array(["ab", "c" * 50, ""] * 70_000)[:200_000],
    }
    single, table = MultiMap("i8", "i2"), MultiMap("i8", {"n": "i2", "s": str})
    single.add_many(keys, values["n"])
    table.add_many(keys, values)
    first_seen = np.sort(np.unique(keys, return_index=True)[1])
    for exported, offsets, found in single.export(), table.export():
        np.testing.assert_array_equal(exported, keys[first_seen])
        order = np.argsort(np.repeat(exported, np.diff(offsets)), kind="stable")
        for name, array in found.items() if isinstance(found, dict) else [("n", found)]:
            np.testing.assert_array_equal(
                array[order], values[name][np.argsort(keys, kind="stable")]
            )
    assert single[7].tolist() == table[7]["n"].tolist() == values["n"][keys == 7].tolist()


def test_long_chains_are_read_whole_through_batches_that_stop_among_them(monkeypatch):
    pa, m = library("pyarrow"), MultiMap(int, {"n": int, "s": bytes})
    monkeypatch.setattr(arrow_stream, "BATCH_BYTES", 100_000)
    numbers = np.arange(60_000)
    m.add_many(numbers % 12, {"n": numbers, "s": [b"twenty bytes of text"] * 60_000})
    reader = pa.RecordBatchReader.from_stream(m)
    batches = [reader.read_next_batch(), reader.read_next_batch()]
    m.compact()  # so what the stream knows of the slices is out of date
    m.add_many(numbers % 12, {"n": numbers, "s": [b"twenty bytes of text"] * 60_000})
    found = pa.Table.from_batches([*batches, *reader])["n"].to_pylist()
    assert found == [numbers[key::12].tolist() * (1 + (key >= 2)) for key in range(12)]


def test_it_reads_like_a_dict():
    m = MultiMap(str, float)
    m.add_many(["b", "a", "b"], [1, 2, 3])
    assert (list(m), list(m.keys()), len(m), "a" in m, bool(m)) == (["b", "a"],) * 2 + (
        2,
        True,
        True,
    )
    assert [(key, values.tolist()) for key, values in m.items()] == [("b", [1, 3]), ("a", [2])]
    assert [len(values) for values in m.values()] == [*map(len, dict(m).values())] == [2, 1]
    assert (m.get("z"), m.get("z", 5), m.key_type, m.value_type) == (None, 5, str, "f8")
    m.merge(m)
    assert (m["b"].tolist(), "2 keys" in repr(m)) == ([1, 3, 1, 3], True)
    m.clear()
    assert (len(m), m.bytes_used, m.export()[1].tolist()) == (0, 0, [0])
    with pytest.raises(KeyError, match="b"):
        m["b"]


@pytest.mark.parametrize(
    ("key", "present", "impossible"),
    [
        ("u1", 0, [256, -1, 2**70, 0.5, "0", None]),
        ("i8", -1, [2**64 - 1, float("nan"), b"", ()]),
        (str, "", [b"", None, 0, "\ud800", "x" * 40_000]),
        (bytes, b"", ["", None, 0]),
    ],
)
def test_a_key_that_cannot_be_there_is_just_absent(key, present, impossible):
    m = MultiMap(key, "i4")
    m.add(present, 7)
    assert [each in m or m.get(each) for each in impossible] == [None] * len(impossible)
    offsets, values = m.get_many(iter([*impossible, present, present]))
    assert (np.diff(offsets).tolist(), values.tolist()) == ([0] * len(impossible) + [1, 1], [7, 7])


def payload(m):
    return len(m.__reduce_ex__(4)[1][-1])


def test_small_negative_numbers_and_timestamps_are_short():
    numbers, times = MultiMap("i8", "i8"), MultiMap("i8", "M8[us]")
    numbers.add_many([0] * 100, range(-50, 50))
    month = np.linspace(0, 31 * 86_400e6, 10_000).astype("m8[us]")
    times.add(0, np.datetime64("NaT", "s"))
    times.add_many([0] * 10_000, np.datetime64("2031-01-01") + month)
    assert (payload(numbers), payload(times) < 6.5 * 10_000) == (100, True)


@pytest.mark.parametrize(
    ("kind", "good", "bad", "error", "message"),
    [
        ("i1", 1, 128, OverflowError, "128; int8 holds -128 to 127"),
        ("u8", 1, -1, OverflowError, "-1; uint64"),
        ("?", 1, 2, OverflowError, "2; bool"),
        ("i4", 1, 1.5, TypeError, "1.5: it must be int32"),
        ("f4", 1.0, 1e39, OverflowError, "float32 cannot hold"),
        ("f8", 1, 2**53 + 1, OverflowError, "float64 cannot hold"),
        ("f8", 1, 2**63 - 1, OverflowError, "float64 cannot hold"),
        ("i8", 1, None, TypeError, "missing"),
        ("?", True, None, TypeError, "missing"),
        ("i8", 1.0, 2.0**53, TypeError, "it must be int64"),
        ("u1", 1.0, 256.0, OverflowError, "256.0; uint8"),
        ("f2", 1.0, 65520.0, OverflowError, "float16 cannot hold"),
        (
            "M8[s]",
            np.datetime64(0, "ms"),
            np.datetime64(1, "ms"),
            ValueError,
            "cannot hold exactly",
        ),
        (
            "M8[ns]",
            np.datetime64(0, "D"),
            np.datetime64("2999-01-01"),
            OverflowError,
            "cannot hold",
        ),
        (str, "a", None, TypeError, "missing"),
    ],
)
@pytest.mark.parametrize("wrap", [list, np.array])
def test_a_bad_value_is_refused_with_its_field_and_row(kind, good, bad, error, message, wrap):
    m = MultiMap(str, {"n": "i8", "x": kind})
    with pytest.raises(error, match=rf"values\['x'\](\[|.* index )1.*{message}") as refusal:
        m.add_many(["a", "b"], {"n": [1, 2], "x": wrap([good, bad])})
    with pytest.raises(error, match=rf"value\['x'\].*{message}"):
        m.add("a", {"n": 1, "x": bad})
    assert (len(m), m.bytes_used, refusal.value.written) == (0, 0, 0)


@pytest.mark.parametrize(
    ("keys", "values", "error", "message"),
    [
        (["a", None], {"n": [1, 2]}, TypeError, r"keys\[1\] is missing"),
        (["a", b"b"], {"n": [1, 2]}, TypeError, "must be str, not bytes"),
        (["a", "x" * 40_000], {"n": [1, 2]}, ValueError, "index 1 has 40000 bytes"),
        (["a"], {"n": [1, 2]}, ValueError, "1 keys and.* 2 values"),
        (["a"], {"m": [1]}, ValueError, "column named 'n'"),
        (["a"], [1], TypeError, r"values\[0\] must be a tuple or a dict"),
        (["a"], np.array([1]), TypeError, "must be a list of rows, or a table"),
        (["a"], {"n": np.array([1], "m8[s]")}, TypeError, "must be int64"),
    ],
)
def test_a_refused_batch_leaves_no_key(keys, values, error, message):
    m = MultiMap(str, {"n": "i8"})
    with pytest.raises(error, match=message):
        m.add_many(keys, values)
    assert list(m) == []


@pytest.mark.parametrize(
    ("key", "value"),
    [(complex, int), (int, complex), (int, object), (int, "M8"), (int, {}), (int, None)],
)
def test_a_type_that_it_cannot_keep_is_refused(key, value):
    with pytest.raises(TypeError):
        MultiMap(key, value)


@pytest.mark.parametrize("pair", [("int64", "float64"), (int, float), ["i8", "f8"], "i8,f8"])
def test_several_types_are_never_taken_for_one(pair):
    for key, value in (int, pair), (pair, int), (int, {"a": pair}):
        with pytest.raises(TypeError, match=r'\{"count": "int64"'):
            MultiMap(key, value)
    for call in IntTable, ByteStreams().export_vints:
        with pytest.raises(TypeError):
            call(pair)


def test_a_type_used_before_keeps_the_rules_and_name_of_each_place():
    for _ in range(2):
        for value, row, name in ("int64", 2**63, "value"), ({"n": "int64"}, (2**63,), "'n'"):
            with pytest.raises(OverflowError, match=name):
                MultiMap("int64", value).add(1, row)
        with pytest.raises(OverflowError, match="key"):
            MultiMap("int64", "int64").add(2**63, 1)
        m = MultiMap("int64", "int64")
        assert len(m) == 0
        m.add(2.0, 3.0)
        assert m[2].tolist() == [3]


def test_a_class_that_names_a_dtype_is_asked_each_time():
    class Price:
        pass

    for name in "int8", "float64":
        Price.dtype = np.dtype(name)
        assert MultiMap(int, Price).value_type == Price.dtype


@pytest.mark.parametrize("size", [0, 1, 2, 7, 8, 9, 17, 33, 255, 256, 257])
def test_text_comes_back_whole_wherever_it_leaves_ascii(size):
    plain = "".join(chr(at % 128) for at in range(127, 127 + size))
    texts = [plain, *[plain[:at] + odd + plain[at + 1 :] for at in range(size) for odd in "é😀"]]
    m = MultiMap(str, str)
    m.add_many(texts, texts)
    for found in list(m), m.export()[2].tolist():
        assert found == texts
        assert [text.isascii() for text in found] == [text.isascii() for text in texts]


def test_pythons_and_pandas_times():
    pd = pytest.importorskip("pandas")
    moment = datetime.datetime(2030, 1, 2, 3, 4, 5, 6)
    zone = datetime.timezone(datetime.timedelta(hours=2))
    zoned = moment.replace(hour=5, tzinfo=zone)
    m = MultiMap(int, {"at": "M8[ns]", "took": "m8[us]"})
    times = [moment, zoned, pd.Timestamp(zoned), pd.NaT]
    m.add_many([0] * 4, {"at": times, "took": [datetime.timedelta(-1), pd.NaT] * 2})
    m.add_many([1, 1], {"at": pd.Series([zoned, None]), "took": pd.to_timedelta([-1, None], "D")})
    assert m[0]["at"].astype("M8[us]").tolist() == [moment] * 3 + [None]
    assert m[1]["at"].astype("M8[us]").tolist() == [moment, None]
    assert m[0]["took"][:2].tolist() == m[1]["took"].tolist() == [datetime.timedelta(-1), None]


TABLE = {
    "other": [0, 0, 0],
    "s": ["é", "", "a long string of text"],
    "t": np.array([1, 2, 3], "M8[ms]"),
    "x": [0.5, float("inf"), -1.0],
    "b": [True, False, True],
}
FIELDS = {"b": bool, "x": "f4", "t": "M8[us]", "s": str}


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.rec.fromarrays(list(TABLE.values()), names=list(TABLE)),
        lambda: library("pandas").DataFrame(TABLE, index=[5, 3, 1]),
        lambda: type("Events", (library("pandas").DataFrame,), {})(TABLE),
        lambda: library("polars").DataFrame(TABLE),
        lambda: type("Events", (library("polars").DataFrame,), {})(TABLE),
        lambda: library("polars").DataFrame(TABLE).to_struct(),
        lambda: library("pyarrow").table(TABLE),
        lambda: library("pyarrow").record_batch(TABLE),
        lambda: library("pyarrow").table(TABLE).to_reader(2),
    ],
)
def test_a_table_in_any_form_is_matched_by_name(make):
    m, expected = MultiMap(int, FIELDS), MultiMap(int, FIELDS)
    m.add_many([1, 2, 1], make())
    expected.add_many([1, 2, 1], TABLE)
    assert entries(m) == entries(expected)


def test_a_row_in_any_form():
    m = MultiMap(int, {"a": "i1", "b": str})
    m.add(0, collections.namedtuple("Row", "b a")("x", 1))
    m.add(0, np.array([(1, "x")], [("a", "i8"), ("b", "U1")])[0])
    m.add(0, (1, "x"))
    assert (m[0]["a"].tolist(), m[0]["b"].tolist()) == ([1] * 3, ["x"] * 3)
    with pytest.raises(TypeError, match="a tuple or a dict"):
        m.add(0, [1, "x"])
    with pytest.raises(ValueError, match="length 3, but the fields"):
        m.add(0, (1, "x", 2))
    with pytest.raises(ValueError, match="no field 'b'"):
        m.add(0, {"a": 1})


def test_a_row_that_pandas_made_all_floats_is_taken_where_that_lost_nothing():
    frame = library("pandas").DataFrame({"k": [7, 7], "n": [3, 2**53 + 1], "x": [0.5, 1.5]})
    m = MultiMap(int, {"n": int, "x": float})
    m.add(frame.iloc[0]["k"], frame.iloc[0])
    m.add(7, frame.astype({"k": "i2", "n": "i2", "x": "f4"}).iloc[0])
    m.add_many(frame["k"][:1].astype(float), frame[:1].astype(float))
    with pytest.raises(TypeError, match=r"value\['n'\] is 9007199254740992.0"):
        m.add(7, frame.iloc[1])
    assert (m[7]["n"].tolist(), m[7]["x"].tolist()) == ([3] * 3, [0.5] * 3)


def test_an_arrow_null_is_no_integer_and_no_key():
    pa, m = library("pyarrow"), MultiMap(int, int)
    with pytest.raises(TypeError, match=r"values\[1\] is missing"):
        m.add_many([0, 0], pa.array([5, None]))
    m.add_many([0], pa.array([5]))
    assert m.get_many(pa.array([None, 0]))[0].tolist() == [0, 0, 1]


def test_arrow_polars_duckdb_and_parquet_take_it(tmp_path):
    pa, parquet = library("pyarrow"), library("pyarrow.parquet")
    m = MultiMap(str, FIELDS)
    assert pa.table(m).shape == (0, 5)
    m.add_many(["k", "é", "k"], TABLE)
    expected = {"key": list(m), **{name: [m[key][name].tolist() for key in m] for name in FIELDS}}
    reader = pa.RecordBatchReader.from_stream(m)
    with parquet.ParquetWriter(tmp_path / "file", reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    assert pa.table(m).to_pydict() == parquet.read_table(tmp_path / "file").to_pydict() == expected
    assert library("polars").DataFrame(m).to_dict(as_series=False) == expected
    assert library("duckdb").sql("select key, len(x) from m").fetchall() == [("k", 2), ("é", 1)]


def test_arrow_batches_are_bounded_and_made_as_they_are_read(monkeypatch):
    pa, m = library("pyarrow"), MultiMap("u2", bytes)
    monkeypatch.setattr(arrow_stream, "BATCH_KEYS", 100)
    monkeypatch.setattr(arrow_stream, "BATCH_BYTES", 3000)
    m.add_many(range(303), [b""] * 200 + [bytes(99)] * 100 + [bytes(9000)] * 3)
    batches = list(pa.RecordBatchReader.from_stream(m))
    assert [len(batch) for batch in batches] == [100, 100, 30, 30, 30, 11, 1, 1]
    assert list(itertools.chain(*(batch["key"].to_pylist() for batch in batches))) == list(m)
    reader, kept = pa.RecordBatchReader.from_stream(m), copy.copy(m)
    m.clear()
    with pytest.raises(Exception, match="cleared, while it was being read"):
        reader.read_next_batch()
    assert pa.table(kept).schema.field("key").type == pa.uint16()


def test_keys_from_a_wrapped_iterator_are_all_looked_up():
    m, keys = MultiMap(int, int), iter([0, None, 1.0])
    m.add_many([0, 1], [5, 6])
    wrapped = type("Progress", (), {"__iter__": lambda _: (key for key in keys)})()
    assert (m.get_many(wrapped)[0].tolist(), list(reversed(m))) == ([0, 1, 1, 2], [1, 0])


def test_strings_must_be_in_order_and_text_must_be_utf8():
    m = MultiMap(str, str)
    for keys, values in ({"a", "b"}, ["x", "y"]), (["a"], {"page": ["x"]}):
        with pytest.raises(TypeError, match="list or array"):
            m.add_many(keys, values)
    pa = library("pyarrow")
    with pytest.raises(ValueError, match=r"values\[1\].*not valid UTF-8"):
        m.add_many(["a", "b"], pa.array([b"", b"ab\xf0"]).view(pa.string()))
    assert len(m) == 0


@pytest.mark.parametrize(("kind", "count"), [("M8[D]", 2**32), ("m8[D]", 2**60), ("M8[Y]", 2**60)])
def test_a_time_that_arrow_cannot_hold_is_not_wrapped(kind, count):
    m = MultiMap(int, kind)
    m.add_many([0], np.array([5], kind))
    assert library("pyarrow").table(m)["value"][0][0].as_py() == m[0].tolist()[0]
    m.add_many([0], np.array([count + 5], kind))
    with pytest.raises(Exception, match=r"cannot hold|too far"):
        library("pyarrow").table(m)


def test_times_stay_short_after_one_that_is_far_off():
    m, month = MultiMap(int, "M8[us]"), np.linspace(0, 31 * 86_400e6, 1000).astype("m8[us]")
    m.add(0, datetime.datetime(1970, 1, 1))
    m.clear()
    times = np.datetime64("2031-01-01") + month
    times[0] = np.datetime64("1970-01-01")
    m.add_many([0] * 1000, times)
    assert (payload(m) < 6500, (m[0] == times).all()) == (True, True)


@pytest.mark.parametrize("field", INTEGERS)
def test_a_lone_field_takes_columns_of_any_width_and_stride(field):
    for dtype in INTEGERS:
        low = max(np.iinfo(field).min, np.iinfo(dtype).min)
        high = min(np.iinfo(field).max, np.iinfo(dtype).max)
        for values in [low, high, 0, 1] * 20, [high, 0, 1] * 20:
            for column in np.array(values, dtype), np.array(values, dtype).repeat(2)[::2]:
                m = MultiMap("i8", field)
                m.add_many([5] * len(values), column)
                assert m[5].tolist() == values
