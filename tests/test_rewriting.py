"""Trimming and sorting a map."""

import random
from decimal import Decimal

import numpy as np
import pytest
from map_model import FIELDS, assert_same, exported, in_order, new_map, rows_in
from samples import arrow_field
from support import ctrl_c, library, peak_in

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


@pytest.mark.parametrize(
    "num_others", [0, pytest.param(66_000, id="too many to rank", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("format", "items", "other"),
    [
        ("l", FIELDS["null int"][1], lambda n: n + 1),
        ("L", FIELDS["uint64"][1], lambda n: n + 200),
        ("f", FIELDS["null float"][1], lambda n: n + 0.25),
        ("tss:", FIELDS["time"][1], lambda n: np.datetime64(n, "s")),
        ("d:38,2", FIELDS["decimal"][1], Decimal),
        ("z", FIELDS["null bytes"][1], b"%d".__mod__),
        ("u", [f"/{text}" for text in FIELDS["str"][1]], "/{}".format),
    ],
)
def test_categories_sort_as_their_entries_do(format, items, other, num_others):
    rng, m = random.Random(0), MultiMap(int, {"c": arrow_field("i", format), "n": int})
    rows = [(rng.choice(items), n) for n in range(200)]
    m.add_many([0] * num_others, {"c": [*map(other, range(num_others))], "n": range(num_others)})
    m.add_many([1] * len(rows), rows)
    for unique in False, True:
        m.sort("c", unique=unique)
        assert_same(rows_in(m[1]), in_order(rows, [0], unique))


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
        (lambda m: m.trim(first=0), ValueError, "first is 0"),
        (lambda m: m.trim(first=-1), ValueError, "first is -1"),
        (lambda m: m.trim(), TypeError, "exactly one"),
        (lambda m: m.trim(1, first=1), TypeError, "exactly one"),
        (lambda m: m.sort(descending=[True]), ValueError, "1 items, for 2 fields"),
        (lambda m: m.sort(descending="str"), TypeError, "a bool or a list"),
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


def test_rows_longer_than_a_chunk_are_sorted_among_short_ones():
    rng, m = random.Random(0), MultiMap(int, bytes)
    sizes = [300_000, 511, 512, 513, 130_000] * 2 + [40] * 9000
    values = [rng.randbytes(2) + bytes(size) for size in rng.sample(sizes, len(sizes))] * 2
    m.add_many([0, *[1] * len(values), 2], [b"first", *values, b"last"])
    m.sort(unique=True)
    assert m.export()[2].tolist() == [b"first", *sorted(set(values)), b"last"]


def test_rows_may_outgrow_their_place_when_they_are_recoded(tmp_path):
    """The first key to stay has late times, from which the new base comes."""
    times = np.r_[np.full(60_000, 2**60), np.arange(700_000) % 50].view("M8[s]")
    m = MultiMap(int, "M8[s]")
    m.add(1, times[-1])
    m.add_many(np.repeat([0, 2, 3], [60_000, 350_000, 350_000]), times)
    m.compact()
    before = m.bytes_used
    del m[1]
    m.save(tmp_path / "m")
    m.compact()
    assert m.bytes_used > 4 * before
    for each in m, load(tmp_path / "m"):
        assert np.array_equal(each.export()[2], times)


def test_times_that_stand_for_never_do_not_become_the_base():
    """They are a quarter of the rows, but most of the bytes."""
    m, times = (
        MultiMap(int, "M8[s]"),
        np.repeat([5, 2**62, 5], [3000, 10_000, 27_000]).view("M8[s]"),
    )
    m.add(0, times[0])
    m.add_many(np.ones(len(times), int), times)
    m.compact()
    before = m.bytes_used
    del m[0]
    m.compact()
    assert m.bytes_used <= before


def test_categories_keep_their_order_so_that_their_codes_do_not_grow():
    m, common, rare = MultiMap(int, arrow_field("s", "l")), np.arange(9000) % 9, range(9, 309)
    m.add_many([0, 2], [0, -1])
    m.add_many([1] * len(common), common)
    m.add_many([0] * len(rare), rare)
    m.compact()
    before = m.bytes_used
    del m[2]
    m.compact()
    assert m.bytes_used < before
    assert m.export()[2].tolist() == [0, *rare, *common]


def test_a_file_is_recoded_across_windows(tmp_path):
    numbers, m = np.arange(400_000), MultiMap(int, "M8[s]")
    keys = np.where(numbers % 2, numbers % 20_000, numbers % 8)
    m.add_many(keys, (numbers * 9999).view("M8[s]"))
    del m[1]
    m.save(tmp_path / "m")
    assert load(tmp_path / "m") == m


def peak_of(call, num_keys):
    kinds = {"n": "uint32", "x": float, "at": "M8[s]", "kind": arrow_field("c", "l")}
    m, numbers = MultiMap(int, kinds), np.random.default_rng(0).permutation(400_000)
    columns = numbers, numbers / 2, numbers.view("M8[s]"), numbers % 99
    m.add_many(numbers % num_keys, dict(zip(kinds, columns, strict=True)))
    m.add(-1, (0, 0, None, None))
    m.get(0, last=0)  # which drains the buffer
    return peak_in(lambda: call(m))


@pytest.mark.parametrize("num_keys", [1, 10, 20_000])
def test_it_takes_the_memory_that_compacting_does_and_a_window(num_keys):
    most = peak_of(MultiMap.compact, num_keys) + 1_500_000
    assert peak_of(lambda m: m.sort(unique=True), num_keys) < most
    assert peak_of(lambda m: m.trim(300_000), num_keys) < most
    assert peak_of(lambda m: (m.pop(-1), m.compact()), num_keys) < most


def test_nor_do_many_short_keys_take_more():
    most = peak_of(MultiMap.compact, 100_000) + 1_500_000
    assert peak_of(MultiMap.sort, 100_000) < most
    assert peak_of(lambda m: m.trim(50_000), 100_000) < most


def test_nor_do_many_categories():
    def peak(call):
        m, numbers = MultiMap(int, arrow_field("i", "l")), np.arange(500_000)
        m.add_many(numbers % 100, -numbers)
        m.get(0, last=0)
        return peak_in(lambda: call(m))

    assert peak(lambda m: m.sort(unique=True)) < peak(MultiMap.compact) + 1_500_000


def test_nor_do_long_rows():
    def peak(call):
        m = MultiMap(int, {"text": bytes, "at": "M8[s]"})
        m.add_many([0, 1, 1, 1, 1], [(b"", None), *[(bytes(n << 21), None) for n in (3, 0, 2, 3)]])
        return peak_in(lambda: call(m))

    most = peak(MultiMap.compact) + 1_500_000
    assert peak(lambda m: m.sort(unique=True)) < most
    assert peak(lambda m: m.remove_many([0]) and m.compact()) < most


def test_rows_that_grow_a_little_take_little_more():
    """The base moves from 0 to 40, from which a fifth of the times are a byte further."""
    m, times = MultiMap(int, "M8[s]"), np.tile([-40, 0, 0, 0, 40], 1_000_000).view("M8[s]")
    m.add(0, times[1])
    m.add_many(np.full(600_000, 2), np.full(600_000, times[4]))
    m.add_many(np.ones(len(times), int), times)
    del m[0]
    assert 6.6e6 < peak_in(m.compact) < 9.1e6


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
