import copy
import pickle
import sys

import numpy as np
import pytest
from samples import PICKLED, index, pool
from support import BLOCK, ROOT, image, pattern, run, vint

import cybytepool
from cybytepool import (
    BadPickleError,
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    InvertedIndex,
    MultiMap,
    TermTable,
)
from cybytepool.storage import pickles as envelope

each_kind = pytest.mark.parametrize(("make", "see", "extend"), PICKLED.values(), ids=PICKLED)


def out_of_band(original):
    buffers = []
    data = pickle.dumps(original, 5, buffer_callback=buffers.append)
    assert buffers
    assert len(data) < 150
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


COPIERS = [
    *(
        lambda it, protocol=protocol: pickle.loads(pickle.dumps(it, protocol))
        for protocol in range(6)
    ),
    out_of_band,
    copy.copy,
    copy.deepcopy,
]


@each_kind
@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_is_equal_independent_and_writable(make, see, extend, copier):
    original = make()
    empty = MultiMap(str, int) if isinstance(original, MultiMap) else type(original)()
    assert see(copier(empty)) == see(empty)
    copied = copier(original)
    extend(copied)
    assert see(original) == see(make())
    extend(original)
    assert see(copied) == see(original)


@pytest.mark.parametrize("file", sorted(ROOT.glob("tests/pickles/*")), ids=lambda file: file.stem)
def test_stored_pickles_of_every_format_open_whole(file):
    make, see, extend = PICKLED[file.stem.split("-")[0]]
    stored, fresh = pickle.loads(file.read_bytes()), make()
    assert see(stored) == see(fresh)
    extend(stored)
    extend(fresh)
    assert see(stored) == see(fresh)


@pytest.mark.parametrize(
    "name",
    [
        "_allocator.DirectAllocator",
        "_index.InvertedIndex",
        "_int_table.IntTable",
        "_multimap.MultiMap",
        "_pool.ByteBlockPool",
        "_reader.ByteSliceReader",
        "_streams.ByteStreams",
        "_terms.TermTable",
        "_vocabulary.Vocabulary",
        "_words.split_words",
        "_writer.ByteSliceWriter",
        "core.workers.set_num_threads",
        "storage.files.load",
    ],
)
def test_a_class_or_function_that_was_pickled_under_its_old_module_is_found(name):
    module, member = name.rsplit(".", 1)
    found = pickle.loads(f"ccybytepool.{module}\n{member}\n.".encode())
    assert found is getattr(cybytepool, member)


@each_kind
def test_writing_goes_on_in_another_process(make, see, extend, tmp_path):
    file, original = tmp_path / "state", make()
    file.write_bytes(pickle.dumps(original))
    script = f"""
import pathlib, pickle, samples
file = pathlib.Path({str(file)!r})
it = pickle.loads(file.read_bytes())
samples.PICKLED[{make.__name__!r}][2](it)
file.write_bytes(pickle.dumps(it))
"""
    run(sys.executable, "-c", script, cwd=ROOT / "tests")
    extend(original)
    assert see(pickle.loads(file.read_bytes())) == see(original)


def test_addresses_stay_good_in_a_copied_pool():
    copied = copy.copy(pool())
    writer = ByteSliceWriter(copied, 9)
    writer.write(pattern(99))
    assert ByteSliceReader(copied, 0, writer.address).read() == b"abcde" + pattern(99)


@pytest.mark.parametrize("steps", ["n", "nn", "f", "fn", "s", "sn"])
def test_a_pool_at_the_edge_of_a_block_goes_on_as_the_original_would(steps):
    original = ByteBlockPool()
    actions = {
        "n": original.next_buffer,
        "f": lambda: original.append(bytes(BLOCK)),
        "s": lambda: original.new_slice(BLOCK),
    }
    for step in steps:
        actions[step]()
    copied = copy.copy(original)
    for each in original, copied:
        each.next_buffer()
    assert image(copied) == image(original)


def test_sparse_streams_make_a_small_pickle():
    sparse = ByteStreams()
    sparse.write(10**8, b"far")
    data = pickle.dumps(sparse)
    loaded = pickle.loads(data)
    assert (len(data) < 1000, len(loaded), loaded.read(10**8)) == (True, 10**8 + 1, b"far")


