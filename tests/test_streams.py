import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    BLOCK,
    DirtyAllocator,
    OpenAllocator,
    image,
    offsets_of,
    pattern,
    reader_of,
    split,
    vint,
    writer_of,
)

from cybytepool import ByteBlockPool, ByteStreams, PoolFullError, TermTable

DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]


def random_batch(count, num_streams, bits=64, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 2**bits, count, np.uint64) >> rng.integers(0, bits, count, np.uint64)
    return rng.integers(0, num_streams, count), values


def assert_holds(streams, ids, values):
    offsets, exported = streams.export_vints()
    np.testing.assert_array_equal(np.diff(offsets), np.bincount(ids))
    np.testing.assert_array_equal(exported, values[np.argsort(ids, kind="stable")])


def test_ids_between_are_empty_and_ids_beyond_are_errors():
    streams = ByteStreams()
    assert [array.tolist() for array in (*streams.export(), *streams.export_vints())] == [
        [0],
        [],
    ] * 2
    streams.write(1000, b"abc")
    streams.write(10_000, b"")
    assert len(streams) == 10_001
    assert [streams.read(id) for id in (0, 999, 1000, 10_000)] == [b"", b"", b"abc", b""]
    assert split(*streams.export()) == [b""] * 1000 + [b"abc"] + [b""] * 9000
    assert (streams.reader(0).eof(), streams.read_vints(0).size) == (True, 0)
    assert "10001 streams" in repr(streams)
    for id in -1, 10_001, 2**32, 2**70:
        with pytest.raises(IndexError, match=str(id)):
            streams.read(id)


@pytest.mark.parametrize("bits", [7, 14, 28, 29, 35, 64])  # up to 28, vectors decode them all
@pytest.mark.parametrize("num_streams", [1, 300, 50_000])
def test_vints_round_trip(num_streams, bits):
    ids, values = random_batch(60_000, num_streams, bits)
    streams = ByteStreams()
    streams.write_vints(ids, values)
    assert_holds(streams, ids, values)
    np.testing.assert_array_equal(streams.read_vints(ids[0]), values[ids == ids[0]])


def test_every_run_of_vint_sizes_decodes():
    sizes = np.indices([5] * 7).reshape(7, -1).T.ravel()
    for chosen in sizes, sizes[sizes < 4]:
        values = (0x55AA33CC7F % 128 ** (chosen + 1)) | 128**chosen
        streams = ByteStreams()
        streams.write_vints(np.zeros(len(values), int), values)
        np.testing.assert_array_equal(streams.read_vints(0), values)


def test_scattered_batches_keep_each_streams_order():
    ids, values = random_batch(200_000, 140_000)
    ids[::3] = 77
    as_vints, as_records = ByteStreams(), ByteStreams()
    as_vints.write_vints(ids, values)
    records = [vint(value) for value in values.tolist()]
    as_records.write_many(ids, offsets_of(records), b"".join(records))
    assert_holds(as_vints, ids, values)
    assert_holds(as_records, ids, values)


@given(st.lists(st.tuples(st.integers(0, 600), st.binary(max_size=300))), st.integers(0, 3))
def test_write_many_is_write_for_each_record(rows, skipped):
    one_by_one, batched = ByteStreams(), ByteStreams()
    for id, record in rows:
        one_by_one.write(id, record)
    records = [record for _, record in rows]
    offsets = np.array(offsets_of(records)) + skipped
    batched.write_many([id for id, _ in rows], offsets, bytes(skipped) + b"".join(records) + b"x")
    assert split(*batched.export()) == split(*one_by_one.export())


