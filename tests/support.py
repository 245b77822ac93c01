"""Plain models of the formats, and helpers that several test files share."""

import contextlib
import gc
import itertools
import os
import platform
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cybytepool import (
    BYTE_BLOCK_SIZE,
    Allocator,
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    DirectAllocator,
    IntTable,
    InvertedIndex,
    MultiMap,
    RecyclingAllocator,
    TermTable,
)

ROOT = Path(__file__).parent.parent
BLOCK = BYTE_BLOCK_SIZE

needs_alarms = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs SIGALRM")
needs_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")


def run(*command, cwd=None, check=True, **environment):
    # What the tests compile is checked, not timed.
    flags = "-O0 -g0" + " -DCYBYTEPOOL_PLAIN_C" * bool(os.environ.get("CYBYTEPOOL_PLAIN_C"))
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env={**os.environ, "CFLAGS": flags, "CXXFLAGS": flags, "PYTHONUTF8": "1", **environment},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0 or not check, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def run_script(script, **environment):
    """What a script prints in a process of its own, which must end well within a minute."""
    guard = "import faulthandler; faulthandler.dump_traceback_later(60, exit=True)\n"
    guard = "import signal; signal.alarm(60)\n" if hasattr(signal, "alarm") else guard
    return run(sys.executable, "-P", "-c", guard + script, **environment).stdout


def at_once(least_size):
    """Thresholds under which writes are put off at once, and drained at this many bytes."""
    pages = {"pages_for_queue": 0, "pages_for_ranges": 0}
    return {**pages, "bytes_for_queue": 4, "writes_for_ranges": 1, "least_size": least_size}


def library(name):
    return pytest.importorskip(name)


def only(method, column):
    """An object that has one of Arrow's capsule methods, and nothing else."""
    return type("Capsule", (), {method: lambda _, schema=None: getattr(column, method)(schema)})()


def vint(value):
    out = bytearray()
    while value > 127:
        value, low = divmod(value, 128)
        out.append(low + 128)
    return bytes([*out, value])


def unvint(data):
    """The values in `data`, or None if one is cut off or has more than 64 bits."""
    values, digits = [], []
    for byte in data:
        digits.append(byte % 128)
        if byte < 128:
            values.append(sum(digit * 128**place for place, digit in enumerate(digits)))
            if len(digits) > 10 or values[-1] >= 2**64:
                return None
            digits = []
    return None if digits else values


