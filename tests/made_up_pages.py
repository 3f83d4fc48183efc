"""Seeded photos of whole pages, composed from the scans of a data set, with the text of each."""

import io

import numpy as np
from made_up_photos import photo
from PIL import Image

SIZE = (1000, 750)
KINDS = ("separate", "close", "touching")
MAX_TILT = 10
INKS = ((30, 30, 40), (25, 40, 130), (80, 80, 85))


def page(scans, labels, kind, rng, *, shape=None, zoom=1):
    """A photo of up to 10 lines of digits, and its text with a space between lines.

    The ink of neighbours is 0.2 to 0.7 of their height apart ("separate"), or a pen's width apart
    ("close"). With "touching", a third of the pairs overlap and the rest are one to three pens
    apart. `shape` fixes the number of lines and of digits in each, and `zoom` enlarges the photo.
    """
    count, longest = shape or rng.integers((1, 3), (11, 13))
    pitch = rng.uniform(1.4, 1.9)
    height = min(rng.uniform(50, 110), 560 / (count * pitch), 640 / (longest * 1.2))
    lines, texts = [], []
    for _ in range(count):
        chosen = rng.integers(
            len(scans), size=longest if shape else rng.integers(longest // 2, longest + 1)
        )
        lines.append(_line(scans[chosen], kind, height, rng))
        texts.append("".join(map(str, labels[chosen])))
    width = max(line.shape[1] for line in lines) + round(height)
    ink = np.zeros((round(height * (pitch * (count - 1) + 2)) + 2, width), np.uint8)
    for n, line in enumerate(lines):
        _stamp(ink, line, round(n * pitch * height), rng.integers(round(height)))
    tilt = rng.uniform(-MAX_TILT, MAX_TILT)
    mask = Image.fromarray(ink).rotate(-tilt, Image.Resampling.BICUBIC, expand=True)
    mask = mask.crop(mask.getbbox())
    mask.thumbnail((SIZE[0] - 40, SIZE[1] - 40))
    return _photograph(mask, tilt, round(pitch * height), rng, zoom), " ".join(texts)


def empty_page(rng):
    """A photo of paper with no writing, which may lie on a desk and have dust on it."""
    desk = (70, 45, 30) if rng.random() < 0.3 else None
    tilt, ruled = rng.uniform(-MAX_TILT, MAX_TILT), rng.integers(30, 120)
    return _photograph(None, tilt, ruled, rng, 1, desk=desk, dust=rng.integers(4))


def mistakes(read, written):
    """The edit distance of two texts: each wrong, missing or extra character counts one."""
    row = list(range(len(written) + 1))
    for n, ours in enumerate(read, 1):
        above, row = row, [n]
        for m, theirs in enumerate(written):
            row.append(min(above[m] + (ours != theirs), above[m + 1] + 1, row[m] + 1))
    return row[-1]


def _line(scans, kind, height, rng):
    rows = round(2 * height)
    line = np.zeros((rows, rows * (len(scans) + 1)), np.uint8)
    for n, scan in enumerate(scans):
        glyph, pen = _enlarged(scan, height * rng.uniform(0.9, 1.1))
        top = round((rows - len(glyph)) / 2 + height * rng.uniform(-0.08, 0.08))
        if kind == "separate":
            gap = height * rng.uniform(0.2, 0.7)
        elif kind == "close":
            gap = pen
        else:
            gap = pen * (-rng.uniform(0.1, 0.6) if rng.random() < 1 / 3 else rng.uniform(1, 3))
        left = contact(line[top : top + len(glyph)], glyph, max(gap, 0)) + min(gap, 0) if n else 0
        _stamp(line, glyph, top, max(0, int(np.floor(left))))
    return line[:, : np.flatnonzero(line.any(axis=0))[-1] + 1]


def _enlarged(scan, height):
    """A scan cropped to its ink at about this height, and the width of its pen."""
    side = round(len(scan) * height / 20)  # MNIST's digits are 20 pixels high.
    large = np.asarray(Image.fromarray(scan).resize((side, side), Image.Resampling.BICUBIC), "f")
    image = Image.fromarray(((large - 64) * 2).clip(0, 255).astype(np.uint8))
    glyph = np.asarray(image.crop(image.getbbox()))
    solid = np.pad(glyph > 127, 1)
    outline = sum(np.diff(solid, axis=axis).sum() for axis in (0, 1)) * np.pi / 4
    return glyph, 2 * solid.sum() / outline


def contact(line, glyph, gap):
    """The column at which a glyph that slides in from the right comes within `gap` of the ink."""
    old, new = line > 127, glyph > 127
    ends = np.where(old.any(axis=1), old.shape[1] - old[:, ::-1].argmax(axis=1), -np.inf)
    starts = np.where(new.any(axis=1), new.argmax(axis=1), np.inf)
    rise = np.abs(np.subtract.outer(np.arange(len(ends)), np.arange(len(ends))))
    room = np.where(rise <= gap, np.sqrt((gap**2 - rise**2).clip(min=0)), -np.inf)
    return (ends[:, None] - starts + room).max()


def _stamp(canvas, ink, top, left):
    under = canvas[top : top + ink.shape[0], left : left + ink.shape[1]]
    np.maximum(under, ink, out=under)


def _photograph(mask, tilt, ruled, rng, zoom, **scene):
    paper = rng.choice(["plain", "ruled", "squared"])
    image = photo(
        mask,
        SIZE,
        rng.uniform(0.2, 0.8, 2),
        ink=INKS[rng.integers(len(INKS))],
        ruled=0 if paper == "plain" else int(ruled),
        squared=paper == "squared",
        tilt=tilt,
        shadow=rng.uniform(0, 0.5),
        shadow_blur=rng.uniform(4, 40),
        fade=rng.uniform(0, 0.3),
        noise=rng.uniform(1, 5),
        seed=rng.integers(1 << 30),
        **scene,
    )
    stream = io.BytesIO()
    image.resize((SIZE[0] * zoom, SIZE[1] * zoom)).save(stream, "JPEG", quality=88)
    return Image.open(stream)
