"""The kinds of column. To add one, write its module and list it in `KINDS`."""

from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.kinds.category import CATEGORY
from nearkin.tables.kinds.clock import CLOCK
from nearkin.tables.kinds.date import DATE
from nearkin.tables.kinds.duration import DURATION
from nearkin.tables.kinds.number import NUMBER
from nearkin.tables.kinds.text import TEXT
from nearkin.tables.kinds.vector import VECTOR

__all__ = [
    "CATEGORY",
    "CLOCK",
    "DATE",
    "DURATION",
    "KINDS",
    "NUMBER",
    "TEXT",
    "VECTOR",
    "ColumnKind",
]

# A column gets the first kind that detects it. Any column can be read as categories.
KINDS: dict[str, ColumnKind] = {
    kind.name: kind for kind in (DATE, CLOCK, DURATION, VECTOR, NUMBER, CATEGORY, TEXT)
}
