import collections
import dataclasses
import itertools
import pickle
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BLOCK, contents
from words_reference import reference_words

from cybytepool import ByteStreams, InvertedIndex, PoolFullError, TermTable, load

texts = st.text(st.sampled_from("aAbB_1 .\nİΣσßǅé́中𝐀\ud800") | st.characters(), max_size=40)
corpora = st.lists(texts | st.lists(st.sampled_from(["a", "B", "", "x y"])), max_size=12)


def model(documents, positions=True):
    places = collections.defaultdict(lambda: collections.defaultdict(list))
    for doc, document in enumerate(documents):
        tokens = reference_words(document) if isinstance(document, str) else document
        for place, token in enumerate(tokens):
            places[token.encode()][doc].append(place)
    return len(documents), [
        (
            term,
            list(docs),
            [len(found) for found in docs.values()],
            list(itertools.chain(*docs.values())) if positions else None,
        )
        for term, docs in places.items()
    ]


def index_of(documents, **options):
    index = InvertedIndex(**options)
    index.add_many(documents)
    return index


@pytest.fixture(scope="module")
def real_text():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-c]*.py"))
    return [part for file in files for part in file.read_text("utf-8").split("\n\n")]


@given(corpora, st.booleans())
def test_it_agrees_with_a_model_between_any_two_adds(documents, positions):
    index = InvertedIndex(positions=positions)
    for number, document in enumerate(documents):
        assert index.add(document) == number
        assert contents(index) == model(documents[: number + 1], positions)


@pytest.mark.parametrize(
    "highest", [0x7F, 0xFF, 0xFFFF, pytest.param(sys.maxunicode, marks=pytest.mark.slow)]
)
def test_every_character_splits_as_the_reference_does(highest):
    characters = "".join(map(chr, range(highest + 1)))
    documents = [characters[start : start + 5000] for start in range(0, len(characters), 5000)]
    assert contents(index_of(documents)) == model(documents)


def test_long_documents_and_words():
    documents = ["word " * 70_000 + "end", "a" * 32766, "é " + "b" * 9000 + " c"]
    assert contents(index_of(documents)) == model(documents)


@given(corpora, st.lists(st.integers(0, 12)), st.booleans())
def test_any_split_into_batches_and_shards_gives_the_same_index(documents, cuts, positions):
    bounds = [0, *sorted(cuts), len(documents) + 12]
    pieces = [documents[start:end] for start, end in itertools.pairwise(bounds)]
    mixed = InvertedIndex(positions=positions)
    for number, piece in enumerate(pieces):
        if number % 3 == 2:
            mixed.add_many(iter(piece))
        else:
            mixed.merge(index_of(piece, positions=positions))
    assert contents(mixed) == model(documents, positions)
    assert mixed.doc_lengths().tolist() == index_of(documents).doc_lengths().tolist()
    assert pickle.dumps(mixed) == pickle.dumps(index_of(documents, positions=positions))


@given(corpora, st.lists(st.sampled_from(["", "compact", "load", "map", "pickle"]), min_size=12))
def test_it_may_be_compacted_saved_or_pickled_between_any_two_adds(documents, steps):
    index = InvertedIndex()
    for document, step in zip(documents, steps, strict=False):
        index.add(document)
        if step == "compact":
            index.compact()
        elif step in ("load", "map"):
            index.save("index")
            index = load("index", mmap=step == "map")
        elif step == "pickle":
            index = pickle.loads(pickle.dumps(index))
    assert contents(index) == model(documents)
    assert index.doc_lengths().tolist() == index_of(documents).doc_lengths().tolist()


