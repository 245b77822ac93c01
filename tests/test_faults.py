"""Fail each allocation of each call in turn."""

import collections
import contextlib
import copy
import functools
import gc
import itertools
import sys
import tracemalloc
import types

import numpy as np
import pytest
from samples import SAVED, arrow_field, grades, in_order, sales
from support import BLOCK, ROOT, DirtyAllocator, at_once, contents, pattern, split

from cybytepool import (
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    IntTable,
    InvertedIndex,
    MultiMap,
    RecyclingAllocator,
    TermTable,
    get_num_threads,
    load,
    set_num_threads,
)
from cybytepool.arrow.capsules import Producer

IDS = np.arange(9000) * 7919 % 3000
VALUES = np.arange(9000, dtype=np.uint64) ** 4
WORDS = [b"%030d" % (i % 2500) for i in range(3000)]
FLOATS = np.arange(3000.0)  # not times: NumPy crashes if an allocation for one fails
DOCUMENTS = [" ".join(f"wörd{i * j}" for j in range(40 * i)) for i in range(1, 12)]


@pytest.fixture(scope="module")
def memory(compile_module):
    source = (ROOT / "tests/native/failing_memory.pyx").read_text("utf-8")
    return compile_module("failing_memory", source)


@pytest.fixture(autouse=True)
def without_scipy(monkeypatch):
    # SciPy does not survive every failure, so its matrices are left as their parts.
    parts = types.SimpleNamespace(csr_array=lambda parts, shape: parts)
    monkeypatch.setitem(sys.modules, "scipy.sparse", parts)


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


@pytest.fixture(autouse=True)
def one_thread():
    """The hook counts allocations, so their order must not vary."""
    count = get_num_threads()
    set_num_threads(1)
    yield
    set_num_threads(count)


class World:
    """One of everything, with a little in it."""

    def __init__(self, allocator=RecyclingAllocator, filler=BLOCK - 1500):
        self.pool = ByteBlockPool(allocator())
        self.pool.append(bytes(filler))
        self.writer = ByteSliceWriter(self.pool)
        self.streams, self.table = ByteStreams(self.pool), TermTable(self.pool)
        self.index, self.other = InvertedIndex(), InvertedIndex()
        self.numbers, self.graph = IntTable(), MultiMap(int, int)
        self.events = MultiMap(bytes, {"at": "f8", "text": bytes})
        self.names = MultiMap(int, {"key": bytes})
        self.graph.add(0, 0)
        self.writer.write(b"old")
        self.streams.write(1, b"old")
        self.table.add_many(list("abcdefgh"))
        self.index.add("wörd2 old")
        self.other.add_many(DOCUMENTS[-2:])

    def state(self):
        return (
            ByteSliceReader(self.pool, self.writer.start, self.writer.address).read(),
            [array.tobytes() for array in (*self.streams.export(), *self.table.export())],
            self.table.find_many(list(self.table)).tolist(),
            *(
                it.__reduce_ex__(4)
                for it in (self.index, self.numbers, self.graph, self.events, self.names)
            ),
        )


def write_vints(world, part):
    world.streams.write_vints(IDS[part], VALUES[part])


def write_many(world, part):
    world.streams.write_many(IDS[part], np.arange(len(IDS[part]) + 1) * 8, VALUES[part].view("u1"))


def through_a_pickle(it):
    """Our part of it."""
    restore, state = it.__reduce_ex__(4)
    return restore(*state)


def read_everything(world):
    return (
        split(*world.streams.export()),
        split(*world.streams.export_vints()),
        world.streams.read_vints(1).tolist(),
        world.table.sorted_ids().tolist(),
        world.table.find_many(["a", "z"]).tolist(),
        world.pool.read_bytes(0, 9000),
        contents(world.index),
    )


def add_rows(world, part):
    world.events.add_many(WORDS[part], {"at": FLOATS[part], "text": WORDS[part]})


def full_world():
    world = World()
    world.more_events = MultiMap(bytes, {"text": bytes, "at": "f8"})
    world.more_events.add_many(WORDS[-900:], {"at": FLOATS[-900:], "text": WORDS[:900]})
    world.numbers.add_many(IDS[:99])
    add_rows(world, slice(99))
    write_vints(world, slice(999))
    return world


def loaded_world():
    world = World()
    for name in "index", "graph":
        getattr(world, name).save(name)
        setattr(world, name, load(name, mmap=True))
    return world


def stored(world):
    return world.streams, world.table, world.index, world.numbers, world.graph, world.events


