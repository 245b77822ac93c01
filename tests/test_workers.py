"""Large calls on several threads give just what they give on one."""

import contextlib
import os
import sys
import time

import numpy as np
import pytest
from support import BLOCK, ctrl_c, in_threads, library, run_script

from cybytepool import (
    ByteBlockPool,
    ByteStreams,
    IntTable,
    InvertedIndex,
    MultiMap,
    PoolFullError,
    RecyclingAllocator,
    TermTable,
    get_num_threads,
    set_num_threads,
)
from cybytepool.multimap import arrow_stream

RNG = np.random.default_rng(0)
IDS = np.where(RNG.random(150_000) < 0.2, 77, RNG.integers(0, 130_000, 150_000))
VALUES = RNG.integers(0, 2**28, 150_000) >> RNG.integers(0, 28, 150_000)
LONG_VALUES = VALUES.astype("u8") << 30
KEYS = (RNG.zipf(1.3, 200_000) % 20_000) * 7919
WORDS = KEYS.astype("S")
DOCUMENTS = [b" ".join(words).decode() + " é" for words in WORDS[:100_000].reshape(-1, 20)]


@pytest.fixture(autouse=True)
def threads_are_restored():
    count = get_num_threads()
    yield
    set_num_threads(count)


def on_any_number_of_threads(work):
    """Its result on one thread, once that is seen to be the same on more than there are cores."""
    results = []
    for count in 1, 2, 7:
        set_num_threads(count)
        results.append(work())
    np.testing.assert_equal(results[1:], results[:1] * 2)
    return results[0]


def wide_streams(pool=None):
    """So many that batches to them are buffered, and their drains large enough to share out."""
    streams = ByteStreams(pool)
    streams.write_many(range(0, 900_000, 256), [0] * 3517, b"")
    return streams


def outcome(action):
    try:
        return action()
    except (ValueError, OverflowError, MemoryError) as error:
        return type(error).__name__, str(error), getattr(error, "written", None)


@pytest.mark.parametrize("allocator", [None, RecyclingAllocator(9)])
def test_writes_exports_and_compacting(native, allocator):
    def work():
        streams = wide_streams(ByteBlockPool(allocator))
        for values in VALUES, LONG_VALUES:
            streams.write_vints(IDS, values)
            streams.write_vint(77, 1)
        assert native.waiting_in(streams) == "ranges"
        vints = streams.export_vints(), streams.export_vints(ids=np.arange(140_000)[::-1])
        streams.compact()
        streams.write_many(range(0, 900_000, 256), [0] * 3517, b"")
        streams.write_many(IDS, np.arange(len(IDS) + 1) * 8, LONG_VALUES.view("u1"))
        streams.read(0)
        last_block = streams.pool.block(streams.pool.num_blocks - 1)
        assert not any(last_block[BLOCK - streams.pool.bytes_remaining :])
        return vints, streams.export(), streams.export(range(1000, 99_999)), len(streams)

    (offsets, values), _ = on_any_number_of_threads(work)[0]
    ones = [VALUES[IDS == 77].tolist(), [1], LONG_VALUES[IDS == 77].tolist(), [1]]
    assert values[offsets[77] : offsets[78]].tolist() == [value for part in ones for value in part]


def test_look_ups():
    def work():
        numbers, table, graph = IntTable(), TermTable(), MultiMap("i8", {"n": "u8", "s": bytes})
        ids = [numbers.add_many(KEYS), numbers.add_many(KEYS + 7919), table.add_many(WORDS)]
        graph.add_many(KEYS, {"n": KEYS, "s": WORDS})
        plain = MultiMap("i8", "i8")  # whose keys are found while earlier rows are written
        plain.add_many(KEYS, KEYS[::-1])
        ids.append(plain.export())
        return ids, numbers.find_many(KEYS + 1), table.find_many(WORDS[::-1]), graph.export()

    ids = on_any_number_of_threads(work)[0]
    assert (ids[0] == ids[2]).all()


def test_arrow_batches_even_if_rows_are_added_between_them(monkeypatch):
    pa = library("pyarrow")
    monkeypatch.setattr(arrow_stream, "BATCH_BYTES", 1 << 18)

    def work():
        m = MultiMap("i8", {"n": "i8", "s": bytes})
        m.add_many(KEYS, {"n": KEYS, "s": WORDS})
        whole, reader = pa.table(m), pa.RecordBatchReader.from_stream(m)
        first = reader.read_next_batch()
        m.add_many(KEYS, {"n": KEYS, "s": WORDS})
        keys = pa.Table.from_batches([first, *reader])["key"]
        assert whole["key"].num_chunks > 4
        assert keys.to_pylist() == list(m)
        return [whole[name].combine_chunks().values.to_numpy(False) for name in "ns"]

    on_any_number_of_threads(work)


