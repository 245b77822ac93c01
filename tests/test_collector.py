"""No finalizer or handler runs while its thread holds a pool. The collector is left alone."""

import contextlib
import gc
import itertools
import signal
import sys
import threading
import traceback
import weakref

import numpy as np
import pytest
from samples import SAVED, arrow_field, sales
from support import (
    BLOCK,
    WRONG,
    Calling,
    always_signalled,
    library,
    reader_of,
    run_script,
    specimens,
    writer_of,
)
from test_faults import CALLS

from cybytepool import BadFileError, ByteBlockPool, ByteStreams, InvertedIndex, MultiMap, load

pytestmark = pytest.mark.usefixtures("without_pyarrow")


class Garbage:
    def __init__(self, finalize):
        self.cycle, self.finalize = self, finalize

    def __del__(self):
        self.finalize()


@contextlib.contextmanager
def collecting_at_every_chance(native, note):
    def look():
        if native.num_holds():
            note()

    def litter(phase, _):
        look()
        if phase == "stop":  # free lists and a low count would hide some allocations
            kept[:] = [[[], {}, (note,), (note, note), (note, note, note)] for _ in range(3)]
            Garbage(look)

    thresholds, kept = gc.get_threshold(), []
    gc.collect()
    gc.freeze()
    gc.callbacks.append(litter)
    gc.set_threshold(1, 10**9, 10**9)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(litter)
        gc.unfreeze()


def signalling_at_every_chance(native, note):
    return always_signalled(native, signal.SIGTERM, note)


@contextlib.contextmanager
def watching_the_switch(_, note):
    def watch():
        while not done.wait(1e-5):
            if not gc.isenabled():
                note()

    done, watcher, interval = (
        threading.Event(),
        threading.Thread(target=watch),
        sys.getswitchinterval(),
    )
    sys.setswitchinterval(1e-6)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        sys.setswitchinterval(interval)


@pytest.fixture(
    params=[collecting_at_every_chance, signalling_at_every_chance, watching_the_switch]
)
def undisturbed(request, native):
    """Under it, nothing may run while its thread holds a pool, nor see the collector off."""

    @contextlib.contextmanager
    def check():
        places = []
        with request.param(native, lambda: places.append(traceback.format_stack(limit=6))):
            yield
        assert not places, "".join(places[0])
        assert gc.isenabled()

    return check


@pytest.mark.filterwarnings("ignore:Data type alias")
def test_no_method_lets_them_in_whether_it_succeeds_or_fails(undisturbed):
    for number in range(len(specimens())):
        for name in dir(specimens()[number]):
            method = getattr(specimens()[number], name)
            if not callable(method) or (
                name[0] == "_" and name not in ("__getitem__", "__reduce_ex__")
            ):
                continue
            with undisturbed():
                for count in range(3):
                    for arguments in itertools.product([*WRONG, 1, "a", [1]], repeat=count):
                        with contextlib.suppress(Exception):
                            method(*arguments)


@pytest.mark.parametrize("name", sorted(set(CALLS) - {"custom blocks", "count"}))
def test_nor_does_a_larger_call(undisturbed, name):
    make, call = CALLS[name]
    world = make()
    with undisturbed():
        call(world, slice(None))


def test_nor_does_any_read_or_rewrite_of_any_type(undisturbed):
    m = MultiMap(arrow_field("s", "s"), {"n": arrow_field("c", "g"), "tag": arrow_field("c", "u")})
    numbers = np.arange(3000)
    m.add_many(numbers % 1500, {"n": numbers, "tag": numbers.astype("U")})
    for each in m, sales():
        key, twin = next(iter(each)), MultiMap(each.key_type, each.value_type)
        with undisturbed():
            twin.merge(each), twin.merge(twin), twin.trim(1), twin.sort(), each == twin
            list(each.items()), list(each.values()), each.export(), each.get_many([key])
            each.pop(key), each.to_arrow(), each.save("it"), each.compact()
            assert each == load("it", mmap=True)


def test_nor_does_a_full_pool_or_a_damaged_file(undisturbed, tmp_path):
    for make, *_ in SAVED.values():
        make().save(tmp_path / "it")
        data = (tmp_path / "it").read_bytes()
        (tmp_path / "it").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
        with undisturbed(), pytest.raises(BadFileError):
            load(tmp_path / "it", mmap=True).save(tmp_path / "other")
    with undisturbed(), pytest.raises(MemoryError):
        writer_of(bytes(30 * BLOCK), ByteBlockPool(max_bytes=9 * BLOCK))


