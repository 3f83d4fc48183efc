"""Colour histograms, which say what colours a picture has, wherever they lie and however bright."""

import numpy as np

from nearkin._util.jit import kernel
from nearkin.data import Floats, Ints, Pixels

# Bins lie this far apart on two opponent axes, red against green and yellow against blue, each of
# which runs from -255 to 255. It was not tuned. A saved model holds rows that were made with it.
STEP = 64
BINS = 512 // STEP + 1
COLOUR_FEATURES = BINS * BINS


def colour_features(stack: Pixels) -> Floats:
    """A unit-length row for each RGB picture: the square roots of the shares of its colours.

    The Euclidean distance between two rows is then in proportion to the Hellinger distance.
    """
    pixels = np.array(stack.reshape(len(stack), stack.shape[1] * stack.shape[2], 3), order="C")
    counts = np.zeros((len(stack), BINS, BINS), np.int64)
    _count(pixels, counts)
    shares = counts.reshape(len(stack), COLOUR_FEATURES) / (pixels.shape[1] * STEP**2)
    features: Floats = np.sqrt(shares)
    return features


@kernel
def _count(pixels: Pixels, counts: Ints) -> None:
    """Share each pixel among the four bins around it, so that a slight tint is a slight change."""
    for n in range(pixels.shape[0]):
        for at in range(pixels.shape[1]):
            red, green = np.int64(pixels[n, at, 0]), np.int64(pixels[n, at, 1])
            i, down = divmod(256 + red - green, STEP)
            j, across = divmod(256 + (red + green) // 2 - np.int64(pixels[n, at, 2]), STEP)
            counts[n, i, j] += (STEP - down) * (STEP - across)
            counts[n, i, j + 1] += (STEP - down) * across
            counts[n, i + 1, j] += down * (STEP - across)
            counts[n, i + 1, j + 1] += down * across