@given(corpora, corpora, st.sampled_from(["", "compact", "map"]))
def test_a_cleared_index_begins_again(before, after, step):
    index = index_of(before)
    if step == "compact":
        index.compact()
    elif step == "map":
        index.save("index")
        index = load("index", mmap=True)
    terms, iterator = index.terms, iter(index.terms)
    index.clear()
    assert (index.num_docs, len(terms)) == (0, 0)
    index.add_many(after)
    assert contents(index) == model(after)
    assert list(terms) == list(index_of(after).terms)
    assert index.doc_lengths().tolist() == index_of(after).doc_lengths().tolist()
    with pytest.raises(RuntimeError, match=r"clear\(\)"):
        next(iterator)


def test_counting_across_a_clear_is_an_error():
    pytest.importorskip("scipy.sparse")
    index = index_of(["a b c"])

    def documents():
        yield "c"
        index.clear()
        index.add("z")
        yield "z a"

    with pytest.raises(RuntimeError, match=r"clear\(\)"):
        index.count(documents())


def test_an_index_can_be_merged_into_itself():
    index = index_of(["a b a", "", "b"])
    index.merge(index)
    assert contents(index) == model(["a b a", "", "b"] * 2)


def test_merging_needs_the_same_kind_of_index():
    with pytest.raises(ValueError, match="positions"):
        InvertedIndex().merge(InvertedIndex(positions=False))


def assert_equals_count_vectorizer(documents):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    vectorizer = text.CountVectorizer(analyzer=reference_words)
    expected = vectorizer.fit_transform(documents)
    index = index_of(documents)
    matrix = index.to_csc()
    matrix.check_format()
    assert matrix.shape == expected.shape
    columns = index.terms.find_many(vectorizer.get_feature_names_out())
    assert (matrix[:, columns] != expected).nnz == 0
    assert index.doc_lengths().tolist() == matrix.sum(axis=1).tolist()
    assert index.doc_frequencies().tolist() == np.diff(matrix.indptr).tolist()

    others = [document[3:] + " word" for document in documents]
    counts = index.count(others)
    assert (counts.format, counts.has_canonical_format, counts.dtype) == ("csr", True, np.int32)
    assert (counts[:, columns] != vectorizer.transform(others)).nnz == 0
    assert (index.num_docs, len(index.terms)) == expected.shape


def test_the_matrix_equals_count_vectorizers_on_real_text(real_text):
    assert_equals_count_vectorizer(real_text)


@given(st.lists(texts))
def test_the_matrix_equals_count_vectorizers_on_any_unicode(documents):
    assert_equals_count_vectorizer(["word", *documents, ""])


def test_an_empty_index_and_an_unknown_term():
    index = index_of(["", []])
    arrays = [*index.postings("a"), index.positions("a")]
    assert [(array.size, array.dtype) for array in arrays] == [(0, np.int32)] * 3
    assert "2 documents" in repr(index)
    with pytest.raises(ValueError, match="positions=False"):
        InvertedIndex(positions=False).positions("a")
    pytest.importorskip("scipy")
    assert index.to_csc().shape == index.count(["a", ["b"]]).shape == (2, 0)
    assert index.count([]).shape == (0, 0)


def test_the_terms_can_be_read_but_not_changed():
    terms = index_of(["b a"]).terms
    assert (len(terms), terms[1], terms.find("a"), "c" in terms) == (2, b"a", 1, False)
    assert (terms.sorted_ids().tolist(), terms.export()[1].tobytes()) == ([1, 0], b"ba")
    assert list(pickle.loads(pickle.dumps(terms))) == [b"b", b"a"]
    assert not {"add", "add_many", "clear", "pool"} & set(dir(terms))


def failing_tokens():
    yield "new"
    raise ValueError("the tokenizer broke")


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: None, TypeError),
        (lambda: float("nan"), TypeError),
        (lambda: b"new", TypeError),
        (lambda: ["a", "new", 3], TypeError),
        (lambda: ["a", "new", "x" * 32767], ValueError),
        (failing_tokens, ValueError),
    ],
)
@pytest.mark.parametrize("container", [list, iter])
def test_a_refused_document_leaves_no_trace(make, error, container):
    index, documents = InvertedIndex(), container(["a b", make(), "b c"])
    with pytest.raises(error) as refusal:
        index.add_many(documents)
    assert refusal.value.written == 1
    assert "index 1" in refusal.value.__notes__[0]
    assert contents(index) == model(["a b"])
    index.add_many(documents[2:] if container is list else documents)
    assert contents(index) == model(["a b", "b c"])


