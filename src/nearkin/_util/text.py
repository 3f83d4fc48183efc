"""Keeps a user's text from acting on a terminal."""

# Control characters, and the marks that reorder the text around them.
_ACTIVE = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: chr(code).encode("unicode_escape").decode() for code in _ACTIVE}


def printable(text: str) -> str:
    """The text on one line, with each control character written as its escape."""
    return text.translate(_ESCAPES)
