"""Chooses how a model describes its pictures."""

from dataclasses import replace

import numpy as np

from nearkin.errors import NearkinError
from nearkin.features.pictures import PictureRecipe as PictureRecipe
from nearkin.learn.cases import Cases
from nearkin.learn.electorate import Space
from nearkin.learn.settings import Distance, Options
from nearkin.learn.tune import screen
from nearkin.model.training import Training

# Only the stroke recipe cleans photos and reads numbers, which a sample of the training pictures
# cannot show. Where they look like handwriting, another must win by more than chance.
STROKE_FAVOUR, STROKE_SLACK = 0.6, 0.01


def choose_pictures(
    training: Training, sample: Cases | None, options: Options, threads: int | None
) -> tuple[Distance, PictureRecipe]:
    """The recipe of least leave-one-out loss on the sample. The scale "none" means raw pixels."""
    if options.scale not in (None, "none"):
        raise NearkinError(
            f'The scale "{options.scale}" is for tables.\n'
            'For pictures, leave it out, or choose "none" for raw pixels.'
        )
    distance = Distance(options.metric or "euclidean", "none", options.p)
    recipes = PictureRecipe.candidates(training.rows, raw_pixels=options.scale == "none")
    if sample is None or len(recipes) == 1:
        return distance, recipes[0]
    pictures = training.rows[sample.rows]
    cases = sample._replace(rows=np.arange(len(pictures)))

    def loss(recipe: PictureRecipe) -> float:
        space = Space.of(recipe.transform(recipe.standardise(pictures), threads), distance, threads)
        losses = screen(space, cases, cases, options, training.even_classes)
        return float(np.average(losses, weights=cases.weights))

    losses = np.array([loss(recipe) for recipe in recipes])
    if recipes[0].kind == "strokes":
        losses[0] = losses[0] * STROKE_FAVOUR - STROKE_SLACK
    return distance, recipes[int(losses.argmin())]


def filled_by(recipe: PictureRecipe, options: Options, cases: Cases) -> Options:
    """The options, with the recipe's own k and vote where the user left those open."""
    k = options.k or (recipe.k and min(recipe.k, len(cases.rows)))
    return replace(options, k=k, vote=options.vote or recipe.vote)


def blank_notes(training: Training) -> list[str]:
    """A note that names the training pictures in which nothing was found, if there are any."""
    if not training.schema.pictures:
        return []
    from nearkin.io.cells import listed  # Polars is not needed to load a model.

    blank = training.ids_of(np.flatnonzero(~training.rows.any(axis=(1, 2)))).astype(str).tolist()
    return [f"Blank training pictures, best removed: {listed(blank)}."] if blank else []
