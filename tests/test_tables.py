"""A MultiMap of Arrow's types."""

import copy
import datetime as dt
import pickle
import random
import uuid
from decimal import Decimal
from fractions import Fraction
from itertools import chain

import numpy as np
import pytest
from support import library, only

from cybytepool import MultiMap, load
from cybytepool.multimap import arrow_stream

pa = pytest.importorskip("pyarrow")

PARIS = pa.timestamp("us", "Europe/Paris")
NOON = dt.datetime(2030, 1, 2, 12, tzinfo=dt.UTC)
CATEGORY = pa.dictionary(pa.int8(), pa.string())
INTEGERS = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]
KINDS = [
    *INTEGERS, pa.bool_(), pa.string(), pa.large_string(), pa.string_view(), pa.binary(),
    pa.large_binary(), pa.binary_view(), pa.binary(3), pa.binary(20), pa.date32(), pa.date64(),
    pa.timestamp("ms"), pa.timestamp("ns", "UTC"), PARIS, pa.time32("s"), pa.time32("ms"),
    pa.time64("us"), pa.time64("ns"), pa.duration("ms"), pa.duration("ns"), pa.decimal128(5, 2),
    pa.decimal128(19, 0), pa.decimal128(38, 9), CATEGORY, pa.dictionary(pa.uint32(), pa.string()),
    pa.dictionary(pa.int16(), pa.int32()), pa.float32(), pa.float64(), pa.null(),
]  # fmt: skip
GIVEN_OUT = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
NOT_IN_POLARS = [
    pa.float16(), pa.decimal32(9, 1), pa.decimal64(18, 18), pa.decimal256(38, -3), pa.binary(0),
    pa.uuid(), pa.timestamp("s", "+05:30"), pa.duration("s"),
    *(pa.dictionary(pa.int32(), each) for each in (pa.binary(), pa.float64(), pa.decimal128(4))),
    pa.dictionary(pa.int64(), pa.large_string(), ordered=True), pa.dictionary(pa.uint8(), PARIS),
]  # fmt: skip


def draw(rng, kind):
    """One value, as pyarrow takes it."""

    def integer(least, most):
        small = rng.randint(max(least, -200), min(most, 200))
        return rng.choice([least, most, small, small, rng.randint(least, most)])

    if pa.types.is_decimal(kind):
        return Decimal(f"{integer(1 - 10**kind.precision, 10**kind.precision - 1)}E{-kind.scale}")
    if pa.types.is_integer(kind):
        limits = np.iinfo(kind.to_pandas_dtype())
        return integer(int(limits.min), int(limits.max))
    if pa.types.is_floating(kind):
        return kind.to_pandas_dtype()(rng.choice([0.0, -1.5, float("inf"), rng.random()]))
    if pa.types.is_time(kind):
        return integer(0, 86_400 * 1000 ** ["s", "ms", "us", "ns"].index(kind.unit) - 1)
    if pa.types.is_date(kind):
        return dt.date(1970, 1, 1) + dt.timedelta(integer(-700_000, 2_000_000))
    if pa.types.is_temporal(kind):
        return integer(-(10**9), 10**9) * (1 if kind.unit == "s" else 1000)
    if kind == pa.uuid() or pa.types.is_fixed_size_binary(kind):
        return rng.choice([bytes, rng.randbytes])(kind.byte_width)
    if "string" in str(kind) or "binary" in str(kind):
        text = "".join(rng.choices("a\0é字", k=rng.choice([0, 1, 5, 12, 13, 300])))
        return text if "string" in str(kind) else text.encode()
    return None if kind == pa.null() else rng.random() < 0.5


def chunk_of(rng, kind, items, order):
    """A slice of a longer array."""
    before, after = (items[:1] * rng.choice([0, 0, 3, 9]) for _ in range(2))
    items = before + items + after
    if pa.types.is_dictionary(kind):
        entries = list(dict.fromkeys(item for item in reversed(items) if item is not None))
        entries = order if kind.ordered else entries
        codes = [None if item is None else entries.index(item) for item in items]
        array = pa.DictionaryArray.from_arrays(
            pa.array(codes, kind.index_type),
            pa.array(entries, kind.value_type),
            ordered=kind.ordered,
        )
    else:
        array = pa.array(items, kind)
    return array[len(before) : len(items) - len(after)]


