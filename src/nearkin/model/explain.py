"""Finds the training rows behind each answer."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, repeat

import numpy as np

from nearkin.data import Dataset
from nearkin.model.comparison import LISTED_NEIGHBOURS, TYPICAL_ROWS, Columns, Comparison, Voters
from nearkin.model.explanation import Explanation, Neighbour
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions
from nearkin.model.reasons import Reasons, reason_of_parts
from nearkin.model.shared_words import SharedWords

# Rows are compared in blocks of about this many coordinates, which stay in the processor's cache.
BLOCK_CELLS = 1 << 15


def explain(model: Model, data: Dataset) -> list[Explanation]:
    """An explanation for each row."""
    return predict_and_explain(model, data)[1]


def predict_and_explain(
    model: Model, data: Dataset, coverage: float | None = None
) -> tuple[Predictions, list[Explanation]]:
    """What `Model.predict` and `explain` give, from one search."""
    rows, glyphs = model.queries(data)
    routes, places = model.routes(rows, data.schema)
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
    answers = model.joined(rows, data.schema, parts, places, flag=True)
    assert answers.unfamiliar is not None
    classes, predictions = model.classes.tolist(), answers.values.tolist()
    targets = np.searchsorted(model.classes, answers.values).tolist() if classes else predictions
    reasons, shared = Reasons(model), SharedWords(model, data.schema)
    columns = Columns(model, data) if model.schema.table else None
    explanations = []
    for block in _blocks(model, rows.shape[0]):
        votes_cast = [Voters.of(model, *found[q if places is None else places[q]]) for q in block]
        comparisons = columns.compare(rows[block], votes_cast) if columns else repeat(None)
        for q, vote, compared in zip(block, votes_cast, comparisons, strict=False):
            listed = vote.rows[:LISTED_NEIGHBOURS]
            compared = compared or Comparison.without_table(model, rows[q : q + 1], vote)
            values, gaps, fields, apart, unknown = compared
            ids, labels = model.training.ids_of(listed), model.training.labels(listed)
            leading = [array.tolist() for array in (ids, labels, vote.distances, vote.shares)]
            words, in_common = shared.find(rows[q : q + 1], listed, vote.shares)
            sentences = (
                in_common,
                reasons.values(apart, targets[q]),
                reasons.vote(vote.rows, vote.by_class, targets[q], unknown),
            )
            explanations.append(
                Explanation(
                    predictions[q],
                    bool(answers.unfamiliar[q]),
                    dict(zip(classes, answers.probabilities[q].tolist(), strict=True)),
                    dict(zip(classes, vote.by_class.tolist(), strict=False)),
                    neighbours=list(map(Neighbour, *leading, values, gaps, listed.tolist(), words)),
                    unlisted=len(vote.rows) - len(listed),
                    unlisted_share=float(vote.shares[LISTED_NEIGHBOURS:].sum()),
                    reason=" ".join(filter(None, sentences)),
                    **fields,
                )
            )
    if glyphs is None:
        return answers, explanations
    whole = glyphs.join_answers(answers)
    return whole, [
        one if one.neighbours else replace(one, reason=reason_of_parts(one.parts))
        for one in glyphs.join_explanations(explanations, whole)
    ]


def _blocks(model: Model, count: int) -> Iterator[range]:
    pairs = TYPICAL_ROWS + min(model.vote_params.k, LISTED_NEIGHBOURS)
    step = 1 + BLOCK_CELLS // (pairs * model.transformer.width)
    return (range(start, min(start + step, count)) for start in range(0, count, step))
