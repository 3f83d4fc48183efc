"""Arrays of any type, range and colour as the uint8 pictures that a Dataset holds: grey or RGB.

Every rule here looks at one picture alone, so no result depends on the rest of its batch.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nearkin.data import Array, Ints, Pixels
from nearkin.errors import NearkinError

# Larger pictures are reduced by a whole factor. A 12-megapixel photo keeps 1,000 × 750 pixels.
KEPT_PIXELS = 1_000_000
# White in the ranges that pictures come in: fractions, counts in 4 × 4 blocks, and 8 to 16 bits.
WHITES = np.array([1.0, 16.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0])
# Resampled pictures pass their white by a little, which must not move them to the next range.
OVERSHOOT = 1.25
MAX_SLIVER = 16  # No real picture is taller than this and only 3 or 4 pixels wide.
LUMA = (77, 150, 29)  # ITU-R BT.601 weights of red, green and blue, in 256ths


def reduction(height: int, width: int) -> int:
    """The whole factor that brings a picture within `KEPT_PIXELS`."""
    return math.ceil(math.sqrt(height * width / KEPT_PIXELS))


def as_pictures(X: Any) -> Array:
    """A caller's pictures as `Dataset.rows` holds them.

    X is an array of shape (n, height, width), (n, height, width, channels) or (n, side²), or a
    sequence of arrays or Pillow images of any sizes, or one Pillow image.
    """
    if hasattr(X, "getexif"):
        X = [X]
    if isinstance(X, list | tuple) or (getattr(X, "dtype", None) == "O" and np.ndim(X) == 1):
        return stack_pictures(list(map(_one_picture, X)))
    stack = _as_array(X)
    if stack.ndim == 3 and stack.shape[2] in (3, 4) and stack.shape[1] > MAX_SLIVER:
        raise NearkinError(
            f"An array of shape {stack.shape} looks like one colour picture, not "
            f"{len(stack):,} narrow ones. For one picture, pass [picture]."
        )
    return _picture_stack(stack)


def stack_pictures(pictures: Sequence[Pixels]) -> Array:
    """One array, in colour if any picture is, or else an object array where the sizes differ."""
    if not pictures:
        raise NearkinError("There are no pictures. Pass at least one.")
    shapes = {picture.shape for picture in pictures}
    if len(shapes) == 1:
        return np.stack(pictures)
    if len({shape[:2] for shape in shapes}) == 1:
        return np.concatenate([as_rgb(picture[None]) for picture in pictures])
    mixed = np.empty(len(pictures), dtype=object)
    for position, picture in enumerate(pictures):
        mixed[position] = picture
    return mixed


def has_colour(pictures: Array) -> bool:
    """Whether any of the pictures is held as RGB."""
    if pictures.dtype == object:
        return any(picture.ndim == 3 for picture in pictures)
    return pictures.ndim == 4


def as_rgb(stack: Pixels) -> Pixels:
    """Pictures of one size with three channels, which are equal in a grey one."""
    return stack if stack.ndim == 4 else np.repeat(stack[..., None], 3, axis=3)


def as_grey(pictures: Array) -> Array:
    """The pictures without their colour. Grey ones are not copied."""
    if not has_colour(pictures):
        return pictures
    if pictures.dtype == object:
        return stack_pictures([as_grey(picture[None])[0] for picture in pictures])
    grey = np.empty(pictures.shape[:3], np.uint8)
    step = max(1, KEPT_PIXELS // math.prod(pictures.shape[1:3]))
    for start in range(0, len(pictures), step):
        grey[start : start + step] = _grey(pictures[start : start + step])
    return grey


def by_shape(pictures: Array) -> Iterator[tuple[Ints, Pixels]]:
    """The positions and the stack of the pictures of each size."""
    if pictures.dtype != object:
        yield np.arange(len(pictures)), pictures
        return
    positions: dict[tuple[int, ...], list[int]] = {}
    for position, picture in enumerate(pictures):
        positions.setdefault(picture.shape, []).append(position)
    for at in positions.values():
        yield np.array(at), np.stack(list(pictures[at]))


def image_pixels(image: Any) -> Array:
    """A Pillow image, upright and reduced, as an array of grey, RGB or RGBA values."""
    from PIL import ImageOps

    if (factor := reduction(*image.size)) > 1:  # JPEG can be decoded straight at the smaller size.
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    if image.getexif():
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    return np.asarray(image.reduce(factor) if (factor := reduction(*image.size)) > 1 else image)


def image_picture(image: Any) -> Pixels:
    """A Pillow image as a picture. One of 8 bits has its white at 255, however dark it is."""
    pixels = image_pixels(image)[None]
    picture: Pixels = _picture_stack(pixels, scaled=pixels.dtype == np.uint8 and pixels.max() > 1)[
        0
    ]
    return picture


def _one_picture(X: Any) -> Pixels:
    return (
        image_picture(X.copy()) if hasattr(X, "getexif") else _picture_stack(_as_array(X)[None])[0]
    )


def _as_array(X: Any) -> Array:
    if hasattr(X, "toarray"):
        raise NearkinError("Pictures cannot be a sparse matrix. Pass X.toarray().")
    try:
        array = np.asarray(X)
        return (
            array if array.dtype.kind in "biuf" else array.astype(np.float64, casting="same_kind")
        )
    except (TypeError, ValueError):
        raise NearkinError(
            "Pictures must be arrays of numbers or Pillow images. To load files, use nearkin.read."
        ) from None


def _picture_stack(stack: Array, *, scaled: bool = False) -> Pixels:
    if stack.ndim == 2 and (side := math.isqrt(stack.shape[1])) ** 2 == stack.shape[1]:
        stack = stack.reshape(len(stack), side, side)
    if stack.ndim == 4 and stack.shape[1] <= 4 < stack.shape[3]:
        stack = np.moveaxis(stack, 1, 3)
    if not (stack.ndim == 3 or (stack.ndim == 4 and stack.shape[3] <= 4)) or not stack.size:
        raise NearkinError(
            f"An array of shape {stack.shape} does not hold pictures. Pass the shape "
            "(n, height, width), (n, height, width, channels) or (n, side²); for one picture, "
            "pass [picture]."
        )
    stack = stack if scaled else _eight_bit(stack)
    if (factor := reduction(*stack.shape[1:3])) > 1:
        from PIL import Image

        stack = stack[..., 0] if stack.shape[3:] == (1,) else stack
        stack = np.stack([np.asarray(Image.fromarray(picture).reduce(factor)) for picture in stack])
    if stack.ndim == 4 and stack.shape[3] in (2, 4):
        stack = np.stack([_opaque(picture[..., :-1], picture[..., -1]) for picture in stack])
    if stack.ndim == 4 and all(
        np.array_equal(stack[..., 0], stack[..., channel]) for channel in range(1, stack.shape[3])
    ):
        stack = stack[..., 0]
    return np.ascontiguousarray(stack)


def _eight_bit(stack: Array) -> Pixels:
    """Each picture on 0 to 255, from the narrowest usual range that holds it, in any dtype."""
    within = tuple(range(1, stack.ndim))
    high = stack.max(axis=within, keepdims=True)
    if stack.dtype == np.uint8:
        # Only the dark pictures change, so only they are worth turning into floats.
        if (dark := ((high > 0) & (high <= WHITES[1])).ravel()).any():
            stack = stack.copy()
            stack[dark] = _eight_bit(stack[dark].astype(np.int16))
        return stack
    high, low = high.astype(np.float64), stack.min(axis=within, keepdims=True).astype(np.float64)
    if not (finite := np.isfinite(high - low).ravel()).all():
        raise NearkinError(
            f"Picture {np.argmin(finite)} holds NaN or infinity. Give every pixel a number."
        )
    # A whole number above another range's white is no overshoot: 20 is dark grey, not white.
    exact = np.where(WHITES == 255, WHITES * OVERSHOOT, WHITES)
    ranges = [np.searchsorted(limits[:-1], high) for limits in (exact, WHITES * OVERSHOOT)]
    white = WHITES[np.where(high % 1 == 0, *ranges)]
    usual = (low >= white * (1 - OVERSHOOT)) & (high <= white * OVERSHOOT)
    black, span = np.where(usual, 0, low), np.where(usual, white, high - low)
    scaled = stack - black
    scaled *= 255 / np.where(span > 0, span, 1)
    eight_bit: Pixels = np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    return eight_bit


def _opaque(colour: Pixels, alpha: Pixels) -> Pixels:
    """A picture laid on the backdrop that shows its ink.

    Strokes on nothing go on white, or on black if they are light. A card with clear corners or a
    clear margin goes on its own colour.
    """
    if alpha.min() == 255:
        return colour
    solid = alpha > alpha.max() // 2
    if not solid.any():
        return np.full_like(colour, 255)
    seen = colour[solid]
    box = int(solid.any(axis=0).sum()) * int(solid.any(axis=1).sum())
    if len(seen) > 0.7 * box and np.ptp(seen, axis=0).max() > 64:
        backdrop = np.median(seen, axis=0).astype(np.float32)
    else:
        backdrop = np.array(0 if seen.mean() > 160 else 255, np.float32)
    cover = alpha[..., None] / np.float32(255)
    laid: Pixels = np.rint(colour * cover + backdrop * (1 - cover)).astype(np.uint8)
    return laid


def _grey(stack: Pixels) -> Pixels:
    """Brightness or, where that all but hides the ink (red on green), the clearest channel."""
    channels = np.ascontiguousarray(np.moveaxis(stack, 3, 0))
    weighted = sum(
        channel * np.uint16(weight) for channel, weight in zip(channels, LUMA, strict=True)
    )
    grey: Pixels = np.right_shift(weighted + 128, 8).astype(np.uint8)
    contrast = np.ptp(channels, axis=(2, 3))
    hidden = np.flatnonzero(np.ptp(grey, axis=(1, 2)) < contrast.max(axis=0) // 3)
    grey[hidden] = channels[contrast.argmax(axis=0)[hidden], hidden]
    return grey
