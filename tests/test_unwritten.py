"""Whatever stops a batch, `written` and `unwritten` say where it stands."""

import _thread
import datetime
import decimal
import itertools
import os
import pickle
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from support import BLOCK, library, needs_alarms, only, run_script

from cybytepool import (
    ByteBlockPool,
    ByteStreams,
    IntTable,
    InvertedIndex,
    MultiMap,
    PoolFullError,
    TermTable,
)


def stopped(call, *arguments, error=Exception):
    with pytest.raises(error) as refusal:
        call(*arguments)
    return refusal.value


@pytest.mark.parametrize(
    ("make", "add", "items"),
    [
        (TermTable, TermTable.add_many, [f"é{i}" if i % 2 else b"%d" % i for i in range(20_000)]),
        (ByteStreams, lambda it, ids: it.write_vints(ids, [2**60] * ids.left), [0] * 20_000),
        (InvertedIndex, InvertedIndex.add_many, [f"a b{i}" for i in range(5000)]),
        (
            InvertedIndex,
            lambda it, docs: it.add_many(map(iter, docs)),
            [[f"{i}"] for i in range(5000)],
        ),
    ],
)
def test_a_batch_from_an_iterator_can_be_resumed(make, add, items):
    class Source:
        def __init__(self, items, left):
            self.items, self.left = iter(items), left

        def __iter__(self):
            return self

        def __next__(self):
            return next(self.items)

    whole = make()
    add(whole, Source(items, len(items)))
    capped = (
        make(max_bytes=BLOCK) if make is InvertedIndex else make(ByteBlockPool(max_bytes=BLOCK))
    )
    source = Source(items, len(items))
    with pytest.raises(PoolFullError) as refusal:
        add(capped, source)
    written, rest = refusal.value.written, [*refusal.value.unwritten, *source]
    assert rest == items[written:]
    getattr(capped, "pool", capped).max_bytes = None
    add(capped, Source(rest, len(rest)))
    assert capped.__reduce_ex__(4) == whole.__reduce_ex__(4)


def test_unwritten_has_a_refused_item_too_and_pairs_from_two_iterators():
    for call, unwritten in [
        (lambda: TermTable().add_many(iter(["a", b"b", 3, "c"])), ["a", b"b", 3, "c"]),
        (lambda: TermTable().add_many(["a", 3]), []),
        (lambda: InvertedIndex().add_many(iter(["a", 3, "c"])), [3]),
        (lambda: ByteStreams().write_vints(iter([0, 1]), iter([5, None])), [(0, 5), (1, None)]),
    ]:
        with pytest.raises(TypeError) as refusal:
            call()
        assert refusal.value.unwritten == unwritten


def test_a_wrapper_that_uses_up_its_iterator_loses_nothing():
    class Progress:
        """As tqdm is: it looks like a collection."""

        def __init__(self, items):
            self.items = items

        def __iter__(self):
            yield from self.items

        __len__ = __contains__ = lambda *_: 0

    words = [f"w{i}" * 9 for i in range(5000)]
    for subject in InvertedIndex(max_bytes=BLOCK), TermTable(ByteBlockPool(max_bytes=BLOCK)):
        rest = iter(words)
        with pytest.raises(PoolFullError) as refusal:
            subject.add_many(Progress(rest))
        assert [*refusal.value.unwritten, *rest] == words[refusal.value.written :]


def test_unwritten_has_whole_rows():
    error = stopped(MultiMap(int, int).add_many, iter([1, 2, 3]), iter([10, None, 30]))
    assert error.unwritten == [(1, 10), (2, None), (3, 30)]


@pytest.mark.parametrize("bad_column", range(3))
@pytest.mark.parametrize("bad_row", [0, 5000])
def test_iterators_are_left_at_the_row_after_the_last_unwritten(bad_column, bad_row):
    rows = [[row, row / 2, str(row)] for row in range(9000)]
    rows[bad_row][bad_column] = object()
    keys, halves, texts = columns = [iter(column) for column in zip(*rows, strict=True)]
    error = stopped(MultiMap(int, {"x": float, "s": str}).add_many, keys, {"x": halves, "s": texts})
    rest = list(zip(*columns, strict=True))  # first, which must make no difference
    assert error.unwritten + rest == [*map(tuple, rows)]


def test_iterators_are_left_at_one_row_when_another_raises():
    keys, last = iter(range(9)), iter(range(9))
    m = MultiMap(int, {"x": float, "n": int})
    error = stopped(m.add_many, keys, {"x": map(float, "12x4"), "n": last})
    assert [row[::2] for row in error.unwritten] == [(0, 0), (1, 1), (2, 2)]
    assert (next(keys), next(last), len(m)) == (3, 3, 0)


