"""The 8-bit bounds at their tightest: queries that lie along what rounding lost of a point."""

import numpy as np
import pytest

from nearkin._util.jit import read_only
from nearkin._util.threads import Scratch
from nearkin.metrics import L2
from nearkin.search.engines.scan.engine import Int8Scan
from nearkin.search.engines.scan.tiles import ERROR, PANEL, STEP, TARGET
from nearkin.search.rerank import Request

pytestmark = pytest.mark.skipif(not TARGET.levels, reason="this processor has no 8-bit tile")


def rounded_scan(width):
    """A scan, its points in panel order, and what rounding lost of each, rescaled."""
    X = read_only(np.random.default_rng(0).uniform(-1, 1, (PANEL, width)))
    scan = Int8Scan(X, L2, 1)
    stored = np.ascontiguousarray(scan.panels.codes[0].T).view(np.uint8)
    codes = (stored - np.uint8(TARGET.offset)).view(np.int8)[:, :width]
    points = X[scan.panels.rows]
    coded = codes * scan.panels.terms[0, STEP, :, None].astype(float)
    return scan, X, points, (points - scan.rescaling.origins) * scan.rescaling.scale - coded


@pytest.mark.parametrize("width", [5, 200])
def test_a_points_error_bounds_what_rounding_lost_and_little_more(width):
    scan, _, _, lost = rounded_scan(width)
    shares = np.linalg.norm(lost, axis=1) / scan.panels.terms[0, ERROR]
    assert shares.max() <= 1
    assert np.median(shares) > 0.9


@pytest.mark.parametrize("width", [5, 200])
@pytest.mark.parametrize("stretch", [0.5, 5, 500, 5000, 1e6])
def test_no_lower_bound_exceeds_its_distance(width, stretch):
    scan, X, points, lost = rounded_scan(width)
    Q, scratch = read_only(points + stretch * lost / scan.rescaling.scale), Scratch()
    lists = scan.shortlist(Q, Request(PANEL, 0.0), scratch)
    for query, begin, count in zip(Q, lists.begins, lists.counts, strict=True):
        assert count == PANEL
        true = np.linalg.norm(X[lists.rows[begin : begin + count]] - query, axis=1)
        assert (scratch.lower_bounds[begin : begin + count] <= true * scan.rescaling.scale).all()
