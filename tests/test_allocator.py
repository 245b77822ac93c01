import gc
import mmap
import weakref

import numpy as np
import pytest
from support import BLOCK, DirtyAllocator, image, pattern

from cybytepool import (
    Allocator,
    ByteBlockPool,
    ByteStreams,
    DirectAllocator,
    RecyclingAllocator,
)


class Giving(Allocator):
    def __init__(self, make):
        self.make = make

    def get_block(self):
        return self.make()


def test_the_base_class_says_what_to_define():
    with pytest.raises(NotImplementedError, match="get_block"):
        ByteBlockPool(Allocator()).append(b"x")


def test_recycling_keeps_blocks_up_to_its_limit():
    allocator = RecyclingAllocator(max_buffered_blocks=3)
    pool = ByteBlockPool(allocator)
    pool.append(bytes(5 * BLOCK))
    pool.reset()
    assert (allocator.buffered_blocks, allocator.max_buffered_blocks) == (3, 3)
    assert allocator.bytes_used == 3 * BLOCK
    assert "3 of 3" in repr(allocator)
    pool.append(b"x")
    assert allocator.buffered_blocks == 2
    assert [allocator.free_blocks(1), allocator.free_blocks(9)] == [1, 1]
    del pool
    assert allocator.buffered_blocks == 1


@pytest.mark.parametrize(("kind", "kept"), [(DirectAllocator, 0), (RecyclingAllocator, BLOCK)])
def test_built_in_allocators_work_from_python(kind, kept):
    allocator = kind()
    block, foreign = allocator.get_block(), memoryview(bytearray(BLOCK))
    block[:] = b"\xff" * BLOCK
    allocator.recycle([block, foreign])
    assert allocator.bytes_used == kept
    assert allocator.get_block() == foreign
    assert kind.__name__ in repr(allocator)
    with pytest.raises(ValueError, match="released"):
        block[0] = 1


def test_a_block_still_in_view_is_not_handed_out_again():
    allocator = RecyclingAllocator()
    block = allocator.get_block()
    part = block[:3]
    part[:] = b"abc"
    allocator.recycle([block])
    ByteBlockPool(allocator).append(b"xyz")
    assert part == b"abc"


def test_a_subclass_of_a_built_in_is_called():
    class Counting(RecyclingAllocator):
        calls = 0

        def get_block(self):
            self.calls += 1
            return super().get_block()

    allocator = Counting()
    pool = ByteBlockPool(allocator)
    pool.append(bytes(2 * BLOCK))
    pool.reset()
    assert (allocator.calls, allocator.buffered_blocks) == (2, 2)


def recycled_dirty():
    allocator = RecyclingAllocator()
    ByteBlockPool(allocator).append(b"\xff" * 20 * BLOCK)
    return allocator


