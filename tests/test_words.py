"""split_words, and split_text beneath it, against a plain reference."""

import doctest
import itertools
import random
import re
import sys
import time
import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, run
from words_reference import reference_words

from cybytepool import MAX_TERM_LENGTH, InvertedIndex, split_words

ALPHABETS = {
    "ascii": "aZz09_ @[`{/:\0\x7f",
    "latin-1": "aE ÉéÿßµªÀ×\xa0²\xad",
    "sigma": "ΣΣσςΑa '.\xad\u0301\u0345ʰ1İǅ",
    "accents": "aEIİoêậ <=\u0300\u0301\u0302\u0307\u0316\u0323\u0327\u031b\u0338\u0344\u212b",
    "greek": "αΩᾳᾼΐι¨ \u0301\u0308\u0313\u0342\u0345\u1fbe\u1fee",
    "indic": "कनऩ\u0958\u093c\u094d\u093f ஒக\u0bbe\u0bc6\u0bc7\u0bca\u0bd7\u0dd9\u0dcf\u0dca\u200d",
    "arabic": "اوب \u064e\u0651\u0653\u0654\u0655\u200c\u05e9\u05c1\u05bc\ufb2c",
    "tibetan": "\u0f40\u0f42\u0f43\u0fb7\u0f71\u0f72\u0f73\u0f74\u0f75\u0f80\u0f81 ",
    "hangul": "\u1100\u1112\u1161\u1175\u11a7\u11a8\u11c2가각힣\u0301 ",
    "han": "字节々〇かがカー\u3099\u309a\uf900\U0002f800\U00020000\ufe00\u200da1 ",
    "astral": "𐐀𐐨𝐀😀\U00011099\U000110ba\U0001d15e\U0001d165\ud800\udc00a ",
    # New in Unicode 16: letters and vowel signs that are both first and second of a pair.
    "doubled": "a\U000113c2\U000113c5\U000113c7\U000113b8\U0001138b\U0001611e\U0001611f\U00016121"
    "\U00016123\U00016129\U00016d63\U00016d67\U00016d68\U00016d69",
}
EVERYTHING = "".join(ALPHABETS.values())
ASSIGNED = [
    character
    for character in map(chr, range(sys.maxunicode + 1))
    if unicodedata.category(character) not in ("Cn", "Co", "Cs")
]


@pytest.fixture(scope="module")
def split(compile_module):
    source = (ROOT / "tests/native/native_words.pyx").read_text("utf-8")
    return compile_module("native_words", source).split


def generated(alphabet, count=300):
    draw = random.Random(0)
    return ["".join(draw.choices(alphabet, k=draw.randrange(14))) for _ in range(count)]


def units(text, width):
    return np.array([ord(character) for character in text], f"u{width}").tobytes()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("दिल दाल", ["दिल", "दाल"]),
        ("e\u0301le\u0300ve \xe9l\xe8ve", ["\xe9l\xe8ve"] * 2),
        ("İzmir izmir i\u0307zmir I\u0307ZMIR", ["izmir"] * 4),
        ("字节pool数组", ["字", "节", "pool", "数", "组"]),
        ("x " + "0f" * 18_000, ["x", "0f" * 16_383, "0f" * 1_617]),
        ("ΟΔΟΣ ΣΟΣ.Α Σ", ["οδος", "σος", "α", "σ"]),
        ("ΟΔΟΣ:ΑΘΗΝΩΝ οδοσ Α'Σ ΟΔΟΣ_1", ["οδος", "αθηνων", "οδος", "α", "σ", "οδος_1"]),
        ("க\u0bc6\u0bbe \u0958", ["க\u0bca", "क\u093c"]),
        ("می\u200cروم \u200c\u0301x", ["می\u200cروم", "x"]),
        ("か\u3099きカード 한\u1100\u1173\u11af", ["が", "き", "カード", "한글"]),
        ("a\ud800b", ["a", "b"]),
        ("", []),
    ],
    ids=itertools.count(),
)
def test_the_index_and_split_words_find_these_words(text, words):
    assert split_words(text) == reference_words(text) == words
    index = InvertedIndex()
    index.add_many([text])
    assert list(index.terms) == [word.encode() for word in dict.fromkeys(words)]


def test_the_example_in_the_docstring_runs():
    parser, names = doctest.DocTestParser(), {"split_words": split_words}
    test = parser.get_doctest(split_words.__doc__, names, "split_words", None, 0)
    assert tuple(doctest.DocTestRunner().run(test)) == (0, 1)


def test_only_a_str_is_taken():
    assert split_words(np.str_("É a")) == ["é", "a"]
    for wrong in None, b"a", ["a"]:
        with pytest.raises(TypeError, match="text must be a str, not"):
            split_words(wrong)


@pytest.mark.parametrize("alphabet", [*ALPHABETS.values(), EVERYTHING], ids=[*ALPHABETS, "all"])
def test_generated_text_splits_as_the_reference_does(alphabet):
    texts = generated(alphabet, 1500)
    for text in *texts, "".join(texts):  # the last is long enough to be taken in several runs
        assert split_words(text) == reference_words(text), ascii(text)


@pytest.mark.parametrize("alphabet", [*ALPHABETS.values(), EVERYTHING], ids=[*ALPHABETS, "all"])
def test_a_word_gives_one_term_wherever_it_stands_and_however_it_is_written(alphabet):
    for text in generated(alphabet):
        words = split_words(text)
        forms = text.lower(), *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
        assert [*map(split_words, forms)] == [words] * 3, ascii(text)
        for word, gap in itertools.product(words, " :'."):
            assert split_words(f"α{gap}{word}{gap}α") == ["α", word, "α"], ascii(text)


