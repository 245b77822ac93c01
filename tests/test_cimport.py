"""The native interface, from modules compiled apart from the library."""

import re
import shutil
import sys
import sysconfig

import numpy as np
import pytest
from samples import arrow_field
from support import BLOCK, ROOT, image, pattern, run, split, vint

from cybytepool import (
    ByteBlockPool,
    ByteSliceReader,
    ByteStreams,
    IntTable,
    InvertedIndex,
    MultiMap,
    PoolFullError,
    TermTable,
)

VALUES = np.array([3**power % 2**64 for power in range(500)], np.uint64)


def test_a_native_stream_reads_the_same_from_both_sides(native):
    pool = ByteBlockPool()
    start, end = native.write_mixed(pool, VALUES)
    assert native.read_mixed(pool, start, end) == [(v % 256, v, v, v) for v in VALUES.tolist()]
    reader = ByteSliceReader(pool, start, end)
    for value in VALUES:
        assert (reader.read_byte(), reader.read_vint()) == (int(value) % 256, value)
        assert (reader.read_zint(), reader.read(8)) == (value.view("i8"), value.tobytes())


def test_raw_bytes_and_terms(native):
    assert native.append_and_read(ByteBlockPool(), pattern(300), 300) == (pattern(300),) * 2


def test_streams_one_at_a_time_and_in_batches(native):
    streams, ids = ByteStreams(), np.array([0, 700] * 250, "i8")
    native.write_each(streams, ids, VALUES)
    assert native.write_batches(streams, ids.astype("i4"), VALUES) == (500, 500)
    encoded = b"".join(map(vint, VALUES[1::2].tolist()))
    assert streams.read(700) == encoded * 2 + VALUES[1::2].tobytes()


def test_structures_in_one_pool_under_one_lock(native):
    table = TermTable()
    streams = ByteStreams(table.pool)
    assert native.log_words(table, streams, [b"b", b"a", b"b"]) == [0, 1, 0]
    assert split(*streams.export_vints()) == [[0, 2], [1]]
    with pytest.raises(RuntimeError, match="does not hold"):
        native.log_words(table, ByteStreams(), [])


def test_errors_cross_a_nogil_section_and_release_the_lock(native):
    streams = ByteStreams(ByteBlockPool(max_bytes=BLOCK))
    streams.write(0, b"")
    before = image(streams.pool)
    many = np.tile(VALUES, 10)
    for error, call in [
        (ValueError, lambda: native.write_each(streams, np.array([-1], "i8"), VALUES)),
        (ValueError, lambda: native.write_each(streams, np.array([2**31], "i8"), VALUES)),
        (ValueError, lambda: native.write_bytes(streams, 0, b"", -1)),
        (ValueError, lambda: native.append_and_read(streams.pool, b"", -1)),
        (ValueError, lambda: native.commit(streams, np.array([0, 2**31], "u4"), many)),
        (PoolFullError, lambda: native.commit(streams, np.zeros(5000, "u4"), many)),
        (RuntimeError, lambda: native.while_holding(streams.pool, streams.export)),
    ]:
        with pytest.raises(error):
            call()
        assert image(streams.pool) == before


FAST_PATHS = """
from libc.stdint cimport uint8_t, uint64_t
cimport cybytepool as cbp

cdef public int fast_paths(
    cbp.Streams* streams, cbp.SliceWriter* writer, cbp.SliceReader* reader, uint64_t* value
) except -1 nogil:
    cbp.writer_write_byte(streams.pool, writer, <uint8_t>value[0])
    cbp.writer_write_vint(streams.pool, writer, value[1])
    cbp.streams_write_vint(streams, value[2], value[3])
    cbp.reader_read_vint(streams.pool, reader, value)
    return cbp.reader_read_byte(streams.pool, reader)
"""


@pytest.mark.slow
def test_the_fast_paths_are_inline_and_touch_no_python(tmp_path):
    (tmp_path / "fast.pyx").write_text(FAST_PATHS)
    run(sys.executable, "-m", "cython", "-3", "fast.pyx", cwd=tmp_path)
    code = re.sub(r"/\*.*?\*/", "", (tmp_path / "fast.c").read_text("utf-8"), flags=re.DOTALL)
    bodies = dict(re.findall(r"^\w[^\n(]*?(\w+)\([^\n]*\) \{$(.*?)^\}$", code, re.M | re.S))
    reached, waiting = set(), ["fast_paths"]
    while waiting:
        name = waiting.pop()
        reached.add(name)
        # Leave out what runs only after an error: from its label to the function's exit.
        succeeds = re.sub(r"__pyx_L1_error:;.*?__pyx_L0:;", "", bodies[name], flags=re.DOTALL)
        assert not re.findall(r"\w*(?:GIL\w*|INCREF|DECREF|\bPy[A-Z]\w*_\w+)\(", succeeds), name
        waiting += set(re.findall(r"(__pyx_f_\w+)\(", succeeds)) & set(bodies) - reached
    for inlined in "write_word", "short_vint", "streams_write_vint", "vint_decode", "read_byte":
        assert any(name.endswith(inlined) for name in reached), inlined


