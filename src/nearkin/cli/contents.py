"""Describes what a data set or a model holds, as lines of text or as plain values."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin._util.text import format_list, format_table, pluralize
from nearkin.data import Column, Dataset, Floats
from nearkin.model.explanation import cell_text
from nearkin.tables.kinds import NUMBER

if TYPE_CHECKING:
    from nearkin.model.model import Model

LISTED_CLASSES = 30
LISTED_COLUMNS = 100
LISTED_CATEGORIES = 5


def facts(data: Dataset) -> dict[str, Any]:
    """What a data set holds, as plain values."""
    schema, sizes = data.schema, data.class_sizes
    return {
        "rows": len(data),
        "features": schema.features,
        "kinds": [column.kind.name for column in schema.columns],
        "label": schema.label,
        "classes": list(sizes),
        "class_sizes": list(sizes.values()),
        "id": schema.id,
        "group": schema.group,
        "time": schema.time and schema.time.name,
        "ignored": list(schema.ignored),
        "task": schema.task,
        "pictures": schema.pictures,
        "notes": list(data.notes),
    }


def contents(data: Dataset) -> list[str]:
    """The size, the classes and the columns of a data set."""
    schema = data.schema
    lines = [data.headline, ""]
    if sizes := list(data.class_sizes.items()):
        rows = [[cell_text(name), f"{n:,}", f"{n / len(data):.1%}"] for name, n in sizes]
        lines += _listed(["class", "rows", "share"], rows, "<>", LISTED_CLASSES)
    else:
        extremes = _values(Column("", NUMBER), data.labels.astype(np.float64))
        lines.append(f"  The label runs from {extremes}.")
    if schema.table:
        rows = [
            [column.name, column.kind.name, f"{np.isnan(cells).sum():,}", _values(column, cells)]
            for column, cells in zip(schema.columns, data.rows.T, strict=True)
        ]
        heading = ["feature", "type", "missing", "values"]
        lines += ["", *_listed(heading, rows, "<<><", LISTED_COLUMNS)]
    roles = {schema.id: " (the id)", schema.group: " (the group)"}
    aside = dict.fromkeys(name for name in (*roles, *schema.ignored) if name is not None)
    if aside:
        names = [name + roles.get(name, "") for name in aside]
        lines += ["", f"Not features: {format_list(names, LISTED_COLUMNS, show=str)}."]
    return lines


def _listed(heading: list[str], rows: list[list[str]], align: str, most: int) -> list[str]:
    more = [f"  and {len(rows) - most:,} more; --json lists them all"] * (len(rows) > most)
    return format_table([heading, *rows[:most]], align) + more


def _values(column: Column, cells: Floats) -> str:
    cells = cells[~np.isnan(cells)]
    if len(cells) == 0:
        return "none"
    if column.contents is not None:
        return column.contents.describe()
    if column.ordered:
        return " to ".join(cell_text(column.value(end)) for end in (cells.min(), cells.max()))
    counts = np.bincount(cells.astype(np.int64))
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    names = format_list(
        [column.categories[code] for code in commonest], LISTED_CATEGORIES, show=str
    )
    return f"{len(commonest):,}: {names}"


def classes_only_in(model: "Model", other: "Model") -> list[str]:
    known = set(map(str, other.classes.tolist()))
    return [name for name in map(str, model.classes.tolist()) if name not in known]


def count_rows(model: "Model", rows: int) -> str:
    return pluralize(rows, "picture" if model.schema.pictures else "row")
