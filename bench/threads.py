"""Threads: two pools at once, two readers of one, and a batch beside a thread that never rests."""

import threading
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import workloads
from bench.measure import Figure, Settings, check, time_runs
from bench.streams import fill
from cybytepool import ByteStreams, MultiMap

BUSY = "beside a busy thread"
ONE_BATCH = ("zipf to streams", "zipf through a MultiMap")


def at_once(task: Callable[[], Any], count: int) -> list[Any]:
    """Not an executor, which may give every task to one worker."""
    results: list[Any] = []
    threads = [threading.Thread(target=lambda: results.append(task())) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    check("the threads", len(results), count)
    return results


def separate_pools(settings: Settings, contender: str) -> Iterator[Figure]:
    """Each contender needs a process to itself: once glibc has freed an array as large as the
    check's, it stops returning memory, and whoever runs next is spared every page fault.
    """
    work = workloads.load("text", settings)
    count = 1 if contender == "one thread" else 2

    samples, results = time_runs(
        lambda: at_once(lambda: fill(ByteStreams(), work), count), settings, count * len(work.ids)
    )
    for streams in results:
        check(contender, zlib.crc32(streams.export_vints(np.uint32)[1]), work.checksum)
    yield Figure("text, a pool for each thread", "threads", contender, "ns", samples)


def one_object(settings: Settings, contender: str) -> Iterator[Figure]:
    work = workloads.load("zipf", settings)
    count = 1 if contender == "one thread" else 2
    streams = fill(ByteStreams(), work)
    samples, results = time_runs(
        lambda: at_once(lambda: streams.export_vints(np.uint32)[1], count),
        settings,
        count * len(work.ids),
    )
    for values in results:
        check(contender, zlib.crc32(values), work.checksum)
    yield Figure("zipf, one object", "threads", contender, "ns", samples)


def beside_a_busy_thread(settings: Settings) -> Iterator[Figure]:
    work = workloads.load("zipf", settings)
    stop = threading.Event()

    def spin() -> None:
        while not stop.is_set():
            pass

    def write() -> ByteStreams:
        return fill(ByteStreams(), work, size=len(work.ids))

    def group() -> Any:
        multimap = MultiMap("uint32", "uint32")
        multimap.add_many(work.ids, work.values)
        return multimap.export()[2]

    for contender in "alone", BUSY:
        if contender == BUSY:
            threading.Thread(target=spin, daemon=True).start()
        samples, streams = time_runs(write, settings, len(work.ids))
        check(contender, zlib.crc32(streams.export_vints(np.uint32)[1]), work.checksum)
        yield Figure(ONE_BATCH[0], "threads", contender, "ns", samples)
        samples, values = time_runs(group, settings, len(work.ids))
        check(contender, values.sum(), work.values.sum())
        yield Figure(ONE_BATCH[1], "threads", contender, "ns", samples)
    stop.set()