def test_large_records_round_trip():
    streams, size = ByteStreams(), 9_000_000
    streams.write(1, pattern(size))
    streams.write_many([0, 1], [0, size, 2 * size], pattern(2 * size))
    assert split(*streams.export()) == [pattern(size), pattern(size) + pattern(2 * size)[size:]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_value_must_fit_the_dtype(dtype):
    largest = int(np.iinfo(dtype).max)
    streams = ByteStreams()
    streams.write_vints([0] * 50, [largest] * 50)
    for values in streams.export_vints(dtype)[1], streams.read_vints(0, dtype):
        assert (values.dtype, values.tolist()) == (dtype, [largest] * 50)
    if dtype != "u8":
        streams.write_vints([0] * 50, [largest + 1] + [0] * 49)
        with pytest.raises(OverflowError, match=f"{largest + 1}.*{largest}"):
            streams.export_vints(dtype)


@pytest.mark.parametrize("dtype", [float, bool, object, np.dtype("u4").newbyteorder()])
def test_the_dtype_must_be_a_plain_integer(dtype):
    with pytest.raises(TypeError, match="integer type"):
        ByteStreams().export_vints(dtype)


@pytest.mark.parametrize(
    "data", [b"\x80", b"\xff" * 9 + b"\x02", b"\x80" * 10 + b"\0", b"\x80" * 9000 + b"\0"], ids=len
)
@pytest.mark.parametrize("before", [0, 100, 3860, 4090])
def test_a_bad_vint_is_an_error_and_never_borrows_from_the_next_stream(data, before):
    streams = ByteStreams()
    streams.write(0, bytes(before) + data)
    streams.write(1, bytes(50))
    for read in streams.export_vints, lambda: streams.read_vints(0):
        with pytest.raises(ValueError, match="vint"):
            read()


@pytest.mark.parametrize("num_streams", [50, 1_000_000])
@pytest.mark.parametrize("as_records", [False, True])
def test_a_batch_stopped_by_the_cap_can_be_resumed(num_streams, as_records):
    ids, values = random_batch(30_000, num_streams)
    records = [vint(value) for value in values.tolist()]
    offsets, data = offsets_of(records), b"".join(records)
    streams = ByteStreams(ByteBlockPool(max_bytes=BLOCK))

    def write_from(start):
        if as_records:
            streams.write_many(ids[start:], offsets[start:], data)
        else:
            streams.write_vints(ids[start:], values[start:])

    with pytest.raises(PoolFullError) as refusal:
        write_from(0)
    written = refusal.value.written
    assert written > 0
    assert_holds(streams, ids[:written], values[:written])
    streams.pool.max_bytes = None
    write_from(written)
    assert_holds(streams, ids, values)


@pytest.mark.parametrize("as_records", [False, True])
def test_a_scattered_batch_keeps_all_that_a_users_allocator_had_blocks_for(as_records):
    allocator = DirtyAllocator(limit=30)
    streams, expected = ByteStreams(ByteBlockPool(allocator)), ByteStreams()
    ids, values = random_batch(60_000, 140_000)

    def write(streams, count):
        if as_records:
            streams.write_many(ids[:count], np.arange(count + 1) * 8, values.view("u1"))
        else:
            streams.write_vints(ids[:count], values[:count])

    with pytest.raises(OSError, match="no more blocks") as refusal:
        write(streams, len(ids))
    write(expected, refusal.value.written)
    assert refusal.value.written > 10_000
    assert split(*streams.export()) == split(*expected.export())


def test_a_wide_batch_still_fills_a_capped_pool_to_the_last_record():
    streams = ByteStreams(ByteBlockPool(max_bytes=25 * BLOCK))
    ids, values = random_batch(60_000, 140_000)
    with pytest.raises(PoolFullError) as refusal:
        streams.write_vints(ids, values)
    written = refusal.value.written
    with pytest.raises(PoolFullError):
        streams.write_vint(ids[written], values[written])
    assert streams.export_vints()[1].size == written > 0


def test_a_refused_first_write_leaves_no_stream():
    streams = ByteStreams(ByteBlockPool(max_bytes=BLOCK))
    streams.write(0, b"kept")
    before = image(streams.pool), streams.bytes_used
    for id in 1, 700, 10**7:
        with pytest.raises(PoolFullError):
            streams.write(id, bytes(BLOCK))
        assert (len(streams), (image(streams.pool), streams.bytes_used)) == (1, before)


def test_clear_resets_only_a_pool_of_its_own():
    own, shared = ByteStreams(), ByteStreams(ByteBlockPool())
    table = TermTable(shared.pool)
    table.add("kept")
    for streams in own, shared:
        streams.write(3, b"abc")
    reader = shared.reader(3)
    own.clear()
    shared.clear()
    shared.write(3, b"xyz")
    assert (len(own), own.bytes_used) == (0, 0)
    assert (table[0], reader.read(), shared.read(3)) == (b"kept", b"abc", b"xyz")


@pytest.mark.parametrize(
    ("store", "read"),
    [
        (TermTable, lambda table: table[table.add(b"kept") if not len(table) else 0]),
        (ByteStreams, lambda it: it.read(0) if len(it) else it.write(0, b"kept")),
        (lambda pool: writer_of(b"kept", pool), lambda writer: reader_of(writer).read()),
        (lambda pool: (pool, pool.append(b"kept")), lambda it: it[0].read_bytes(it[1], 4)),
        (lambda pool: (pool, pool.append_term(b"kept")), lambda it: bytes(it[0].term(it[1]))),
    ],
)
def test_clear_leaves_alone_what_others_put_in_its_pool(store, read):
    streams = ByteStreams()
    other = store(streams.pool)
    read(other)
    streams.write(0, b"gone")
    streams.clear()
    assert (len(streams), read(other)) == (0, b"kept")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_last_to_leave_a_pool_that_one_of_them_made_resets_it(order):
    streams = ByteStreams()
    tables = [TermTable(streams.pool), TermTable(streams.pool)]
    streams.write(0, b"x")
    assert [table.add("a") for table in tables] == [0, 0]
    for step in order:
        [streams.clear, tables[0].clear, tables.pop][step]()
    streams.clear()
    assert (streams.pool.num_blocks, tables[0].add("b")) == (0, 0)


def test_a_guest_that_clears_harms_no_reader_or_view():
    streams = ByteStreams()
    streams.write(0, b"data")
    reader, table = streams.reader(0), TermTable(streams.pool)
    del streams
    table.clear()
    assert reader.read() == b"data"
    del reader
    with table.pool.block(0) as view:
        table.clear()
        assert view[:4] == b"data"


def test_clear_is_refused_whole_while_a_view_lives():
    streams = ByteStreams()
    streams.write(0, b"abc")
    with streams.pool.block(0), pytest.raises(BufferError):
        streams.clear()
    assert streams.read(0) == b"abc"


def test_memory_stays_flat_over_a_thousand_rounds():
    streams, table = ByteStreams(), TermTable()
    batch, words = random_batch(300, 600), [str(number) for number in range(50)]
    tracemalloc.start()
    try:
        for round in range(1000):
            streams.write_vints(*batch)
            table.add_many(words)
            streams.clear()
            table.clear()
            if round == 100:
                settled = tracemalloc.get_traced_memory()[0]
        assert tracemalloc.get_traced_memory()[0] - settled < 5000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("link", "message"), [(2**30, "link at address 1"), (1280 + 14, "less than was written")]
)
def test_an_export_of_overwritten_streams_is_an_error(link, message):
    allocator = OpenAllocator()
    streams = ByteStreams(ByteBlockPool(allocator))
    streams.write(0, bytes(15))
    allocator.overwrite(1, link.to_bytes(4))
    with pytest.raises(ValueError, match=message):
        streams.export()


