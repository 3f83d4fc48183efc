"""Photos and drawings made up from pen strokes, with the troubles that real ones have."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def _arc(x, y, across, down, start, stop):
    angles = np.radians(np.linspace(start, stop, 24))
    return list(zip(x + across * np.cos(angles), y + down * np.sin(angles), strict=True))


# Each digit as pen strokes in a box 60 wide and 100 high.
STROKES = {
    "0": [_arc(30, 50, 29, 50, 0, 360)],
    "1": [[(33, 0), (27, 100)]],
    "2": [[*_arc(28, 25, 24, 25, 190, 390), (2, 98), (62, 98)]],
    "3": [_arc(26, 23, 26, 23, 210, 450), _arc(26, 73, 32, 27, 270, 510)],
    "4": [[(18, 0), (0, 62), (62, 60)], [(48, 10), (44, 100)]],
    "5": [[(58, 0), (10, 2), (7, 44), *_arc(26, 69, 31, 31, 240, 500)]],
    "6": [[*_arc(46, 66, 42, 66, 265, 180), *_arc(31, 75, 27, 25, 180, -180)]],
    "7": [[(0, 2), (58, 0), (22, 100)]],
    "8": [_arc(30, 23, 22, 23, 0, 360), _arc(30, 73, 27, 27, 0, 360)],
    "9": [_arc(29, 24, 26, 24, 0, 360), [(56, 15), (48, 100)]],
}
SIGNS = {
    "-": [[(8, 52), (54, 50)]],
    ".": [_arc(30, 96, 2, 2, 0, 720)],
    ",": [[(34, 90), (26, 116)]],
}


def written(text, height=200, pen=0.06, gap=0.3):
    """The text's digits in a row, as an image of where the ink is."""
    unit, width = height / 100, max(1, round(pen * height))
    pitch = (62 + 100 * gap) * unit + width
    size = round(pitch * (len(text) - 1) + 62 * unit), height + height // 6 * ("," in text)
    mask = Image.new("L", (size[0] + 2 * width, size[1] + 2 * width))
    draw = ImageDraw.Draw(mask)
    for place, digit in enumerate(text):
        for stroke in (STROKES | SIGNS)[digit]:
            points = [(x * unit + place * pitch + width, y * unit + width) for x, y in stroke]
            draw.line(points, fill=255, width=width, joint="curve")
    return mask


def photo(
    mask,
    size=(640, 480),
    at=(0.5, 0.5),
    *,
    ink=(30, 30, 40),
    paper=(225, 220, 210),
    ruled=0,
    squared=False,
    rule=(150, 175, 205),
    tilt=0,
    shadow=0.0,
    shadow_blur=20,
    fade=0.0,
    desk=None,
    dust=0,
    noise=0.0,
    seed=0,
):
    """An RGB image of the ink on paper. `ruled` is the distance between the printed lines."""
    rng, (width, height) = np.random.default_rng(seed), size
    page = Image.new("RGB", size, paper)
    draw = ImageDraw.Draw(page)
    if ruled:
        slope, thickness = np.tan(np.radians(tilt)), max(1, ruled // 35)
        for start in np.arange(-max(size), 2 * max(size), ruled) + rng.integers(ruled):
            draw.line([(0, start), (width, start + slope * width)], rule, thickness)
            if squared:
                draw.line([(start, 0), (start - slope * height, height)], rule, thickness)
    for x, y in rng.random((dust, 2)) * size:
        draw.ellipse((x, y, x + 2, y + 2), ink)
    if mask is not None:
        page.paste(
            ink, (round((width - mask.width) * at[0]), round((height - mask.height) * at[1])), mask
        )
    if desk is not None:
        sheet = Image.new("L", size)
        corners = np.array([(1, 1), (7, 1), (7, 7), (1, 7)]) / 8 + rng.uniform(-0.06, 0.06, (4, 2))
        ImageDraw.Draw(sheet).polygon([tuple(corner) for corner in corners * size], 255)
        page = Image.composite(page, Image.new("RGB", size, desk), sheet)
    if not (shadow or fade or noise):
        return page
    shade = Image.new("L", size)
    x, y = rng.uniform(0.2, 0.7, 2) * size
    ImageDraw.Draw(shade).ellipse((x, y, x + width * rng.uniform(0.4, 1.5), y + 2 * height), 255)
    light = 1 - shadow / 255 * np.asarray(shade.filter(ImageFilter.GaussianBlur(shadow_blur)), "f")
    light *= 1 - fade * np.linspace(-0.4, 1, width, dtype="f") ** 2
    lit = np.asarray(page.filter(ImageFilter.GaussianBlur(0.6))) * light[..., None]
    lit += noise * rng.standard_normal((height, width, 1), dtype="f")
    return Image.fromarray(lit.clip(0, 255).astype(np.uint8))


def encoded(image, form="PNG", **options):
    """The bytes of the image's file."""
    stream = io.BytesIO()
    image.save(stream, form, **options)
    return stream.getvalue()
