"""The recipe that turns pictures of any size and kind into numeric rows."""

from dataclasses import dataclass

import numpy as np

from nearkin.data import Array, Floats, Ints, Pixels
from nearkin.features.photo import SIDE, find_glyphs, resize
from nearkin.pixels import as_pictures

__all__ = ["PictureRecipe", "as_pictures"]


@dataclass(frozen=True)
class PictureRecipe:
    """How pictures become rows. `k` and `vote` are None where they should be tuned."""

    kind: str = "strokes"
    height: int = SIDE
    width: int = SIDE
    k: int | None = None
    vote: str | None = None

    @classmethod
    def candidates(cls, pictures: Array, raw_pixels: bool) -> list["PictureRecipe"]:
        """The recipes worth trying on these training pictures, best guess first."""
        height, width = min(picture.shape for picture in pictures)
        return [cls("pixels", height, width)] if raw_pixels else [cls()]

    def standardise(self, pictures: Array) -> Pixels:
        """One picture of shape (height, width) for each training picture."""
        stack = np.zeros((len(pictures), self.height, self.width), np.uint8)
        glyphs, owner = self.glyphs(pictures)
        stack[owner] = glyphs
        return stack

    def glyphs(self, pictures: Array) -> tuple[Pixels, Ints]:
        """The glyphs of new pictures, from left to right, and the picture that each is from."""
        if self.kind == "pixels":
            found = [[resize(picture, self.height, self.width)] for picture in pictures]
        else:
            found = [find_glyphs(picture, True) for picture in pictures]
        stack = np.array([glyph for glyphs in found for glyph in glyphs], np.uint8)
        owner = np.repeat(np.arange(len(found)), [len(glyphs) for glyphs in found])
        return stack.reshape(-1, self.height, self.width), owner

    def transform(self, stack: Pixels, threads: int | None) -> Floats:
        """A C-ordered row for each standard picture."""
        if self.kind == "pixels":
            return stack.reshape(len(stack), self.height * self.width).astype(np.float64)
        from nearkin.features.digits import stroke_features

        return stroke_features(stack, threads)

    def describe(self) -> str:
        """The recipe in plain words."""
        if self.kind == "pixels":
            return f"raw pixels, {self.width} × {self.height}"
        return "stroke directions, after centring, unslanting and sizing"
