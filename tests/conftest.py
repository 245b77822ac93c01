import contextlib
import importlib
import os
import shutil
import sys
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import ROOT, at_once, run

import cybytepool
from cybytepool.arrow.capsules import Producer
from cybytepool.multimap import arrow_stream

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def kept_c(name, source):
    """Where a module's C is kept, for other runs and other interpreters to share."""
    declarations = sorted(Path(cybytepool.__file__).parent.rglob("*.pxd"))
    texts = [version("Cython"), source, *(file.read_text("utf-8") for file in declarations)]
    return ROOT / f"build/test-modules/{name}-{sha256(repr(texts).encode()).hexdigest()[:16]}.c"


@pytest.fixture(scope="session")
def compile_module(tmp_path_factory):
    """Compile Cython source apart from the library, as a user's would be, and import it."""

    def compile_and_import(name, source):
        if os.environ.get("CYBYTEPOOL_CROSS_BUILT"):  # .ci/cross_build.py made tests/native/*
            return pytest.importorskip(name, reason="an emulator has no compiler")
        folder, kept = tmp_path_factory.mktemp(name), kept_c(name, source)
        (folder / f"{name}.pyx").write_text(source, "utf-8")
        if kept.exists():
            shutil.copyfile(kept, folder / f"{name}.c")
        cythonize = [sys.executable, "-m", "Cython.Build.Cythonize", "-3i", f"{name}.pyx"]
        includes = os.pathsep.join([np.get_include(), os.environ.get("INCLUDE", "")])  # for MSVC
        run(*cythonize, cwd=folder, LD_PRELOAD="", CPATH=np.get_include(), INCLUDE=includes)
        with contextlib.suppress(OSError):  # the checkout may be read-only
            kept.parent.mkdir(parents=True, exist_ok=True)
            os.replace(shutil.copyfile(folder / f"{name}.c", f"{kept}.{os.getpid()}"), kept)
        sys.path.insert(0, str(folder))
        return importlib.import_module(name)

    return compile_and_import


@pytest.fixture(scope="session")
def native(compile_module):
    source = (ROOT / "tests/native/native_calls.pyx").read_text("utf-8")
    return compile_module("native_calls", source)


@pytest.fixture
def eager(native):
    """Writes are put off at once, and drained often. It tells where an object's are waiting."""
    usual = native.swap_thresholds(at_once(least_size=2000))
    yield native.waiting_in
    native.swap_thresholds(usual)


@pytest.fixture
def without_pyarrow(monkeypatch):
    """to_arrow() then gives a list of our own arrays, so it is tested where pyarrow is absent."""

    def read(capsule):
        return Producer(SimpleNamespace(__arrow_c_stream__=lambda _: capsule)).read_all()

    monkeypatch.setattr(arrow_stream, "reader_of", read)


@pytest.fixture
def consumer(tmp_path):
    """A copy of the example package."""
    return shutil.copytree(ROOT / "docs/examples/consumer", tmp_path / "consumer")


@pytest.fixture(autouse=True, scope="session")
def in_a_scratch_folder(tmp_path_factory):
    """Some tests call save() with any argument at all."""
    with contextlib.chdir(tmp_path_factory.mktemp("cwd")):
        yield
