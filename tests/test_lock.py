"""Taking turns: readers side by side, writers alone, and holders that misbehave."""

import contextlib
import itertools
import os
import threading
import time

import numpy as np
import pytest
from support import ctrl_c, in_threads, pattern, reader_of, signal_arrives, writer_of

from cybytepool import ByteBlockPool, ByteStreams, TermTable


@contextlib.contextmanager
def held_elsewhere(hold, pool):
    held, done = threading.Event(), threading.Event()
    holder = threading.Thread(target=hold, args=(pool, lambda: (held.set(), done.wait(30))))
    holder.start()
    held.wait()
    try:
        yield
        assert holder.is_alive()
    finally:
        done.set()
        holder.join()


def test_every_read_runs_beside_another(native):
    streams = ByteStreams()
    pool, table, writer = streams.pool, TermTable(streams.pool), writer_of(b"abc", streams.pool)
    streams.write(0, b"\1")
    table.add("a")
    with held_elsewhere(native.while_reading, pool):
        assert (streams.read(0), streams.reader(0).read(), len(streams)) == (b"\1", b"\1", 1)
        assert streams.export()[1] == streams.export_vints()[1] == streams.read_vints(0) == 1
        assert (table.find("a"), table.find_many(["a"]), table.sorted_ids()) == (0, 0, 0)
        assert (table[0], pool.read_bytes(0, 3), reader_of(writer).read()) == (b"a", b"abc", b"abc")


def test_a_writer_waits_for_readers_and_later_readers_wait_for_it(native):
    pool, seen = ByteBlockPool(), []
    writer = threading.Thread(target=pool.append, args=[b"x"])
    with held_elsewhere(native.while_reading, pool):
        writer.start()
        while not native.num_waiters(pool):
            time.sleep(0.001)
        reader = threading.Thread(target=lambda: seen.append(pool.position))
        reader.start()
        while native.num_waiters(pool) < 2:
            time.sleep(0.001)
    writer.join()
    reader.join()
    assert seen == [1]


def test_threads_that_share_one_reader_each_get_bytes_of_their_own():
    size = 300_000  # enough to be copied without the GIL
    reader = reader_of(writer_of(b"".join(pattern(size, salt) for salt in range(40))))
    parts = in_threads(lambda _: [reader.read(size) for _ in range(10)])
    assert sorted(itertools.chain(*parts)) == [pattern(size, salt) for salt in range(40)]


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


def test_ctrl_c_stops_a_wait_for_the_lock(native):
    pool = ByteBlockPool()
    with held_elsewhere(native.while_holding, pool), ctrl_c():
        pool.append(b"lost")
    assert in_threads(lambda _: pool.append(b"kept"), 1) == [0]


def test_a_signal_handler_may_use_the_pool_that_its_thread_waits_for(native):
    pool, entered = ByteBlockPool(), threading.Event()
    held = threading.Event()
    holder = threading.Thread(
        target=native.while_holding, args=(pool, lambda: (held.set(), entered.wait(30)))
    )
    holder.start()
    held.wait()
    with signal_arrives(lambda *_: (entered.set(), pool.append(b"a")), after=0.15):
        pool.append(b"b")
    holder.join()
    assert pool.read_bytes(0, 2) == b"ab"


def test_release_by_a_thread_that_does_not_hold_the_lock_does_not_free_it(native, monkeypatch):
    pool, reports = ByteBlockPool(), []
    monkeypatch.setattr("sys.unraisablehook", lambda report: reports.append(report.exc_value))
    with held_elsewhere(native.while_holding, pool):
        native.release(pool)
        with ctrl_c():
            pool.append(b"lost")
    native.release(pool)
    assert ["does not hold" in str(report) for report in reports] == [True, True]
    assert pool.append(b"kept") == 0


@pytest.mark.parametrize("outer", ["while_holding", "while_reading"])
@pytest.mark.parametrize("inner", ["while_holding", "while_reading"])
def test_a_second_acquire_says_what_to_do(native, outer, inner):
    pool = ByteBlockPool()
    with pytest.raises(RuntimeError, match=r"borrow\(\).*release\(\)"):
        getattr(native, outer)(pool, lambda: getattr(native, inner)(pool, int))
    assert pool.append(b"free") == 0


@pytest.mark.parametrize("delay", [0, 0.05])  # before the wait begins, and during it
def test_a_holder_that_ended_is_an_error(native, delay):
    pool, held = ByteBlockPool(), threading.Event()
    holder = threading.Thread(target=lambda: (native.acquire(pool), held.set(), time.sleep(delay)))
    holder.start()
    held.wait()
    for call in pool.next_buffer, lambda: in_threads(lambda _: pool.position):
        with pytest.raises(RuntimeError, match=r"ended without release\(\)"):
            call()


C_THREAD = """
from cybytepool cimport ByteBlockPool

cdef extern from "pthread.h" nogil:
    ctypedef unsigned long pthread_t
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)

cdef void* hold(void* pool) noexcept nogil:
    with gil:
        (<ByteBlockPool>pool).acquire()
    with gil:
        (<ByteBlockPool>pool).release()
    return NULL

def run(ByteBlockPool pool):
    cdef pthread_t thread
    pthread_create(&thread, NULL, hold, <void*>pool)
    with nogil:
        pthread_join(thread, NULL)
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs pthreads")
def test_a_thread_that_c_started_may_let_go_of_the_gil_while_it_holds_the_pool(compile_module):
    pool = ByteBlockPool()
    compile_module("c_thread", C_THREAD).run(pool)
    assert pool.append(b"free") == 0
