"""Columns of numbers."""

from nearkin.data import Column
from nearkin.tables.kinds.base import ColumnKind


class Number(ColumnKind):
    """A cell is the number itself."""

    name = "number"

    def value(self, column: Column, cell: float) -> float | int:
        return int(cell) if float(cell).is_integer() and abs(cell) < 2**53 else float(cell)


NUMBER = Number()
