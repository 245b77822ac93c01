"""What a module compiled against the library depends on."""

import hashlib
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, run

import cybytepool

# ABI number: the minor version that has it, and the digest of its declarations.
# A released row never changes. Add a row, and raise both numbers.
ABIS = {
    2: ("0.2", "002b3191375583c4"),
    3: ("0.3", "a97a651e82126558"),
    4: ("0.4", "7b1a73013cea2603"),
}


def public_declarations(folder):
    """Each .pxd file that the front door leads to, without its comments."""
    found, waiting = {}, ["__init__"]
    while waiting:
        name = waiting.pop()
        text = (folder / f"{name}.pxd").read_text("utf-8")
        found[name] = re.sub(r'(?m)\s+"""[A-Z`a-z][^"]*"""$|(^|\s)# .*|^#$', "", text).split()
        modules = re.findall(r"(?m)^from cybytepool\.(\S+) cimport", text)
        waiting += {module.replace(".", "/") for module in modules} - set(found)
    return found


def digest(folder):
    return hashlib.sha256(repr(sorted(public_declarations(folder).items())).encode()).hexdigest()[
        :16
    ]


def test_a_public_declaration_changes_only_with_the_abi_number_and_the_minor_version():
    folder = ROOT / "cybytepool"
    number = int(
        re.search(r"cybytepool_abi_(\d+)", (folder / "runtime/errors.pxd").read_text("utf-8"))[1]
    )
    assert (cybytepool.__version__.rpartition(".")[0], digest(folder)) == ABIS[number]
    assert len({version for version, _ in ABIS.values()}) == len(ABIS)


def test_the_digest_notices_fields_but_not_comments(tmp_path):
    folder = shutil.copytree(
        ROOT / "cybytepool", tmp_path / "copy", ignore=shutil.ignore_patterns("*.so", "*.pyd")
    )
    file, before = folder / "structs.pxd", digest(folder)
    file.write_text(
        file.read_text("utf-8").replace("# made", "# so far").replace("The length", "Length")
    )
    assert digest(folder) == before
    file.write_text(
        re.sub(r"(.*Pool\* pool\n)(.*Page\*\* pages.*\n)", r"\2\1", file.read_text("utf-8"))
    )
    assert digest(folder) != before


def test_private_layouts_are_no_part_of_it():
    public = set(public_declarations(ROOT / "cybytepool"))
    private = {"runtime/lock", "runtime/interpreter", "core/allocator", "pool/undo", "keyed/store"}
    assert all((ROOT / f"cybytepool/{name}.pxd").exists() for name in private)
    assert "_pool" in public and len(public) <= 15
    assert not public & private


@pytest.mark.slow
def test_a_module_built_for_another_abi_fails_at_import(tmp_path):
    installed = Path(cybytepool.__file__).parent
    other = shutil.copytree(
        installed, tmp_path / "cybytepool", ignore=shutil.ignore_patterns("*.so")
    )
    declarations = other / "runtime/errors.pxd"
    declarations.write_text(
        re.sub(r"cybytepool_abi_\d+", "cybytepool_abi_0", declarations.read_text("utf-8"))
    )
    with open(other / "_pool.pxd", "a") as file:
        file.write("\ncdef class Gone:\n    pass\n")
    (tmp_path / "old.pyx").write_text("from cybytepool cimport ByteStreams\n")
    run(sys.executable, "-P", "-m", "Cython.Build.Cythonize", "-3i", "old.pyx", cwd=tmp_path)
    shutil.rmtree(other)
    failure = run(sys.executable, "-c", "import old", cwd=tmp_path, check=False)
    assert re.search("ImportError.*cybytepool_abi_0", failure.stderr)
