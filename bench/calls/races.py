"""Each call, and what would stand in its place. inputs.py has the names that they use."""

from typing import NamedTuple


class Race(NamedTuple):
    ours: str
    theirs: str
    loop: str = ""  # as it follows `for`
    same: str = "ours, theirs"  # a pair that must be equal afterwards; those two are the results
    labels: tuple[str, str] | None = None  # for the two, if their code will not do

    @property
    def name(self) -> str:
        return (self.labels or self)[0]


TURNS, FEW_TURNS, RECORDS, VALUES = (
    "_ in turns", "_ in few_turns", "record in records", "value in values"
)  # fmt: skip
PLACES, IDS, KEYS, PATHS = (
    "at in places",
    "id in some_ids",
    "key in some_keys",
    "path in some_paths",
)
EMPTY = "[*map(len, ours)], [*map(len, theirs)]"
BUFFERS = "(ours, own_out), (theirs, own_buffer)"

UNPICKLED = "pickle.loads(ours), pickle.loads(theirs)"
SAVED = "load('ours'), undump('theirs')"

POOL = [
    Race("ByteBlockPool()", "io.BytesIO()", TURNS),
    Race("new_pool.append(record)", "new_file.write(record)", RECORDS, "new_pool, new_file"),
    Race("new_pool.append(flat)", "new_file.write(flat)", "", "new_pool, new_file"),
    Race(
        "new_pool.append_term(record)",
        "new_file.write(len(record).to_bytes() + record)",
        RECORDS,
        "[new_pool.term(at) for at in ours], records",
    ),
    Race("pool.read_byte(at)", "flat[at]", PLACES),
    Race("pool.read_bytes(at, 16)", "flat[at : at + 16]", PLACES),
    Race("pool.read_bytes(1, len(flat) - 1)", "flat[1:]"),
    Race(
        "pool.read_into(at, own_out)",
        "(own_file.seek(at), own_file.readinto(own_buffer))",
        PLACES,
        "own_out, own_buffer",
    ),
    Race("term_pool.term(at)", "view[start:end]", "at, start, end in term_places"),
    Race("pool.block(0)", "view[:32768]", TURNS, "ours[0][:99], theirs[0][:99]"),
    Race("pool.position", "own_file.tell()", TURNS, "ours[0], len(flat)"),
    Race("new_pool.new_slice()", "bytearray(5)", TURNS, "ours[1], len(theirs[0])"),
    Race(
        "chain_pool.alloc_slice(marker)",
        "bytearray(14)",
        "marker in new_markers",
        "ours[1] - ours[0], len(theirs[0])",
    ),
    Race("new_pool.next_buffer()", "bytearray(32768)", FEW_TURNS, "new_pool.num_blocks, 100"),
    Race("own_pool.reset()", "own_file.truncate(0)", "", "own_pool, own_file"),
    Race("copy.copy(pool)", "bytearray(flat)"),
    Race("pickle.dumps(pool, 5)", "pickle.dumps(flat, 5)", "", UNPICKLED),
    Race(
        "recycler.recycle([recycler.get_block()])",
        "memoryview(bytearray(32768))",
        TURNS,
        "recycler.free_blocks(9), 1",
    ),
]

