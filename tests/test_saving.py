import mmap
import os
import re
import shutil
import stat
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from samples import SAVED
from support import ROOT, pattern, resealed, run_script, vint

from cybytepool import BadFileError, ByteStreams, IntTable, MultiMap, TermTable, load
from cybytepool.storage import replacing

each_kind = pytest.mark.parametrize(("make", "see", "extend"), SAVED.values(), ids=SAVED)
each_way = pytest.mark.parametrize("mapped", [False, True], ids=["read", "mapped"])
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sävéd file"


@each_kind
@each_way
def test_saving_and_loading_in_turn_over_one_path(make, see, extend, path, mapped):
    subject, expected, earlier = make(), make(), []
    for round in range(4):
        subject.save([path, str(path), bytes(path)][round % 3])
        subject, saved = load(path, mmap=mapped), path.read_bytes()
        earlier.append((load(path, mmap=mapped), see(expected)))
        assert (type(subject), see(subject)) == (type(expected), see(expected))
        if round % 2:
            extend(subject)
            extend(expected)
            subject.compact()
        assert (see(subject), path.read_bytes()) == (see(expected), saved)
    assert all(see(loaded) == seen for loaded, seen in earlier)


@each_kind
@each_way
def test_an_empty_object_and_a_cleared_one(make, see, extend, path, mapped):
    kind = type(make())
    empty = MultiMap(make().key_type, make().value_type) if kind is MultiMap else kind()
    empty.save(path)
    subjects = [load(path, mmap=mapped)]
    make().save(path)
    subjects.append(load(path, mmap=mapped))
    subjects[1].clear()
    for subject in *subjects, empty:
        extend(subject)
    assert all(see(subject) == see(empty) for subject in subjects)


@pytest.mark.parametrize("file", sorted(ROOT.glob("tests/saved/*")), ids=lambda file: file.stem)
@each_way
def test_stored_files_of_every_format_open_whole(file, mapped):
    make, see, extend = SAVED[file.stem.split("-")[0]]
    stored, fresh = load(file, mmap=mapped), make()
    assert see(stored) == see(fresh)
    extend(stored)
    extend(fresh)
    assert see(stored) == see(fresh)


@each_way
def test_slots_of_another_hash_are_made_afresh(path, mapped):
    make, see, _ = SAVED["numbers"]
    make().save(path)
    data = bytearray(path.read_bytes())
    struct.pack_into("<2q", data, 48 + 2 * 8, 99, 12345)  # the hash's version, and a seed
    path.write_bytes(resealed(data))
    assert see(load(path, mmap=mapped)) == see(make())


