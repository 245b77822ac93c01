import io
import random

import pytest
from support import BLOCK, OpenAllocator, image, pattern, reader_of, vint, writer_of

from cybytepool import ByteBlockPool, ByteSliceReader, ByteSliceWriter, PoolFullError

EDGES = [0, *(2**bits + step for bits in range(7, 64, 7) for step in (-1, 0)), 2**64 - 1]


def test_every_length_round_trips():
    pool = ByteBlockPool()
    for size in range(1000):
        assert reader_of(writer_of(pattern(size), pool)).read() == pattern(size)


def test_neighbouring_slices_never_run_into_each_other():
    rng, pool = random.Random(0), ByteBlockPool()
    writers = [ByteSliceWriter(pool) for _ in range(500)]
    expected = [bytearray() for _ in writers]
    for id in rng.choices(range(500), k=30_000):
        if rng.random() < 0.5:
            data = bytes([id % 255 + 1]) * rng.randrange(40)
            writers[id].write(data)
        else:
            value = rng.choice(EDGES)
            data = vint(value)
            writers[id].write_vint(value)
        expected[id] += data
    assert [reader_of(writer).read() for writer in writers] == expected


@pytest.mark.parametrize("before", [0, 3, 590, 591, 592, 593, 594, 32_000])
def test_a_long_write_lays_out_what_single_bytes_would(before):
    for size in 392, 393, 587, 588, 589, 9000:
        data = pattern(before + size)
        whole, singly = writer_of(data[:before]), writer_of(b"")
        whole.write(data[before:])
        for byte in data:
            singly.write_byte(byte)
        ours, expected = (it.pool.read_bytes(0, it.pool.position) for it in (whole, singly))
        assert (ours, whole.address) == (expected, singly.address)


def test_more_than_65536_slices_round_trip():
    data = pattern(196 * 70_000)
    reader = reader_of(writer_of(data))
    assert reader.read() == data
    assert reader.seek(-3, io.SEEK_END) == len(data) - 3


@pytest.mark.parametrize("value", EDGES)
def test_a_vint_round_trips_at_every_offset(value):
    pool = ByteBlockPool()
    for offset in [*range(60), *range(580, 600)]:
        writer = writer_of(pattern(offset), pool)
        writer.write_vint(value)
        assert reader_of(writer).read() == pattern(offset) + vint(value)
        reader = reader_of(writer)
        assert (reader.skip(offset), reader.read_vint(), reader.eof()) == (offset, value, True)


@pytest.mark.parametrize(
    ("value", "zigzagged"), [(0, 0), (-1, 1), (1, 2), (2**63 - 1, 2**64 - 2), (-(2**63), 2**64 - 1)]
)
def test_zints_are_zigzagged(value, zigzagged):
    writer = writer_of()
    writer.write_zint(value)
    assert (reader_of(writer).read_zint(), reader_of(writer).read_vint()) == (value, zigzagged)


@pytest.mark.parametrize(
    ("method", "value", "error"),
    [
        ("write_byte", 256, ValueError),
        ("write_byte", -1, ValueError),
        ("write_vint", -1, OverflowError),
        ("write_vint", 2**64, OverflowError),
        ("write_zint", 2**63, OverflowError),
        ("write_vint", 1.0, TypeError),
    ],
)
def test_a_value_out_of_range_is_refused(method, value, error):
    writer = writer_of()
    with pytest.raises(error, match=str(value)):
        getattr(writer, method)(value)
    assert writer.address == writer.start


@pytest.mark.parametrize("before", [0, 3, 600])
@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"", EOFError),
        (b"\x80", EOFError),
        (b"\xff" * 9, EOFError),
        (b"\xff" * 9 + b"\x02", ValueError),
        (b"\x80" * 30 + b"\x00", ValueError),
    ],
)
def test_a_bad_vint_is_refused_and_left_unread(before, data, error):
    reader = reader_of(writer_of(bytes(before) + data))
    reader.skip(before)
    with pytest.raises(error):
        reader.read_vint()
    assert reader.read() == data
    with pytest.raises(EOFError):
        reader.read_byte()


