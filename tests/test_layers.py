"""Layers run one way."""

import graphlib
import re

from support import ROOT


def imports():
    """For each module, those of the library that it imports or cimports."""
    graph = {}
    for file in (ROOT / "cybytepool").rglob("*.p[xy]*"):
        if file.suffix not in (".py", ".pyx", ".pxd"):
            continue
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        text = re.sub(r'(?s)""".*?"""', "", file.read_text("utf-8"))
        needs = graph.setdefault(name, set())
        for module, names in re.findall(r"(?m)^from (cybytepool\S*) c?import (.*)", text):
            is_package = module in ("cybytepool", "cybytepool.core")
            parts = [f"{module}.{part.split()[0]}" for part in names.split(",") if is_package]
            needs.update(parts or [module])
    return graph


def test_the_core_imports_only_the_core():
    core = [needs for name, needs in imports().items() if name.startswith("cybytepool.core.")]
    assert {need.split(".")[1] for needs in core for need in needs} == {"core"}


def test_no_modules_import_each_other():
    order = list(graphlib.TopologicalSorter(imports()).static_order())
    assert order.index("cybytepool.core.pool") < order.index("cybytepool._pool")
