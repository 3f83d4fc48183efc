"""Finds installed fonts for the letters that Matplotlib's own font lacks."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

BASE = "DejaVu Sans"
# The usual Chinese interface fonts of Linux, Windows and macOS, which are tried first.
PREFERRED = (
    *("Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC"),
    *("Hiragino Sans GB", "WenQuanYi Micro Hei", "SimHei"),
)


def families_for(text: str) -> list[str]:
    """Font families that together can draw `text`. Warns of letters that no font has."""
    families, missing = _cover(frozenset(c for c in text if not c.isascii() and c.isprintable()))
    if missing:
        warnings.warn(
            f"No installed font has the letters {''.join(sorted(missing)[:8])}, so they show as "
            "boxes. Install a font that has them, such as Noto Sans CJK for Chinese.",
            stacklevel=2,
        )
    return list(families)


@lru_cache(maxsize=64)
def _cover(letters: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    families = [BASE]
    missing = letters - _drawn(font_manager.findfont(BASE), letters)
    candidates = _candidates()
    while missing and (font := next(candidates, None)):
        if drawn := _drawn(font.fname, missing):
            families.append(font.name)
            _accept_any_weight(font.name)
            missing -= drawn
    return tuple(families), missing


@cache
def _accept_any_weight(family: str) -> None:
    """Many Chinese fonts come in one weight, which serves. Matplotlib would warn of each other."""

    def matters(record: logging.LogRecord) -> bool:
        text = record.getMessage() if record.levelno == logging.WARNING else ""
        return not ("font weight" in text and family in text)

    logging.getLogger(font_manager.__name__).addFilter(matters)


def _candidates() -> Iterator[font_manager.FontEntry]:
    manager = font_manager.fontManager
    # Matplotlib lists the fonts once and keeps the list, which misses any installed since.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    # The last-resort font has a box for every letter.
    fonts = [f for f in manager.ttflist if f.style == "normal" and "Last Resort" not in f.name]
    yield from sorted(fonts, key=lambda f: (f.name not in PREFERRED, "Sans" not in f.name, f.name))


def _drawn(path: str, letters: frozenset[str]) -> frozenset[str]:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(letter for letter in letters if font.get_char_index(ord(letter)))
