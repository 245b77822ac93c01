"""Every container in every role gives the same result, and a bad one a clear error."""

import array
import itertools
import tracemalloc

import numpy as np
import pytest
from support import contents, library, only, split

from cybytepool import ByteStreams, InvertedIndex, TermTable


def pl():
    return library("polars")


def pd():
    return library("pandas")


def mapped(items, folder):
    np.array(items, "i4").tofile(folder / str(items))
    return np.memmap(folder / str(items), "i4", "r")


INTEGER_FORMS = {
    **{
        dtype: lambda items, _, dtype=dtype: np.array(items, dtype)
        for dtype in ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", ">u4", ">i8", "O"]
    },
    "tuple": lambda items, _: tuple(items),
    "generator": lambda items, _: iter(items),
    "scalars": lambda items, _: list(np.array(items)),
    "bytes": lambda items, _: bytes(items),
    "array": lambda items, _: array.array("h", items),
    "strided": lambda items, _: np.repeat(items, 3)[::3],
    "reversed": lambda items, _: np.array(items[::-1])[::-1],
    "unaligned": lambda items, _: np.frombuffer(b"x" + np.array(items).tobytes(), int, offset=1),
    "field": lambda items, _: np.array([(0, item) for item in items], "u1,i4")["f1"],
    "unmasked": lambda items, _: np.ma.array(items),
    "mapped": mapped,
    "pandas": lambda items, _: library("pandas").Series(items, range(9, 9 + len(items)), "Int64"),
    "pyarrow": lambda items, _: library("pyarrow").chunked_array([items[:2], items[2:]]),
    "polars": lambda items, _: library("polars").Series(items),
    "polars Int128": lambda items, _: pl().Series(items, dtype=getattr(pl(), "Int128", int)),
    "pandas category": lambda items, _: pd().Series(items, dtype="category"),
    "pandas index": lambda items, _: pd().Index(items),
    "arrow dictionary": lambda items, _: pa().array(items).dictionary_encode(),
    "arrow run ends": lambda items, _: library("pyarrow.compute").run_end_encode([9, *items])[1:],
    "array capsule": lambda items, _: only("__arrow_c_array__", pa().array(items)),
    "stream capsule": lambda items, _: only("__arrow_c_stream__", pa().chunked_array([items])),
    "dict values": lambda items, _: dict(enumerate(items)).values(),
}


@pytest.mark.parametrize("form", INTEGER_FORMS.values(), ids=INTEGER_FORMS)
def test_integers_in_any_form_give_the_same_streams(form, tmp_path):
    streams = ByteStreams()
    streams.write_vints(form([2, 0, 2], tmp_path), form([1, 127, 3], tmp_path))
    streams.write_many(form([0, 2, 0], tmp_path), form([0, 1, 1, 3], tmp_path), b"abc")
    assert split(*streams.export()) == [b"\x7fabc", b"", b"\1\3"]


def test_edge_forms_of_integers():
    streams = ByteStreams()
    for empty in [], np.array([]), np.array([], "i4"), range(0):
        streams.write_vints(empty, empty)
        streams.write_many(empty, [0], b"")
    assert len(streams) == 0
    streams.write_vints({1: 7}.keys(), {1: 7}.values())
    assert streams.read(1) == b"\7"
    streams.write_vints(np.broadcast_to(0, 3), [1, 2**63, 2**64 - 1])
    streams.write_vint(np.int8(0), np.uint64(2**64 - 2))
    assert streams.read_vints(0).tolist() == [1, 2**63, 2**64 - 1, 2**64 - 2]


def ending_in(last, dtype=None):
    items = [1] * 5000 + [last]
    return items if dtype is None else np.array(items, dtype)


GOOD = ending_in(1, "i8")