def test_a_reader_keeps_its_stream_as_it_was():
    data, writer, readers = pattern(700), writer_of(), []
    for byte in data:
        reader = reader_of(writer)
        readers.append((reader.read(len(readers) // 2), reader))
        writer.write_byte(byte)
    for size, (first, reader) in enumerate(readers):
        assert first + reader.read() == data[:size]


def test_an_end_saved_before_growth_is_right_or_refused():
    data, writer, ends = pattern(100), writer_of(), []
    for byte in data:
        ends.append(writer.address)
        writer.write_byte(byte)
    refused = []
    for size, end in enumerate(ends):
        try:
            assert ByteSliceReader(writer.pool, 0, end).read() == data[:size]
        except ValueError:
            refused.append(size)
    assert refused == [full - moved for full in (4, 14, 30, 56, 92) for moved in (2, 1, 0)]


@pytest.mark.parametrize("size", [4, 6, 300, BLOCK])
def test_a_first_slice_of_any_size(size):
    pool = ByteBlockPool()
    start = pool.new_slice(size)
    writer = ByteSliceWriter(pool, start)
    writer.write(pattern(size + 50))
    reader = ByteSliceReader(pool, start, writer.address, first_size=size)
    assert reader.read() == pattern(size + 50)


@pytest.mark.parametrize("size", [-1, 0, 3, BLOCK + 1, 2**32 + 5, 2**70])
def test_a_slice_size_out_of_range_is_refused(size):
    with pytest.raises(ValueError, match=str(size)):
        ByteBlockPool().new_slice(size)


def test_alloc_slice_grows_a_stream_by_hand():
    writer = writer_of(b"abcd")
    writer.init(writer.pool.alloc_slice(4))
    assert ByteSliceReader(writer.pool, 0, writer.address).read() == b"abcd"
    writer.write(b"e")
    assert ByteSliceReader(writer.pool, 0, writer.address).read() == b"abcde"


@pytest.mark.parametrize("address", [-1, 0, 1, 2, 3, 4, 5, 2**32 + 4])
def test_alloc_slice_needs_a_marker_with_a_slice_before_it(address):
    pool = ByteBlockPool()
    pool.append(b"\x10\x00\x10\x1a\x11")
    with pytest.raises(ValueError, match="no slice marker"):
        pool.alloc_slice(address)


def test_one_writer_and_one_reader_can_switch_between_streams():
    pool = ByteBlockPool()
    starts = [pool.new_slice(), pool.new_slice()]
    ends = list(starts)
    writer, reader = ByteSliceWriter(pool, starts[0]), ByteSliceReader(pool, 0, 0)
    for turn in range(200):
        writer.init(ends[turn % 2])
        writer.write_byte(turn)
        ends[turn % 2] = writer.address
    for id in 0, 1:
        reader.init(starts[id], ends[id])
        assert reader.read() == bytes(range(id, 200, 2))
    assert (f"address {ends[1]}" in repr(writer), "100 bytes" in repr(reader)) == (True, True)


def test_a_writer_refuses_an_address_that_ends_no_stream():
    writer = writer_of(b"abc")
    zeros = writer.pool.append(bytes(50))
    for address in 0, 2, zeros:
        with pytest.raises(ValueError, match="not the end of a stream"):
            writer.init(address)
    writer.write(b"d")
    assert reader_of(writer).read() == b"abcd"


@pytest.mark.parametrize("data", [b"x", b"enough to grow"])
def test_a_writer_left_behind_by_another_is_refused(data):
    first = writer_of()
    second = ByteSliceWriter(first.pool, first.address)
    first.write(data)
    with pytest.raises(ValueError, match="something else wrote"):
        second.write(b"y")
    assert reader_of(first).read() == data


@pytest.mark.parametrize(("start", "end"), [(-1, 3), (0, 99), (9, 3), (0, 5), (1, 9), (17, 18)])
def test_a_reader_refuses_addresses_that_make_no_stream(start, end):
    with pytest.raises((ValueError, IndexError)):
        ByteSliceReader(writer_of(b"abcde").pool, start, end)


@pytest.mark.parametrize("link", [0, 4, 5, 2**31, 2**32 - 1, BLOCK - 2])
def test_an_overwritten_link_is_an_error(link):
    allocator = OpenAllocator()
    writer = writer_of(pattern(2 * BLOCK), ByteBlockPool(allocator))
    opened = reader_of(writer)
    allocator.overwrite(15, link.to_bytes(4))
    for read in opened.read, lambda: reader_of(writer):
        with pytest.raises(ValueError, match="link at address 15"):
            read()
    assert opened.tell() == 0


@pytest.mark.parametrize("before", range(16))
def test_a_write_that_does_not_fit_leaves_nothing(before):
    writer = writer_of(pattern(before), ByteBlockPool(max_bytes=2 * BLOCK))
    state = image(writer.pool), writer.address
    with pytest.raises(PoolFullError):
        writer.write(pattern(2 * BLOCK))
    assert (image(writer.pool), writer.address) == state
    writer.write(b"more")
    assert reader_of(writer).read() == pattern(before) + b"more"
