import gc

import numpy as np
import pytest
from support import BLOCK, image, pattern

from cybytepool import (
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    PoolFullError,
    TermTable,
)


@pytest.fixture
def pool():
    return ByteBlockPool()


def test_a_new_pool_holds_nothing(pool):
    assert (pool.position, pool.num_blocks, pool.bytes_remaining, pool.bytes_used) == (0, 0, 0, 0)
    assert (pool.append(b""), pool.read_bytes(0, 0), pool.num_blocks) == (0, b"", 0)
    assert "0 blocks" in repr(pool)


@pytest.mark.parametrize("offset", [0, 1, 32767])
@pytest.mark.parametrize("size", [0, 1, 32767, 32768, 32769, 100_000, 1_000_000])
def test_raw_bytes_round_trip_across_blocks(pool, offset, size):
    data, out = pattern(size), bytearray(size)
    pool.append(bytes(offset))
    assert pool.append(data) == offset
    pool.read_into(offset, out)
    assert pool.read_bytes(offset, size) == out == data
    assert pool.bytes_remaining == -(offset + size) % BLOCK
    if size:
        assert pool.read_byte(offset + size - 1) == data[-1]
    with pytest.raises(IndexError, match=f"ends at {offset + size}"):
        pool.read_bytes(offset, size + 1)


@pytest.mark.parametrize("address", [-1, 10, 2**32 + 5, 2**63 - 1, -(2**63), 2**64 + 5])
def test_an_address_outside_is_refused_and_never_wrapped(pool, address):
    pool.append(b"\1" * 10)
    for read in pool.read_byte, pool.term, pool.block, lambda at: pool.read_bytes(at, 1):
        with pytest.raises(IndexError, match=str(address)):
            read(address)


def test_a_bad_length_is_refused_before_anything_is_allocated(pool):
    with pytest.raises(ValueError, match="-1"):
        pool.read_bytes(0, -1)
    with pytest.raises(IndexError):
        pool.read_bytes(0, 2**62)


@pytest.mark.parametrize("size", [0, 127, 128, 32766])
def test_terms_round_trip(pool, size):
    pool.append(b"x")
    view = pool.term(pool.append_term(pattern(size)))
    assert view == pattern(size)
    assert view.readonly


def test_a_term_too_long_is_refused_whole(pool):
    with pytest.raises(ValueError, match=r"32767.*32766"):
        pool.append_term(bytes(32767))
    assert pool.position == 0


@pytest.mark.parametrize("stored", [b"\x05abc", b"\x80", b"\xff\xff" + bytes(40000)], ids=len)
def test_a_term_cannot_reach_past_its_block_or_the_pool(pool, stored):
    with pytest.raises(ValueError, match="no term at address 0"):
        pool.term(pool.append(stored))


def test_next_buffer_moves_to_a_new_block(pool):
    pool.next_buffer()
    assert (pool.position, pool.num_blocks, pool.bytes_remaining) == (0, 1, BLOCK)
    pool.append(b"x")
    pool.next_buffer()
    assert (pool.append(b"y"), pool.num_blocks) == (BLOCK, 2)


def test_a_view_is_live_and_outlasts_growth_and_its_pool():
    pool = ByteBlockPool()
    term, block = pool.term(pool.append_term(b"abc")), pool.block(0)
    pool.append(pattern(100 * BLOCK))
    del pool
    gc.collect()
    ByteBlockPool().append(bytes(100 * BLOCK))
    assert (term, block[4:9]) == (b"abc", pattern(5))
    with pytest.raises(TypeError):
        block[0] = 1


def test_reset_is_refused_while_any_view_lives(pool):
    pool.append(b"abc")
    array = np.frombuffer(pool.block(0)[1:3], np.uint8)
    with pytest.raises(BufferError):
        pool.reset()
    assert array.tobytes() == pool.read_bytes(1, 2) == b"bc"
    del array
    pool.reset()
    assert image(pool) == (0, 0, [])


def test_a_view_of_the_block_being_written_is_taken_as_it_was(pool):
    writer = ByteSliceWriter(pool)
    writer.write(b"abc")
    before = bytes(pool.block(0))
    writer.write(pool.block(0))
    assert ByteSliceReader(pool, 0, writer.address).read() == b"abc" + before


def test_nothing_made_before_a_reset_works_after_it(pool):
    writer, streams, table = ByteSliceWriter(pool), ByteStreams(pool), TermTable(pool)
    writer.write(b"old")
    streams.write(0, b"old")
    table.add("old")
    reader, by_id = ByteSliceReader(pool, 0, 3), streams.reader(0)
    pool.reset()
    ByteSliceWriter(pool).write(pattern(5000))
    for call in (
        lambda: writer.write(b"x"), lambda: writer.init(0), reader.read, by_id.read_byte,
        lambda: streams.read(0), lambda: len(streams), streams.export, lambda: table[0],
        lambda: table.find("old"), lambda: list(table),
    ):  # fmt: skip
        with pytest.raises(ValueError, match="pool was reset"):
            call()
    streams.clear()
    table.clear()
    assert (len(streams), table.add("new")) == (0, 0)


@pytest.mark.parametrize("cap", [2 * BLOCK, 3 * BLOCK - 1])
def test_the_cap_is_usable_to_its_last_block_and_can_be_raised(cap):
    pool = ByteBlockPool(max_bytes=cap)
    pool.append(pattern(2 * BLOCK))
    before = image(pool)
    for call in pool.next_buffer, pool.new_slice, lambda: pool.append(b"x"):
        with pytest.raises(PoolFullError, match=f"limit is {cap}") as refusal:
            call()
        assert (refusal.value.written, image(pool)) == (0, before)
    assert pool.max_bytes == cap
    pool.max_bytes = None
    assert pool.append(b"x") == 2 * BLOCK