@pytest.mark.parametrize(
    ("ids", "values", "error", "message"),
    [
        (ending_in(-1), GOOD, ValueError, r"ids\[5000\] is -1"),
        (ending_in(-1, "i1"), GOOD, ValueError, r"ids\[5000\] is -1"),
        (ending_in(2**31, "u4"), GOOD, ValueError, r"ids\[5000\] is 2147483648.*2147483647"),
        (ending_in(2**64 - 1, "u8"), GOOD, ValueError, r"is 18446744073709551615"),
        (ending_in(2**70), GOOD, ValueError, r"ids\[5000\]"),
        (GOOD, ending_in(-1, "i4"), OverflowError, r"values\[5000\] is -1"),
        (GOOD, ending_in(2**64), OverflowError, r"values\[5000\]"),
        (GOOD, ending_in(1.0), TypeError, r"values\[5000\].*float"),
        (GOOD, ending_in(None), TypeError, r"values\[5000\] is missing"),
        (GOOD, np.ma.masked_equal(ending_in(0), 0), TypeError, r"values\[5000\] is missing"),
        (GOOD.astype(float), GOOD, TypeError, "float64"),
        (GOOD.astype(bool), GOOD, TypeError, "bool"),
        ([True] * 5001, GOOD, TypeError, r"ids\[0\] is True.*mask"),
        (ending_in(np.True_), GOOD, TypeError, r"ids\[5000\].*mask"),
        (GOOD, GOOD[1:], ValueError, "5001 ids and 5000 values"),
        (GOOD[None], GOOD, ValueError, "one dimension"),
        (GOOD, ending_in(2.5, float), TypeError, r"values\[0\] is 1.0.*not float64"),
        ([0, 0], {9, 1}, TypeError, "list or array"),
        ([0, 0], {1: 100, 2: 200}, TypeError, "list or array"),
        (3, GOOD, TypeError, "list or array"),
    ],
)
def test_a_bad_batch_of_vints_writes_nothing(ids, values, error, message):
    streams = ByteStreams()
    with pytest.raises(error, match=message) as refusal:
        streams.write_vints(ids, values)
    assert (refusal.value.written, len(streams), streams.bytes_used) == (0, 0, 0)


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([*range(5001), 4999], r"offsets\[5001\] is 4999, less than"),
        ([*range(5001), 6001], r"offsets\[5001\] is 6001, past the 6000"),
        (np.arange(-1, 5001), r"offsets\[0\] is -1"),
        (np.array([*range(5001), 2**63], "u8"), r"offsets\[5001\]"),
        (range(5001), "5001 ids and 5001 offsets"),
    ],
)
def test_bad_offsets_write_nothing(offsets, message):
    streams = ByteStreams()
    with pytest.raises(ValueError, match=message):
        streams.write_many(GOOD, offsets, bytes(6000))
    assert streams.bytes_used == 0


@pytest.mark.parametrize("encode", [False, True])
def test_an_arrow_null_is_never_taken_for_a_number(encode):
    pa = library("pyarrow")
    chunk = pa.array([5, None, 7])
    column = pa.chunked_array([chunk.dictionary_encode() if encode else chunk])
    with pytest.raises(TypeError, match=r"ids\[1\] is missing"):
        ByteStreams().write_vints(column, [1, 2, 3])


WORDS = ["b", "", "é€𝄞", "b", "a\0b", "a word of more than fifteen bytes", "é€𝄞"]
ENCODED = [word.encode() for word in WORDS]


def pa():
    return pytest.importorskip("pyarrow")


def series(dtype):
    return pytest.importorskip("pandas").Series(WORDS, ["columns", "as_py", *"edcba"], dtype)


def string_dtype(**options):
    return pytest.importorskip("numpy", "2").dtypes.StringDType(**options)


