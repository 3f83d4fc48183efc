"""Finds the pixels in a table that is given to a model of pictures."""

from collections.abc import Sequence
from dataclasses import replace

from nearkin._util.text import pluralize
from nearkin.data import Column, Schema
from nearkin.errors import NearkinError, Option
from nearkin.io.options import Col, ReadOptions, find_columns, match_names, several
from nearkin.io.table import Table
from nearkin.pictures.read.tables import MIN_SIDE, is_square, named_pixels, pixel_columns
from nearkin.tables.kinds import NUMBER
from nearkin.tables.matching import layouts
from nearkin.tables.roles import named_label
from nearkin.tables.stats import has_id_name


def training_table(schema: Schema) -> Schema | None:
    """The schema of the table that a model's pictures came from, if they came from one."""
    if not is_square(len(names := pixel_columns(schema)), 2):
        return None
    return replace(schema, columns=_numbers(names), pictures=False)


def table_of_pixels(
    table: Table, schema: Schema, options: ReadOptions, keep: Sequence[Col], labelled: bool
) -> Schema:
    """A schema for `table` whose features are its pixels, in order. `schema` is the model's."""
    trained = training_table(schema)
    if trained is not None and _is_like(table, trained):
        return trained
    known = match_names([name for name in (schema.label, schema.id) if name], table.names)
    label = known.get(schema.label or "") or named_label(table.names)
    id_name = known.get(schema.id or "") or next(filter(has_id_name, table.names), None)
    pixels = named_pixels(table.names)
    if not is_square(len(pixels)):
        others = {label, id_name}
        given = {role: getattr(options, role) for role in ("label", "id", "group", "ignore")}
        for role, columns in (given | {"keep": keep}).items():
            others.update(find_columns(several(columns), table.names, table.where, Option(role)))
        pixels = [name for name in table.names if name not in others]
    if not is_square(len(pixels), 2 if options.pictures else MIN_SIDE):
        raise NearkinError(
            f"{table.where} is not a picture, but the model learned from pictures. As a table it "
            f"has {pluralize(len(pixels), 'column')} for pixels, which make no square of "
            f"{MIN_SIDE} × {MIN_SIDE} or more.\nGive it a picture, or a folder or zip of them. "
            "In a table of pixels, name any other column with ",
            Option("label" if labelled else "keep"),
            " or ",
            Option("id"),
            ".",
        )
    return Schema(
        _numbers(pixels), label, schema.task, id_name, layout=tuple(table.names), named=table.named
    )


def _is_like(table: Table, trained: Schema) -> bool:
    """Whether the table has the pixels of the training table: by name or, with none, by width."""
    if table.named:
        return trained.named and {*trained.features} <= {*table.names}
    return any(len(order) == len(table.names) for order in layouts(trained))


def _numbers(names: Sequence[str]) -> tuple[Column, ...]:
    return tuple(Column(name, NUMBER) for name in names)
