"""Builds the extension modules.

CYBYTEPOOL_BUILD picks one of the modes below. CYBYTEPOOL_PLAIN_C=1 leaves out GCC's and Clang's
built-ins and the vector instructions, as any other compiler does.
"""

import gc
import os
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from pathlib import Path

import Cython
import numpy
from Cython.Compiler.Main import compile
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# CPython's own flags include -fwrapv, which would hide signed overflow.
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-wrapv"]
GCC_MODES = {
    "release": ["-g0"],
    "profile": ["-g"],
    "debug": ["-O0", "-g0"],  # the quickest to compile
    "sanitize": ["-O0", "-g1", *SANITIZERS],
    "sanitize-threads": ["-O0", "-g1", "-fsanitize=thread"],
    "coverage": ["-O0", "-g0", "--coverage"],
}
# Each level takes a third longer to compile than the one below. Folders and modules that are seldom
# called get -O1, those with hot loops get -O3, and the rest get -O2.
LEVELS = {
    "-O1": "_structure arrow core.allocator storage.mapped text.unicode "
    "columns.verdict multimap.batches multimap.comparing multimap.merging rows.codec",
    "-O3": "_pool _slice_files core.slices pool.calls pool.shared inputs columns.chunk streams "
    "keys rows.encoder rows.decoder rows.ordering runtime.sorting text.normalize text.words "
    "columns.column multimap.adding rows.short index.indexing index.matrices",
}
MSVC_MODES = {"release": ["/O2"], "debug": ["/Od"]}
MSVC_FLAGS = ["/utf-8"]  # the C quotes our source, which is not all ASCII

DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # we convert arguments ourselves, for the messages
    "auto_pickle": False,
    "autotestdict": False,
    "binding": False,  # plain method descriptors are the cheapest to call
    "cdivision": True,
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "freethreading_compatible": True,
    "optimize.unpack_method_calls": False,  # it makes much C, and gains nothing here
}
# When a list comprehension runs out of memory, Cython 3.3's C frees the last item twice. The fault
# tests crash without this mending, so they will show when it can go.
FAULTY = "int result = PyList_Append(list, x);\n    Py_DECREF(x);"
MENDED = "int result = PyList_Append(list, x);\n    if (result == 0) Py_DECREF(x);"
# Every mode and interpreter shares this C. Cython would not notice a change of these settings.
SETTINGS = sha256(repr([DIRECTIVES, MENDED]).encode()).hexdigest()[:8]
C_FOLDER = f"build/cython-{Cython.__version__}-{SETTINGS}"
PACKAGE = Path("cybytepool")

MODE = os.environ.get("CYBYTEPOOL_BUILD") or "release"
IS_PLAIN = bool(os.environ.get("CYBYTEPOOL_PLAIN_C"))
# On Python 3.11, Cython would compile a cache into each use of a global.
MACROS = [("CYTHON_USE_DICT_VERSIONS", "0")]
MACROS += [("CYBYTEPOOL_PLAIN_C", "1")] if IS_PLAIN else []
NUM_CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
JOBS = min(NUM_CPUS or 1, 16)


def extensions() -> list[Extension]:
    return [
        Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            include_dirs=["cybytepool/streams", numpy.get_include()],
            define_macros=MACROS,
            depends=["setup.py", "cybytepool/streams/decode_vector.h"],
        )
        for source in sorted(PACKAGE.rglob("*.pyx"))
    ]


def level_of(module: str) -> str:
    names = {module, module.partition(".")[0]}
    return next((level for level, listed in LEVELS.items() if names & set(listed.split())), "-O2")


def translate(modules: list[Extension]) -> list[Extension]:
    """Give the modules their C as their source, running Cython on those that have changed.

    cythonize() would go by dates, which differ in each environment, and would first spend seconds
    on one core finding what each module depends on.
    """
    headers = [(file.parts, file.read_bytes()) for file in sorted(PACKAGE.rglob("*.pxd"))]
    options = {"compiler_directives": DIRECTIVES, "include_path": ["."]}
    jobs = []
    # Cython would spend a third of its time collecting garbage.
    with ProcessPoolExecutor(JOBS, initializer=gc.set_threshold, initargs=[500_000]) as workers:
        for module in modules:
            source = Path(*module.name.split(".")).with_suffix(".pyx")
            target = Path(C_FOLDER, source).with_suffix(".c")
            stamp = target.with_suffix(".digest")
            digest = sha256(repr([source.read_bytes(), headers]).encode()).hexdigest()
            module.sources = [target.as_posix()]
            if not stamp.exists() or stamp.read_text() != digest:
                target.parent.mkdir(parents=True, exist_ok=True)
                stamp.unlink(missing_ok=True)
                job = workers.submit(compile, source.as_posix(), output_file=str(target), **options)
                jobs.append((job, source, stamp, digest))
    for job, source, stamp, digest in jobs:
        if job.result().num_errors:
            raise SystemExit(f"Cython could not translate {source}")
        target = stamp.with_suffix(".c")
        target.write_text(target.read_text("latin-1").replace(FAULTY, MENDED), "latin-1")
        stamp.write_text(digest)
    return modules


class Build(build_ext):
    """Runs Cython only when there is something to build, and knows the compiler by then."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        modes = MSVC_MODES if is_msvc else GCC_MODES
        if MODE not in modes:
            raise SystemExit(f"CYBYTEPOOL_BUILD is {MODE!r}; it must be one of {', '.join(modes)}")
        if is_msvc and not self.compiler.initialized:
            self.compiler.initialize()  # or each thread would
        for extension in translate(self.extensions):
            level = level_of(extension.name.removeprefix("cybytepool."))
            extension.extra_compile_args = (MSVC_FLAGS if is_msvc else [level]) + modes[MODE]
            extension.extra_link_args = [] if is_msvc else modes[MODE]
        super().build_extensions()


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=extensions(),
        cmdclass={"build_ext": Build},
        options={
            # Each mode has its own objects, so that none is mistaken for another's.
            "build": {"build_base": f"build/{MODE}{'-plain' if IS_PLAIN else ''}"},
            "build_ext": {"parallel": JOBS},
        },
    )