@pytest.mark.parametrize(
    "wrap",
    [
        str,
        dict,
        lambda table: [table],
        lambda table: pytest.importorskip("pandas").DataFrame(table),
        lambda table: pytest.importorskip("polars").DataFrame(table),
        lambda table: pytest.importorskip("pyarrow").table(table),
        lambda table: pytest.importorskip("pyarrow").array([table]),
    ],
)
def test_a_string_a_mapping_or_a_table_is_not_a_batch_of_documents(wrap):
    index, documents = InvertedIndex(), wrap({"text": ["a b", "c"]})
    with pytest.raises(TypeError, match="document"):
        index.add_many(documents)
    assert index.num_docs == 0


def test_a_frozen_exception_from_an_iterator_reaches_the_caller():
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        pass

    def failing(item):
        yield item
        raise Frozen

    for call, written in [
        (lambda: InvertedIndex().add_many(failing("a")), 1),
        (lambda: TermTable().add_many(failing("a")), 0),
        (lambda: ByteStreams().write_vints(failing(0), [1, 2]), 0),
    ]:
        with pytest.raises(Frozen) as refusal:
            call()
        assert refusal.value.written == written


def test_one_very_long_document():
    assert index_of(["word " * 500_000]).positions("word").tolist() == list(range(500_000))


def test_a_full_index_keeps_whole_documents_and_can_go_on(real_text):
    documents, index = real_text[:1500], InvertedIndex(max_bytes=0)
    stops = 0
    while index.num_docs < len(documents):
        try:
            index.add_many(documents[index.num_docs :])
        except PoolFullError:
            assert contents(index) == model(documents[: index.num_docs])
            index.max_bytes += BLOCK
            stops += 1
    assert contents(index) == model(documents)
    assert stops > 3


def test_a_merge_that_does_not_fit_changes_nothing(real_text):
    index, other = index_of(real_text[:300]), index_of(real_text[300:1500])
    before, lengths = contents(index), index_of(real_text[:1500]).doc_lengths().tolist()
    index.max_bytes = 0
    while True:
        try:
            index.merge(other)
            break
        except PoolFullError:
            assert contents(index) == before
            assert index.doc_lengths().tolist() == lengths[:300]
            index.max_bytes += BLOCK
    assert contents(index) == model(real_text[:1500])
    assert index.doc_lengths().tolist() == lengths


@pytest.mark.parametrize("form", [list, iter, np.array, lambda docs: np.array(docs, ">u2")])
def test_the_lengths_of_chosen_documents(form):
    index = index_of(["a b", "", "c c c"])
    assert index.doc_lengths(form([2, 0, 1, 2] * 300)).tolist() == [3, 2, 0, 3] * 300
    assert (index.doc_lengths([]).tolist(), index.num_tokens) == ([], 5)


@pytest.mark.parametrize(
    ("docs", "error", "message"),
    [
        ([0, 1], IndexError, r"docs\[1\] is 1; there are 1 documents"),
        ([-1], IndexError, r"docs\[0\] is -1"),
        (np.array([2**64 - 1], "u8"), IndexError, f"is {2**64 - 1}"),
        ([0, 2**64 - 1], IndexError, r"docs\[1\] is 1844"),
        ([0.5], TypeError, r"docs\[0\]"),
        (0, TypeError, "docs must be in a list"),
    ],
)
def test_the_length_of_what_is_no_document_is_refused(docs, error, message):
    with pytest.raises(error, match=message):
        index_of(["a"]).doc_lengths(docs)