def column_of(rng, field, size):
    plain = getattr(field.type, "value_type", field.type)
    choices = [draw(rng, plain) for _ in range(3 if field.name.startswith("k") else 30)]
    gaps = rng.choice([0, 0.1, 0.9, 1]) if field.nullable else 0
    items = [None if rng.random() < gaps else rng.choice(choices) for _ in range(size)]
    cuts = sorted(rng.choices(range(size + 1), k=rng.randrange(3)))
    parts = [items[start:end] for start, end in zip([0, *cuts], [*cuts, size], strict=True)]
    order = list(dict.fromkeys(choices))
    return pa.chunked_array([chunk_of(rng, field.type, part, order) for part in parts], field.type)


def table_of(rng, kinds):
    keys = [pa.field(f"k{n}", rng.choice(KINDS)) for n in range(rng.choice([1, 1, 2, 3]))]
    fields = [
        pa.field(f"v{n}", kind, nullable=kind == pa.null() or rng.random() < 0.8)
        for n, kind in enumerate(rng.sample(kinds, rng.choice([1, 1, 3, 6])))
    ]
    schema, size = pa.schema(keys + fields), rng.choice([0, 1, 9, 400])
    return pa.table([column_of(rng, field, size) for field in schema], schema=schema), keys


def rows_in(table):
    """With Arrow's scalars where Python's objects would lose precision."""
    columns = [
        list(each) if getattr(each.type, "unit", "") == "ns" else each.to_pylist()
        for each in table.columns
    ]
    return list(zip(*columns, strict=True))


def built_in_pieces(rng, table, keys, path):
    names = [field.name for field in keys]
    key_type = pa.schema(keys) if len(keys) > 1 else keys[0]
    made, start = MultiMap(key_type, table.schema), 0
    while start < len(table):
        part = table[start : start + rng.choice([1, 50, 400])]
        start += len(part)
        how = rng.choice(["table", "whole", "stream", "shard", "shard", "rows", "singly"])
        if any(getattr(it.type, "ordered", False) for it in table.schema):
            how = "whole"  # as rows say nothing of an order
        shuffled = pa.schema(rng.sample(list(table.schema), table.num_columns))
        target = (
            MultiMap(key_type, rng.choice([table.schema, shuffled])) if how == "shard" else made
        )
        if how in ("rows", "singly"):
            their_keys = [row if len(keys) > 1 else row[0] for row in rows_in(part.select(names))]
            rows = rows_in(part.drop_columns(names))
            if how == "rows":
                made.add_many(their_keys, rows)
            for pair in zip(their_keys, rows, strict=True) if how == "singly" else ():
                made.add(*pair)
        else:
            rows = only("__arrow_c_stream__", part.to_reader()) if how == "stream" else part
            target.add_many(*[rows if len(keys) > 1 else part["k0"]] * (how != "whole"), rows)
        if how == "shard":
            made.merge(target)
        step = rng.choice(["", "", "compact", "pickle", "load", "map"])
        if step == "compact":
            made.compact()
        elif step == "pickle":
            made = pickle.loads(pickle.dumps(made))
        elif step:
            made.save(path)
            made = load(path, mmap=step == "map")
    return made


def check_types(found, table, keys):
    found.validate(full=True)
    fields = [it.with_type(GIVEN_OUT.get(it.type, it.type)) for it in table.schema]
    lists = [pa.field(it.name, pa.large_list(it.with_name("item"))) for it in fields[len(keys) :]]
    assert found.schema == pa.schema(fields[: len(keys)] + lists)


@pytest.mark.parametrize("seed", range(150))
def test_any_flat_table_comes_out_as_polars_groups_it(seed, tmp_path, monkeypatch):
    pl, rng = pytest.importorskip("polars", "2"), random.Random(seed)
    monkeypatch.setattr(arrow_stream, "BATCH_BYTES", rng.choice([300, 1 << 22]))
    table, keys = table_of(rng, KINDS)
    made = built_in_pieces(rng, table, keys, tmp_path / "map")
    check_types(pa.table(made), table, keys)
    groups = pl.from_arrow(table).group_by([key.name for key in keys], maintain_order=True)
    expected, found = groups.agg(pl.all()), pl.DataFrame(made)
    assert (found.schema, found.equals(expected)) == (expected.schema, True)


