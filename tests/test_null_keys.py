"""Keys that are null or are floats. The model's and the laws' tests have them too."""

import copy
import pickle

import numpy as np
import pytest
from samples import arrow_field
from support import library

from cybytepool import MultiMap, load

BLANKS = {"l": 0, "u": "", "z": b"", "w:2": bytes(2), "d:5,0": 0, "g": 0.0, "b": False}


@pytest.mark.parametrize(("format", "blank"), BLANKS.items())
@pytest.mark.parametrize("is_first", [False, True])
def test_a_null_is_not_the_key_that_it_is_stored_as(format, blank, is_first):
    m, keys = MultiMap(arrow_field(format), int), [None, blank] if is_first else [blank, None]
    m.add(keys[0], 1)
    assert (keys[1] in m, m.counts(keys).tolist()) == (False, [1, 0])
    m.add_many(keys[::-1], [2, 3])
    m.save("map")
    for each in m, load("map"), load("map", mmap=True), pickle.loads(pickle.dumps(m)):
        assert (list(each), each.export()[0].tolist()) == (keys, keys)
        assert [each.pop(key).tolist() for key in keys] == [[1, 3], [2]]
        assert (None in each, len(each)) == (False, 0)


def test_a_null_is_found_in_a_key_of_one_named_field():
    m = MultiMap({"k": arrow_field("l")}, int)
    m.add((0,), 1)
    assert (None,) not in m
    m.add((None,), 2)
    assert ((None,) in m, None in m) == (True, False)


def test_keys_come_out_masked_only_if_one_is_null():
    m = MultiMap({"a": arrow_field("l"), "b": arrow_field("l")}, int)
    m.add_many([(1, None), (1, 2), (1, 2)], [0, 0, 0])
    assert [type(array) for array in m.export()[0].values()] == [np.ndarray, np.ma.MaskedArray]
    assert {type(array) for array in m.export(min_count=2)[0].values()} == {np.ndarray}


@pytest.mark.parametrize("kind", ["f2", "f4", "f8"])
def test_the_two_zeros_are_one_key_and_so_are_all_nans(kind):
    size = np.dtype(kind).itemsize
    nans = np.array([2 ** (8 * size) - 1, 2 ** (8 * size - 1) - 1], f"u{size}").view(kind)
    keys = np.array([-0.0, *nans, 0.0, np.nan, np.inf], kind)
    for given in keys, list(keys), keys.tolist():
        m, pairs = MultiMap(kind, int), MultiMap({"x": kind, "n": int}, int)
        m.add_many(given, range(6))
        pairs.add_many({"x": given, "n": [0] * 6}, range(6))
        assert (str(list(m)), pairs.counts().tolist()) == ("[0.0, nan, inf]", [2, 3, 1])
        assert (m[-0.0].tolist(), m[-np.nan].tolist()) == ([0, 3], [1, 2, 4])
        assert m.counts(keys).tolist() == [2, 3, 3, 2, 3, 1]


@pytest.mark.parametrize("kind", ["integers", "strings", "categories"])
@pytest.mark.parametrize("first", [0, 1, 70_000])
def test_large_batches_keep_the_order_first_seen(kind, first):
    pa, rng = library("pyarrow"), np.random.default_rng(first)
    numbers, rows = rng.integers(50_000, size=300_000), np.arange(300_000)
    keys = pa.array(numbers, mask=(rows == first) | ((rows > first) & (numbers % 3 == 0)))
    keys = keys if kind == "integers" else keys.cast(pa.string())
    keys = keys.dictionary_encode() if kind == "categories" else keys
    m, model = MultiMap(keys.type, int), {}
    m.add_many(keys, rows)
    for row, key in enumerate(keys.to_pylist()):
        model.setdefault(key, []).append(row)
    assert (list(m), m[None].tolist()) == (list(model), model[None])
    assert m.counts().tolist() == list(map(len, model.values()))
    assert copy.copy(m) == m


@pytest.mark.slow
def test_it_goes_with_very_many_others():
    m = MultiMap(arrow_field("l"), int)
    m.add_many([None], [1])
    m.add_many(np.arange(2_000_000), np.arange(2_000_000))
    assert m.remove_many([None, *range(300_000)]) == 300_001
    m.add(None, 2)
    assert (m[None].tolist(), next(reversed(m))) == ([2], None)