def read_maps(world, _):
    for each in world.graph, world.events:
        each.export(), each.get_many(list(each)), each[next(iter(each))]


def add_from_arrow(world, part):
    """Our own stream is the source, so giving one out fails at each step too."""
    rows = world.more_events if part == slice(None) else {"key": list(world.more_events)[part]}
    world.names.add_many(range(900)[part], rows)


class OneMap:
    def state(self):
        return self.map.__reduce_ex__(4)


class Sales(OneMap):
    """A map that has a little of every type."""

    def __init__(self):
        self.map, self.other = sales(), sales("other")
        self.other.add((5, "new"), (None,) * 5)


def add_sales(world, part):
    rows = [(None, number, None, f"kind {number}", b"id") for number in range(3)]
    world.map.add_many([(0, "new"), (1, "newer"), (0, "new")][part], rows[part])


class Grades(OneMap):
    def __init__(self):
        self.map, self.order = grades(), in_order("h")
        del self.map[None]


class Unlike(OneMap):
    def __init__(self):
        self.map, self.other = MultiMap(int, "i2"), MultiMap("i1", int)
        self.other.add_many([1, 2, 1], [3, 4, 5])


def add_a_table(world, part):
    world.map.add_many({name: [item][part] for name, item in ROW.items()})


ROW = {"shop": 1, "item": None, "at": None, "price": 1, "weight": None, "kind": "k", "id": b"id"}


class Churned(OneMap):
    """A map with a key that was removed, and one so large that removing it rewrites the map."""

    def __init__(self):
        self.map = MultiMap(bytes, {"kind": arrow_field("c", "l"), "text": bytes})
        self.map.add_many([b"gone", b"a", b"b", b"a"], [(3, b""), (2, b"x"), (1, b""), (1, b"y")])
        self.map.add_many([b"large"] * 3, [(1, pattern(BLOCK, salt)) for salt in (5, 2, 2)])
        del self.map[b"gone"]


class Stored:
    def __init__(self, name):
        self.it = SAVED[name][0]()

    def state(self):
        return self.it.__reduce_ex__(4)


def save_and_load(world, _):
    world.it.save("it")
    load("it"), load("it", mmap=True)


def twins():
    world = World()
    world.twin = copy.copy(world.graph)
    return world


def add_a_few(world, part):
    world.events.add_many(WORDS[:4][part], [(1.0, bytes(BLOCK))] * len(WORDS[:4][part]))


def read_less(world, _):
    m = world.map
    return m.counts(), m.export(fields="text", last=1, min_count=2), m.get(b"large", last=1)


class LongKey(OneMap):
    """Sorting it takes a merge."""

    def __init__(self):
        self.map, rows = MultiMap(int, {"text": bytes, "kind": arrow_field("c", "l")}), (3, 1, 3, 2)
        self.map.add_many([0] * 4, [(bytes([n]) * 70_000, kind) for kind, n in enumerate(rows)])


class MarkedKey(OneMap):
    """It is long, and has been written to since it was last read."""

    def __init__(self):
        self.map = MultiMap(int, {"text": bytes, "n": "u8"})
        self.map.add_many([99] * 900, {"text": WORDS[:900], "n": VALUES[:900]})
        self.map.counts()
        self.map.add_many([99, 1] * 450, {"text": [bytes(9000), *WORDS[:899]], "n": VALUES[:900]})


def read_marked(world, _):
    assert world.map.counts().tolist() == [1350, 450]
    assert world.map.get(99, last=451)["n"][0] == VALUES[899]


def count(world):
    assert world.other.count(DOCUMENTS[-2:])[2][-1] == 840


