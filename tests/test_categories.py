"""A field takes any number of categories, and Arrow gets an index type that holds them."""

import pickle

import numpy as np
import pytest
from samples import arrow_field
from support import library

from cybytepool import MultiMap, load
from cybytepool.multimap import arrow_stream

NAMES = [f"name {number}" for number in range(70_000)]


def category(codes, ordered=False):
    pa = library("pyarrow")
    return pa.dictionary(pa.type_for_alias(codes), pa.string(), ordered)


def index_types(table):
    table.validate(full=True)
    return [str(it.index_type) for it in (table.schema[0].type, table.schema[1].type.value_type)]


def as_dict(table):
    return dict(zip(*table.to_pydict().values(), strict=True))


@pytest.mark.parametrize("how", ["add", "add_many", "merge"])
@pytest.mark.parametrize("entries", ["u", "l"])
def test_any_number_can_be_added_read_and_stored(how, entries, tmp_path):
    m, other = (MultiMap(arrow_field("c", entries), arrow_field("c", entries)) for _ in "ab")
    names = NAMES[:300] if entries == "u" else list(range(-150, 150))
    m.add_many(names[:100], names[:100])
    if how == "add":
        for name in names[100:]:
            m.add(name, name)
    else:
        (m if how == "add_many" else other).add_many(names[100:], names[100:])
        m.merge(other)
    m.save(tmp_path / "m")
    for each in (
        m,
        load(tmp_path / "m"),
        load(tmp_path / "m", mmap=True),
        pickle.loads(pickle.dumps(m)),
    ):
        assert list(each) == each.export()[2].tolist() == names
        assert (each[names[-1]].tolist(), each.value_type) == (names[-1:], m.value_type)


@pytest.mark.parametrize(
    ("declared", "count", "given"),
    [
        ("int8", 128, "int8"),
        ("int8", 129, "int16"),
        ("uint8", 256, "uint8"),
        ("uint8", 257, "int16"),
        ("int8", 32_768, "int16"),
        ("int8", 32_769, "int32"),
        ("uint16", 65_537, "int32"),
        ("uint64", 70_000, "uint64"),
    ],
)
@pytest.mark.parametrize("ordered", [False, True])
def test_arrow_gets_the_declared_codes_while_they_fit(declared, count, given, ordered):
    pa, names = library("pyarrow"), NAMES[:count]
    m = MultiMap(category(declared, ordered), category(declared, ordered))
    m.add_many(names, names)
    m.add(names[0], None)
    table, some = pa.table(m), m.to_arrow(names[-2:]).read_all()
    assert index_types(table) == index_types(some) == [given, given]
    assert as_dict(table) == {name: [name] for name in names} | {names[0]: [names[0], None]}
    assert as_dict(some) == {name: [name] for name in names[-2:]}


def test_two_pandas_frames_of_a_hundred_categories_each():
    pa, pd = library("pyarrow"), library("pandas")
    tables = [
        pa.table(pd.DataFrame({"key": range(100), "kind": pd.Categorical(names)}))
        for names in (NAMES[:100], NAMES[100:200])
    ]
    m = MultiMap(tables[0].schema.field("key"), tables[0].schema)
    for table in tables:
        m.add_many(table["key"], table)
    expected = [[NAMES[key], NAMES[key + 100]] for key in range(100)]
    assert list(map(list, pa.table(m).to_pandas()["kind"])) == expected


def test_those_of_removed_keys_do_not_widen_a_whole_maps_codes():
    pa, m = library("pyarrow"), MultiMap(category("int8"), category("int8"))
    m.add_many(NAMES[:140], NAMES[:140])
    m.add(NAMES[139], None)
    m.remove_many(NAMES[:12])
    expected = {name: [name] for name in NAMES[12:139]} | {NAMES[139]: [NAMES[139], None]}
    assert (index_types(pa.table(m)), as_dict(pa.table(m))) == (["int8", "int8"], expected)
    assert as_dict(m.to_arrow(list(m)).read_all()) == expected


def test_a_batch_has_only_its_own_of_very_many():
    m = MultiMap(category("int8"), category("int8"))
    m.add_many(NAMES, NAMES)
    batch = m.to_arrow(NAMES[5:7]).read_next_batch()
    assert batch[0].dictionary.to_pylist() == batch[1].values.dictionary.to_pylist() == NAMES[5:7]


def test_reading_a_few_rows_costs_no_more_for_those_of_removed_keys(native):
    m = MultiMap(int, category("int8"))
    m.add_many(np.arange(1_000_000) % 10, library("pyarrow").array(NAMES[:100] * 10_000))
    m.counts()
    before = native.num_steps()
    assert m.to_arrow(last=1).read_all().num_rows == 10
    usual = native.num_steps() - before
    for name in NAMES[100:140]:
        m.add(-1, name)
        del m[-1]
    before = native.num_steps()
    assert m.to_arrow(last=1).read_all().num_rows == 10
    assert native.num_steps() - before < 2 * usual + 20


def test_categories_that_come_while_it_is_being_read(monkeypatch):
    monkeypatch.setattr(arrow_stream, "BATCH_KEYS", 1)
    m = MultiMap(int, category("int8"))
    m.add_many(range(3), NAMES[:3])
    reader = m.to_arrow()
    m.add_many([0] * 100 + [1] * 200, NAMES[100:400])
    assert reader.read_next_batch()["value"].to_pylist() == [NAMES[:1] + NAMES[100:200]]
    with pytest.raises(Exception, match="too many categories"):
        reader.read_next_batch()


