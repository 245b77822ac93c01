"""What the races of single calls use: a web server's log, unlike any other workload here.

A name that begins with `new_` or `own_` is made afresh for each run: empty, or as a copy.
"""

import copy
import importlib
import io
import itertools
import operator
import pickle
import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import cybytepool
from bench import build
from bench.workloads import Array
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
)

MOST_SOUGHT = 20_000
FIELDS = {"status": "int16", "seconds": "float64", "agent": str}
LISTED = [(name, "list") for name in FIELDS]


def grouped(keys: Iterable[Any], values: Iterable[Any]) -> defaultdict[Any, list[Any]]:
    lists = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        lists[key].append(value)
    return lists


def group_arrays(keys: Array, values: Array) -> tuple[Array, Array, Array]:
    """As NumPy would: the keys in order, where each one's values begin, and the values."""
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return keys[starts], starts, values[order]


def index_of(texts: Iterable[str]) -> defaultdict[str, list[int]]:
    postings = defaultdict(list)
    for doc, text in enumerate(texts):
        for word in set(re.findall(r"\w+", text.lower())):
            postings[word].append(doc)
    return postings


def extend(lists: Any, keys: Iterable[Any], more: Iterable[Any]) -> None:
    for key, values in zip(keys, more, strict=True):
        lists[key] += values


def append(lists: Any, keys: Iterable[Any], values: Iterable[Any]) -> None:
    for key, value in zip(keys, values, strict=True):
        lists[key].append(value)


def csr(strings: Iterable[Any]) -> tuple[Array, Array]:
    strings = list(strings)
    offsets = np.fromiter(itertools.accumulate(map(len, strings), initial=0), np.int64)
    return offsets, np.frombuffer(b"".join(strings), np.uint8)


def dump(what: object, path: str) -> None:
    """As save() does, it waits for the disk."""
    with open(path, "wb") as file:
        pickle.dump(what, file, 5)
        file.flush()
        cybytepool.storage.replacing.sync(file.fileno())


def undump(path: str) -> Any:
    return pickle.loads(Path(path).read_bytes())


def read_all(writer: ByteSliceWriter, method: str) -> list[int]:
    reader = ByteSliceReader(writer.pool, writer.start, writer.address)
    return list(iter(lambda: None if reader.eof() else getattr(reader, method)(), None))


def rows_in(rows: MultiMap) -> dict[str, list[tuple[Any, ...]]]:
    return {
        key: list(zip(*(array.tolist() for array in fields.values()), strict=True))
        for key, fields in rows.items()
    }


def lists_in(grouped: Any) -> list[tuple[Any, ...]]:
    import pyarrow as pa

    return sorted(zip(*pa.table(grouped).to_pydict().values(), strict=True))


def in_tens(items: Any) -> list[Any]:
    return [items[start : start + 10] for start in range(0, len(items), 10)]


def filled(made: Any, *columns: Any) -> Any:
    made.add_many(*columns)
    return made


def drained(made: MultiMap) -> MultiMap:
    """So that no race pays for the writes that it put off."""
    next(iter(made.values()))
    return made