# A batch takes the part of its input to write. Any other call ignores it.
CALLS = {
    "append": (World, lambda world, _: world.pool.append(bytes(9 * BLOCK))),
    "custom blocks": (
        lambda: World(DirtyAllocator),
        lambda world, _: world.writer.write(pattern(9 * BLOCK)),
    ),
    "append_term": (World, lambda world, _: world.pool.append_term(bytes(9000))),
    "write": (World, lambda world, _: world.writer.write(pattern(9 * BLOCK))),
    "write by id": (World, lambda world, _: world.streams.write(5000, pattern(2 * BLOCK))),
    "write_vint by id": (World, lambda world, _: world.streams.write_vint(5000, 2**63)),
    "write_vints": (World, write_vints),
    "write_many": (World, write_many),
    "add a term": (World, lambda world, _: world.table.add(bytes(9000))),
    "add terms": (World, lambda world, part: world.table.add_many(WORDS[part]).size),
    "add a document": (World, lambda world, _: world.index.add(DOCUMENTS[-1] * 20)),
    "add documents": (World, lambda world, part: world.index.add_many(DOCUMENTS[part])),
    "add numbers": (World, lambda world, part: world.numbers.add_many(VALUES[part]).size),
    "add to a map": (World, lambda world, part: world.graph.add_many(IDS[part], VALUES[part])),
    "add a row": (
        World,
        lambda world, _: world.events.add(b"k", {"at": FLOATS[1], "text": bytes(BLOCK)}),
    ),
    "add rows": (World, add_rows),
    "add rows from Arrow": (full_world, add_from_arrow),
    "merge maps": (full_world, lambda world, _: world.events.merge(world.more_events)),
    "add a typed row": (
        Sales,
        lambda world, _: world.map.add((0, "a" * 30_000), (None, 1, 2, "c" * 30_000, None)),
    ),
    "add typed rows": (Sales, add_sales),
    "merge typed maps": (Sales, lambda world, _: world.map.merge(world.other)),
    "read a typed map": (Sales, lambda world, _: world.map.get_many(list(world.map))),
    "copy a typed map": (Sales, lambda world, _: copy.copy(world.map)),
    "stream a typed map": (
        Sales,
        lambda world, _: [Producer(world.map).read_all(), world.map[-1, "tea"]],
    ),
    "add a table": (Sales, add_a_table),
    "add a null key and an order": (Grades, lambda it, _: it.map.add_many([None], it.order)),
    "merge a map of other types": (Unlike, lambda world, _: world.map.merge(world.other)),
    "sort downward": (Grades, lambda world, _: world.map.sort(descending=True)),
    "keep the first": (Churned, lambda world, _: world.map.trim(first=1)),
    "add a few rows": (World, add_a_few),
    "pop": (Churned, lambda world, _: world.map.pop(b"a")),
    "remove, and take the room back": (Churned, lambda world, _: world.map.remove_many([b"large"])),
    "remove from what was loaded": (loaded_world, lambda world, _: world.graph.__delitem__(0)),
    "trim": (Churned, lambda world, _: world.map.trim(1)),
    "sort": (Churned, lambda world, _: world.map.sort("text", unique=True)),
    "sort a long key": (LongKey, lambda world, _: world.map.sort("text", unique=True)),
    "read less": (Churned, read_less),
    "read long keys": (MarkedKey, read_marked),
    "to_arrow": (Churned, lambda world, _: world.map.to_arrow([b"a"], fields="text", min_count=2)),
    "save without removed keys": (Churned, lambda world, _: world.map.save("it")),
    "compare": (twins, lambda world, _: world.graph == world.twin),
    "merge streams": (full_world, lambda world, _: world.streams.merge(world.streams)),
    "read maps": (full_world, read_maps),
    "compact": (full_world, lambda world, _: [it.compact() for it in stored(world)]),
    **{
        f"save and load {name}": (functools.partial(Stored, name), save_and_load)
        for name in ("streams", "table", "index", "numbers", "graph", "events")
    },
    "write to what was loaded": (loaded_world, lambda world, _: world.index.add(DOCUMENTS[-1])),
    "add keys to what was loaded": (loaded_world, lambda world, _: world.graph.add(-1, 1)),
    "count": (World, lambda world, _: count(world)),
    "merge": (World, lambda world, _: world.index.merge(world.other)),
    "read": (World, lambda world, _: read_everything(world)),
    "copy": (
        World,
        lambda world, _: (
            copy.copy(world.pool).position,
            through_a_pickle(world.pool).position,
            through_a_pickle(world.streams).read(1),
            copy.copy(world.streams).read(1),
            list(copy.copy(world.table)),
            contents(copy.copy(world.index)),
        ),
    ),
}


def fail_each_allocation(memory, make, call, step=1):
    """Return the number of allocations that were failed."""

    @functools.cache
    def state_after(written):
        world = make()
        if written != 0:
            call(world, slice(written))
        return world.state()

    finished = state_after(None)
    for successes in itertools.count(0, step):
        world = make()
        try:
            if not memory.call(lambda world=world: call(world, slice(None)), successes):
                return successes
        except (MemoryError, RuntimeError) as error:
            assert isinstance(error, MemoryError) or "allocate" in str(error)  # a file's lock
            written = getattr(error, "written", 0)
            assert world.state() == state_after(written)
            call(world, slice(written, None))
        assert world.state() == finished