WRITTEN, CHAINS = "new_writer, new_file", "start, end, data in chains"
SLICES = [
    Race("ByteSliceWriter(new_pool)", "io.BytesIO()", TURNS),
    Race("new_writer.init()", "io.BytesIO()", TURNS, "new_writer.start > 0, True"),
    Race(
        "ByteSliceWriter(chain_pool, end).address",
        "io.BytesIO(data).seek(0, 2)",
        CHAINS,
        "ours, [end for _, end, _ in chains]",
    ),
    Race("new_writer.write(record)", "new_file.write(record)", RECORDS, WRITTEN),
    Race("new_writer.write(flat)", "new_file.write(flat)", "", WRITTEN),
    Race("new_writer.writelines(records)", "new_file.writelines(records)", "", WRITTEN),
    Race(
        "new_writer.write_byte(byte)",
        "new_bytearray.append(byte)",
        "byte in bytes_",
        "new_writer, new_bytearray",
    ),
    Race(
        "new_writer.write_vint(value)",
        "new_array.append(value)",
        VALUES,
        "read_all(new_writer, 'read_vint'), new_array",
    ),
    Race(
        "new_writer.write_zint(value)",
        "new_array.append(value)",
        VALUES,
        "read_all(new_writer, 'read_zint'), new_array",
    ),
    Race("new_writer.tell()", "new_file.tell()", TURNS),
    Race("new_writer.address", "new_file.tell()", TURNS),
    Race(
        "ByteSliceReader(chain_pool, start, end).read()",
        "io.BytesIO(data).read()",
        CHAINS,
    ),
    Race(
        "own_chain_reader.init(start, end)",
        "io.BytesIO(data)",
        CHAINS,
        "own_chain_reader.read(), theirs[-1]",
    ),
    Race("own_reader.read(8)", "own_file.read(8)", VALUES),
    Race("own_reader.read()", "(own_file.read(1), own_file.read())", "", "ours, b''.join(theirs)"),
    Race("own_reader.readinto(own_out)", "own_file.readinto(own_buffer)", TURNS, BUFFERS),
    Race("own_reader.readline()", "own_file.readline()", VALUES),
    Race("list(own_reader)", "list(own_file)"),
    Race("own_reader.readlines()", "own_file.readlines()"),
    Race("own_reader.read_byte()", "own_file.read(1)[0]", VALUES),
    Race("own_vints.read_vint()", "next(own_numbers)", VALUES),
    Race("own_zints.read_zint()", "next(own_numbers)", VALUES),
    Race("own_reader.skip(8)", "own_file.seek(8, 1)", VALUES, "own_reader.tell(), own_file.tell()"),
    Race("own_reader.seek(at)", "own_file.seek(at)", PLACES),
    Race("own_reader.tell()", "own_file.tell()", TURNS),
    Race("own_reader.eof()", "own_file.tell() == len(flat)", TURNS),
]

VINTS_WRITTEN = "new_streams.export_vints()[1], [*itertools.chain(*new_arrays)]"
STREAMS = [
    Race("ByteStreams()", "[]", TURNS),
    Race(
        "new_streams.write(id, record)",
        "new_bytearrays[id].extend(record)",
        "id, record in id_records",
        "new_streams, new_bytearrays",
    ),
    Race(
        "new_streams.write_vint(id, value)",
        "new_arrays[id].append(value)",
        "id, value in id_values",
        VINTS_WRITTEN,
    ),
    Race(
        "new_streams.write_vints(ten_ids, ten_values)",
        "append(new_arrays, ten_ids, ten_values)",
        "ten_ids, ten_values in id_batches",
        VINTS_WRITTEN,
    ),
    Race(
        "new_streams.write_vints(id_array, value_array)",
        "group_arrays(id_array, value_array)",
        "",
        "new_streams.export_vints()[1], theirs[2]",
    ),
    Race(
        "new_streams.write_many(id_array, offsets, flat)",
        "extend(new_bytearrays, ids, records)",
        "",
        "new_streams, new_bytearrays",
    ),
    Race("streams.read(id)", "bytes(bytearrays[id])", IDS),
    Race("vint_streams.read_vints(id)", "np.array(arrays[id])", IDS),
    Race("streams.reader(id).read(9)", "io.BytesIO(bytearrays[id]).read(9)", IDS),
    Race("streams.export(ten_ids)", "csr(bytearrays[id] for id in ten_ids)", "ten_ids in id_tens"),
    Race("streams.export()", "csr(bytearrays)"),
    Race("vint_streams.export_vints()", "csr(arrays)", "", "ours[1], theirs[1].view(int)"),
    Race(
        "vint_streams.export_vints(ids=ten_ids)[1]",
        "np.concatenate([arrays[id] for id in ten_ids])",
        "ten_ids in id_tens",
    ),
    Race(
        "own_streams.merge(streams)",
        "extend(own_bytearrays, range(len(bytearrays)), bytearrays)",
        "",
        "own_streams, own_bytearrays",
    ),
    Race(
        "own_streams.compact()",
        "csr(own_bytearrays)",
        "",
        "(own_streams.export(), own_streams.pool.position), (theirs, 0)",
    ),
    Race(
        "own_streams.merge(streams, backwards)",
        "extend(own_bytearrays, backwards, bytearrays)",
        "",
        "own_streams, own_bytearrays",
    ),
    Race("copy.copy(streams)", "[*map(bytearray, bytearrays)]"),
    Race("streams.save('ours')", "dump(bytearrays, 'theirs')", "", SAVED),
    Race("own_streams.clear()", "own_bytearrays.clear()", "", "own_streams, own_bytearrays"),
    Race("len(streams)", "len(bytearrays)", TURNS),
]

