"""Removing a map's keys, and getting their room back."""

import pickle
import random
from datetime import datetime

import numpy as np
import pytest
from map_model import FIELDS
from samples import arrow_field
from support import library

from cybytepool import MultiMap, load


def numbered(count, kind=int):
    m = MultiMap(kind, int)
    m.add_many([*map(kind, range(count))], range(count))
    return m


def test_keys_go_as_a_dicts_do():
    m = numbered(4, str)
    del m["1"]
    assert (m.pop("0").tolist(), m.pop("0", "none"), m.pop(7, None)) == ([0], "none", None)
    for remove in m.pop, m.__delitem__:
        with pytest.raises(KeyError, match="'1'"):
            remove("1")
    m.add("1", 9)
    assert [(key, values.tolist()) for key, values in m.items()] == [
        ("2", [2]),
        ("3", [3]),
        ("1", [9]),
    ]
    assert m.remove_many(["3", None, "3", "x", 5, "2"]) == 2
    assert (m.remove_many([]), m.remove_many(m.keys()), len(m), bool(m)) == (0, 1, 0, False)


@pytest.mark.parametrize("kind", [int, str])
def test_every_other_key_is_still_found_as_the_table_grows_and_shrinks(kind):
    rng, m, model = random.Random(0), MultiMap(kind, int), {}
    for turn in range(12):
        new = [kind(rng.randrange(9000)) for _ in range(1500)]
        m.add_many(new, [turn] * len(new))
        model.update(dict.fromkeys(new))
        for key in rng.sample(list(model), 700):
            del m[key], model[key]
        assert list(m) == list(model)
        assert np.count_nonzero(m.counts([*map(kind, range(9000))])) == len(model)


@pytest.mark.parametrize("value", [int, arrow_field("i", "u")])
def test_a_map_whose_keys_come_and_go_stays_bounded(value):
    def add(m, keys):
        m.add_many(keys.astype(str), keys if value is int else keys.astype(str))

    m, keys, sizes = MultiMap(str, value), np.arange(10**6, 10**6 + 10_000), []
    add(m, keys)
    fresh = m.bytes_used
    for _ in range(40):
        m.remove_many(keys[:1000].astype(str))
        keys = keys + 1000
        add(m, keys[-1000:])
        sizes.append(m.bytes_used)
    assert (len(m), max(sizes) < 2 * fresh) == (10_000, True)


def test_one_large_key_gives_its_room_back():
    m = MultiMap(int, bytes)
    m.add_many(range(1000), [b""] * 999 + [bytes(5_000_000)])
    del m[999]
    assert m.bytes_used < 50_000


def test_one_key_that_keeps_coming_back_leaves_nothing_behind():
    m = numbered(3)
    for turn in range(20_000):
        m.add(9, turn)
        assert m.pop(9)[0] == turn
    assert m.bytes_used < 150_000


def test_a_mapped_files_rows_stay_in_it(tmp_path):
    m = MultiMap(int, bytes)
    m.add_many(range(100), [bytes(50_000)] * 100)
    m.save(tmp_path / "m")
    m = load(tmp_path / "m", mmap=True)
    assert (m.remove_many(range(90)), m.bytes_used < 10_000) == (90, True)
    m.save(tmp_path / "m")
    assert (m.bytes_used < 10_000, (tmp_path / "m").stat().st_size < 510_000) == (True, True)
    assert load(tmp_path / "m") == m