def test_endless_bad_input_is_refused():
    error = stopped(MultiMap(int, int).add_many, itertools.count(), itertools.repeat("x"))
    assert (type(error), error.unwritten[0]) == (TypeError, (0, "x"))


@pytest.mark.parametrize("kind", [int, float, "M8[s]"])
def test_what_an_iterator_never_gave_cannot_be_stored_by_resuming(kind):
    m = MultiMap(int, kind)
    ((key, value),) = stopped(m.add_many, iter([7]), iter([]), error=ValueError).unwritten
    stopped(m.add, key, value, error=TypeError)
    assert (key, len(m)) == (7, 0)


def test_it_acts_as_a_list():
    unwritten = stopped(IntTable().add_many, iter([5, -6, "x"])).unwritten
    assert (len(unwritten), unwritten[-1], unwritten[:2], 5 in unwritten) == (3, "x", [5, -6], True)
    assert (repr(unwritten), [0] + unwritten) == ("[5, -6, 'x']", [0, 5, -6, "x"])  # noqa: RUF005


def test_it_costs_nothing_until_it_is_read():
    def failing():
        yield from range(200_000)
        tracemalloc.start()
        raise OSError

    error = stopped(MultiMap(int, int).add_many, failing(), itertools.count())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak < 100_000, error.unwritten[199_999]) == (True, (199_999, 199_999))


@pytest.mark.skipif(sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs the cap")
@pytest.mark.parametrize("room", [3, 12, 24])
def test_running_out_of_memory_loses_no_key(room):
    script = f"""
import itertools, mmap, resource, numpy as np
from cybytepool import MultiMap

m, keys, values = MultiMap(int, int), iter(kept := list(range(10**6))), np.arange(10**6)
in_use = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (in_use + {room} * 10**6, limits[1]))
try:
    m.add_many(keys, values)
except MemoryError as error:
    resource.setrlimit(resource.RLIMIT_AS, limits)
    print(len(m) == error.written)
    m.add_many(itertools.chain(error.unwritten, keys), values[error.written :])
print((m.export()[0] == values).all(), (m.export()[2] == values).all())
"""
    assert run_script(script, OMP_NUM_THREADS="1") == "True\nTrue True\n"


NUMBERS = np.arange(65_536)
BATCHES = {
    "write_vints": (ByteStreams, lambda it: it.write_vints(NUMBERS, NUMBERS)),
    "write_many": (ByteStreams, lambda it: it.write_many(NUMBERS, range(65_537), bytes(65_536))),
    "terms": (TermTable, lambda it, terms=NUMBERS.astype("S"): it.add_many(terms)),  # noqa: B008
    "integers": (IntTable, lambda it: it.add_many(NUMBERS)),
    "rows": (lambda: MultiMap(int, int), lambda it: it.add_many(NUMBERS, NUMBERS)),
    "documents": (InvertedIndex, lambda it: it.add_many(["a b"] * 65_536)),
}


@needs_alarms
@pytest.mark.parametrize(("make", "add"), BATCHES.values(), ids=BATCHES)
def test_ctrl_c_in_a_loop_of_short_batches_nearly_always_has_written(make, add):
    previous, found = signal.signal(signal.SIGALRM, signal.default_int_handler), []
    for trial in range(20):
        subject = make()
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.003 + trial * 0.0003)
            for _ in range(1000):
                add(subject)
            found.append(False)  # Python drops one that lands in a callback of the collector's
        except KeyboardInterrupt as error:
            found.append(hasattr(error, "written"))
    signal.signal(signal.SIGALRM, previous)
    assert sum(found) >= 15


def test_ctrl_c_that_comes_during_a_batch_too_short_to_look_for_it_counts_all_of_it():
    streams, previous = ByteStreams(), signal.signal(signal.SIGINT, signal.default_int_handler)
    values = itertools.chain([1, 2], iter(_thread.interrupt_main, None))  # which runs no Python
    error = stopped(streams.write_vints, np.zeros(2, int), values, error=KeyboardInterrupt)
    signal.signal(signal.SIGINT, previous)
    assert (error.written, error.unwritten, streams.read(0)) == (2, [], b"\1\2")


def in_a_worker(error):
    return pickle.loads(pickle.dumps(error))


def test_an_error_can_be_pickled_whatever_is_unwritten():
    error = stopped(TermTable().add_many, iter(["a", threading.Lock()]))
    first, second = in_a_worker(error).unwritten
    assert (first, "lock" in repr(second), in_a_worker(error).written) == ("a", True, 0)
    error = stopped(ByteStreams().write_vints, iter([0]), iter([(each for each in "ab")]))
    assert in_a_worker(error).unwritten[0][0] == 0


@pytest.mark.parametrize("wrap", [iter, list])
def test_a_document_that_is_a_generator_arrives_as_its_tokens(wrap):
    error = stopped(InvertedIndex().add_many, wrap([["z"], (each for each in ["a", 3, "b"])]))
    assert (in_a_worker(error).unwritten, error.written) == ([["a", 3, "b"]], 1)
    assert [list(each) for each in error.unwritten] == [["a", 3, "b"]]


