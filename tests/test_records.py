"""A MultiMap's keys of several fields, times as keys, and rows as tuples and dicts."""

import datetime as dt
import itertools

import numpy as np
import pytest
from support import entries, library

from cybytepool import MultiMap

DAY = dt.date(1960, 1, 2)


def test_keys_of_several_fields_go_in_any_way_and_come_out_as_tuples_and_arrays():
    m = MultiMap({"band": "u1", "word": str}, "i4")
    m.add((1, "a"), 0)
    m.add({"word": "b", "band": 1}, 1)
    m.add_many([(1, "a"), {"band": 2, "word": "a"}], [2, 3])
    m.add_many({"band": np.array([1]), "word": ["b"], "other": []}, [4])
    m.add_many(zip([2], ["a"], strict=True), [5])
    expected = [((1, "a"), [0, 2]), ((1, "b"), [1, 4]), ((2, "a"), [3, 5])]
    assert [(key, values.tolist()) for key, values in m.items()] == expected
    keys = m.export()[0]
    assert (keys["band"].dtype, keys["word"].tolist()) == ("u1", ["a", "b", "a"])
    assert m.get_many(keys)[1].tolist() == m.get_many(m.keys())[1].tolist() == [0, 2, 1, 4, 3, 5]
    assert (m[1, "b"].tolist(), m.key_type) == ([1, 4], {"band": "u1", "word": str})


def test_two_different_keys_never_encode_alike():
    strings = [b"", b"\0", b"\1", b"\0\0", b"\1\0", b"\x80\0", b"\1\1"]
    numbers = [0, 1, -1, 64, 128, 2**56, 2**63 - 1, -(2**63)]
    keys = list(itertools.product(strings, numbers, strings, [False, True]))
    m = MultiMap({"a": bytes, "n": int, "b": bytes, "flag": bool}, int)
    m.add_many(keys, range(len(keys)))
    assert [(key, m[key].item()) for key in m] == list(zip(keys, itertools.count()))


def test_a_key_of_several_fields_that_cannot_be_there_is_just_absent():
    m = MultiMap({"a": "u1", "b": "i8", "s": str}, int)
    m.add((0, -1, ""), 7)
    impossible = [(256, -1, ""), (0, 2**64 - 1, ""), (None, -1, ""), (0, -1, None), (0, -1), 0, {}]
    assert [key in m or m.get(key) for key in impossible] == [None] * len(impossible)
    assert m.get_many([*impossible, (0.0, -1, "")])[0].tolist() == [0] * 8 + [1]
    table = {"a": np.array([256, 0, 0]), "b": np.array([-1, -1, -1]), "s": ["", b"", ""]}
    assert m.get_many(table)[0].tolist() == [0, 0, 0, 1]
    assert m.get_many({**table, "b": table["b"].astype("u8")})[1].tolist() == []


def test_a_bad_key_of_several_fields_is_refused_with_its_field_and_row():
    m = MultiMap({"a": "u1", "s": str}, int)
    with pytest.raises(OverflowError, match=r"keys\['a'\]\[1\] is 256"):
        m.add_many([(0, ""), (256, "")], [0, 0])
    with pytest.raises(ValueError, match="index 1 has 40004 bytes"):
        m.add_many([(0, ""), (0, "x" * 40_000)], [0, 0])
    with pytest.raises(TypeError, match=r"key\['a'\] is missing"):
        m.add((None, ""), 0)
    assert len(m) == 0


@pytest.mark.parametrize("has_fields", [False, True])
def test_dates_and_times_are_keys_in_any_form_but_never_missing(has_fields):
    m = MultiMap({"day": "M8[D]", "n": int} if has_fields else "M8[D]", int)

    def key(day):
        return (day, 0) if has_fields else day

    def keys(days):
        return {"day": days, "n": [0] * len(days)} if has_fields else days

    m.add(key(DAY), 1)
    m.add_many(keys(np.array([DAY], "M8[ns]")), [2])
    m.add_many(keys([dt.datetime(1960, 1, 2)]), [3])
    assert (list(m), m[key(DAY)].tolist()) == ([key(np.datetime64(DAY))], [1, 2, 3])
    sought = np.array(["NaT", "1960-01-02T01", "1960-01-02"], "M8[h]")
    assert m.get_many(keys(sought))[0].tolist() == [0, 0, 0, 3]
    with pytest.raises(TypeError, match="not int64"):
        m.get_many(keys(np.array([DAY], "M8[D]").view("i8")))
    for days in sought[:1], [None], list(sought[:1]):
        with pytest.raises(TypeError, match=r"\[0\] is missing"):
            m.add_many(keys(days), [4])
    assert library("pyarrow").table(m)[0].to_pylist() == [DAY]


