"""Pools past 2 GiB and up to the limit, in which nearly every block is mapped and never written."""

import mmap
import os
import pickle
import tempfile
import zlib

import numpy as np
import pytest
from support import BLOCK, pattern, split, vint

from cybytepool import (
    Allocator,
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    PoolFullError,
    TermTable,
)

GIB = 1 << 30
LIMIT = 34 * GIB
VALUES = np.array([3**power % 2**64 for power in range(3000)], np.uint64)


class SparseAllocator(Allocator):
    """Its fillers are mappings of one small file, so that they take addresses and no memory."""

    def __init__(self):
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.file.truncate(1024 * BLOCK)
        self.fillers, self.skipping = [], False

    def __del__(self):
        self.file.close()

    def get_block(self):
        if not self.fillers:
            view = memoryview(mmap.mmap(self.file.fileno(), 0))
            self.fillers = [view[at : at + BLOCK] for at in range(0, len(view), BLOCK)]
        return self.fillers.pop() if self.skipping else bytearray(BLOCK)


def skip_to(pool, address):
    pool.allocator.skipping = True
    for _ in range(address // BLOCK - pool.num_blocks):
        pool.next_buffer()
    pool.allocator.skipping = False
    pool.next_buffer()
    pool.append(bytes(address - pool.position))


class Witness:
    """Streams and terms that are written in every way, and what they should hold."""

    def __init__(self, pool, native):
        self.pool, self.native = pool, native
        self.writer, self.data = ByteSliceWriter(pool), b""
        self.streams, self.by_id = ByteStreams(pool), [b""] * 3
        self.table, self.terms = TermTable(pool), []
        self.start, self.end = native.write_mixed(pool, VALUES[:0])
        self.rounds = 0

    def write(self):
        self.rounds += 1
        self.writer.write(pattern(999, self.rounds))
        self.writer.write_vint(2**64 - 1)
        self.data += pattern(999, self.rounds) + vint(2**64 - 1)
        _, self.end = self.native.write_mixed(self.pool, VALUES[:50], self.end)
        ids = np.arange(len(VALUES), dtype="i8") % 3
        self.streams.write_vints(ids, VALUES)
        self.native.write_each(self.streams, ids, VALUES)
        self.streams.write_many([0, 1, 2], [0, 300, 600, 900], b"\1" * 900)
        for id in range(3):
            self.streams.write_vint(id, id)
            self.by_id[id] += (
                b"".join(map(vint, VALUES[id::3].tolist())) * 2 + b"\1" * 300 + vint(id)
            )
        self.terms += [b"%d" % self.pool.position, b"%200d" % self.pool.position]
        self.table.add_many(self.terms)
        address = self.pool.append(b"raw")
        assert self.pool.read_bytes(address, 3) == b"raw"
        assert self.pool.term(self.pool.append_term(b"term")) == b"term"

    def check(self):
        assert (
            ByteSliceReader(self.pool, self.writer.start, self.writer.address).read() == self.data
        )
        rows = [(value % 256, value, value, value) for value in VALUES[:50].tolist()]
        assert self.native.read_mixed(self.pool, self.start, self.end) == rows * self.rounds
        assert split(*self.streams.export()) == [*map(self.streams.read, range(3))] == self.by_id
        assert split(*self.streams.export_vints())[2] == self.streams.read_vints(2).tolist()
        assert list(self.table) == self.terms
        assert self.table.find_many(self.terms).tolist() == list(range(len(self.terms)))


@pytest.mark.slow
def test_streams_and_terms_work_all_the_way_to_the_limit(native):
    pool = ByteBlockPool(SparseAllocator())
    witnesses = [Witness(pool, native)]
    # Across 2 and 4 GiB; then by links of more than 4 GiB, and across 32 GiB.
    for address in 2 * GIB - 500, 4 * GIB - 500, 9 * GIB + 1, 32 * GIB - 500:
        skip_to(pool, address)
        for witness in witnesses:
            witness.write()
        witnesses.append(Witness(pool, native))
        assert witnesses[-1].start > address

    skip_to(pool, LIMIT - 1000)
    writer, last = witnesses[0].writer, witnesses[-1].streams
    with pytest.raises(PoolFullError, match=f"limit is {LIMIT}"):
        while True:
            writer.write(b"x")
            witnesses[0].data += b"x"
    assert writer.address > LIMIT - 250
    pool.append(bytes(pool.bytes_remaining))
    for refused in pool.next_buffer, pool.new_slice, lambda: last.write(0, b"x"):
        with pytest.raises(PoolFullError):
            refused()
    assert pool.position == LIMIT
    for witness in witnesses[:-1]:
        witness.check()


def test_links_are_lucenes_below_2_gib_and_scaled_above(native):
    pool = ByteBlockPool(SparseAllocator())
    near, far = ByteSliceWriter(pool), ByteSliceWriter(pool)
    early = Witness(pool, native)
    skip_to(pool, 2 * GIB - 15)
    near.write(b"abcde")
    pool.append(bytes(4))
    far.write(b"abcde")
    assert pool.read_bytes(0, 10).hex(" ", 5) == "617ffffff1 6180000001"
    assert (near.address, far.address) == (2 * GIB - 11, 2 * GIB + 20)
    for witness in early, Witness(pool, native):
        witness.write()
        witness.check()


def test_the_highest_stream_id():
    streams = ByteStreams()
    streams.write_vints([2**31 - 1], [7])
    assert (len(streams), streams.read(2**31 - 1), streams.read(2**30)) == (2**31, b"\7", b"")


def test_counts_past_their_limits_are_refused(native):
    with pytest.raises(OverflowError, match="2147483647 keys"):
        native.add_to_a_table_of(2**31 - 1)
    with pytest.raises(OverflowError, match="2147483648 tokens"):
        native.index_empty_tokens(2**31, 0)
    with pytest.raises(OverflowError, match="1073741824 terms"):
        native.index_empty_tokens(0, 2**30 + 1)
    with pytest.raises(ValueError, match="-1"):
        native.index_empty_tokens(-1, 0)


@pytest.mark.skipif(not os.environ.get("CYBYTEPOOL_HUGE"), reason="set CYBYTEPOOL_HUGE: 19 GB")
@pytest.mark.parametrize("pickled", ["pool", "streams"])
def test_a_really_filled_6_gib_pool_and_its_pickle(pickled, tmp_path):
    rng, streams = np.random.default_rng(0), ByteStreams()
    writer = ByteSliceWriter(streams.pool)
    checksums, size = [0] * 1001, 1 << 16
    while streams.pool.position < 6 * GIB:
        data = rng.bytes(1001 * size)
        streams.write_many(range(1000), np.arange(1001) * size, data)
        writer.write(data[-size:])
        for id in range(1001):
            checksums[id] = zlib.crc32(data[id * size : (id + 1) * size], checksums[id])
    start, end = writer.start, writer.address
    whole = [zlib.crc32(streams.pool.block(i)) for i in range(streams.pool.num_blocks)]
    with open(tmp_path / "pickle", "wb") as file:
        pickle.dump(streams if pickled == "streams" else streams.pool, file, 5)
    del streams, writer
    with open(tmp_path / "pickle", "rb") as file:
        loaded = pickle.load(file)
    (tmp_path / "pickle").unlink()
    if pickled == "streams":
        loaded.write(0, b"more")
        checksums[0] = zlib.crc32(b"more", checksums[0])
        assert [zlib.crc32(loaded.read(id)) for id in range(1000)] == checksums[:1000]
    else:
        assert [zlib.crc32(loaded.block(i)) for i in range(loaded.num_blocks)] == whole
        writer = ByteSliceWriter(loaded, end)
        writer.write(pattern(999))
        read = ByteSliceReader(loaded, start, writer.address).read()
        assert zlib.crc32(read) == zlib.crc32(pattern(999), checksums[1000])