CHECK_ADJACENCY = """
import adjacency, numpy as np
sources, targets = np.random.default_rng(0).integers(0, 700, (2, 2000))
graph = adjacency.Graph()
graph.add_edges(sources, targets)
lists = [targets[sources == node].tolist() for node in range(700)]
assert [graph.neighbours(node).tolist() for node in range(700)] == lists
distances, queue = {3: 0}, [3]
for node in queue:
    for target in lists[node]:
        if target not in distances:
            distances[target] = distances[node] + 1
            queue.append(target)
assert len(distances) > 100
assert graph.distances(3).tolist() == [distances.get(node, -1) for node in range(700)]
"""


@pytest.mark.slow
@pytest.mark.parametrize(("language", "suffix"), [("c", "c"), ("c++", "cpp")])
def test_the_example_package_installs_and_works(consumer, tmp_path, language, suffix):
    install = ["install", "--no-build-isolation", "--no-deps", "--target", tmp_path / "site"]
    run(sys.executable, "-m", "pip", *install, consumer, ADJACENCY_LANGUAGE=language)
    assert (consumer / f"adjacency.{suffix}").exists()
    run(sys.executable, "-c", CHECK_ADJACENCY, cwd=tmp_path / "site")


def test_one_stream_is_decoded_into_the_callers_array(native):
    streams = ByteStreams()
    streams.write_vints([900] * 5000, np.tile(VALUES, 10))
    streams.write(1, b"\x80")
    for capacity in 0, 7, 5000, 6000:
        out = np.zeros(6001, np.uint64)
        assert native.read_vints(streams, 900, out, capacity) == 5000
        kept = min(capacity, 5000)
        assert out.tolist() == np.tile(VALUES, 10)[:kept].tolist() + [0] * (6001 - kept)
    assert native.read_vints(streams, 0, out, 9) == native.read_vints(streams, 300, out, 9) == 0
    with pytest.raises(ValueError, match="index 1 ends inside"):
        native.read_vints(streams, 1, out, 9)
    with pytest.raises(IndexError, match="901"):
        native.read_vints(streams, 901, out, 9)


def test_a_block_as_a_typed_memoryview(native):
    pool = ByteBlockPool()
    pool.append(pattern(2 * BLOCK))
    view = native.block(pool, 1)
    with pytest.raises(BufferError):
        pool.reset()
    del pool
    assert bytes(view) == pattern(2 * BLOCK)[BLOCK:]


def test_generations_tell_when_kept_writers_and_readers_are_stale(native):
    own, guest = ByteStreams(), ByteStreams(ByteBlockPool())
    for streams, empty, changes in [
        (own, lambda: own.write(0, b"x"), (0, 0)),
        (own, own.clear, (1, 1)),
        (guest, guest.clear, (0, 1)),
        (guest, lambda: (guest.pool.reset(), guest.clear()), (1, 1)),
    ]:
        before = native.generations(streams)
        empty()
        assert tuple(np.not_equal(before, native.generations(streams))) == changes


