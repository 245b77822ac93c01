"""Turn gcov's counts for the generated C into unreached lines of Cython.

Cython's own line tracing takes the GIL on every line, which makes the tests far too slow.
"""

import collections
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Inside a function, Cython puts such a comment before the C for each line.
MARKER = re.compile(r'\s+/\* "(cybytepool/\S+)":(\d+)$')
# That C ends here at the latest: what follows a label can be reached from other lines too.
BOUNDARY = re.compile(r"^}|function exit code|^\s*__pyx_L\w+:")


def counted_lines(counts_file: Path) -> Iterator[tuple[str, int, int]]:
    """(Cython file, line, count) for each line of C that was compiled to code."""
    command = ["gcov", "--json-format", "--stdout", counts_file]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    (c_file,) = (file for file in report["files"] if file["file"].endswith(".c"))
    counts = {
        line["line_number"]: line["count"]
        for line in c_file["lines"]
        if not line.get("function_name", "").startswith("__Pyx")  # these only make constants
    }
    source = None
    for number, text in enumerate(Path(c_file["file"]).read_text().splitlines(), 1):
        if marker := MARKER.match(text):
            source = marker[1], int(marker[2])
        elif BOUNDARY.search(text):
            source = None
        elif source and number in counts:
            yield *source, counts[number]


def main() -> None:
    reached: dict[str, collections.Counter[int]] = collections.defaultdict(collections.Counter)
    for counts_file in (file for folder in sys.argv[1:] for file in Path(folder).rglob("*.gcda")):
        for file, line, count in counted_lines(counts_file):
            reached[file][line] += count
    missed = [(file, line) for file in reached for line in reached[file] if not reached[file][line]]
    for file, line in sorted(missed):
        print(f"{file}:{line}: {Path(file).read_text().splitlines()[line - 1].strip()}")
    total = sum(map(len, reached.values()))
    print(f"{total - len(missed)} of {total} lines reached, in {len(reached)} files")


if __name__ == "__main__":
    main()
