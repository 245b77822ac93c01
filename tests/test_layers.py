"""Imports run one way between the folders, in the order that docs/development.md gives."""

import graphlib
import re
from pathlib import Path

from support import ROOT

PACKAGE = ROOT / "cybytepool"
FILES = [file for file in PACKAGE.rglob("*") if file.suffix in (".py", ".pyx", ".pxd")]
TOP = "_*"  # the public classes


def module_of(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def layer_of(module):
    name = f"{module}._".split(".")[1]
    return TOP if name.startswith("_") else name


def code_of(file):
    return re.sub(r'(?s)""".*?"""', "", file.read_text("utf-8"))


def imports():
    """For each module, those of the library that it imports or cimports, even in a function."""
    graph = {module_of(file): set() for file in FILES}
    for file in FILES:
        code = code_of(file)
        needs = graph[module_of(file)]
        needs.update(re.findall(r"(?m)^ *c?import (cybytepool[\w.]*)", code))
        for module, names in re.findall(r"(?m)^ *from (cybytepool\S*) c?import (.*)", code):
            inside = {f"{module}.{name}" for name in re.findall(r"\w+", names)} & set(graph)
            needs.update(inside or [module])
    return graph


def documented_layers():
    manual = (ROOT / "docs/development.md").read_text("utf-8")
    table = manual[manual.index("| Layer |") :].partition("\n\n")[0]
    return re.findall(r"(?m)^\| `(_\*|\w+)[^`]*` \|", table)


def test_the_manual_lists_every_layer():
    assert sorted(documented_layers()) == sorted({layer_of(module) for module in imports()})


def test_a_layer_imports_only_those_below_it():
    height = documented_layers().index
    upward = [
        (module, need)
        for module, needs in imports().items()
        for need in needs
        if height(layer_of(need)) > height(layer_of(module))
    ]
    assert upward == []


def test_the_seed_needs_nothing_but_the_runtime():
    needs = [needs for module, needs in imports().items() if layer_of(module) == "core"]
    assert {layer_of(need) for each in needs for need in each} == {"core", "runtime"}


def test_no_modules_import_each_other():
    order = list(graphlib.TopologicalSorter(imports()).static_order())
    assert order.index("cybytepool.core.pool") < order.index("cybytepool._pool")


def test_every_module_that_can_take_or_drop_the_gil_does_so_through_ours():
    def leads_to_it(file):
        names = re.findall(r"(?m)^(?:from|cimport) (cybytepool[\w.]*)", code_of(file))
        headers = [ROOT / f"{name.replace('.', '/')}.pxd" for name in names]
        return file.stem == "interpreter" or any(it.exists() and leads_to_it(it) for it in headers)

    sources = [file for file in FILES if file.suffix == ".pyx" and "gil" in code_of(file)]
    both = {it: [it, *filter(Path.exists, [it.with_suffix(".pxd")])] for it in sources}
    assert [file.name for file in sources if not any(map(leads_to_it, both[file]))] == []


def test_no_import_is_hidden():
    hidden = r"importlib|__import__|PyImport_|(?m:^ *from \.)"
    assert [file.name for file in FILES if re.search(hidden, code_of(file))] == []


def test_no_folder_has_more_than_fifteen_modules():
    for folder in {file.parent for file in FILES}:
        modules = {file.stem for file in FILES if file.parent == folder} - {"__init__"}
        assert len(modules) <= 15, folder.name
