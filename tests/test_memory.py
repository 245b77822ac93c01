"""What is counted, what is resident, and what goes back."""

import os
import sys
import tracemalloc

import pytest
from support import BLOCK, needs_glibc, run_script

from cybytepool import ByteBlockPool, ByteStreams, InvertedIndex, RecyclingAllocator, TermTable

FILLS = [
    (ByteBlockPool, lambda pool: pool.append(bytes(3_000_000))),
    (ByteStreams, lambda streams: streams.write_vints(range(10**5), range(10**5))),
    (TermTable, lambda table: table.add_many(map(str, range(10**5)))),
    (InvertedIndex, lambda index: index.add_many([str(i) for i in range(10**4)])),
]


def allocated_by(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("make", "fill"), FILLS)
def test_bytes_used_is_what_was_allocated_less_what_is_untouched(make, fill):
    fill(make())
    owner = make()
    allocated = allocated_by(lambda: fill(owner))
    assert owner.bytes_used <= allocated < 2 * owner.bytes_used
    assert owner.bytes_used < sys.getsizeof(owner) < owner.bytes_used + 500


def test_a_small_pool_stays_small():
    streams = ByteStreams()
    assert allocated_by(lambda: streams.write_vints([0, 1], [2, 3])) < BLOCK + 8000


def test_a_cap_bounds_what_is_set_aside_too():
    pool = ByteBlockPool(max_bytes=9 * BLOCK)
    assert allocated_by(lambda: [pool.next_buffer() for _ in range(9)]) < 10 * BLOCK


def test_a_recycling_allocator_accounts_for_every_block():
    allocator = RecyclingAllocator(50)
    streams = ByteStreams(ByteBlockPool(allocator))
    streams.write_vints([0] * 99_999, [0] * 99_999)
    assert allocator.buffered_blocks == 0
    ByteBlockPool(allocator).append(bytes(99 * BLOCK))
    total = allocator.buffered_blocks + streams.pool.num_blocks
    streams.write_vints([0] * 99_999, [0] * 99_999)
    assert allocator.buffered_blocks + streams.pool.num_blocks == total > 50


@needs_glibc
@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer has its own malloc")
@pytest.mark.parametrize(
    ("allocator", "ids", "free"),
    [
        ("None", "0", "streams.pool.reset()"),
        ("None", "np.arange(100_000) * 256", "streams.pool.reset(); streams.clear()"),
        ("None", "0", "del streams"),
        ("RecyclingAllocator()", "0", "streams.pool.reset()"),
        ("RecyclingAllocator(9999)", "0", "del streams; allocator.free_blocks(9999)"),
        ("RecyclingAllocator(9999)", "0", "del streams, allocator"),
    ],
)
def test_freed_memory_goes_back_to_the_system(allocator, ids, free):
    script = f"""
import mmap, numpy as np
from cybytepool import *

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE

np.ones(30_000_000, "u1")  # once this is freed, glibc keeps smaller things on its heap
ids, data = np.broadcast_to({ids}, 100_000), bytes(1_000_000)
allocator, before, small = {allocator}, resident(), []
streams = ByteStreams(ByteBlockPool(allocator))
for part in np.split(ids, 100):
    streams.write_many(part, np.arange(1001) * 1000, data)
small.append(bytearray(50_000))
print((resident() - before) / streams.bytes_used)
{free}
print(resident() - before)
"""
    share, left = map(float, run_script(script).split())
    assert (0.95 < share < 1.05, left < 8e6) == (True, True)