def held():
    # Python keeps some small objects for reuse. The library's small tables are powers of two.
    snapshot = tracemalloc.take_snapshot().filter_traces(
        [tracemalloc.Filter(False, "<frozen abc>")]
    )
    sizes = (trace.size for trace in snapshot.traces)
    return collections.Counter(size for size in sizes if size > 1000 or size in (128, 256, 512))


def assert_loses_and_leaks_nothing(memory, make, call):
    gc.collect()
    gc.disable()  # nothing should need it, and on some builds it keeps memory of its own
    tracemalloc.start()
    try:
        fail_each_allocation(memory, make, call, step=16)
        held()  # which itself takes memory
        for _ in range(2):  # the first round may still fill a cache, but a leak grows in both
            before = held()
            assert fail_each_allocation(memory, make, call) > 0
            if not (growth := held() - before):
                break
        assert not growth
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.usefixtures("without_pyarrow")
@pytest.mark.parametrize(("make", "call"), CALLS.values(), ids=CALLS)
def test_a_failed_allocation_loses_nothing_and_leaks_nothing(memory, make, call):
    assert_loses_and_leaks_nothing(memory, make, call)


class NoRoomForAKey(OneMap):
    def __init__(self):
        self.map = MultiMap(bytes, float)
        self.map.add_many([bytes([n]) * 4000 for n in range(8)], FLOATS[:8])


def test_nor_does_it_in_a_map_that_is_filled_from_cython(memory, native):
    key = bytes(9000)
    assert_loses_and_leaks_nothing(
        memory, NoRoomForAKey, lambda world, _: native.add_to_map(world.map, key, 0.5)
    )


def test_walking_a_map_from_cython_allocates_nothing(memory, native):
    m, key = NoRoomForAKey().map, bytes([7]) * 4000
    assert not memory.call(lambda: native.walk_map(m, key), 0)
    assert native.walk_map(m, key) == (True, [0], [7.0])


SCATTERED = np.arange(1500) % 2 * 8200 + np.arange(1500) // 3
TWO_RANGES = [[b"t0", b"t4199", b"new%d" % i] * 9 for i in range(9)]


def large_world():
    world = World()
    world.index.add([b"t%d" % i for i in range(4200)])
    world.graph.add_many(range(8300), range(8300))
    world.index.compact(), world.graph.compact()
    world.index.add(TWO_RANGES[0])
    return world


def waiting_world():
    world = World()
    world.streams.write_vints(SCATTERED, VALUES[:1500])
    return world


def write_scattered(world, part):
    world.streams.write_vints(SCATTERED[part], VALUES[:1500][part])
    return world.streams


def write_singly(world, _):
    world.streams.write(1000, b"x" * 3000)
    return world.streams


def add_scattered(world, part):
    world.graph.add_many(SCATTERED[part], SCATTERED[part])
    return world.graph


def index_scattered(world, part):
    world.index.add_many(TWO_RANGES[part])
    return world.index


def ready_to_queue():
    world = World()
    world.streams.read(1)
    world.streams.write(1, bytes(5000))
    return world


@pytest.mark.parametrize(
    ("make", "call", "place"),
    [
        (World, write_scattered, "ranges"),
        (ready_to_queue, write_singly, "queue"),
        (waiting_world, write_singly, "ranges"),
        (large_world, add_scattered, "ranges"),
        (large_world, index_scattered, "ranges"),
    ],
)
def test_nor_does_it_while_writes_are_put_off(memory, eager, make, call, place):
    assert eager(call(make(), slice(None))) == place
    assert_loses_and_leaks_nothing(memory, make, call)


class Undrained:
    ids = np.arange(40_000) * 8193 % 20_000

    def __init__(self):
        self.streams = ByteStreams()
        self.streams.write_vints(self.ids, self.ids << 40)

    def state(self):
        return [array.tobytes() for array in self.streams.export()]


def test_a_drain_for_a_read_from_cython_that_lacks_memory_loses_nothing(memory, native, eager):
    def read(world, _):
        out = np.zeros(2, np.uint64)
        native.read_vints(world.streams, 7, out, 2)
        assert out.tolist() == [7 << 40] * 2

    native.swap_thresholds(at_once(least_size=1 << 30))
    assert eager(Undrained().streams) == "ranges"
    assert fail_each_allocation(memory, Undrained, read) > 8  # one for each block
    assert_loses_and_leaks_nothing(memory, Undrained, read)


