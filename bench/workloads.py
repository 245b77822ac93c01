"""The inputs. Each is made once, from a fixed seed, and kept in files that any peer can read."""

import gzip
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.measure import Settings

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")  # Debian's dict-gcide
VINT_WORKLOADS = ("text", "zipf", "uniform")
BATCH = 65_536

Array = NDArray[Any]


@dataclass
class Workload:
    """values[i] goes to stream ids[i]. For byte records, it is the length of the next in `data`."""

    ids: Array
    values: Array
    data: Array
    num_streams: int
    checksum: int  # CRC-32 of all streams in order: their bytes, or their values as uint32

    @property
    def offsets(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.values, dtype=np.int64)])


def gcide(settings: Settings) -> str:
    text = gzip.decompress(GCIDE.read_bytes()).decode("latin-1")  # it is not all UTF-8
    return text[: settings.scaled(len(text))]


def words(settings: Settings) -> list[str]:
    return re.findall(r"\w+", gcide(settings).lower())


def paragraphs(settings: Settings) -> list[str]:
    return [paragraph for paragraph in gcide(settings).split("\n\n") if paragraph.strip()]


def _text(settings: Settings) -> tuple[Array, Array]:
    """Each word's id, and the number of lines since it last occurred."""
    known: dict[str, int] = {}
    last_line: dict[str, int] = {}
    ids, gaps = [], []
    for number, line in enumerate(gcide(settings).lower().split("\n")):
        for word in re.findall(r"\w+", line):
            ids.append(known.setdefault(word, len(known)))
            gaps.append(number - last_line.get(word, 0))
            last_line[word] = number
    return np.array(ids), np.array(gaps)


def _draw(name: str, settings: Settings, scale: float) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    streams = settings.scaled(2_000_000)
    count = int(settings.scaled(20_000_000) * scale)
    if name == "text":
        return tuple(np.resize(column, int(len(column) * scale)) for column in _text(settings))
    if name == "records":
        return random.integers(0, streams // 4, count // 5), random.integers(8, 65, count // 5)
    if name == "unique":
        return np.arange(count // 4), 2 ** random.uniform(0, 21, count // 4)
    if name == "zipf":
        ranks = np.exp(random.uniform(0, np.log(streams), count)).astype(np.int32)
        ids = random.permutation(streams)[ranks - 1]
    elif name == "runs":  # of one id, 50 long on average
        ids = np.repeat(
            random.integers(0, streams, count // 50), random.geometric(0.02, count // 50)
        )
    else:
        ids = random.integers(0, streams, count)
    return ids, 2 ** random.uniform(0, 21, len(ids))


def in_order(offsets: Array, data: Array, order: Array) -> Array:
    """The bytes of records, taken in this order."""
    lengths = np.diff(offsets)[order]
    shifts = offsets[order] - (np.cumsum(lengths) - lengths)
    return data[np.repeat(shifts, lengths) + np.arange(len(data))]


def folder_of(name: str, settings: Settings, scale: float = 1) -> Path:
    """Where a workload's files are, after making them if need be."""
    folder = settings.folder / f"{name}-{scale:g}"
    if (folder / "facts.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    ids, values = (column.astype("<u4") for column in _draw(name, settings, scale))
    size = int(values.sum()) if name == "records" else 0
    data = np.random.default_rng(1).integers(0, 256, size, np.uint8)
    workload = Workload(ids, values, data, int(ids.max()) + 1, 0)
    order = np.argsort(ids, kind="stable")
    expected = in_order(workload.offsets, data, order) if size else values[order]
    for file, array in ("ids", ids), ("values", values), ("data", data):
        array.tofile(folder / file)
    facts = {"num_streams": workload.num_streams, "checksum": zlib.crc32(expected)}
    (folder / "facts.json").write_text(json.dumps(facts))
    return folder


def load(name: str, settings: Settings, scale: float = 1) -> Workload:
    folder = folder_of(name, settings, scale)
    return Workload(
        np.fromfile(folder / "ids", "<u4"),
        np.fromfile(folder / "values", "<u4"),
        np.fromfile(folder / "data", np.uint8),
        **json.loads((folder / "facts.json").read_text()),
    )