def test_an_endless_document_does_not_keep_its_error_from_arriving():
    error = stopped(InvertedIndex().add_many, [(number for number in itertools.count())])
    assert (len(in_a_worker(error).unwritten), next(error.unwritten[0])) == (1, 0)


def events():
    pa = library("pyarrow")
    return pa.table({
        "n": [1, 2, None, 4, 5],
        "s": pa.array(["a", "é", None, "a", ""]).dictionary_encode(),
        "at": [datetime.datetime(2030, 1, day) for day in range(1, 6)],
        "price": [decimal.Decimal("-1.50")] * 5,
        "tags": [["x"], None, [], ["y", None], ["z"]],
        "point": [{"x": 0.5, "on": True}] * 4 + [None],
    })  # fmt: skip


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: only("__arrow_c_stream__", it)])
def test_the_rows_of_a_refused_stream_can_be_had_back(wrap):
    pa, table, m = library("pyarrow"), events(), MultiMap(int, {"n": int, "s": str})
    error = stopped(m.add_many, range(5), wrap(table.to_reader(2)), error=TypeError)
    assert (error.written, len(error.unwritten), len(m)) == (0, 5, 0)
    assert error.unwritten == in_a_worker(error).unwritten == table.to_pylist()
    assert pa.table(error.unwritten).equals(table)
    m.add_many(range(4), pa.table(error.unwritten).filter(table["n"].is_valid()))
    assert stopped(m.add_many, range(5), table).unwritten == []


def test_a_stream_beside_an_iterator_gives_whole_rows():
    table, keys = events().select(["n"]), iter(range(5))
    error = stopped(MultiMap(int, {"n": int}).add_many, keys, table.to_reader(2))
    assert error.unwritten == list(enumerate(table.to_pylist()))


def test_a_stream_is_taken_while_its_file_is_open(tmp_path):
    pa, table = library("pyarrow"), events().select(["at"])
    with pa.ipc.new_stream(str(tmp_path / "file"), table.schema) as writer:
        writer.write_table(table, 2)
    errors = []
    for keys, fields in (events()["n"], {"at": "M8[us]"}), (range(5), {"absent": int}):
        with open(tmp_path / "file", "rb") as file:
            errors.append(stopped(MultiMap(int, fields).add_many, keys, pa.ipc.open_stream(file)))
    assert errors[0].unwritten == table.to_pylist()
    with pytest.raises((OSError, ValueError), match="closed file"):  # and no rows go unnoticed
        len(errors[1].unwritten)


def test_a_relation_over_a_stream_gives_its_rows_back():
    table = events().select(["n"])
    relation = library("duckdb").from_arrow(table.to_reader(2))
    error = stopped(MultiMap(int, {"n": int}).add_many, range(5), relation)
    assert error.unwritten == table.to_pylist()


def test_a_stream_is_left_alone_by_an_error_that_comes_before_it_is_read():
    for keys, fields in (3, {"n": int}), (range(5), {"absent": int}):
        reader = events().to_reader(2)
        stopped(MultiMap(int, fields).add_many, keys, reader)
        assert reader.read_all() == events()


@pytest.mark.parametrize("failure", [OSError("the disk has gone"), KeyboardInterrupt()])
def test_a_stream_that_fails_gives_back_what_came_before(failure):
    def batches():
        yield from table.to_batches(2)[:1]
        raise failure

    table = events()
    reader = library("pyarrow").RecordBatchReader.from_batches(table.schema, batches())
    error = stopped(MultiMap(int, {"n": int}).add_many, range(5), reader, error=BaseException)
    assert isinstance(error, KeyboardInterrupt) or "the disk has gone" in str(error)
    assert isinstance(error, KeyboardInterrupt) == isinstance(failure, KeyboardInterrupt)
    assert error.unwritten == table.to_pylist()[:2]


@pytest.mark.parametrize("make", [InvertedIndex, TermTable])
def test_a_stream_can_be_resumed_as_a_stream(make):
    pa, words = library("pyarrow"), [f"w{number}" * 9 for number in range(5000)]
    stream = only("__arrow_c_stream__", pa.chunked_array([words[:99], words[99:]]))
    capped = (
        make(max_bytes=BLOCK) if make is InvertedIndex else make(ByteBlockPool(max_bytes=BLOCK))
    )
    error = stopped(capped.add_many, stream, error=PoolFullError)
    assert (error.written > 99, error.unwritten) == (True, words[error.written :])
    getattr(capped, "pool", capped).max_bytes = None
    capped.add_many(error.unwritten)
    assert list(getattr(capped, "terms", capped)) == [word.encode() for word in words]
