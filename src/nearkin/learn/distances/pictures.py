"""Chooses how a model describes its pictures."""

from dataclasses import replace

import numpy as np

from nearkin.errors import NearkinError
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance, Options
from nearkin.learn.tune import screen
from nearkin.learn.voter import IndexedPoints
from nearkin.model.training import Training
from nearkin.pictures.transformer import PictureTransformer as PictureTransformer

# Only the stroke recipe cleans photos and reads numbers, which a sample of the training pictures
# cannot show. Where they look like handwriting, another must win by more than chance.
STROKE_FAVOUR, STROKE_SLACK = 0.6, 0.01


def choose_pictures(
    training: Training, sample: UniqueSamples | None, options: Options, threads: int | None
) -> tuple[Distance, PictureTransformer]:
    """The recipe of least leave-one-out loss on the sample. The scale "none" means raw pixels."""
    if options.scale not in (None, "none"):
        raise NearkinError(
            f'The scale "{options.scale}" is for tables.\n'
            'For pictures, leave it out, or choose "none" for raw pixels.'
        )
    distance = Distance(options.metric or "euclidean", "none", options.p)
    transformers = PictureTransformer.candidates(training.rows, raw_pixels=options.scale == "none")
    if sample is None or len(transformers) == 1:
        return distance, transformers[0]
    pictures = training.rows[sample.rows]
    samples = sample._replace(rows=np.arange(len(pictures)))

    def loss(transformer: PictureTransformer) -> float:
        indexed = IndexedPoints.of(
            transformer.transform(transformer.standardise(pictures), threads), distance, threads
        )
        losses = screen(indexed, samples, samples, options, training.even_classes)
        return float(np.average(losses, weights=samples.weights))

    losses = np.array([loss(transformer) for transformer in transformers])
    if transformers[0].kind == "strokes":
        losses[0] = losses[0] * STROKE_FAVOUR - STROKE_SLACK
    return distance, transformers[int(losses.argmin())]


def filled_by(transformer: PictureTransformer, options: Options, samples: UniqueSamples) -> Options:
    """The options, with the recipe's own k and vote where the user left those open."""
    k = options.k or (transformer.k and min(transformer.k, len(samples.rows)))
    return replace(options, k=k, vote=options.vote or transformer.vote)


def blank_notes(training: Training) -> list[str]:
    """A note that names the training pictures in which nothing was found, if there are any."""
    if not training.schema.pictures:
        return []
    from nearkin.io.cells import format_list  # Polars is not needed to load a model.

    blank = training.ids_of(np.flatnonzero(~training.rows.any(axis=(1, 2)))).astype(str).tolist()
    return [f"Blank training pictures, best removed: {format_list(blank)}."] if blank else []
