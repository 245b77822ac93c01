"""The native interface, from modules compiled apart from the library."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import BLOCK, ROOT, image, pattern, run, split, vint

import cybytepool
from cybytepool import ByteBlockPool, ByteSliceReader, ByteStreams, PoolFullError, TermTable

VALUES = np.array([3**power % 2**64 for power in range(500)], np.uint64)


def test_a_native_stream_reads_the_same_from_both_sides(native):
    pool = ByteBlockPool()
    start, end = native.write_mixed(pool, VALUES)
    assert native.read_mixed(pool, start, end) == [(v % 256, v, v, v) for v in VALUES.tolist()]
    reader = ByteSliceReader(pool, start, end)
    for value in VALUES:
        assert (reader.read_byte(), reader.read_vint()) == (value % 256, value)
        assert (reader.read_zint(), reader.read(8)) == (value.view("i8"), value.tobytes())


def test_raw_bytes_and_terms(native):
    assert native.append_and_read(ByteBlockPool(), pattern(300), 300) == (pattern(300),) * 2


def test_streams_one_at_a_time_and_in_batches(native):
    streams, ids = ByteStreams(), np.array([0, 700] * 250)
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
        (ValueError, lambda: native.write_each(streams, np.array([-1]), VALUES)),
        (ValueError, lambda: native.write_each(streams, np.array([2**31]), VALUES)),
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


def test_the_fast_paths_are_inline_and_touch_no_python(tmp_path):
    (tmp_path / "fast.pyx").write_text(FAST_PATHS)
    run(sys.executable, "-m", "cython", "-3", "fast.pyx", cwd=tmp_path)
    code = re.sub(r"/\*.*?\*/", "", (tmp_path / "fast.c").read_text(), flags=re.DOTALL)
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


def test_a_module_built_for_another_abi_fails_at_import(tmp_path):
    installed = Path(cybytepool.__file__).parent
    other = shutil.copytree(
        installed, tmp_path / "cybytepool", ignore=shutil.ignore_patterns("*.so")
    )
    declarations = other / "core/pool.pxd"
    declarations.write_text(
        re.sub(r"cybytepool_abi_\d+", "cybytepool_abi_0", declarations.read_text())
    )
    (tmp_path / "old.pyx").write_text("from cybytepool cimport ByteStreams\n")
    run(sys.executable, "-P", "-m", "Cython.Build.Cythonize", "-3i", "old.pyx", cwd=tmp_path)
    shutil.rmtree(other)
    failure = run(sys.executable, "-c", "import old", cwd=tmp_path, check=False)
    assert re.search("ImportError.*cybytepool_abi_0", failure.stderr)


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


@pytest.mark.parametrize("name", ["_index.pyx", "core/postings.pyx", "core/postings.pxd"])
def test_the_index_reaches_the_pool_only_through_the_public_interface(name):
    source = (ROOT / "cybytepool" / name).read_text()
    assert "from cybytepool cimport" in source
    assert not re.findall(r"core\.(?:pool|slices|streams|batch|export|terms)\b", source)