@pytest.mark.parametrize("is_key", [False, True])
def test_keys_that_come_and_go_with_new_categories_are_seldom_rewritten(native, is_key):
    m = MultiMap(*[str, arrow_field("c", "u")][:: -1 if is_key else 1])
    m.add_many(NAMES[:100] * 1000, NAMES[:100] * 1000)
    fresh = m.bytes_used
    for name in NAMES[100:5100]:
        m.add(name, name)
        del m[name]
    assert 0 < native.num_rewrites(m) < 20
    assert m.bytes_used < 2 * fresh
    assert np.array_equal(m.counts(), [1000] * 100)


def ordered(order, used=None):
    pa = library("pyarrow")
    codes = [order.index(each) for each in (order if used is None else used)]
    return pa.DictionaryArray.from_arrays(pa.array(codes, "i4"), list(order), ordered=True)


def add_in_order(m, order, how):
    used, pd = order[::-1], library("pandas")
    column = ordered(order, used)
    if how == "pandas":
        column = pd.Categorical(list(used), list(order), ordered=True)
    elif how == "Polars":
        column = library("polars").Series(list(used), dtype=library("polars").Enum(list(order)))
    other = {
        "merge": MultiMap(m.key_type, m.value_type),
        "convert": MultiMap(*[category("int8", True)] * 2),
    }
    other.get(how, m).add_many(column, column)
    if how in other:
        m.merge(other[how])


each_way = pytest.mark.parametrize("how", ["Arrow", "pandas", "Polars", "merge", "convert"])


@each_way
@pytest.mark.parametrize("orders", [("lh", "lmh"), ("lm", "mh"), ("mh", "lm"), ("m", "lmh", "lh")])
def test_a_new_category_takes_its_place_in_the_order(orders, how):
    m = MultiMap(category("int32", True), category("int32", True))
    for order in orders:
        add_in_order(m, order, how)
        m = pickle.loads(pickle.dumps(m))
    m.add_many(["m"] * 3, ["h", None, "l"])
    for descending in False, True:
        m.sort(descending=descending, unique=True)
        assert m["m"].tolist() == [*("hml" if descending else "lmh"), None]
    batch = m.to_arrow(["m"]).read_next_batch()
    assert batch[0].dictionary.to_pylist() == batch[1].values.dictionary.to_pylist() == [*"lmh"]
    assert batch.to_pydict() == {"key": ["m"], "value": [[*"hml", None]]}


@each_way
@pytest.mark.parametrize(
    ("order", "message"),
    [("hl", "earlier"), ("xhl", "earlier|certain"), ("lm", "certain"), ("xy", "certain")],
)
def test_an_order_that_conflicts_or_leaves_a_place_unknown_is_refused(order, message, how):
    m = MultiMap(category("int32", True), category("int32", True))
    add_in_order(m, "lh", how)
    before = pickle.dumps(m)
    with pytest.raises(ValueError, match=message):
        add_in_order(m, order, how)
    for refused in lambda: m.add("l", "m"), lambda: m.add_many(["l", "m"], ["l", "l"]):
        with pytest.raises(ValueError, match="'m', which is not among its categories"):
            refused()
    assert pickle.dumps(m) == before
    m.clear()
    add_in_order(m, order, how)


def test_a_column_of_nulls_gives_its_order_too():
    pa, m = library("pyarrow"), MultiMap(int, category("int32", True))
    m.add_many([0], pa.DictionaryArray.from_arrays(pa.nulls(1, "i4"), [*"lh"], ordered=True))
    m.add_many([0, 0], ["h", "l"])
    m.sort()
    assert m[0].tolist() == ["l", "h", None]


@pytest.mark.parametrize("key", [int, "i4"])
def test_a_map_that_was_given_no_order_gives_none_to_a_merge(key):
    m, other = MultiMap(int, category("int32", True)), MultiMap(key, category("int32", True))
    m.add_many([0], ordered("lh", "l"))
    other.add_many([0, 0], ["h", "l"])
    m.merge(other)
    m.sort()
    assert m[0].tolist() == ["l", "l", "h"]


def test_a_long_order_is_read_whole_only_if_it_must_be(native):
    m, names = MultiMap(int, category("int32", True)), NAMES[:60_000]
    whole = ordered(names, names[:9])
    m.add_many([0], whole[:1])
    before = native.num_steps()
    m.add_many([0] * 8, whole[1:])
    assert native.num_steps() - before < 20
    m.add_many([0], ordered([*names[3:6], "new", *names[6:]], ["new"]))
    m.sort()
    assert m[0].tolist() == [*names[:6], "new", *names[6:9]]


@pytest.mark.parametrize("count", [1, 200])
def test_arrow_gets_nothing_of_a_removed_key(count):
    m = MultiMap(category("int32"), category("int32"))
    m.add_many(["gone", *["kept"] * count], ["secret", *["plain"] * count])
    del m["gone"]
    for table in library("pyarrow").table(m), m.to_arrow(["kept"], last=1).read_all():
        assert table[0].chunk(0).dictionary.to_pylist() == ["kept"]
        assert table[1].chunk(0).values.dictionary.to_pylist() == ["plain"]
