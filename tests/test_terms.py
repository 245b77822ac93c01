import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BLOCK, OpenAllocator, pattern, split

from cybytepool import ByteBlockPool, PoolFullError, TermTable

terms = st.binary(max_size=3) | st.builds(
    bytes.__add__, st.sampled_from([b"", bytes(7), b"a" * 14]), st.binary(max_size=20)
)


@given(st.lists(st.lists(terms, max_size=40), max_size=6), st.lists(terms))
def test_it_agrees_with_a_dict_and_sorted(batches, sought):
    batched, one_by_one, model = TermTable(), TermTable(), {}
    for batch in batches:
        expected = [model.setdefault(term, len(model)) for term in batch]
        assert batched.add_many(batch).tolist() == [*map(one_by_one.add, batch)] == expected
        for table in batched, batched, one_by_one:
            assert [table[id] for id in table.sorted_ids()] == sorted(model)
    expected = [model.get(term, -1) for term in sought]
    assert batched.find_many(sought).tolist() == [*map(batched.find, sought)] == expected
    assert [term in batched for term in sought] == [term in model for term in sought]
    assert list(batched) == split(*batched.export()) == list(model)


def test_zero_bytes_count():
    five = [b"", b"\0", b"a", b"a\0", b"\0a"]
    table = TermTable()
    assert table.add_many(five * 2).tolist() == [0, 1, 2, 3, 4] * 2
    assert table.sorted_ids().tolist() == [0, 1, 4, 2, 3]
    assert "5 terms" in repr(table)


def test_a_str_is_its_utf8():
    table = TermTable()
    assert table.add("é€𝄞") == table.add("é€𝄞".encode()) == 0
    with pytest.raises(UnicodeError):
        table.add("\ud800")


def test_terms_up_to_the_limit_and_no_further():
    table, longest = TermTable(), [pattern(size) for size in (0, 127, 128, 32766)]
    assert [table[id] for id in table.add_many(longest)] == longest
    with pytest.raises(ValueError, match=r"32767.*32766"):
        table.add(pattern(32767))
    assert table.find(pattern(32767)) == table.find_many([pattern(32767)])[0] == -1
    for id in -1, 4, 2**32:
        with pytest.raises(IndexError, match=str(id)):
            table[id]


@pytest.mark.parametrize("left", range(2, 20))
def test_a_term_at_the_end_of_a_block_is_found(left):
    table = TermTable(ByteBlockPool(OpenAllocator()))
    table.pool.append(bytes(BLOCK - left))
    term = pattern(left - 2)
    assert table.add(term) == table.find(term) == table.find_many([term])[0] == 0


def test_terms_with_one_hash_stay_apart(native):
    table = TermTable()
    native.make_all_hashes_collide(table)
    words = [bytes(8) + tail for tail in (b"", b"\0", b"a", b"b", b"a\0", b"abcdefg", b"abcdefh")]
    assert table.add_many(words * 2).tolist() == list(range(7)) * 2
    assert native.mean_probes(table) == 4


@pytest.mark.parametrize(
    "key",
    [
        lambda i: b"%d" % i,
        lambda i: i.to_bytes(8, "big"),
        lambda i: i.to_bytes(4, "little"),
        lambda i: b"12345678" + i.to_bytes(4, "little"),
        lambda i: b"a long shared prefix/" * 5 + b"%d" % i,
        lambda i: b"%08d" % i + b"/a long shared suffix" * 3,
    ],
)
def test_probes_stay_short_under_any_seed(native, key):
    keys = [key(i) for i in range(2**15)]  # which leaves the slots half full
    tables = [TermTable() for _ in range(8)]
    for table in tables:
        np.testing.assert_array_equal(table.add_many(keys), range(len(keys)))
        assert native.mean_probes(table) < 2  # a random hash gives 1.5
    assert len({native.seed_of(table) for table in tables}) == len(tables)


def test_a_batch_stopped_by_the_cap_can_be_resumed():
    table = TermTable(ByteBlockPool(max_bytes=BLOCK))
    words = [b"%d" % (i // 2) for i in range(30_000)]
    with pytest.raises(PoolFullError) as refusal:
        table.add_many(words)
    written = refusal.value.written
    assert list(table) == words[:written:2]
    table.pool.max_bytes = None
    table.add_many(words[written:])
    assert list(table) == words[::2]


@pytest.mark.parametrize("length", [1, 4])
def test_an_overwritten_term_is_an_error_to_export(length):
    allocator = OpenAllocator()
    table = TermTable(ByteBlockPool(allocator))
    table.add_many(["abc", "def"])
    allocator.overwrite(0, [length])
    with pytest.raises(ValueError, match="overwritten"):
        table.export()
