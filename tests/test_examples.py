"""The programs in docs/examples, and the code in the README and the docs."""

import doctest
import importlib
import math
import os
import re
import sys
import tracemalloc

import numpy as np
import pytest
from support import ROOT, contents, run

import cybytepool
from cybytepool import InvertedIndex

EXAMPLES = ROOT / "docs/examples"
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```py" in page.read_text("utf-8")
]


FREE_THREADED = "# cython: freethreading_compatible = True\n"
OPENMP = "".join(
    f"# distutils: extra_{step}_args = -fopenmp\n"
    for step in ("compile", "link")
    if sys.platform == "linux"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_on_a_page_run(page, compile_module, tmp_path, monkeypatch):
    text = "\n".join(blocks(page, "pycon"))
    for extra in "pyarrow", "polars", "scipy", "sklearn":
        if extra in text or (extra == "scipy" and "to_csc" in text):
            pytest.importorskip(extra)
    if source := "\n".join(blocks(page, "cython")):
        named = re.match(r"# (\w+)\.pyx", source)  # two pages cannot share a module's name
        compile_module(named[1] if named else "example", FREE_THREADED + OPENMP + source)
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted > 0) == (0, True)


def bm25_recipe():
    (block,) = (text for text in blocks(ROOT / "docs/recipes.md", "pycon") if "def bm25" in text)
    names = {"np": np}
    for example in doctest.DocTestParser().get_examples(block):
        exec(example.source, names)
    return names


def test_the_bm25_recipe_gives_the_formulas_scores():
    names = bm25_recipe()
    corpus = [text.split() for text in ("a b a", "b c", "", "a c c c d")]
    index = InvertedIndex()
    index.add_many(corpus)

    def score(word, document):
        having, count = sum(word in other for other in corpus), document.count(word)
        idf = math.log((4 - having + 0.5) / (having + 0.5) + 1)
        return idf * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * len(document) / 2.5))

    expected = [sum(score(word, document) for word in "acz") for document in corpus]
    docs, scores = names["bm25"](index, "A c z")
    assert (docs.tolist(), expected.pop(2)) == ([0, 1, 3], 0)
    assert scores.tolist() == pytest.approx(expected)
    for empty in (index, ""), (index, "z"), (InvertedIndex(), "a"):
        assert [len(each) for each in names["bm25"](*empty)] == [0, 0]


def test_a_bm25_query_takes_no_memory_for_documents_that_lack_its_words():
    names = bm25_recipe()
    index = InvertedIndex()
    index.add_many(["common"] * 100_000 + ["rare"])
    index.postings("rare")
    tracemalloc.start()
    try:
        assert names["bm25"](index, "rare")[0].tolist() == [100_000]
        assert tracemalloc.get_traced_memory()[1] < 50_000
    finally:
        tracemalloc.stop()


def test_the_docs_name_everything_public():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    names = set(cybytepool.__all__)
    for name in cybytepool.__all__:
        member = getattr(cybytepool, name)
        if isinstance(member, type) and not issubclass(member, Exception):
            names |= {attribute for attribute in dir(member) if not attribute.startswith("_")}
    assert [name for name in names if not re.search(rf"\b{name}\b", reference)] == []

    declarations = re.sub(
        "#.*|from .* cimport", "", (ROOT / "cybytepool/__init__.pxd").read_text("utf-8")
    )
    guide = (ROOT / "docs/cimport.md").read_text("utf-8")
    assert [name for name in re.findall(r"\w+", declarations) if name not in guide] == []


def index_files(*arguments, cwd):
    return run(sys.executable, EXAMPLES / "index_files.py", *arguments, cwd=cwd, check=False)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_index_files_finds_a_word(tmp_path, encoding, newline):
    (tmp_path / "sub").mkdir()
    (tmp_path / "empty").touch()
    (tmp_path / "one").write_text("Café x\n\ncafé café\n", encoding, newline=newline)
    (tmp_path / "sub/two").write_text("x\x0c\ncafé", encoding, newline=newline)
    named = [] if encoding.startswith("utf-8") else ["--encoding", encoding]
    done = index_files(".", "--find", "CAFÉ", *named, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[:5] == [
        "one:1",
        "one:3",
        f"sub{os.sep}two:2",
        "'CAFÉ' is on 3 lines",
        "3 files, 5 lines, 6 words, 2 distinct",
    ]


def test_index_files_matches_accents_however_they_are_composed(tmp_path):
    (tmp_path / "one").write_text("caf\xe9\ncafe\u0301", "utf-8")
    for word in "caf\xe9", "cafe\u0301":
        assert index_files("one", "--find", word, cwd=tmp_path).stdout.startswith("one:1\none:2")


def test_index_files_finds_several_words_as_a_phrase(tmp_path):
    (tmp_path / "one").write_text("节字\n字节pool字节\n字 x 节\n字\n节 İzmir's दिल", "utf-8")
    for phrase, line in ("字节", 2), ("节 POOL", 2), ("izmir's", 5), ("दिल", 5):
        found = index_files("one", "--find", phrase, cwd=tmp_path).stdout.splitlines()
        assert found[:2] == [f"one:{line}", f"{phrase!r} is on 1 lines"]
    assert "is on 0 lines" in index_files("one", "--find", "字 absent", cwd=tmp_path).stdout
    done = index_files("one", "--find", "?!", cwd=tmp_path)
    assert (done.returncode, "--find needs a word" in done.stderr) == (2, True)


def test_index_files_reads_its_argument_as_utf8_in_an_ascii_locale(tmp_path):
    (tmp_path / "one").write_text("caf\ncafé", "utf-8")
    command = sys.executable, EXAMPLES / "index_files.py", "one", "--find", "CAFÉ"
    assert run(*command, cwd=tmp_path, LC_ALL="C", PYTHONUTF8="0").stdout.startswith("one:2\n'")


def test_index_files_names_what_it_cannot_read_and_goes_on(tmp_path):
    (tmp_path / "latin").write_bytes(b"word caf\xe9")
    (tmp_path / "long").write_text("x" * 40_000 + " word")
    done = index_files("absent", "latin", "long", "--find", "word", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "long:1")
    causes = "absent: No such file.*\nlatin: .*decode.*--encoding\n"
    assert re.fullmatch(causes, done.stderr)
    assert "unknown encoding" in index_files("--encoding", "nope", cwd=tmp_path).stderr


@pytest.mark.slow
def test_index_files_takes_the_standard_library_by_default(tmp_path):
    done = index_files("--find", "namedtuple", cwd=tmp_path)
    assert done.returncode == 0
    assert f"collections{os.sep}__init__.py:" in done.stdout


@pytest.mark.slow
def test_shards_built_on_dask_merge_into_the_whole(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.syspath_prepend(EXAMPLES)
    shards = [[f"line {i * j} of shard {i}\n" for j in range(200)] for i in range(4)]
    paths, expected = [tmp_path / str(i) for i in range(4)], InvertedIndex()
    expected_uses = {}
    for path, lines in zip(paths, shards, strict=True):
        path.write_text("".join(lines))
        expected.add_many(lines)
        for number, line in enumerate(lines, 1):
            for word in line.split():
                expected_uses.setdefault(word, []).append((str(path), number))
    example = importlib.import_module("dask_shards")
    with (
        distributed.LocalCluster(
            n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        merged = example.index_on(client, map(str, paths))
        uses = example.map_on(client, map(str, paths))
    assert contents(merged) == contents(expected)
    assert [
        (word, list(zip(rows["file"], rows["line"], strict=True))) for word, rows in uses.items()
    ] == list(expected_uses.items())
