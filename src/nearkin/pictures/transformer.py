"""Turns pictures of any size and kind into points: raw pixels, gradients or colours."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from nearkin._util.checks import require
from nearkin.data import Array, Floats, Ints, Pixels, Schema
from nearkin.pictures.colours import COLOUR_FEATURES, colour_features
from nearkin.pictures.gradients import FEATURES, edge_features
from nearkin.pictures.layout import Layout
from nearkin.pictures.pixels import (
    as_grey,
    as_pictures,
    as_rgb,
    by_shape,
    has_colour,
    stack_pictures,
)
from nearkin.pictures.scans import SIDE, border, enlarge, measure_scans, resize
from nearkin.pictures.styles import as_scans, extent_on_black, style_of
from nearkin.pictures.whitening import SAMPLE, fit_whitening
from nearkin.search import DistinctIndex
from nearkin.transformer import State, Transformer

# On the training sets of MNIST, USPS and the book, k from 4 to 10 does equally well and 6 best.
# A sample that holds a handful of errors could only choose among them by chance.
STROKE_K = 6
# A scan is redrawn if its strokes are thinner, for its size, than those of 99% of training digits.
MIN_STROKE_RATIO = 0.07
EXTENT = 26
# Whitening that is learned from coarser scans makes 8% more errors on drawings.
MIN_WHITENED_SIDE = 16
MAX_RAW_SIDE = 64  # Pictures that differ in size, or are over twice this, are reduced to it.
BLOCK = 2048
# Synthetic digits that stand in for a model, and how far from them 99% of other such digits lie.
STAND_INS, STAND_IN_REACH = 600, 0.55


class Reference(NamedTuple):
    """The training pictures by which the ink of a photo is grouped into glyphs."""

    points: DistinctIndex
    reach: Callable[[], float]  # The furthest that a familiar glyph lies from them.
    digits: bool  # Their classes are digits, which may touch and have signs.


class Queries(NamedTuple):
    """The standard pictures of the glyphs in some pictures, each picture's in reading order."""

    rows: Pixels
    picture: Ints  # The position of the picture that each is from.
    layouts: dict[int, Layout]  # By position. A scan, which is one glyph as it stands, has none.