TABLES = [
    Race("TermTable()", "{}", TURNS, EMPTY),
    Race("IntTable()", "{}", TURNS, EMPTY),
    Race("new_terms.add(path)", "new_ids.setdefault(path, len(new_ids))", "path in paths"),
    Race("terms.find(path)", "path_ids.get(path, -1)", PATHS),
    Race("path in terms", "path in path_ids", PATHS),
    Race("terms[id]", "path_list[id]", IDS),
    Race("list(terms)", "list(path_ids)"),
    Race("new_terms.add_many(paths)", "[new_ids.setdefault(it, len(new_ids)) for it in paths]"),
    Race("terms.find_many(paths)", "[path_ids.get(it, -1) for it in paths]"),
    Race(
        "terms.find_many(ten_paths)",
        "np.array([path_ids.get(it, -1) for it in ten_paths])",
        "ten_paths in path_tens",
    ),
    Race("terms.sorted_ids()", "sorted(range(len(path_list)), key=path_list.__getitem__)"),
    Race("terms.export()", "csr(map(str.encode, path_list))"),
    Race(
        "own_terms.compact()",
        "csr(map(str.encode, path_list))",
        "",
        "(own_terms.export(), own_terms.pool.position), (theirs, 0)",
    ),
    Race("own_terms.clear()", "own_path_ids.clear()", "", "len(own_terms), len(own_path_ids)"),
    Race("pickle.dumps(terms, 5)", "pickle.dumps(path_list, 5)", "", UNPICKLED),
    Race("new_integers.add(key)", "new_ids.setdefault(key, len(new_ids))", "key in keys"),
    Race("integers.find(key)", "key_ids.get(key, -1)", KEYS),
    Race("key in integers", "key in key_ids", KEYS),
    Race("key + 1 in integers", "key + 1 in key_ids", KEYS),
    Race("integers[id]", "key_list[id]", IDS),
    Race("list(integers)", "list(key_ids)"),
    Race("new_integers.add_many(key_array)", "pandas.factorize(key_array)[0]"),
    Race("integers.find_many(key_array)", "key_index.get_indexer(key_array)"),
    Race("integers.sorted_ids()", "integers.export().argsort()"),
    Race("integers.export()", "np.fromiter(key_ids, int)"),
    Race("copy.copy(integers)", "key_ids.copy()", "", "ours, [*theirs]"),
]

