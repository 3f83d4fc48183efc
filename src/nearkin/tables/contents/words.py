"""Cuts a text into words and terms, in any script, and finds the words that two texts share."""

from __future__ import annotations

import re
import unicodedata
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.tables.raw import Texts

if TYPE_CHECKING:
    from nearkin.search.rows import Sparse


# Thai, Lao, Myanmar, Khmer, kana and Han, which put no space between words, and emoji. Each such
# character counts as a word, so pairs of words are their character bigrams.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff"
    r"\U0001f300-\U0001faff\U00020000-\U000323af"
)
# Any other character is part of a word unless it is a space or a sign. `\w` would cut Hindi or
# Tamil words at each vowel.
_SIGNS = r"\s\x00-/:-@\[-`{-\xbf\u060c\u061f\u0964\u2000-\u25ff\u3000-\u303f\ufe0f\ud800-\udfff"
_LETTERS = f"[^{_SIGNS}{_UNSPACED}]+"
_WORD = re.compile(f"{_LETTERS}(?:'{_LETTERS})?|[{_UNSPACED}!?]")
UNSPACED = re.compile(f"[{_UNSPACED}]")
# Beside words and pairs of them, runs of 4 letters serve misspelt and inflected words.
GRAM_LENGTH = 4
HASHED_TERMS = 2**31 - 1


def words(text: str) -> list[str]:
    """The words of a text in lower case, with each ! and ?."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
    return _WORD.findall(text.lower())


def _vectorizer(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(
        n_features=HASHED_TERMS, alternate_sign=False, norm=None, dtype=np.float32, **settings
    )


def count_terms(texts: list[str]) -> Sparse:
    """How often each text has each word, pair of words and character n-gram, by the term's hash."""
    grams_of = _vectorizer(analyzer="char_wb", ngram_range=(GRAM_LENGTH,) * 2).build_analyzer()

    def own_terms(word: str) -> list[str]:
        grams = grams_of(word) if len(word) >= GRAM_LENGTH - 1 else ()
        return [word, *("#" + gram for gram in grams)]

    # Each distinct word is cut into n-grams once, and a text's rows of those are then added up.
    tokens = [words(text) or [text] for text in texts]
    distinct, codes = Texts.of(chain.from_iterable(tokens))
    each = _vectorizer(analyzer=own_terms).transform(distinct)[codes]
    starts = each.indptr[np.cumsum([0, *map(len, tokens)])]
    counts = type(each)((each.data, each.indices, starts), (len(texts), HASHED_TERMS))
    counts.sum_duplicates()
    return counts + _vectorizer(analyzer=lambda own: map(" ".join, pairwise(own))).transform(tokens)


def term_hashes(phrases: list[str]) -> Any:
    """The hash of each word or, for a run of Chinese or the like, of its first two characters."""
    return _vectorizer(analyzer=_first_term).transform(phrases).indices


def _first_term(phrase: str) -> list[str]:
    return [" ".join(phrase[:2]) if UNSPACED.match(phrase) else phrase]


def vocabulary(text: str) -> set[str]:
    """What another text can share with this one. See `shared_words`."""
    found = words(text)
    return {*found, *(() if text.isascii() else map("".join, pairwise(found)))}


def shared_words(own: list[str], other: set[str]) -> list[str]:
    """Those of a text's words that are in another's `vocabulary`, but for the like of "the".

    Where a script has no spaces, each longest run of two or more shared characters is a word.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    shared, run = [], ""
    for word in [*own, ""]:
        unspaced = bool(UNSPACED.match(word))
        if run and unspaced and run[-1] + word in other:
            run += word
            continue
        shared += [run] * (len(run) > 1)
        run = word * unspaced
        if len(word) > 1 and word in other and word not in ENGLISH_STOP_WORDS:
            shared.append(word)
    return list(dict.fromkeys(shared))
