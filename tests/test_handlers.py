"""A signal handler may use any object, and the call that it interrupts goes on."""

import copy
import pickle
import signal
import threading

import numpy as np
import pytest
from samples import arrow_field
from support import always_signalled, at_once, ctrl_c, library, reader_of, signal_arrives, writer_of

from cybytepool import ByteStreams, IntTable, InvertedIndex, MultiMap, TermTable, load

NUMBERS = np.arange(300_000) * 7919 % 100_003
WORDS = NUMBERS.astype("U").tolist()
TEXTS = [" ".join(WORDS[at : at + 20]) for at in range(0, 100_000, 20)]


def streams():
    made = ByteStreams()
    made.write_vints(NUMBERS, NUMBERS)
    return made


def waiting():
    """Hundreds of a drain's steps, and too few bytes for a helper to take any."""
    made = ByteStreams()
    made.write_vints(NUMBERS[:150_000], NUMBERS[:150_000] % 100)
    return made


def rows():
    made = MultiMap(str, {"n": int, "kind": arrow_field("c", "l")})
    made.add_many(WORDS[:100_000] + ["long"] * 200_000, {"n": NUMBERS, "kind": NUMBERS % 500})
    return made


def index():
    made = InvertedIndex()
    made.add_many(TEXTS)
    return made


def masked():
    made = MultiMap(int, arrow_field("l"))
    made.add_many(NUMBERS % 2, NUMBERS)
    return made


def long_stream():
    made = ByteStreams()
    made.write(0, NUMBERS.tobytes() * 5)
    return made


def mapped():
    rows().save("mapped")
    return load("mapped", mmap=True)


def coded(words):
    return library("pyarrow").array(words).dictionary_encode()


LONG_CALLS = {
    "write_vints": (streams, lambda it: it.write_vints(NUMBERS, NUMBERS)),
    "write": (streams, lambda it: it.write(3, NUMBERS)),
    "read": (long_stream, lambda it: it.read(0)),
    "reader": (long_stream, lambda it: it.reader(0).read()),
    "seek": (long_stream, lambda it: it.reader(0).seek(-9, 2)),
    "writer": (streams, lambda it: reader_of(writer_of(NUMBERS, it.pool)).read()),
    "append": (streams, lambda it: it.pool.read_bytes(it.pool.append(NUMBERS), NUMBERS.nbytes)),
    "export": (streams, ByteStreams.export_vints),
    "merge streams": (streams, lambda it: it.merge(it)),
    "compact": (streams, ByteStreams.compact),
    "save": (streams, lambda it: it.save("it") or load("it").export()),
    "pickle": (rows, pickle.dumps),
    "add terms": (TermTable, lambda it: it.add_many(WORDS)),
    "add coded terms": (TermTable, lambda it: it.add_many(coded(WORDS))),
    "sorted_ids": (IntTable, lambda it: (it.add_many(NUMBERS), it.sorted_ids())),
    "add rows": (rows, lambda it: it.add_many(WORDS, {"n": NUMBERS, "kind": NUMBERS % 900})),
    "add coded keys": (lambda: MultiMap(str, int), lambda it: it.add_many(coded(WORDS), NUMBERS)),
    "get_many": (rows, lambda it: it.get_many(iter(WORDS), last=2)),
    "counts": (rows, MultiMap.counts),
    "values": (rows, lambda it: next(reversed(it.values()))),
    "pop": (rows, lambda it: it.pop("long")),
    "pop with masks": (masked, lambda it: it.pop(1)),
    "remove_many": (rows, lambda it: it.remove_many(iter(WORDS[:50_000]))),
    "sort": (rows, MultiMap.sort),
    "merge maps": (rows, lambda it: it.merge(it)),
    "compare": (rows, lambda it: it == copy.copy(it)),
    "add documents": (index, lambda it: it.add_many(TEXTS)),
    "count": (index, lambda it: library("scipy") and it.count(TEXTS).indices),
    "merge indexes": (index, lambda it: it.merge(it)),
}


def state(it):
    return it.__reduce_ex__(4)[1][4:]


@pytest.mark.parametrize(("make", "call"), LONG_CALLS.values(), ids=LONG_CALLS)
def test_a_call_that_is_stopped_again_and_again_gives_what_it_would_have(native, make, call):
    expected, it, under_lock, sizes = make(), make(), [], []
    result = call(expected)
    actions = lambda: under_lock.append(1), lambda: sizes.append(len(state(it)))
    with always_signalled(native, signal.SIGINT, *actions):
        found = call(it)
    np.testing.assert_equal(found, result)
    assert state(it) == state(expected)
    assert under_lock == [] and len(sizes) > 1


@pytest.mark.parametrize(
    ("make", "call"),
    [
        (mapped, lambda it: "long" in it),
        (mapped, lambda it: it.add("new", (1, 2))),
        (waiting, lambda it: setattr(it.pool, "max_bytes", 1 << 30)),
    ],
    ids=["check to read", "check to write", "drain for a cap"],
)
def test_so_is_work_that_was_put_off(native, eager, make, call):
    native.swap_thresholds(at_once(least_size=1 << 30))
    expected, it, runs = make(), make(), []
    result = call(expected)
    with always_signalled(native, signal.SIGINT, pytest.fail, lambda: runs.append(1)):
        before = len(runs)
        found, after = call(it), len(runs)
    assert (found, state(it)) == (result, state(expected))
    assert after - before > 1


def test_a_batch_goes_on_after_a_handler_that_changes_the_map(native):
    def take_all():
        keys, offsets, values = m.export()
        taken.extend(zip(values.tolist(), keys.repeat(np.diff(offsets)).tolist(), strict=True))
        m.clear()

    m, taken = MultiMap(str, arrow_field("c", "l")), []
    with always_signalled(native, signal.SIGINT, pytest.fail, take_all):
        m.add_many(coded(WORDS), np.arange(len(WORDS)))
    take_all()
    assert sorted(taken) == list(enumerate(WORDS))


@pytest.mark.parametrize("name", sorted({"SIGALRM", "SIGTERM", "SIGINT"} & set(dir(signal))))
def test_a_handler_saves_during_a_large_batch_which_is_then_completed(name, tmp_path):
    def save(*_):
        m.save(tmp_path / "m")

    m, keys = MultiMap(int, int), np.tile(NUMBERS, 10)
    with signal_arrives(save, 0.01, getattr(signal, name)):
        m.add_many(keys, keys)
    saved = load(tmp_path / "m").counts()
    assert np.array_equal(m.counts(), m.counts(keys[: len(m)])) and m.counts().sum() == len(keys)
    assert np.array_equal(
        np.sort(saved), np.sort(np.unique(keys[: saved.sum()], return_counts=True)[1])
    )


def test_a_handler_that_raises_at_the_third_ctrl_c_stops_the_call():
    def handler(*_):
        made.write(0, b"x")
        if made.read(0) == b"xxx":
            raise KeyboardInterrupt("at last")
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()

    made, endless = ByteStreams(), np.broadcast_to(np.uint8(0), 1 << 40)
    with ctrl_c(handler=handler) as interruption:
        made.write_vints(endless, endless)
    error = interruption.value
    assert (error.args, error.written, error.__context__) == (("at last",), 0, None)