def test_rows_are_tuples_or_dicts_in_any_iterable():
    fields, rows = {"n": "i2", "s": str, "x": float}, [(1, "a", None), (-2, "é", 0.5)]
    expected = MultiMap(int, fields)
    expected.add_many([0, 1], dict(zip(fields, zip(*rows, strict=True), strict=True)))
    dicts = [dict(zip(fields, row, strict=True), other=0) for row in rows]
    for given in rows, tuple(rows), iter(rows), dicts, [rows[0], dicts[1]], np.array(dicts):
        m = MultiMap(int, fields)
        m.add_many([], [])
        m.add_many([0, 1], given)
        assert entries(m) == entries(expected)


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        ((1, 300), OverflowError, r"values\['b'\]\[1\] is 300"),
        ((1,), ValueError, r"values\[1\] has the length 1"),
        ({"a": 1}, ValueError, r"values\[1\] has no field 'b'"),
        ([1, 2], TypeError, r"values\[1\] must be a tuple or a dict"),
    ],
)
def test_a_bad_row_is_named_and_those_taken_from_an_iterator_are_given_back(bad, error, message):
    m, rows = MultiMap(int, {"a": "u1", "b": "u1"}), iter([(1, 2), bad, (3, 4)])
    with pytest.raises(error, match=message) as stopped:
        m.add_many([0, 0, 0], rows)
    assert (len(m), [*stopped.value.unwritten, *rows]) == (0, [(1, 2), bad, (3, 4)])


def test_endless_rows_are_caught_by_keys_that_end():
    with pytest.raises(ValueError, match="2 keys and at least 3 values"):
        MultiMap(int, {"a": int}).add_many([0, 0], itertools.repeat((1,)))


def test_one_iterator_is_not_shared_out_between_keys_and_values():
    m, rows = MultiMap({"a": int}, {"b": int}), ({"a": n, "b": n} for n in range(8))
    with pytest.raises(ValueError, match="given twice"):
        m.add_many(rows, rows)
    assert (len(m), len(list(rows))) == (0, 8)


def test_a_list_is_refused_as_a_key_and_not_just_absent():
    m = MultiMap({"a": int, "b": int}, int)
    for look_up, key in (m.get, [1, 2]), (m.get_many, (np.array([1, 2]), np.array([1, 2]))):
        with pytest.raises(TypeError, match="a tuple or a dict"):
            look_up(key)


def test_many_keys_are_iterated_in_either_direction():
    keys = [(n, str(n)) for n in range(300)]
    m = MultiMap({"n": int, "s": str}, int)
    m.add_many(keys, range(300))
    assert (list(m), list(reversed(m))) == (keys, keys[::-1])


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_a_few_rows_give_what_many_do_and_are_refused_alike(form):
    keys, table = (
        [5, 2**40, 5],
        {"n": [0, 255, 7], "x": [0.1, np.inf, 1e30], "text": ["a", "", "é"]},
    )
    few, many = (MultiMap(int, {"n": "uint8", "x": "float32", "text": str}) for _ in range(2))
    many.add_many(keys * 40, {name: column * 40 for name, column in table.items()})
    for _ in range(40):
        few.add_many(form(keys[:2]), {name: form(column[:2]) for name, column in table.items()})
        few.add_many(form(keys[2:]), [tuple(column[2] for column in table.values())])
    for name, item in ("n", 256), ("x", 1e39):
        columns = {"n": [0, 0], "x": [0.0, 0.0], "text": ["", ""]}
        columns[name][1] = item
        with pytest.raises(OverflowError, match=rf"values\['{name}'\]\[1\]"):
            few.add_many(form([1, 1]), {name: form(column) for name, column in columns.items()})
    assert few == many
    strings = MultiMap(str, int)
    with pytest.raises(ValueError, match="32766"):
        strings.add_many(["a", "x" * 40_000], [1, 2])
    assert len(strings) == 0