def test_an_export_never_writes_more_than_it_made_room_for():
    allocator = OpenAllocator()
    streams = ByteStreams(ByteBlockPool(allocator))
    streams.write_vints([0], [300])
    allocator.overwrite(0, b"\1")
    with pytest.raises(ValueError, match="not as many as"):
        streams.export_vints()

    streams.write(1, bytes(5))  # its second slice is at 1280
    streams.write(2, bytes(5))  # and this one's at 1294
    allocator.overwrite(11, (1280).to_bytes(4))  # send stream 2 there by way of stream 1's
    allocator.overwrite(1290, (1294).to_bytes(4))
    with pytest.raises(ValueError, match="more than"):
        streams.export()


@pytest.mark.parametrize("compacted", [0, 40_000, 80_000])
def test_any_streams_can_be_exported(compacted):
    ids, values = random_batch(80_000, 3000)
    ids[::3] = ids[::3] % 5 * 700  # some long ones
    streams = ByteStreams()
    streams.write_vints(ids[:compacted], values[:compacted])
    streams.compact()
    streams.write_vints(ids[compacted:], values[compacted:])
    assert_holds(streams, ids, values)
    chosen = [*np.random.default_rng(0).integers(-1, 3100, 2000).tolist(), 0, 0, 2**40]
    expected = [values[ids == id].tolist() for id in chosen]
    assert split(*streams.export_vints(ids=chosen)) == expected
    assert split(*streams.export(np.array(chosen))) == [
        b"".join(map(vint, each)) for each in expected
    ]
    assert [array.tolist() for array in streams.export([])] == [[0], []]
    with pytest.raises(IndexError, match=r"ids\[1\] is -2"):
        streams.export([0, -2])


@pytest.mark.parametrize("is_shared", [False, True])
def test_merging_appends_stream_to_stream(is_shared):
    (ids, values), (more_ids, more) = random_batch(9000, 2000), random_batch(9000, 3000, seed=1)
    streams = ByteStreams()
    other = ByteStreams(streams.pool if is_shared else None)
    streams.write_vints(ids, values)
    other.write_vints(more_ids, more)
    streams.merge(other)
    assert_holds(streams, np.concatenate([ids, more_ids]), np.concatenate([values, more]))
    assert_holds(other, more_ids, more)


def test_merging_by_ids_and_into_itself():
    streams = ByteStreams()
    streams.write_many([0, 1, 2], [0, 1, 2, 2], b"ab")
    streams.merge(streams, [1, 1, 4])
    assert split(*streams.export()) == [b"a", b"bab", b"", b"", b""]
    for ids, message in (
        ([0], "1 ids and 5 streams"),
        (itertools.repeat(0), "6 ids"),
        ([-1] * 5, "-1"),
    ):
        with pytest.raises(ValueError, match=message):
            streams.merge(streams, ids)


def test_merging_sparse_streams_stays_small():
    streams, sparse = ByteStreams(), ByteStreams()
    sparse.write(10**8, b"far")
    streams.merge(sparse)
    assert (streams.read(10**8), streams.pool.num_blocks) == (b"far", 1)


def test_a_merge_that_does_not_fit_changes_nothing():
    streams, other = ByteStreams(ByteBlockPool(max_bytes=3 * BLOCK)), ByteStreams()
    streams.write_vints(*random_batch(3000, 2000))
    other.write_vints(*random_batch(30_000, 5000))
    before = image(streams.pool), split(*streams.export_vints())
    with pytest.raises(PoolFullError):
        streams.merge(other)
    assert (image(streams.pool), split(*streams.export_vints())) == before


@pytest.mark.parametrize("form", [list, np.array])
def test_a_mask_is_not_taken_for_the_ids_to_export(form):
    streams = ByteStreams()
    streams.write_vints([0, 1, 2], [7, 8, 9])
    for export in streams.export, streams.export_vints:
        with pytest.raises(TypeError, match="not bool"):
            export(ids=form([True, False, True]))
