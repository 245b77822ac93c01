"""Iterating over a table or a map, its views, and clearing it meanwhile."""

import copy
import weakref

import numpy as np
import pytest
from support import run_script

from cybytepool import IntTable, MultiMap, TermTable


def fill(subject, keys):
    keys = keys if getattr(subject, "key_type", "i8") == "i8" else list(map(str, keys))
    keys = list(map(str, keys)) if isinstance(subject, TermTable) else keys
    subject.add_many(*[keys, range(len(keys))][: 1 + isinstance(subject, MultiMap)])
    return subject


VIEWS = {
    "IntTable": (IntTable, lambda it: it),
    "TermTable": (TermTable, lambda it: it),
    "integer keys": (lambda: MultiMap(int, int), lambda it: it),
    "string keys": (lambda: MultiMap(str, int), lambda it: it),
    **{
        name: (lambda: MultiMap(str, int), getattr(MultiMap, name))
        for name in ("keys", "values", "items")
    },
}
each_view = pytest.mark.parametrize(("make", "view"), VIEWS.values(), ids=VIEWS)


@each_view
@pytest.mark.parametrize("direction", [iter, reversed])
@pytest.mark.parametrize("steps", [0, 1, 3])
@pytest.mark.parametrize("new_keys", [[], [7, 8, 9, 10]])
def test_clearing_during_iteration_is_an_error(make, view, direction, steps, new_keys):
    subject = fill(make(), [1, 2, 3])
    iterator = direction(view(subject))
    for _ in range(steps):
        next(iterator)
    subject.clear()
    fill(subject, new_keys)
    with pytest.raises(RuntimeError, match=r"clear\(\)"):
        next(iterator)


@each_view
def test_iteration_gives_the_keys_that_were_there_in_either_direction(make, view):
    subject = fill(make(), [1, 2, 3])
    forwards, backwards = iter(view(subject)), reversed(view(subject))
    expected = list(view(copy.copy(subject)))
    fill(subject, [4]).compact()
    np.testing.assert_equal([list(forwards), list(backwards)], [expected, expected[::-1]])
    subject.clear()
    assert (len(expected), list(forwards)) == (3, [])


@pytest.mark.parametrize(
    ("kind", "values", "others"),
    [
        (int, [3, 4], [[3], [4, 3], [3, 4, 5], np.array(["3", "4"]), [[3], [4]], 3, None]),
        (float, [np.nan, 1], [[1, 1], [np.nan, np.nan]]),
        ("M8[s]", np.array(["NaT", 5], "M8[s]"), [np.array([0, 5], "M8[s]"), [None, None]]),
        (str, ["a", ""], [["a", "b"], "a"]),
        ({"n": int}, {"n": [3, 4]}, [{"n": [3]}, {"m": [3, 4]}, [3, 4]]),
    ],
)
def test_values_are_in_the_views_as_a_dicts_would_be(kind, values, others):
    m = MultiMap(str, kind)
    m.add_many(["k", "k"], values)
    for same in m["k"], values:
        assert (("k", same) in m.items(), same in m.values()) == (True, True)
    assert m.items() == copy.copy(m).items()
    for other in others:
        assert (("k", other) in m.items(), other in m.values()) == (False, False)
    assert [item in m.items() for item in (("z", values), "k", ("k",))] == [False] * 3


def test_numpy_and_pandas_are_told_the_way():
    m = fill(MultiMap(int, int), [1])
    with pytest.raises(TypeError, match=r"map.export\(\)"):
        np.array(m)
    assert np.array([m, m], object)[1] is m
    with pytest.raises(TypeError, match=r"to_pandas\(\)"):
        pytest.importorskip("pandas").DataFrame(m)


def test_a_map_may_be_cleared_while_an_argument_is_converted():
    """Each call runs Python code on its argument, which here clears the map and reuses memory."""
    script = """
import numpy as np
from cybytepool import MultiMap

m = MultiMap(str, {"a": str, "b": "M8[s]"})

class Clearing:
    def __init__(self, value):
        self.value = value

    def as_py(self):
        m.clear()
        [MultiMap(int, int) for _ in range(9)]
        return self.value

for _ in range(50):
    key = Clearing("k")
    found = m.get(key), key in m, m.get_many([key])[0].tolist()
    m.add(key, {"a": Clearing("x"), "b": Clearing(np.datetime64(5, "s"))})
print(found, m["k"]["a"], m["k"]["b"].astype(int))
"""
    assert run_script(script, PYTHONMALLOC="debug") == "(None, False, [0, 0]) ['x'] [5]\n"


@pytest.mark.parametrize("kind", [int, {"n": float, "text": str}])
def test_values_are_read_as_they_are_at_each_step(kind):
    def row(number):
        return number if kind is int else (number, str(number))

    m, found = MultiMap(int, kind), []
    m.add_many(np.arange(3000) // 3, [row(number) for number in range(3000)])
    for key, values in enumerate(m.values()):
        found.append((values if kind is int else values["text"].astype(int)).tolist())
        if key % 100 == 50:
            m.add(key + 1, row(-1))
    assert found == [[*range(3 * k, 3 * k + 3), *[-1] * (k % 100 == 51)] for k in range(1000)]


@pytest.mark.parametrize("read", [lambda m: m[1], lambda m: list(m.values())[99]])
def test_a_result_is_the_callers_alone(read):
    m = MultiMap(int, "int32")
    m.add_many(np.arange(200), np.arange(200))
    for number in range(10):
        weakref.finalize(read(m), m.add, -1, number)
    assert m[-1].tolist() == list(range(10))
    array = read(m)
    array.resize(9)
    assert (array.base, len(read(m))) == (None, 1)