def pattern(size, salt=0):
    """Bytes with no zeros, and a period that no slice or block shares."""
    period = bytes((salt + 7 * i) % 251 + 1 for i in range(251))
    return (period * (size // 251 + 1))[:size]


def split(offsets, items):
    items = items.tobytes() if items.dtype == "u1" else items.tolist()
    return [items[start:end] for start, end in itertools.pairwise(offsets.tolist())]


def offsets_of(records):
    return [0, *itertools.accumulate(map(len, records))]


def image(pool):
    """Everything about a pool that a refused call must leave alone."""
    blocks = [bytes(pool.block(i)) for i in range(pool.num_blocks)]
    return pool.position, pool.bytes_used, blocks


def contents(index):
    """An index as plain data: its number of documents, and each term's postings in id order."""
    terms = []
    for term in index.terms:
        docs, frequencies = index.postings(term)
        positions = index.positions(term).tolist() if index.has_positions else None
        terms.append((term, docs.tolist(), frequencies.tolist(), positions))
    lengths = index.doc_lengths().tolist()
    assert index.num_tokens == sum(lengths)
    assert index.doc_lengths(range(len(lengths))[:-9:-1]).tolist() == lengths[:-9:-1]
    return index.num_docs, terms


class DirtyAllocator(Allocator):
    """Hands out blocks full of 0xFF, up to a limit, and counts those that are out."""

    def __init__(self, limit=None):
        self.limit = limit
        self.lent = 0

    def get_block(self):
        if self.lent == self.limit:
            raise OSError("no more blocks")
        self.lent += 1
        return bytearray(b"\xff" * BLOCK)

    def recycle(self, blocks):
        self.lent -= len(blocks)


class OpenAllocator(Allocator):
    """Keeps its blocks, so that a test can damage them."""

    def __init__(self):
        self.blocks = []

    def get_block(self):
        self.blocks.append(bytearray(BLOCK))
        return self.blocks[-1]

    def overwrite(self, address, data):
        for at, byte in enumerate(data, address):
            self.blocks[at // BLOCK][at % BLOCK] = byte


def in_threads(work, count=4):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(count) as executor:
            return list(executor.map(work, range(count)))
    finally:
        sys.setswitchinterval(interval)


class Calling(Allocator):
    """Does something in the middle of whichever call needs a block."""

    def __init__(self, action):
        self.action = action

    def get_block(self):
        self.action()
        return bytearray(BLOCK)


@contextlib.contextmanager
def signal_arrives(handler, after, number=signal.SIGINT):
    """A thread sends it, which needs the body to share the GIL. `after` may be None, for never."""

    def send():
        while not has_begun:  # on a busy machine, start() may take longer than `after` to return
            time.sleep(after)
        signal.raise_signal(number)

    timer, has_begun = threading.Timer(after, send), False
    usual = signal.signal(number, handler)
    try:
        timer.start()
        has_begun = True
        yield
    finally:
        timer.cancel()
        timer.join()
        signal.signal(number, usual)


@contextlib.contextmanager
def looking_every(native, seconds):
    """How often long calls look for signals, and share the GIL."""
    usual = native.swap_seconds_between_looks(seconds)
    try:
        yield
    finally:
        native.swap_seconds_between_looks(usual)


@contextlib.contextmanager
def always_signalled(native, number, *actions):
    """The signal is due at every moment, and long calls look for it every few steps."""
    handler = native.Insistent(*actions)
    with looking_every(native, 0), signal_arrives(handler, None, number):
        try:
            signal.raise_signal(number)
            yield
        finally:
            handler.goes_on = False


@contextlib.contextmanager
def ctrl_c(after=0.02, handler=signal.default_int_handler):
    """Expect the body to be interrupted, by a signal that arrives while it runs."""
    # Python drops what the collector's callbacks raise, and Hypothesis has left one there.
    gc.callbacks[:] = [it for it in gc.callbacks if "hypothesis" not in str(it.__module__)]
    with pytest.raises(KeyboardInterrupt) as interruption, signal_arrives(handler, after):
        yield interruption


def writer_of(data=b"", pool=None):
    writer = ByteSliceWriter(pool or ByteBlockPool())
    writer.write(data)
    return writer


def reader_of(writer):
    return ByteSliceReader(writer.pool, writer.start, writer.address)


def specimens():
    pool, streams, table, index = ByteBlockPool(), ByteStreams(), TermTable(), InvertedIndex()
    writer = ByteSliceWriter(pool)
    writer.write(bytes(50))
    streams.write(1, b"abc")
    table.add("a")
    index.add("a b")
    reader = ByteSliceReader(pool, 0, writer.address)
    allocators = DirectAllocator(), RecyclingAllocator()
    numbers, multimap = IntTable(), MultiMap(int, {"z": str})
    numbers.add(0)
    multimap.add(0, {"z": "a"})
    return [
        pool, writer, reader, streams, table, index, index.terms, *allocators, numbers, multimap,
    ]  # fmt: skip


WRONG = [None, -1, 0, 2**31, 2**63, 1.5, "z", b"", bytearray(3), [None], [0], (), object()]


def bits(column):
    """A column as something that compares equal only to the same type and bits."""
    if isinstance(column, list) or column.dtype == object:
        return list(column)
    mask = getattr(column, "mask", None)
    return column.dtype, column.tobytes(), None if mask is None else mask.tolist()


def entries(multimap):
    """A MultiMap as plain data, once every way to read it has been seen to agree."""

    def columns(values, start=0, end=None):
        arrays = [values[name] for name in sorted(values)] if isinstance(values, dict) else [values]
        return [bits(array[start:end]) for array in arrays]

    found = [(key, columns(values)) for key, values in multimap.items()]
    keys, *exported = multimap.export()
    if isinstance(keys, dict):
        listed = list(zip(*(array.tolist() for array in keys.values()), strict=True))
    else:
        listed = keys.tolist()
    assert listed == list(multimap)
    for offsets, values in exported, multimap.get_many(keys):
        parts = [columns(values, *bounds) for bounds in itertools.pairwise(offsets)]
        assert list(zip(listed, parts, strict=True)) == found
    return found


def resealed(file):
    """A small saved file with its checksums made right again, by the documented format."""
    header, body = bytes(file[16:512]), bytes(file[512:-4])
    checksums = [zlib.crc32(part).to_bytes(4, "little") for part in (header, body)]
    return bytes(file[:12]) + checksums[0] + header + body + checksums[1]


def peak_in(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