@dataclass(frozen=True, eq=False)
class PictureTransformer(Transformer):
    """Brings pictures to one size, `shape`, as standard pictures, and describes each as a point.

    `kind` is "strokes" (gradient histograms of a deskewed glyph), "edges" (the same, of the picture
    as it stands), "pixels" or "colours" (a colour histogram). With `colour`, standard pictures are
    RGB: pixels have three channels, and edges are followed by the colour histogram.

    Unless `extent` is 0, the ink of a photo or drawing is extracted and redrawn that many pixels
    large, like the training pictures. With `numbers`, a picture may hold lines of glyphs. `k` and
    `vote` are None where they should be tuned. `whitening` is the learned projection, if there is
    one, which a model file holds as the array "mix".
    """

    name = "pictures"

    kind: str = "strokes"
    shape: tuple[int, int] = (SIDE, SIDE)
    extent: int = EXTENT
    numbers: bool = True
    k: int | None = STROKE_K
    vote: str | None = "linear"
    whitening: Array | None = field(default=None, repr=False)
    colour: bool = False

    def state(self) -> State:
        settings = {name: value for name, value in vars(self).items() if name != "whitening"}
        return settings, {} if self.whitening is None else {
            "mix": self.whitening.astype(np.float16)
        }

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> Self:
        settings, arrays = state
        whitening = arrays["mix"].astype(np.float32) if "mix" in arrays else None
        found = replace(cls(**settings), shape=tuple(settings["shape"]), whitening=whitening)
        sizes = (*found.shape, found.extent + 1)
        kinds = ("edges", "pixels", "colours" if found.colour else "strokes")
        require(schema.pictures and len(sizes) == 3 and found.kind in kinds)
        require(not found.colour or (not found.extent and whitening is None))
        require(all(isinstance(size, int) and 0 < size <= 2 * MAX_RAW_SIDE + 1 for size in sizes))
        require(found.kind != "strokes" or found.shape == (SIDE, SIDE))
        require(whitening is None or (whitening.ndim == 2 and len(whitening) == FEATURES))
        return found

    @property
    def default_vote(self) -> tuple[int | None, str | None]:
        return self.k, self.vote

    @classmethod
    def candidates(cls, pictures: Array, raw_pixels: bool) -> list["PictureTransformer"]:
        """The transformers worth trying on these training pictures, best guess first.

        Colour is never tried on handwriting, where it would tell of the pen or paper.
        """
        sample = _sample(as_grey(pictures), SAMPLE)
        raw = cls("pixels", _raw_shape(sample), extent=0, k=None, vote=None)
        if raw_pixels:
            return [replace(raw, extent=extent_on_black(sample))]
        style = style_of(sample)
        strokes = cls.for_strokes(sample) if style.strokes else cls()
        strokes = replace(strokes, numbers=not style.separated)
        if style.plain:
            return [strokes]
        edges = replace(raw, kind="edges", shape=(SIDE, SIDE))
        if style.strokes:
            grey = [strokes, edges, raw]
        else:
            grey = [raw, edges, strokes] if style.scans else [raw, edges]
        if style.handwriting or not has_colour(pictures):
            return grey
        # Three channels at full size would make points of up to 49,152 coordinates.
        small = replace(raw, shape=_within(raw.shape, SIDE))
        others = replace(small, kind="colours"), edges, small
        return grey + [replace(other, colour=True) for other in others]

    @classmethod
    def for_strokes(cls, pictures: Array) -> "PictureTransformer":
        """The transformer for handwriting, whitened for these pictures if they are scans."""
        sample = _sample(as_grey(pictures), SAMPLE)
        if as_scans(sample) is None or max(sample.shape[1:]) < MIN_WHITENED_SIDE:
            return cls()
        return cls(whitening=fit_whitening(cls().stored_rows(sample)))

    @property
    def width(self) -> int:
        """The length of a row."""
        if self.kind == "pixels":
            return math.prod(self._standard_shape)
        if self.colour:
            return COLOUR_FEATURES + FEATURES * (self.kind == "edges")
        return FEATURES if self.whitening is None else int(self.whitening.shape[1])

    @property
    def _standard_shape(self) -> tuple[int, ...]:
        return (*self.shape, 3) if self.colour else self.shape

    def stored_rows(self, rows: Array) -> Pixels:
        """One standard picture for each training picture; a blank one is black."""
        stack = np.zeros((len(rows), *self._standard_shape), np.uint8)
        for found in self._standardize(rows, None):
            stack[found.picture] = found.rows
        return stack

    def query_rows(self, rows: Array, reference: Reference) -> Queries:
        """The glyphs in new pictures. A blank picture has none, and a number has several."""
        nothing = Queries(self.stored_rows(rows[:0]), np.zeros(0, np.int64), {})
        parts = [nothing, *self._standardize(rows, reference if self.numbers else None)]
        stack = np.concatenate([part.rows for part in parts])
        source = np.concatenate([part.picture for part in parts])
        order = np.argsort(source, kind="stable")
        layouts = {at: layout for part in parts for at, layout in part.layouts.items()}
        return Queries(stack[order], source[order], layouts)

    def transform(self, rows: Pixels, threads: int | None = 1) -> Floats:
        """A C-ordered row for each standard picture, whose bits depend on that picture alone."""
        if self.kind == "pixels":
            return rows.reshape(len(rows), self.width).astype(np.float64, order="C")
        if self.kind == "colours":
            return colour_features(rows)
        edges = edge_features(
            as_grey(rows), strokes=self.kind == "strokes", whitening=self.whitening, threads=threads
        )
        return np.hstack([edges, colour_features(rows)]) if self.colour else edges

    def describe(self) -> str:
        """The transformer in plain words."""
        if self.kind == "pixels":
            return f"raw pixels{' in colour' * self.colour}, {self.shape[1]} × {self.shape[0]}"
        if self.kind == "colours":
            return "the shares of the colours in the whole picture"
        if self.kind == "edges":
            return f"edge directions{' and colours' * self.colour} over the whole picture"
        whitened = "" if self.whitening is None else ", whitened"
        return f"stroke directions, after centring, unslanting and sizing{whitened}"

    def _standardize(self, pictures: Array, reference: Reference | None) -> Iterator[Queries]:
        """The glyphs, a few pictures at a time. With no reference, a picture is one at most."""
        for positions, alike in by_shape(pictures if self.colour else as_grey(pictures)):
            for start in range(0, len(alike), BLOCK):
                at, stack = positions[start : start + BLOCK], alike[start : start + BLOCK]
                ready, glyphs = self._from_scans(stack)
                yield Queries(glyphs, at[ready], {})
                for n in np.flatnonzero(~ready):
                    glyphs, layout = self._from_photo(stack[n], reference)
                    yield Queries(glyphs, np.full(len(glyphs), at[n]), {int(at[n]): layout})

    def _from_photo(self, picture: Pixels, reference: Reference | None) -> tuple[Pixels, Layout]:
        from nearkin.pictures.photo import page, redraw  # Scans need no SciPy.

        standard = partial(redraw.redraw, shape=self.shape, extent=self.extent)
        if reference is None:
            crop, layout = page.read_glyph(picture)
            glyphs = [] if crop is None else [standard(crop)]
        else:
            matcher = page.Matcher(standard, partial(self._distances, reference), reference.digits)
            glyphs, layout = page.read_page(picture, matcher)
        return np.array(glyphs, np.uint8).reshape(-1, *self.shape), layout

    def _distances(self, reference: Reference, glyphs: Pixels) -> Floats:
        """How far each glyph is from the nearest training picture, as a share of the reach."""
        near = reference.points.query_tied(self.transform(glyphs), 1)
        nearest: Floats = near.distances[near.starts[:-1]]
        # A model of one picture has no reach, and cannot tell glyphs from anything else.
        return nearest / reach if (reach := reference.reach()) else np.ones(len(glyphs))

    def _from_scans(self, stack: Pixels) -> tuple[Array, Pixels]:
        """Which pictures of one size need no clean-up, and their standard pictures."""
        shape, every = self.shape, np.ones(len(stack), bool)
        if not self.extent:
            if stack.shape[1:3] != shape:
                stack = np.stack([resize(picture, *shape) for picture in stack])
            return every, as_rgb(stack) if self.colour else stack
        if self.kind == "pixels" and stack.shape[1:] == shape:
            # Raw pixels stay as they are if they lie on black like the training pictures.
            ready = (np.median(border(stack), axis=1) < 128) & (np.ptp(stack, axis=(1, 2)) > 0)
            return ready, stack[ready]
        if self.kind == "pixels" or max(stack.shape[1:]) > SIDE:
            return ~every, np.zeros((0, *shape), np.uint8)
        scans = measure_scans(stack)
        ready = (
            scans.clean & (scans.stroke_ratio >= MIN_STROKE_RATIO) & (scans.extent > 2)
        )  # Not just a speck.
        if self.numbers:
            ready &= ~scans.separated
        return ready, enlarge(scans.ink[ready])


