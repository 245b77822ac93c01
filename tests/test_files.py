"""The writer and the reader as binary files."""

import io
import pickle
import random
import shutil
import zipfile

import numpy as np
import pytest
from support import OpenAllocator, pattern, reader_of, writer_of

from cybytepool import ByteBlockPool


def test_they_work_as_binary_files():
    writer, items = writer_of(), [{"a": pattern(100_000)}, "line\n", 3]
    for protocol, item in zip((5, 0, 2), items, strict=True):
        pickle.dump(item, writer, protocol)
    copy = writer_of()
    shutil.copyfileobj(reader_of(writer), copy)
    assert copy.tell() == writer.tell()
    with reader_of(copy) as reader:
        assert [pickle.load(reader) for _ in items] == items
    with pytest.raises(ValueError, match="closed"):
        reader.read()
    assert isinstance(reader, io.IOBase)
    assert not reader_of(copy).isatty()
    with pytest.raises(io.UnsupportedOperation):
        reader.fileno()


def test_they_work_under_text_and_zip_wrappers():
    writer = writer_of()
    with io.TextIOWrapper(writer, "utf-8") as text:
        text.write("é\n" * 999)
    assert list(io.TextIOWrapper(reader_of(writer), "utf-8")) == ["é\n"] * 999
    writer = writer_of()
    with zipfile.ZipFile(writer, "w") as archive:
        archive.writestr("name", pattern(999))
    assert zipfile.ZipFile(reader_of(writer)).read("name") == pattern(999)


def test_numpy_takes_them_for_files():
    writer = writer_of()
    np.savez(writer, numbers=np.arange(999))
    assert np.load(reader_of(writer))["numbers"].tolist() == list(range(999))
    for cannot in writer.read, lambda: reader_of(writer).write(b""):
        with pytest.raises(io.UnsupportedOperation):
            cannot()


def test_a_reader_agrees_with_bytesio():
    rng, writer = random.Random(0), writer_of()
    lines = [b"x" * rng.randrange(300) + b"\n" for _ in range(30)] + [b"end"]
    writer.writelines(lines)
    assert reader_of(writer).readlines() == list(reader_of(writer)) == lines
    reader, model = reader_of(writer), io.BytesIO(b"".join(lines))
    for _ in range(2000):
        size = rng.randrange(400)
        method, *arguments = rng.choice([
            ("read", size), ("read", None), ("readline",), ("readline", size), ("tell",),
            ("seek", size), ("seek", -size, 2), ("seek", -min(size, model.tell()), 1),
            ("readinto", bytearray(size)), ("readlines", size),
        ])  # fmt: skip
        assert getattr(reader, method)(*arguments) == getattr(model, method)(*arguments)
    for arguments in (-1,), (0, 3):
        with pytest.raises(ValueError, match=str(arguments[-1])):
            reader.seek(*arguments)


@pytest.mark.parametrize(
    "name",
    [
        "testInit", "testRead", "testReadNoArgs", "testSeek", "test_detach",
        "test_read", "test_readline", "test_readlines", "test_iterator", "test_seek",
        "test_flush", "test_read1", "test_readinto",
    ],
)  # fmt: skip
def test_the_reader_passes_cpythons_tests_of_bytesio(name):
    """All but those that write, or that seek past the end: here a seek stops there."""
    cases = pytest.importorskip("test.test_memoryio")

    class Case(cases.PyBytesIOTest):
        ioclass = staticmethod(lambda data=b"": reader_of(writer_of(data)))

    getattr(Case(name), name)()


def test_they_pass_cpythons_tests_of_any_file():
    cases = pytest.importorskip("test.test_io")
    if not hasattr(cases, "IOTest"):
        pytest.skip("this Python keeps them elsewhere")
    cases.CIOTest().read_ops(reader_of(writer_of(b"hello world\n")), buffered=True)
    case = cases.CMiscIOTest()
    case.open = lambda *_, mode, **__: reader_of(writer_of()) if "r" in mode else writer_of()
    case.test_io_after_close()


def test_they_have_all_that_a_buffered_file_has():
    names = [name for name in dir(io.BufferedIOBase) if not name.startswith("_")]
    for file in writer_of(), reader_of(writer_of()):
        assert [name for name in names if not hasattr(file, name)] == []
        for cannot in file.truncate, file.detach:
            with pytest.raises(io.UnsupportedOperation):
                cannot()


def test_a_short_stream_is_not_a_zip_file():
    assert not zipfile.is_zipfile(reader_of(writer_of(b"abc")))


def test_seeking_anywhere_in_a_long_stream():
    rng, data = random.Random(0), pattern(5 * 4096)
    reader = reader_of(writer_of(data))
    for place in [*rng.choices(range(len(data)), k=500), 4096, len(data), 8192, 0]:
        assert (reader.seek(place), reader.read(9)) == (place, data[place : place + 9])
    assert reader.seek(2**62) == reader.seek(0, io.SEEK_END) == len(data)
    other = writer_of(bytes(9000), reader.pool)
    reader.init(other.start, other.address)
    assert (reader.seek(8999), reader.read()) == (8999, b"\0")


def test_a_step_back_does_not_walk_from_the_start():
    allocator = OpenAllocator()
    reader = reader_of(writer_of(pattern(50_000), ByteBlockPool(allocator)))
    reader.seek(40_000)
    allocator.overwrite(15, bytes(4))  # an early link
    assert (reader.seek(-1, io.SEEK_CUR), reader.read(1)) == (39_999, pattern(40_000)[-1:])