@pytest.mark.parametrize("seed", range(60))
def test_any_flat_table_comes_out_as_a_dict_of_lists_has_it(seed, tmp_path):
    library("pandas")  # for nanoseconds
    rng, model = random.Random(-seed), {}
    table, keys = table_of(rng, NOT_IN_POLARS + rng.sample(KINDS, 6))
    made = built_in_pieces(rng, table, keys, tmp_path / "map")
    for row in rows_in(table):
        model.setdefault(row[: len(keys)], []).append(row[len(keys) :])
    found = pa.table(made)
    check_types(found, table, keys)
    assert rows_in(found.select(range(len(keys)))) == list(model)
    lists = found.drop_columns([key.name for key in keys]).to_batches()
    flat = [pa.table({name: it[name].flatten() for name in it.column_names}) for it in lists]
    assert [*chain(*map(rows_in, flat))] == [*chain(*model.values())]
    assert [len(each) for each in found["v0"]] == [*map(len, model.values())]

    their_keys, offsets, values = made.export()
    for sought in their_keys, list(made), found if len(keys) > 1 else found["k0"]:
        assert made.get_many(sought)[0].tolist() == offsets.tolist()
    for key, start, end in zip(made, offsets, offsets[1:], strict=False):
        assert (key, {name: array[start:end] for name, array in values.items()}) in made.items()


def one(kind, *columns):
    made = MultiMap(int, {"x": kind})
    for column in columns:
        made.add_many([0] * len(column), {"x": column})
    return made


def through(kind, *columns):
    return pa.table(one(kind, *columns))["x"][0].values


def test_python_gets_masked_arrays_and_objects():
    table = pa.table({
        "n": [1, None], "x": [None, float("nan")], "s": ["a", None], "none": [None, None],
        "at": pa.array([NOON, None], PARIS), "time": [dt.time(1, 2), None],
        "price": [None, Decimal("-1.50")], "kind": pa.array([None, "k"], CATEGORY),
        "id": pa.array([b"ab", None], pa.binary(2)),
    })  # fmt: skip
    made = MultiMap(int, table.schema)
    made.add_many([0, 0], table)
    for values in made[0], made.export()[2]:
        assert str({name: array.tolist() for name, array in values.items()}) == str({
            "n": [1, None], "x": [None, float("nan")], "s": ["a", None], "none": [None, None],
            "at": [NOON.replace(tzinfo=None), None], "time": [dt.timedelta(seconds=3720), None],
            "price": [None, Decimal("-1.50")], "kind": [None, "k"], "id": [b"ab", None],
        })  # fmt: skip
    assert one(pa.int8(), [1])[0]["x"].mask.tolist() == [False]
    assert type(one(pa.field("x", pa.int8(), nullable=False), [1])[0]["x"]) is np.ndarray
    assert (0, {**made[0], "n": [1, 0]}) not in made.items()
    again = MultiMap(made.key_type, made.value_type)
    assert (pa.field(again.value_type["at"]).type, again.merge(made)) == (PARIS, None)


def test_a_lone_key_and_value_keep_their_names_and_the_key_is_left_out_of_the_values():
    user, cost = pa.field("user", pa.string()), pa.field("cost", pa.int8())
    assert pa.table(MultiMap(user, pa.schema([cost, user]))).column_names == ["user", "cost"]
    assert pa.table(MultiMap(user, cost)).column_names == ["user", "cost"]
    assert pa.table(MultiMap(user.type, cost.type)).column_names == ["key", "value"]
    with pytest.raises(TypeError, match="one or more fields"):
        MultiMap(user, pa.schema([user]))
    with pytest.raises(TypeError, match="2 fields named 'cost'"):
        MultiMap(user, pa.schema([cost, cost]))


def pandas(items, dtype=None):
    return lambda: library("pandas").Series(items, dtype=dtype)


