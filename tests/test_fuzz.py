"""Feed damaged bytes to everything that follows stored ones.

Each target takes 300 seeds. With CYBYTEPOOL_FUZZ_SECONDS set, it goes on for that long.
"""

import contextlib
import copy
import itertools
import os
import random
import struct
import tempfile
import time
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from samples import PICKLED
from support import BLOCK, ROOT, OpenAllocator, contents, resealed, split, unvint, vint

from cybytepool import (
    BadFileError,
    BadPickleError,
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    MultiMap,
    PoolFullError,
    TermTable,
    load,
)
from cybytepool.storage import pickles as envelope


class ExactAllocator(OpenAllocator):
    """Blocks with no byte after them, so that a sanitizer sees the least overrun."""

    def get_block(self):
        self.blocks.append(np.zeros(BLOCK, np.uint8))
        return self.blocks[-1]


REFUSALS = ValueError, IndexError, EOFError, OverflowError


def refusals():
    return contextlib.suppress(*REFUSALS)


def noise(rng, near):
    """A few bytes that are likely to mean something: a link, a marker, a length or a vint."""
    link = rng.choice(
        [rng.randrange(near + 9), near - rng.randrange(20), BLOCK - rng.randrange(20)]
    )
    return rng.choice([
        (link % 2**32).to_bytes(4), bytes([rng.randrange(16, 32)]), rng.randbytes(4), bytes(4),
        b"\xff" * rng.randrange(12), vint(rng.getrandbits(rng.randrange(1, 70))),
    ])  # fmt: skip


def pool_near_a_block_end(rng):
    pool = ByteBlockPool(ExactAllocator())
    pool.append(bytes(BLOCK - rng.randrange(3000)))
    return pool, pool.position


def damage(rng, pool, start):
    for _ in range(rng.randrange(1, 30)):
        address = rng.randrange(start, pool.position)
        pool.allocator.overwrite(address, noise(rng, pool.position)[: pool.position - address])


def chains(rng):
    pool, start = pool_near_a_block_end(rng)
    writers = [ByteSliceWriter(pool) for _ in range(rng.randrange(1, 9))]
    for _ in range(rng.randrange(60)):
        rng.choice(writers).write(rng.randbytes(rng.randrange(150)))
    readers = [ByteSliceReader(pool, writer.start, writer.address) for writer in writers]
    damage(rng, pool, start)
    for writer in writers:
        anywhere = rng.randrange(start, pool.position + 2)
        with refusals():
            first, end = (
                rng.choice([writer.start, anywhere]),
                rng.choice([writer.address, anywhere]),
            )
            readers.append(
                ByteSliceReader(pool, first, end, first_size=rng.choice([5, 4, 14, 200]))
            )
        with refusals():
            rng.choice([writer.init, pool.alloc_slice, int])(anywhere)
            writer.write(rng.randbytes(50))
    for reader in readers:
        with refusals():
            rng.choice([reader.read_vint, reader.readline, reader.read_byte])()
            assert len(reader.read()) <= pool.position
            assert reader.eof()


def streams(rng):
    pool, start = pool_near_a_block_end(rng)
    subject = ByteStreams(pool)
    ids = rng.choices([0, 1, 2, 255, 256], k=rng.randrange(1, 900))
    values = [rng.getrandbits(rng.choice([5, 20, 64])) for _ in ids]
    subject.write_vints(ids, values)
    damage(rng, pool, start)
    export_and_write_again(subject, ids, values)


def export_and_write_again(subject, ids, values):
    for export in subject.export, subject.export_vints:
        with refusals():
            offsets, items = export()
            assert (offsets[0], offsets[-1]) == (0, len(items))
            assert (np.diff(offsets) >= 0).all()
    with refusals():
        subject.write_vints(ids, values)
        assert len(subject.read_vints(ids[0])) <= subject.pool.position