@each_kind
@each_way
def test_any_change_to_a_file_is_an_error_that_names_it(make, see, extend, path, mapped):
    make().save(path)
    good = path.read_bytes()
    for at in range(0, len(good), 7):
        for bad in (
            good[:at],
            good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :],
            good + bytes(at + 1),
        ):
            with pytest.raises(BadFileError, match=re.escape(f"{path.name}{at}{len(bad)}")):
                (copy := path.with_name(f"{path.name}{at}{len(bad)}")).write_bytes(bad)
                (see if mapped else id)(load(copy, mmap=mapped))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda good: b"", "empty"),
        (lambda good: b"PAR1" + good, "not a cybytepool file"),
        (lambda good: good.replace(b"\r\n", b"\n"), "not a cybytepool file"),
        (lambda good: good[:-1], "cut short"),
        (lambda good: good[:99], "cut short"),
        (lambda good: good[:8] + b"\4" + good[9:], "version 4, newer.*upgrade"),
        (lambda good: resealed(good.replace(b"Byte", b"Bite")), "no class 'BiteStreams'"),
    ],
)
@each_way
def test_the_cause_is_named(path, change, message, mapped):
    SAVED["streams"][0]().save(path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(BadFileError, match=message):
        load(path, mmap=mapped)


@pytest.mark.parametrize("name", [b'"int8" ', b'"i4,(,"'])
@each_way
def test_a_type_that_was_changed_behind_the_checksums_wraps_nothing(path, name, mapped):
    SAVED["graph"][0]().save(path)
    path.write_bytes(resealed(path.read_bytes().replace(b'"int16"', name)))
    with pytest.raises(BadFileError, match=path.name):
        load(path, mmap=True)[4] if mapped else load(path)


@pytest.mark.parametrize("make", [TermTable, IntTable])
def test_a_mapped_table_is_checked_whole_at_its_first_use(path, make):
    table, keys = make(), np.arange(100_000).astype(str if make is TermTable else int)
    table.add_many(keys)
    table.save(path)
    damaged = bytearray(path.read_bytes())
    damaged[500_000] ^= 1
    path.write_bytes(damaged)
    loaded = load(path, mmap=True)
    assert len(loaded) == len(keys)
    for call in loaded.find, loaded.find, loaded.add:
        with pytest.raises(BadFileError, match="checksum"):
            call(keys[0])
    loaded.clear()
    assert loaded.add(keys[7]) == 0


def test_of_a_mapped_file_only_what_is_read_is_checked_and_damage_is_never_saved_on(path):
    streams = ByteStreams()
    streams.write_many(range(100), np.arange(101) * 50_000, pattern(5_000_000))
    streams.save(path)
    with open(path, "r+b") as file:
        file.seek(2_525_000)
        file.write(b"\0")
    loaded = load(path, mmap=True)
    assert (loaded.read(0), loaded.read(99)) == (streams.read(0), streams.read(99))
    loaded.write(0, b"more")
    for call in loaded.export, loaded.compact, lambda: loaded.read(50), lambda: loaded.save(path):
        with pytest.raises(BadFileError, match="checksum"):
            call()
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("make", [IntTable, TermTable])
def test_a_mapped_table_takes_no_memory_until_it_gains_a_key(path, make):
    table = make()
    keys = np.arange(100_000) if make is IntTable else np.arange(100_000).astype("S")
    table.add_many(keys)
    table.save(path)
    loaded = load(path, mmap=True)
    assert (loaded.find(keys[777]), loaded.add(keys[5])) == (777, 5)
    assert ((loaded.add_many(keys) == np.arange(100_000)).all(), loaded.bytes_used) == (True, 0)
    assert loaded.add(-1 if make is IntTable else "new") == 100_000
    assert (loaded.find_many(keys) == np.arange(100_000)).all()


@each_kind
def test_what_was_read_has_no_need_of_its_file(make, see, extend, path):
    make().save(path)
    loaded = load(path)
    for other in "streams", "numbers":  # a longer file, and a shorter
        shutil.copyfile(ROOT / f"tests/saved/{other}-1.cbp", path)
        assert see(loaded) == see(make())
    path.write_bytes(b"")
    assert (see(loaded), loaded.bytes_used > 0) == (see(make()), True)


@on_posix
def test_reading_keeps_no_descriptor(path):
    SAVED["events"][0]().save(path)
    script = f"""
import resource, cybytepool
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
print(len([cybytepool.load({str(path)!r}) for _ in range(1020)]))
"""
    assert run_script(script) == "1020\n"


def test_reading_checks_every_piece_and_every_checksum(path):
    streams = ByteStreams()
    streams.write(0, pattern(400_000))
    streams.save(path)
    good = path.read_bytes()
    for at in *range(600, len(good), 50_000), *range(len(good) - 28, len(good), 4):
        path.write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
        with pytest.raises(BadFileError, match=f"{path.name}.*checksum"):
            load(path)


@each_way
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("graph", struct.pack("<2q", 9, 4), struct.pack("<2q", 9, 9)),  # a key twice
        ("graph", struct.pack("<2q", 9, 4), struct.pack("<2q", 4, 9)),  # under the other's id
        ("graph", b'"uint32"', b'"int8"  '),
        ("events", "é".encode(), b"\xc3("),
        ("sales", b"\1\3tea", b"\1\2tea"),  # more than a row
        ("sales", b"\1\3tea", b"\x81\0\2te"),  # in more bytes than it needs
    ],
)
def test_keys_that_were_changed_behind_the_checksums_are_refused(path, name, good, bad, mapped):
    made = SAVED[name][0]()
    made.add_many([300], [0]) if name == "graph" else None
    made.save(path)
    path.write_bytes(resealed(path.read_bytes().replace(good, bad)))
    with pytest.raises(BadFileError, match=path.name):
        list(load(path, mmap=True)) if mapped else load(path)


