"""The recipe that turns pictures of any size and kind into numeric rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from nearkin.data import Array, Floats, Ints, Pixels
from nearkin.features import whitening
from nearkin.features.digits import edge_features
from nearkin.features.scans import SIDE, border, enlarge, resize, survey
from nearkin.pixels import as_pictures, by_shape

__all__ = ["PictureRecipe", "as_pictures", "clean_digits"]

# On the training sets of MNIST, USPS and the book, k from 4 to 10 does equally well and 6 best.
# A sample that holds a handful of errors could only choose among them by chance.
STROKE_K = 6
PEN = 0.12  # The median stroke width of MNIST and of USPS, as a share of a digit's size.
EXTENT = 26
THIN = 0.55  # A scan whose pen is below this share of the training set's is redrawn.
MAX_RAW_SIDE = 64  # Pictures that differ in size, or are over twice this, are reduced to it.
BLOCK = 2048


@dataclass(frozen=True)
class PictureRecipe:
    """How pictures become rows: by their "strokes", their "edges" as they stand, or their "pixels".

    Standard pictures have the shape (height, width). Where `pen` is not 0, photos and drawings are
    cleaned and redrawn `extent` pixels large, with strokes at least `pen` of that wide, to look
    like the training pictures. `k` and `vote` are None where they should be tuned.
    """

    kind: str = "strokes"
    height: int = SIDE
    width: int = SIDE
    extent: int = EXTENT
    pen: float = PEN
    # The side of the training pictures, where they are much coarser than a standard one.
    detail: int = SIDE
    k: int | None = STROKE_K
    vote: str | None = "linear"
    mix: str = field(default="", repr=False)

    @classmethod
    def candidates(cls, pictures: Array, raw_pixels: bool) -> list["PictureRecipe"]:
        """The recipes worth trying on these training pictures, best guess first."""
        from nearkin.features.styles import style_of

        sample = _sample(pictures, whitening.SAMPLE)
        style = style_of(sample)
        height, width = _raw_shape(sample)
        raw = cls("pixels", height, width, pen=0, k=None, vote=None)
        if raw_pixels:
            return [replace(raw, extent=style.extent, pen=style.pen) if style.light_scans else raw]
        strokes = cls()
        if style.side:
            extent = style.extent * (SIDE // style.side)
            strokes = cls(extent=extent, pen=style.pen, detail=min(SIDE, style.side * 2 if style.side > 12 else style.side))
        if style.strokes and style.side:
            strokes = replace(strokes, mix=whitening.learn_mix(strokes.standardise(sample)))
        if style.plain:
            return [strokes]
        edges = replace(raw, kind="edges", height=SIDE, width=SIDE)
        return [strokes, edges, raw] if style.strokes else [raw, edges, strokes]

    def standardise(self, pictures: Array) -> Pixels:
        """One standard picture for each training picture; a blank one is black."""
        stack = np.zeros((len(pictures), self.height, self.width), np.uint8)
        for glyphs, owner in self._found(pictures, split=False):
            stack[owner] = glyphs
        return stack

    def glyphs(self, pictures: Array) -> tuple[Pixels, Ints]:
        """The standard pictures of the glyphs in new pictures, and the picture that each is from.

        A blank picture has none, and a number has several, from left to right.
        """
        nothing = np.zeros((0, self.height, self.width), np.uint8), np.zeros(0, np.int64)
        stack, owner = map(np.concatenate, zip(nothing, *self._found(pictures, split=True), strict=True))
        order = np.argsort(owner, kind="stable")
        return stack[order], owner[order]

    def transform(self, stack: Pixels, threads: int | None) -> Floats:
        """A C-ordered row for each standard picture, whose bits depend on that picture alone."""
        if self.kind == "pixels":
            return stack.reshape(len(stack), self.height * self.width).astype(np.float64, order="C")
        mix = whitening.mix_matrix(self.mix)
        return edge_features(stack, strokes=self.kind == "strokes", mix=mix, threads=threads)

    def describe(self) -> str:
        """The recipe in plain words."""
        if self.kind == "pixels":
            return f"raw pixels, {self.width} × {self.height}"
        if self.kind == "edges":
            return "edge directions over the whole picture"
        return "stroke directions, after centring, unslanting and sizing" + ", whitened" * bool(self.mix)

    def _found(self, pictures: Array, split: bool) -> Iterator[tuple[Pixels, Ints]]:
        for positions, alike in by_shape(pictures):
            for start in range(0, len(alike), BLOCK):
                at, stack = positions[start : start + BLOCK], alike[start : start + BLOCK]
                ready, glyphs = self._ready(stack)
                yield glyphs, at[ready]
                for n in np.flatnonzero(~ready):
                    if cleaned := self._cleaned(stack[n], split):
                        yield np.stack(cleaned), np.full(len(cleaned), at[n])

    def _ready(self, stack: Pixels) -> tuple[Array, Pixels]:
        """Which pictures of one size need no clean-up, and their standard pictures."""
        shape, every = (self.height, self.width), np.ones(len(stack), bool)
        if not self.pen:
            same = stack.shape[1:] == shape
            return every, stack if same else np.stack([resize(picture, *shape) for picture in stack])
        if self.kind == "pixels" and stack.shape[1:] == shape:
            # Raw pixels stay as they are if they lie on black like the training pictures.
            ready = (np.median(border(stack), axis=1) < 128) & (np.ptp(stack, axis=(1, 2)) > 0)
            return ready, stack[ready]
        if self.kind == "pixels" or max(stack.shape[1:]) > SIDE:
            return ~every, np.zeros((0, *shape), np.uint8)
        scans = survey(stack)
        ready = scans.clean & ~scans.parted & (scans.pen >= THIN * self.pen)
        if max(stack.shape[1:]) > 2 * self.detail:
            ready[:] = False
        return ready, enlarge(scans.ink[ready])

    def _cleaned(self, picture: Pixels, split: bool) -> list[Pixels]:
        from nearkin.features.photo import find_glyphs, redraw

        crops = find_glyphs(picture, split=split)
        if self.detail == SIDE:
            return [redraw(crop, (self.height, self.width), self.extent, self.pen) for crop in crops]
        shape, extent = (self.detail, self.detail), self.extent // (SIDE // self.detail)
        return [enlarge(redraw(crop, shape, extent, self.pen)[None])[0] for crop in crops]


def clean_digits(picture: Any) -> Pixels:
    """The digits in one photo or drawing, from left to right, as an array of shape (n, 32, 32).

    `picture` is a Pillow image or an array, grey or in colour. Each digit comes out white on
    black, centred, and free of shadows and ruled lines. A blank picture gives none.
    """
    from nearkin.features.photo import find_glyphs, redraw

    crops = find_glyphs(as_pictures([picture])[0], split=True)
    glyphs = [redraw(crop, (SIDE, SIDE), EXTENT, PEN) for crop in crops]
    return np.array(glyphs, np.uint8).reshape(-1, SIDE, SIDE)


def _sample(pictures: Array, count: int) -> Array:
    """Distinct pictures, picked and ordered by a hash of their content and not by their place."""
    places = {
        (xxh3_64_intdigest(picture.tobytes()), picture.shape): place
        for place, picture in enumerate(pictures)
    }
    return pictures[[places[key] for key in sorted(places)[:count]]]


def _raw_shape(sample: Array) -> tuple[int, int]:
    shapes = sorted(picture.shape for picture in sample)
    height, width = shapes[len(shapes) // 2]
    longer = max(height, width)
    if longer <= MAX_RAW_SIDE * (2 if shapes[0] == shapes[-1] else 1):
        return height, width
    return max(1, height * MAX_RAW_SIDE // longer), max(1, width * MAX_RAW_SIDE // longer)
