"""counts, fields, last, min_count, to_arrow and ==."""

import copy
import random
from datetime import datetime

import numpy as np
import pytest
from map_model import FIELDS, assert_same, exported, last_of, lists_in, new_map, rows_in
from samples import arrow_field, events
from support import library, peak_in

from cybytepool import BadFileError, MultiMap, load
from cybytepool.multimap import arrow_stream

SHAPES = [["uint64"], ["time", "decimal"], ["null float"], ["category", "bytes", "float16"]]


def random_rows(rng, names, count):
    return [tuple(rng.choice(FIELDS[name][1]) for name in names) for _ in range(count)]


@pytest.mark.parametrize("names", SHAPES)
def test_the_last_rows_of_a_long_key_as_it_grows_and_is_rewritten(names, tmp_path):
    rng, m, rows = random.Random(0), new_map("integers", names), []
    for turn, size in enumerate([3000, 1, 0, 40, 2, 900, 1, 1, 70, 3, 1, 50]):
        rows += (new := random_rows(rng, names, size))
        m.add_many([1] * size, new)
        m.add(2, rows[0])
        if turn == 4:
            m.compact()
        elif turn == 7:
            m.trim(3500)
            rows = rows[-3500:]
        elif turn == 9:
            m.save(tmp_path / "m")
            m = load(tmp_path / "m", mmap=True)
        for last in 5, 2, 0, 5, *[300, 2000] * (turn % 3 == 2):
            assert_same(rows_in(m.get(1, last=last)), last_of(rows, last))
    assert_same(rows_in(m.get(1, last=10**9)), rows)
    assert_same(lists_in(*m.get_many([3, 1, 1], last=600)), [[], rows[-600:], rows[-600:]])
    assert m.counts().tolist() == [len(rows), 12]


def in_every_form(m, path):
    merged = MultiMap(m.key_type, m.value_type)
    merged.merge(m)
    m.save(path)
    m.compact()
    return m, merged, load(path, mmap=True), copy.copy(m)


@pytest.mark.parametrize("seed", range(30))
def test_last_rows_are_right_though_their_bytes_read_in_many_ways(seed, tmp_path):
    rng = random.Random(seed)

    def some_bytes(size):
        return bytes(rng.choices(alphabet, k=size))

    alphabet = rng.sample([0, 1, 2, 3, 8, 0x40, 0x80, 0x81], rng.randint(1, 4))
    items = {
        "uint64": [rng.getrandbits(rng.choice([1, 2, 14, 64])) for _ in range(9)],
        "float64": np.frombuffer(some_bytes(72), "f8").tolist(),
        "bytes": [some_bytes(rng.randrange(12)) for _ in range(9)],
    }
    names = rng.sample(list(items), rng.randint(1, 3))
    rows = list(zip(*(rng.choices(items[name], k=5000) for name in names), strict=True))
    m = new_map("integers", names)
    m.add_many([1] * len(rows), rows)
    for each in in_every_form(m, tmp_path / "m"):
        for last in 0, 1, 2, 5, 30:
            assert rows_in(each.get(1, last=last)) == last_of(rows, last)


@pytest.mark.parametrize("in_a_batch", [False, True])
def test_a_long_string_that_looks_like_rows_is_one_value(in_a_batch, tmp_path):
    m, mimic = MultiMap(int, bytes), b"\x01a" * 100
    m.add_many([1] * 25_000, [b"a"] * 25_000)
    m.add_many([1] * 30, [mimic] * 30) if in_a_batch else m.add(1, mimic)
    for each in in_every_form(m, tmp_path / "m"):
        assert each.get(1, last=1).tolist() == [mimic]
    m.trim(24_000)
    assert m.get(1, last=1).tolist() == [mimic]


def test_a_damaged_mapped_key_gives_no_count_and_no_last_rows(tmp_path):
    m, numbers = MultiMap(int, {"x": float, "text": str}), np.arange(100_000)
    m.add_many(numbers * 0, {"x": numbers / 7, "text": numbers.astype("U")})
    m.save(tmp_path / "m")
    data = bytearray((tmp_path / "m").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "m").write_bytes(data)
    mapped = load(tmp_path / "m", mmap=True)
    for read in [mapped.counts, lambda: mapped.get(0, last=2)] * 2:
        with pytest.raises(BadFileError):
            read()