@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_a_value_that_is_too_large_or_cut_off_behind_the_checksums_is_refused(path, size):
    m, most = MultiMap(int, f"u{size}"), 2 ** (8 * size) - 1
    m.add_many([0, 0, 1], [most, 5, 6])
    m.save(path)
    good, row = path.read_bytes(), vint(most) + b"\5\6"
    assert load(path)[0].tolist() == [most, 5]
    for bad in vint(most + 1) + b"\5\6", b"\0" + vint(most)[1:] + b"\x85\6":
        path.write_bytes(resealed(good.replace(row, bad)))
        with pytest.raises(BadFileError):
            load(path)


def test_bounds_past_the_last_key_give_a_new_key_no_rows(path):
    m = MultiMap(int, "uint8")
    m.add_many([0, 1, 1], [5, 6, 7])
    m.save(path)
    good = path.read_bytes()
    path.write_bytes(resealed(good.replace(b"\0\1\3\3\3", b"\0\1\2\3\3")))
    m = load(path, mmap=True)
    m.add(2, 8)
    assert (m[2].tolist(), m.counts().tolist()) == ([8], [1, 1, 1])
    with pytest.raises(BadFileError, match="do not span"):
        load(path)


def test_text_that_was_changed_behind_the_checksums_is_refused(path):
    SAVED["events"][0]().save(path)
    path.write_bytes(resealed(path.read_bytes().replace(b"\2x\0", b"\2\xff\0")))
    with pytest.raises(BadFileError, match="not valid UTF-8"):
        load(path)


@pytest.mark.parametrize("make", [IntTable, TermTable])
def test_a_table_that_was_read_grows_as_any_other(path, make):
    keys = np.arange(9000) if make is IntTable else np.arange(9000).astype("S")
    for count in 0, 1, 10, 11, 2730:  # the slots of 10 keys, and of 2,730, are full
        table = make()
        table.add_many(keys[:count])
        table.save(path)
        assert (load(path).add_many(keys) == np.arange(9000)).all()


