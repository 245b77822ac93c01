"""Threads: two pools at once, and one large batch beside a thread that never rests."""

import threading
import zlib
from collections.abc import Iterator

import numpy as np

from bench import workloads
from bench.measure import Figure, Settings, check, time_runs
from bench.streams import fill
from cybytepool import ByteStreams


def separate_pools(settings: Settings, contender: str) -> Iterator[Figure]:
    """Each contender needs a process to itself: once glibc has freed an array as large as the
    check's, it stops returning memory, and whoever runs next is spared every page fault.
    """
    work = workloads.load("text", settings)
    count = 1 if contender == "one thread" else 2

    def fill_at_once() -> list[ByteStreams]:
        # Not an executor, which may give both tasks to one worker.
        all_streams = [ByteStreams() for _ in range(count)]
        threads = [threading.Thread(target=fill, args=(each, work)) for each in all_streams]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return all_streams

    samples, results = time_runs(fill_at_once, settings, count * len(work.ids))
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