def buffered_streams(rng, waiting_in):
    """Only the default allocator's pools are buffered, so here a stray writer does the damage."""
    subject = ByteStreams()
    ids = rng.choices([0, 1, 2, 255, 256, 70_000], k=rng.randrange(40, 900))
    values = [rng.getrandbits(rng.choice([5, 20, 64])) for _ in ids]
    subject.write_vints(ids, values)
    subject.read(0)
    for id, value in zip(ids, values, strict=True):
        subject.write_vint(id, value)
    if rng.random() < 0.5:
        subject.write_vints(ids, values)
    place = waiting_in(subject)
    stray = ByteSliceWriter(subject.pool)
    for _ in range(rng.randrange(1, 300)):
        with refusals():
            stray.init(rng.randrange(subject.pool.position))
            stray.write(noise(rng, subject.pool.position))
    export_and_write_again(subject, ids, values)
    return place


def vints(rng):
    bits = rng.choice([7, 14, 28, 35, 64])
    pieces = [vint(rng.getrandbits(rng.randint(1, bits))) for _ in range(rng.choice([9, 99, 2500]))]
    for _ in range(rng.randrange(3)):
        pieces.insert(rng.randrange(len(pieces) + 1), noise(rng, 0))
    data = b"".join(pieces)
    subject, expected = ByteStreams(), unvint(data)
    before = rng.randrange(20)
    subject.write_many([0, 1], [0, before, before + len(data)], bytes(before) + data)
    reader = subject.reader(1)
    for read in (
        lambda: subject.read_vints(1).tolist(),
        lambda: split(*subject.export_vints())[1],
        lambda: [reader.read_vint() for _ in iter(reader.eof, True)],
    ):
        try:
            assert read() == expected
        except (ValueError, EOFError):
            assert expected is None


