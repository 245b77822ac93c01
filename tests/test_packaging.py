"""Each way of installing gives a package to import and to cimport, outside the checkout."""

import shutil
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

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
QUICKLY = {"CYBYTEPOOL_BUILD": "debug"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The project as a fresh clone has it."""
    folder = tmp_path_factory.mktemp("source")
    for name in "pyproject.toml", "setup.py", "MANIFEST.in", "README.md":
        shutil.copy(ROOT / name, folder)
    built = shutil.ignore_patterns("*.so", "*.c", "__pycache__")
    shutil.copytree(ROOT / "cybytepool", folder / "cybytepool", ignore=built)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test", cwd=folder)
    return folder


def install_and_use(folder, *what):
    """In a new environment that borrows this one's packages, but not its cybytepool."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    (site,) = folder.glob("venv/lib/*/site-packages")
    borrowed = folder / "borrowed"
    borrowed.mkdir()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "cybytepool" not in package.name:
            (borrowed / package.name).symlink_to(package)
    (site / "borrowed.pth").write_text(str(borrowed))
    run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", *what, **QUICKLY)
    (folder / "user.pyx").write_text(USER)
    run(python, "-m", "Cython.Build.Cythonize", "-3i", "user.pyx", cwd=folder)
    return Path(run(python, "-c", CHECK, cwd=folder).stdout.strip())


def test_from_the_sdist(source, tmp_path):
    run(sys.executable, "-m", "build", "-n", "--sdist", "-o", tmp_path, source, **QUICKLY)
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert not [name for name in archive.getnames() if name.endswith((".c", ".so"))]
    assert install_and_use(tmp_path, sdist).is_relative_to(tmp_path)


def test_from_a_wheel(source, tmp_path):
    run(sys.executable, "-m", "build", "-n", "--wheel", "-o", tmp_path, source, **QUICKLY)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name.removeprefix("cybytepool/") for name in archive.namelist()}
    assert {"py.typed", "__init__.pxd", "_pool.pyi", "core/slices.pxd"} <= shipped
    assert install_and_use(tmp_path, wheel).is_relative_to(tmp_path)


def test_a_dependent_package_builds_in_isolation(source, consumer, tmp_path):
    wheels = tmp_path / "wheels"
    run(sys.executable, "-m", "build", "-n", "--wheel", "-o", wheels, source, **QUICKLY)
    install = ["install", "--find-links", wheels, "--target", tmp_path / "site", consumer]
    run(sys.executable, "-m", "pip", *install)
    use = "import adjacency, cybytepool; adjacency.Graph(); print(cybytepool.__file__)"
    assert str(tmp_path) in run(sys.executable, "-c", use, cwd=tmp_path / "site").stdout


def test_from_a_git_url(source, tmp_path):
    assert install_and_use(tmp_path, f"git+{source.as_uri()}").is_relative_to(tmp_path)


def test_in_editable_mode(source, tmp_path):
    assert install_and_use(tmp_path, "--editable", source).is_relative_to(source)
