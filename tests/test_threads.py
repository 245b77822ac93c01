import contextlib
import copy
import sys
import sysconfig
import threading
import time

import numpy as np
import pytest
from samples import arrow_field, no_sales, sales
from support import BLOCK, Calling, in_threads, looking_every, pattern, run, split

from cybytepool import (
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    IntTable,
    InvertedIndex,
    MultiMap,
    RecyclingAllocator,
    TermTable,
)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has the GIL")
def test_importing_leaves_the_gil_off():
    run(sys.executable, "-P", "-c", "import sys, cybytepool; assert not sys._is_gil_enabled()")


@pytest.mark.parametrize("allocator", [None, Calling(lambda: time.sleep(0))])
def test_objects_that_share_a_pool_lose_nothing(allocator):
    pool = ByteBlockPool(allocator)
    streams, table, writer = ByteStreams(pool), TermTable(pool), ByteSliceWriter(pool)
    count = np.arange(5000)

    def work(thread):
        for round in range(20):
            streams.write_vints(np.full(5000, thread), count)
            assert streams.export_vints()[1].size >= 5000
            words = [b"%d" % number for number in range(round * 50, round * 50 + 99)]
            assert [table[id] for id in table.add_many(words)] == words
            for _ in range(50):
                streams.write(9, bytes([thread]) * 3)
                writer.write(bytes([thread]) * 3)
                assert pool.term(pool.append_term(b"%d" % thread)) == b"%d" % thread

    in_threads(work)
    assert split(*streams.export_vints())[:4] == [count.tolist() * 20] * 4
    assert sorted(map(int, table)) == list(range(1049))
    for data in streams.read(9), ByteSliceReader(pool, writer.start, writer.address).read():
        assert data[::3] == data[1::3] == data[2::3]
        assert np.bincount(list(data)).tolist() == [3000] * 4
    pool.reset()  # so every view was counted out


def test_threads_may_share_an_index_and_merge_each_others():
    shared, pair = InvertedIndex(), [InvertedIndex(), InvertedIndex()]

    def work(thread):
        docs = [shared.add(f"t{thread} all " * 3) for _ in range(300)]
        pair[thread % 2].add("word")
        pair[thread % 2].merge(pair[1 - thread % 2])
        return docs

    for thread, docs in enumerate(in_threads(work)):
        assert shared.postings(f"t{thread}")[0].tolist() == docs
    assert shared.positions("all").tolist() == [1, 3, 5] * 1200
    for index in pair:
        assert index.postings("word")[0].tolist() == list(range(index.num_docs))


def test_threads_may_fill_read_compact_and_merge_shared_maps_and_streams():
    shared, numbers, pair = MultiMap(int, int), IntTable(), [ByteStreams(), ByteStreams()]
    count = np.arange(5000)

    def work(thread):
        for round in range(10):
            shared.add_many(np.full(5000, thread), count)
            assert shared[thread].tolist() == count.tolist() * (round + 1)
            assert (numbers.find_many(count[numbers.add_many(count)]) == count).all()
            shared.compact()
            shared.export()
            pair[thread % 2].write(thread, b"")
            pair[thread % 2].merge(pair[1 - thread % 2])

    in_threads(work)
    assert np.diff(shared.export()[1]).tolist() == [50_000] * 4


def test_pools_on_different_threads_may_share_an_allocator():
    allocator = RecyclingAllocator(40)

    def work(thread):
        pool, data = ByteBlockPool(allocator), pattern(20 * BLOCK, thread)
        for _ in range(100):
            assert pool.read_bytes(pool.append(data), len(data)) == data
            pool.reset()

    in_threads(work)
    assert 20 <= allocator.buffered_blocks <= 40


def test_separate_pools_are_in_calls_at_the_same_time():
    meeting = threading.Barrier(2, timeout=30)
    addresses = in_threads(lambda _: ByteBlockPool(Calling(meeting.wait)).append(b"x"), 2)
    assert addresses == [0, 0]


def lets_another_thread_run(call, seconds):
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now the GIL changes hands only when it is let go
    try:
        other.start()
        go.set()
        patience = time.monotonic() + seconds
        while not ran and time.monotonic() < patience:
            call()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize(
    "call",
    [
        lambda streams, many: streams.write_vints(many, many),
        lambda streams, many: streams.write_many(many[1:], many, b""),
        lambda streams, many: streams.export(),
        lambda streams, many: streams.export_vints(),
        lambda streams, many: streams.pool.append(many),
        lambda streams, many: InvertedIndex().add_many(["a b c " * 999] * 99),
    ],
)
def test_large_calls_let_other_threads_run(call):
    streams, many = ByteStreams(), np.zeros(300_000, int)
    streams.write_vints(many, many)
    assert lets_another_thread_run(lambda: call(streams, many), seconds=30)