@pytest.mark.parametrize("compacts", [False, True])
def test_what_is_stored_holds_nothing_of_a_removed_key(tmp_path, compacts):
    category = arrow_field("c", "u")
    m = MultiMap({"name": str, "team": category}, {"text": str, "tag": category, "at": "M8[s]"})
    m.add(
        ("secret name", "secret team"), ("secret text", "secret tag", np.datetime64(123456789, "s"))
    )
    m.add(("ann", "red"), ("hello", "new", datetime(2030, 1, 1)))
    assert pickle.dumps(m).count(b"secret") == 5 and b"123456789" in pickle.dumps(m)
    del m["secret name", "secret team"]
    if compacts:
        m.compact()
    m.save(tmp_path / "m")
    merged = MultiMap(m.key_type, m.value_type)
    merged.merge(m)
    for stored in (tmp_path / "m").read_bytes(), pickle.dumps(m), pickle.dumps(merged):
        assert b"secret" not in stored and b"123456789" not in stored
    values = load(tmp_path / "m")["ann", "red"]
    assert [array[0] for array in values.values()] == ["hello", "new", datetime(2030, 1, 1)]


VIEWS = [iter, reversed, lambda m: iter(m.values()), lambda m: reversed(m.items())]


@pytest.mark.parametrize("view", VIEWS)
def test_removing_during_iteration_is_an_error(view):
    m = numbered(300)
    iterator = view(m)
    assert m.remove_many([-1]) == 0
    next(iterator)
    del m[150]
    with pytest.raises(RuntimeError, match="removed"):
        next(iterator)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("rewrite", [MultiMap.compact, MultiMap.sort, lambda m: m.trim(1)])
def test_an_iterator_goes_on_after_a_rewrite(view, rewrite):
    m = numbered(600)
    m.remove_many([0, 1, 300, 302, 599])
    expected, iterator = repr(list(view(m))), view(m)
    first = [next(iterator) for _ in range(9)]
    m.add(-1, -1)
    rewrite(m)
    assert repr(first + list(iterator)) == expected


def test_an_arrow_stream_goes_on_after_a_rewrite_but_not_after_a_removal():
    library("pyarrow")
    m = numbered(9)
    m.remove_many([0, 4])
    whole, some, late = m.to_arrow(), m.to_arrow([8, 4, 2]), m.to_arrow()
    m.compact()
    assert whole.read_all()["key"].to_pylist() == [1, 2, 3, 5, 6, 7, 8]
    assert some.read_all().to_pydict() == {"key": [8, 2], "value": [[8], [2]]}
    del m[1]
    with pytest.raises(Exception, match="removed"):
        late.read_all()


def test_iteration_crosses_any_stretch_of_removed_keys_in_either_direction():
    rng, m, model = random.Random(0), MultiMap(int, bytes), dict.fromkeys(range(700))
    m.add_many(range(700), [b""] * 700)
    while model:
        start = rng.choice(list(model))
        gone = {key for key in range(start, start + rng.randrange(1, 70)) if key in model}
        assert m.remove_many(gone) == len(gone)
        model = {key: None for key in model if key not in gone}
        assert (list(m), list(reversed(m))) == (list(model), list(reversed(model)))


def test_so_many_keys_that_the_slots_are_made_afresh():
    m, keys = MultiMap(int, bool), np.arange(1_200_000)
    m.add_many(keys, keys < 0)
    assert m.remove_many(keys[:270_000] * 2) == 270_000
    assert np.array_equal(m.counts(keys), (keys % 2 == 1) | (keys >= 540_000))


def test_long_categories_of_removed_keys_do_not_pile_up():
    m = MultiMap(int, arrow_field("i", "u"))
    m.add_many(range(5000), ["short"] * 5000)
    fresh = m.bytes_used
    for turn in range(600):
        m.add(-1, f"{turn:2000}")
        del m[-1]
        assert m.bytes_used < 2 * fresh