BINARY = {"mixed", "numpy S strided", "numpy scalars", "arrow sliced", "arrow large binary"}
COLUMNS = {
    "generator": lambda: iter(WORDS),
    "mixed": lambda: [*WORDS[:3], *map(bytearray, ENCODED[3:])],
    "numpy U": lambda: np.array(WORDS),
    "numpy U swapped": lambda: np.array(WORDS, ">U40"),
    "numpy S strided": lambda: np.repeat(ENCODED, 2)[::2],
    "numpy scalars": lambda: list(np.array(ENCODED)),
    "numpy object": lambda: np.array(WORDS, object),
    "numpy T": lambda: np.array(WORDS, string_dtype())[::-1][::-1],
    "numpy T with nulls": lambda: np.array(WORDS, string_dtype(na_object="b")),
    "pandas object": lambda: series(object),
    "pandas string": lambda: series("string[pyarrow]"),
    "pandas python string": lambda: series("string[python]"),
    "pandas category": lambda: series("category"),
    "arrow": lambda: pa().array(WORDS),
    "arrow sliced": lambda: pa().array([None, *ENCODED, b"x"])[1:-1],
    "arrow large": lambda: pa().array(WORDS, pa().large_string()),
    "arrow large binary": lambda: pa().array(ENCODED, pa().large_binary()),
    "arrow view": lambda: pa().array(WORDS, pa().string_view()),
    "arrow dictionary": lambda: pa().array(WORDS).dictionary_encode(),
    "arrow chunked views": lambda: pa().chunked_array([WORDS[:3], WORDS[3:]], pa().string_view()),
    "array capsule": lambda: only("__arrow_c_array__", pa().array(WORDS)),
    "stream capsule": lambda: only("__arrow_c_stream__", pa().chunked_array([WORDS])),
    "arrow chunked": lambda: pa().chunked_array([WORDS[:2], [], WORDS[2:]], pa().string()),
    "arrow run ends": lambda: pytest.importorskip("pyarrow.compute").run_end_encode(WORDS),
    "arrow extension": lambda: pa().array(WORDS, pa().json_()),
    "arrow scalars": lambda: list(pa().array(WORDS)),
    "numpy 0-d arrays": lambda: map(np.array, WORDS),
    "polars object": lambda: (pl := pytest.importorskip("polars")).Series(WORDS, dtype=pl.Object),
    "polars": lambda: pytest.importorskip("polars").Series(WORDS),
    "polars categorical": lambda: (pl := pytest.importorskip("polars")).Series(
        WORDS, dtype=pl.Categorical
    ),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_a_column_in_any_form_gives_the_same_ids(column):
    table = TermTable()
    assert table.add_many(column()).tolist() == [0, 1, 2, 0, 3, 4, 2]
    assert table.find_many(column()).tolist() == [0, 1, 2, 0, 3, 4, 2]
    assert list(table) == list(dict.fromkeys(ENCODED))


@pytest.mark.parametrize(
    "column",
    [
        list,
        lambda: np.array([], "U"),
        lambda: pa().array([]),
        lambda: pa().chunked_array([], "str"),
    ],
)
def test_an_empty_column(column):
    assert TermTable().add_many(column()).size == 0


@pytest.mark.parametrize(
    ("column", "error", "message"),
    [
        (lambda: ["a", None], TypeError, r"terms\[1\] is missing"),
        (lambda: ["a", np.float64("nan")], TypeError, r"terms\[1\] is missing"),
        (lambda: np.array([1, 2], "i8"), TypeError, r"terms\[0\].*int64"),
        (lambda: np.ma.array(["a", "b"], mask=[0, 1]), TypeError, r"terms\[1\] is missing"),
        (lambda: ["a", "\ud800"], ValueError, r"terms\[1\]"),
        (lambda: np.array(["a", "\ud800"]), ValueError, r"terms\[1\]"),
        (lambda: ["a"] * 2000 + ["x" * 32767], ValueError, "index 2000 has 32767 bytes.*32766"),
        (lambda: [np.array(["a", "b"])], TypeError, r"terms\[0\].*ndarray"),
        (lambda: list(pa().array(["a", None])), TypeError, r"terms\[1\] is missing"),
        (lambda: series(object).to_frame(), TypeError, "not one DataFrame"),
        (lambda: [type("Endless", (), {"as_py": lambda self: self})()], TypeError, "Endless"),
        (lambda: "word", TypeError, "not one str"),
        (lambda: np.array([["a"]]), ValueError, "one dimension"),
        (lambda: pa().chunked_array([["a"], ["b", None]]), TypeError, r"terms\[2\] is missing"),
        (lambda: pa().array(["a", None]).dictionary_encode(), TypeError, r"terms\[1\] is missing"),
        (lambda: pa().array([1]), TypeError, "int64"),
        (lambda: pa().array([["a"]]), TypeError, "list"),
        (lambda: series("string[pyarrow]").shift(-1), TypeError, r"terms\[6\]"),
    ],
)
def test_a_bad_column_adds_nothing(column, error, message):
    table, column = TermTable(), column()
    with pytest.raises(error, match=message):
        table.add_many(column)
    assert (len(table), table.bytes_used) == (0, 0)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_in_any_form_is_the_same_tokens_and_the_same_documents(name):
    column = COLUMNS[name]
    as_tokens, expected = InvertedIndex(), InvertedIndex()
    assert as_tokens.add(column()) == expected.add(WORDS)
    assert contents(as_tokens) == contents(expected)
    if name in BINARY:
        with pytest.raises(TypeError, match="document must be"):
            indexed(column())
    else:
        assert indexed(column()) == indexed(WORDS)


def indexed(documents):
    index = InvertedIndex()
    index.add_many(documents)
    return contents(index), index.doc_lengths().tolist()


LISTS = [["b", "a word of more than fifteen bytes"], [], ["é", "b", "b"], [""]]


def arrow_lists(kind, item="string"):
    return lambda: pa().array(LISTS, getattr(pa(), kind)(getattr(pa(), item)()))


LIST_COLUMNS = {
    "tuples": lambda: tuple(map(tuple, LISTS)),
    "iterators": lambda: map(iter, LISTS),
    "arrays": lambda: [np.array(tokens, "U40") for tokens in LISTS],
    "pandas": lambda: pd().Series([np.array(tokens, object) for tokens in LISTS]),
    "pandas arrow": lambda: pd().Series(pd().arrays.ArrowExtensionArray(pa().array(LISTS))),
    "list": arrow_lists("list_"),
    "large list of binary": arrow_lists("large_list", "large_binary"),
    "list of views": arrow_lists("list_", "string_view"),
    "list view": arrow_lists("list_view"),
    "sliced": lambda: pa().array([None, ["x", None], *LISTS, [None]])[2:-1],
    "chunked": lambda: pa().chunked_array([pa().array(LISTS)[:2], pa().array(LISTS)[2:]]),
    "scalars": lambda: list(pa().array(LISTS)),
    "capsule": lambda: only("__arrow_c_array__", pa().array(LISTS)),
    "polars": lambda: pl().Series(LISTS),
    "polars enum": lambda: pl().Series(
        LISTS, dtype=pl().List(pl().Enum(["unused", *sorted({*itertools.chain(*LISTS)})]))
    ),
}


@pytest.mark.parametrize("column", LIST_COLUMNS.values(), ids=LIST_COLUMNS)
def test_lists_in_any_form_are_tokenized_documents(column):
    assert indexed(column()) == indexed(LISTS)


def test_rows_of_one_length_are_tokenized_documents():
    rows = [["a", "b"], ["b", "c"]]
    for dtype in "U", "S", object:
        assert indexed(np.array(rows, dtype)) == indexed(rows)
    assert indexed(pa().array(rows, pa().list_(pa().string(), 2))) == indexed(rows)


@pytest.mark.parametrize("dtype", ["U", object])
def test_a_table_of_one_column_is_not_tokenized_documents(dtype):
    with pytest.raises(ValueError, match="each text would be one token"):
        InvertedIndex().add_many(np.array([["a b"], ["c d"]], dtype))


@pytest.mark.parametrize(
    "column",
    [
        lambda: np.ma.array(["a", "b", "c"], mask=[0, 1, 0]),
        lambda: pd().Series(["a", None, "c"], dtype="category"),
        lambda: pd().Series(["a", None, "c"], dtype="string[python]"),
        lambda: pa().chunked_array([["a"], [None, "c"]]),
        lambda: pa().DictionaryArray.from_arrays([0, 1, 0], ["a", None]),
        lambda: pa().array([["a"], None, ["c"]]),
        lambda: pa().array([["a"], ["b", None], ["c"]]),
        lambda: pl().Series([["a"], [None], ["c"]]),
    ],
)
def test_documents_before_a_missing_one_are_kept(column):
    index, column = InvertedIndex(), column()
    with pytest.raises(TypeError, match="missing") as refusal:
        index.add_many(column)
    assert (refusal.value.written, list(index.terms)) == (1, [b"a"])


def test_documents_before_one_that_is_not_utf8_are_kept():
    index, texts = InvertedIndex(), pa().array([b"a", b"b", b"c \xff", b"d"]).view(pa().string())
    with pytest.raises(ValueError, match="UTF-8") as refusal:
        index.add_many(texts)
    assert (refusal.value.written, list(index.terms)) == (2, [b"a", b"b"])


def test_many_uneven_chunks():
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 3000, 20_000)
    words = [f"w{number}" * (number % 7) for number in numbers]

    def chunked(items, convert=lambda chunk: chunk):
        cuts = [0, *sorted(rng.integers(0, len(items), 60)), len(items)]
        whole = convert(pa().array(items))
        return pa().chunked_array([whole[start:end] for start, end in itertools.pairwise(cuts)])

    streams, expected = ByteStreams(), ByteStreams()
    streams.write_vints(chunked(numbers), chunked(numbers * 9))
    expected.write_vints(numbers, numbers * 9)
    assert split(*streams.export()) == split(*expected.export())
    for convert in (
        lambda array: array,
        lambda array: array.dictionary_encode(),
        lambda array: pa().array(words, pa().string_view()),
    ):
        assert (TermTable().add_many(chunked(words, convert)) == TermTable().add_many(words)).all()


