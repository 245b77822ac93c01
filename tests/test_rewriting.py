"""Trimming and sorting a map."""

import random
import tracemalloc

import numpy as np
import pytest
from map_model import FIELDS, assert_same, exported, in_order, new_map
from support import ctrl_c, library

from cybytepool import MultiMap, load


def filled(names, sizes):
    rng, m = random.Random(0), new_map("integers", names)
    model = {
        key: [tuple(rng.choice(FIELDS[name][1]) for name in names) for _ in range(size)]
        for key, size in enumerate(sizes)
    }
    for key, rows in model.items():
        m.add_many([key] * len(rows), rows)
    return m, model


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("unique", [False, True])
def test_each_type_sorts_stably_with_what_is_missing_last(name, unique):
    m, model = filled([name, "int8" if name == "int64" else "int64"], [1, 2, 30, 300])
    m.sort(name, unique=unique)
    assert_same(exported(m), {key: in_order(rows, [0], unique) for key, rows in model.items()})


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("by", [["a"], ["text", "a"], None])
def test_a_key_too_long_to_sort_at_once(by, unique):
    rng, count = np.random.default_rng(0), 40_000
    table = {
        "a": rng.integers(-9000, 9000, count) * 2**20,
        "text": [f"a long prefix {number}" for number in rng.integers(0, 3, count)],
        "place": np.arange(count) // 9000,
    }
    m = MultiMap(int, {"a": int, "text": str, "place": int})
    m.add_many(np.arange(count) % 1000 == 0, table)
    rows = {name: array.astype("U" if name == "text" else int) for name, array in m[0].items()}
    m.sort(by, unique=unique)
    order = np.lexsort([rows[name] for name in reversed(by or table)])
    if unique:
        differs = np.any(
            [rows[name][order][1:] != rows[name][order][:-1] for name in by or table], 0
        )
        order = order[np.append(True, differs)]
    for name in table:
        assert np.array_equal(m[0][name], rows[name][order])


def test_an_ordered_category_sorts_by_its_order_and_keeps_it():
    pa = library("pyarrow")
    sizes = pa.DictionaryArray.from_arrays([2, 0, 2], ["small", "medium", "large"], ordered=True)
    m = MultiMap(int, sizes.type)
    m.add_many([1, 1, 1], sizes)
    m.sort(unique=True)
    m.add(1, "medium")
    m.sort()
    assert m[1].tolist() == ["small", "medium", "large"]


@pytest.mark.parametrize("names", [["int64"], ["decimal", "null int"], ["null float", "str"]])
@pytest.mark.parametrize("last", [1, 700, 2**63 - 1])
def test_trimming_keeps_the_last_rows_and_adding_goes_on(names, last):
    m, model = filled(names, [3, 2000, 700, 1])
    m.trim(last)
    m.add(1, model[0][0])
    expected = {key: rows[-last:] + model[0][:1] * (key == 1) for key, rows in model.items()}
    assert_same(exported(m), expected)


def test_many_keys_keep_their_rows_across_windows(tmp_path):
    keys, m = np.arange(60_000) % 20_000, MultiMap(int, int)
    m.add_many(keys, -np.arange(60_000))
    m.remove_many(range(0, 20_000, 7))
    m.save(tmp_path / "m")
    kept = np.flatnonzero(np.arange(20_000) % 7)
    for each in m, load(tmp_path / "m", mmap=True):
        each.trim(2)
        each.sort()
        found, _, values = each.export()
        assert np.array_equal(found, kept)
        assert np.array_equal(values, np.stack([-kept - 40_000, -kept - 20_000], 1).ravel())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.trim(0), ValueError, r"clear\(\)"),
        (lambda m: m.trim(-1), ValueError, "last is -1"),
        (lambda m: m.trim(1.5), TypeError, "last must be an integer"),
        (lambda m: m.sort("z"), ValueError, r"by has 'z'.*\['int8', 'str'\]"),
        (lambda m: m.sort([]), ValueError, "at least one"),
        (lambda m: m.sort({"str", "int8"}), TypeError, "a list of names"),
        (lambda m: MultiMap(int, int).sort("a"), ValueError, "have no fields"),
    ],
)
def test_a_wrong_argument_changes_nothing(call, error, message):
    m, model = filled(["int8", "str"], [5])
    with pytest.raises(error, match=message):
        call(m)
    assert_same(exported(m), model)


def peak_of(call, num_keys):
    m, count = MultiMap(int, {"n": "uint32", "x": float}), 600_000
    rng = np.random.default_rng(0)
    m.add_many(np.arange(count) % num_keys, {"n": rng.permutation(count), "x": rng.random(count)})
    m.get(0, last=0)  # which drains the buffer
    tracemalloc.start()
    try:
        call(m)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("num_keys", [10, 100_000])
def test_it_takes_about_the_memory_that_compacting_does(num_keys):
    most = peak_of(MultiMap.compact, num_keys) + 2_500_000
    assert peak_of(MultiMap.sort, num_keys) < most
    assert peak_of(lambda m: m.trim(50_000), num_keys) < most
    assert peak_of(lambda m: m.trim(500_000), 1) < most


@pytest.mark.slow
def test_ctrl_c_leaves_a_sort_or_a_removal_undone():
    values, m = np.random.default_rng(0).permutation(8_000_000), MultiMap(int, int)
    m.add_many(np.zeros(len(values), int), values)
    with ctrl_c():
        m.sort()
    assert np.array_equal(m[0], values)
    m = MultiMap(int, "M8[s]")
    for key in 0, 0, 1, 1:
        m.add_many(np.full(len(values), key), values.view("M8[s]"))
    with ctrl_c():
        del m[0]
    assert (list(m), m.counts([0, 1]).tolist()) == ([0, 1], [2 * len(values)] * 2)