@pytest.mark.parametrize(
    ("kind", "column", "expected"),
    [
        (pa.int8(), pa.array([2.0, None]), [2, None]),
        (pa.int8(), np.array([2.0, np.nan]), [2, None]),
        (pa.int8(), np.ma.array([2, 999], mask=[0, 1]), [2, None]),
        (pa.int8(), pa.array([Decimal("2.00"), None]), [2, None]),
        (pa.int8(), pandas([2, None], "Int64"), [2, None]),
        (pa.uint64(), pa.array([2**64 - 1, None], pa.decimal128(38)), [2**64 - 1, None]),
        (pa.float32(), pa.array([0.5, None]), [0.5, None]),
        (pa.float64(), pa.array([Decimal("0.25"), None]), [0.25, None]),
        (pa.decimal128(5, 2), pa.array([Decimal("1.5"), None]), [Decimal("1.5"), None]),
        (pa.decimal128(5, 2), pa.array([Decimal("1.500")], pa.decimal256(50, 9)), [1.5]),
        (pa.decimal128(38, 2), pa.array([10**30, -1], pa.decimal128(31)), [10**30, -1]),
        (pa.decimal128(5, 2), np.array([-999, 7]), [-999, 7]),
        (pa.decimal128(5, 2), np.array([0.25, np.nan]), [0.25, None]),
        (pa.decimal128(5, 2), pa.nulls(1), [None]),
        (pa.decimal128(5, 2), [Decimal("NaN")], [None]),
        (pa.decimal128(38, 18), np.array([2**64 - 1], "u8"), [2**64 - 1]),
        (PARIS, pa.array([NOON, None], pa.timestamp("ns", "Asia/Tokyo")), [NOON, None]),
        (PARIS, pandas([NOON, None]), [NOON, None]),
        (PARIS, np.array(["NaT"], "M8[s]"), [None]),
        (pa.date32(), np.array(["2030-01-02", "NaT"], "M8[ns]"), [NOON.date(), None]),
        (pa.time32("s"), pa.array([dt.time(1), None]), [dt.time(1), None]),
        (pa.time32("s"), np.array([60], "m8[m]"), [dt.time(1)]),
        (pa.string(), pandas(["a", np.nan, None], object), ["a", None, None]),
        (pa.string(), pandas(["a", None], "category"), ["a", None]),
        (pa.string(), pandas(["a", None], "string[python]"), ["a", None]),
        (pa.string(), np.array([np.nan]), [None]),
        (pa.string(), pa.array(["a" * 20, None], pa.string_view()), ["a" * 20, None]),
        (CATEGORY, np.array(["b", "a", "b"]), ["b", "a", "b"]),
        (CATEGORY, pandas([None, None], "category"), [None, None]),
        (pa.binary(2), np.array([b"a\0"]), [b"a\0"]),
        (pa.binary(2), pa.array([None, b"ab"]), [None, b"ab"]),
        (pa.uuid(), [uuid.UUID(int=5), None], [uuid.UUID(int=5), None]),
    ],
)
def test_a_column_of_another_type_is_converted_if_it_comes_through_exactly(kind, column, expected):
    found = through(kind, column() if callable(column) else column)
    assert (found.type, found.to_pylist()) == (kind, expected)


@pytest.mark.parametrize(
    ("kind", "good", "bad", "error"),
    [
        (pa.int8(), 1, 128, OverflowError),
        (pa.int8(), 1.0, 1.5, TypeError),
        (pa.int8(), Decimal(1), Decimal("1.5"), OverflowError),
        (pa.float64(), Decimal(1), Decimal("0.1"), OverflowError),
        (pa.decimal128(5, 2), Decimal(1), Decimal("1.001"), OverflowError),
        (pa.decimal128(5, 2), 999, 1000, OverflowError),
        (pa.decimal128(5, 2), 0.5, 0.1, OverflowError),
        (pa.decimal128(5, 2), None, "1", TypeError),
        (PARIS, None, dt.datetime(2030, 1, 1), TypeError),
        (pa.timestamp("s", "UTC"), NOON, NOON.replace(microsecond=1), OverflowError),
        (pa.date32(), dt.datetime(2030, 1, 1), dt.datetime(2030, 1, 1, 1), OverflowError),
        (pa.date64(), dt.datetime(2030, 1, 1), dt.datetime(2030, 1, 1, 1), OverflowError),
        (pa.time32("s"), dt.time(1), dt.time(1, microsecond=1), OverflowError),
        (pa.time32("s"), dt.timedelta(0), dt.timedelta(1), OverflowError),
        (pa.duration("s"), None, dt.time(1), TypeError),
        (pa.binary(2), b"ab", b"abc", ValueError),
        (pa.null(), None, 0, TypeError),
        (pa.string(), None, 5, TypeError),
        (pa.int8(), None, "5", TypeError),
        (CATEGORY, "a", "a" * 40_000, ValueError),
    ],
)
@pytest.mark.parametrize("wrap", [list, pa.array])
def test_what_does_not_come_through_is_refused_with_its_field_and_row(kind, good, bad, error, wrap):
    made = MultiMap(int, {"x": kind})
    with pytest.raises(error, match=r"values\['x'\](\[2\]|.*index 2)"):
        made.add_many([0] * 3, {"x": wrap([None, good, bad])})
    with pytest.raises(error, match=r"value\['x'\]"):
        made.add(0, (bad,))
    assert len(made) == 0