def test_a_dictionary_costs_only_the_entries_that_are_used():
    entries = ["x" * 30_000, "too long to be a term" * 9999, None]
    for count in 2, 3:
        column = pa().DictionaryArray.from_arrays(np.zeros(50_000, "i4"), entries[:count])
        table = TermTable()
        tracemalloc.start()
        ids = table.add_many(column)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (list(table), ids.any(), peak < 4e6) == ([b"x" * 30_000], False, True)


def test_void_items_are_taken_whole():
    keys = np.frombuffer(b"a" + bytes(31) + b"a" + bytes(15), "V16")
    table = TermTable()
    assert table.add_many(keys).tolist() == table.find_many(keys[::-1]).tolist() == [0, 1, 0]
    assert (table[1], table.find(keys[1])) == (bytes(16), 1)


def test_a_view_that_leads_outside_its_buffers_is_refused():
    views = pa().py_buffer(np.array([99, 0, 0, 0], "i4"))
    try:
        column = pa().Array.from_buffers(pa().binary_view(), 1, [None, views, pa().py_buffer(b"x")])
    except ValueError:
        pytest.skip("this pyarrow cannot make one")
    with pytest.raises(ValueError, match="outside its buffers"):
        TermTable().add_many(column)


def test_what_is_not_a_column_of_numbers_is_named():
    for column, message in [
        (lambda: [[1], [2]], "column of lists"),
        (lambda: pa().array([[1], [2]]), "lists: flatten"),
        (lambda: pd().Series([[1], [2]]), "column of lists"),
        (lambda: pd().Series([1, None], dtype="Int64"), r"values\[1\] is missing"),
        (lambda: pd().Series([1, None], dtype="category"), r"values\[1\] is missing"),
        (lambda: library("dask.array").arange(2), "Dask.*compute"),
    ]:
        with pytest.raises(TypeError, match=message):
            ByteStreams().write_vints([0, 0], column())


