"""Works out everything that the report says, as plain data for its template."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nearkin.evaluation import diagnose
from nearkin.model import describe
from nearkin.model.model import Model
from nearkin.plots import charts, galleries, points
from nearkin.plots.files import render
from nearkin.plots.marks import Marks
from nearkin.plots.scales import most_telling
from nearkin.plots.study import Mistake, Study
from nearkin.plots.style import CSS_PIXELS_PER_INCH
from nearkin.plots.thumbnails import data_uri, thumbnail_uri

# How much of each list the report shows. It says how many are left out.
MISTAKES, NEIGHBOURS, SUSPECTS, CLASSES, COLUMNS = 12, 6, 100, 60, 200
PAIRED_COLUMNS, SUSPECT_COLUMNS = 4, 5


class Picture(NamedTuple):
    """A figure that the page holds in itself. `width` is in CSS pixels."""

    uri: str
    description: str
    width: int


class Row(NamedTuple):
    """A row of a table with some of its cells, or a picture."""

    id: int | str
    label: Any
    cells: list[Any]
    picture: str | None
    # A neighbour's share of the vote.
    share: float = 0.0


class Case(NamedTuple):
    """A wrong answer with the rows that voted for it."""

    row: Row
    answer: Any
    chance: float | None
    unfamiliar: bool
    columns: list[str]
    neighbours: list[Row]
    unlisted: int


class Doubt(NamedTuple):
    """A training row whose neighbours point to another label."""

    row: Row
    suggested: Any
    strength: float


class ColumnFacts(NamedTuple):
    summary: describe.ColumnSummary
    missing: int
    weight: float


@dataclass(frozen=True)
class Report:
    title: str
    label: str
    regression: bool
    pictures: bool
    rows: int
    has_ids: bool
    k: int
    # How the file was read.
    notes: list[str]
    ignored: list[str]
    columns: list[ColumnFacts]
    column_count: int
    # The data: the largest classes with their sizes, or the least, median and greatest target.
    classes: list[tuple[Any, float]]
    class_count: int
    spread: list[float]
    overview: Picture
    settings: list[str]
    k_curve: Picture
    # The test.
    method: str
    scores: dict[str, Any]
    by_class: list[dict[str, Any]]
    test_notes: list[str]
    warnings: list[str]
    confusion: Picture
    mistakes: list[Case]
    doubts: list[Doubt]
    doubt_count: int
    doubt_columns: list[str]
    rows_checked: int


def gather(study: Study, title: str | None) -> Report:
    result = study.evaluation
    data, model = study.data, study.model
    schema, sizes = data.schema, model.training.unweighted_classes.sizes
    telling = [] if schema.pictures else most_telling(data, Marks.of(study))
    if schema.pictures:
        overview = galleries.gallery(study)
    else:
        overview = points.pairs(study, [schema.features[j] for j in telling[:PAIRED_COLUMNS]])
    suspects, shown = diagnose.suspects(model), telling[:SUSPECT_COLUMNS]
    largest = np.sort(np.argsort(-sizes, kind="stable")[:CLASSES])
    by_class = result.scores.get("by_class", [])
    if len(by_class) > CLASSES:
        by_class = sorted(by_class, key=lambda entry: entry["recall"])[:CLASSES]
    return Report(
        title=title or f"Predicting {study.label}",
        label=study.label,
        regression=study.regression,
        pictures=schema.pictures,
        rows=len(data),
        has_ids=data.ids is not None,
        k=model.vote_params.k,
        notes=[*data.notes, *model.training.blank_notes()],
        ignored=list(schema.ignored),
        columns=_columns(model),
        column_count=len(schema.columns),
        classes=list(zip(model.classes[largest].tolist(), sizes[largest].tolist(), strict=True)),
        class_count=len(model.classes),
        spread=np.quantile(model.training.targets, [0, 0.5, 1]).tolist(),
        overview=_picture(overview, "png"),
        settings=describe.settings_in_words(model),
        k_curve=_picture(charts.error_by_k(study), "svg"),
        method=result.method,
        scores=result.scores,
        by_class=by_class,
        test_notes=result.notes,
        warnings=result.warnings,
        confusion=_picture(charts.confusion(study), "svg"),
        mistakes=[_case(mistake) for mistake in study.mistakes(MISTAKES)],
        doubts=[
            Doubt(_training_row(model, one.row, shown), one.suggested, one.strength)
            for one in suspects[:SUSPECTS]
        ],
        doubt_count=len(suspects),
        doubt_columns=[schema.features[j] for j in shown],
        rows_checked=min(len(data), diagnose.SUSPECT_PROBES),
    )


def _picture(figure: Figure, form: str) -> Picture:
    uri = data_uri(render(figure, form), {"png": "image/png", "svg": "image/svg+xml"}[form])
    description = ". ".join(" ".join(text.get_text().split()) for text in figure.texts)
    return Picture(uri, description, round(figure.get_figwidth() * CSS_PIXELS_PER_INCH))


def _columns(model: Model) -> list[ColumnFacts]:
    """The columns in the file's order or, of very many, those that count most."""
    weights = describe.column_weights(model)
    kept = set(list(weights)[:COLUMNS])
    return [
        ColumnFacts(summary, int(np.isnan(model.training.rows[:, j]).sum()), weights[summary.name])
        for j, summary in enumerate(describe.column_summaries(model))
        if summary.name in kept
    ]


def _training_row(model: Model, at: int, columns: list[int]) -> Row:
    training, schema, place = model.training, model.schema, slice(at, at + 1)
    return Row(
        training.ids_of(place).item(),
        training.labels(place).item(),
        [schema.columns[j].value(training.rows[at, j]) for j in columns],
        thumbnail_uri(training.rows[at]) if schema.pictures else None,
    )


def _case(mistake: Mistake) -> Case:
    explanation, model = mistake.explanation, mistake.model
    names = explanation.shown_columns()
    columns = [model.schema.features.index(name) for name in names]
    picture = thumbnail_uri(mistake.picture) if model.schema.pictures else None
    voters = mistake.neighbours
    return Case(
        Row(mistake.id, mistake.truth, [explanation.values[name] for name in names], picture),
        explanation.prediction,
        explanation.probabilities.get(explanation.prediction),
        explanation.unfamiliar,
        names,
        [
            _training_row(model, one.row, columns)._replace(share=one.share)
            for one in voters[:NEIGHBOURS]
        ],
        len(voters[NEIGHBOURS:]) + explanation.unlisted,
    )