def test_floats_are_rounded_whatever_they_come_in():
    for wrap in list, np.array, pa.array:
        assert through(pa.float32(), wrap([0.1])).to_pylist() == [np.float32(0.1)]


@pytest.mark.parametrize("kind", [pa.int8(), pa.float64(), PARIS, pa.string(), pa.decimal128(3)])
def test_a_null_is_refused_by_a_field_that_is_not_nullable(kind):
    for column in pa.nulls(1, kind), [None]:
        with pytest.raises(TypeError, match=r"values\['x'\].*0.* is missing"):
            one(pa.field("x", kind, nullable=False), column)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (pa.list_(pa.int8()), "nested"),
        (pa.struct([("a", pa.int8())]), "nested"),
        (pa.map_(pa.int8(), pa.int8()), "nested"),
        (pa.dictionary(pa.int8(), pa.list_(pa.int8())), "nested"),
        (pa.decimal256(39), "39 digits"),
        (pa.month_day_nano_interval(), "intervals"),
    ],
)
def test_a_type_that_cannot_be_stored_is_refused_by_name(kind, message):
    with pytest.raises(TypeError, match=f"'tags'.*{message}"):
        MultiMap(int, pa.schema([("n", pa.int8()), ("tags", kind)]))


def test_values_that_look_like_nulls_are_kept():
    for size in 2, 4, 8:
        bits = np.array([0x7FF5A5A5A5A5A5A5 >> (64 - 8 * size)] * 3, f"u{size}")
        column = pa.array(bits.view(f"f{size}"), mask=np.array([False, True, False]))
        found = through(column.type, column)
        assert found.view(pa.from_numpy_dtype(bits.dtype)).to_pylist() == [bits[0], None, bits[0]]
    least = pa.array([-(2**63), None, 0]).view(PARIS)
    assert through(PARIS, least) == least


def test_what_lies_under_a_null_does_not_matter():
    def with_a_null(array):
        buffers = [pa.py_buffer(b"\2"), *array.buffers()[1:]]
        return pa.Array.from_buffers(array.type, 2, buffers)

    text = with_a_null(pa.array([b"\xff", "é".encode()]).view(pa.string()))
    assert through(pa.string(), text).to_pylist() == [None, "é"]
    assert through(CATEGORY, text).dictionary.to_pylist() == ["é"]
    assert through(pa.int8(), with_a_null(pa.array([999, 1]))).to_pylist() == [None, 1]


def size_of(made):
    return len(made.__reduce_ex__(4)[1][-1])


@pytest.mark.parametrize("column", [[127] * 99, [0.5] * 99, ["a" * 127] * 99, [NOON] * 99])
def test_a_nullable_field_with_no_null_takes_no_more_room(column):
    kind = pa.array(column).type
    assert size_of(one(kind, column)) == size_of(one(pa.field("", kind, False), column))


def test_a_category_is_stored_once_and_a_large_dictionary_is_not_sent_whole(monkeypatch):
    assert size_of(one(CATEGORY, ["a long name"] * 1000)) == 1000
    monkeypatch.setattr(arrow_stream, "BATCH_KEYS", 1000)
    names = pa.array(np.arange(70_000)).cast(pa.string())
    made = MultiMap(int, pa.dictionary(pa.int32(), pa.string()))
    made.add_many(range(70_000), names)
    lists = pa.table(made)["value"]
    assert {len(chunk.values.dictionary) for chunk in lists.chunks} == {1000}
    assert lists.to_pylist()[-1] == made[69_999].tolist() == ["69999"]


def test_ordered_categories_keep_their_order():
    pd = library("pandas")
    sizes = pd.Categorical(["L", "S"], ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"k": sizes, "v": sizes})
    table = pa.Table.from_pandas(frame)
    for given in frame, table:
        made = MultiMap(table.schema.field("k"), table.schema)
        made.add_many(given["k"], given)
        found = pa.table(copy.copy(made))
        for array in found["k"].chunk(0), found["v"].chunk(0).values:
            assert (array.dictionary.to_pylist(), array.to_pylist()) == ([*"SML"], ["L", "S"])