def test_saving_takes_memory_that_does_not_grow_with_the_payload(path):
    streams = ByteStreams()
    streams.write(0, bytes(50_000_000))
    tracemalloc.start()
    streams.save(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6


def test_the_data_and_then_the_name_reach_the_disk(path, monkeypatch):
    steps, replace = [], os.replace
    monkeypatch.setattr(
        replacing, "sync", lambda file: steps.append(stat.S_ISDIR(os.fstat(file).st_mode))
    )
    monkeypatch.setattr(os, "replace", lambda *paths: steps.append(replace(*paths)))
    ByteStreams().save(path)
    assert steps == [False, None, True][: 3 if os.name == "posix" else 2]


@on_posix
@pytest.mark.parametrize("handler", ["SIG_IGN", "SIG_DFL"])  # a full disk, and a kill
def test_a_save_that_stops_halfway_leaves_the_old_file(path, handler):
    SAVED["streams"][0]().save(path)
    old = path.read_bytes()
    script = f"""
import os, resource, signal, cybytepool
streams = cybytepool.ByteStreams()
streams.write(0, bytes(9_000_000))
if not os.fork():
    signal.signal(signal.SIGXFSZ, signal.{handler})
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))
    try:
        streams.save({str(path)!r})
    except OSError as error:
        os._exit(error.filename != {str(path)!r} or len(os.listdir({str(path.parent)!r})) - 1)
print(os.wait()[1] in (0, signal.SIGXFSZ))
"""
    assert (run_script(script), path.read_bytes()) == ("True\n", old)


@on_posix
def test_it_keeps_a_link_and_a_mode(path):
    target = path.with_name("target")
    target.touch(0o600)
    path.symlink_to(target)
    IntTable().save(path)
    assert (path.is_symlink(), len(load(target)), target.stat().st_mode & 0o777) == (True, 0, 0o600)


def test_it_replaces_only_a_file(path):
    path.touch()
    special = "NUL"
    if os.name == "posix":
        os.mkfifo(special := path.with_name("pipe"))
    for other in special, path.parent, f"{path}/", f"{path}.new/":
        with pytest.raises(OSError, match="not a regular file"):
            IntTable().save(other)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
def test_a_descriptor_is_no_place_to_save(path):
    with open(path, "wb") as file:
        (link := path.with_name("link")).symlink_to(f"/dev/fd/{file.fileno()}")
        for is_there in True, False:
            for name in f"/dev/fd/{file.fileno()}", f"/proc/self/fd/{file.fileno()}", link:
                with pytest.raises(OSError, match="not a regular file"):
                    IntTable().save(name)
            path.unlink() if is_there else None
    assert os.listdir(path.parent) == ["link"]


def test_a_read_only_file_is_not_replaced(path):
    IntTable().save(path)
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        TermTable().save(path)
    assert (type(load(path)), os.listdir(path.parent)) == (IntTable, [path.name])


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs to be other users")
def test_owners_groups_and_what_a_user_may_do():
    script = """
import os, tempfile, cybytepool
folder = tempfile.TemporaryDirectory()  # pytest's is closed to others
os.chdir(folder.name)
table = cybytepool.IntTable()

def save_over(owner, group, mode):
    open("file", "w").close()
    os.chown("file", owner, group)
    os.chmod("file", mode)
    if not os.fork():
        os.setgroups([4002])
        os.seteuid(user)
        try:
            table.save("file")
        except PermissionError:
            print("refused", end=" ", flush=True)
        os._exit(0)
    os.wait()
    found = os.stat("file")
    print(found.st_uid, found.st_gid, oct(found.st_mode & 0o777), found.st_size > 0, flush=True)

os.chmod(".", 0o733)  # which others may not list
user = 0
save_over(4001, 4002, 0o640)
user = 4003
save_over(4001, 4002, 0o660)
save_over(4001, 4002, 0o640)
"""
    assert run_script(script).splitlines() == [
        "4001 4002 0o640 True",
        "4003 4002 0o660 True",
        "refused 4001 4002 0o640 False",
    ]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs the cap")
def test_saving_and_loading_in_turn_outgrows_a_cap_on_private_memory(path):
    script = f"""
import resource, numpy as np
from cybytepool import ByteStreams, load

data, offsets = np.random.default_rng(0).bytes(10_000_000), np.arange(10_001) * 1000
in_use = int(open("/proc/self/statm").read().split()[5]) * {mmap.PAGESIZE}
resource.setrlimit(resource.RLIMIT_DATA, (in_use + 60_000_000,) * 2)
streams = ByteStreams()
for round in range(30):
    streams.write_many(range(10_000), offsets, data)
    if round % 3 == 2:
        streams.save({str(path)!r})
        streams = load({str(path)!r}, mmap=True)
print(all(streams.read(id) == data[id * 1000 :][:1000] * 30 for id in range(0, 10_000, 99)))
try:
    streams.export()
except MemoryError:
    print("300 MB do not fit")
"""
    assert run_script(script) == "True\n300 MB do not fit\n"


def test_saving_over_a_file_that_another_process_has_mapped(path):
    table = TermTable()
    table.add("old")
    table.save(path)
    script = "import sys, cybytepool; t = cybytepool.load(sys.argv[1], mmap=True)"
    script += "; print(); input(); print(*t)"
    command = [sys.executable, "-P", "-u", "-c", script, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        table.add("new")
        table.save(path)
        assert other.communicate(b"\n")[0].strip() == b"b'old'"
    assert (list(load(path)), os.listdir(path.parent)) == ([b"old", b"new"], [path.name])


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
def test_a_file_that_was_moved_aside_comes_back_if_the_new_one_cannot_go_in(path, monkeypatch):
    def refuse(*paths):
        raise PermissionError(13, "refused")

    IntTable().save(path)
    monkeypatch.setattr(replacing.windows, "rename_as_posix", lambda *paths: False)
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(PermissionError):
        TermTable().save(path)
    assert (type(load(path)), os.listdir(path.parent)) == (IntTable, [path.name])