FILLED, ROWS_ADDED = "new_map, new_lists", "rows_in(new_rows), new_lists"
CHANGED = "own_map, own_lists"
MAP = [
    Race("MultiMap(int, int)", "defaultdict(list)", FEW_TURNS),
    Race(
        "new_map.add(key, value)",
        "new_lists[key].append(value)",
        "key, value in key_values",
        FILLED,
    ),
    Race(
        "new_rows.add(path, row)",
        "new_lists[path].append(row)",
        "path, row in path_rows",
        ROWS_ADDED,
    ),
    Race(
        "new_map.add_many(ten_keys, ten_values)",
        "append(new_lists, ten_keys, ten_values)",
        "ten_keys, ten_values in key_batches",
        FILLED,
    ),
    Race("new_map.add_many(keys, values)", "append(new_lists, keys, values)", "", FILLED),
    Race(
        "new_map.add_many(key_array, value_array)",
        "group_arrays(key_array, value_array)",
        "",
        "new_map.get_many(theirs[0])[1], theirs[2]",
    ),
    Race("new_rows.add_many(paths, rows)", "append(new_lists, paths, rows)", "", ROWS_ADDED),
    Race("new_rows.add_many(paths, table)", "append(new_lists, paths, rows)", "", ROWS_ADDED),
    Race(
        "new_visits.add_many(visits)",
        "visits.group_by('key', use_threads=False).aggregate(LISTED)",
        "",
        "lists_in(new_visits), lists_in(theirs)",
    ),
    Race(
        "MultiMap.from_table(visits, 'key')",
        "visits.group_by('key', use_threads=False).aggregate(LISTED)",
        "",
        "lists_in(ours), lists_in(theirs)",
    ),
    Race("key in map_", "key in lists", KEYS),
    Race("map_[key]", "lists[key]", KEYS),
    Race("map_[key]", "np.array(lists[key])", KEYS),
    Race("len(map_)", "len(lists)", TURNS),
    Race("map_.get(key, last=2)", "np.array(lists[key][-2:])", KEYS),
    Race("row_map[path]", "dict(zip(FIELDS, map(np.array, zip(*row_lists[path]))))", PATHS),
    Race(
        "row_map.get(path, fields='seconds')['seconds']",
        "np.array([row[1] for row in row_lists[path]])",
        PATHS,
    ),
    Race("nulls[key]", "np.array(null_lists[key], object)", KEYS),
    Race("categories[key]", "np.array(agent_lists[key], object)", KEYS),
    Race("decimals[key]", "np.array(paid_lists[key], object)", KEYS),
    Race(
        "map_.get_many(ten_keys)[1]",
        "np.array([value for key in ten_keys for value in lists[key]])",
        "ten_keys in key_tens",
    ),
    Race(
        "map_.get_many(some_keys)[1]",
        "np.array([value for key in some_keys for value in lists[key]])",
    ),
    Race(
        "map_.counts(ten_keys)",
        "np.array([len(lists[key]) for key in ten_keys])",
        "ten_keys in key_tens",
    ),
    Race("map_.counts()", "np.fromiter(map(len, lists.values()), int)"),
    Race("list(map_)", "list(lists)"),
    Race("list(reversed(map_.keys()))", "list(reversed(lists.keys()))"),
    Race("list(row_map)", "list(row_lists)"),
    Race("list(map_.values())", "list(lists.values())"),
    Race("list(map_.values())", "[np.array(it) for it in lists.values()]"),
    Race("dict(map_.items())", "{key: np.array(it) for key, it in lists.items()}"),
    Race("map_.export()[2]", "np.fromiter(itertools.chain(*lists.values()), int)"),
    Race(
        "map_.export(last=2, min_count=9)[2]",
        "np.array([x for it in lists.values() if len(it) >= 9 for x in it[-2:]])",
    ),
    Race(
        "map_.to_arrow().read_all()['value']",
        "pyarrow.table({'key': list(lists), 'value': list(lists.values())})['value']",
        "",
        "ours.to_pylist(), theirs.to_pylist()",
    ),
    Race("own_map.pop(key)", "np.array(own_lists.pop(key))", "key in old_keys"),
    Race("own_map.__delitem__(key)", "own_lists.__delitem__(key)", "key in old_keys", CHANGED),
    Race(
        "own_map.remove_many(old_keys)",
        "[own_lists.__delitem__(it) for it in old_keys]",
        "",
        CHANGED,
    ),
    Race(
        "own_map.trim(3)", "[it.__delitem__(slice(-3)) for it in own_lists.values()]", "", CHANGED
    ),
    Race(
        "own_map.trim(first=3)",
        "[it.__delitem__(slice(3, None)) for it in own_lists.values()]",
        "",
        CHANGED,
    ),
    Race("own_map.sort()", "[it.sort() for it in own_lists.values()]", "", CHANGED),
    Race(
        "own_map.sort(descending=True)",
        "[it.sort(reverse=True) for it in own_lists.values()]",
        "",
        CHANGED,
    ),
    Race(
        "own_rows.sort('seconds')",
        "[it.sort(key=operator.itemgetter(1)) for it in own_row_lists.values()]",
        "",
        "rows_in(own_rows), own_row_lists",
    ),
    Race(
        "own_map.sort(unique=True)",
        "{key: sorted(set(it)) for key, it in lists.items()}",
        "",
        "own_map, theirs",
    ),
    Race("own_map.merge(map_)", "extend(own_lists, lists, lists.values())", "", CHANGED),
    Race("map_ == twin", "lists == twin_lists"),
    Race(
        "own_map.compact()",
        "{key: array('q', it) for key, it in lists.items()}",
        "",
        "(own_map, own_map.bytes_used < map_.bytes_used), (theirs, True)",
    ),
    Race("own_map.clear()", "own_lists.clear()", "", CHANGED),
    Race("copy.copy(map_)", "{key: it.copy() for key, it in lists.items()}"),
    Race("pickle.dumps(map_, 5)", "pickle.dumps(lists, 5)", "", UNPICKLED),
    Race("pickle.loads(pickles[0])", "pickle.loads(pickles[1])"),
    Race("map_.save('ours')", "dump(lists, 'theirs')", "", SAVED),
    Race("load(map_file)", "undump(map_file + '.pickle')"),
    Race("load(map_file, mmap=True)[keys[0]]", "undump(map_file + '.pickle')[keys[0]]"),
    Race(
        "map_.bytes_used",
        "sys.getsizeof(lists)",
        TURNS,
        "ours[0], map_.__sizeof__() - object.__sizeof__(map_)",
    ),
]

