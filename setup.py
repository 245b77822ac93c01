"""Builds the extension modules.

CYBYTEPOOL_BUILD picks one of the modes below. CYBYTEPOOL_PLAIN_C=1 leaves out GCC's and Clang's
built-ins and the vector instructions, as any other compiler does.
"""

import os
import zlib
from pathlib import Path

import Cython
import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# CPython's own flags include -fwrapv, which would hide signed overflow.
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-wrapv"]
GCC_MODES = {
    "release": ["-O3", "-g0"],
    "profile": ["-O3", "-g"],
    "debug": ["-O0", "-g0"],  # the quickest to compile
    "sanitize": ["-O0", "-g1", *SANITIZERS],
    "sanitize-threads": ["-O0", "-g1", "-fsanitize=thread"],
    "coverage": ["-O0", "-g0", "--coverage"],
}
MSVC_MODES = {"release": ["/O2"], "debug": ["/Od"]}
MSVC_FLAGS = ["/utf-8"]  # the C quotes our source, which is not all ASCII

DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # arguments are converted in _args, for its messages
    "auto_pickle": False,
    "autotestdict": False,
    "binding": False,  # plain method descriptors are the cheapest to call
    "cdivision": True,
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "freethreading_compatible": True,
}
# Every mode and interpreter shares this C. Cython would not notice a change of directives.
C_FOLDER = f"build/cython-{Cython.__version__}-{zlib.crc32(repr(DIRECTIVES).encode()):08x}"

MODE = os.environ.get("CYBYTEPOOL_BUILD") or "release"
IS_PLAIN = bool(os.environ.get("CYBYTEPOOL_PLAIN_C"))
NUM_CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
JOBS = min(NUM_CPUS or 1, 16)


def extensions() -> list[Extension]:
    return [
        Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            include_dirs=["cybytepool/core", numpy.get_include()],
            define_macros=[("CYBYTEPOOL_PLAIN_C", "1")] if IS_PLAIN else [],
        )
        for source in sorted(Path("cybytepool").rglob("*.pyx"))
    ]


def translate(modules: list[Extension]) -> list[Extension]:
    """The same modules in C. Only those whose source has changed are translated again."""
    nthreads = JOBS if JOBS > 1 else 0
    return cythonize(modules, build_dir=C_FOLDER, compiler_directives=DIRECTIVES, nthreads=nthreads)


class Build(build_ext):
    """Runs Cython only when there is something to build, and knows the compiler by then."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        modes = MSVC_MODES if is_msvc else GCC_MODES
        if MODE not in modes:
            raise SystemExit(f"CYBYTEPOOL_BUILD is {MODE!r}; it must be one of {', '.join(modes)}")
        if is_msvc and not self.compiler.initialized:
            self.compiler.initialize()  # or each thread would
        for extension, in_c in zip(self.extensions, translate(self.extensions), strict=True):
            extension.sources = in_c.sources
            extension.depends = [*in_c.depends, "setup.py"]
            extension.extra_compile_args = modes[MODE] + (MSVC_FLAGS if is_msvc else [])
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