def test_so_does_a_read_of_one_long_last_row(native):
    m = MultiMap(int, bytes)
    m.add(0, bytes(4_000_000))
    m.counts()
    with looking_every(native, 1000):
        assert lets_another_thread_run(lambda: m.get_many([0], last=1), seconds=30)


@pytest.mark.skipif(sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has no GIL")
@pytest.mark.parametrize("kind", [int, float])
def test_a_small_read_of_a_long_key_keeps_the_gil(native, kind):
    """Beside a busy thread, taking it back would cost a thousand times the read."""
    m = MultiMap(int, kind)
    m.add_many(np.zeros(300_000, int), np.arange(300_000))
    m.counts()
    with looking_every(native, 1000):
        assert not lets_another_thread_run(lambda: (m.get_many([0], last=5), m.counts()), 0.05)


@pytest.mark.parametrize("victim", ["ids", "offsets"])
def test_input_changed_during_a_batch_is_an_error_and_no_wild_access(victim):
    arrays = {"ids": np.zeros(50_000, int), "offsets": np.arange(50_001) * 4}
    streams = ByteStreams(ByteBlockPool(Calling(lambda: arrays[victim].fill(2**40))))
    with pytest.raises(ValueError, match=victim) as refusal:
        streams.write_many(*arrays.values(), b"abcd" * 50_000)
    assert streams.read(0) == b"abcd" * refusal.value.written


def test_input_that_another_thread_keeps_changing():
    ids, offsets, stop = np.zeros(9000, int), np.arange(9001), threading.Event()

    def meddle():
        while not stop.is_set():
            ids[7000], offsets[8000] = -(2**40), 2**40
            ids[7000], offsets[8000] = 0, 8000

    streams, meddler = ByteStreams(), threading.Thread(target=meddle)
    meddler.start()
    try:
        for _ in range(100):
            with contextlib.suppress(ValueError, OverflowError):
                streams.write_vints(ids, ids)
            with contextlib.suppress(ValueError):
                streams.write_many(ids, offsets, bytes(9000))
    finally:
        stop.set()
        meddler.join()
    assert (len(streams) <= 1, streams.export()[1].any()) == (True, False)


def test_a_map_may_be_read_while_another_thread_clears_it():
    m, key = MultiMap(str, {"at": "M8[s]"}), np.str_("a")

    def work(thread):
        for second in range(3000):
            if thread == 0:
                m.clear()
                m.add("a", {"at": np.datetime64(second * 1000, "s")})
            elif (found := m.get(key)) is not None:
                assert found["at"].astype(int) % 1000 == 0

    in_threads(work, 3)


def test_categories_stay_with_their_rows_while_threads_add_merge_and_clear():
    m, other = no_sales(), sales("other")

    def work(thread):
        for number in range(300):
            if thread == 0:
                m.clear() if number % 9 else m.merge(other)
            elif thread == 1:
                m.add_many([(number, "new")], [(None, number, None, str(number), None)])
                m.add((number, "new"), (None, number, None, str(number), None))
            else:
                keys, _, values = m.export()
                pairs = set(zip(values["price"], values["kind"], strict=True))
                assert all(str(int(n)) == kind for n, kind in pairs if n and 0 < n < 300)
                assert set(keys["item"]) <= {"new", "tea", ""}

    in_threads(work, 3)


def test_an_index_may_be_used_while_another_thread_clears_it():
    index, other = InvertedIndex(), InvertedIndex()
    other.add("a b a")

    def work(thread):
        for _ in range(1000):
            if thread == 0:
                index.clear()
            elif thread == 1:
                index.add_many(["a b a", ["b", "a", "a"]])
                index.merge(other)
            else:
                assert set(index.postings("a")[1]) <= {2}
                assert set(index.doc_lengths()) <= {3}
                assert (index.num_tokens % 3, len(index.doc_lengths([]))) == (0, 0)
                assert list(copy.copy(index.terms)) in ([], [b"a", b"b"])

    in_threads(work, 3)


def test_threads_may_read_a_maps_arrow_stream_while_others_add():
    source = MultiMap(str, int)
    source.add_many(list("abc"), range(3))

    def work(_):
        for _ in range(100):
            names = MultiMap(int, {"key": str})
            source.add("b", 7)
            names.add_many([0] * 3, source)
            assert names[0]["key"].tolist() == list("abc")

    in_threads(work)


def test_threads_may_remove_trim_and_sort_while_others_read():
    m, steady = MultiMap(str, {"n": int, "text": str}), [str(number) for number in range(99)]
    m.add_many(steady, [(1, key) for key in steady])

    def work(number):
        own = [f"{number} {turn}" for turn in range(400)]
        for turn in range(8):
            m.add_many(own * 2, [(turn, "x" * 30)] * 800)
            [m.sort, m.compact, lambda: m.trim(2), lambda: m == copy.copy(m)][number]()
            assert m.get_many(steady, last=1)[1]["text"].tolist() == steady
            assert m.pop(own[0])["n"].tolist() == [turn, turn]
            assert (m.remove_many(own), m.counts(own).any()) == (399, False)
            assert len(m) >= 99 and m.bytes_used > 0
            with contextlib.suppress(RuntimeError):
                assert all(len(values["n"]) in (1, 2) for values in m.values())

    in_threads(work)
    assert list(m) == steady


def test_threads_may_add_null_keys_and_tables_and_merge_other_types():
    m = MultiMap({"a": arrow_field("l"), "b": arrow_field("g")}, {"n": int})
    lone, source = MultiMap(arrow_field("l"), int), MultiMap({"a": "i1", "b": "f4"}, {"n": "i1"})
    source.add((1, 0.5), (1,))

    def work(_):
        for _ in range(20):
            m.add_many({"a": [None, 1] * 3000, "b": [0.5] * 6000, "n": np.ones(6000)})
            m.merge(source), m.sort(descending=True), lone.add_many([None, 1] * 3000, range(6000))
            assert m.counts([(None, 0.5)] * 6000).all()
            lone.pop(None, None)

    in_threads(work)
    assert (m.counts().tolist(), len(lone[1])) == ([240_000, 240_080], 240_000)


@pytest.mark.usefixtures("without_pyarrow")
def test_threads_may_add_and_walk_from_cython_while_others_rewrite_and_read_arrow(native):
    m = MultiMap(int, int)
    m.add_many([0, 1, 2], [0, 0, 0])

    def work(thread):
        for number in range(1, 300):
            if thread < 2:
                native.add_to_map(m, thread, number)
                assert native.walk_map(m, thread)[1] == list(range(number + 1))
            elif thread == 2:
                m.sort(unique=True) if number % 2 else m.trim(
                    **{["first", "last"][number % 4 // 2]: 300}
                )
            else:
                (batch,) = m.to_arrow([1, 2], last=2)
                *last, steady = batch.children[1].children[0].items(1, "i8").tolist()
                assert (last, steady) == (list(range(max(last[-1] - 1, 0), last[-1] + 1)), 0)

    in_threads(work)
    assert m.counts().tolist() == [300, 300, 1]


def test_threads_that_share_an_iterator_get_each_keys_values_once():
    m = MultiMap(int, int)
    m.add_many(range(5000), range(5000))
    values = iter(m.values())
    found = in_threads(lambda _: [int(array[0]) for array in values])
    assert sorted(number for numbers in found for number in numbers) == list(range(5000))


def test_short_steps_on_one_writer_and_one_reader_wait_for_long_ones():
    """The short take no lock while nobody holds it, and the long let go of the GIL."""
    writer, sizes = ByteSliceWriter(ByteBlockPool()), (1, 1, 300_000)

    def write(thread):
        for _ in range(10 if thread == 2 else 3000):
            writer.write(bytes([thread + 1]) * sizes[thread])

    in_threads(write, 3)
    reader, pieces = ByteSliceReader(writer.pool, writer.start, writer.address), []

    def read(thread):
        for _ in range(11 if thread == 2 else 3000):
            pieces.append(reader.read(sizes[thread]))

    in_threads(read, 3)
    everything = b"".join(pieces)
    assert [everything.count(byte) for byte in range(4)] == [0, 3000, 3000, 3_000_000]


def test_threads_read_the_ends_of_keys_that_grow():
    m = MultiMap(int, str)

    def work(number):
        for turn in range(30):
            m.add_many([number] * 500, [str(turn)] * 500)
            assert m.get(number, last=501).tolist() == [str(turn - 1)][:turn] + [str(turn)] * 500
            assert not (m.counts() % 500).any()

    in_threads(work)


@pytest.mark.parametrize(
    "read",
    [lambda m: m.get(0, last=5), lambda m: m.get_many([0], last=5), lambda m: m.counts([0])],
    ids=["get", "get_many", "counts"],
)
def test_a_first_pass_over_a_long_key_holds_up_neither_python_nor_other_keys(native, read):
    """The index grows with the pass, so bytes_used tells whether another read fell inside it."""
    m = MultiMap(int, int)
    m.add_many(np.arange(2, 200_000), np.arange(2, 200_000))  # so the average key is short
    m.add_many(np.where(np.arange(2_000_000) % 100, 0, 1), np.arange(2_000_000))

    def reads_inside_a_pass():
        m.compact()
        m.get(1, last=1)
        unmarked, reads = m.bytes_used, []
        other = threading.Thread(target=read, args=[m])
        other.start()
        while other.is_alive():
            reads.append((m.bytes_used, m.get(1, last=1).item(), m.bytes_used))
        return {row for before, row, after in reads if unmarked < before and after < m.bytes_used}

    with looking_every(native, 1000):  # or a look would let go of the GIL
        patience = time.monotonic() + 30
        while not (rows := reads_inside_a_pass()) and time.monotonic() < patience:
            pass
    assert rows == {1_999_900}
