"""The rule for words, written plainly."""

import functools
import re
import unicodedata

from cybytepool import MAX_TERM_LENGTH

# The \w characters of these ranges are those of the Han and Hiragana scripts. The library
# goes by their names, so this is a check on it that shares none of its guesses.
HAN_AND_HIRAGANA = re.compile(
    "[\u3005\u3007\u3021-\u3029\u3038-\u303b\u3041-\u309f\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U00016fe3\U0001b001-\U0001b11f\U0001b132\U0001b150-\U0001b152\U00020000-\U0003ffff]"
)
WORD_CHARACTER = re.compile(r"\w")


@functools.lru_cache(maxsize=4096)
def role(character):
    if WORD_CHARACTER.match(character):
        return "alone" if HAN_AND_HIRAGANA.match(character) else "letter"
    is_mark = unicodedata.category(character).startswith("M") or character in "\u200c\u200d"
    return "mark" if is_mark else None


def pieces(word):
    rest = word.encode()
    while rest:
        piece = rest[:MAX_TERM_LENGTH].decode(errors="ignore")  # less any character cut in two
        rest = rest[len(piece.encode()) :]
        yield piece


def lowered(text):
    """With every sigma as σ, and no dot above an i."""
    kept, base = [], None
    for character in unicodedata.normalize("NFD", text.lower().replace("ς", "σ")):
        base = base if unicodedata.combining(character) else character
        if (base, character) != ("i", "\u0307"):
            kept.append(character)
    return unicodedata.normalize("NFC", "".join(kept))


def reference_words(text):
    words, begun_by = [], None
    for character in lowered(text):
        this = role(character)
        if (this == "mark" and begun_by) or this == begun_by == "letter":
            words[-1].append(character)
        elif this in ("letter", "alone"):
            words.append([character])
            begun_by = this
        else:
            begun_by = None
    with_final_sigmas = ("".join(word).replace("σ", "Σ").lower() for word in words)
    return [piece for word in with_final_sigmas for piece in pieces(word)]
