"""Distances between pictures: by their strokes, their edges or their pixels."""

from functools import partial

from nearkin.errors import NearkinError
from nearkin.learn.distances.base import Builder, Candidate, Learner, Problem
from nearkin.learn.settings import Distance
from nearkin.pictures.transformer import PictureTransformer

# Only stroke features clean photos and read numbers, which a sample of the training pictures
# cannot show. Where they look like handwriting, other features must win by more than chance.
STROKE_FAVOUR, STROKE_SLACK = 0.6, 0.01


def candidates(problem: Problem) -> list[Builder]:
    """The scale "none" means raw pixels."""
    options = problem.options
    if not problem.data.schema.pictures:
        return []
    if options.scale not in (None, "none"):
        raise NearkinError(
            f'The scale "{options.scale}" is for tables.\n'
            'For pictures, leave it out, or choose "none" for raw pixels.'
        )
    distance = Distance(options.metric or "euclidean", "none", options.p)
    first, *others = PictureTransformer.candidates(problem.data.rows, options.scale == "none")
    favour = _favour_strokes if first.kind == "strokes" else None
    return [
        partial(Candidate, distance, first, favour=favour),
        *(partial(Candidate, distance, other) for other in others),
    ]


def _favour_strokes(loss: float) -> float:
    return loss * STROKE_FAVOUR - STROKE_SLACK


LEARNER = Learner(candidates, PictureTransformer)
