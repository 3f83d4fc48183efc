"""Finds the training rows behind each answer."""

from itertools import pairwise
from typing import Any

import numpy as np

from nearkin.data import Array, Dataset, Floats, Ints
from nearkin.learn.neighbor_targets import NeighborTargets
from nearkin.learn.vote import neighbor_shares
from nearkin.model.explanation import Explanation, Neighbour
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions
from nearkin.model.routes import Route

# Any number of tied rows may vote; beyond this many they are counted, not listed.
LISTED_NEIGHBOURS = 1000
NAMED_COLUMNS = 3
# A column is named only if it accounts for this share of the nearness, or of the distance.
NOTABLE_SHARE = 0.1
# A column is near where it adds under this share of what it adds for a typical row.
NEAR_SHARE = 0.3


def explain(model: Model, data: Dataset) -> list[Explanation]:
    """An explanation for each row."""
    return predict_and_explain(model, data)[1]


def predict_and_explain(
    model: Model, data: Dataset, coverage: float | None = None
) -> tuple[Predictions, list[Explanation]]:
    """What `Model.predict` and `explain` give, from one search."""
    rows, glyphs = model.queries(data)
    routes, places = model.routes(rows)
    parts, found = [], []
    with model.refusing_huge(data):
        for route, some in routes:
            blocks = list(route.search(some))
            answers, result = route.answer(blocks, coverage)
            spans = ((near, slice(*ends)) for near in blocks for ends in pairwise(near.starts))
            parts.append(answers)
            found += [
                (route, votes, near.points[span], near.distances[span])
                for votes, (near, span) in zip(result.shares, spans, strict=True)
            ]
    answers = model.joined(rows, parts, places, flag=True)
    assert answers.unfamiliar is not None
    classes, predictions = model.classes.tolist(), answers.values.tolist()
    columns = None if model.schema.pictures else _Columns(model, data)
    explanations = []
    for q in range(len(rows)):
        route, votes, points, distances = found[q if places is None else places[q]]
        voters, distances, shares = _voters(model, route, points, distances)
        listed = voters[:LISTED_NEIGHBOURS]
        values, gaps, fields = (
            columns.compare(route, rows[q], listed, shares[:LISTED_NEIGHBOURS])
            if columns
            else ([{} for _ in listed], [{} for _ in listed], {})
        )
        ids, labels = model.training.ids_of(listed), model.training.labels(listed)
        leading = [array.tolist() for array in (ids, labels, distances, shares)]
        explanations.append(
            Explanation(
                predictions[q],
                bool(answers.unfamiliar[q]),
                dict(zip(classes, answers.probabilities[q].tolist(), strict=True)),
                dict(zip(classes, votes.tolist(), strict=False)),
                neighbours=list(map(Neighbour, *leading, values, gaps, listed.tolist())),
                unlisted=len(voters) - len(listed),
                unlisted_share=float(shares[LISTED_NEIGHBOURS:].sum()),
                **fields,
            )
        )
    if glyphs is None:
        return answers, explanations
    whole = glyphs.join_answers(answers)
    return whole, glyphs.join_explanations(explanations, whole)


def _voters(
    model: Model, route: Route, points: Ints, distances: Floats
) -> tuple[Ints, Floats, Floats]:
    """The rows at some points that cast a vote, with their distances and shares, nearest first."""
    rows, distances = model.indexed.rows_at(points, distances)
    weights = model.training.weights[rows] / model.vote_params.unit
    neighbors = NeighborTargets(
        np.array([0, len(rows)]), distances, model.training.targets[rows], weights
    )
    shares = neighbor_shares(neighbors, route.voter.params, model.voter.classes)
    return rows[shares > 0], distances[shares > 0], shares[shares > 0]


class _Columns:
    """Compares a row of a table with its neighbours, column by column."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.model = model
        self.schema, self.names = data.schema, model.schema.features
        self.typical = model.training.typical_rows[:64]

    def compare(
        self, route: Route, row: Floats, neighbours: Ints, shares: Floats
    ) -> tuple[list[dict[str, Any]], list[dict[str, float]], dict[str, Any]]:
        """The values and gaps of each neighbour, and the fields that speak of all of them."""
        rows = self.model.training.rows[neighbours]
        gaps = route.column_distances(row[None], np.concatenate([rows, self.typical]))
        own, usual = gaps[: len(rows)], gaps[len(rows) :].mean(axis=0)
        left = np.average(own, axis=0, weights=shares)
        near, present = left < usual * NEAR_SHARE, ~np.isnan(row)
        near_in = self._notable(np.where(near & present, usual - left, 0.0))
        left[~present | np.isin(self.names, near_in)] = 0
        far_in = self._notable(np.where(near, 0.0, left)) or self._notable(left)[:1]
        notes = self.model.novelty.notes(self.schema, row, route.unknown(row[None])[0])
        totals = own.sum(axis=1, keepdims=True)
        split = (own / np.where(totals > 0, totals, 1.0)).tolist()
        return (
            [self._values(cells) for cells in rows],
            [dict(zip(self.names, parts, strict=True)) for parts in split],
            {"values": self._values(row), "near_in": near_in, "far_in": far_in, "notes": notes},
        )

    def _values(self, cells: Array) -> dict[str, Any]:
        return {
            c.name: c.value(cell)
            for c, cell in zip(self.schema.columns, cells.tolist(), strict=True)
        }

    def _notable(self, amounts: Floats) -> list[str]:
        least = min(NOTABLE_SHARE, 1 / len(amounts)) * amounts.sum()
        largest = np.argsort(-amounts, kind="stable")[:NAMED_COLUMNS]
        return [self.names[j] for j in largest if amounts[j] > 0 and amounts[j] >= least]
