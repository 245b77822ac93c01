"""Forks, and the end of the program."""

import os
import re

import pytest
from support import needs_glibc, run_script

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="cannot fork")


@forks
def test_a_forked_child_gets_an_error_from_a_pool_that_was_in_use():
    script = """
import os, signal, threading
from cybytepool import Allocator, ByteBlockPool

class Stuck(Allocator):
    def get_block(self):
        inside.set()
        threading.Event().wait()

class Forking(Allocator):
    def get_block(self):
        if os.fork():
            os._exit(os.wait()[1] != 0)
        signal.alarm(30)
        for pool in theirs, mine:
            try:
                pool.append(b"x")
            except RuntimeError as error:
                print(error)
        return bytearray(32768)

inside, theirs, mine = threading.Event(), ByteBlockPool(Stuck()), ByteBlockPool(Forking())
threading.Thread(target=theirs.append, args=[b"x"], daemon=True).start()
inside.wait()
print(mine.append(b"x"), mine.append(b"y"))
"""
    output = run_script(script)
    assert re.fullmatch(".*at the fork.*\n.*call back.*\n0 1\n", output)


@forks
def test_a_child_may_use_what_other_threads_were_only_reading_or_sharing():
    script = """
import os, signal, threading
from cybytepool import ByteBlockPool, RecyclingAllocator

allocator, data = RecyclingAllocator(), bytes(1 << 20)
shared = ByteBlockPool()
shared.append(data)

def churn():
    while True:
        ByteBlockPool(allocator).append(data)
        shared.read_bytes(0, len(data))

threading.Thread(target=churn, daemon=True).start()
for _ in range(40):
    if not os.fork():
        signal.alarm(30)
        os._exit(ByteBlockPool(allocator).append(data) + shared.append(b"x") - len(data))
    print(os.wait()[1], end="")
"""
    assert run_script(script) == "0" * 40


@forks
def test_a_child_never_writes_to_blocks_that_its_parent_may_share():
    script = """
import mmap, os
from cybytepool import Allocator, ByteBlockPool, ByteStreams

class Shared(Allocator):
    def get_block(self):
        return mmap.mmap(-1, 32768)

    def recycle(self, blocks):
        for block in blocks:
            block[:] = bytes(32768)

written, emptied, dropped = all_three = [ByteStreams(ByteBlockPool(Shared())) for _ in "abc"]
for streams in all_three:
    streams.write(0, b"disk")
del all_three, streams
if not os.fork():
    reader = written.reader(0)
    written.write(0, b"!" * 50_000)
    emptied.pool.reset()
    del dropped
    print(reader.read(), written.read(0) == b"disk" + b"!" * 50_000, flush=True)
    del written, reader
    os._exit(0)
os.wait()
print(written.read(0), emptied.read(0), dropped.read(0))
"""
    assert run_script(script) == "b'disk' True\nb'disk' b'disk' b'disk'\n"


LEFT_RUNNING = """
import ctypes, sys, threading, time
import numpy as np
from cybytepool import ByteStreams

streams, ids = ByteStreams(), np.broadcast_to(np.uint8(0), 1 << {bits})
threading.Thread(target=streams.write_vints, args=(ids, ids), daemon=True).start()
time.sleep(0.05)
"""


@needs_glibc  # for an exit handler that takes an argument
@pytest.mark.parametrize("bits", [27, 40])  # it goes on to ask for blocks, or to look for signals
def test_a_daemon_thread_that_outlives_the_interpreter_does_not_crash(bits):
    linger = """
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(400_000), None)
print("ended")
"""
    assert run_script(LEFT_RUNNING.format(bits=bits) + linger) == "ended\n"


def test_a_finalizer_at_exit_does_not_wait_for_a_daemon_thread():
    finalizer = """
class Last:
    def __del__(self, streams=streams, write=sys.__stdout__.write):
        try:
            streams.write(0, b"x")
        except RuntimeError:
            write("refused")

sys.last = Last()
"""
    assert run_script(LEFT_RUNNING.format(bits=40) + finalizer) == "refused"
