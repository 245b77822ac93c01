"""A value is stored the same, or refused the same, singly and in an array. A null is NaN or NaT."""

import datetime
import itertools
from decimal import Decimal

import numpy as np
import pytest
from support import bits, entries, library

from cybytepool import MultiMap

NUMBER_TYPES = ["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8"]
UNITS = ["Y", "M", "W", "D", "h", "s", "10ms", "us", "ns", "ps"]
TIME_TYPES = [f"{kind}8[{unit}]" for kind in "Mm" for unit in UNITS]
EDGES = [0, 1, 2, 127, 128, 255, 256, 2048, 2049, 65504, 65519, 65520]
EDGES += [2**bits + step for bits in (24, 31, 53, 63) for step in (-1, 0, 1)] + [2**64 - 1]
FLOATS = [*map(float, EDGES), 0.1, 1e-50, 3.4028235e38, 3.4028236e38, 1e300, np.inf, np.nan]


def stored(field, values):
    m = MultiMap(int, field)
    try:
        m.add_many([0] * len(values), values)
    except (TypeError, OverflowError) as error:
        return TypeError if isinstance(error, TypeError) else OverflowError
    return bits(m[0])


@pytest.mark.parametrize("field", NUMBER_TYPES)
@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_numbers(field):
    arrays = [np.array([number], "u8") for number in EDGES]
    arrays += [np.array([-number], "i8") for number in EDGES if number <= 2**63]
    arrays += [np.array([flag]) for flag in (True, False)]
    for number, sign, kind in itertools.product(FLOATS, (1, -1), ("f2", "f4", "f8")):
        arrays.append(np.array([sign * number]).astype(kind))
    for array in arrays:
        assert stored(field, list(array)) == stored(field, array), array
        if array.dtype.itemsize == 8:
            assert stored(field, array.tolist()) == stored(field, array), array


def test_integers_too_large_for_any_array():
    assert stored("f8", [2**80, -(2**1000)]) == bits(np.array([2.0**80, -(2.0**1000)]))
    for field, number in ("f8", 2**80 + 1), ("f4", 2**200), ("f8", 2**5000), ("u8", 2**64):
        assert stored(field, [number]) is OverflowError


@pytest.mark.parametrize("field", TIME_TYPES)
def test_times(field):
    counts = [0, 1, -1, 7 * 86_400, -(10**9), 10**12]
    for kind, count in itertools.product(TIME_TYPES, counts):
        array = np.array([count], kind)
        if field[-3:-1] != "ps" != kind[-3:-1] or field == kind:
            assert stored(field, list(array)) == stored(field, array), array
        (item,) = array.tolist()
        if isinstance(item, datetime.date | datetime.timedelta) and abs(count) < 10**6:
            as_given = np.array(
                [item], f"{kind[:2]}[{'D' if type(item) is datetime.date else 'us'}]"
            )
            if array.astype(as_given.dtype).astype(kind) == array:
                assert stored(field, [item]) == stored(field, as_given), item


def test_only_a_months_first_moment_is_that_month():
    first = datetime.datetime(1969, 10, 1)
    assert stored("M8[3M]", [first, first.date()]) == bits(np.array([-1, -1], "M8[3M]"))
    for later in first.replace(microsecond=1), first.replace(day=2), first.replace(month=11):
        assert stored("M8[3M]", [later]) is OverflowError


@pytest.mark.parametrize("field", ["M8[s]", "M8[ns]"])
def test_a_time_with_a_zone_becomes_utc_even_past_the_year_9999(field):
    zone = datetime.timezone(datetime.timedelta(hours=-2))
    moment = datetime.datetime(2030, 1, 2, 23, tzinfo=zone)
    assert stored(field, [moment]) == bits(np.array(["2030-01-03T01"], field))
    last = stored(field, [moment.replace(9999, 12, 31)])
    assert last == (OverflowError if "ns" in field else bits(np.array(["10000-01-01T01"], field)))


def pd():
    return library("pandas")


def pa():
    return library("pyarrow")


FLOAT_GAPS = [
    lambda: [None, 2],
    lambda: [pd().NA, 2],
    lambda: np.ma.array([np.iinfo("i8").max, 2], mask=[1, 0]),
    lambda: list(np.ma.array([9, 2], mask=[1, 0])),
    lambda: pd().Series([np.nan, 2]).array,
    lambda: pd().Series([None, 2], dtype="Int64"),
    lambda: pd().Series([None, 2], dtype="Float64"),
    lambda: pd().Series([None, 2], dtype="category"),
    lambda: pd().Series([np.nan, 2], dtype="Sparse"),
    lambda: pa().chunked_array([[None], [2]], pa().int8()),
    lambda: list(pa().array([None, 2.0])),
    lambda: library("polars").Series([None, 2.0]),
]
MOMENT = datetime.datetime(2030, 1, 2)
TIME_GAPS = [
    lambda: [None, MOMENT],
    lambda: pd().Series([np.nan, MOMENT.date()]),
    lambda: [pd().NaT, pd().Timestamp(MOMENT)],
    lambda: pd().Series([None, MOMENT]).array,
    lambda: pd().Series([None, MOMENT]).dt.tz_localize("UTC").astype("category"),
    lambda: pa().array([None, MOMENT.date()]),
    lambda: library("polars").Series([None, MOMENT]).dt.replace_time_zone("UTC"),
]


@pytest.mark.parametrize("column", FLOAT_GAPS)
@pytest.mark.parametrize("field", ["f2", "f8"])
def test_a_null_in_a_float_field_is_nan(column, field):
    assert stored(field, column()) == bits(np.array([np.nan, 2], field))
    assert stored(int, column()) is TypeError


@pytest.mark.parametrize("column", TIME_GAPS)
def test_a_null_in_a_time_field_is_nat(column):
    assert stored("M8[ms]", column()) == bits(np.array([None, MOMENT], "M8[ms]"))


def test_a_large_integer_beside_a_gap_is_not_rounded():
    m, column = MultiMap(int, int), pd().Series([2**53 + 1, None], dtype="Int64")
    m.add_many([2**53, 2**53 + 1], [5, 6])
    for form in column, column.astype("category"):
        assert (stored("f8", form), m.get_many(form)[1].tolist()) == (OverflowError, [6])


def test_nan_and_nat_survive_parquet_and_our_own_export(tmp_path):
    parquet, fields = library("pyarrow.parquet"), {"x": "f4", "at": "M8[us]", "took": "m8[us]"}
    frame = pd().DataFrame(
        {"x": [np.nan, 1], "at": [MOMENT, None], "took": pd().to_timedelta([None, 1], "s")}
    )
    frame.to_parquet(tmp_path / "file")
    direct, read, exported = (MultiMap(int, fields) for _ in range(3))
    direct.add_many([0, 0], frame)
    read.add_many([0, 0], parquet.read_table(tmp_path / "file"))
    table = pa().table(direct)
    exported.add_many([0, 0], {name: table[name][0].values for name in fields})
    assert entries(read) == entries(exported) == entries(direct)


@pytest.mark.parametrize("nan", ["NaN", "sNaN"])
def test_a_decimal_nan_is_a_float_nan(nan):
    m = MultiMap(int, "float32")
    m.add(1, Decimal(nan))
    assert np.isnan(m[1]).tolist() == [True]
