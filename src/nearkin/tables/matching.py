"""Finds a model's columns in new rows: by name or, where there are no names, by position."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nearkin._util.text import format_list, pluralize
from nearkin.data import Schema
from nearkin.errors import NearkinError, Option
from nearkin.io import cells
from nearkin.io.options import ReadOptions, match_names

if TYPE_CHECKING:
    from nearkin.io.table import Table


def layouts(schema: Schema) -> list[list[str]]:
    """The orders in which a model's columns may come without names, the likeliest first."""
    features = schema.features
    whole = list(schema.layout) or features
    label = [] if schema.label is None else [schema.label]
    if label and schema.label not in whole:
        whole = whole + label
    orders = [features, whole, [name for name in whole if name != schema.label]]
    for extra in ([schema.id], label, [schema.id, *label]):
        used = {*features, *extra}
        orders.append([name for name in whole if name in used])
    return [list(order) for order in dict.fromkeys(map(tuple, orders))]


def require_features(schema: Schema, found: dict[str, str], where: str, hint: str = "") -> None:
    """Stop unless `found` has every feature of the model."""
    if absent := [name for name in schema.features if name not in found]:
        many = len(absent) > 1
        raise NearkinError(
            f"{where} lacks the column{'s' * many} {format_list(absent)}, which the model needs.\n"
            f"Add {'them' if many else 'it'}, with empty cells where a value is not known.{hint}"
        )


def feature_positions(names: Sequence[str] | None, width: int, schema: Schema) -> list[int]:
    """The position in a frame or an array of each of the model's features."""
    if names is None and width == len(schema.columns):
        return list(range(width))
    features = schema.features
    if names is not None:
        found = match_names(features, names)
        if schema.named or len(found) == len(features):
            require_features(schema, found, "X")
            at = {name: position for position, name in enumerate(names)}
            return [at[found[name]] for name in features]
    # Only the features alone or the whole training file: any other width is too likely a slip.
    for layout in layouts(schema)[:3]:
        if len(layout) == width:
            at = {name: position for position, name in enumerate(layout)}
            return [at[name] for name in features]
    raise NearkinError(
        f"X has {pluralize(width, 'column')}, but the model needs {len(features):,}.\n"
        f"Give it {format_list(features)}, in that order."
    )


def fits_columns(row: Sequence[str], schema: Schema) -> bool:
    """Whether the row, placed in an order that the model knows, has a cell that fits its column."""
    placings = (dict(zip(o, row, strict=True)) for o in layouts(schema) if len(o) == len(row))
    return any(
        column.kind.parse(column, placed[column.name]) is not None
        for placed in placings
        for column in schema.columns
        if column.categories or column.kind.recognizes(placed[column.name])
    )


def match_by_position(table: Table, schema: Schema, options: ReadOptions, labelled: bool) -> Table:
    """The table under the model's names, where one of the two has no names to match by."""
    if table.named and (schema.named or {*schema.features} <= {*table.names}):
        return table
    orders = layouts(schema)
    if schema.label is None:
        # A model that was fitted on arrays knows of no label column. It would come last.
        orders.append([*schema.features, "label" if "label" not in schema.features else "label.1"])
    if labelled and options.label is None:
        orders = [o for o in orders if schema.label in o or len(o) > len(schema.columns)] or orders
    width = len(table.names)
    while (
        width and all(len(o) != width for o in orders) and table.head[:, width - 1].is_null().all()
    ):
        width -= 1  # A separator at the end of each line.
    fitting = [order for order in orders if len(order) == width]
    if not fitting:
        widths = " or ".join(map(str, sorted({len(order) for order in orders})))
        raise NearkinError(
            f"{table.where} has {pluralize(len(table.names), 'column')} and "
            f"{'the model has no names to match them by' if table.named else 'no header'}, "
            f"but {widths} were expected.\n"
            f"Give the columns {format_list(orders[0], 30)} in that order, "
            "or name each with ",
            Option("names"),
            ".",
        )
    order = min(fitting, key=lambda order: _misfits(table, schema, order))
    if schema.named or table.named or order != list(schema.layout):
        table.notes.append(f"Took the columns by position, as {format_list(order)}.")
    return table.renamed(order + [f"empty {at + 1}" for at in range(width, len(table.names))])


def _misfits(table: Table, schema: Schema, order: list[str]) -> int:
    """How many of the first cells would be out of place if the columns came in this order."""
    texts = {
        name: [cell for cell in table.head[given] if isinstance(cell, str)]
        for name, given in zip(order, table.names, strict=False)
    }
    count = sum(
        column.kind.parse(column, text) is None
        for column in schema.columns
        for text in texts[column.name]
        if column.categories or not cells.is_missing(text)
    )
    ids = texts.get(schema.id or "", [])
    fractions = sum((cells.number(text, ".") or 0) % 1 != 0 for text in ids)
    return count + fractions + (len(ids) if 2 * len(set(ids)) <= len(ids) else 0)