@pytest.mark.parametrize("dtype", ["i8", "S"])
def test_threads_that_grow_the_slots_leave_out_only_the_keys_that_were_removed(dtype):
    keys = np.arange(100_000).astype(dtype)

    def work():
        m = MultiMap(int if dtype == "i8" else bytes, bool)
        m.add_many(keys[:50_000], np.ones(50_000, bool))
        m.remove_many(keys[:50_000:9])
        m.add_many(keys[50_000:], np.ones(50_000, bool))
        return np.flatnonzero(m.counts(keys) == 0).tolist()

    assert on_any_number_of_threads(work) == list(range(0, 50_000, 9))


def test_a_pool_that_fills_while_the_missing_keys_are_added():
    words = np.where(np.arange(200_000) % 9, 0, np.arange(200_000)).astype("S")

    def work():
        table = TermTable(ByteBlockPool(max_bytes=2 * BLOCK))
        table.add(b"0")
        with pytest.raises(PoolFullError) as refusal:
            table.add_many(words)
        return refusal.value.written, list(table)

    written, terms = on_any_number_of_threads(work)
    assert terms == words[:written:9].tolist() and written % 9 == 0


def test_the_index():
    def work():
        index = InvertedIndex()
        index.add_many(DOCUMENTS)
        index.add_many([document.split() for document in DOCUMENTS])
        return index.__reduce_ex__(4), index.doc_lengths()

    on_any_number_of_threads(work)
    pytest.importorskip("scipy")
    index = InvertedIndex()
    index.add_many(DOCUMENTS * 3)
    on_any_number_of_threads(lambda: [(it := index.to_csc()).data, it.indices, it.indptr])


def test_errors_and_written():
    def work():
        capped, broken = wide_streams(ByteBlockPool(max_bytes=165 * BLOCK)), wide_streams()
        broken.write_vints(IDS, LONG_VALUES)
        broken.write_vints(IDS, LONG_VALUES)
        too_large = outcome(lambda: broken.export_vints("u4"))
        for id in 90_000, 50_000:
            broken.write(id, b"\x80")
        index, table = InvertedIndex(), TermTable(ByteBlockPool(max_bytes=2 * BLOCK))
        return [
            outcome(lambda: capped.write_vints(IDS, LONG_VALUES)),
            too_large,
            outcome(broken.export_vints),
            outcome(lambda: table.add_many(WORDS)),
            outcome(lambda: index.add_many([["a", "b"]] * 30_000 + [["x" * 40_000], ["c"]])),
            outcome(lambda: InvertedIndex(max_bytes=4 * BLOCK).add_many(DOCUMENTS)),
        ]

    kinds = [kind for kind, _, _ in on_any_number_of_threads(work)]
    full = PoolFullError.__name__
    assert kinds == [full, "OverflowError", "ValueError", full, "ValueError", full]


@pytest.mark.parametrize("later_fault", [b"\x80", b"\xff" * 11 + b"\0"])
def test_the_first_of_several_faults_is_named(later_fault):
    for first in range(490, 520, 3):
        streams = ByteStreams()
        streams.write_many(range(16_000), np.arange(16_001) * 100, bytes(1_600_000))
        streams.write_vint(first, 256)
        streams.write(first + 8, later_fault)
        found = on_any_number_of_threads(lambda s=streams: outcome(lambda: s.export_vints("u1")))
        assert f"{100 * first + 100}, 256, is too large" in found[1]


def test_no_finalizer_runs_on_a_helper(tmp_path):
    """It would wait for the caller's lock, and the caller for it."""
    script = """
import gc, os, threading, cybytepool
streams, main, kept, elsewhere = cybytepool.ByteStreams(), threading.get_ident(), [], []
for id in range(32):
    streams.write(id, bytes(1 << 19))
streams.save(os.environ["SAVED"])

class Garbage:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        if threading.get_ident() != main:
            elsewhere.append(1)
        elif kept is not None:
            Garbage()
            kept.append([[] for _ in range(200)])

gc.freeze()
gc.set_threshold(50)
Garbage()
gc.collect()
for _ in range(10):
    cybytepool.load(os.environ["SAVED"], mmap=True).export(list(range(32)))
kept = None
print(len(elsewhere), gc.isenabled())
"""
    saved = str(tmp_path / "saved")
    assert run_script(script, OMP_NUM_THREADS="2", SAVED=saved).split() == ["0", "True"]


def test_callers_on_many_threads_share_the_helpers():
    set_num_threads(3)

    def work(_):
        streams = wide_streams()
        streams.write_vints(IDS, VALUES)
        return streams.export_vints()[1]

    for values in in_threads(work):
        np.testing.assert_array_equal(values, VALUES[np.argsort(IDS, kind="stable")])


