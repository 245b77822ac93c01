"""What only some compilers or systems have stays in the headers that guard it."""

import re
import shutil

import pytest
from support import ROOT, run

GUARDED = [
    ROOT / "cybytepool" / name
    for name in ("runtime/machine.pxd", "runtime/system.pxd", "streams/decode_vector.h")
]
EVERYWHERE = (
    "Python.h pythread.h internal/pycore_interp.h numpy/arrayobject.h numpy/arrayscalars.h "
    "decode_vector.h stdint.h stdlib.h string.h time.h"
)

EXTENSION = r"\b(?:__(?:builtin_|atomic_|sync_|u?int128|attribute|declspec|thread\b)\w*|_*asm_*\b)"
POSIX_CIMPORT = r"\b(?:from|cimport) (?:posix|openmp|libc\.signal)\b"
HEADER = r"""(?:extern from ["']<?|# *include *["<])([^"'>]+)"""


def unportable(source):
    headers = [name for name in re.findall(HEADER, source) if name not in EVERYWHERE.split()]
    return re.findall(f"{EXTENSION}|{POSIX_CIMPORT}", source) + headers


@pytest.mark.parametrize(
    "line",
    [
        "int __builtin_ctzll(uint64_t)",
        'ctypedef int wide "__uint128_t"',
        '__asm__ volatile("")',
        "typedef int V __attribute__((vector_size(16)));",
        "from posix.unistd cimport read",
        'cdef extern from "<pthread.h>":',
        "#include <sys/mman.h>",
    ],
)
def test_the_search_finds_each_kind(line):
    assert unportable(line)


def test_only_the_guarded_headers_are_unportable():
    files = [
        file
        for folder in ("cybytepool", "docs/examples")
        for suffix in ("pyx", "pxd", "h")
        for file in (ROOT / folder).rglob(f"*.{suffix}")
    ]
    assert {file for file in files if unportable(file.read_text("utf-8"))} == set(GUARDED)


def headers():
    machine, system, vectors = (file.read_text("utf-8") for file in GUARDED)
    verbatim = "".join(re.search(r'(?s)"""(.*?)"""', text)[1] for text in (machine, system))
    prelude = "#define CYTHON_UNUSED\n#define CYTHON_INLINE inline\n#define SIZEOF_VOID_P 8\n"
    prelude += "#define PY_LITTLE_ENDIAN 1\n"
    return prelude + verbatim.replace("\\\\", "\\") + vectors


USES = """
int64_t use(uint8_t *bytes, int64_t *number, void **pointer, uint32_t *out) {
    static CBP_THREAD_LOCAL int local;
    cbp_prefetch(bytes);
    cbp_prefetch_write(bytes);
    cbp_spin_pause();
    cbp_store_release(pointer, cbp_load_acquire(pointer));
    cbp_store64(bytes, cbp_swap64(cbp_fold(cbp_load64(bytes), cbp_leading_zeros(*number))));
    prepare_vector_decoding();
    if (cbp_likely(HAS_SHUFFLE) && cbp_atomic_replace(number, cbp_atomic_load(number), local))
        return decode_vectors(bytes, 64, out, number);
    return cbp_atomic_add(number, 1);
}
"""
needs_clang = pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")


def through_clang(folder, *flags):
    """The headers and a use of each macro, with no C library but these few declarations."""
    (folder / "string.h").write_text(
        "#include <stddef.h>\n"
        "void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);"
    )
    (folder / "stdlib.h").write_text(
        '#ifdef __cplusplus\nextern "C"\n#endif\nunsigned long _byteswap_ulong(unsigned long);'
    )
    (folder / "time.h").write_text(
        "struct timespec { long tv_sec, tv_nsec; };\n"
        "enum { TIME_UTC = 1 };\nint timespec_get(struct timespec *, int);"
    )
    (folder / "use.c").write_text(headers() + USES, "utf-8")
    return run("clang", "-ffreestanding", "-I.", *flags, "use.c", cwd=folder).stdout


@needs_clang
@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_plain_path_has_nothing_special_but_atomics(machine, tmp_path):
    code = through_clang(
        tmp_path, "-E", "-P", f"--target={machine}-none-elf", "-DCYBYTEPOOL_PLAIN_C"
    )
    found = {name for name in unportable(code) if not name.startswith(("__atomic", "__sync"))}
    assert found <= {"__thread", "__attribute__"} and "vector_size" not in code


@needs_clang
@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_branches_for_msvc_compile_when_clang_imitates_it(machine, language, tmp_path):
    # Clang's <intrin.h> lacks these, which MSVC's has for Arm.
    (tmp_path / "arm.h").write_text("unsigned __int64 __ldar64(unsigned __int64 volatile *);")
    flags = [f"--target={machine}-pc-windows-msvc", "-U__clang__", "-mssse3", "-include", "arm.h"]
    through_clang(
        tmp_path, "-fsyntax-only", "-Werror", "-Qunused-arguments", "-x", language, *flags
    )