def test_a_polars_schema_keeps_its_enums_and_wide_integers():
    pl = pytest.importorskip("polars", "2")
    schema = {"k": pl.Int8, "e": pl.Enum(["é;", "b", "a"]), "c": pl.Categorical, "n": pl.Int128}
    frame = pl.DataFrame([(1, "a", "x", -(2**127)), (1, None, None, 5)], schema, orient="row")
    made = MultiMap(frame.select("k").schema, frame.schema)
    made.add_many(frame, frame)
    found, expected = pl.DataFrame(copy.copy(made)), frame.group_by("k").agg(pl.all())
    assert (found.schema, found.equals(expected)) == (expected.schema, True)
    assert made[(1,)]["n"].tolist() == [-(2**127), 5]
    with pytest.raises(ValueError, match="'z', which is not among its categories"):
        made.add((1,), ("z", "z", 0))


def test_a_stopped_stream_gives_back_times_that_still_have_their_zone():
    times = pa.array([1, 1000, 2], pa.timestamp("ns", "UTC"))
    for column in times, times.view(PARIS):
        made, table = MultiMap(int, {"at": column.type, "n": "u1"}), pa.table({"at": column})
        with pytest.raises(OverflowError) as stopped:
            made.add_many(iter(range(3)), table.append_column("n", [[1, 2, -1]]).to_reader())
        made.add_many(*zip(*stopped.value.unwritten[:2], strict=True))
        assert made.export()[2]["at"].astype("i8").tolist() == [1, 1000]


def test_rows_in_which_every_field_is_at_its_largest_leave_the_next_alone():
    kinds = [pa.int64(), pa.uint64(), pa.duration("s"), *[pa.decimal128(38)] * 2]
    schema = pa.schema(zip("abcde", kinds, strict=True))
    longest = [-(2**63), 2**64 - 1, 2**63 - 1, 10**38 - 1, 1 - 10**38]
    table = pa.table([[each, 300, each] for each in longest], schema=schema)
    made, keyed = MultiMap(int, schema), MultiMap(schema, int)
    made.add_many([0] * 3, table)
    keyed.add_many(table, [0] * 3)
    assert pa.table(copy.copy(made))["a"][0].as_py() == table["a"].to_pylist()
    assert pa.table(keyed).drop_columns("value") == table[:2]


@pytest.mark.parametrize("seed", range(40))
def test_decimals_change_their_scale_exactly_or_not_at_all(seed):
    rng = random.Random(seed)
    given = pa.decimal256(45, 3) if seed % 4 else pa.decimal128(38, rng.randrange(38))
    kind = pa.decimal128(38, rng.randrange(-3, 38))
    for _ in range(20):
        digits = rng.choice([2**64, 2**96, 2**125, 1, rng.getrandbits(rng.randrange(1, 120))])
        digits = min(digits * 10 ** rng.choice([0, 0, 12, 30]), 10**given.precision - 1)
        number = Decimal(f"{rng.choice('+-')}{digits}E{-given.scale}")
        unscaled = Fraction(number) * Fraction(10) ** kind.scale
        column = pa.array([number, None], given)
        if unscaled.denominator == 1 and abs(unscaled) < 10**38:
            assert one(kind, column)[0]["x"].tolist() == [number, None]
        else:
            with pytest.raises(OverflowError):
                one(kind, column)


def test_types_that_hold_the_same_merge_whatever_their_layout_and_notes():
    made = MultiMap(pa.field("k", pa.int8(), False), pa.field("a", pa.string()))
    other = MultiMap(pa.int8(), pa.field("b", pa.string_view(), metadata={"PARQUET:field_id": "1"}))
    other.add(1, "x")
    made.merge(other)
    assert pa.table(made).to_pydict() == {"k": [1], "a": [["x"]]}


def test_a_decimal_nan_is_no_null_among_floats():
    m = MultiMap(int, pa.float64())
    m.add(1, Decimal("NaN"))
    m.add_many([1], [Decimal("NaN")])
    (values,) = pa.table(m).column(1).to_pylist()
    assert [str(value) for value in values] == ["nan", "nan"]