@pytest.mark.parametrize("offsets", [[0, 2, 4], [0, 1, 1], [0, 4, 8], [0, 8, 48], [0, 0, 0]])
@pytest.mark.parametrize("wrap", [np.array, memoryview, lambda data: array.array("i", data)])
def test_data_with_items_wider_than_a_byte_is_refused(offsets, wrap):
    streams, data = ByteStreams(), np.arange(12, dtype="i4")
    with pytest.raises(ValueError, match="count items of 4 bytes"):
        streams.write_many([0, 1], offsets, wrap(data))
    streams.write_many([0, 1], [0, 8, 16], data.view("u1"))
    assert streams.read(1) == data[2:4].tobytes()


@pytest.mark.parametrize("other", [lambda: [1, 2, 3], lambda: np.arange(3), lambda: iter(range(3))])
def test_an_endless_column_is_refused_as_soon_as_another_ends(other):
    for columns in (itertools.repeat(0), other()), (other(), itertools.count()):
        with pytest.raises(ValueError, match="at least"):
            ByteStreams().write_vints(*columns)


def test_columns_with_nothing_in_some_buffer():
    short = pa().array(["a", ""], pa().string_view()).dictionary_encode()
    for column in short, pa().array([""]).dictionary_encode():
        assert len(TermTable().add_many(column)) == len(column)
    assert indexed(pa().array([[], []])) == indexed(pl().Series([[], []])) == indexed([[], []])


def test_categories_of_any_type():
    documents = [("a", "b"), ("c",)]
    assert indexed(pd().Series(documents, dtype="category")) == indexed(documents)
    assert indexed(pa().DictionaryArray.from_arrays([0, 1], documents)) == indexed(documents)
    assert TermTable().add_many(pd().Categorical(["a"] * 3, ["a", 1])).tolist() == [0] * 3
    with pytest.raises(ValueError, match="outside its dictionary"):
        ByteStreams().write_vints([0], pa().DictionaryArray.from_arrays([-1], [1], safe=False))


def test_a_long_token_is_placed_in_its_own_document():
    with pytest.raises(ValueError, match="token at index 1 has 40000") as refusal:
        InvertedIndex().add_many([["a", "b"], ["c"], ["d", "x" * 40_000]])
    assert refusal.value.written == 2
