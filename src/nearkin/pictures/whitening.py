"""Learns, without labels, which differences between two glyphs matter little."""

import numpy as np

from nearkin._util.threads import one_blas_thread
from nearkin.data import Array, Pixels
from nearkin.pictures.gradients import edge_features

# Measured like the constants of the features, on which whitening gains 7 to 10% in Brier score.
AXES = 128  # 96 is worse and 256 no better.
SAMPLE = 2000  # 4,000 and 30,000 are no better.
NEIGHBOURS = 10
TURN_DEGREES = 10  # Turned copies gain 10% more where there are only 2,000 training pictures.
FLOOR = 1.0  # Added to each variance, as a share of the mean one: 0.5 to 4 do equally well.
# With fewer distinct pictures, the axes would describe these and miss any that are added later.
MIN_PICTURES = 4 * AXES


def learn_mix(glyphs: Pixels) -> Array | None:
    """A matrix for `edge_features`, or None where there are too few glyphs.

    It keeps the main axes of the features, and shrinks the directions in which a glyph differs from
    its nearest neighbours and from a slightly turned copy of itself.
    """
    if len(glyphs) < MIN_PICTURES:
        return None
    from PIL import Image

    bicubic = Image.Resampling.BICUBIC
    turned = np.stack(
        [
            np.asarray(Image.fromarray(glyph).rotate(TURN_DEGREES * (-1) ** n, bicubic))
            for n, glyph in enumerate(glyphs)
        ]
    )
    rows, turned_rows = (
        edge_features(s, strokes=True, mix=None, threads=1) for s in (glyphs, turned)
    )
    with one_blas_thread():
        centred = rows - rows.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, : -AXES - 1 : -1]
        points = centred @ axes
        apart = np.square(points).sum(axis=1) - 2 * points @ points.T
        np.fill_diagonal(apart, np.inf)
        nearest = np.argpartition(apart, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        steps = (points[:, None] - points[nearest]).reshape(-1, AXES)
        variances, directions = np.linalg.eigh(
            _scatter(steps) + _scatter((turned_rows - rows) @ axes)
        )
        mix = axes @ directions / np.sqrt(variances / 2 + FLOOR)
    # A model file holds it in half precision, which must change no answer.
    return np.ascontiguousarray(mix.astype(np.float16), np.float32)


def _scatter(steps: Array) -> Array:
    """The second moments of the steps, scaled to a mean variance of 1."""
    scatter: Array = steps.T @ steps
    return scatter * float(len(scatter) / max(np.trace(scatter), 1e-12))
