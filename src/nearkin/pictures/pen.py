"""Synthetic handwriting: the usual ways to write each digit, drawn by an unsteady pen."""

import numpy as np

from nearkin.data import Floats, Ints, Pixels

# A style is its strokes, parted by commas. A stroke is a curve through the points of a 10 × 10
# grid, each written as its column and its row, from the top left.
STYLES = (
    (
        "40 12 05 18 49 87 94 81 40",
        "50 21 04 07 39 78 95 92 60 31",
        "30 03 07 39 78 94 71 41",
        "61 40 12 06 29 68 94 81 50 22",
    ),
    (
        "50 55 59",
        "50 44 49",
        "40 54 49",
        "23 42 50, 50 55 59",
        "15 42 60, 60 65 69",
        "22 41 50, 50 55 59, 19 59 99",
        "31 50, 50 55 59, 29 79",
    ),
    (
        "12 30 60 82 65 37 09, 09 59 99",
        "11 40 71 64 09, 09 48 98",
        "11 40 71 74 57 29 08 16 46 78 99",
        "21 50 82 75 48 19 07 36 67 98",
        "10 40 70, 70 44 18, 18 49 98",
        "23 11 40 72 55 18 29 59 98",
    ),
    (
        "11 40 71 63 34, 34 75 87 69 39 08",
        "10 50 71 53 24, 24 64 96 78 39 19",
        "10 40 80, 80 62 34, 34 75 87 59 08",
        "22 40 70 82 54, 54 76 68 39 07",
        "01 40 71 63 44 75 87 59 19",
    ),
    (
        "20 13 05, 05 55 95, 70 75 79",
        "60 33 06, 06 56 96, 60 65 69",
        "50 23 06, 06 56 96, 63 66 69",
        "10 03 15 45 74, 80 75 79",
        "10 12 14, 14 44 84, 80 85 89",
        "30 13 05 45 94, 71 65 59",
        "70 32 05, 05 45 85, 70 75 79",
    ),
    (
        "20 50 80, 20 12 14, 14 43 85 87 59 08",
        "21 50 90, 21 23 24, 24 54 76 68 39 08",
        "90 50 21 13 44 76 68 39 08",
        "31 61 90, 30 22 14 54 86 68 29 17",
        "10 50 90, 10 12 14, 14 54 85 88 49 09",
    ),
    (
        "70 31 14 07 39 78 86 54 25 07",
        "50 23 06 18 49 88 86 55 37 39",
        "81 50 21 05 18 49 88 85 54 15",
        "40 13 17 49 87 75 46 28",
        "60 33 16 18 49 78 76 45 16",
    ),
    (
        "00 40 90, 90 64 39",
        "01 40 80, 80 74 59",
        "00 40 90, 90 64 39, 25 55 95",
        "11 41 80, 80 64 49, 25 54 94",
        "03 10, 10 50 80, 80 75 69",
        "02 00, 00 50 90, 90 54 49",
        "01 30 70 82 65 49",
        "10 50 80, 80 64 49",
        "10 50 90, 90 75 59",
        "11 50 90, 90 64 39",
    ),
    (
        "71 40 11 23 55 77 59 29 17 44 72 71",
        "40 11 13 44 73 71 40, 44 15 07 29 69 87 75 44",
        "60 30 12 44 67 49 18 26 53 90",
        "81 50 11 23 65 88 49 08 25 63 81",
        "50 21 33 55 67 49 28 36 63 71 50",
    ),
    (
        "81 50 11 03 34 63 81, 81 85 79",
        "81 50 11 13 45 83, 81 85 78 49 18",
        "71 40 12 14 44 72, 80 64 49",
        "84 55 14 12 40 81 84 67 39",
        "70 30 02 24 53 81, 81 75 79",
        "82 60 21 13 44 82, 82 86 69 29 07",
    ),
)
SIDE, EXTENT = 32, 26  # Pixels of a picture and of its digit.
SUPERSAMPLING = 3
# Set on the training digits of MNIST and USPS, turned into drawings. A steadier hand reads them as
# well, but takes more of them for unfamiliar; a wilder one takes more letters for digits.
WARP, JITTER = 0.62, 0.22  # In steps of the grid: its smooth bends, and the slip of each point.
SHEAR, ROTATION = 0.2, 0.12
WIDTHS, STROKE_WIDTHS = (0.5, 1.0), (0.11, 0.17)  # As shares of the height.
# Catmull-Rom weights of four points in a row, for six places between the middle two.
_SPLINE = (np.linspace(0, 1, 6)[:, None] ** np.arange(4) / 2) @ np.array(
    [[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]
)


def drawn_digits(count: int) -> tuple[Pixels, Ints]:
    """Seeded pictures of shape (count, 32, 32), light on dark, and their labels."""
    random = np.random.default_rng(0)
    turns, labels = np.divmod(np.arange(count), len(STYLES))
    styles = [STYLES[d][turn % len(STYLES[d])] for turn, d in zip(turns, labels, strict=True)]
    return np.stack([_draw(style, random) for style in styles]), labels


def _draw(style: str, random: np.random.Generator) -> Pixels:
    from PIL import Image, ImageDraw

    grid = _distorted_grid(random)
    strokes = [_curve(grid[[*map(int, stroke.split())]]) for stroke in style.split(",")]
    every = np.concatenate(strokes)
    low, high = every.min(axis=0), every.max(axis=0)
    pen = random.uniform(*STROKE_WIDTHS) * EXTENT * SUPERSAMPLING
    scale = (EXTENT * SUPERSAMPLING - pen) / (high - low).max()
    image = Image.new("L", (SIDE * SUPERSAMPLING, SIDE * SUPERSAMPLING))
    draw = ImageDraw.Draw(image)
    for stroke in strokes:
        points = ((stroke - (low + high) / 2) * scale + SIDE * SUPERSAMPLING / 2).tolist()
        draw.line(points, 255, round(pen))
        for point in points:
            draw.circle(point, pen / 2 - 0.5, 255)
    return np.asarray(image.reduce(SUPERSAMPLING))


def _distorted_grid(random: np.random.Generator) -> Floats:
    """The x and y of the 100 points of a grid that is warped, narrowed, sheared and rotated."""
    points = np.indices((10, 10)).reshape(2, -1).T - 4.5
    waves = np.sin(points @ random.normal(0, 0.3, (2, 4)) + random.uniform(0, 2 * np.pi, 4))
    points += waves @ random.normal(0, WARP, (4, 2)) + random.normal(0, JITTER, points.shape)
    shear, turn = random.normal(0, (SHEAR, ROTATION), 2)
    grid: Floats = points @ np.array([[random.uniform(*WIDTHS), turn], [shear, 1]])
    return grid


def _curve(points: Floats) -> Floats:
    ends = np.concatenate([points[:1], points, points[-1:]])
    return np.concatenate([_SPLINE @ ends[n : n + 4] for n in range(len(points) - 1)])