@pytest.mark.slow
def test_ctrl_c_stops_threads_between_parts():
    set_num_threads(4)
    ids, streams = np.tile(IDS.astype("u4"), 400), wide_streams()
    with ctrl_c(0.25) as interruption:
        streams.write_vints(ids, ids)
    counts = np.diff(streams.export_vints("u4")[0])
    expected = np.bincount(ids[: interruption.value.written], minlength=len(counts))
    np.testing.assert_array_equal(counts, expected)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity")
def test_threads_that_share_a_cpu_rest_and_then_try_again(native):
    def run_on(cpus):
        for task in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(task), cpus)

    def comes_to(count, action):
        return any(action() or native.threads_for_a_large_call() == count for _ in range(500))

    cpus, table, keys = os.sched_getaffinity(0), IntTable(), np.arange(2_000_000)
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    table.add_many(keys)
    set_num_threads(2)
    assert comes_to(2, lambda: time.sleep(0.01))
    run_on({min(cpus)})
    try:
        assert comes_to(1, lambda: table.find_many(keys).min())
    finally:
        run_on(cpus)
    assert comes_to(2, lambda: time.sleep(0.01))


def test_a_count_must_be_positive():
    for count, error in (0, ValueError), (1.5, TypeError):
        with pytest.raises(error):
            set_num_threads(count)


@pytest.mark.parametrize(("given", "expected"), [("3", 3), ("5,1", 5), ("", 1), ("0", 1), ("x", 1)])
@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity")
def test_the_default_count(given, expected):
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import cybytepool
print(cybytepool.get_num_threads())
"""
    assert int(run_script(script, OMP_NUM_THREADS=given)) == expected


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_helpers_start_only_for_large_calls_survive_a_fork_and_end_when_idle():
    script = """
import os, time, numpy as np
from cybytepool import IntTable
def count(others=len(os.listdir("/proc/self/task"))):
    return len(os.listdir("/proc/self/task")) - others
table = IntTable()
table.add_many(range(1000))
print(count())
many = np.zeros(10**6, int)
while count() < 3:
    table.find_many(many)
if not os.fork():
    os._exit(int(table.find_many(many).any()))
print(os.wait()[1])
while count():
    time.sleep(0.1)
print(table.find_many(many).any())
"""
    assert run_script(script, OMP_NUM_THREADS="4", OPENBLAS_NUM_THREADS="1").split() == [
        "0",
        "0",
        "False",
    ]


@pytest.mark.skipif(sys.version_info < (3, 13), reason="needs PYTHON_CPU_COUNT")
def test_pythons_own_count_of_cpus_is_the_default():
    script = "import cybytepool; print(cybytepool.get_num_threads())"
    for count in "1", "5":
        assert run_script(script, PYTHON_CPU_COUNT=count, OMP_NUM_THREADS="").strip() == count


COUNTING = """
import os, numpy as np, cybytepool
def count(others=len(os.listdir("/proc/self/task"))):
    return len(os.listdir("/proc/self/task")) - others
cybytepool.set_num_threads(os.cpu_count() + 1)
ids = np.random.default_rng(0).integers(0, 1_000_000, 1_500_000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_subinterpreter_does_not_stop_the_use_of_threads():
    pytest.importorskip(
        module := "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    )
    script = f"""
import {module} as interpreters
interpreters.destroy(interpreters.create())
cybytepool.IntTable().find_many(ids)
print(count() > 0)
"""
    assert run_script(COUNTING + script, OPENBLAS_NUM_THREADS="1") == "True\n"


@pytest.mark.skipif(sys.platform != "linux" or "TSAN_OPTIONS" in os.environ, reason="needs /proc")
@pytest.mark.parametrize("before", ["pass", "streams.export()"])
def test_no_helper_is_left_at_a_fork_for_python_to_warn_of(before):
    script = f"""
import warnings
streams = cybytepool.ByteStreams()
for _ in range(3):
    streams.write_vints(ids, ids)
    {before}
    with warnings.catch_warnings(record=True, action="always") as seen:
        if not os.fork():
            os._exit(0)
    print(count(), len(seen), os.wait()[1])
"""
    assert run_script(COUNTING + script, OPENBLAS_NUM_THREADS="1") == "0 0 0\n" * 3


@pytest.mark.parametrize("first", ["import cybytepool", "pass"])
def test_helpers_do_not_become_greenlets(first):
    pytest.importorskip("gevent")
    script = f"""
{first}
import gevent.monkey
gevent.monkey.patch_all()
import time, numpy as np, cybytepool
cybytepool.IntTable().find_many(np.zeros(10**6, int))
began = time.monotonic()
gevent.sleep(0.01)
print(time.monotonic() - began < 0.9)
"""
    assert run_script(script, OMP_NUM_THREADS="4") == "True\n"
