"""Random histories of a MultiMap, against a dict of lists."""

import copy
import pickle
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from map_model import (
    FIELDS,
    KEYS,
    arrow_rows,
    assert_same,
    exported,
    in_order,
    last_of,
    lists_in,
    new_map,
    rank,
    rows_in,
)

from cybytepool import MultiMap, load

numbers = st.integers(0, 12)
some_keys = st.lists(numbers, max_size=8)
some_rows = st.lists(st.tuples(numbers, st.integers(0, 10**6)), max_size=40)
lasts = st.none() | st.integers(0, 4)
choices = st.none() | st.lists(st.integers(0, 2), min_size=1, max_size=3)


class MapAndDict(RuleBasedStateMachine):
    @initialize(
        key=st.sampled_from(list(KEYS)),
        names=st.lists(st.sampled_from(list(FIELDS)), min_size=1, max_size=3, unique=True),
        rows=some_rows,
    )
    def begin(self, key, names, rows):
        self.kind, self.names, self.key = key, names, KEYS[key][1]
        self.map, self.dict = new_map(key, names), {}
        self.add_many(rows)

    def row(self, seed):
        pools = [FIELDS[name][1] for name in self.names]
        return tuple(pool[seed // 11**place % len(pool)] for place, pool in enumerate(pools))

    def chosen(self, choice):
        """The names to pass, and their places."""
        if choice is None:
            return None, range(len(self.names))
        places = list(dict.fromkeys(place % len(self.names) for place in choice))
        return [self.names[place] for place in places], places

    def part(self, key, places, last):
        rows = last_of(self.dict.get(key, []), last)
        return [tuple(row[place] for place in places) for row in rows]

    def add_to(self, target, rows):
        keys, rows = [self.key(number) for number, _ in rows], [self.row(seed) for _, seed in rows]
        target.add_many(keys, rows)
        for key, row in zip(keys, rows, strict=True):
            self.dict.setdefault(key, []).append(row)

    @rule(number=numbers, seed=st.integers(0, 10**6))
    def add(self, number, seed):
        self.map.add(self.key(number), self.row(seed))
        self.dict.setdefault(self.key(number), []).append(self.row(seed))

    @rule(rows=some_rows)
    def add_many(self, rows):
        self.add_to(self.map, rows)

    @precondition(lambda self: len(self.dict) < 20)
    @rule(number=numbers, last=st.integers(0, 300))
    def grow(self, number, last):
        """Enough rows for a key to get an index, and enough keys for values() to read ahead."""
        self.add_many([(more, more) for more in range(20, 60)])
        for start in 0, 600:
            self.add_many([(number, seed) for seed in range(start, start + 600)])
        self.read_in_part([number], None, last, 2)

    @rule()
    def come_and_go(self):
        """So many that their room is taken back."""
        keys = [self.key(number) for number in range(100, 1200)]
        self.map.add_many(keys, [self.row(0)] * len(keys))
        assert self.map.remove_many(keys) == len(keys)

    @rule(number=numbers)
    def delete(self, number):
        if self.dict.pop(self.key(number), None):
            del self.map[self.key(number)]
        with pytest.raises(KeyError):
            del self.map[self.key(number)]

    @rule(number=numbers)
    def pop(self, number):
        values = self.map.pop(self.key(number), None)
        assert_same(values and rows_in(values), self.dict.pop(self.key(number), None))

    @rule(chosen=some_keys)
    def remove_many(self, chosen):
        keys = list(map(self.key, chosen))
        assert self.map.remove_many(keys) == sum(bool(self.dict.pop(key, None)) for key in keys)

    @rule(count=st.integers(1, 6), end=st.sampled_from(["first", "last"]))
    def trim(self, count, end):
        self.map.trim(**{end: count})
        kept = slice(count) if end == "first" else slice(-count, None)
        self.dict = {key: rows[kept] for key, rows in self.dict.items()}

    @rule(choice=choices, unique=st.booleans(), down=st.sets(st.integers(0, 2)))
    def sort(self, choice, unique, down):
        names, places = self.chosen(choice)
        self.map.sort(names, descending=[place in down for place in places], unique=unique)
        self.dict = {key: in_order(rows, places, unique, down) for key, rows in self.dict.items()}

    @precondition(lambda self: "pairs" in self.kind)
    @rule(rows=some_rows)
    def add_a_table(self, rows):
        def add_many(keys, rows):
            pairs = [(*key, *row) for key, row in zip(keys, rows, strict=True)]
            names = enumerate(["a", "b", *self.names])
            self.map.add_many({name: [each[at] for each in pairs] for at, name in names})

        self.add_to(SimpleNamespace(add_many=add_many), rows)

    @rule()
    def compact(self):
        self.map.compact()

    @rule(way=st.sampled_from(["read", "map", "pickle"]))
    def store(self, way):
        self.map.save("map")
        stored = pickle.dumps(self.map)
        again = pickle.loads(stored) if way == "pickle" else load("map", mmap=way == "map")
        assert again == self.map
        self.map = again

    @rule(rows=some_rows, is_alike=st.booleans())
    def merge(self, rows, is_alike):
        more = {} if is_alike else {"more": int}
        other = MultiMap(self.map.key_type, self.map.value_type | more)

        def add_many(keys, rows):
            other.add_many(keys, [row + (0,) * len(more) for row in rows])

        add_many([self.key(99)], [self.row(1)])
        self.add_to(SimpleNamespace(add_many=add_many), rows)
        del other[self.key(99)]
        self.map.merge(other)

    @rule(number=numbers, seeds=st.tuples(numbers, numbers))
    def compare(self, number, seeds):
        a, b = copy.copy(self.map), copy.copy(self.map)
        assert a == self.map
        rows = [self.row(seed) for seed in seeds]
        a.add(self.key(number), rows[0]), b.add(self.key(number), rows[1])
        assert a != self.map
        assert (a == b) == ([*map(rank, rows[0])] == [*map(rank, rows[1])])

    @rule(chosen=some_keys, choice=choices, last=lasts, least=st.integers(0, 4))
    def read_in_part(self, chosen, choice, last, least):
        (names, places), keys = self.chosen(choice), list(map(self.key, chosen))
        expected = [self.part(key, places, last) for key in keys]
        singly = [self.map.get(key, {}, fields=names, last=last) for key in keys]
        assert_same(list(map(rows_in, singly)), expected)
        assert_same(lists_in(*self.map.get_many(keys, fields=names, last=last)), expected)
        assert self.map.counts(keys).tolist() == [len(self.dict.get(key, [])) for key in keys]
        long = [key for key, rows in self.dict.items() if len(rows) >= least]
        assert_same(
            exported(self.map, fields=names, last=last, min_count=least),
            {key: self.part(key, places, last) for key in long},
        )

    @precondition(lambda _: find_spec("pyarrow"))
    @rule(chosen=st.none() | some_keys, choice=choices, last=lasts, least=st.integers(1, 4))
    def read_as_arrow(self, chosen, choice, last, least):
        (names, places), keys = self.chosen(choice), chosen and list(map(self.key, chosen))
        table = self.map.to_arrow(keys, fields=names, last=last, min_count=least).read_all()
        sought = self.dict if keys is None else keys
        long = [key for key in sought if len(self.dict.get(key, [])) >= least]
        assert_same(arrow_rows(table), [(key, self.part(key, places, last)) for key in long])

    @invariant()
    def everything_reads_back(self):
        assert_same(exported(self.map), self.dict)
        assert (len(self.map), list(self.map)) == (len(self.dict), list(self.dict))
        assert list(reversed(self.map)) == list(reversed(self.dict))
        assert_same(list(map(rows_in, self.map.values())), list(self.dict.values()))
        assert self.map.counts().tolist() == list(map(len, self.dict.values()))
        for key in map(self.key, range(13)):
            assert (key in self.map) == (key in self.dict)


TestMapAndDict = MapAndDict.TestCase
TestMapAndDict.settings = settings(max_examples=60, stateful_step_count=25)


def test_histories_with_calls_from_cython(native):
    class FromCython(MapAndDict):
        @initialize(
            key=st.sampled_from(["integers", "strings"]),
            name=st.sampled_from(["int8", "int64", "float32", "float64"]),
        )
        def begin(self, key, name):
            super().begin(key, [name], [])
            self.add_from_cython(0, [0])

        def spelled(self, number):
            return self.key(number) if self.kind == "integers" else self.key(number).encode()

        @rule(number=numbers, seeds=st.lists(numbers, min_size=1))
        def add_from_cython(self, number, seeds):
            for row in map(self.row, seeds):
                native.add_to_map(self.map, self.spelled(number), *row)
                self.dict.setdefault(self.key(number), []).append(row)

        @invariant()
        def each_key_can_be_walked(self):
            for number in range(13):
                is_there, *found = native.walk_map(self.map, self.spelled(number))
                rows = list(zip(found["float" in self.names[0]]))
                assert_same(rows if is_there else None, self.dict.get(self.key(number)))

    run_state_machine_as_test(
        FromCython, settings=settings(max_examples=15, stateful_step_count=20)
    )
