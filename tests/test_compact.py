import numpy as np
import pytest
from support import BLOCK, contents, pattern, reader_of, split, writer_of

from cybytepool import ByteBlockPool, ByteStreams, InvertedIndex, TermTable


def test_what_is_left_is_the_payload_and_a_few_bytes_an_id():
    streams, rng = ByteStreams(), np.random.default_rng(0)
    for _ in range(2):
        streams.write_vints(rng.integers(0, 50_000, 300_000), rng.integers(0, 2**20, 300_000))
        before = split(*streams.export())
        streams.compact()
        assert split(*streams.export()) == before
        assert streams.pool.num_blocks == 0
        assert 0 < streams.bytes_used - sum(map(len, before)) < 3 * len(streams)


@pytest.mark.parametrize("size", [1, 255, 256, 65_535, 65_536, 2**24])
def test_a_page_of_any_size(size):
    streams = ByteStreams()
    streams.write_many([300, 511, 2000], [0, size - 1, size, size], pattern(size))
    streams.compact()
    streams.write(300, b"more")
    assert (streams.read(300), streams.read(511)) == (
        pattern(size)[:-1] + b"more",
        pattern(size)[-1:],
    )
    assert (len(streams), streams.read(0), streams.read(2000)) == (2001, b"", b"")


def test_a_vint_may_begin_in_the_run_and_end_in_the_chain():
    streams = ByteStreams()
    streams.write(0, b"\1\xac")
    streams.compact()
    streams.write(0, b"\2")
    reader = streams.reader(0)
    assert (
        [reader.read_vint(), reader.read_vint()] == streams.export_vints()[1].tolist() == [1, 300]
    )


def test_an_earlier_reader_gives_its_bytes_or_says_why_not():
    alone, shared = ByteStreams(), ByteStreams()
    writer = writer_of(b"other", shared.pool)
    readers = []
    for streams in alone, shared:
        streams.write(0, b"run")
        streams.compact()
        streams.write(0, b"chain")
        readers.append(streams.reader(0))
        streams.compact()
        streams.clear()
    with pytest.raises(ValueError, match="compact"):
        readers[0].read()
    assert (readers[1].read(), reader_of(writer).read()) == (b"runchain", b"other")


def test_a_shared_pool_is_freed_by_the_last_to_compact_unless_a_view_lives():
    pool = ByteBlockPool(max_bytes=BLOCK)
    streams, table = ByteStreams(pool), TermTable(pool)
    streams.write(table.add("key"), b"value")
    streams.compact()
    with pool.block(0):
        table.compact()
    assert pool.num_blocks == 1
    table.compact()
    assert (pool.num_blocks, table.find("key"), streams.read(0)) == (0, 0, b"value")


def test_compacting_lets_a_job_pass_its_cap():
    streams = ByteStreams(ByteBlockPool(max_bytes=BLOCK))
    for _ in range(9):
        streams.write(0, pattern(20_000))
        streams.compact()
    assert streams.read(0) == pattern(20_000) * 9


def test_terms_and_postings_go_on_after_it():
    index, expected = InvertedIndex(), InvertedIndex()
    for round in range(4):
        documents = [f"w{i % 700} {'long' * (i % 9)}{i * round} all" for i in range(1500)]
        for each in index, expected:
            each.add_many(documents)
        index.compact()
    assert index.bytes_used < expected.bytes_used
    assert contents(index) == contents(expected)
    assert index.terms.sorted_ids().tolist() == expected.terms.sorted_ids().tolist()
