"""help() covers everything public, and its examples run."""

import doctest
import inspect
import re

import pytest

import cybytepool

EXPORTS = {name: getattr(cybytepool, name) for name in cybytepool.__all__}
STRUCTURES = ["ByteStreams", "TermTable", "IntTable", "MultiMap", "InvertedIndex"]
NEED_SCIPY = {"InvertedIndex.count", "InvertedIndex.to_csc"}


def public_members():
    """(name, member, owner) for each export, and for what its class has from this library."""
    for name, export in EXPORTS.items():
        yield name, export, cybytepool
        if isinstance(export, type):
            ours = [base for base in export.__mro__ if base.__module__.startswith("cybytepool")]
            for member in sorted({member for base in ours for member in vars(base)}):
                if not member.startswith("_"):
                    yield f"{name}.{member}", getattr(export, member), export


def own_docstring(member):
    """Without an embedded signature. Unlike inspect.getdoc(), it takes nothing from a base."""
    text = inspect.cleandoc(member.__doc__ or "")
    return re.sub(r"\A[\w.]+\(.*\)( -> .*)?(\n\s*--)?$", "", text, count=1, flags=re.M).strip()


def examples_in(name):
    """Parsed here, since doctest's own search can pass over a compiled class's methods."""
    return doctest.DocTestParser().get_doctest(DOCSTRINGS[name], dict(EXPORTS), name, None, 0)


# A constant cannot have a docstring, so its owner's describes it.
CONSTANTS = {name: owner for name, item, owner in public_members() if isinstance(item, int | tuple)}
MEMBERS = {name: item for name, item, _ in public_members() if name not in CONSTANTS}
DOCSTRINGS = {name: own_docstring(member) for name, member in MEMBERS.items()}


def test_the_search_finds_every_kind_of_member():
    assert {"load", "IntTable.save", "IntTable.dtype", "InvertedIndex.terms"} <= set(MEMBERS)
    assert {"MAX_TERM_LENGTH", "PoolFullError.written"} <= set(CONSTANTS)
    assert {"ByteStreams.write_vints", "Vocabulary.find_many", *NEED_SCIPY} <= set(MEMBERS)


@pytest.mark.parametrize("text", [None, "A.f(self, x=()) -> int", "f($self, x)\n--\n\n"])
def test_a_bare_signature_is_not_a_docstring(text):
    assert own_docstring(type("Bare", (), {"__doc__": text})) == ""


def test_every_public_member_has_a_docstring():
    assert [name for name, text in DOCSTRINGS.items() if not text] == []


@pytest.mark.parametrize("name", CONSTANTS)
def test_a_constant_is_described_by_its_owner(name):
    assert re.search(rf"\b{name.rpartition('.')[2]}\b", CONSTANTS[name].__doc__)


@pytest.mark.parametrize("name", STRUCTURES)
def test_each_structure_has_an_example(name):
    members = [each for each in DOCSTRINGS if each.partition(".")[0] == name]
    sources = [example.source for each in members for example in examples_in(each).examples]
    assert any(f"{name}(" in source for source in sources)


@pytest.mark.parametrize("name", [name for name, text in DOCSTRINGS.items() if ">>>" in text])
def test_the_examples_run(name, tmp_path, monkeypatch):
    if name in NEED_SCIPY:
        pytest.importorskip("scipy.sparse")
    monkeypatch.chdir(tmp_path)
    report = []
    results = doctest.DocTestRunner(verbose=False).run(examples_in(name), out=report.append)
    assert results.attempted > 0
    assert results.failed == 0, "".join(report)
