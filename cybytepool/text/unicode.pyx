"""Gathering Unicode's facts from str's methods and unicodedata."""

from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData
from libc.stdint cimport uint64_t

cimport cybytepool.runtime.interpreter  # no-cython-lint
from cybytepool.runtime.system cimport store_release

from unicodedata import category, combining, is_normalized, name, normalize


cdef enum:
    CODE_BITS = 21
    SLOT_BITS = 15  # for some 12,000 pairs, of which Hangul has 11,172
    BLOCK = 256     # characters ruled out at once in the search for pairs

# unicodedata does not give scripts, but the names of these letters and numbers do.
cdef tuple HAN_AND_HIRAGANA = (
    "CJK UNIFIED IDEOGRAPH", "CJK COMPATIBILITY IDEOGRAPH", "HANGZHOU NUMERAL",
    "IDEOGRAPHIC ITERATION MARK", "IDEOGRAPHIC NUMBER ZERO", "OLD CHINESE ITERATION MARK",
    "VERTICAL IDEOGRAPHIC ITERATION MARK", "HIRAGANA", "HENTAIGANA",
)

# Owns every table. Threads that race each build one, and setdefault gives all of them the
# first. That needs no lock, which a fork could leave held.
cdef dict tables = {}

# A hash table whose slots each hold three code points: first, second and composite.
cdef void* pairs = NULL


cdef inline uint64_t* slot_of(uint64_t* slots, uint64_t pair) noexcept nogil:
    """The slot that has this pair, or the empty one where it belongs."""
    cdef uint64_t i = pair * 0x9E3779B97F4A7C15ULL >> (64 - SLOT_BITS)
    while slots[i] and slots[i] >> CODE_BITS != pair:
        i = (i + 1) & ((1 << SLOT_BITS) - 1)
    return &slots[i]


cdef uint32_t composite_of(uint32_t first, uint32_t second) noexcept nogil:
    """What NFC composes two characters into, or 0. Call it only after facts_of."""
    cdef uint64_t pair = <uint64_t>first << CODE_BITS | second
    return <uint32_t>slot_of(<uint64_t*>load_acquire(&pairs), pair)[0] & ((1 << CODE_BITS) - 1)


cdef str characters(uint32_t first):
    """The BLOCK characters from `first` on."""
    cdef uint32_t[BLOCK] codes
    cdef int i
    for i in range(BLOCK):
        codes[i] = first + i
    return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, codes, BLOCK)


cdef tuple gather_pairs():
    """The table of pairs that compose, and the characters that come second in one."""
    cdef bytearray table = bytearray(sizeof(uint64_t) << SLOT_BITS)
    cdef set seconds = set()
    cdef uint64_t pair
    cdef uint32_t number
    cdef str block, parts
    cdef object character
    for number in range(0x110000 // BLOCK):
        block = characters(number * BLOCK)
        if is_normalized("NFD", block):
            continue
        for character in block:
            parts = normalize("NFD", character)
            if len(parts) > 1 and is_normalized("NFC", character):
                # NFC builds it by taking in the parts in order, so this is its last step.
                pair = <uint64_t>ord(normalize("NFC", parts[:-1])) << CODE_BITS | ord(parts[-1])
                slot_of(<uint64_t*><char*>table, pair)[0] = pair << CODE_BITS | ord(character)
                seconds.add(parts[-1])
    return table, seconds


cdef int role_of(str character, str kind) except -1:
    if character.isalnum() or character == "_":
        return ALONE if name(character, "").startswith(HAN_AND_HIRAGANA) else LETTER
    return MARK if kind[0] == "M" or character in "\u200c\u200d" else GAP


cdef int casing_of(str character) except -1:
    """Python tells this only by how it lowers a sigma."""
    if not f"a{character}Σ".lower().endswith("ς"):
        return UNCASED
    return CASED if f"{character}Σ".lower().endswith("ς") else CASE_IGNORABLE


cdef bytearray gather_page(uint32_t number, set seconds):
    cdef bytearray page = bytearray(PAGE_SIZE * sizeof(Facts))
    cdef bytearray all_parts = bytearray()
    cdef Facts* facts = <Facts*><char*>page
    cdef uint32_t code, packed_part
    cdef str character, kind, parts
    cdef int i
    for i in range(PAGE_SIZE):
        code = number * PAGE_SIZE + i
        character = chr(code)
        kind = category(character)
        if kind in ("Cn", "Co", "Cs"):  # most code points, and there is nothing to ask of them
            facts[i].lower, facts[i].is_boundary = code, True
            continue
        facts[i].lower = ord("σ" if character == "ς" else character.lower()[0])  # İ gives two
        facts[i].role = role_of(character, kind)
        facts[i].casing = casing_of(character)
        facts[i].combining_class = combining(character)
        parts = normalize("NFD", character)
        first = parts[0] if parts != character else character
        facts[i].is_boundary = first not in seconds and not combining(first)
        facts[i].may_change = first in seconds or not is_normalized("NFC", character)
        if parts != character:
            facts[i].first_part = len(all_parts) // sizeof(uint32_t)
            facts[i].num_parts = len(parts)
            for part in parts:
                packed_part = <uint32_t>combining(part) << CLASS_SHIFT | ord(part)
                all_parts += (<char*>&packed_part)[:sizeof(uint32_t)]
    return page + all_parts


cdef void* publish_page(uint32_t number) except NULL:
    cdef bytearray table
    table, seconds = tables.get("pairs") or tables.setdefault("pairs", gather_pairs())
    store_release(&pairs, <char*>table)
    table = tables.setdefault(number, gather_page(number, seconds))
    store_release(&fact_pages[number], <char*>table)
    return <char*>table


cdef void* load_page(uint32_t number) except NULL nogil:
    with gil:
        return publish_page(number)
