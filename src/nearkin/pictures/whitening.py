"""Learns a whitening of the gradient features, without labels."""

import numpy as np

from nearkin._util.threads import one_blas_thread
from nearkin.data import Array, Pixels
from nearkin.pictures.gradients import edge_features

# Measured like the constants of the features, on which whitening gains 7 to 10% in Brier score.
COMPONENTS = 128  # 96 is worse and 256 no better.
SAMPLE = 2000  # 4,000 and 30,000 are no better.
NEIGHBOURS = 10
ROTATION_DEGREES = 10  # Rotated copies gain 10% more where there are only 2,000 training pictures.
RIDGE = 1.0  # Added to each variance, as a share of the mean one: 0.5 to 4 do equally well.
# With fewer distinct pictures, the components would fit these and miss any that are added later.
MIN_PICTURES = 4 * COMPONENTS


def fit_whitening(glyphs: Pixels) -> Array | None:
    """A matrix for `edge_features`, or None where there are too few glyphs.

    It projects on the principal components, then whitens by the scatter of the differences between
    a glyph and its nearest neighbours, and between a glyph and a slightly rotated copy of itself.
    """
    if len(glyphs) < MIN_PICTURES:
        return None
    from PIL import Image

    bicubic = Image.Resampling.BICUBIC
    rotated = np.stack(
        [
            np.asarray(Image.fromarray(glyph).rotate(ROTATION_DEGREES * (-1) ** n, bicubic))
            for n, glyph in enumerate(glyphs)
        ]
    )
    rows, rotated_rows = (
        edge_features(s, strokes=True, whitening=None, threads=1) for s in (glyphs, rotated)
    )
    with one_blas_thread():
        centred = rows - rows.mean(axis=0)
        components = np.linalg.eigh(centred.T @ centred)[1][:, : -COMPONENTS - 1 : -1]
        points = centred @ components
        distances = np.square(points).sum(axis=1) - 2 * points @ points.T
        np.fill_diagonal(distances, np.inf)
        nearest = np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        differences = (points[:, None] - points[nearest]).reshape(-1, COMPONENTS)
        variances, directions = np.linalg.eigh(
            _scatter(differences) + _scatter((rotated_rows - rows) @ components)
        )
        whitening = components @ directions / np.sqrt(variances / 2 + RIDGE)
    # A model file holds it in half precision, which must change no answer.
    return np.ascontiguousarray(whitening.astype(np.float16), np.float32)


def _scatter(differences: Array) -> Array:
    """The second moments of the differences, scaled to a mean variance of 1."""
    scatter: Array = differences.T @ differences
    return scatter * float(len(scatter) / max(np.trace(scatter), 1e-12))
