"""Arguments: any ordinary form gives the same result, and no wrong one does harm."""

import array
import itertools
import pickle

import numpy as np
import pytest
from support import WRONG, contents, specimens, split

import cybytepool
from cybytepool import (
    ByteBlockPool,
    ByteStreams,
    InvertedIndex,
    TermTable,
)


def mapped(items, folder):
    np.array(items, "i4").tofile(folder / str(items))
    return np.memmap(folder / str(items), "i4", "r")


def library(name):
    return pytest.importorskip(name)


INTEGER_FORMS = {
    **{
        dtype: lambda items, _, dtype=dtype: np.array(items, dtype)
        for dtype in ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", ">u4", ">i8", "O"]
    },
    "tuple": lambda items, _: tuple(items),
    "generator": lambda items, _: iter(items),
    "scalars": lambda items, _: list(np.array(items)),
    "bytes": lambda items, _: bytes(items),
    "array": lambda items, _: array.array("h", items),
    "strided": lambda items, _: np.repeat(items, 3)[::3],
    "reversed": lambda items, _: np.array(items[::-1])[::-1],
    "unaligned": lambda items, _: np.frombuffer(b"x" + np.array(items).tobytes(), int, offset=1),
    "field": lambda items, _: np.array([(0, item) for item in items], "u1,i4")["f1"],
    "unmasked": lambda items, _: np.ma.array(items),
    "mapped": mapped,
    "pandas": lambda items, _: library("pandas").Series(items, range(9, 9 + len(items)), "Int64"),
    "pyarrow": lambda items, _: library("pyarrow").chunked_array([items[:2], items[2:]]),
    "polars": lambda items, _: library("polars").Series(items),
}


@pytest.mark.parametrize("form", INTEGER_FORMS.values(), ids=INTEGER_FORMS)
def test_integers_in_any_form_give_the_same_streams(form, tmp_path):
    streams = ByteStreams()
    streams.write_vints(form([2, 0, 2], tmp_path), form([1, 127, 3], tmp_path))
    streams.write_many(form([0, 2, 0], tmp_path), form([0, 1, 1, 3], tmp_path), b"abc")
    assert split(*streams.export()) == [b"\x7fabc", b"", b"\1\3"]


def test_edge_forms_of_integers():
    streams = ByteStreams()
    for empty in [], np.array([]), np.array([], "i4"), range(0):
        streams.write_vints(empty, empty)
        streams.write_many(empty, [0], b"")
    assert len(streams) == 0
    streams.write_vints(np.broadcast_to(0, 3), [1, 2**63, 2**64 - 1])
    streams.write_vint(np.int8(0), np.uint64(2**64 - 2))
    assert streams.read_vints(0).tolist() == [1, 2**63, 2**64 - 1, 2**64 - 2]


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


@pytest.mark.parametrize("data", ["text", 3, None, [1], np.array([b"a"], object)])
def test_other_things_are_not_bytes(data):
    with pytest.raises(TypeError, match="bytes-like"):
        ByteBlockPool().append(data)


def ending_in(last, dtype=None):
    items = [1] * 5000 + [last]
    return items if dtype is None else np.array(items, dtype)


GOOD = ending_in(1, "i8")


@pytest.mark.parametrize(
    ("ids", "values", "error", "message"),
    [
        (ending_in(-1), GOOD, ValueError, r"ids\[5000\] is -1"),
        (ending_in(-1, "i1"), GOOD, ValueError, r"ids\[5000\] is -1"),
        (ending_in(2**31, "u4"), GOOD, ValueError, r"ids\[5000\] is 2147483648.*2147483647"),
        (ending_in(2**64 - 1, "u8"), GOOD, ValueError, r"is 18446744073709551615"),
        (ending_in(2**70), GOOD, ValueError, r"ids\[5000\]"),
        (GOOD, ending_in(-1, "i4"), OverflowError, r"values\[5000\] is -1"),
        (GOOD, ending_in(2**64), OverflowError, r"values\[5000\]"),
        (GOOD, ending_in(1.0), TypeError, r"values\[5000\].*float"),
        (GOOD, ending_in(None), TypeError, r"values\[5000\].*None"),
        (GOOD, ending_in(np.nan, float), TypeError, r"values\[5000\] is missing"),
        (GOOD, np.ma.masked_equal(ending_in(0), 0), TypeError, r"values\[5000\] is missing"),
        (GOOD.astype(float), GOOD, TypeError, "float64"),
        (GOOD.astype(bool), GOOD, TypeError, "bool"),
        (GOOD, GOOD[1:], ValueError, "5001 ids and 5000 values"),
        (GOOD[None], GOOD, ValueError, "one dimension"),
        (GOOD, ending_in(2.5, float), TypeError, r"values\[5000\] is 2.5"),
        ([0, 0], {9, 1}, TypeError, "list or array"),
        ([0, 0], {1: 100, 2: 200}, TypeError, "list or array"),
        (3, GOOD, TypeError, "list or array"),
    ],
)
def test_a_bad_batch_of_vints_writes_nothing(ids, values, error, message):
    streams = ByteStreams()
    with pytest.raises(error, match=message) as refusal:
        streams.write_vints(ids, values)
    assert (refusal.value.written, len(streams), streams.bytes_used) == (0, 0, 0)


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([*range(5001), 4999], r"offsets\[5001\] is 4999, less than"),
        ([*range(5001), 6001], r"offsets\[5001\] is 6001, past the 6000"),
        (np.arange(-1, 5001), r"offsets\[0\] is -1"),
        (np.array([*range(5001), 2**63], "u8"), r"offsets\[5001\]"),
        (range(5001), "5001 ids and 5001 offsets"),
    ],
)
def test_bad_offsets_write_nothing(offsets, message):
    streams = ByteStreams()
    with pytest.raises(ValueError, match=message):
        streams.write_many(GOOD, offsets, bytes(6000))
    assert streams.bytes_used == 0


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
    OSError, NotImplementedError, ImportError,
)  # fmt: skip


def misuse(function, most):
    """Call it with every mix of wrong arguments. Anything but a result or a refusal fails."""
    for count in range(most + 1):
        for arguments in itertools.product(WRONG, repeat=count):
            try:
                function(*arguments)
            except REFUSALS as error:
                assert str(error) or isinstance(error, StopIteration)


@pytest.mark.parametrize("number", range(9))
def test_every_method_survives_every_wrong_argument(number):
    for name in dir(specimens()[number]):
        specimen = specimens()[number]
        special = name in ("__init__", "__getitem__", "__contains__", "_restore")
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


@pytest.mark.parametrize("encode", [False, True])
def test_an_arrow_null_is_never_taken_for_a_number(encode):
    pa = library("pyarrow")
    chunk = pa.array([5, None, 7])
    column = pa.chunked_array([chunk.dictionary_encode() if encode else chunk])
    with pytest.raises(TypeError, match=r"ids\[1\] is missing"):
        ByteStreams().write_vints(column, [1, 2, 3])