@pytest.mark.slow
def test_our_declarations_work_under_a_users_strictest_directives(compile_module):
    source = (ROOT / "tests/native/native_calls.pyx").read_text("utf-8")
    strict = compile_module(
        "strict", "# cython: overflowcheck = True, cdivision = False\n" + source
    )
    pool, streams = ByteBlockPool(), ByteStreams()
    start, end = strict.write_mixed(pool, VALUES)
    assert strict.read_mixed(pool, start, end) == [(v % 256, v, v, v) for v in VALUES.tolist()]
    strict.write_each(streams, np.zeros(500, np.int64), VALUES)
    assert streams.read_vints(0).tolist() == VALUES.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_our_declarations_compile_without_warnings(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    (tmp_path / "fast.pyx").write_text(FAST_PATHS)
    run(sys.executable, "-m", "cython", "-3", "--warning-errors", "fast.pyx", cwd=tmp_path)
    flags = ["-Wall", "-Wextra", "-Werror", "-isystem", sysconfig.get_path("include")]
    assert run(compiler, *flags, "-c", "fast.c", cwd=tmp_path, LD_PRELOAD="").stderr == ""


def test_the_index_from_cython(native):
    index = InvertedIndex()
    assert native.index_natively(index, "A É a b a".encode(), np.array([0, 4, 10], "i8")) == (
        0,
        2,
        3,
    )
    assert list(index.terms) == [b"a", "é".encode(), b"b", "A É".encode(), b" a b a"]
    assert native.walk_postings(index, b"a", 9) == [(0, 3, [0, 2, 4]), (1, 1, [0]), (2, 2, [0, 2])]
    assert native.walk_postings(index, b"a", 1) == [(0, 3, [0]), (1, 1, [0]), (2, 2, [0])]
    assert native.walk_postings(index, b"unknown", 9) == []
    with pytest.raises(EOFError, match="no more positions"):
        native.walk_postings(index, b"a", 99)


def test_merging_and_taking_chosen_streams(native):
    streams = ByteStreams()
    other = ByteStreams(streams.pool)
    streams.write_vint(1, 300)
    other.write_vints([1, 2], [7, 8])
    arrays = native.merge_and_take(streams, other, np.array([2, -1, 1, 99], "i8"))
    assert split(*arrays[:2]) == [b"\x08", b"", vint(300) + b"\7", b""]
    assert split(*arrays[2:]) == [[8], [], [300, 7], []]
    with pytest.raises(ValueError, match="into themselves"):
        native.merge_and_take(streams, streams, np.array([0], "i8"))


@pytest.mark.parametrize(("key_type", "key"), [("int16", -7), (str, "é"), (bytes, b"\xff")])
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("int64", [-(2**63), 5]),
        ("uint8", [255, 0]),
        ("float32", [0.5, np.inf]),
        (float, [0.1, -2.0]),
    ],
)
def test_a_map_reads_the_same_from_both_sides(native, key_type, key, kind, values):
    m, spelled = MultiMap(key_type, kind), key.encode() if key_type is str else key
    m.add(key, 1)
    del m[key]
    assert native.walk_map(m, spelled) == (False, [], [])
    m.add_many([key] * 2, values)
    m.compact()
    for value in values * 99:
        native.add_to_map(m, spelled, value)
    is_there, *found = native.walk_map(m, spelled)
    assert is_there and found[isinstance(values[0], float)] == m[key].tolist() == values * 100


def test_a_uint64_is_cast_in_a_map(native):
    m = MultiMap("uint64", "uint64")
    native.add_to_map(m, -1, -2)
    assert (m[2**64 - 1].tolist(), native.walk_map(m, -1)[1]) == ([2**64 - 2], [-2])


@pytest.mark.parametrize(
    ("types", "key", "value", "error"),
    [
        (("uint8", int), 256, 0, OverflowError),
        ((int, "int8"), 0, -129, OverflowError),
        ((int, bool), 0, 2, OverflowError),
        ((int, "float32"), 0, 1e39, OverflowError),
        ((str, int), b"\xff", 0, ValueError),
        ((bytes, int), bytes(40_000), 0, ValueError),
        ((int, int), b"", 0, TypeError),
        ((bytes, int), 0, 0, TypeError),
        ((int, int), 0, 0.0, TypeError),
        ((int, float), 0, 5, TypeError),
        ((int, str), 0, 0, TypeError),
        ((int, arrow_field("l")), 0, 0, TypeError),
        ((int, {"a": int, "b": int}), 0, 0, TypeError),
        (("M8[s]", int), 0, 0, TypeError),
    ],
    ids=lambda it: f"{it!r:.20}",
)
def test_a_map_refuses_from_cython_what_its_types_cannot_hold(native, types, key, value, error):
    m = MultiMap(*types)
    with pytest.raises(error):
        native.add_to_map(m, key, value)
    assert list(m) == []


def test_records_are_checked_and_then_pointed_at(native):
    offsets = np.array([0, 1, 4, 6])
    assert native.longest_record(offsets, b"abcdef", 3) == b"bcd"
    with pytest.raises(ValueError, match="index 1 has 3 bytes"):
        native.longest_record(offsets, b"abcdef", 2)
    with pytest.raises(ValueError, match="less than the 4 before it"):
        native.longest_record(np.array([4, 1, 6]), b"abcdef", -1)


def test_each_structure_tells_its_memory_beside_the_pool(native):
    table, numbers = TermTable(), IntTable()
    streams = ByteStreams(table.pool)
    streams.write(table.add("a"), b"x"), numbers.add(7)
    beside = [each.bytes_used - table.pool.bytes_used for each in (table, streams)]
    assert native.bytes_beside_the_pool(table, streams, numbers) == [*beside, numbers.bytes_used]
