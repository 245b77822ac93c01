"""Plain models of the formats, and helpers that several test files share."""

import itertools
import os
import subprocess
from pathlib import Path

from cybytepool import BYTE_BLOCK_SIZE, Allocator

ROOT = Path(__file__).parent.parent
BLOCK = BYTE_BLOCK_SIZE


def run(*command, cwd=None, check=True, **environment):
    # What the tests compile is checked, not timed.
    environment = {**os.environ, "CFLAGS": "-O0 -g0", "CXXFLAGS": "-O0 -g0", **environment}
    done = subprocess.run(
        [str(part) for part in command], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 or not check, done.stdout[-3000:] + done.stderr[-3000:]
    return done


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
