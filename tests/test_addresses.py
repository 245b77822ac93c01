"""No address that the user keeps can give wrong bytes or damage anything."""

import contextlib
import copy
import pickle
import random

import numpy as np
import pytest
from support import ROOT, image, pattern, reader_of, writer_of

from cybytepool import ByteBlockPool, ByteSliceReader, ByteSliceWriter, ByteStreams, TermTable

LOOKALIKES = [0, 0, 0, 1, 16, 17, 18]  # room and markers


@pytest.mark.parametrize("size", [2, 3, 4, 13, 14])
def test_a_kept_end_is_right_or_refused_wherever_the_link_leads(size):
    for gap in range(256):
        writer = writer_of(pattern(size))
        end = writer.address
        writer.pool.append(bytes(gap))
        writer.write(b"more")
        for pool in writer.pool, copy.copy(writer.pool):
            with contextlib.suppress(ValueError):
                assert ByteSliceReader(pool, 0, end).read() == pattern(size)
            with pytest.raises(ValueError, match="not the end"):
                ByteSliceWriter(pool, end)


@pytest.mark.parametrize("seed", range(6))
def test_no_address_damages_anything(seed):
    rng, pool = random.Random(seed), ByteBlockPool()
    streams, table = ByteStreams(pool), TermTable(pool)
    writers, appended = [], []

    def data():
        return bytes(rng.choices(LOOKALIKES, k=rng.randrange(9)))

    for _ in range(40):
        table.add(data())
        streams.write(rng.randrange(3), data())
        record = data()
        appended.append((pool.append(record), record))
        writers.append(writer_of(b"", pool))
        rng.choice(writers).write(data())
    before = list(table), streams.export()[1].tobytes()
    contents = [reader_of(writer).read() for writer in writers]
    ends = {writer.address: [writer.start, writer.address] for writer in writers}

    for address in range(pool.position):
        with contextlib.suppress(ValueError):
            writer = ByteSliceWriter(pool, address)
            writer.write(b"\xff" * 250)
            ends[address][1] = writer.address  # only a true end gets this far
    assert (list(table), streams.export()[1].tobytes()) == before
    assert all(pool.read_bytes(address, len(record)) == record for address, record in appended)
    for (start, end), content in zip(ends.values(), contents, strict=True):
        assert ByteSliceReader(pool, start, end).read() == content + b"\xff" * 250


def test_data_that_looks_like_a_marker_is_not_one():
    pool = ByteBlockPool()
    pool.append_term(b"hello")
    writer = ByteSliceWriter(pool)
    writer.write_vint(16)
    ByteStreams(pool).write(0, b"")
    before = image(pool)
    for address in writer.start, pool.position - 1:
        for call in pool.alloc_slice, writer.init:
            with pytest.raises(ValueError, match="no slice marker"):
                call(address)
    assert image(pool) == before


def test_an_address_past_the_true_end_is_refused():
    writer = writer_of(b"hello")
    marker = writer.pool.position - 1
    for call, address in [
        (writer.init, writer.address + 3),
        (writer.pool.alloc_slice, marker),
        (lambda end: ByteSliceReader(writer.pool, 0, end), writer.address + 1),
    ]:
        with pytest.raises(ValueError, match=str(address)):
            call(address)
    writer.write(b"!")
    assert reader_of(writer).read() == b"hello!"


def test_the_end_of_another_stream_is_refused():
    first = writer_of(b"a\0\0\0")  # with its marker, it looks like a link to address 16
    first.pool.append(bytes(6))
    other = writer_of(b"abcde", first.pool)
    with pytest.raises(ValueError, match="cannot end"):
        ByteSliceReader(first.pool, first.start, other.address)


def test_streams_pass_between_cython_and_python(native):
    pool, values = ByteBlockPool(), np.arange(300, dtype=np.uint64)
    start, end = native.write_mixed(pool, values)
    data = ByteSliceReader(pool, start, end).read()
    writer = ByteSliceWriter(pool, end)
    writer.write(data)
    _, end = native.write_mixed(pool, values, writer.address)
    assert ByteSliceReader(pool, start, end).read() == data * 3


def test_streams_by_id_pay_nothing_for_it():
    streams = ByteStreams()
    streams.write_vints(range(10**5), range(10**5))
    assert streams.pool.bytes_used == streams.pool.num_blocks * (32768 + 8)


def test_a_stream_from_a_format_1_pickle_takes_more_writes():
    pool = pickle.loads((ROOT / "tests/pickles/pool-1.pickle").read_bytes())
    expected, end = b"abcde", 9
    for _ in range(9):
        writer = ByteSliceWriter(pool, end)
        writer.write(b"more")
        expected, end, pool = expected + b"more", writer.address, copy.copy(pool)
        assert ByteSliceReader(pool, 0, end).read() == expected
