"""Works out everything that the report says, as plain data for its template."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nearkin.data import Schema
from nearkin.evaluation import diagnose
from nearkin.model import describe
from nearkin.model.model import Model
from nearkin.pictures.thumbnails import data_uri, thumbnail_uri
from nearkin.plots import charts, galleries, points, ranking
from nearkin.plots.analysis import Analysis, Mistake
from nearkin.plots.files import render
from nearkin.plots.hue import Hue
from nearkin.plots.style import CSS_PIXELS_PER_INCH
from nearkin.plots.variables import rank_features
from nearkin.report.jinja import decimals_for, label_decimals
from nearkin.tables.kinds import TEXT

# How much of each list the report shows. It says how many are left out.
MISTAKES, NEIGHBOURS, SUSPECTS, CLASSES, COLUMNS = 12, 6, 100, 60, 200
PAIRED_COLUMNS, SUSPECT_COLUMNS = 4, 5


class EmbeddedFigure(NamedTuple):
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
    # Its cell in each column of text, which is not among `cells`.
    texts: dict[str, Any]
    # A neighbour's share of the vote, and the words that it has in common with the row.
    share: float = 0.0
    words: Sequence[str] = ()


class MistakeView(NamedTuple):
    """A wrong answer with the rows that voted for it."""

    row: Row
    answer: Any
    chance: float | None
    unfamiliar: bool
    columns: list[str]
    neighbours: list[Row]
    voters: int
    # The k of the model that answered, unless the row has a gap, which can change the vote.
    k: int | None
    # For a quantity, the decimal places that show the miss.
    decimals: int
    notes: list[str]


def report_content(analysis: Analysis, title: str | None) -> dict[str, Any]:
    """The variables of templates/report.html, in the order of its sections."""
    result = analysis.evaluation
    data, model = analysis.data, analysis.model
    schema, sizes = model.schema, model.training.unweighted_classes.sizes
    if schema.pictures:
        overview, ranked = galleries.gallery(analysis), []
    else:
        names = analysis.plotted.schema.features
        ranked = [names[j] for j in rank_features(analysis.plotted, Hue.of(analysis))]
        overview = points.pairs(analysis, ranked[:PAIRED_COLUMNS])
    places = {name: j for j, name in enumerate(schema.features)}
    shown = [places[name] for name in ranked if name in places]
    suspects, shown = diagnose.suspects(model), shown[:SUSPECT_COLUMNS]
    largest = np.sort(np.argsort(-sizes, kind="stable")[:CLASSES])
    by_class = result.scores.get("by_class", [])
    if len(by_class) > CLASSES:
        by_class = sorted(by_class, key=lambda entry: entry["recall"])[:CLASSES]
    decimals = label_decimals(model.training.targets) if analysis.regression else 0
    return {
        "title": title or f"Predicting {analysis.label}",
        "label": analysis.label,
        "regression": analysis.regression,
        "pictures": schema.pictures,
        "rows": len(data),
        "has_ids": data.ids is not None,
        "k": model.vote_params.k,
        "tested_ks": sorted({tested.vote_params.k for tested in result.models}),
        "separate": analysis.split.get("test") is not None,
        "decimals": decimals,
        "notes": [*data.notes, *model.training.blank_notes()],
        "ignored": list(schema.ignored),
        "columns": _columns(model),
        "column_count": len(schema.columns),
        "classes": list(zip(model.classes[largest].tolist(), sizes[largest].tolist(), strict=True)),
        "class_count": len(model.classes),
        "spread": np.quantile(model.training.targets, [0, 0.5, 1]).tolist(),
        "overview": _embed(overview, "png"),
        "settings": describe.settings_in_words(model),
        "k_curve": _embed(charts.error_by_k(analysis), "svg"),
        "method": result.method,
        "forward_test": result.forward_test,
        "scores": result.scores,
        "by_class": by_class,
        "test_notes": result.notes,
        "warnings": result.warnings,
        "confusion": _embed(charts.confusion(analysis), "svg"),
        "ranking_figures": [
            _embed(draw(analysis), "svg")
            for draw in (ranking.lift, ranking.precision_recall, ranking.calibration)
            if result.scores.get("ranking")
        ],
        "mistakes": [_mistake_view(one, decimals) for one in analysis.mistakes(MISTAKES)],
        "suspects": [
            (_training_row(model, one.row, shown), one.suggested, one.strength)
            for one in suspects[:SUSPECTS]
        ],
        "suspect_count": len(suspects),
        "suspect_columns": [schema.features[j] for j in shown],
        "rows_checked": min(len(data), diagnose.SUSPECT_SAMPLES),
    }


def _embed(figure: Figure, form: str) -> EmbeddedFigure:
    uri = data_uri(render(figure, form), {"png": "image/png", "svg": "image/svg+xml"}[form])
    description = ". ".join(" ".join(text.get_text().split()) for text in figure.texts)
    return EmbeddedFigure(uri, description, round(figure.get_figwidth() * CSS_PIXELS_PER_INCH))


def _columns(model: Model) -> list[tuple[describe.ColumnSummary, int, float]]:
    """Each column's summary, missing cells and weight. Of very many, those that count most."""
    weights = describe.column_weights(model)
    kept = set(list(weights)[:COLUMNS])
    return [
        (summary, int(np.isnan(model.training.rows[:, j]).sum()), weights[summary.name])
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
        {
            n: schema.columns[j].value(training.rows[at, j])
            for n, j in _text_columns(schema).items()
        },
    )


def _text_columns(schema: Schema) -> dict[str, int]:
    return {column.name: j for j, column in enumerate(schema.columns) if column.kind == TEXT}


def _mistake_view(mistake: Mistake, decimals: int) -> MistakeView:
    explanation, model = mistake.explanation, mistake.model
    texts = _text_columns(model.schema)
    names = [name for name in explanation.shown_columns() if name not in texts]
    columns = [model.schema.features.index(name) for name in names]
    picture = thumbnail_uri(mistake.picture) if model.schema.pictures else None
    voters = mistake.neighbours
    if model.training.regression:
        decimals = max(decimals, decimals_for(explanation.prediction - mistake.truth, digits=2))
    own = [explanation.values[name] for name in names]
    neighbours = [
        _training_row(model, one.row, columns)._replace(share=one.share, words=one.words)
        for one in voters[:NEIGHBOURS]
    ]
    return MistakeView(
        Row(mistake.id, mistake.truth, own, picture, {n: explanation.values[n] for n in texts}),
        explanation.prediction,
        explanation.probabilities.get(explanation.prediction),
        explanation.unfamiliar,
        names,
        neighbours,
        len(voters) + explanation.unlisted,
        None if None in explanation.values.values() else model.vote_params.k,
        decimals,
        explanation.notes,
    )
