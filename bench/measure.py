"""Taking measurements: times, memory, and checks of what a contender returned."""

import ctypes
import gc
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

US = "cybytepool"
ALL_THREADS = ", all threads"


@dataclass
class Figure:
    """Samples of one quantity. Lower is better."""

    case: str
    operation: str
    contender: str
    unit: str
    samples: list[float]

    @property
    def best(self) -> float:
        return min(self.samples)


@dataclass(frozen=True)
class Settings:
    quick: bool

    @property
    def folder(self) -> Path:
        return (
            Path(__file__).parent.parent / "build" / "bench" / ("quick" if self.quick else "full")
        )

    @property
    def repeats(self) -> int:
        return 2 if self.quick else 5

    def scaled(self, count: int) -> int:
        return count // 100 if self.quick else count


def time_runs(
    run: Callable[..., Any],
    settings: Settings,
    per: int,
    setup: Callable[[], tuple[Any, ...]] = tuple,
) -> tuple[list[float], Any]:
    """Nanoseconds for each of `per` items, in each run, and the last run's result.

    Setting up, and freeing the last result, are not timed. A contender that has had
    two runs and four seconds gets no more.
    """
    samples: list[float] = []
    began = time.monotonic()
    result = arguments = None
    while len(samples) < settings.repeats and (len(samples) < 2 or time.monotonic() < began + 4):
        result = arguments = None
        arguments = setup()
        gc.collect()
        gc.disable()  # as timeit does; it would slow only the peers made of Python objects
        start = time.perf_counter_ns()
        result = run(*arguments)
        samples.append((time.perf_counter_ns() - start) / per)
        gc.enable()
    return samples, result


def _status_megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def return_freed_memory() -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def resident_growth(run: Callable[[], Any]) -> tuple[float, float]:
    """Megabytes that `run` adds to the process: while its result lives, and at the peak."""
    return_freed_memory()  # or memory freed while loading would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status_megabytes("VmRSS")
    _result = run()
    return _status_megabytes("VmRSS") - before, _status_megabytes("VmHWM") - before


def check(contender: str, got: object, expected: object) -> None:
    if got != expected:
        raise AssertionError(f"{contender} gave {got!r:.200}, not {expected!r:.200}")
