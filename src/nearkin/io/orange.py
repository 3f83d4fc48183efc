"""The headers of Orange, which give each column a type and a role.

They are two rows below the names, or letters before a name, as in "cD#species".
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest

from nearkin.io.cells import is_missing
from nearkin.io.declared import Declared, Role, Type

_TYPES: dict[str, Type | None] = {
    **dict.fromkeys(("c", "continuous", "n", "numeric"), "number"),
    **dict.fromkeys(("d", "discrete", "categorical"), "category"),
    **dict.fromkeys(("s", "string", "text"), "text"),
    **dict.fromkeys(("t", "time", ""), None),
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("c", "class"), "label"),
    **dict.fromkeys(("m", "meta", "i", "ignore"), "ignore"),
    **dict.fromkeys(("w", "weight"), "weight"),
}
_PREFIXED = re.compile(r"(?=[^#])([cmiw]?)([CDST]?)#(?=\w)(.+)")


def are_type_rows(
    types: Sequence[str], flags: Sequence[str], body: Sequence[Sequence[str]]
) -> bool:
    """Whether these two rows are Orange's types and roles, and not rows of data."""
    words = [word for cell in flags for word in _words(cell)]
    if not body or not all(word in _ROLES or "=" in word for word in words):
        return False
    recurring = False
    for at, cell in enumerate(map(str.strip, types)):
        below = {row[at].strip() for row in body if at < len(row) and not is_missing(row[at])}
        if cell not in _TYPES and not (" " in cell and below and below <= {*_words(cell)}):
            return False
        recurring |= cell in below
    return not recurring or "class" in words


def prefixes(names: Sequence[str]) -> tuple[list[str], list[str], list[str]] | None:
    """The names, types and roles in a header of one row, if some name has a type before it."""
    found = [_PREFIXED.fullmatch(name.strip()) for name in names]
    if not any(match and match[2] for match in found):
        return None
    return (
        [match[3] if match else name for match, name in zip(found, names, strict=True)],
        [match[2].lower() if match else "" for match in found],
        [match[1] if match else "" for match in found],
    )


def declarations(names: Sequence[str], types: Sequence[str], flags: Sequence[str]) -> Declared:
    """A list of values in place of a type declares categories. A string attribute is an id."""
    own_types: dict[str, Type] = {}
    own_roles: dict[str, Role] = {}
    cells = zip_longest(types, flags, fillvalue="")
    for name, (written, flag) in zip(names, cells, strict=False):
        if declared := _TYPES.get(written.strip(), "category"):
            own_types[name] = declared
        for word in _words(flag):
            if word in _ROLES:
                own_roles[name] = "id" if declared == "text" and word[0] == "m" else _ROLES[word]
    return Declared(own_types, own_roles)


def _words(cell: str) -> list[str]:
    return [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", cell)]
