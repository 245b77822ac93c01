"""Threads: two pools at once, and one large batch beside a thread that never rests."""

import threading
import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench import workloads
from bench.measure import Figure, Settings, check, return_freed_memory, time_runs
from bench.streams import fill
from cybytepool import ByteStreams


def separate_pools(settings: Settings) -> Iterator[Figure]:
    work = workloads.load("text", settings)

    def fill_at_once(count: int) -> list[ByteStreams]:
        # Not an executor, which may give both tasks to one worker.
        all_streams = [ByteStreams() for _ in range(count)]
        threads = [threading.Thread(target=fill, args=(each, work)) for each in all_streams]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return all_streams

    def with_new_memory(count: int) -> tuple[int]:
        return_freed_memory()  # how much a thread's heap keeps would favour one case
        return (count,)

    for contender, count in ("one thread", 1), ("two threads", 2):
        setup = partial(with_new_memory, count)
        samples, results = time_runs(fill_at_once, settings, count * len(work.ids), setup)
        for streams in results:
            check(contender, zlib.crc32(streams.export_vints(np.uint32)[1]), work.checksum)
        yield Figure("text, a pool for each thread", "threads", contender, "ns", samples)


def beside_a_busy_thread(settings: Settings) -> Iterator[Figure]:
    work = workloads.load("zipf", settings)
    stop = threading.Event()

    def spin() -> None:
        while not stop.is_set():
            pass

    def write() -> ByteStreams:
        streams = ByteStreams()
        streams.write_vints(work.ids, work.values)
        return streams

    for contender in "alone", "beside a busy thread":
        if contender != "alone":
            threading.Thread(target=spin, daemon=True).start()
        samples, streams = time_runs(write, settings, len(work.ids))
        check(contender, zlib.crc32(streams.export_vints(np.uint32)[1]), work.checksum)
        yield Figure("zipf in one batch", "threads", contender, "ns", samples)
    stop.set()