def test_a_time_that_stands_for_never_does_not_become_the_base():
    m = MultiMap(int, "M8[ns]")
    times = np.datetime64("2030", "ns") + np.arange(9000).astype("m8[ns]")
    times[0] = 0
    m.add_many(np.arange(9000) // 100, times)
    del m[5]
    m.compact()
    assert m.bytes_used < 3 * 9000


def test_a_mask_is_not_taken_for_keys_and_assignment_names_the_way():
    m = numbered(3)
    with pytest.raises(TypeError, match="mask"):
        m.remove_many(m.counts() > 1)
    with pytest.raises(TypeError, match="add_many"):
        m[0] = [1]
    assert len(m) == 3


MASKS = {
    "list": list,
    "iterator": iter,
    "objects": lambda mask: np.array([None, *mask[1:]]),
    "no dimensions": lambda mask: [*map(np.array, mask)],
    "numpy": np.array,
    "pandas": lambda mask: library("pandas").array(mask),
    "categories": lambda mask: library("pandas").Categorical(mask),
    "polars": lambda mask: library("polars").Series(mask),
    "pyarrow": lambda mask: library("pyarrow").array(mask),
    "scalars": lambda mask: list(library("pyarrow").array(mask)),
}


@pytest.mark.parametrize("form", MASKS)
@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        (int, [0, 1, 5]),
        (str, ["0", "1", "5"]),
        (arrow_field("d:10,0"), [0, 1, 5]),
        (arrow_field("u"), ["0", "1", "5"]),
    ],
)
def test_a_mask_is_not_taken_for_the_keys_0_and_1(kind, keys, form):
    m = MultiMap(kind, int)
    m.add_many(keys, [1, 1, 1])
    with pytest.raises(TypeError, match="mask"):
        m.remove_many(MASKS[form]([False, False, True]))
    assert list(m) == keys


def test_booleans_are_keys_only_in_a_field_of_booleans():
    m, mask = MultiMap({"a": int, "b": bool}, int), np.array([False, True])
    m.add_many([(0, False), (1, True), (5, True)], [1, 1, 1])
    for wrong in {"a": mask, "b": mask}, [(True, True)], mask.tolist():
        with pytest.raises(TypeError, match="mask"):
            m.remove_many(wrong)
    assert m.remove_many({"a": [0, 5], "b": mask}) == 2
    assert list(m) == [(1, True)]


@pytest.mark.parametrize("call", ["counts", "get_many", "remove_many", "to_arrow"])
@pytest.mark.parametrize("absent", [(5, None), (5, 2**70), ("x", 5), "no pair"])
@pytest.mark.parametrize(
    ("kind", "item"),
    [(int, 5), (str, "5"), ("M8[s]", np.datetime64(5, "s")), (arrow_field("d:10,0"), 5)],
)
def test_seeking_a_key_that_could_not_be_stored_changes_nothing(kind, item, absent, call):
    if call == "to_arrow":
        library("pyarrow")
    m = MultiMap({"a": int, "b": kind}, int)
    m.add((5, item), 1)
    before = pickle.dumps(m)
    getattr(m, call)([absent])
    assert list(m) == [(5, item)]
    assert pickle.dumps(m) == before


def test_a_map_forgets_that_only_removed_rows_had_nulls():
    m, fresh = (MultiMap(int, {"a": arrow_field("l"), "b": arrow_field("u")}) for _ in "ab")
    for each in m, fresh:
        each.add(2, (5, None))
    m.add(1, (None, "x"))
    del m[1]
    assert pickle.dumps(m) == pickle.dumps(fresh)
    m.compact()
    m.add(2, (None, "y"))
    assert [array.tolist() for array in m[2].values()] == [[5, None], [None, "y"]]


@pytest.mark.parametrize("count", [1, 3000])
@pytest.mark.parametrize("name", ["null int", "null float", "null time", "number category"])
def test_a_popped_masked_array_is_as_good_as_one_that_is_read(name, count):
    m = MultiMap(int, FIELDS[name][0])
    m.add_many([1] * count, (FIELDS[name][1] * count)[:count])
    read, popped = m[1], m.pop(1)
    for array in read, popped:
        array[-1], array[0] = array[0], np.ma.masked
    assert repr(popped) == repr(read)
    assert (popped.dtype, popped.tobytes()) == (read.dtype, read.tobytes())