class Inputs:
    def __init__(self, size: int) -> None:
        self._size = size
        self._random = np.random.default_rng(size)
        helpers = (
            grouped,
            group_arrays,
            index_of,
            extend,
            append,
            csr,
            dump,
            undump,
            read_all,
            rows_in,
            lists_in,
            array,
        )
        modules = copy, io, itertools, operator, pickle, re, sys
        self._modules = {each.__name__: each for each in (*helpers, *modules, defaultdict)}
        self._modules |= {"np": np, "FIELDS": FIELDS, "LISTED": LISTED, **vars(cybytepool)}

    def _sample(self, items: list[Any]) -> list[Any]:
        return [items[i] for i in self._random.integers(len(items), size=MOST_SOUGHT)][: self._size]

    # The rows. A visitor has eight on average, and the busiest have thousands.

    @cached_property
    def id_array(self) -> Array:
        draws = (self._random.beta(0.5, 2, self._size) * (self._size // 7)).astype(int)
        distinct, ranks = np.unique(draws, return_inverse=True)
        return self._random.permutation(len(distinct))[ranks].astype(np.uint32)

    @cached_property
    def key_array(self) -> Array:
        """A time and a machine's number, as many services' ids are."""
        return (1_700_000_000_000 + 977 * self.id_array.astype(np.int64)) << 22 | self.id_array % 48

    @cached_property
    def value_array(self) -> Array:
        return self._random.lognormal(6, 2.5, self._size).astype(np.int64)

    @cached_property
    def paths(self) -> list[str]:
        return [f"/shop/{'abcdefg'[: id % 7]}/item?id={id * 7919:x}" for id in self.ids]

    @cached_property
    def records(self) -> list[bytes]:
        return [b"GET %d %s\n" % (value, b"ok" * (value % 9)) for value in self.values]

    @cached_property
    def table(self) -> dict[str, Any]:
        agents = np.array([f"browser/{version}.0" for version in range(40)], object)
        return {
            "status": (200 + self.value_array % 5 * 100).astype(np.int16),
            "seconds": self.value_array / 1000,
            "agent": agents[self.value_array % 40],
        }

    @cached_property
    def texts(self) -> list[str]:
        """Of twelve words each."""
        ranks = self._random.zipf(1.3, (self._size // 12, 12)) % self._size
        return [" ".join(f"W{rank * 37:x}" for rank in row) + "." for row in ranks.tolist()]

    @cached_property
    def sales(self) -> Any:
        import pyarrow as pa

        return pa.table(
            {
                "items": pa.array(self.value_array, mask=self.value_array % 10 == 0),
                "agent": pa.array(self.table["agent"]).dictionary_encode(),
                "paid": pa.array([Decimal(value).scaleb(-2) for value in self.values]),
            }
        )

    visits = cached_property(lambda it: it.pyarrow.table({"key": it.key_array, **it.table}))
    ids = cached_property(lambda it: it.id_array.tolist())
    keys = cached_property(lambda it: it.key_array.tolist())
    values = cached_property(lambda it: it.value_array.tolist())
    bytes_ = cached_property(lambda it: [value & 255 for value in it.values])
    rows = cached_property(
        lambda it: list(zip(*(c.tolist() for c in it.table.values()), strict=True))
    )
    tokens = cached_property(lambda it: [cybytepool.split_words(text) for text in it.texts])
    words = cached_property(lambda it: it._sample(list(it.postings)))
    offsets = cached_property(lambda it: csr(it.records)[0])
    flat = cached_property(lambda it: b"".join(it.records))
    view = cached_property(lambda it: memoryview(it.flat))
    own_out = own_buffer = property(lambda it: bytearray(16))

    # What the loops go through

    turns = cached_property(lambda it: range(min(it._size, MOST_SOUGHT)))
    few_turns = cached_property(lambda it: range(100))
    places = cached_property(lambda it: it._sample(range(len(it.flat) - 16)))
    some_ids = cached_property(lambda it: it._sample(range(len(it.bytearrays))))
    some_keys = cached_property(lambda it: it._sample(list(it.lists)))
    some_paths = cached_property(lambda it: it._sample(list(it.row_lists)))
    backwards = cached_property(lambda it: np.arange(len(it.bytearrays))[::-1].tolist())
    old_keys = cached_property(lambda it: list(it.lists)[::2])
    id_tens = cached_property(lambda it: in_tens(it.some_ids))
    doc_tens = cached_property(lambda it: in_tens(it._sample(range(len(it.texts)))))
    key_tens = cached_property(lambda it: in_tens(it.some_keys))
    path_tens = cached_property(lambda it: in_tens(it.some_paths))
    id_records = cached_property(lambda it: list(zip(it.ids, it.records, strict=True)))
    id_values = cached_property(lambda it: list(zip(it.ids, it.values, strict=True)))
    key_values = cached_property(lambda it: list(zip(it.keys, it.values, strict=True)))
    path_rows = cached_property(lambda it: list(zip(it.paths, it.rows, strict=True)))
    id_batches = cached_property(
        lambda it: list(zip(in_tens(it.ids), in_tens(it.values), strict=True))
    )
    key_batches = cached_property(
        lambda it: list(zip(in_tens(it.keys), in_tens(it.values), strict=True))
    )

    # Our structures, filled

    @cached_property
    def pool(self) -> ByteBlockPool:
        return self.own_pool

    @property
    def own_pool(self) -> ByteBlockPool:
        pool = ByteBlockPool()
        pool.append(self.flat)
        return pool

    @cached_property
    def term_places(self) -> list[tuple[int, int, int]]:
        """In `term_pool`, and in `flat` with their ends."""
        addresses = [self.term_pool.append_term(record) for record in self.records]
        offsets = self.offsets.tolist()
        return self._sample(list(zip(addresses, offsets, offsets[1:], strict=False)))

    def _stream(self, method: str, items: list[Any]) -> tuple[ByteBlockPool, int, int]:
        writer = ByteSliceWriter(ByteBlockPool())
        for item in items:
            getattr(writer, method)(item)
        return writer.pool, writer.start, writer.address

    @cached_property
    def chains(self) -> list[tuple[int, int, bytes]]:
        """Short streams in `chain_pool`: their two addresses, and their bytes."""
        chains = []
        for data in self._sample(self.bytearrays):
            writer = ByteSliceWriter(self.chain_pool)
            writer.write(data)
            chains.append((writer.start, writer.address, bytes(data)))
        return chains

    @property
    def new_markers(self) -> list[int]:
        """Of full slices in `chain_pool`."""
        writers = [ByteSliceWriter(self.chain_pool) for _ in self.turns]
        for writer in writers:
            writer.write(b"full")
        return [writer.address for writer in writers]

    @property
    def own_streams(self) -> ByteStreams:
        streams = ByteStreams()
        streams.write_many(self.id_array, self.offsets, self.flat)
        streams.read(0)
        return streams

    @cached_property
    def vint_streams(self) -> ByteStreams:
        streams = ByteStreams()
        streams.write_vints(self.id_array, self.value_array)
        return streams

    def _of_sales(self, name: str) -> MultiMap:
        return filled(
            MultiMap(int, self.sales.schema.field(name)), self.key_array, self.sales[name]
        )

    def _saved(self, ours: Any, theirs: Any, path: str) -> str:
        ours.save(path)
        dump(theirs, path + ".pickle")
        return path

    term_pool = cached_property(lambda it: ByteBlockPool())
    chain_pool = cached_property(lambda it: ByteBlockPool())
    recycler = cached_property(lambda it: RecyclingAllocator())
    line_chain = cached_property(lambda it: it._stream("write", it.records))
    vint_chain = cached_property(lambda it: it._stream("write_vint", it.values))
    zint_chain = cached_property(lambda it: it._stream("write_zint", it.values))
    own_reader = property(lambda it: ByteSliceReader(*it.line_chain))
    own_chain_reader = property(lambda it: ByteSliceReader(it.chain_pool, *it.chains[0][:2]))
    own_vints = property(lambda it: ByteSliceReader(*it.vint_chain))
    own_zints = property(lambda it: ByteSliceReader(*it.zint_chain))
    streams = cached_property(lambda it: it.own_streams)
    own_terms = property(lambda it: filled(TermTable(), it.paths))
    terms = cached_property(lambda it: it.own_terms)
    integers = cached_property(lambda it: filled(IntTable(), it.key_array))
    own_map = property(lambda it: drained(filled(it.new_map, it.key_array, it.value_array)))
    map_ = cached_property(lambda it: it.own_map)
    twin = cached_property(lambda it: it.own_map)
    own_rows = property(lambda it: drained(filled(it.new_rows, it.paths, it.table)))
    row_map = cached_property(lambda it: it.own_rows)
    pickles = cached_property(lambda it: [pickle.dumps(each, 5) for each in (it.map_, it.lists)])
    nulls = cached_property(lambda it: it._of_sales("items"))
    categories = cached_property(lambda it: it._of_sales("agent"))
    decimals = cached_property(lambda it: it._of_sales("paid"))
    own_index = property(lambda it: filled(InvertedIndex(), it.texts))
    index = cached_property(lambda it: it.own_index)
    map_file = cached_property(lambda it: it._saved(it.map_, it.lists, "map"))
    index_file = cached_property(lambda it: it._saved(it.index, it.postings, "index"))

    # Their built-in counterparts

    own_file = property(lambda it: io.BytesIO(it.flat))
    own_numbers = property(lambda it: iter(array("q", it.values)))
    id_lists = cached_property(lambda it: dict(sorted(grouped(it.ids, it.records).items())))
    own_bytearrays = property(lambda it: [bytearray().join(x) for x in it.id_lists.values()])
    bytearrays = cached_property(lambda it: it.own_bytearrays)
    arrays = cached_property(
        lambda it: [array("q", x) for _, x in sorted(grouped(it.ids, it.values).items())]
    )
    path_ids = cached_property(lambda it: {path: id for id, path in enumerate(it.path_list)})
    own_path_ids = property(lambda it: {path.encode(): 0 for path in it.path_list})
    path_list = cached_property(lambda it: list(it.row_lists))
    key_ids = cached_property(lambda it: {key: id for id, key in enumerate(it.key_list)})
    key_index = cached_property(lambda it: it.pandas.Index(it.key_list))
    key_list = cached_property(lambda it: list(it.lists))
    own_lists = property(lambda it: grouped(it.keys, it.values))
    lists = cached_property(lambda it: it.own_lists)
    twin_lists = cached_property(lambda it: grouped(it.key_array.tolist(), it.value_array.tolist()))
    own_row_lists = property(lambda it: grouped(it.paths, it.rows))
    row_lists = cached_property(lambda it: it.own_row_lists)
    null_lists = cached_property(lambda it: grouped(it.keys, it.sales["items"].to_pylist()))
    agent_lists = cached_property(lambda it: grouped(it.keys, it.table["agent"]))
    paid_lists = cached_property(lambda it: grouped(it.keys, it.sales["paid"].to_pylist()))
    own_postings = property(lambda it: index_of(it.texts))
    postings = cached_property(lambda it: it.own_postings)
    lengths = cached_property(lambda it: [len(each) for each in it.tokens])

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        places = [place for tokens in self.tokens for place in range(len(tokens))]
        return grouped(itertools.chain(*self.tokens), places)

    @cached_property
    def vectorizer(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        return CountVectorizer(token_pattern=r"\w+").fit(self.texts)

    # Empty ones

    new_pool = property(lambda it: ByteBlockPool())
    new_writer = property(lambda it: ByteSliceWriter(ByteBlockPool()))
    new_streams = property(lambda it: ByteStreams())
    new_terms = property(lambda it: TermTable())
    new_integers = property(lambda it: IntTable())
    new_map = property(lambda it: MultiMap(int, int))
    new_rows = property(lambda it: MultiMap(str, FIELDS))
    new_visits = property(lambda it: MultiMap(it.visits.schema.field("key"), it.visits.schema))
    new_index = property(lambda it: InvertedIndex())
    new_file = property(lambda it: io.BytesIO())
    new_bytearray = property(lambda it: bytearray())
    new_array = property(lambda it: array("q"))
    new_bytearrays = property(lambda it: [bytearray() for _ in it.id_lists])
    new_arrays = property(lambda it: [array("q") for _ in it.id_lists])
    new_ids = property(lambda it: {})
    new_lists = property(lambda it: defaultdict(list))

    # For cimport, beside C++

    @cached_property
    def log(self) -> Any:
        paths, texts = ([each.encode() for each in it] for it in (self.paths, self.texts))
        columns = self.id_array, self.key_array, self.value_array.view(np.uint64)
        return self.native.Log(*columns, csr(self.records), csr(paths), csr(texts))

    pandas = cached_property(lambda it: importlib.import_module("pandas"))
    pyarrow = cached_property(lambda it: importlib.import_module("pyarrow"))
    native = cached_property(lambda it: build.native("each_call"))
    own_log = property(lambda it: it.native.Log(*it.log.columns))
    new_paths = property(lambda it: MultiMap(str, int))
    new_floats = property(lambda it: MultiMap(int, float))
    new_cpp = property(lambda it: build.native("each_call_in_cpp").Containers(*it.log.columns))

    def _cpp(self, method: str, call: str) -> Any:
        made = self.new_cpp
        getattr(made, method)(call)
        return made

    cpp_lines = cached_property(lambda it: it._cpp("on_string", "append"))
    cpp_vints = cached_property(lambda it: it._cpp("on_string", "push_back a vint"))
    own_cpp_streams = property(lambda it: it._cpp("on_strings", "push_back a vint"))
    cpp_streams = cached_property(lambda it: it.own_cpp_streams)
    cpp_terms = cached_property(lambda it: it._cpp("on_terms", "find or add"))
    cpp_integers = cached_property(lambda it: it._cpp("on_integers", "find or add"))
    cpp_map = cached_property(lambda it: it._cpp("on_map", "push_back"))
    cpp_index = cached_property(lambda it: it._cpp("on_index", "split and post"))
