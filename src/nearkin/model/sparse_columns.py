"""Compares a sparse row with its neighbours, on the columns in which either is not 0."""

from collections import defaultdict
from math import hypot
from typing import Any

from nearkin.data import Floats, Ints
from nearkin.metrics import METRICS
from nearkin.model.model import Model
from nearkin.search.rows import Sparse

Cells = dict[str, float]


def compare_sparse(
    model: Model, row: Sparse, neighbours: Ints, shares: Floats, named: int
) -> tuple[list[Cells], list[Cells], dict[str, Any]]:
    """Each neighbour's values and gaps, and the fields of an explanation that speak of all of them.

    `near_in` has the `named` columns that the row shares most with its neighbours, and `far_in`
    those of the rest that add most to their distance.
    """
    unit, power = METRICS[model.distance.metric].normalizes, model.distance.power
    own, rows = _cells(row, 0), model.training.rows[neighbours]
    point = _point(own, unit)
    values, gaps = [], []
    shared: Cells = defaultdict(float)
    apart: Cells = defaultdict(float)
    for at, share in enumerate(shares.tolist()):
        cells = dict.fromkeys(own, 0.0) | _cells(rows, at)
        other = _point(cells, unit)
        parts = {name: abs(x - point.get(name, 0.0)) ** power for name, x in other.items()}
        total = sum(parts.values()) or 1.0
        for name, part in parts.items():
            shared[name] += share * other[name] * point.get(name, 0.0)
            apart[name] += share * part
        values.append(cells)
        gaps.append({name: part / total for name, part in parts.items()})
    near_in = _largest(shared)[:named]
    far_in = [name for name in _largest(apart) if name not in near_in][:named]
    return values, gaps, {"values": own, "near_in": near_in, "far_in": far_in}


def _cells(rows: Sparse, at: int) -> Cells:
    """A row's stored cells. Columns are named from 1, as those of an array are."""
    span = slice(*rows.indptr[at : at + 2])
    return dict(zip(map(str, rows.indices[span] + 1), rows.data[span].tolist(), strict=True))


def _point(cells: Cells, unit: bool) -> Cells:
    length = (hypot(*cells.values()) if unit else 0.0) or 1.0
    return {name: cell / length for name, cell in cells.items()}


def _largest(amounts: Cells) -> list[str]:
    return sorted((n for n in amounts if amounts[n] > 0), key=lambda n: (-amounts[n], int(n)))
