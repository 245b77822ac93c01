"""Writes that are put off are seen by every read, and are never lost."""

import copy
import os
import pickle
import signal
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest
from support import (
    BLOCK,
    DirtyAllocator,
    at_once,
    contents,
    ctrl_c,
    in_threads,
    needs_alarms,
    offsets_of,
    peak_in,
    run_script,
    split,
)

from cybytepool import (
    ByteBlockPool,
    ByteStreams,
    DirectAllocator,
    InvertedIndex,
    MultiMap,
    PoolFullError,
    RecyclingAllocator,
    TermTable,
    get_num_threads,
    load,
    set_num_threads,
)

RNG = np.random.default_rng(0)
IDS = RNG.integers(0, 140_000, 60_000)  # enough for the usual thresholds
VALUES = RNG.integers(0, 2**28, 60_000, np.uint64) >> RNG.integers(0, 28, 60_000, np.uint64)


def scattered(pool=None):
    streams = ByteStreams(pool)
    streams.write_vints(IDS, VALUES)
    return streams


def assert_holds(streams, ids=IDS, values=VALUES):
    offsets, exported = streams.export_vints()
    np.testing.assert_array_equal(np.diff(offsets), np.bincount(ids))
    np.testing.assert_array_equal(exported, values[np.argsort(ids, kind="stable")])


@pytest.mark.parametrize(
    ("ids", "in_batches", "singly"),
    [
        (IDS, "ranges", "ranges"),
        (IDS * 8 + 30_000_000, "ranges", "ranges"),
        (IDS % 30_000, None, "queue"),
        (np.sort(IDS), None, "queue"),
        (IDS % 1000, None, None),
    ],
)
def test_writes_wait_only_where_that_pays(native, ids, in_batches, singly):
    ids, values = np.tile(ids, 4), np.tile(VALUES, 4)
    batched, lone = ByteStreams(), ByteStreams()
    batched.write_vints(ids, values)
    native.write_each(lone, ids, values)
    assert (native.waiting_in(batched), native.waiting_in(lone)) == (in_batches, singly)
    for streams in batched, lone:
        exported = streams.export_vints(ids=np.unique(ids))[1]
        np.testing.assert_array_equal(exported, values[np.argsort(ids, kind="stable")])
        assert (native.waiting_in(streams), len(streams)) == (None, ids.max() + 1)


def test_reads_between_small_writes_keep_them_direct(native):
    streams, places = scattered(), []
    for part in np.split(np.arange(len(IDS)), 600):
        streams.read(0)
        streams.write_vints(IDS[part], VALUES[part])
        places.append(native.waiting_in(streams))
    assert places.count(None) >= 595
    assert_holds(streams, np.tile(IDS, 2), np.tile(VALUES, 2))


def test_writes_that_come_into_order_are_direct_again(native):
    streams = scattered()
    streams.write_vints(np.sort(IDS), VALUES)
    assert native.waiting_in(streams) is None
    assert_holds(streams, np.append(IDS, np.sort(IDS)), np.tile(VALUES, 2))


def merged(streams):
    other = ByteStreams(streams.pool)
    other.merge(streams)
    return other


