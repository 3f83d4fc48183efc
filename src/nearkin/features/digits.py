"""Describes a glyph by the directions of its edges, once it is centred, upright and sized."""

import math

import numpy as np

from nearkin.data import Array, Floats, Pixels
from nearkin.jit import kernel
from nearkin.threads import map_chunks

PLANE = 28
CELLS = 7
DIRECTIONS = 8
FEATURES = CELLS * CELLS * DIRECTIONS
SPAN = 4.4
BLUR = 0.5
CHUNK = 512


def stroke_features(stack: Pixels, threads: int | None = None) -> Floats:
    """Rows of shape (n, FEATURES) and unit length, for light glyphs on black. Blanks give zeros."""
    stack = np.require(stack, np.uint8, ["C", "W"])
    rows = np.zeros((len(stack), FEATURES))
    step = PLANE / CELLS
    offsets = np.arange(PLANE)[:, None] + 0.5 - (np.arange(CELLS) + 0.5) * step
    pooling = np.exp(-0.5 * (offsets / (BLUR * step)) ** 2)

    def work(start: int, stop: int) -> None:
        _describe(stack[start:stop], pooling, rows[start:stop])

    map_chunks(work, len(stack), CHUNK, threads)
    return rows


@kernel
def _describe(stack: Pixels, pooling: Array, rows: Floats) -> None:
    height, width = stack.shape[1:]
    for n in range(len(stack)):
        glyph = stack[n]
        m = mx = my = mxx = mxy = myy = 0.0
        for y in range(height):
            for x in range(width):
                v = float(glyph[y, x])
                m += v
                mx += v * x
                my += v * y
                mxx += v * x * x
                mxy += v * x * y
                myy += v * y * y
        if m == 0:
            continue
        mx /= m
        my /= m
        vy = myy / m - my * my + 0.1
        slant = (mxy / m - mx * my) / vy
        sx, sy = math.sqrt(max(mxx / m - mx * mx - slant * slant * vy, 0) + 0.1), math.sqrt(vy)
        big = max(sx, sy)
        sx, sy = math.sqrt(sx * big) * SPAN / PLANE, math.sqrt(sy * big) * SPAN / PLANE
        plane = np.zeros((PLANE + 2, PLANE + 2))
        for i in range(PLANE + 2):
            dy = (i - (PLANE + 1) / 2) * sy
            for j in range(PLANE + 2):
                fy, fx = my + dy, mx + slant * dy + (j - (PLANE + 1) / 2) * sx
                y0, x0 = math.floor(fy), math.floor(fx)
                for y in range(max(y0, 0), min(y0 + 2, height)):
                    for x in range(max(x0, 0), min(x0 + 2, width)):
                        plane[i, j] += glyph[y, x] * (1 - abs(fy - y)) * (1 - abs(fx - x))
        row = rows[n]
        for i in range(PLANE):
            line = np.zeros(CELLS * DIRECTIONS)
            for j in range(PLANE):
                a, b = plane[i + 2, j + 2] - plane[i, j], plane[i, j + 2] - plane[i + 2, j]
                gx = a + b + 2 * (plane[i + 1, j + 2] - plane[i + 1, j])
                gy = a - b + 2 * (plane[i + 2, j + 1] - plane[i, j + 1])
                axis = int(gx < 0) if abs(gx) > abs(gy) else 2 + int(gy < 0)
                diagonal = 4 + int(gx < 0) + 2 * int(gy < 0)
                for c in range(CELLS):
                    line[c * DIRECTIONS + axis] += pooling[j, c] * abs(abs(gx) - abs(gy))
                    line[c * DIRECTIONS + diagonal] += pooling[j, c] * 1.414 * min(abs(gx), abs(gy))
            for c in range(CELLS):
                for f in range(CELLS * DIRECTIONS):
                    row[c * CELLS * DIRECTIONS + f] += pooling[i, c] * line[f]
        total = 1e-12
        for f in range(FEATURES):
            total += row[f]
        for f in range(FEATURES):
            row[f] = math.sqrt(row[f] / total)
