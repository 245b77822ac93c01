"""The same calls give the same addresses and bytes as Lucene 8."""

import base64
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from support import BLOCK, ROOT, run

import cybytepool
from cybytepool import ByteBlockPool, ByteSliceReader, ByteSliceWriter


def everything(pool):
    return pool.read_bytes(0, pool.position)


def test_constants():
    assert cybytepool.LEVEL_SIZE_ARRAY == (5, 14, 20, 30, 40, 40, 80, 80, 120, 200)
    assert cybytepool.NEXT_LEVEL_ARRAY == (1, 2, 3, 4, 5, 6, 7, 8, 9, 9)
    assert (cybytepool.BYTE_BLOCK_SHIFT, BLOCK, cybytepool.BYTE_BLOCK_MASK) == (15, 32768, 32767)
    assert (cybytepool.FIRST_LEVEL_SIZE, cybytepool.MAX_TERM_LENGTH) == (5, 32766)


def test_first_growth_matches_the_recorded_bytes():
    pool = ByteBlockPool()
    writer = ByteSliceWriter(pool)
    writer.write(bytes([1, 2, 3, 4, 5]))
    assert writer.address == 9
    assert everything(pool).hex() == "01000000050203040500000000000000000011"


def test_interleaved_streams_and_a_term_match_the_recorded_bytes():
    pool = ByteBlockPool()
    a, b = ByteSliceWriter(pool), ByteSliceWriter(pool)
    a.write(b"abcde")
    b.write_vint(300)
    assert pool.append_term(b"hi") == 24
    b.write_vint(2097152)
    assert (a.address, b.address) == (14, 32)
    assert everything(pool).hex() == (
        "610000000aac0000001b62636465000000000000000000110268690280808001000000000000000011"
    )


def test_a_long_term_has_two_bytes_of_length():
    pool = ByteBlockPool()
    pool.append_term(bytes(300))
    assert pool.read_bytes(0, 2).hex() == "ac02"


@pytest.mark.parametrize(("filled", "expected"), [(32763, 32763), (32764, 32768)])
def test_what_does_not_fit_begins_the_next_block(filled, expected):
    for place in ByteBlockPool.new_slice, lambda pool: pool.append_term(b"abc"):
        pool = ByteBlockPool()
        pool.append(bytes(filled))
        assert place(pool) == expected


def test_a_stream_grows_at_the_recorded_lengths():
    pool = ByteBlockPool()
    writer = ByteSliceWriter(pool)
    passed = []
    for length in range(1000):
        position = pool.position
        writer.write_byte(1)
        if pool.position != position:
            passed.append(length)
    assert passed == [4, 14, 30, 56, 92, 128, 204, 280, 396, 592, 788, 984]


def text(item):
    return base64.b64encode(item).decode() if isinstance(item, bytes) else str(item)


def random_calls(seed):
    """Make random calls on a pool, and yield each as (command, stream, argument, answer)."""
    rng = random.Random(seed)
    pool = ByteBlockPool()
    pool.next_buffer()
    streams, terms = [], set()
    commands = {
        "new_slice": 10, "write": 25, "write_byte": 15, "write_vint": 20, "write_zint": 10,
        "append": 4, "append_term": 6, "next_buffer": 1, "read": 5,
    }  # fmt: skip
    for command in ["new_slice", *rng.choices(list(commands), list(commands.values()), k=800)]:
        number = rng.randrange(len(streams) or 1)
        size = int(2 ** rng.uniform(0, 11)) - 1
        if command == "new_slice":
            size = rng.choice([5] * 12 + [4, 6, 300, BLOCK])
            streams.append([pool.new_slice(size)] * 2 + [size])
            yield command, 0, size, streams[-1][0]
        elif command == "append":
            near_the_end = max(0, pool.bytes_remaining - rng.choice([0, 0, 1, 4, 5, 14, 130]))
            data = rng.randbytes(rng.choice([size, near_the_end, near_the_end + BLOCK]))
            yield command, 0, data, pool.append(data)
            if rng.random() < 0.2:
                pool.next_buffer()
                yield "next_buffer", 0, "", pool.position
        elif command == "append_term":
            data = rng.randbytes(rng.choice([size % 20] * 9 + [size, 127, 128, 32766]))
            if data not in terms:  # Lucene stores terms only through its hash
                terms.add(data)
                yield command, 0, data, pool.append_term(data)
        elif command == "next_buffer":
            pool.next_buffer()
            yield command, 0, "", pool.position
        elif command == "read":
            start, end, first_size = streams[number]
            if first_size == 5:  # the only size that Lucene's reader knows
                yield command, number, "", ByteSliceReader(pool, start, end).read()
        else:
            value = rng.getrandbits(rng.randrange(1, 64))
            argument = {
                "write": rng.randbytes(size),
                "write_byte": value % 256,
                "write_vint": value,
                "write_zint": rng.choice([value, -value - 1]),
            }[command]
            writer = ByteSliceWriter(pool, streams[number][1])
            getattr(writer, command)(argument)
            streams[number][1] = writer.address
            yield command, number, argument, writer.address
    yield "dump", 0, "", everything(pool)


def test_random_calls_match_real_lucene(tmp_path):
    jars = sorted(Path("/usr/share/java").glob("lucene-core-8*.jar"))
    if not (jars and shutil.which("javac")):
        assert not os.environ.get("CYBYTEPOOL_REQUIRE_LUCENE"), "Lucene is not installed"
        pytest.skip("needs a JDK and Debian's liblucene8-java")
    run("javac", "-cp", jars[-1], "-d", tmp_path, ROOT / "tests/native/LuceneOracle.java")
    calls = [call for seed in range(20) for call in random_calls(seed)]
    answers = subprocess.run(
        ["java", "-cp", f"{jars[-1]}:{tmp_path}", "org.apache.lucene.index.LuceneOracle"],
        input="".join(f"{command} {number} {text(item)}\n" for command, number, item, _ in calls),
        capture_output=True,
        text=True,
        check=True,
    ).stdout.splitlines()
    for place, (call, answer) in enumerate(zip(calls, answers, strict=True)):
        same = text(call[-1]) == answer
        assert same, f"call {place}, {call[0]}: {text(call[-1]):.40} is not {answer:.40}"
