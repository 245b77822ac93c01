"""Compiling the native contenders, and running the Java ones."""

import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

SOURCES = Path(__file__).parent / "native"
OUTPUT = Path(__file__).parent.parent / "build" / "bench" / "native"


def lucene_jar() -> Path | None:
    """Debian's liblucene8-java, if it and a JDK are installed."""
    jars = sorted(Path("/usr/share/java").glob("lucene-core-8*.jar"))
    return jars[-1] if jars and shutil.which("javac") else None


def compile_all(quick: bool) -> None:
    """Build each module apart from the library, as a user's own would be."""
    OUTPUT.mkdir(parents=True, exist_ok=True)
    commands = [[sys.executable, "-m", "bench.build", "-O0" if quick else "-O3"]]
    if jar := lucene_jar():
        commands.append(["javac", "-cp", jar, "-d", OUTPUT, *SOURCES.glob("*.java")])
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=SOURCES.parent.parent)


def native(name: str) -> ModuleType:
    sys.path.insert(0, str(OUTPUT))
    return importlib.import_module(name)


def lucene(*arguments: object) -> dict[str, Any]:
    command = ["java", "-Xms3g", "-Xmx3g", "-XX:+UseParallelGC", "-cp", f"{lucene_jar()}:{OUTPUT}"]
    command += ["org.apache.lucene.index.LucenePeer", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def lucene_words(texts: list[str]) -> list[list[str]]:
    """The words that StandardAnalyzer takes from each text."""
    command = ["java", "-cp", f"{lucene_jar()}:{OUTPUT}", "LuceneWords"]
    given = "\0".join(texts).encode()
    found = subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE).stdout
    return [line.split("\0")[:-1] for line in found.decode().split("\n")[:-1]]


def build_extensions(level: str) -> None:
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    extensions = [
        Extension(source.stem, [str(source)], extra_compile_args=[level, "-g0"])
        for source in SOURCES.glob("*.pyx")
    ]
    modules = cythonize(extensions, build_dir=str(OUTPUT), language_level=3, force=True, quiet=True)
    command = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
    command.build_lib = command.build_temp = str(OUTPUT)
    command.ensure_finalized()
    command.run()


if __name__ == "__main__":
    build_extensions(sys.argv[1])
