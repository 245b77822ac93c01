import contextlib
import itertools
import re
import signal
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import BLOCK, contents, image, pattern, run, split

from cybytepool import (
    Allocator,
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    InvertedIndex,
    RecyclingAllocator,
    TermTable,
)


def in_threads(work, count=4):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(count) as executor:
            return list(executor.map(work, range(count)))
    finally:
        sys.setswitchinterval(interval)


class Calling(Allocator):
    """Does something in the middle of whichever call needs a block."""

    def __init__(self, action):
        self.action = action

    def get_block(self):
        self.action()
        return bytearray(BLOCK)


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
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now the GIL changes hands only when it is let go
    try:
        other.start()
        go.set()
        patience = time.monotonic() + 30
        while not ran and time.monotonic() < patience:
            call(streams, many)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_forked_child_gets_an_error_from_a_pool_that_was_in_use():
    script = """
import os, signal, threading
from cybytepool import Allocator, ByteBlockPool

class Stuck(Allocator):
    def get_block(self):
        inside.set()
        threading.Event().wait()

class Forking(Allocator):
    def get_block(self):
        if os.fork():
            os._exit(os.wait()[1] != 0)
        signal.alarm(30)
        for pool in theirs, mine:
            try:
                pool.append(b"x")
            except RuntimeError as error:
                print(error)
        return bytearray(32768)

inside, theirs, mine = threading.Event(), ByteBlockPool(Stuck()), ByteBlockPool(Forking())
threading.Thread(target=theirs.append, args=[b"x"], daemon=True).start()
inside.wait()
print(mine.append(b"x"), mine.append(b"y"))
"""
    output = run(sys.executable, "-P", "-c", script).stdout
    assert re.fullmatch(".*at the fork\n.*call back.*\n0 1\n", output)


def test_a_thread_that_never_pauses_does_not_starve_another():
    streams, stop = ByteStreams(), threading.Event()
    batch = np.zeros(50_000, int)

    def work(thread):
        for round in itertools.count():
            if thread == 0 and not stop.is_set() and round < 10_000:
                streams.clear()
                streams.write_vints(batch, batch)
            elif thread == 1 and round < 20:
                time.sleep(0.001)
                streams.write(0, b"")
            else:
                stop.set()
                return round

    assert in_threads(work, 2)[0] < 10_000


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


@contextlib.contextmanager
def ctrl_c(after=0.02):
    """Expect the body to be interrupted, by a signal that arrives while it runs."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as interruption:
            signal.setitimer(signal.ITIMER_REAL, after)
            yield interruption
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_ctrl_c_stops_a_batch_that_is_being_checked():
    streams, endless = ByteStreams(), np.broadcast_to(np.uint8(0), 1 << 40)
    with ctrl_c() as interruption:
        streams.write_vints(endless, endless)
    assert (interruption.value.written, len(streams)) == (0, 0)


@pytest.mark.slow
def test_ctrl_c_stops_a_batch_between_records():
    long = np.zeros(1 << 29, np.uint8)

    def interrupt_once_it_is_writing():
        while allocator.buffered_blocks:
            time.sleep(0.001)
        signal.setitimer(signal.ITIMER_REAL, 0.001)

    allocator = RecyclingAllocator(1)
    allocator.get_block()
    streams = ByteStreams(ByteBlockPool(allocator))
    threading.Thread(target=interrupt_once_it_is_writing, daemon=True).start()
    with ctrl_c(after=0) as interruption:
        streams.write_vints(long, long)
    assert 0 < interruption.value.written < len(long)
    assert streams.read(0) == bytes(interruption.value.written)


@pytest.mark.parametrize("after", [0.01, 0.2])  # while taking blocks, and while filling them
def test_ctrl_c_undoes_a_long_append(after):
    pool, zeros = ByteBlockPool(), np.zeros(4 << 30, np.uint8)
    writer = ByteSliceWriter(pool)
    writer.write(b"kept")
    before = image(pool)
    for call in pool.append, writer.write:
        with ctrl_c(after):
            call(zeros)
        assert image(pool) == before


def test_ctrl_c_stops_an_endless_iterable():
    table, index, streams = TermTable(), InvertedIndex(), ByteStreams()
    with ctrl_c():
        table.add_many(itertools.repeat("a"))
    with ctrl_c():
        streams.write_vints(itertools.repeat(0), [])
    with ctrl_c() as interruption:
        index.add_many(itertools.repeat("a"))
    count = interruption.value.written
    assert (len(table), len(streams)) == (0, 0)
    assert contents(index) == (count, [(b"a", list(range(count)), [1] * count, [0] * count)])


def test_ctrl_c_stops_a_wait_for_the_lock(native):
    pool, held, done = ByteBlockPool(), threading.Event(), threading.Event()
    holder = threading.Thread(
        target=native.while_holding, args=(pool, lambda: (held.set(), done.wait(30)))
    )
    holder.start()
    held.wait()
    with ctrl_c():
        pool.append(b"lost")
    done.set()
    holder.join()
    assert in_threads(lambda _: pool.append(b"kept"), 1) == [0]
