"""Text that is not ASCII: how fast it becomes a matrix, and how its words compare with Lucene's."""

import gettext
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench import build
from bench.measure import US, Figure, Settings, check, time_runs
from bench.terms import index_of
from cybytepool import split_words

DECOMPOSED = "French, decomposed"
LANGUAGES = {"Hindi": "hi", "Tamil": "ta", "Arabic": "ar", "Chinese": "zh_CN", DECOMPOSED: "fr"}
MESSAGES_A_DOCUMENT = 5  # which makes them about as long as GCIDE's paragraphs
COPIES = 10  # of the documents, for a time long enough to measure

# Han and Hiragana, in the Basic Multilingual Plane.
ALONE = "\u3005\u3007\u3021-\u3029\u3038-\u303b\u3041-\u309f\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"


def catalogues(language: str) -> list[Path]:
    """GTK's translations, from Debian's libgtk2.0-common."""
    folder = Path("/usr/share/locale", LANGUAGES[language], "LC_MESSAGES")
    return sorted(folder.glob("gtk20*.mo"))


def documents(settings: Settings, language: str) -> list[str]:
    messages = []
    for path in catalogues(language):
        with path.open("rb") as file:
            catalogue = gettext.GNUTranslations(file)._catalog  # there is no public way to list it
        messages += [message for key, message in catalogue.items() if key]
    starts = range(0, settings.scaled(len(messages)), MESSAGES_A_DOCUMENT)
    texts = ["\n".join(messages[start : start + MESSAGES_A_DOCUMENT]) for start in starts]
    return [unicodedata.normalize("NFD", t) for t in texts] if language == DECOMPOSED else texts


def prepare(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("İ", "i").lower())


def word_pattern() -> str:
    """Our rule in the form that re matches fastest.

    Each class is spelled out, and only as far as U+FFFF, so that it compiles to one bitmap.
    """
    characters = "".join(map(chr, range(0x10000)))
    marks = "".join(c for c in characters if unicodedata.category(c)[0] == "M") + "\u200c\u200d"
    letters = "".join(re.findall(rf"[^\W{ALONE}]", characters))
    alone = "".join(re.findall(rf"(?=\w)[{ALONE}]", characters))
    return f"[{letters}][{letters}{marks}]*|[{alone}][{marks}]*"


def vectorizer(contender: str, pattern: str) -> Callable[[list[str]], tuple[Any, Any]]:
    """A function from texts to their counts, and what knows the word of each column."""
    import scipy.sparse  # noqa: F401  (so that importing it is not measured)

    if contender == US:
        return lambda texts: ((index := index_of(texts, positions=False)).to_csc(), index)
    from sklearn.feature_extraction.text import CountVectorizer

    peer = CountVectorizer(preprocessor=prepare, token_pattern=pattern)
    return lambda texts: (peer.fit_transform(texts), peer)


def matrix(settings: Settings, contender: str) -> Iterator[Figure]:
    pattern = re.compile(word_pattern())
    run = vectorizer(contender, pattern.pattern)
    for language in LANGUAGES:
        texts = documents(settings, language) * COPIES
        expected = Counter(
            (row, word) for row, text in enumerate(texts) for word in pattern.findall(prepare(text))
        )
        samples, (counts, owner) = time_runs(run, settings, expected.total(), lambda t=texts: (t,))
        if contender == US:
            words = [term.decode() for term in owner.terms]
        else:
            words = owner.get_feature_names_out()
        got = {(row, words[column]): count for (row, column), count in counts.todok().items()}
        check(contender, got, dict(expected))
        yield Figure(language, "to a matrix", contender, "ns", samples)


def beside_lucene(settings: Settings) -> Iterator[Figure]:
    """The share of each side's words that the other finds in the same document."""
    for language in LANGUAGES:
        texts = documents(settings, language)
        ours = [Counter(split_words(text)) for text in texts]
        # Lucene does not normalize, so the same word may be spelled with other code points.
        theirs = [Counter(map(prepare, words)) for words in build.lucene_words(texts)]
        shared = sum((a & b).total() for a, b in zip(ours, theirs, strict=True))
        for whose, found in ("of Lucene's", theirs), ("of cybytepool's", ours):
            share = 100 * shared / sum(words.total() for words in found)
            yield Figure(language, "shared", whose, "%", [share])