def terms(rng):
    pool, start = pool_near_a_block_end(rng)
    table = TermTable(pool)
    words = [rng.randbytes(rng.choice([0, 3, 15, 16, 200])) for _ in range(rng.randrange(1, 90))]
    table.add_many(words)
    damage(rng, pool, start)
    for call in table.export, table.sorted_ids, lambda: list(table), lambda: table.add_many(words):
        with refusals():
            call()
    for address in rng.choices(range(start, pool.position), k=30):
        with refusals():
            end = address + len(bytes(pool.term(address)))
            assert end < min(pool.position, (address // BLOCK + 1) * BLOCK)


READS = [
    lambda it: (it.counts(), it.export(last=1)),
    lambda it: [it.get(key, last=1) for key in it],
    lambda it: it.to_arrow(last=2, min_count=2),
    lambda it: it == copy.copy(it),
]
CHANGES = [
    lambda it: it.sort(unique=True),
    lambda it: it.remove_many(list(it)[:1]),
    copy.copy,
    lambda it: [it.pop(key) for key in list(it)[:1]],
    lambda it: it.sort(descending=True),
    lambda it: it.trim(first=2),
    lambda it: it.trim(1),
]


def walk_each_key(multimap, native):
    if (multimap.key_type, multimap.value_type) == ("uint32", "int16"):
        native.add_to_map(multimap, 4, 1)
        for key in multimap:
            assert native.walk_map(multimap, key) == (True, multimap[key].tolist(), ANY)


def use_all_of(name, loaded, native, excused=()):
    """What was damaged behind a right checksum may read as something else, but must be sound."""
    _, see, extend = PICKLED[name]
    calls = [see, extend, see, copy.copy, lambda it: it.compact(), extend, see]
    if isinstance(loaded, MultiMap):
        calls = [*READS, lambda it: walk_each_key(it, native), *calls, *CHANGES, see]
    if name == "index":
        calls = [check_postings, *calls[1:], check_postings, lambda it: it.merge(it)]
    if getattr(loaded, "num_docs", 0) > 9999 or (name == "streams" and len(loaded) > 9999):
        calls = [extend]  # the rest would take long
    for call in calls[:3] if name == "pool" else calls:
        with contextlib.suppress(PoolFullError, *excused):  # the cap may have changed
            try:
                call(loaded)
            except TypeError as error:  # and so may a field's name
                if not str(error).startswith("cannot merge a MultiMap of"):
                    raise


def check_postings(index):
    for _, docs, _, _ in contents(index)[1]:
        if docs != sorted(set(docs)) or not all(0 <= doc < index.num_docs for doc in docs):
            pytest.fail(f"an index gave the documents {docs}")


def mutate(rng, buffer, may_resize):
    at = rng.choice([rng.randrange(len(buffer) + 1), *np.flatnonzero(buffer)[-400:].tolist()])
    piece = rng.choice([noise(rng, 9), bytes([rng.randrange(9)]), bytes([rng.randrange(256)])])
    size = rng.choice([len(piece)] * 4 + [0, 8]) if may_resize else len(piece)
    buffer[at : at + size] = piece if may_resize else piece[: len(buffer) - at]


NUMBERS = [-2, 0, 1, 2, 3, 64, 257, 2**24, 2**62]


def pickles(rng, native):
    """The checksum is made right again, so the damage reaches the checks behind it."""
    name = rng.choice(list(PICKLED))
    _, (version, kind, fields, _, *buffers) = PICKLED[name][0]().__reduce_ex__(4)
    fields, buffers = list(fields), [bytearray(buffer) for buffer in buffers]
    for _ in range(rng.randrange(1, 3)):
        if rng.random() < 0.2:
            fields[rng.randrange(len(fields))] = rng.choice(NUMBERS)
        else:
            mutate(rng, rng.choice(buffers), may_resize=True)
    checksum = envelope.checksum(kind, fields, [memoryview(buffer) for buffer in buffers])
    try:
        loaded = envelope.restore(version, kind, fields, checksum, *buffers)
    except BadPickleError:
        return
    use_all_of(name, loaded, native)


def files(rng, native, mapped=False):
    """Likewise. Once a file has been read, no call may find fault with it."""
    file = rng.choice(sorted(ROOT.glob("tests/saved/*")))
    name, data = file.stem.split("-")[0], bytearray(file.read_bytes())
    for _ in range(rng.randrange(1, 4)):
        if rng.random() < 0.3:
            struct.pack_into("<q", data, 48 + 8 * rng.randrange(34), rng.choice(NUMBERS))
        else:
            mutate(rng, data, may_resize=False)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "file").write_bytes(resealed(data))
        try:
            loaded = load(Path(folder, "file"), mmap=mapped)
        except BadFileError:
            return
        use_all_of(name, loaded, native, REFUSALS if mapped else ())


def mapped_files(rng, native):
    files(rng, native, mapped=True)


def test_a_pickle_that_claims_millions_of_empty_terms_is_refused():
    _, (version, kind, fields, _, *buffers) = TermTable().__reduce_ex__(4)
    for place in range(len(fields)):
        changed = [*fields[:place], 2**24, *fields[place + 1 :]]
        checksum = envelope.checksum(kind, changed, [memoryview(each) for each in buffers])
        with contextlib.suppress(BadPickleError):
            assert len(envelope.restore(version, kind, changed, checksum, *buffers)) == 0


def with_each_seed(target, *arguments):
    """The set of its results."""
    deadline = time.monotonic() + float(os.environ.get("CYBYTEPOOL_FUZZ_SECONDS", 0))
    results = set()
    for seed in itertools.count():
        if seed >= 300 and time.monotonic() > deadline:
            print(f"{target.__name__}: {seed} seeds")
            return results
        try:
            results.add(target(random.Random(seed), *arguments))
        except BaseException as error:
            error.add_note(f"with seed {seed}")
            raise


@pytest.mark.parametrize("target", [chains, streams, vints, terms])
def test_damage_gives_a_result_or_a_refusal(target):
    with_each_seed(target)


@pytest.mark.usefixtures("without_pyarrow")
@pytest.mark.parametrize("target", [pickles, files, mapped_files])
def test_so_does_damage_to_what_was_stored(target, native):
    with_each_seed(target, native)


def test_so_does_damage_while_writes_are_buffered(eager):
    assert with_each_seed(buffered_streams, eager) >= {"queue", "ranges"}
