"""A clone gives an sdist, and that a wheel, which serves users outside the checkout.

Each step has only what the one before it made, so one build checks them all.
"""

import os
import shutil
import sys
import sysconfig
import tarfile
import zipfile

import pytest
from support import ROOT, run

pytestmark = pytest.mark.packaging

USER = """
from cybytepool cimport ByteStreams, streams_write_vint

def write(ByteStreams owner):
    streams_write_vint(owner.acquire(), 0, 300)
    owner.release()
"""
CHECK = """
import cybytepool, user
streams = cybytepool.ByteStreams()
user.write(streams)
assert streams.read_vints(0).tolist() == [300]
print(cybytepool.__file__)
"""


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in "pyproject.toml", "setup.py", "MANIFEST.in", "README.md":
        shutil.copy(ROOT / name, source)
    shutil.copytree(ROOT / "cybytepool", source / "cybytepool")  # with whatever is built there
    run(sys.executable, "-m", "build", "--no-isolation", "--sdist", source)
    (made,) = source.glob("dist/*.tar.gz")
    return made


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    build = ["wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", "-w", folder, sdist]
    run(sys.executable, "-m", "pip", *build, CYBYTEPOOL_BUILD="debug")
    (made,) = folder.glob("*.whl")
    return made


def test_the_sdist_has_nothing_that_was_built(sdist):
    with tarfile.open(sdist) as archive:
        assert not [name for name in archive.getnames() if name.endswith((".c", ".so", ".pyd"))]


def test_the_wheel_has_every_declaration_and_stub(wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
    for pattern in "*.pxd", "*.pyi", "*.py", "py.typed":
        files = [
            file.relative_to(ROOT).as_posix() for file in ROOT.glob(f"cybytepool/**/{pattern}")
        ]
        assert files and set(files) <= shipped


def test_the_installed_wheel_can_be_imported_and_cimported(wheel, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wheel)
    (tmp_path / "user.pyx").write_text(USER)
    # -S leaves out the .pth files, so that an editable install cannot stand in for the wheel.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    python = [sys.executable, "-S"]
    run(*python, "-m", "Cython.Build.Cythonize", "-3i", "user.pyx", cwd=tmp_path, PYTHONPATH=path)
    assert str(tmp_path) in run(*python, "-c", CHECK, cwd=tmp_path, PYTHONPATH=path).stdout


def test_a_dependent_package_builds_in_isolation(wheel, consumer, tmp_path):
    install = [
        "install",
        "--no-compile",
        "--find-links",
        wheel.parent,
        "--target",
        tmp_path / "site",
    ]
    run(sys.executable, "-m", "pip", *install, consumer)
    use = "import adjacency, cybytepool; adjacency.Graph(); print(cybytepool.__file__)"
    assert str(tmp_path) in run(sys.executable, "-c", use, cwd=tmp_path / "site").stdout
