"""Builds the extension modules. CYBYTEPOOL_BUILD picks one of the MODES."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
MODES = {
    "release": ["-O3", "-g0"],
    "profile": ["-O3", "-g"],
    "debug": ["-O0", "-g0"],  # the quickest to compile
    # CPython's own flags include -fwrapv, which would hide signed overflow.
    "sanitize": ["-O1", "-g1", "-fno-wrapv", "-fno-omit-frame-pointer", *SANITIZERS],
    "coverage": ["-O0", "-g0", "--coverage"],
}
mode = os.environ.get("CYBYTEPOOL_BUILD", "release")
jobs = os.cpu_count() or 1

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=["cybytepool/core", numpy.get_include()],
        depends=["cybytepool/core/decode_vector.h"],
        extra_compile_args=MODES[mode],
        extra_link_args=MODES[mode],
    )
    for source in sorted(Path("cybytepool").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "annotation_typing": False,  # arguments are converted in _args, for its messages
            "auto_pickle": False,
            "autotestdict": False,
            "binding": False,  # plain method descriptors are the cheapest to call
            "cdivision": True,
            "embedsignature": True,
            "embedsignature.format": "clinic",
            "freethreading_compatible": True,
        },
    ),
    # Each mode has its own objects, so that none is mistaken for another's.
    options={"build": {"build_base": f"build/{mode}"}, "build_ext": {"parallel": jobs}},
)
