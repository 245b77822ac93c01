"""Three laws, over every type and every container."""

import datetime as dt
import importlib.util
import itertools
import random
import uuid
from decimal import Decimal

import numpy as np
import pytest
from support import library, only

from cybytepool import MultiMap

pa = pytest.importorskip("pyarrow")

HAS_FRAMES = all(map(importlib.util.find_spec, ["pandas", "polars"]))  # the sanitizers have not
NOON = dt.datetime(2030, 1, 2, 12)
TOKYO = pa.timestamp("us", "Asia/Tokyo")
INTEGERS = [0, 1, -1, 127, 128, 255, 256, 2048, 2049, 2**24 + 1, 2**31, 2**53 + 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, 0.25, 255.0, 256.0, 65520.0, 2.0**53, 1e39, 1e-60, np.inf]
TIMES = [NOON, NOON.replace(hour=0), dt.datetime(1969, 10, 1), NOON.replace(microsecond=1000)]
DURATIONS = [dt.timedelta(0), dt.timedelta(-1), dt.timedelta(hours=1), dt.timedelta(0, 0, 1000)]
TEXTS = ["", "a", "ab", "é", "a text of over twelve bytes"]

# Data of each kind, with the Arrow type that holds all of it.
DATA = {
    pa.bool_(): [False, True],
    pa.int8(): INTEGERS[:4],
    pa.int64(): INTEGERS,
    pa.uint64(): [0, 1, 256, 2**63, 2**64 - 1],
    pa.float64(): FLOATS,
    pa.decimal128(30, 3): [Decimal(n) for n in ("0", "-1", "0.25", "0.1", "255", "0.001", "1e20")],
    pa.date32(): [NOON.date(), dt.date(1969, 10, 1), dt.date(9000, 1, 1)],
    pa.timestamp("us"): TIMES,
    pa.timestamp("us", "UTC"): [time.replace(tzinfo=dt.UTC) for time in TIMES],
    pa.duration("us"): DURATIONS,
    pa.time64("us"): [dt.time(0), dt.time(1, 2), dt.time(23, 59, 59, 1000)],
    pa.string(): TEXTS,
    pa.binary(): [text.encode() for text in TEXTS[1:]] + [b"\xff" * 16],
}
NUMPY_TYPES = ["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "M8[M]", "M8[D]", "M8[s]"]
NUMPY_TYPES += ["M8[ns]", "m8[h]", "m8[us]", str, bytes]
ARROW_TYPES = [
    *DATA, pa.float32(), pa.decimal128(5, 2), pa.date64(), pa.timestamp("s"), TOKYO, pa.null(),
    pa.time32("s"), pa.duration("ms"), pa.string_view(), pa.binary(2), pa.uuid(),
    pa.dictionary(pa.int8(), pa.string()), pa.dictionary(pa.uint32(), pa.float64()),
    pa.dictionary(pa.int16(), TOKYO),
]  # fmt: skip
TYPES = [*NUMPY_TYPES, *ARROW_TYPES, *(pa.field("", kind, False) for kind in list(DATA)[2::2])]
each_type = pytest.mark.parametrize("kind", TYPES, ids=str)


def containers(items, kind):
    """The same items in each. NumPy's times are left out, as they alone may be taken as UTC."""
    array = pa.array(items, kind)
    found = {
        "list": items,
        "tuple": tuple(items),
        "objects": np.array(items, object),
        "Arrow scalars": list(array),
        "Arrow": array,
        "chunks": pa.chunked_array([array[:1], array[1:]]),
        "dictionary": pa.DictionaryArray.from_arrays(pa.array(range(len(items)), "i4"), array),
        "capsule": only("__arrow_c_array__", array),
    }
    if pa.types.is_primitive(kind) and not pa.types.is_temporal(kind):
        gaps = [item is None for item in items]
        numbers = array.fill_null(pa.scalar(False).cast(kind)).to_numpy(False)
        found["NumPy"] = np.ma.array(numbers, mask=gaps) if any(gaps) else numbers
        found["NumPy scalars"] = list(found["NumPy"])
    elif kind == pa.string() and None not in items:
        found["NumPy"] = np.array(items)
    return found | in_frames(found) if HAS_FRAMES else found


def in_frames(others):
    pd, pl, items, array = library("pandas"), library("polars"), others["list"], others["Arrow"]
    found = {
        "pandas objects": pd.Series(items, dtype=object),
        "pandas Arrow": pd.Series(pd.arrays.ArrowExtensionArray(array)),
        "Polars": pl.Series(array),
    }
    if None not in items or not pa.types.is_integer(array.type):  # or pandas would make floats
        found["pandas"] = array.to_pandas()
        found["pandas categories"] = array.to_pandas().astype("category")
    if "NumPy scalars" in others:
        found["pandas masked"] = pd.array(np.asarray(others["NumPy"]))
        found["pandas masked"][[item is None for item in items]] = pd.NA
    return found


def outcome(kind, fill):
    """The map, or the class of the refusal."""
    made = MultiMap(kind, kind)
    try:
        fill(made)
    except (TypeError, OverflowError, ValueError) as error:
        assert len(made) == 0 or "[" not in str(error).split()[0]  # but for single adds
        return next(it for it in (TypeError, OverflowError, ValueError) if isinstance(error, it))
    return made


def samples(rng, choices):
    yield from ([item] for item in choices)
    yield [None, choices[0], None]
    yield rng.choices([None, *choices[:4]], k=6)


@each_type
@pytest.mark.parametrize("source", DATA, ids=str)
def test_the_same_data_gives_the_same_map_from_any_container(kind, source):
    rng = random.Random(f"{kind} {source}")
    for items in samples(rng, DATA[source]):
        expected = outcome(kind, lambda it, items=items: it.add_many(iter(items), iter(items)))
        singly = outcome(kind, lambda it, items=items: [it.add(item, item) for item in items])
        assert singly == expected, items
        forms = containers(items, source)
        for name, column in rng.sample(list(forms.items()), 5):
            found = outcome(kind, lambda it, column=column: it.add_many(column, column))
            assert found == expected, (name, items)
            if isinstance(found, MultiMap):
                assert list(map(repr, found)) == list(map(repr, expected))
                assert found.counts(column).tolist() == [*map(len, map(found.get, items))]


@each_type
@pytest.mark.parametrize("source", ["M8[M]", "M8[D]", "M8[10ms]", "M8[ns]", "m8[h]", "m8[ps]"])
def test_numpys_times_are_the_same_singly_and_in_an_array(kind, source):
    for count in 0, 1, -1, 31, 86_400 * 700, 2**62, "NaT":
        array = np.array([count], source)
        found = outcome(kind, lambda it, array=array: it.add_many(array, array))
        assert found == outcome(kind, lambda it, array=array: it.add(array[0], array[0])), array


def filled(kind):
    """With all of the data that it takes, as keys and as values."""
    made = MultiMap(kind, kind)
    for item in [None, np.nan, uuid.UUID(int=5), *itertools.chain(*DATA.values())] * 2:
        if isinstance(outcome(kind, lambda it, item=item: it.add(item, item)), MultiMap):
            made.add(item, item)
    assert len(made)
    return made


@each_type
def test_a_look_up_finds_just_what_an_add_would_add_to(kind):
    made = filled(kind)
    for source, items in DATA.items():
        fits = [isinstance(outcome(kind, lambda it, x=x: it.add(x, x)), MultiMap) for x in items]
        try:
            assert (made.counts(items) > 0).tolist() == [item in made for item in items] == fits
            assert (made.counts(pa.array(items, source)) > 0).tolist() == fits
        except TypeError as error:
            assert (any(fits), "it must be" in str(error)) == (False, True)


@each_type
@pytest.mark.parametrize("has_fields", [False, True])
def test_a_map_takes_back_and_finds_whatever_it_gives(kind, has_fields):
    made = filled(kind)
    if has_fields:
        keys, offsets, values = made.export()
        made, keys = MultiMap({"k": kind, "n": int}, {"v": kind}), keys.repeat(np.diff(offsets))
        made.add_many({"k": keys, "n": [7] * len(keys)}, {"v": values})
    keys, offsets, values = made.export()
    counts, table = np.diff(offsets).tolist(), pa.table(made)
    for sought in keys, list(made), table if has_fields else table[0]:
        assert made.counts(sought).tolist() == counts
    from_items, from_arrow, singly = (MultiMap(made.key_type, made.value_type) for _ in range(3))
    for (key, values), count in zip(made.items(), counts, strict=True):
        from_items.add_many([key] * count, values)
        for row in zip(values["v"], strict=True) if has_fields else values:
            singly.add(key, row)
    rows = table.take(np.arange(len(made)).repeat(counts))
    flat = table.columns[-1].combine_chunks().flatten()
    from_arrow.add_many(*((rows, {"v": flat}) if has_fields else (rows[0], flat)))
    assert from_items == from_arrow == singly == made
    assert made.remove_many(keys) == len(counts)


def rows_of(made):
    """As a field was declared: NumPy's or Arrow's."""
    keys, offsets, values = made.export()
    if not isinstance(made.key_type, np.dtype):
        table = pa.table(made)
        rows = table[0].take(np.arange(len(made)).repeat(np.diff(offsets)))
        return rows, table[1].combine_chunks().flatten()
    return keys.repeat(np.diff(offsets)), values


@each_type
def test_a_merge_takes_whatever_add_many_would_take_of_the_others_rows(kind):
    whole = filled(kind)
    keys, values = rows_of(whole)
    for start, end in (0, len(keys)), (0, 1), (len(keys) - 1, len(keys)):
        other = MultiMap(kind, kind)
        other.add_many(keys[start:end], values[start:end])
        rows = rows_of(other)
        for ours in TYPES:
            expected = outcome(ours, lambda it, rows=rows: it.add_many(*rows))
            assert outcome(ours, lambda it, other=other: it.merge(other)) == expected, ours


def test_fields_are_merged_by_name_and_all_or_none():
    ours = MultiMap({"a": "i1", "b": str}, {"x": "f4", "at": "M8[ms]"})
    theirs = MultiMap({"b": pa.string(), "a": int}, {"at": "M8[s]", "other": int, "x": "i2"})
    theirs.add_many([("p", 1), ("q", 2), ("p", 1)], [(NOON, 0, 5), (None, 0, 6), (NOON, 0, 7)])
    ours.merge(theirs)
    assert (list(ours), ours[1, "p"]["x"].tolist()) == ([(1, "p"), (2, "q")], [5, 7])
    theirs.add_many([("r", 3)] * 99_999 + [("r", 300)], [(NOON, 0, 0)] * 100_000)
    with pytest.raises(OverflowError, match="300; int8"):
        ours.merge(theirs)
    with pytest.raises(TypeError, match=r"fields \['x', 'at'\] into"):
        theirs.merge(ours)
    assert ours.counts().tolist() == [2, 1]


def test_maps_of_the_same_types_are_merged_without_reading_their_rows(monkeypatch):
    monkeypatch.setattr("cybytepool.multimap.arrow_stream.rows_of", None)
    for kind in TYPES:
        made = filled(kind)
        counts = made.counts()
        made.merge(filled(kind))
        assert (made.counts() == 2 * counts).all()
