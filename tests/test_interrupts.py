"""A long call lets Ctrl-C and other threads through."""

import collections
import contextlib
import functools
import itertools
import signal
import threading
import time

import numpy as np
import pytest
from support import contents, ctrl_c, image, writer_of

from cybytepool import (
    ByteBlockPool,
    ByteSliceWriter,
    ByteStreams,
    IntTable,
    InvertedIndex,
    RecyclingAllocator,
    TermTable,
)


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
        signal.raise_signal(signal.SIGINT)

    allocator = RecyclingAllocator(1)
    allocator.get_block()
    streams = ByteStreams(ByteBlockPool(allocator))
    threading.Thread(target=interrupt_once_it_is_writing, daemon=True).start()
    with ctrl_c(after=None) as interruption:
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
        streams.write_vints(itertools.repeat(0), itertools.repeat(0))
    with ctrl_c() as interruption:
        index.add_many(itertools.repeat("a"))
    count = interruption.value.written
    assert (len(table), len(streams)) == (0, 0)
    assert contents(index) == (count, [(b"a", list(range(count)), [1] * count, [0] * count)])


def test_ctrl_c_stops_writelines():
    writer = writer_of()
    with ctrl_c():
        writer.writelines(itertools.repeat(b"ab"))
    assert writer.tell() % 2 == 0 < writer.tell()


@pytest.mark.parametrize(
    ("call", "item"),
    [
        (lambda items: TermTable().add_many(items), "a"),
        (lambda items: InvertedIndex().add_many(items), "a"),
        (lambda items: InvertedIndex().add(items), "a"),
        (lambda items: ByteStreams().write_many(items, itertools.repeat(0), b""), 0),
        (lambda items: writer_of().writelines(items), b""),
    ],
)
def test_another_thread_runs_while_an_iterator_written_in_c_is_read(call, item):
    running = collections.deque([item])  # the iterator ends only once the other thread has run
    items = iter(functools.partial(running.__getitem__, 0), None)
    other = threading.Timer(0.01, running.appendleft, [None])
    other.start()
    with contextlib.suppress(ValueError):
        call(items)
    assert running[0] is None
    other.join()


@pytest.mark.slow
def test_ctrl_c_stops_a_sort_of_integers():
    table, finished = IntTable(), []
    table.add_many(np.random.default_rng(0).permutation(4_000_000))
    with ctrl_c():
        finished.extend(map(IntTable.sorted_ids, [table]))  # no Python code runs in between
    assert finished == []


@pytest.mark.slow
def test_ctrl_c_leaves_a_reader_of_one_long_piece_where_it_was():
    streams, size = ByteStreams(), 1 << 30
    streams.write(0, np.zeros(size, np.uint8))
    streams.compact()
    reader = streams.reader(0)
    out = np.zeros(size, np.uint8)
    for call, argument in (reader.read, size), (reader.readline, size), (reader.readinto, out):
        with ctrl_c(0.001):
            call(argument)
        assert reader.tell() == 0
