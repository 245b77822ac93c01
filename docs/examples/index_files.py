"""Index the words of text files by line, and say where one occurs."""

import argparse
import bisect
import os
import sys
import sysconfig
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from cybytepool import InvertedIndex

LINES_AT_A_TIME = 100_000


class LineIndex:
    """An index in which each line of each file is a document."""

    def __init__(self) -> None:
        self.index = InvertedIndex(positions=False)
        self.files: list[Path] = []
        self.first_docs: list[int] = []
        self.failed = False
        self.next_report = time.monotonic() + 1

    def complain(self, subject: object, cause: object) -> None:
        print(f"{subject}: {cause}", file=sys.stderr)
        self.failed = True

    def add_path(self, path: Path, encoding: str) -> None:
        if not os.path.isdir(path):
            self.add_file(path, encoding)
            return
        for folder, folders, names in os.walk(
            path, onerror=lambda error: self.complain(error.filename, error.strerror)
        ):
            folders.sort()
            for file in sorted(Path(folder, name) for name in names):
                if os.path.isfile(file) or not os.path.exists(file):  # a pipe would never end
                    self.add_file(file, encoding)

    def add_file(self, path: Path, encoding: str) -> None:
        try:
            text = unicodedata.normalize("NFC", path.read_text(encoding))
        except OSError as error:
            self.complain(path, error.strerror)
            return
        except UnicodeError as error:
            self.complain(path, f"{error}; name its encoding with --encoding")
            return
        lines = text.removesuffix("\n").split("\n") if text else []
        first = self.index.num_docs
        self.files.append(path)
        self.first_docs.append(first)
        while (done := self.index.num_docs - first) < len(lines):
            try:
                self.index.add_many(lines[done : done + LINES_AT_A_TIME])
            except ValueError as error:  # a word too long to be a term
                self.complain(f"{path}:{self.index.num_docs - first + 1}", f"left out: {error}")
                self.index.add("")
            if time.monotonic() > self.next_report:
                print(f"{self.index.num_docs:,} lines so far, now in {path}", file=sys.stderr)
                self.next_report = time.monotonic() + 1

    def places(self, word: str) -> Iterator[str]:
        term = unicodedata.normalize("NFC", word).lower().encode(errors="surrogateescape")
        for doc in self.index.postings(term)[0]:
            file = bisect.bisect_right(self.first_docs, doc) - 1
            yield f"{self.files[file]}:{doc - self.first_docs[file] + 1}"


def standard_library() -> list[Path]:
    root = Path(sysconfig.get_path("stdlib"))
    # Its own tests have files that are unreadable on purpose.
    left_out = {"site-packages", "dist-packages", "test", "tests"}
    sources = root.rglob("*.py")
    return sorted(path for path in sources if left_out.isdisjoint(path.relative_to(root).parts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH",
        help="files or folders (default: the sources of Python's standard library)",
    )  # fmt: skip
    parser.add_argument("--find", metavar="WORD", help="list the lines that have this word")
    parser.add_argument("--encoding", metavar="NAME", default="utf-8", help="default: utf-8")
    options = parser.parse_intermixed_args()
    try:
        "a".encode(options.encoding)
    except LookupError as error:
        parser.error(str(error))

    lines = LineIndex()
    paths = options.paths or standard_library()
    began = time.perf_counter()
    for path in paths:
        lines.add_path(path, options.encoding)
    built = time.perf_counter()
    index = lines.index
    num_words = sum(sum(index.postings(term)[1].tolist()) for term in index.terms)
    read = time.perf_counter()

    if options.find is not None:
        places = list(lines.places(options.find))
        print(*places, f"{options.find!r} is on {len(places):,} lines", sep="\n")
    print(
        f"{len(lines.files):,} files, {index.num_docs:,} lines, {num_words:,} words, "
        f"{len(index.terms):,} distinct\n"
        f"indexed in {built - began:.2f} s, read back in {read - built:.2f} s, "
        f"held in {index.bytes_used / 1e6:.1f} MB"
    )
    return 1 if lines.failed else 0


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # for file names in any encoding
    sys.exit(main())