INDEX = [
    Race("InvertedIndex()", "defaultdict(list)", FEW_TURNS),
    Race("split_words(text)", r"re.findall(r'\w+', text.lower())", "text in texts"),
    Race(
        "new_index.add(text)",
        r"append(new_lists, re.findall(r'\w+', text.lower()), range(12))",
        "text in texts",
        "{it: new_index.positions(it) for it in new_index.terms}, new_lists",
    ),
    Race(
        "new_index.add(twelve)",
        "append(new_lists, twelve, range(12))",
        "twelve in tokens",
        "{it: new_index.positions(it) for it in new_index.terms}, new_lists",
    ),
    Race("new_index.add_many(texts)", "index_of(texts)", "", "new_index, theirs"),
    Race("index.postings(word)[0]", "np.array(postings[word])", "word in words"),
    Race("index.positions(word)", "np.array(positions[word])", "word in words"),
    Race("index.doc_lengths()", "np.array(lengths)"),
    Race("index.doc_lengths(ten)", "np.array([lengths[it] for it in ten])", "ten in doc_tens"),
    Race("index.num_tokens", "len(lengths) * 12", TURNS),
    Race(
        "index.doc_frequencies()",
        "np.fromiter(map(len, postings.values()), int)",
        "",
        "np.sort(ours), np.sort(theirs)",
    ),
    Race("index.terms.find(word) >= 0", "word in postings", "word in words"),
    Race("index.terms.find_many(words) >= 0", "[word in postings for word in words]"),
    Race("index.count(texts).nnz", "vectorizer.transform(texts).nnz"),
    Race("index.count(texts[:1]).nnz", "vectorizer.transform(texts[:1]).nnz", FEW_TURNS),
    Race("index.to_csc().nnz", "len(np.fromiter(itertools.chain(*postings.values()), int))"),
    Race(
        "own_index.merge(index)",
        "extend(own_postings, postings, ([n + len(texts) for n in x] for x in postings.values()))",
        "",
        "own_index, own_postings",
    ),
    Race(
        "own_index.compact()",
        "{word: array('i', it) for word, it in postings.items()}",
        "",
        "(own_index, own_index.bytes_used < index.bytes_used), (theirs, True)",
    ),
    Race("own_index.clear()", "own_postings.clear()", "", "own_index, own_postings"),
    Race("index.save('ours')", "dump(postings, 'theirs')", "", SAVED),
    Race("load(index_file)", "undump(index_file + '.pickle')"),
]


def cimported(
    ours: str, theirs: str, *calls: tuple[str, str], same: str = "ours, theirs"
) -> list[Race]:
    """In the code of each side, {} stands for the name of its call."""
    return [
        Race(f"native.{ours.format(repr(one))}", theirs.format(repr(other)), "", same, (one, other))
        for one, other in calls
    ]


