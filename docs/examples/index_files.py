"""Index the words of text files by line, and say where a word or a phrase occurs."""

import argparse
import bisect
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from cybytepool import InvertedIndex, split_words

LINES_AT_A_TIME = 100_000


class LineIndex:
    """An index in which each line of each file is a document."""

    def __init__(self) -> None:
        self.index = InvertedIndex()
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
            text = path.read_text(encoding)
        except OSError as error:
            self.complain(path, error.strerror)
            return
        except UnicodeError as error:
            self.complain(path, f"{error}; name its encoding with --encoding")
            return
        lines = text.removesuffix("\n").split("\n") if text else []
        self.files.append(path)
        self.first_docs.append(self.index.num_docs)
        for start in range(0, len(lines), LINES_AT_A_TIME):
            self.index.add_many(lines[start : start + LINES_AT_A_TIME])
            if time.monotonic() > self.next_report:
                print(f"{self.index.num_docs:,} lines so far, now in {path}", file=sys.stderr)
                self.next_report = time.monotonic() + 1

    def starts(self, word: str, place: int) -> set[tuple[int, int]]:
        """The document and position at which a phrase would start, with `word` at this place."""
        docs, frequencies = self.index.postings(word)
        positions = self.index.positions(word) - place
        return set(zip(docs.repeat(frequencies).tolist(), positions.tolist(), strict=True))

    def places(self, phrase: list[str]) -> Iterator[str]:
        starts = set.intersection(*(self.starts(word, place) for place, word in enumerate(phrase)))
        for doc in sorted({doc for doc, _ in starts}):
            file = bisect.bisect_right(self.first_docs, doc) - 1
            yield f"{self.files[file]}:{doc - self.first_docs[file] + 1}"


def standard_library() -> list[Path]:
    root = Path(sysconfig.get_path("stdlib"))
    # Its own tests have files that are unreadable on purpose.
    left_out = {"site-packages", "dist-packages", "test", "tests"}
    sources = root.rglob("*.py")
    return sorted(path for path in sources if left_out.isdisjoint(path.relative_to(root).parts))


def utf8(argument: str) -> str:
    """Bytes that the locale could not decode would otherwise pass for gaps between words."""
    return argument.encode(errors="surrogateescape").decode()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH",
        help="files or folders (default: the sources of Python's standard library)",
    )  # fmt: skip
    parser.add_argument(
        "--find", metavar="WORDS", type=utf8, help="list the lines with this phrase"
    )
    parser.add_argument("--encoding", metavar="NAME", default="utf-8", help="default: utf-8")
    options = parser.parse_intermixed_args()
    try:
        "a".encode(options.encoding)
    except LookupError as error:
        parser.error(str(error))
    phrase = split_words(options.find or "")
    if options.find is not None and not phrase:
        parser.error(f"--find needs a word, and {options.find!r} has none")

    lines = LineIndex()
    paths = options.paths or standard_library()
    began = time.perf_counter()
    for path in paths:
        lines.add_path(path, options.encoding)
    built = time.perf_counter()
    index = lines.index
    num_words = sum(sum(index.postings(term)[1].tolist()) for term in index.terms)
    read = time.perf_counter()

    if phrase:
        places = list(lines.places(phrase))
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