@given(st.text(st.characters() | st.sampled_from(EVERYTHING)))
def test_any_text_splits_as_the_reference_does(text):
    assert split_words(text) == reference_words(text)


@pytest.mark.slow
def test_every_code_point_has_the_right_role():
    text = "a".join(ASSIGNED) + " ".join(ASSIGNED)
    assert split_words(text) == reference_words(text)
    others = sorted(set(range(sys.maxunicode + 1)).difference(map(ord, ASSIGNED)))
    assert split_words("a" + "".join(map(chr, others)) + "b") == ["a", "b"]


def test_every_decomposition_is_put_back_as_nfc_does():
    composed = [each for each in ASSIGNED if not unicodedata.is_normalized("NFD", each)]
    text = " ".join(f"_{unicodedata.normalize('NFD', each)} _{each}\u0323" for each in composed)
    assert split_words(text) == reference_words(text)


def test_every_character_bears_on_a_final_sigma_as_in_lower():
    characters = [each for each in ASSIGNED if unicodedata.category(each) != "Lo" or each.islower()]
    text = " ".join(f"{each}Σ aΣ{each}a" for each in characters)
    assert split_words(text) == reference_words(text)


def test_ascii_splits_as_the_regex_does_at_every_length():
    text = "".join(random.Random(0).choices("aB_7 ", [9, 9, 1, 1, 2], k=100_000))
    text += "".join(f"a{chr(code)}" for code in range(128))
    for piece in text, *(text[:size] for size in range(200)), *("x" * size for size in range(200)):
        assert split_words(piece) == re.findall(r"\w+", piece.lower())


@pytest.mark.parametrize("letter", ["A", "É", "कि", "𐐀"])
def test_a_long_word_is_cut_between_characters(letter):
    fits = MAX_TERM_LENGTH // len(letter.encode())
    for before, count in ("", fits), ("", fits + 1), (" ", fits), ("x y", 2 * fits + 1):
        text = before + letter * count + " z"
        assert split_words(text) == reference_words(text)


def test_marks_out_of_order_are_sorted_however_many():
    marks = random.Random(0).choices("\u0300\u0301\u0316\u0323\u0327\u0344\u0345\u0f73", k=3000)
    text = "b a" + "".join(marks) + "c"
    assert split_words(text) == reference_words(text)


def test_hostile_text_takes_linear_time():
    count = 500_000  # unicodedata would need many minutes for the first
    began = time.process_time()
    words = split_words("x" + "\u0301\u0316" * count)
    assert "".join(words) == "x" + "\u0316" * count + "\u0301" * count
    assert split_words("aΣ" + "'" * count + "Σ" + "'" * count) == ["aς", "σ"]
    assert "".join(split_words("aΣ" + "ʰ" * count + "Σ")) == "aσ" + "ʰ" * count + "ς"
    assert "".join(split_words("Σ" * count)) == "σ" * (count - 1) + "ς"
    assert time.process_time() - began < 10


@pytest.mark.parametrize("filler", [" ", "\xa0", "=\u0338"])
def test_scratch_memory_does_not_grow_with_the_text(filler):
    text = filler * 1_000_000
    split_words(filler)
    tracemalloc.start()
    try:
        assert split_words(text) == []
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("alphabet", ALPHABETS.values(), ids=ALPHABETS)
def test_every_form_of_a_text_appends_the_same_words(split, alphabet):
    texts = generated(re.sub("[\ud800-\udfff]", "", alphabet))
    expected = [word for text in texts for word in reference_words(text)]
    assert split([text.encode() for text in texts]) == expected
    for width in 1, 2, 4:
        if ord(max(alphabet)) < 256**width:
            assert split([units(text, width) for text in texts], width) == expected


def test_utf8_is_refused_exactly_where_python_refuses_it(split):
    leads = b"\x80\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xf8\xff"
    for lead, size in itertools.product(leads, range(4)):
        for rest in itertools.product(b"a\x80\x8f\x90\x9f\xa0\xbf\xc2", repeat=size):
            data = "aΣ".encode() + bytes([lead, *rest])
            try:
                expected = reference_words(data.decode())
            except UnicodeDecodeError as error:
                expected = f"the text is not valid UTF-8 at byte {error.start}"
            try:
                assert split([data]) == expected
            except ValueError as error:
                assert str(error) == expected


def test_nothing_past_the_length_is_read(split):
    assert split([b"ab", b"abcdefghi"], beyond=1) == ["a", "abcdefgh"]
    assert split([units("aΣb", 2), units("e\u0301", 2)], 2, beyond=1) == ["aς", "e"]
    with pytest.raises(ValueError, match="UTF-8 at byte 1"):
        split(["aé".encode()], beyond=1)


def test_what_no_str_holds_is_refused(split):
    with pytest.raises(ValueError, match="1114112, not a code point, at index 1"):
        split([np.array([97, 0x110000], "u4").tobytes()], 4)
    with pytest.raises(ValueError, match="width must be"):
        split([b"abc"], 3)


FIRST_USE = """
from concurrent.futures import ThreadPoolExecutor
from cybytepool import split_words

text = " " * 300_000 + "".join(map(chr, range(0, 0x12000, 7)))  # long enough to release the GIL
with ThreadPoolExecutor(4) as threads:
    assert list(threads.map(split_words, [text] * 4)) == [split_words(text)] * 4
"""


def test_threads_may_race_to_load_the_facts():
    run(sys.executable, "-c", FIRST_USE)
