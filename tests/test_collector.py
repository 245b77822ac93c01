"""The garbage collector never runs on a thread that is in the middle of a call."""

import contextlib
import copy
import gc
import itertools
import threading
import weakref

from support import BLOCK, WRONG, Calling, DirtyAllocator, reader_of, specimens, writer_of

from cybytepool import ByteBlockPool, ByteStreams, InvertedIndex


@contextlib.contextmanager
def collecting_at_every_chance(callback):
    thresholds = gc.get_threshold()
    gc.collect()
    gc.freeze()
    gc.callbacks.append(callback)
    gc.set_threshold(1, 10**9, 10**9)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(callback)
        gc.unfreeze()


def test_no_method_lets_it_in_whether_it_succeeds_or_fails(native):
    under_lock, kept = [], []

    def look(phase, _):
        if native.num_holds():
            under_lock.append(name)
        if phase == "stop":  # free lists and a low count would hide some allocations
            kept.append([[], []])

    name = "specimens"
    with collecting_at_every_chance(look):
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

    class Cycle:
        def __init__(self, writer):
            self.cycle, self.writer = self, writer

        def __del__(self):
            index.add("word")
            self.writer.write(b"text")

    for writer in writers:
        Cycle(writer)
        index.postings("word"), streams.export(), streams.pool.block(0)
    gc.collect()
    assert index.num_docs == 3000
    assert {reader_of(writer).read() for writer in writers} == {b"text"}


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        ByteBlockPool(DirtyAllocator()).append(b"x")
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_allocators_that_are_never_all_idle_do_not_keep_it_off():
    inside, done = threading.Event(), threading.Event()
    stuck = ByteBlockPool(Calling(lambda: (inside.set(), done.wait(30))))
    other = threading.Thread(target=stuck.next_buffer)
    other.start()
    inside.wait()
    try:
        cycles = [DirtyAllocator() for _ in range(5000)]
        for each in cycles:
            each.cycle = each
        alive = weakref.ref(cycles[0])
        del cycles, each
        ByteBlockPool(DirtyAllocator()).next_buffer()
        assert alive() is None
    finally:
        done.set()
        other.join()
