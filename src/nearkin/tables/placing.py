"""Places the columns of new rows by position, where there are no names to match them by."""

from __future__ import annotations

from nearkin._util.text import format_list, pluralize
from nearkin.data import Schema
from nearkin.errors import NearkinError
from nearkin.io import cells
from nearkin.io.options import ReadOptions, layouts
from nearkin.io.table import Table
from nearkin.tables.coding import find_categories, read_value
from nearkin.tables.notation import head_texts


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
            "or name each with --names."
        )
    order = min(fitting, key=lambda order: _misfits(table, schema, order))
    if schema.named or table.named or order != list(schema.layout):
        table.notes.append(f"Took the columns by position, as {format_list(order)}.")
    return table.renamed(order + [f"empty {at + 1}" for at in range(width, len(table.names))])


def _misfits(table: Table, schema: Schema, order: list[str]) -> int:
    """How many of the first cells would be out of place if the columns came in this order."""
    texts = {
        name: head_texts(table, given) for name, given in zip(order, table.names, strict=False)
    }
    count = 0
    for column in schema.columns:
        if column.kind.categorical:
            count += find_categories(column.categories, texts[column.name]).count(None)
        else:
            count += sum(read_value(column, text) is None for text in texts[column.name])
    ids = texts.get(schema.id or "", [])
    fractions = sum((cells.number(text, ".") or 0) % 1 != 0 for text in ids)
    return count + fractions + (len(ids) if 2 * len(set(ids)) <= len(ids) else 0)
