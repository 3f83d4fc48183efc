"""Finds the column that orders the rows in time, if any does.

A date or a row number is judged by its content, so that shuffling the rows changes nothing. Any
other number must rise down the table.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nearkin._util.text import quote
from nearkin.data import Column, Dataset, Floats
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.options import Col, find_column
from nearkin.tables.kinds import NUMBER
from nearkin.tables.stats import name_words

# With fewer rows or distinct times there is no last fifth to speak of.
LEAST_ROWS, LEAST_TIMES = 20, 5
# A date that more rows lack is that of something which may not happen, such as a cancellation.
MOST_MISSING = 0.1
# Records seldom span more days than these 15 years, and the births of adults nearly always do.
LONGEST_RECORD = 5479
# Drift is looked for between so many runs of rows, in so many rows, columns and classes at most.
RUNS, DRIFT_ROWS, DRIFT_COLUMNS, DRIFT_CLASSES = 5, 20_000, 50, 5
# Chance takes a chi-squared of RUNS - 1 degrees past this once in 200,000 times.
DRIFT_CHI_SQUARED = 30.0
# Rows are sorted by a column if it changes between them no more than so many times for each value.
CHANGES_PER_VALUE = 2
# Seconds and milliseconds since 1970, from 2001 to 2039, and dates written as 20240131.
_STAMP_RANGES = ((1e9, 2.2e9), (1e12, 2.2e12), (19000101, 21001231))

_NO_EVENT = re.compile(
    r"birth|\b(?:dob|d o b|bday|born|built|founded|due|expir\w*|last)\b|geburt|naissance|nacimiento"
    r"|出生|生日|生年|到期"
)
_TIME_NAME = re.compile(
    r"(?:(?:unix|fiscal|time) )?"
    r"(?:t|ts|ds|date|datetime|time|timestamp|stamp|elapsed|year|yr|quarter|month|week|day|hour"
    r"|minute|period|epoch|step|timestep|tick|batch|round|seq|sequence)"
    r"(?: (?:id|no|num|number|index|idx|s|ms|sec|seconds|utc|of year))?"
    r"|日期|时间|时间戳|年|年份|年度|月份|周次|期数|批次"
)

# Reads a column that is no feature: its kind, and its value in each row.
ReadColumn = Callable[[str], tuple[Column, Floats]]


def _not_kept(name: str) -> tuple[Column, Floats]:
    raise NearkinError(
        f"Column {quote(name)} was not kept when these rows were read.\nPass ",
        Option("time", name),
        " to nearkin.read.",
    )


def with_order(
    data: Dataset,
    time: Col | None,
    where: str,
    spare: Iterable[str] = (),
    read: ReadColumn = _not_kept,
) -> Dataset:
    """Labelled rows with `schema.time` as `time` settles it or, if that is None, as found.

    `spare` names the ids, which may order the rows though they are no features.
    """
    schema = data.schema
    if time is False or (time is None and not schema.table):
        return replace(data, schema=replace(schema, time=None), times=None)
    if time is None:
        if (found := _find(data, spare, read)) is None:
            return data
        start = f"{quote(found[0].name)} orders the rows in time. If it does not, pass "
        note = Message(start, Option("time", False), ", or name another with ", Option("time"), ".")
        data = replace(data, notes=(*data.notes, note))
    else:
        found = _named(data, time, where, read)
    column, times = found
    held = None if column.name in schema.features else times
    return replace(data, schema=replace(schema, time=column), times=held)


def _named(data: Dataset, time: Col, where: str, read: ReadColumn) -> tuple[Column, Floats]:
    schema, option = data.schema, Option("time")
    if time is True:
        raise NearkinError(option, " takes a column's name or position, or False.")
    if not schema.table:
        raise NearkinError(option, " names a column, and these rows have none.\nLeave it out.")
    name = find_column(time, schema.layout or schema.features, where, option)
    if name == schema.label:
        raise NearkinError(f"{quote(name)} is the label.\nGive ", option, " another column.")
    if name in schema.features:
        j = schema.features.index(name)
        column, times = schema.columns[j], data.rows[:, j]
    elif schema.time and schema.time.name == name and data.times is not None:
        column, times = schema.time, data.times
    else:
        column, times = read(name)
    if not column.ordered or np.isnan(times).all():
        raise NearkinError(
            f"{where}: column {quote(name)} holds neither dates nor numbers, so it cannot order "
            "the rows.\nWrite its dates as year-month-day, or give ",
            option,
            " another column.",
        )
    return column, times


def _find(data: Dataset, spare: Iterable[str], read: ReadColumn) -> tuple[Column, Floats] | None:
    if len(data) < LEAST_ROWS:
        return None
    columns = data.schema.columns
    ids = []
    for name in sorted(spare):
        with suppress(NearkinError):  # Nobody asked for an id to be read as anything but text.
            ids.append(read(name))
    every = [*((columns[j], data.rows[:, j]) for j in data.schema.name_order), *ids]
    if dates := [pair for pair in every if pair[0].kind.temporal and _dates_events(*pair)]:
        # Of a customer's joining and an order, the later is the row's own.
        return max(dates, key=lambda pair: (_has_time_name(pair[0]), np.nanmedian(pair[1])))
    counters = [pair for pair in every if pair[0].kind == NUMBER and _counts_time(*pair)]
    if counters and not _sorted_by(_label_codes(data)):
        return max(counters, key=lambda pair: np.count_nonzero(np.diff(pair[1])))
    numbered = (pair for pair in ids if pair[0].kind == NUMBER and _usable(pair[1]))
    return next((pair for pair in numbered if _drifts_along(data, pair[1])), None)


def _has_time_name(column: Column) -> bool:
    return bool(_TIME_NAME.fullmatch(name_words(column.name)))


def _usable(times: Floats) -> bool:
    known = times[~np.isnan(times)]
    return len(known) >= (1 - MOST_MISSING) * len(times) and len(np.unique(known)) >= LEAST_TIMES


def _rises(times: Floats) -> bool:
    return bool((np.diff(times[~np.isnan(times)]) >= 0).all())


def _dates_events(column: Column, days: Floats) -> bool:
    """Whether these dates say when each row happened, unlike a date of birth."""
    if _NO_EVENT.search(name_words(column.name)) or not _usable(days):
        return False
    distinct = np.unique(days[~np.isnan(days)])
    steps = np.diff(distinct)
    # A long record is told by its name, its times of day, or a reading in each week or month.
    regular = steps.min() >= 7 and np.median(steps) <= 1.2 * steps.min()
    short = np.ptp(distinct) <= LONGEST_RECORD
    return bool(short or regular or (distinct % 1).any() or _has_time_name(column))


def _counts_time(column: Column, values: Floats) -> bool:
    """Whether a number rises and is a time, by its name or its size, and no measurement."""
    if values[0] > values[-1] or _NO_EVENT.search(name_words(column.name)):
        return False
    stamps = any(low <= values[0] and values[-1] <= high for low, high in _STAMP_RANGES)
    return (stamps or _has_time_name(column)) and _rises(values) and _usable(values)


def _label_codes(data: Dataset) -> Floats:
    y = data.labels
    if data.schema.task == "regression":
        return np.asarray(y, np.float64)
    _, codes = np.unique(y.astype(str) if y.dtype == object else y, return_inverse=True)
    return codes.astype(np.float64)


def _sorted_by(cells: Floats) -> bool:
    """Whether the cells vary, and rise, fall, or keep each of their few values together."""
    cells = cells[~np.isnan(cells)]
    steps, counts = np.diff(cells), np.unique(cells, return_counts=True)[1]
    by_chance = len(cells) - (counts**2).sum() / max(1, len(cells))
    together = np.count_nonzero(steps) <= min(CHANGES_PER_VALUE * len(counts), by_chance / 3)
    return len(counts) > 1 and bool(together or _rises(cells) or _rises(-cells))


def _drifts_along(data: Dataset, numbers: Floats) -> bool:
    """Whether the label, or its link with a column, changes along a row number.

    It would also do so in rows that were numbered after sorting, so those do not count.
    """
    at = np.flatnonzero(~np.isnan(numbers))
    at = at[np.argsort(numbers[at])]
    if not np.diff(numbers[at]).all():
        return False
    at = at[:: -(-len(at) // DRIFT_ROWS)]
    y, rows = _label_codes(data.take(at)), data.schema.in_name_order(data.rows[at])
    if data.schema.task == "regression":
        targets = _centred_ranks(y)[:, None]
    else:
        commonest = np.argsort(-np.bincount(y.astype(np.int64)), kind="stable")[:DRIFT_CLASSES]
        targets = y[:, None] == commonest
        targets = targets - targets.mean(axis=0)
    factors = [np.ones(len(at)), *map(_centred_ranks, rows.T[:DRIFT_COLUMNS])]
    drifts = any(_differs_between_runs(targets * factor[:, None]) for factor in factors)
    return drifts and not any(map(_sorted_by, [y, *rows.T]))


def _centred_ranks(cells: Floats) -> Floats:
    ordered = np.sort(cells)
    ranks = np.searchsorted(ordered, cells) + np.searchsorted(ordered, cells, "right")
    return np.asarray(ranks - ranks.mean())


def _differs_between_runs(values: Floats) -> bool:
    """An analysis of variance of each column, between equal runs of rows."""
    runs = np.array_split(values - values.mean(axis=0), RUNS)
    between = sum(run.sum(axis=0) ** 2 / len(run) for run in runs)
    return bool((between > DRIFT_CHI_SQUARED * values.var(axis=0) + 1e-9).any())