LAST = IDS[-1]
READS = {
    "read_vints": lambda streams, _: streams.read_vints(LAST),
    "reader": lambda streams, _: streams.reader(LAST).read(),
    "export": lambda streams, _: streams.export(),
    "export some": lambda streams, _: streams.export_vints(ids=[LAST]),
    "pickle": lambda streams, _: pickle.loads(pickle.dumps(streams)).export(),
    "copy": lambda streams, _: copy.copy(streams).export(),
    "save": lambda streams, _: streams.save("it") or load("it").export(),
    "compact": lambda streams, _: streams.compact() or streams.export(),
    "merge from": lambda streams, _: merged(streams).export(),
    "merge into": lambda streams, _: streams.merge(scattered()) or streams.export(),
    "cimport": lambda streams, native: native.read_vints(streams, LAST, np.zeros(9, "u8"), 9),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_every_read_sees_what_is_waiting(native, read):
    streams, direct = scattered(), scattered(ByteBlockPool(max_bytes=1 << 30))
    assert (native.waiting_in(streams), native.waiting_in(direct)) == ("ranges", None)
    np.testing.assert_equal(read(streams, native), read(direct, native))


@pytest.mark.parametrize("seed", range(4))
def test_any_mixture_of_writes_keeps_each_streams_order(eager, native, seed):
    rng, streams, model, places = np.random.default_rng(seed), ByteStreams(), {}, set()
    pool_ids = rng.integers(0, 2**27 if seed == 0 else 40_000, 60)
    for _ in range(200):
        ids = rng.choice(pool_ids[: rng.choice([1, 60])], rng.choice([1, 3, 50, 1100]))
        longest = rng.choice([1, 5, 9, 300, 5000 if len(ids) < 9 else 9])
        sizes = rng.integers(0, longest, len(ids), endpoint=True)
        records = split(np.array([0, *sizes.cumsum()]), rng.integers(0, 256, sizes.sum(), "u1"))
        if rng.random() < 0.4:
            streams.write_many(ids, offsets_of(records), b"".join(records))
        else:
            for id, record in zip(ids, records, strict=True):
                streams.write(id, record)
        for id, record in zip(ids.tolist(), records, strict=True):
            model.setdefault(id, bytearray()).extend(record)
        places.add(eager(streams))
        if rng.random() < 0.03:
            assert streams.read(ids[-1]) == model[ids[-1]]
    assert split(*streams.export(list(model))) == list(model.values())
    assert places >= {"queue", "ranges"}
    assert native.reserved(streams) == 0


@pytest.mark.parametrize("length", [4, 14, 30, 56, 92, 128, 204, 280, 396, 592])
def test_the_addresses_reserved_cover_a_byte_to_every_stream_that_is_full(eager, native, length):
    count = 20_000
    streams, ids = ByteStreams(), np.arange(count) * 8193 % count
    streams.write_many(range(count), np.arange(count + 1) * length, bytes(count * length))
    native.swap_thresholds(at_once(least_size=1 << 30))
    streams.write_vints(ids, np.ones(count, int))
    position, reserved = streams.pool.position, native.reserved(streams)
    assert eager(streams) == "ranges"
    assert set(split(*streams.export())) == {bytes(length) + b"\1"}
    assert 10 * count < streams.pool.position - position < reserved


def test_a_commit_that_fails_takes_back_what_it_buffered(native):
    streams = scattered()
    ids = np.append(IDS[:5000] + 70_000, 2**31).astype("u4")
    with pytest.raises(ValueError, match="stream id"):
        native.commit(streams, ids, VALUES[:5001] ** 2)
    native.commit(streams, ids[:-1], VALUES[:5000] ** 2)
    assert native.waiting_in(streams) == "ranges"
    assert_holds(streams, np.append(IDS, ids[:-1]), np.append(VALUES, VALUES[:5000] ** 2))


def test_rows_and_postings_wait_too(eager):
    documents = [[f"w{id}" for id in part] for part in np.split(IDS[:20_000] % 9000, 100)]
    index, direct = InvertedIndex(), InvertedIndex(max_bytes=1 << 30)
    for each in index, direct:
        each.add_many(documents)
    rows = MultiMap(str, {"n": "u8", "text": str})
    keys = [f"k{id}" for id in IDS % 20_000]
    rows.add_many(keys, {"n": VALUES, "text": keys})
    assert (eager(index), eager(rows), eager(direct)) == ("ranges", "ranges", None)
    assert contents(index) == contents(direct)
    last = rows[keys[-1]]
    assert last["n"].tolist() == VALUES[IDS % 20_000 == LAST % 20_000].tolist()
    assert set(last["text"]) == {keys[-1]}


def test_the_buffer_is_counted_bounded_and_given_back(native):
    ids = np.random.default_rng(1).integers(0, 400_000, 2_000_000)
    tracemalloc.start()
    try:
        streams = ByteStreams()
        streams.write_vints(ids, ids)
        beside = streams.bytes_used - streams.pool.bytes_used
        peak = streams.bytes_used
        streams.read(0)
        allocated = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    buffer = beside - (streams.bytes_used - streams.pool.bytes_used)
    assert streams.bytes_used / 20 < buffer < streams.bytes_used / 6
    assert peak < 1.2 * streams.bytes_used
    assert allocated < 2 * streams.bytes_used


def test_a_cap_that_is_set_later_counts_what_was_waiting(native):
    streams = scattered(ByteBlockPool())
    assert native.waiting_in(streams)
    streams.pool.max_bytes = cap = (streams.pool.num_blocks + 40) * BLOCK
    with pytest.raises(PoolFullError) as refusal:
        streams.write_vints(np.tile(IDS, 9), np.tile(VALUES, 9))
    count = len(IDS) + refusal.value.written
    assert_holds(streams, np.tile(IDS, 10)[:count], np.tile(VALUES, 10)[:count])
    assert streams.pool.num_blocks * BLOCK == cap


def test_a_users_allocator_is_asked_only_for_blocks_that_are_used(eager):
    allocator = DirtyAllocator()
    streams = scattered(ByteBlockPool(allocator))
    streams.write_vint(0, 0)
    assert (eager(streams), allocator.lent) == (None, streams.pool.num_blocks)


@pytest.mark.parametrize("end", [ByteStreams.clear, ByteStreams.compact, None])
@pytest.mark.parametrize("resets", [False, True])
def test_what_is_reserved_ends_with_its_streams(native, end, resets):
    pool = ByteBlockPool()
    streams = scattered(pool)
    if resets:
        pool.reset()
    other = scattered(pool)
    both = native.reserved(other)
    if end is ByteStreams.clear or (end and not resets):
        end(streams)
    del streams
    assert native.reserved(other) == both // 2
    pool.append(bytes(9 << 20))
    assert_holds(other)
    assert native.reserved(other) == 0


def test_streams_that_were_reset_take_nothing_of_a_cap():
    pool = ByteBlockPool()
    _streams = scattered(pool)
    pool.reset()
    pool.max_bytes = BLOCK
    assert pool.append(bytes(BLOCK)) == 0


MANY = np.tile(IDS, 30) * 3 + np.repeat([0, 1, 2], 10 * len(IDS))


@pytest.mark.parametrize(
    ("make", "write"),
    [
        (ByteStreams, lambda it, ids: it.write_vints(ids, ids)),
        (ByteStreams, lambda it, ids: it.write_vints(ids % 9, ids & 1)),
        (ByteStreams, lambda it, ids: it.write_many(ids, range(len(ids) + 1), ids.view("u1"))),
        (lambda: MultiMap(int, int), lambda it, ids: it.add_many(ids, ids)),
    ],
)
@pytest.mark.parametrize("num_batches", [1, 30])
def test_memory_is_taken_only_as_it_is_needed(make, write, num_batches):
    it, batches, arguments = make(), np.split(MANY, num_batches), 8 * len(MANY) // num_batches
    peak = peak_in(lambda: [write(it, ids) for ids in batches])
    assert peak < 2 * it.bytes_used + 2 * arguments


LIMITED = """
import mmap, resource, time, numpy as np
from cybytepool import *

def limit(room):
    size = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (size + room, -1))

rng = np.random.default_rng(0)
"""
limits_memory = pytest.mark.skipif(
    sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs RLIMIT_AS and no sanitizer"
)


@pytest.mark.slow
@limits_memory
@pytest.mark.parametrize("num_threads", ["1", "2"])
def test_a_read_that_lacks_the_memory_to_drain_loses_nothing(num_threads):
    script = """
streams, ids, filler = ByteStreams(), rng.permutation(1 << 20), []
streams.write_many(np.arange(len(ids)), np.arange(len(ids) + 1) * 92, bytes(92 * len(ids)))
streams.write_vints(ids, np.ones_like(ids))  # each needs a new slice
time.sleep(1.5)  # until the helpers have ended
limit(0)
for size in 1 << 20, 1 << 12, 600:
    try:
        while True:
            filler.append(bytearray(size))
    except MemoryError:
        pass
try:
    streams.read(0)
except MemoryError:
    time.sleep(0.1)
    del filler
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    print((streams.export()[1].reshape(-1, 93) == [0] * 92 + [1]).all())
"""
    assert run_script(LIMITED + script, OMP_NUM_THREADS=num_threads) == "True\n"


@pytest.mark.slow
@limits_memory
def test_an_index_fills_the_address_space_that_it_has():
    script = """
set_num_threads(1)
words, index = rng.integers(0, 300_000, (20_000, 50)).astype("U").tolist(), InvertedIndex()
limit(80 << 20)
try:
    while True:
        for start in range(0, len(words), 2000):
            index.add_many(words[start : start + 2000])
except MemoryError:
    print(index.bytes_used >> 20)
"""
    assert int(run_script(LIMITED + script)) > 65


@pytest.mark.parametrize(("ids", "place"), [(IDS, "ranges"), (IDS % 30_000, "queue")])
@pytest.mark.parametrize("allocator", [DirectAllocator, lambda: RecyclingAllocator(9999)])
def test_native_threads_read_what_was_just_written_without_the_gil(native, ids, place, allocator):
    table, ids = TermTable(ByteBlockPool(allocator())), np.tile(ids, 5)
    table.add_many(["ab", "cd"])
    both = ByteStreams(table.pool), ByteStreams(table.pool)
    places, sums = native.write_then_read_on_threads(table, *both, ids)
    assert places == (place, place)
    assert sums == [(ids * np.arange(len(ids)) + 2).sum()] * 2
    both[0].write_vints(ids, ids)
    assert_holds(both[0], np.tile(ids, 2), np.append(np.arange(len(ids)), ids))
    assert_holds(both[1], ids, np.arange(len(ids)))
    table.pool.reset()
    again = ByteStreams(table.pool)  # in the blocks that those drains took, if they are recycled
    again.write_vints(ids, ids)
    assert_holds(again, ids, ids)


@pytest.mark.parametrize("num_threads", [1, 3])
def test_a_drain_that_multiplies_the_pool_leaves_its_other_readers_alone(native, num_threads):
    usual, count = native.swap_thresholds(at_once(least_size=1 << 30)), get_num_threads()
    streams, ids = ByteStreams(), np.arange(1 << 15) * 8193 % (1 << 15)
    other, terms = ByteStreams(streams.pool), TermTable(streams.pool)
    terms.add_many(words := [b"%d" % number for number in range(9000)])
    other.write(0, data := bytes(range(256)) * 2000)
    for _ in range(40):
        streams.write_vints(ids, ids)
    native.swap_thresholds(usual)
    before, drained = streams.pool.num_blocks, threading.Event()

    def work(number):
        if number == 0:
            streams.read(0)
            drained.set()
        while not drained.is_set():
            assert other.read(0) == data and terms.find_many(words).tolist() == [*range(9000)]

    set_num_threads(num_threads)
    try:
        in_threads(work, 3)
    finally:
        set_num_threads(count)
    assert streams.pool.num_blocks > 4 * before
    assert_holds(streams, np.tile(ids, 40), np.tile(ids, 40))


def test_python_threads_share_a_pool_in_which_writes_wait(eager):
    table, places = TermTable(), set()
    table.add("term")
    shared = ByteStreams(table.pool)

    def work(number):
        own, ids = ByteStreams(table.pool), IDS[:200] * 4 + number
        for turn in range(1, 16):
            for streams in own, shared:
                streams.write_vints(ids, ids)
            places.add(eager(own))
            assert table[0] == pickle.loads(pickle.dumps(table.pool)).term(0) == b"term"
            for streams in own, shared:
                assert streams.read_vints(ids[0]).tolist() == [ids[0]] * turn

    in_threads(work)
    assert places == {"ranges"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_drains_first_and_the_child_has_its_own_copy(native):
    streams, stale = scattered(), scattered(ByteBlockPool())
    stale.pool.reset()
    assert native.waiting_in(streams) == "ranges"
    if not os.fork():
        status = 1
        try:
            assert native.waiting_in(streams) is None
            streams.write_vints(IDS, VALUES)
            assert native.waiting_in(streams) == "ranges"
            assert_holds(streams, np.tile(IDS, 2), np.tile(VALUES, 2))
            status = 0
        finally:
            os._exit(status)
    assert os.wait()[1] == 0
    assert_holds(streams)


@pytest.fixture
def slow_to_drain(native):
    """Streams, and the ids of the zeros that wait in them. A drain takes well over 0.1 s."""
    usual = native.swap_thresholds(at_once(least_size=1 << 30))
    streams, ids = ByteStreams(), np.arange(1 << 21, dtype="u4") * 8193 % (1 << 21)
    count = get_num_threads()
    set_num_threads(1)
    for _ in range(40):
        streams.write_vints(ids, np.zeros_like(ids))
    yield streams, ids
    set_num_threads(count)
    native.swap_thresholds(usual)


@pytest.mark.slow
def test_ctrl_c_in_a_drain_loses_nothing(native, slow_to_drain):
    streams, ids = slow_to_drain
    position = streams.pool.position
    with ctrl_c():
        streams.read(0)
    assert (native.waiting_in(streams), streams.pool.position > position) == ("ranges", True)
    streams.write_vints(ids, np.ones_like(ids))
    assert (streams.export()[1].reshape(-1, 41) == [0] * 40 + [1]).all()


@pytest.mark.slow
@needs_alarms
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_in_the_middle_of_another_threads_drain_is_an_error(native, slow_to_drain):
    streams, _ = slow_to_drain
    reader = threading.Thread(target=streams.read, args=[0])
    reader.start()
    while reader.is_alive() and not native.turn_is_taken(streams):
        time.sleep(0.001)
    if not os.fork():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(30)
        try:
            streams.read(0)
        except RuntimeError:
            os._exit(0)
        finally:
            os._exit(1)
    reader.join()
    assert os.wait()[1] == 0


@pytest.mark.slow
@needs_alarms
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_while_another_thread_pickles_the_pool_is_not(native):
    pool = ByteBlockPool()
    pool.append(bytes(1 << 28))
    streams = scattered(pool)
    pickler = threading.Thread(target=pool.__reduce_ex__, args=[5])
    pickler.start()
    while pickler.is_alive() and not native.turn_is_taken(streams):
        time.sleep(0.001)
    if not os.fork():
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            assert_holds(streams)
            status = 0
        finally:
            os._exit(status)
    pickler.join()
    assert os.wait()[1] == 0