def test_a_cap_is_kept():
    capped = ByteBlockPool(max_bytes=BLOCK)
    assert copy.copy(ByteStreams(capped)).pool.max_bytes == BLOCK
    assert copy.copy(TermTable(capped)).pool.max_bytes == BLOCK
    assert copy.copy(InvertedIndex(max_bytes=BLOCK)).max_bytes == BLOCK


@each_kind
def test_a_changed_or_shortened_state_is_an_error(make, see, extend):
    restore, state = make().__reduce_ex__(4)
    assert see(restore(*state)) == see(make())
    last = state[-1]
    for damaged in (
        (*state[:-1], last[:-1]),
        (*state[:-1], bytes([last[0] ^ 1]) + last[1:]),
        (*state[:2], (7, *state[2][1:]), *state[3:]),
        (0, *state[1:]),
        (1, "Allocator", *state[2:]),
        state[:-1],
        state[:2],
    ):
        with pytest.raises(BadPickleError, match="cut short or inconsistent"):
            restore(*damaged)
    with pytest.raises(BadPickleError, match=r"version 5, newer.*upgrade"):
        restore(5, "anything")


def forged(cls, fields, *parts):
    """Load a state whose checksum is right, in the simpler format. Records are two arrays."""
    arrays = []
    for part in parts:
        if isinstance(part, list):
            arrays.append(np.cumsum([0, *map(len, part)], dtype="i8"))
            part = b"".join(part)
        arrays.append(np.frombuffer(part, "u1") if isinstance(part, bytes) else part)
    views = [array.view("u1").data for array in arrays]
    checksum = envelope.checksum(cls.__name__, fields, views)
    return envelope.restore(1 + (cls is ByteBlockPool), cls.__name__, fields, checksum, *views)


@pytest.mark.parametrize(
    ("cls", "fields", "parts", "message"),
    [
        (ByteBlockPool, (-1, 2**40, 0, 0), [b"abc", b""], "blocks"),
        (ByteBlockPool, (-1, 1, 4, 0), [b"abc", b""], "append"),
        (ByteBlockPool, (-2, 1, 0, 0), [b"abc", b""], "max_bytes"),
        (ByteBlockPool, (-1, 1, 0, 4), [b"abc", b""], "ledger"),
        (ByteBlockPool, (-1, 1, 0, 0), [b"abc", np.array([3])], "ledger"),
        (ByteStreams, (-1,), [np.array([1, 1], "u4"), [b"a", b"b"]], "rise"),
        (ByteStreams, (-1,), [np.array([1], "u4"), np.array([0, 1]), b"ab"], "span"),
        (TermTable, (-1,), [[b"a", b"a"]], "twice"),
        (InvertedIndex, (-1, 0, 1), [[b"a", b"a"], [b"\1", b"\1"]], "twice"),
        (InvertedIndex, (-1, 1, 1), [[b"a"], [b"\1"]], "1 terms and 1 streams"),
        (InvertedIndex, (-1, 0, 1), [[b"a"], [b""]], "cut off"),
        (InvertedIndex, (-1, 0, 1), [[b"a"], [b"\3"]], "in document 1"),
        (InvertedIndex, (-1, 0, 1), [[b"a"], [b"\0\0"]], "0 times"),
        (InvertedIndex, (-1, 1, 1), [[b"a"], [b"\1", b"\0\0"]], "more positions"),
        (InvertedIndex, (-1, 1, 1), [[b"a"], [b"\1", vint(2**31 - 1)]], "position"),
        (InvertedIndex, (-1, 0, -1), [[], []], "-1 where"),
    ],
)
def test_an_inconsistent_state_is_an_error(cls, fields, parts, message):
    with pytest.raises(BadPickleError, match=message):
        forged(cls, fields, *parts)


def test_an_index_takes_documents_up_to_its_limit():
    nearly_full = forged(InvertedIndex, (-1, 1, 2**31 - 2), [b"a"], [b"\1", b"\0"])
    assert nearly_full.add("b a") == 2**31 - 2
    for more in lambda: nearly_full.add("a"), lambda: nearly_full.merge(index()):
        with pytest.raises(OverflowError, match="2147483647"):
            more()
    assert copy.copy(nearly_full).postings("a")[0].tolist() == [0, 2**31 - 2]