@pytest.mark.parametrize("seed", range(12))
def test_keys_that_grow_between_reads_by_rows_of_any_size(seed):
    rng, m, model = random.Random(seed), MultiMap(int, {"n": int, "text": bytes}), {}
    sizes = [[0, 1], [0, 3, 190, 197], [1, 1, 1, 4090, 4096, 30_000]][seed % 3]
    for _ in range(150):
        keys = rng.choices([0, 1, 16, 1024], k=rng.choice([1, 1, 2, 9, 3000 // max(sizes) + 1]))
        rows = [(rng.getrandbits(9), rng.randbytes(rng.choice(sizes))) for _ in keys]
        m.add_many(keys, rows)
        for key, row in zip(keys, rows, strict=True):
            model.setdefault(key, []).append(row)
        if rng.random() < 0.02:
            m.compact()
        last, sought = rng.choice([0, 1, 2, 7, 900]), [keys[0], -1, keys[-1]]
        expected = [last_of(model.get(key, []), last) for key in sought]
        assert rows_in(m.get(keys[0], last=last)) == expected[0]
        assert lists_in(*m.get_many(sought, last=last)) == expected
        assert m.counts(sought).tolist() == [len(model.get(key, [])) for key in sought]


READS = {
    "get": lambda m, key: m.get(key, last=5),
    "get_many": lambda m, key: m.get_many([key], last=5),
    "counts": lambda m, key: m.counts([key]),
    "all counts": lambda m, _: m.counts(),
    "export": lambda m, _: m.export(last=5, min_count=2),
    "to_arrow": lambda m, key: m.to_arrow([key], last=5, min_count=2),
}


@pytest.mark.usefixtures("without_pyarrow")
@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize("origin", ["add_many", "merge", "compact", "map"])
@pytest.mark.parametrize("row", [7, 0.5, b"text"])
def test_a_later_read_costs_no_more_for_a_longer_key(native, tmp_path, read, origin, row):
    def steps_with(count):
        m, few, keys = MultiMap(int, type(row)), MultiMap(int, type(row)), [0, 1024]
        few.add_many(keys, [row] * 2)
        m.add_many(range(1025), [row] * 1025)
        m.add_many(np.tile(keys, count), np.full(2 * count, row))
        if origin == "merge":
            m.merge(m)
        elif origin == "compact":
            m.compact()
        elif origin == "map":
            m.save(tmp_path / str(count))
            m = load(tmp_path / str(count), mmap=True)
        read(m, 0), read(m, 1024)
        before = native.num_steps()
        for key in keys * 3:
            m.add(key, row), m.merge(few), read(m, key)
        return native.num_steps() - before

    assert steps_with(400_000) < 1.5 * steps_with(10_000) + 50


@pytest.mark.parametrize("row", [1, 100_000])
def test_nor_does_one_after_each_row_that_is_shorter_than_a_link(native, row):
    m, steps = MultiMap(int, int), []
    for _ in range(40):
        before = native.num_steps()
        for _ in range(1000):
            m.add(0, row)
            last = m.get(0, last=5)
        steps.append(native.num_steps() - before)
    assert last.tolist() == [row] * 5
    assert steps[-1] < steps[5] + 100


@pytest.mark.parametrize("names", SHAPES)
@pytest.mark.parametrize("is_compact", [False, True])
def test_many_keys_are_counted_and_cut(names, is_compact):
    rng, m, model = random.Random(0), new_map("strings", names), {}
    keys, rows = [str(rng.randrange(1500)) for _ in range(4000)], random_rows(rng, names, 4000)
    m.add_many(keys, rows)
    for key, row in zip(keys, rows, strict=True):
        model.setdefault(key, []).append(row)
    if is_compact:
        m.compact()
    assert m.counts().tolist() == list(map(len, model.values()))
    assert_same(exported(m, last=2), {key: rows[-2:] for key, rows in model.items()})
    assert_same(exported(m, min_count=5), {k: rows for k, rows in model.items() if len(rows) > 4})


def test_fields_come_in_the_order_asked_for():
    m = events()
    assert list(m.get("é", fields=["page", "at"])) == ["page", "at"]
    assert m.get("é", fields="page")["page"].tolist() == ["/", "x\0"]
    _, offsets, nothing = m.export(fields=[])
    assert (offsets.tolist(), nothing) == ([0, 2, 3], {})


@pytest.mark.parametrize("read", [MultiMap.export, lambda m, **options: m.get("z", **options)])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fields": ["cost", "z"]}, ValueError, "fields has 'z'"),
        ({"fields": 3}, TypeError, "a list of names"),
        ({"last": -1}, ValueError, "last is -1"),
        ({"last": "5"}, TypeError, "last must be an integer"),
    ],
)
def test_a_wrong_option_is_refused_even_for_an_absent_key(read, options, error, message):
    with pytest.raises(error, match=message):
        read(events(), **options)


def test_what_is_not_asked_for_takes_no_memory():
    m = MultiMap(int, {"n": "uint8", "text": bytes})
    m.add_many(np.arange(20_000) % 2, [(1, bytes(500))] * 20_000)

    def read():
        m.export(fields=["n"]), m.export(last=3), m.export(min_count=10_001), m.counts()
        m.get(0, last=3), m.get(0, fields="n", last=9999), m.get_many([1], fields="n")

    assert peak_in(read) < 1_000_000  # of 10 MB


def test_to_arrow_gives_what_export_does_a_batch_at_a_time(monkeypatch):
    pa = library("pyarrow")
    monkeypatch.setattr(arrow_stream, "BATCH_KEYS", 7)
    m = MultiMap(str, {"n": int, "text": str})
    m.add_many([str(n % 100) for n in range(250)], [(n, f"t{n}") for n in range(250)])
    del m["3"]
    assert m.to_arrow().read_all().equals(pa.table(m))
    batches = list(m.to_arrow(fields=["text"], last=1, min_count=3))
    assert pa.Table.from_batches(batches).to_pydict() == {
        "key": [str(n) for n in range(50) if n != 3],
        "text": [[f"t{200 + n}"] for n in range(50) if n != 3],
    }
    assert len(batches) == 7
    chosen = m.to_arrow(["60", "3", None, "2", "60"], fields="n").read_all()
    assert chosen.to_pydict() == {
        "key": ["60", "2", "60"],
        "n": [[60, 160], [2, 102, 202], [60, 160]],
    }
    assert m.to_arrow([], fields=[]).read_all().to_pydict() == {"key": []}
    with pytest.raises(ValueError, match="get_many"):
        m.to_arrow(["3"], min_count=0)


def test_equal_maps_may_differ_in_order_and_in_what_they_learned():
    kinds = {"at": "M8[s]", "kind": arrow_field("c", "u")}
    rows = {1: (datetime(2030, 1, 1), "tea"), 2: (datetime(1999, 1, 1), None), 3: (None, "jam")}
    a, b = MultiMap(int, kinds), MultiMap(int, dict(reversed(kinds.items())))
    a.add_many(list(rows), list(rows.values()))
    b.add_many(list(rows)[::-1], [row[::-1] for row in rows.values()][::-1])
    assert a == b
    a.add(3, (None, "tea")), b.add(3, ("jam", None))
    assert a != b


def test_maps_differ_in_any_type_key_or_value():
    def made(keys, values, kinds=(int, float)):
        m = MultiMap(*kinds)
        m.add_many(keys, values)
        return m

    m = made([1, 1, 2], [np.nan, 0.0, 3])
    assert m == m == copy.copy(m) == made([2, 1, 1], [3, np.nan, -0.0])
    for other in (
        made([1, 1, 2], [0.0, np.nan, 3]),
        made([1, 2, 2], [np.nan, 0.0, 3]),
        made([1, 1, 3], [np.nan, 0.0, 3]),
        made([1, 1], [np.nan, 0.0]),
        made([1, 1, 2], [np.nan, 0.0, 3], (int, "float32")),
        dict(m.items()),
    ):
        assert (m != other, other != m, m == other) == (True, True, False)
    with pytest.raises(TypeError, match="unhashable"):
        hash(m)


@pytest.mark.parametrize("key", [0, 1, 2, 4095, 4096, 4999])
def test_a_difference_is_seen_in_any_window(key):
    a = MultiMap(int, bytes)
    a.add_many(range(5000), [bytes(600_000)] * 3 + [b""] * 4997)
    b = copy.copy(a)
    assert a == b
    a.add(key, b"a"), b.add(key, b"b")
    assert a != b


def test_equal_maps_may_take_very_different_room():
    times, maps = np.arange(400_000).view("M8[s]"), [MultiMap(int, "M8[s]") for _ in range(2)]
    for m, first in zip(maps, [0, 2**60], strict=True):
        m.add(-1, np.datetime64(first, "s"))
        m.add_many(np.arange(len(times)) % 50, times)
        del m[-1]
    a, b = maps
    assert a == b
    a.add(49, times[0]), b.add(49, times[1])
    assert a != b


@pytest.mark.parametrize("name", FIELDS)
def test_long_keys_differ_in_their_last_value_or_not_at_all(name):
    items = FIELDS[name][1]
    a, b = new_map("integers", [name]), new_map("integers", [name])
    b.add_many([0] * len(items), {name: items[::-1]})  # so that it learns other things
    del b[0]
    for each in a, b:
        each.add_many([1] * 70_000, {name: items[:1] * 70_000})
    assert a == b
    a.add(1, (items[0],)), b.add(1, (items[-1],))
    assert a != b
