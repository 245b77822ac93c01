"""Every public call, beside what a user would write instead, at three sizes."""

import contextlib
import gc
import io
import re
import tempfile
import time
import timeit
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.calls.inputs import Inputs
from bench.calls.races import RACES, Race
from bench.measure import US, Figure, Settings, check
from cybytepool import (
    ByteBlockPool,
    ByteSliceReader,
    ByteSliceWriter,
    ByteStreams,
    IntTable,
    InvertedIndex,
    MultiMap,
    TermTable,
)

SIZES = (1_000, 100_000, 1_000_000)  # rows
INSTEAD = "instead"
NAMES = {name for name in dir(Inputs) if not name.startswith("_")}
# What follows a race that writes to one of these, so that it pays for the writes it put off.
FIRST_READS = {
    "new_streams": "new_streams.read(0)",
    "new_map": "new_map.get(keys[0])",
    "new_rows": "new_rows.get(paths[0], last=1)",
    "new_visits": "new_visits.get(keys[0], last=1)",
    "MultiMap.from_table": "result.get(keys[0], last=1)",
    "new_index": "new_index.postings(words[0])",
}


def case_of(race: Race, size: int) -> str:
    return f"{race.ours} against {race.theirs}, {size:,}"


def plain(result: Any) -> Any:
    """As built-in objects, so that the two sides can be compared."""
    match result:
        case str():
            return result.encode()
        case bytes() | bytearray() | memoryview():
            return bytes(result)
        case np.ndarray() if result.dtype.kind not in "OU":
            return result.tolist()
        case MultiMap() | dict():
            return {repr(plain(key)): plain(values) for key, values in result.items()}
        case list() | tuple() | array() | np.ndarray() | TermTable() | IntTable():
            return [plain(item) for item in result]
        case io.BytesIO():
            return result.getvalue()
        case ByteBlockPool():
            return result.read_bytes(0, result.position)
        case ByteSliceWriter():
            return ByteSliceReader(result.pool, result.start, result.address).read()
        case ByteStreams():
            return [result.read(id) for id in range(len(result))]
        case InvertedIndex():
            return plain({term: result.postings(term)[0] for term in result.terms})
    return result


def names_in(code: str) -> list[str]:
    return [name for name in dict.fromkeys(re.findall(r"(?<![.\w])\w+", code)) if name in NAMES]


def compare(race: Race, inputs: Inputs) -> None:
    found = {name: getattr(inputs, name) for name in names_in(" ".join(race[:4]))}
    found = inputs._modules | found
    for side, code in ("ours", race.ours), ("theirs", race.theirs):
        found[side] = eval(f"[{code} for {race.loop}]" if race.loop else code, found)
    check(race.name, *plain(eval(race.same, found)))


def timed(code: str, race: Race, inputs: Inputs, settings: Settings) -> list[float]:
    """Nanoseconds for each turn of its loop or, if it has none, for each row."""
    lines = [f"for {race.loop}: {code}" if race.loop else f"result = {code}"]
    lines += [read for name, read in FIRST_READS.items() if code.startswith(name)]
    statement = "\n".join(lines)
    setup = "\n".join(f"{name} = inputs.{name}" for name in names_in(statement))
    timer = timeit.Timer(statement, setup, globals=inputs._modules | {"inputs": inputs})
    count = len(getattr(inputs, race.loop.split()[-1])) if race.loop else inputs._size
    samples: list[float] = []
    began = time.monotonic()
    while len(samples) < 2 or (not settings.quick and time.monotonic() < began + 0.3):
        samples.append(timer.timeit(1) / count * 1e9)
    return sorted(samples)[:: max(len(samples) // 5, 1)]


def run(settings: Settings, group: str, size: int) -> Iterator[Figure]:
    if settings.quick and size != SIZES[0]:
        return
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        inputs = Inputs(size)
        for race in RACES[group]:
            compare(race, inputs)
            gc.freeze()
            for contender, code in (US, race.ours), (INSTEAD, race.theirs):
                samples = timed(code, race, inputs, settings)
                yield Figure(case_of(race, size), group, contender, "ns", samples)
