import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cybytepool import ByteStreams, IntTable


def keys_of(dtype):
    limits = np.iinfo(dtype)
    edges = st.sampled_from([limits.min, limits.max, 0, 1, limits.max // 2 + 1])
    return edges | st.integers(limits.min, limits.max)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
@given(st.data())
def test_it_agrees_with_a_dict_and_sorted(dtype, data):
    batched, one_by_one, model = IntTable(dtype), IntTable(dtype), {}
    for batch in data.draw(st.lists(st.lists(keys_of(dtype), max_size=40), max_size=6)):
        expected = [model.setdefault(key, len(model)) for key in batch]
        assert batched.add_many(np.array(batch, dtype)).tolist() == expected
        assert [*map(one_by_one.add, batch)] == one_by_one.add_many(batch).tolist() == expected
        batched.compact()
    sought = data.draw(st.lists(keys_of("int64") | keys_of("uint64")))
    expected = [model.get(key, -1) for key in sought]
    assert batched.find_many(sought).tolist() == [*map(batched.find, sought)] == expected
    assert [key in batched for key in sought] == [key in model for key in sought]
    assert list(batched) == batched.export().tolist() == list(model)
    assert [batched[id] for id in batched.sorted_ids()] == sorted(model)
    assert (batched.export().dtype, batched.dtype, len(batched)) == (dtype, dtype, len(model))


@pytest.mark.parametrize(("dtype", "key"), [("int64", 2**63), ("uint64", -1), ("uint64", 2**64)])
def test_a_key_that_does_not_fit_is_refused_and_never_found(dtype, key):
    table = IntTable(dtype)
    table.add_many(np.array([key % 2**64], "u8").view(dtype))  # the same bits
    for batch in [
        [1, key],
        *([np.array([1, key], "u8" if key > 0 else "i8")] if key < 2**64 else []),
    ]:
        with pytest.raises(OverflowError, match=rf"keys\[1\] is {key}"):
            table.add_many(batch)
        assert table.find_many(batch).tolist() == [-1, -1]
    assert (table.find(key), len(table)) == (-1, 1)


def test_what_equals_no_integer_is_refused_and_never_found():
    table = IntTable()
    table.add_many([0, 2.0])
    for key in 2.5, None, "2", b"2", [2]:
        with pytest.raises(TypeError, match="key"):
            table.add(key)
    assert table.find_many([2.0, 2.5, None, "2", float("nan")]).tolist() == [1, -1, -1, -1, -1]
    assert table.find_many(np.array([2.0, np.nan])).tolist() == [1, -1]
    with pytest.raises(TypeError, match="int64 or uint64"):
        IntTable("int32")


@pytest.mark.parametrize("stride", [1, 2, 1000, 2**12, 2**20, 2**32, 2**48 + 1, -(2**32 - 1)])
def test_sequences_probe_no_longer_than_random_keys(native, stride):
    keys = np.arange(2**15) * stride  # which leaves the slots half full
    for table in [IntTable() for _ in range(8)]:
        np.testing.assert_array_equal(table.add_many(keys), range(len(keys)))
        assert native.mean_probes(table) < 1.6  # a random hash gives 1.5


def test_it_may_lend_its_lock_to_streams_and_outlasts_their_reset():
    table = IntTable()
    streams = ByteStreams(table.pool)
    streams.write(table.add(-7), b"x")
    table.pool.reset()
    assert list(table) == [-7]
    table.clear()
    assert (table.bytes_used, table.add(9), "1 int64 keys" in repr(table)) == (0, 0, True)


def test_it_from_cython(native):
    table = IntTable()
    assert native.use_int_keys(table, np.array([5, -1, 5])) == ([0, 1, 0], [0, 1, 0], 2, -1, 9)
    assert list(table) == [5, -1, 9]
    with pytest.raises(OverflowError, match=r"keys\[1\]"):
        native.use_int_keys(IntTable("uint64"), np.array([5, -1]))
