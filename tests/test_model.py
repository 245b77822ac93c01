"""Random histories of everything that shares a pool, against plain Python containers."""

import pickle

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import BLOCK, DirtyAllocator, offsets_of, pattern, split, vint

from cybytepool import (
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    PoolFullError,
    RecyclingAllocator,
    TermTable,
    load,
)

data = st.binary(max_size=30) | st.builds(pattern, st.integers(0, 40_000), st.integers(0, 250))
values = st.integers(0, 64).flatmap(lambda bits: st.integers(0, 2**bits - 1))
ids = st.integers(0, 3) | st.integers(0, 700)
choice = st.integers(0, 99)


def fits(action, *arguments):
    try:
        action(*arguments)
    except PoolFullError:
        return False
    return True


class SharedPool(RuleBasedStateMachine):
    @initialize(
        allocator=st.sampled_from([RecyclingAllocator, DirtyAllocator]),
        cap=st.sampled_from([None, BLOCK, 3 * BLOCK]),
    )
    def begin(self, allocator, cap):
        self.pool = ByteBlockPool(allocator(), max_bytes=cap)
        self.reset()

    @rule()
    def reset(self):
        self.pool.reset()
        self.streams, self.table = ByteStreams(self.pool), TermTable(self.pool)
        self.writers = [(ByteSliceWriter(self.pool), bytearray())]
        self.by_id, self.terms, self.appended, self.readers = [], {}, [], []

    def extend(self, id, record):
        self.by_id += [bytearray() for _ in range(id + 1 - len(self.by_id))]
        self.by_id[id] += record

    @rule()
    def new_writer(self):
        fits(lambda: self.writers.append((ByteSliceWriter(self.pool), bytearray())))

    @rule(which=choice, item=data | values)
    def write(self, which, item):
        writer, model = self.writers[which % len(self.writers)]
        is_data = isinstance(item, bytes)
        if fits(writer.write if is_data else writer.write_vint, item):
            model += item if is_data else vint(item)

    @rule(id=ids, item=data | values)
    def write_by_id(self, id, item):
        is_data = isinstance(item, bytes)
        if fits(self.streams.write if is_data else self.streams.write_vint, id, item):
            self.extend(id, item if is_data else vint(item))

    @rule(rows=st.lists(st.tuples(ids, values)), as_records=st.booleans())
    def write_batch(self, rows, as_records):
        batch_ids, records = [id for id, _ in rows], [vint(value) for _, value in rows]
        written = len(rows)
        try:
            if as_records:
                self.streams.write_many(batch_ids, offsets_of(records), b"".join(records))
            else:
                self.streams.write_vints(batch_ids, [value for _, value in rows])
        except PoolFullError as error:
            written = error.written
        for id, record in zip(batch_ids[:written], records, strict=False):
            self.extend(id, record)

    @rule(record=data)
    def append(self, record):
        fits(lambda: self.appended.append((self.pool.append(record), record)))

    @rule(left=st.integers(0, 30))
    def nearly_fill_the_block(self, left):
        self.append(pattern(max(0, self.pool.bytes_remaining - left)))

    @rule(term=st.binary(max_size=20))
    def add_term(self, term):
        if fits(self.table.add, term):
            assert self.table.find(term) == self.terms.setdefault(term, len(self.terms))

    @rule(which=choice)
    def open_readers(self, which):
        writer, model = self.writers[which % len(self.writers)]
        self.readers.append([ByteSliceReader(self.pool, writer.start, writer.address), model[:]])
        if self.by_id:
            id = which % len(self.by_id)
            self.readers.append([self.streams.reader(id), self.by_id[id][:]])

    @precondition(lambda self: self.readers)
    @rule(which=choice, size=st.integers(0, 300))
    def read_some(self, which, size):
        reader, rest = self.readers[which % len(self.readers)]
        assert reader.read(size) == rest[:size]
        del rest[:size]
        assert reader.eof() == (not rest)

    @rule()
    def pickle_the_streams(self):
        assert split(*pickle.loads(pickle.dumps(self.streams)).export()) == self.by_id

    @rule(which=st.sampled_from(["streams", "table"]))
    def compact(self, which):
        subject = getattr(self, which)
        if subject.pool is not self.pool:  # it will empty that pool, which ends its readers
            self.readers = [each for each in self.readers if each[0].pool is not subject.pool]
        subject.compact()

    @rule(rows=st.lists(st.tuples(ids, data), max_size=5))
    def merge(self, rows):
        other = ByteStreams()
        for place, (_, record) in enumerate(rows):
            other.write(place, record)
        if fits(self.streams.merge, other, [id for id, _ in rows]):
            for id, record in rows:
                self.extend(id, record)

    @rule(which=st.sampled_from(["streams", "table"]), mapped=st.booleans())
    def save_and_load(self, which, mapped):
        """What is loaded has a pool of its own, and goes on in the other's place."""
        getattr(self, which).save(which)
        setattr(self, which, load(which, mmap=mapped))

    @invariant()
    def everything_reads_back(self):
        assert split(*self.streams.export()) == self.by_id
        assert list(self.table) == list(self.terms)
        assert self.table.find_many(list(self.terms)).tolist() == list(self.terms.values())
        for writer, model in self.writers:
            assert ByteSliceReader(self.pool, writer.start, writer.address).read() == model
        for address, record in self.appended:
            assert self.pool.read_bytes(address, len(record)) == record

    def teardown(self):
        for reader, rest in getattr(self, "readers", []):
            assert reader.read() == rest


TestSharedPool = SharedPool.TestCase
TestSharedPool.settings = settings(max_examples=80, stateful_step_count=60)


def test_histories_in_which_writes_are_put_off(eager):
    places = set()

    class Waiting(SharedPool):
        """Ids lie in two ranges, and nothing is read until a rule reads it."""

        @initialize()
        def begin(self):
            super().begin(RecyclingAllocator, None)

        @rule(rows=st.lists(st.tuples(ids, values), min_size=2), singly=st.booleans())
        def write_scattered(self, rows, singly):
            rows = [(id + 8192 * (place % 2), value) for place, (id, value) in enumerate(rows)]
            if singly:
                for row in rows:
                    self.write_by_id(*row)
            else:
                self.write_batch(rows, False)

        @invariant()
        def everything_reads_back(self):
            places.add(eager(self.streams))
            assert len(self.streams) == len(self.by_id)

        def teardown(self):
            if hasattr(self, "pool"):
                super().everything_reads_back()
            super().teardown()

    run_state_machine_as_test(Waiting, settings=settings(max_examples=40, stateful_step_count=50))
    assert places == {None, "queue", "ranges"}