def test_nor_does_a_pop_while_another_thread_takes_the_spare_tuples(native):
    """Then even packing a call's arguments allocates."""
    m, seen, kept, done = MultiMap(int, arrow_field("l")), [], [], threading.Event()

    def hoard():
        while not done.wait(1e-4):
            kept.append([(it,) for it in range(50)])

    def note(*_):
        if native.num_holds():
            seen.append(True)

    hoarder, thresholds = threading.Thread(target=hoard), gc.get_threshold()
    hoarder.start()
    gc.callbacks.append(note)
    gc.set_threshold(1, 10**9, 10**9)
    try:
        for _ in range(20):
            m.add_many(np.ones(300_000, int), np.arange(300_000))
            assert len(m.pop(1)) == 300_000
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(note)
        done.set()
        hoarder.join()
    assert not seen


def test_every_write_from_a_finalizer_is_stored():
    index, streams = InvertedIndex(), ByteStreams()
    writers = [writer_of(b"", streams.pool) for _ in range(3000)]
    for writer in writers:
        Garbage(lambda writer=writer: (index.add("word"), writer.write(b"text")))
        index.postings("word"), streams.export(), streams.pool.block(0)
    gc.collect()
    assert index.num_docs == 3000
    assert {reader_of(writer).read() for writer in writers} == {b"text"}


def test_garbage_is_collected_beside_reads_that_make_masks():
    """In a process of its own, as Python 3.14 is slow to collect beside a large heap."""
    library("pyarrow")
    script = """
import pyarrow, weakref
from cybytepool import MultiMap
m, freed = MultiMap(int, pyarrow.int64()), []
m.add(0, None)
for _ in range(50_000):
    def cycle(): pass
    cycle.me = cycle
    weakref.finalize(cycle, lambda: freed.append(m[0]))
    m[0]
print(len(freed))
"""
    assert int(run_script(script)) > 25_000


def test_the_collector_has_no_hook_of_ours_and_the_heap_is_never_listed():
    script = """
import gc, sys
sys.addaudithook(lambda event, _: event.startswith("gc.") and print(event))
from cybytepool import *
gc.set_threshold(1)
pool = ByteBlockPool(type("Own", (Allocator,), {"get_block": lambda _: bytearray(32768)})())
ByteStreams(pool).write(0, bytes(99_999))
print(gc.callbacks)
"""
    assert run_script(script) == "[]\n"


def test_a_finalizer_that_calls_back_from_an_allocator_or_after_acquire_is_refused(native):
    def call_back():
        with pytest.raises(RuntimeError, match="already holds"):
            pool.append(b"lost")
        refusals.append(gc.isenabled())

    def collect():
        Garbage(call_back)
        gc.collect()

    pool, refusals = ByteBlockPool(Calling(collect)), []
    pool.append(b"kept")
    native.while_holding(pool, collect)
    assert (refusals, pool.position) == ([True, True], 4)


@contextlib.contextmanager
def another_thread_in_a_call():
    inside, done = threading.Event(), threading.Event()
    stuck = ByteBlockPool(Calling(lambda: (inside.set(), done.wait(30))))
    other = threading.Thread(target=stuck.next_buffer)
    other.start()
    inside.wait()
    try:
        yield
    finally:
        done.set()
        other.join()


@pytest.mark.parametrize(("before", "during"), [*itertools.product([True, False], repeat=2)])
def test_the_switch_stays_as_the_user_sets_it(before, during):
    try:
        gc.enable() if before else gc.disable()
        with another_thread_in_a_call():
            assert gc.isenabled() == before
            gc.enable() if during else gc.disable()
        assert gc.isenabled() == during
    finally:
        gc.enable()


def test_the_switch_is_never_seen_off_beside_saves_and_errors(tmp_path):
    streams, seen = ByteStreams(ByteBlockPool(max_bytes=1 << 24)), set()
    streams.write(0, bytes(1 << 23))

    def work():
        for _ in range(5):
            streams.save(tmp_path / "saved")
            with contextlib.suppress(MemoryError):
                streams.write(0, bytes(1 << 24))

    (other := threading.Thread(target=work)).start()
    while other.is_alive() or not seen:
        seen.add(gc.isenabled())
        other.join(1e-4)
    assert seen == {True}


def test_other_threads_collect_while_one_is_in_a_call():
    with another_thread_in_a_call():
        alive = weakref.ref(Garbage(int))
        kept = [[] for _ in range(500_000)]
        assert (alive(), len(kept)) == (None, 500_000)