@pytest.mark.parametrize("count", [1, 9000])
def test_a_pop_of_masked_fields_gives_them_or_leaves_them(memory, count):
    rows = {"a": list(range(count)), "b": [None] + [7] * (count - 1)}
    for successes in itertools.count():
        m, popped = MultiMap(int, dict.fromkeys(rows, arrow_field("l"))), [None]
        m.add_many([1] * count, rows)
        failed = True
        with contextlib.suppress(MemoryError):
            failed = memory.call(
                lambda m=m, it=popped: it.__setitem__(0, m.pop(1)), successes, True
            )
        assert {name: it.tolist() for name, it in (popped[0] or m[1]).items()} == rows
        if not failed:
            break
    assert successes > 0
    assert len(m) == 0


def first_failure_survived(memory, m, keys):
    """Fail each allocation of a removal in turn, until it removes them all the same."""
    for successes in itertools.count():
        with contextlib.suppress(MemoryError):
            return memory.call(lambda: m.remove_many(keys), successes)


@pytest.mark.parametrize(("count", "num_removed"), [(3000, 2000), (1_200_000, 270_000)])
def test_a_removal_needs_no_memory_for_a_rewrite_or_for_new_slots(memory, count, num_removed):
    m, keys = MultiMap(int, bool), np.arange(count)
    m.add_many(keys, keys > 0)
    assert first_failure_survived(memory, m, keys[:num_removed])
    assert np.array_equal(m.counts(keys), keys >= num_removed)


class Waiting:
    """Writes of every size that wait, and need more blocks than their pool has."""

    def __init__(self, ids, size):
        pool = ByteBlockPool(RecyclingAllocator(9999))  # whose blocks come singly, so none is spare
        self.streams, self.ids = ByteStreams(pool), ids
        self.streams.write_many(ids, np.arange(len(ids) + 1) * 396, pattern(396 * len(ids)))
        self.streams.read(0)
        self.streams.write(ids[0], bytes(5000))
        for number, id in enumerate(ids):
            self.streams.write(id, pattern(1 + number % size, number))

    def state(self):
        return split(*self.streams.export(self.ids))


@pytest.mark.parametrize(
    ("ids", "size", "place"),
    [(range(900), 4, "queue"), (range(900), 20, "queue")]
    + [(np.arange(2500) % 2 * 8200 + np.arange(2500) // 2, size, "ranges") for size in (4, 600)],
)
@pytest.mark.parametrize("writes_next", [False, True])
def test_a_drain_that_lacks_memory_keeps_the_rest_for_later(
    memory, native, eager, ids, size, place, writes_next
):
    native.swap_thresholds(at_once(least_size=1 << 30))
    whole = Waiting(ids, size)
    assert eager(whole.streams) == place
    whole.streams.write(ids[-1], b"end" * writes_next)
    for successes in itertools.count():
        world = Waiting(ids, size)
        with contextlib.suppress(MemoryError):
            if not memory.call(functools.partial(world.streams.read, 0), successes, True):
                break
        world.streams.write(ids[-1], b"end" * writes_next)
        assert world.state() == whole.state()
    assert successes > 4  # as taking a block needs several


@pytest.mark.parametrize("view", ["values", "items"])
def test_a_step_of_an_iterator_that_fails_is_taken_again(memory, view):
    m, found = MultiMap(int, "int32"), []
    m.add_many([1, 2] * 9000, range(18_000))
    iterator, num_failed = iter(getattr(m, view)()), 0
    while not found:
        with contextlib.suppress(MemoryError):
            memory.call(lambda: found.append(next(iterator)), num_failed)
        num_failed += 1
    assert num_failed > 2
    np.testing.assert_equal(found + list(iterator), list(getattr(m, view)()))


def test_a_failed_allocation_on_either_thread_keeps_a_maps_leading_rows(memory):
    keys = np.arange(13_000) // 2

    def add(world, part):
        world.graph.add_many(keys[part], keys[part])

    set_num_threads(3)
    assert fail_each_allocation(memory, World, add) > 20


@pytest.mark.parametrize("in_a_batch", [False, True])
def test_a_row_that_cannot_be_stored_leaves_no_bytes_of_its_key(memory, in_a_batch):
    rows, key, value = MultiMap(bytes, bytes), bytes(30_000), bytes(9 * BLOCK)
    rows.add(b"", b"")
    before = rows.bytes_used
    add = (lambda: rows.add_many([key], [value])) if in_a_batch else (lambda: rows.add(key, value))
    for successes in itertools.count():
        try:
            memory.call(add, successes)
            break
        except MemoryError:
            assert (len(rows), rows.bytes_used) == (1, before)
    assert successes >= 1