@pytest.mark.parametrize(
    "make",
    [
        DirtyAllocator,
        recycled_dirty,
        lambda: Giving(lambda: np.full((64, 64), -1, np.int64)),
        lambda: Giving(lambda: memoryview(bytearray(BLOCK) + b"\xff")[1:]),
        lambda: Giving(lambda: mmap.mmap(-1, BLOCK)),
    ],
)
def test_streams_round_trip_in_any_blocks(make):
    streams = ByteStreams(ByteBlockPool(make()))
    streams.pool.append(pattern(BLOCK + 9))
    for _ in range(3):
        for id in range(300):
            streams.write(id, pattern(id, id))
    assert [streams.read(id) for id in range(300)] == [pattern(id, id) * 3 for id in range(300)]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (bytearray(BLOCK - 1), "32767 bytes"),
        (bytearray(BLOCK + 1), "32769 bytes"),
        (bytes(BLOCK), "writable"),
        (np.zeros(2 * BLOCK, np.uint8)[::2], "contiguous"),
        (np.empty(BLOCK // 8, object), "Python objects"),
        (None, "NoneType"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_an_unusable_block_is_refused_and_the_pool_goes_on(block, message):
    allocator = Giving(lambda: block)
    pool = ByteBlockPool(allocator)
    with pytest.raises(ValueError, match=message):
        pool.append(b"lost")
    allocator.make = lambda: bytearray(BLOCK)
    assert pool.append(b"kept") == 0


@pytest.mark.parametrize("offset", [1, BLOCK, 2 * BLOCK - 1])
def test_a_block_that_overlaps_one_in_use_is_refused_by_any_pool(offset):
    memory, starts = memoryview(bytearray(3 * BLOCK)), [offset] * 3 + [BLOCK]
    allocator = Giving(lambda: memory[starts.pop() :][:BLOCK])
    pool, other = ByteBlockPool(allocator), ByteBlockPool(allocator)
    pool.append(pattern(BLOCK))
    for each in pool, other:
        with pytest.raises(ValueError, match="overlaps"):
            each.append(b"x")
    assert pool.read_bytes(0, BLOCK) == pattern(BLOCK)
    pool.reset()
    assert other.append(b"now it is free") == 0


def test_an_allocator_error_reaches_the_caller_and_its_blocks_come_back():
    allocator = DirtyAllocator(limit=20)
    pool = ByteBlockPool(allocator)
    pool.append(b"kept")
    before = image(pool)
    with pytest.raises(OSError, match="no more blocks"):
        pool.append(bytes(30 * BLOCK))
    assert (image(pool), allocator.lent) == (before, 1)


def test_an_error_from_recycle_leaves_the_pool_empty_and_usable():
    allocator = DirtyAllocator()
    pool = ByteBlockPool(allocator)
    pool.append(b"old")
    allocator.recycle = lambda blocks: 1 / 0
    with pytest.raises(ZeroDivisionError):
        pool.reset()
    del allocator.recycle
    assert pool.append(b"new") == 0


def test_an_allocator_may_look_at_its_pool_but_not_call_into_it():
    seen = []
    pool = ByteBlockPool(Giving(lambda: seen.append(pool.num_blocks) or bytearray(BLOCK)))
    pool.append(bytes(BLOCK))
    pool.append(bytes(BLOCK))
    assert seen == [0, 1]
    pool.allocator.make = pool.reset
    with pytest.raises(RuntimeError, match="call back"):
        pool.append(b"x")
    assert pool.position == 2 * BLOCK


def test_a_block_cannot_be_resized_while_in_a_pool_but_can_be_closed_by_recycle():
    block = mmap.mmap(-1, BLOCK)
    allocator = Giving(lambda: block)
    allocator.recycle = lambda blocks: [each.close() for each in blocks]
    pool = ByteBlockPool(allocator)
    pool.append(b"x")
    with pytest.raises(BufferError):
        block.close()
    del pool
    assert block.closed


def test_a_pool_and_an_allocator_that_refer_to_each_other_are_collected():
    allocator = DirtyAllocator()
    allocator.streams = ByteStreams(ByteBlockPool(allocator))
    allocator.streams.write(0, b"x")
    allocator.view = allocator.streams.pool.block(0)
    alive = weakref.ref(allocator)
    del allocator
    gc.collect()
    assert alive() is None


def test_a_subclass_of_a_built_in_that_refers_to_its_pool_is_collected():
    allocator = type("Sub", (DirectAllocator,), {})()
    allocator.pool = ByteBlockPool(allocator)
    allocator.pool.append(b"x")
    alive = weakref.ref(allocator.pool)
    del allocator
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("allocator_lives_on", [False, True])
def test_a_finalizer_in_a_cycle_can_still_use_the_pool(allocator_lives_on):
    class Owner:
        def __del__(self):
            self.streams.write(0, bytes(BLOCK))
            read.append(self.streams.read(0))

    read, allocator = [], DirtyAllocator()
    streams = ByteStreams(ByteBlockPool(allocator if allocator_lives_on else DirtyAllocator()))
    streams.write(0, b"data")
    owner = Owner()
    owner.streams, owner.cycle = streams, owner
    del streams, owner
    gc.collect()
    assert (read, allocator.lent) == ([b"data" + bytes(BLOCK)], 0)
