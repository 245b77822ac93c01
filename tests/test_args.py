"""Arguments: any ordinary form gives the same result, and no wrong one does harm."""

import array
import itertools
import pickle

import numpy as np
import pytest
from support import WRONG, contents, specimens

import cybytepool
from cybytepool import (
    ByteBlockPool,
    ByteStreams,
    InvertedIndex,
    TermTable,
)


@pytest.mark.parametrize(
    "data",
    [
        bytearray(b"abcd"),
        memoryview(b"xabcd")[1:],
        memoryview(b"a.b.c.d.")[::2],
        array.array("H", b"abcd"),
        np.frombuffer(b"abcd", "u1").reshape(2, 2),
        np.frombuffer(b"acbd", "u1").reshape(2, 2).T,
        np.frombuffer(b"abcd", [("One", "u2"), ("Other", "u2")]),
    ],
)
def test_any_bytes_like_object_is_its_bytes(data):
    pool, streams, table = ByteBlockPool(), ByteStreams(), TermTable()
    streams.write(0, data)
    assert pool.read_bytes(pool.append(data), 4) == streams.read(0) == b"abcd"
    assert table[table.add(data)] == b"abcd"


@pytest.mark.parametrize(
    "data",
    ["text", 3, None, [1], np.array([b"a"], object), np.str_("a"), np.array(["a"]), np.array("a")],
)
def test_other_things_are_not_bytes(data):
    with pytest.raises(TypeError, match="bytes-like"):
        ByteBlockPool().append(data)


@pytest.mark.parametrize("id", [-1, 2**31, 2**32 + 5, 10**30])
def test_an_absurd_id_is_refused(id):
    streams = ByteStreams()
    with pytest.raises(ValueError, match=f"id is {id}"):
        streams.write(id, b"x")
    assert streams.bytes_used == 0


def test_an_iterable_may_call_back_into_the_object():
    streams, table, index = ByteStreams(), TermTable(), InvertedIndex()
    streams.write_vints((streams.clear() or 0 for _ in "ab"), [1, 2])
    assert streams.read(0) == b"\1\2"
    assert table.add_many(str(table.add(word)) for word in "ab").tolist() == [2, 3]
    index.add_many([str(index.add("x"))] for _ in "ab")
    assert [term[:2] for term in contents(index)[1]] == [(b"x", [0, 2]), (b"0", [1]), (b"2", [3])]


REFUSALS = (
    TypeError, ValueError, IndexError, OverflowError, EOFError, BufferError, StopIteration,
    KeyError, OSError, NotImplementedError, ImportError,
)  # fmt: skip


def misuse(function, most):
    """Call it with every mix of wrong arguments. Anything but a result or a refusal fails."""
    for count in range(most + 1):
        for arguments in itertools.product(WRONG, repeat=count):
            try:
                function(*arguments)
            except REFUSALS as error:
                assert str(error) or isinstance(error, StopIteration)


@pytest.mark.parametrize("number", range(len(specimens())))
def test_every_method_survives_every_wrong_argument(number):
    for name in dir(specimens()[number]):
        specimen = specimens()[number]
        special = name in ("__init__", "__getitem__", "__contains__", "_restore", "_write_to")
        if (special or not name.startswith("_")) and callable(getattr(specimen, name)):
            misuse(getattr(specimen, name), 3 if name == "write_many" else 2)
            assert type(specimen).__name__ in repr(specimen)


def test_every_class_survives_new_alone():
    views = specimens()[0].block(0), cybytepool.DirectAllocator().get_block()
    classes = {cls for specimen in specimens() for cls in type(specimen).__mro__[:-1]}
    for view in views:
        assert bytes(type(view.obj)()) == b""
    for cls in classes:
        misuse(cls, 2)
        try:
            bare = cls.__new__(cls)
        except TypeError:
            continue
        repr(bare)
        for name in dir(bare):
            if not name.startswith("_") and callable(getattr(bare, name)):
                misuse(getattr(bare, name), 1)


@pytest.mark.parametrize("number", [1, 2, 8])
def test_what_holds_addresses_into_another_object_cannot_be_pickled(number):
    for protocol in range(6):
        with pytest.raises(TypeError):
            pickle.dumps(specimens()[number], protocol)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda huge: ByteStreams().write_vint(0, huge), OverflowError),
        (lambda huge: ByteStreams().export([0, huge]), IndexError),
        (lambda huge: cybytepool.ByteSliceWriter(ByteBlockPool()).write_zint(-huge), OverflowError),
        (lambda huge: cybytepool.MultiMap(int, int).add(huge, 1), OverflowError),
        (lambda huge: cybytepool.MultiMap(int, float).add_many([1], [huge]), OverflowError),
        (lambda huge: cybytepool.MultiMap(int, str).add(1, huge), TypeError),
        (lambda huge: cybytepool.MultiMap(int, "M8[s]").add(1, huge), TypeError),
        (lambda huge: cybytepool.MultiMap(int, int).remove_many(huge), TypeError),
        (lambda huge: cybytepool.MultiMap(int, int).get(1, fields=huge), ValueError),
        (lambda huge: cybytepool.MultiMap(int, int).merge(huge), TypeError),
        (lambda huge: cybytepool.InvertedIndex().add(huge), TypeError),
    ],
)
def test_an_integer_too_long_to_spell_out_gets_the_usual_error(call, error):
    with pytest.raises(error, match="integer of 16610 bits"):
        call(10**5000)
