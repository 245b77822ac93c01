"""Compile the library for another platform, with ziglang's Clang. Run it from the checkout's root.

FOLDER/python gets that platform's Python from conda-forge, and FOLDER/site its NumPy and pytest.
With --link, FOLDER/site gets the library and tests/native too, ready for an emulator to run.
"""

import argparse
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ziglang
from Cython.Build import cythonize
from setuptools import Extension

VERSION = "3.11"
PLATFORMS = {  # by conda-forge's name: pip's name, a module's suffix, and the compiler's flags
    "linux-64": ("manylinux_2_28_x86_64", ".so", "-target x86_64-linux-gnu.2.28"),
    "osx-arm64": ("macosx_11_0_arm64", ".so", "-target aarch64-macos -undefined dynamic_lookup"),
    "win-64": ("win_amd64", ".pyd", "-target x86_64-windows-gnu -DMS_WIN64"),
}
FLAGS = "-g0 -fno-sanitize=undefined -Wno-unused-command-line-argument"
# Two types that are the same here, such as long and int64_t, may differ there.
FLAGS += " -Werror=incompatible-pointer-types -Werror=pointer-to-int-cast -Werror=format"
QUIETLY = {"show_performance_hints": False}


def run(words: str, *more: object, program: object = sys.executable) -> None:
    subprocess.run([program, *words.split(), *more], check=True)


def main(platform: str, folder: Path, link: bool, level: int, packages: list[str]) -> None:
    tag, suffix, flags = PLATFORMS[platform]
    python, site = folder / "python", folder / "site"
    if not site.exists():
        create = f"create -q -y -c conda-forge --platform {platform} python={VERSION} -p"
        run(create, python, program="micromamba")
        install = f"install -q --only-binary :all: --platform {tag} --python-version {VERSION}"
        run(f"-m pip {install} numpy pytest hypothesis --target", site, *packages)
    (header,) = python.glob("include/**/Python.h")
    includes = [f"-I{header.parent}", f"-I{site}/numpy/_core/include", "-Icybytepool/streams"]
    step = ["-shared", *python.glob("libs/python3??.lib")] if link else ["-c"]
    zig = Path(ziglang.__file__).with_name("zig")

    def build(module: Extension) -> None:
        target = site / (module.name.replace(".", "/") + (suffix if link else ".o"))
        words = f"cc -O{level} {flags} {FLAGS}"
        run(words, *step, *includes, *module.sources, "-o", target, program=zig)

    built = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree("cybytepool", site / "cybytepool", ignore=built, dirs_exist_ok=True)
    setup = runpy.run_path("setup.py")
    users = [Extension(file.stem, [str(file)]) for file in Path("tests/native").glob("*.pyx")]
    modules = setup["translate"](setup["extensions"]())
    modules += cythonize(users, build_dir=f"{folder}/c", quiet=True, compiler_directives=QUIETLY)
    with ThreadPoolExecutor(setup["JOBS"]) as pool:
        list(pool.map(build, modules))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--link", action="store_true")
    parser.add_argument("-O", dest="level", type=int, default=0, help="the level of optimisation")
    parser.add_argument("--install", nargs="+", default=[], help="more packages for a new FOLDER")
    given = parser.parse_args()
    main(given.platform, given.folder.absolute(), given.link, given.level, given.install)