WRITE_ONE = "write_one_stream({}, new_pool, log)", "new_cpp.on_string({})"
SAME_STREAM = "ByteSliceReader(new_pool, 0, ours).read(), new_cpp.stream"
SAME_STREAMS = "new_streams, new_cpp.streams"
CIMPORT = [
    *cimported(
        "on_pool({}, new_pool, log)",
        "new_cpp.on_string({})",
        ("pool_append", "append"),
        ("pool_append_term, pool_term", "append with a length"),
        ("pool_new_slice, pool_alloc_slice", "make and reserve"),
        ("writer_start, writer_open", "make"),
        ("pool_next_buffer", "a block, for each 1,000 rows"),
        ("acquire, release", "lock a mutex"),
        ("records_check, records_get", "each view"),
        ("vint_encode, vint_decode, zigzag", "a zint and back"),
    ),
    *cimported(
        "on_pool({}, pool, log)",
        "cpp_lines.on_string({})",
        ("pool_read", "copy"),
        ("pool_read_byte", "at"),
        ("pool_at", "[]"),
    ),
    *cimported(
        *WRITE_ONE,
        ("writer_write", "append"),
        ("writer_write_byte", "push_back"),
        ("writer_write_vint", "push_back a vint"),
        ("writer_write_zint", "push_back a zint"),
        same=SAME_STREAM,
    ),
    *cimported(
        "read_one_stream({}, *line_chain)",
        "cpp_lines.on_string({})",
        ("reader_read_byte", "each byte"),
        ("reader_read", "each piece"),
        ("reader_take, reader_tell", "sum"),
    ),
    *cimported(
        "read_one_stream({}, *vint_chain)",
        "cpp_vints.on_string({})",
        ("reader_read_vint", "each vint"),
    ),
    *cimported(
        "read_one_stream({}, *zint_chain)",
        "cpp_vints.on_string({})",
        ("reader_read_zint", "each vint"),
    ),
    *cimported(
        "write_streams({}, new_streams, log)",
        "new_cpp.on_strings({})",
        ("streams_write", "append"),
        ("streams_write_many", "append"),
        ("streams_write_vint", "push_back a vint"),
        ("streams_write_vints", "push_back a vint"),
        ("streams_commit_vints", "push_back a vint"),
        ("streams_prefetch, pool_reserve", "push_back a vint"),
        same=SAME_STREAMS,
    ),
    *cimported(
        "read_streams({}, vint_streams, own_log)",
        "own_cpp_streams.on_strings({})",
        ("streams_reader", "decode backwards"),
        ("streams_read_vints", "decode backwards"),
        ("streams_take_vints", "decode backwards"),
        ("streams_export_vints", "decode"),
        ("streams_measure, streams_take", "copy backwards"),
        ("streams_export", "copy"),
        same="(ours, own_log.results), (theirs, own_cpp_streams.results)",
    ),
    *cimported(
        "merge_streams(new_streams, vint_streams)",
        "new_cpp.on_strings({}, cpp_streams)",
        ("streams_merge", "append each"),
        same=SAME_STREAMS,
    ),
    *cimported(
        "on_terms({}, new_terms, log)",
        "new_cpp.on_terms({})",
        ("terms_add", "find or add"),
        ("terms_add_many", "find or add"),
    ),
    *cimported(
        "on_terms({}, terms, log)",
        "cpp_terms.on_terms({})",
        ("terms_find", "find or add"),
        ("terms_find_many", "find or add"),
        ("terms_get", "at"),
        ("terms_sort", "sort"),
        ("terms_export", "copy"),
    ),
    *cimported(
        "on_integers({}, new_integers, log)",
        "new_cpp.on_integers({})",
        ("int_keys_add", "find or add"),
        ("int_keys_add_many", "find or add"),
    ),
    *cimported(
        "on_integers({}, integers, log)",
        "cpp_integers.on_integers({})",
        ("int_keys_find", "find or add"),
        ("int_keys_find_many", "find or add"),
        ("int_keys_get", "at"),
    ),
    *cimported("on_map({}, new_map, log)", "new_cpp.on_map({})", ("map_add_integer", "push_back")),
    *cimported("on_map({}, new_floats, log)", "new_cpp.on_map({})", ("map_add_float", "push_back")),
    *cimported(
        "on_map({}, new_paths, log)", "new_cpp.on_map({})", ("bytes_key", "push_back by string")
    ),
    *cimported("on_map({}, map_, log)", "cpp_map.on_map({})", ("map_open, map_next", "each value")),
    *cimported(
        "on_index({}, new_index, log)",
        "new_cpp.on_index({})",
        ("index_add_text", "split and post"),
        ("index_add_texts", "split and post"),
        ("index_add_tokens", "post"),
        same="native.on_index('', new_index, log), new_cpp.on_index('')",
    ),
    *cimported(
        "on_index({}, index, log)",
        "cpp_index.on_index({})",
        ("index_doc_length", "at"),
        ("postings_next, postings_next_position", "each posting"),
    ),
]

RACES = {
    "The pool": POOL,
    "Writers and readers": SLICES,
    "ByteStreams": STREAMS,
    "TermTable and IntTable": TABLES,
    "MultiMap": MAP,
    "InvertedIndex": INDEX,
    "From cimport": CIMPORT,
}
