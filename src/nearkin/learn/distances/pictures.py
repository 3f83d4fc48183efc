"""Distances between pictures: by their strokes, their edges, their pixels or their colours."""

from functools import partial

from nearkin.errors import NearkinError
from nearkin.learn.distances.base import Builder, Candidate, Learner, Problem
from nearkin.learn.settings import Distance
from nearkin.pictures.transformer import PictureTransformer

# Only stroke features clean photos and read numbers, which a sample of the training pictures
# cannot show. Where they look like handwriting, other features must win by more than chance.
STROKE_FAVOUR, STROKE_SLACK = 0.6, 0.01
# Colour must lower the loss by about a tenth, which chance seldom does. Not tuned.
COLOUR_HANDICAP, COLOUR_SLACK = 1.1, 0.001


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
    transformers = PictureTransformer.candidates(problem.data.rows, options.scale == "none")
    return [
        partial(Candidate, distance, one, favour=partial(_score, one, one is transformers[0]))
        for one in transformers
    ]


def _score(transformer: PictureTransformer, best_guess: bool, loss: float) -> float:
    """What a candidate competes on, given its mean loss."""
    if best_guess and transformer.kind == "strokes":
        return loss * STROKE_FAVOUR - STROKE_SLACK
    if transformer.kind == "colours":
        # Where the colours alone make no error, they are the class, whatever else also makes none.
        return loss * COLOUR_HANDICAP - COLOUR_SLACK
    return loss * COLOUR_HANDICAP + COLOUR_SLACK if transformer.colour else loss


LEARNER = Learner(candidates, PictureTransformer)