def clean_digits(picture: Any) -> Pixels:
    """The digits in one photo or drawing, in reading order, as an array of shape (n, 32, 32).

    `picture` is a Pillow image or an array, grey or in colour. Each digit comes out white on
    black, and free of shadows and ruled lines. A blank picture gives none. With no model at hand,
    synthetic digits decide what is one digit. Signs, and where a line ends, are left out.
    """
    return PictureTransformer().query_rows(as_pictures([picture]), synthetic_reference()).rows


@cache
def synthetic_reference() -> Reference:
    """A reference for `PictureTransformer()` that needs no model."""
    from nearkin.pictures.pen import drawn_digits

    points = PictureTransformer().transform(drawn_digits(STAND_INS)[0])
    return Reference(DistinctIndex(points, "euclidean", 2.0, 1), lambda: STAND_IN_REACH, True)


def _sample(pictures: Array, count: int) -> Array:
    """Distinct pictures, picked and ordered by a hash of their content and not by their place."""
    places = {
        (xxh3_64_intdigest(picture.tobytes()), picture.shape): place
        for place, picture in enumerate(pictures)
    }
    return stack_pictures([pictures[places[key]] for key in sorted(places)[:count]])


def _raw_shape(sample: Array) -> tuple[int, int]:
    shapes = sorted(picture.shape for picture in sample)
    height, width = shapes[len(shapes) // 2]
    if shapes[0] == shapes[-1] and max(height, width) <= 2 * MAX_RAW_SIDE:
        return height, width
    return _within((height, width), MAX_RAW_SIDE)


def _within(shape: tuple[int, int], side: int) -> tuple[int, int]:
    """The shape, reduced in proportion if it is longer than `side`."""
    longer = max(*shape, side)
    return max(1, shape[0] * side // longer), max(1, shape[1] * side // longer)
