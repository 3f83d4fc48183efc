"""Asks chardet for the encoding of some bytes, and stops where it is unsure."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from itertools import islice

from nearkin._util.text import quote
from nearkin.errors import Message, NearkinError, Option

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_EAST_ASIAN = ("gb18030", "big5hkscs", "cp932")
TEXT_ENCODINGS = (*_UNICODE, *_EAST_ASIAN, "cp1252", "cp1251")
ZIP_ENCODINGS = ("utf-8", *_EAST_ASIAN, "cp850", "cp866")
# On a few words chardet mistakes those above for these, so these are suggested and never chosen.
_OTHERS = (
    *("cp949", "euc_jis_2004", "cp1250", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "koi8-r", "mac-roman"),
)
# How many times as likely as any other reading the chosen one must be. On 122 made-up tables in
# 14 encodings, every wrong choice had a lead of at most 1.1.
_LEAD = 1.25
_SAMPLE_LINES = 300
# Spaces and signs that are no part of a character in any of these encodings.
_SIGNS = bytes([*range(0x30), *range(0x3A, 0x40)])
_SIGNS_AS_SPACES = bytes.maketrans(_SIGNS, b" " * len(_SIGNS))


def detect_encoding(data: bytes, encodings: Sequence[str], what: str, notes: list[str]) -> str:
    """The one of `encodings` that the bytes are in. `what` names them in a message."""
    sample = _sample(data)
    if not sample:
        return "utf-8"  # The usual extension of ASCII, should later bytes go beyond it.
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings={*encodings, *_OTHERS},
        max_bytes=len(sample),
    )
    if guesses[0]["encoding"] is None:
        raise NearkinError(
            f"{what} is not text, Parquet or an Excel workbook.\n"
            "Save the table in one of these forms. If it is text, pass ",
            Option("encoding"),
            ".",
        )
    # Each different text that the bytes may be, with its likeliest encoding.
    readings: dict[str, tuple[str, float]] = {}
    for guess in guesses:
        name = codecs.lookup(guess["encoding"] or "utf-8").name
        readings.setdefault(sample.decode(name, "replace"), (name, guess["confidence"]))
    (text, (best, confidence)), *rivals = readings.items()
    if best in ("ascii", "utf-8", "utf-8-sig"):
        return "utf-8"
    alike = (name for name in (best, *encodings) if sample.decode(name, "replace") == text)
    chosen = next((name for name in alike if name in encodings), None)
    close = best not in _UNICODE and any(confidence < _LEAD * other for _, (_, other) in rivals)
    if chosen is None or close:
        raise _unsure(what, readings, encodings)
    start = f"Read the text as {chosen}, which gives {_example(text)}. If that is wrong, pass "
    notes.append(Message(start, Option("encoding"), "."))
    return chosen


def _sample(data: bytes) -> bytes:
    """The distinct words beyond ASCII. Among a table's numbers, chardet would overlook them."""
    if b"\0" in data:
        return data  # UTF-16, or no text at all.
    if data.isascii():
        return b""
    lines = islice((line for line in data.splitlines() if not line.isascii()), _SAMPLE_LINES)
    words = b" ".join(lines).translate(_SIGNS_AS_SPACES).split()
    return b" ".join(dict.fromkeys(word for word in words if not word.isascii()))


def _example(text: str) -> str:
    return quote(" ".join(text.split()[:3]))


def _unsure(
    what: str, readings: dict[str, tuple[str, float]], usual: Sequence[str]
) -> NearkinError:
    offered = [
        (text, name)
        for at, (text, (name, _)) in enumerate(readings.items())
        if at < 2 or name in usual
    ]
    choices = (
        Message("\n  ", Option("encoding", name), f" gives {_example(text)}")
        for text, name in offered
    )
    return NearkinError(
        f"{what}: the encoding is not UTF-8, and there is too little text to tell which it is.\n"
        "Save it in UTF-8, or pass the encoding that reads right:",
        *choices,
    )
