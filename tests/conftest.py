import contextlib
import importlib
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings
from support import ROOT, run

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def compile_module(tmp_path_factory):
    """Compile Cython source apart from the library, as a user's would be, and import it."""

    def compile_and_import(name, source):
        folder = tmp_path_factory.mktemp(name)
        (folder / f"{name}.pyx").write_text(source)
        run(sys.executable, "-m", "Cython.Build.Cythonize", "-3i", f"{name}.pyx", cwd=folder)
        sys.path.insert(0, str(folder))
        return importlib.import_module(name)

    return compile_and_import


@pytest.fixture(scope="session")
def native(compile_module):
    return compile_module("native_calls", (ROOT / "tests/native/native_calls.pyx").read_text())


@pytest.fixture
def consumer(tmp_path):
    """A copy of the example package."""
    return shutil.copytree(ROOT / "docs/examples/consumer", tmp_path / "consumer")


@pytest.fixture(autouse=True, scope="session")
def in_a_scratch_folder(tmp_path_factory):
    """Some tests call save() with any argument at all."""
    with contextlib.chdir(tmp_path_factory.mktemp("cwd")):
        yield
