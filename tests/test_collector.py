"""No finalizer runs on a thread that holds a pool, and the collector's switch is left alone."""

import contextlib
import copy
import gc
import itertools
import threading
import weakref

import numpy as np
import pytest
from support import (
    BLOCK,
    WRONG,
    Calling,
    DirtyAllocator,
    reader_of,
    signal_arrives,
    specimens,
    writer_of,
)

from cybytepool import ByteBlockPool, ByteStreams, InvertedIndex


class Garbage:
    def __init__(self, finalize):
        self.cycle, self.finalize = self, finalize

    def __del__(self):
        self.finalize()


@contextlib.contextmanager
def collecting_at_every_chance(callback):
    thresholds = gc.get_threshold()
    gc.collect()
    gc.freeze()
    gc.callbacks.append(callback)
    callbacks = list(gc.callbacks)
    gc.set_threshold(1, 10**9, 10**9)
    try:
        yield
        assert gc.callbacks == callbacks
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(callback)
        gc.unfreeze()


def test_no_method_lets_a_finalizer_or_a_callback_in_whether_it_succeeds_or_fails(native):
    under_lock, kept = [], []

    def look():
        if native.num_holds():
            under_lock.append(name)

    def litter(phase, _):
        look()
        if phase == "stop":  # free lists and a low count would hide some allocations
            kept.append([[], []])
            Garbage(look)

    name = "specimens"
    with collecting_at_every_chance(litter):
        for number in range(len(specimens())):
            for name in dir(specimens()[number]):
                if name.startswith("_") and name not in ("__getitem__", "__reduce_ex__"):
                    continue
                method = getattr(specimens()[number], name)
                for count in range(3 if callable(method) else 0):
                    for arguments in itertools.product([*WRONG, 1, "a", [1]], repeat=count):
                        with contextlib.suppress(Exception):
                            method(*arguments)
                kept.clear()
        name = "allocators"
        for allocator in None, DirtyAllocator(limit=3):
            pool = ByteBlockPool(allocator, max_bytes=9 * BLOCK)
            for size in 2, 30:
                with contextlib.suppress(OSError, MemoryError):
                    writer_of(bytes(size * BLOCK), pool)
            copy.copy(pool)
            pool.reset()
    assert under_lock == []
    assert gc.isenabled()


def test_every_write_from_a_finalizer_is_stored():
    index, streams = InvertedIndex(), ByteStreams()
    writers = [writer_of(b"", streams.pool) for _ in range(3000)]
    for writer in writers:
        Garbage(lambda writer=writer: (index.add("word"), writer.write(b"text")))
        index.postings("word"), streams.export(), streams.pool.block(0)
    gc.collect()
    assert index.num_docs == 3000
    assert {reader_of(writer).read() for writer in writers} == {b"text"}


def litter(streams, count=3000):
    """Enough garbage to set the collector off, each piece of which writes a byte."""
    for _ in range(count):
        Garbage(lambda: streams.write(1, b"x"))


def test_finalizers_that_an_allocator_sets_off_write_once_the_call_is_over():
    streams = ByteStreams(ByteBlockPool(Calling(lambda: litter(streams) if is_on else None)))
    for is_on in True, False:  # noqa: B007
        streams.write(0, bytes(2 * BLOCK))
        gc.collect()
    assert streams.read(1) == b"x" * 9000


@pytest.mark.parametrize(("generation", "count"), [(0, 5), (2, 3000)])
def test_a_collection_under_the_lock_is_made_up_for_after_it(native, generation, count):
    streams = ByteStreams()
    gc.collect()
    native.while_holding(streams.pool, lambda: (litter(streams, count), gc.collect(generation)))
    assert streams.read(1) == b"x" * count


def test_what_a_collection_spared_is_not_kept_alive(native):
    def make_and_drop():
        made = DirtyAllocator()
        gc.collect(0)
        alive = weakref.ref(made)
        del made
        seen.append(alive())

    seen = []
    native.while_holding(ByteBlockPool(), make_and_drop)
    assert seen == [None]


def test_finalizers_that_a_signal_handler_sets_off_write_once_the_call_is_over():
    def handler(*_):
        litter(streams)
        raise KeyboardInterrupt

    streams, endless = ByteStreams(), np.broadcast_to(np.uint8(0), 1 << 40)
    with pytest.raises(KeyboardInterrupt), signal_arrives(handler, after=0.05):
        streams.write_vints(endless, endless)
    gc.collect()
    assert streams.read(1) == b"x" * 3000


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
