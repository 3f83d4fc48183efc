"""The scans' bounds at their tightest, on data that is aimed at each."""

import numpy as np
import pytest
from search.engines import ALL, agreed_answer, assert_same
from search.oracle import KINDS, assert_nearest, distances, draw

from nearkin._util.buffers import Scratch
from nearkin._util.jit import read_only
from nearkin._util.threads import one_blas_thread
from nearkin.metrics import L2, METRICS
from nearkin.search import NeighborIndex
from nearkin.search.cells import make_cells
from nearkin.search.clusters import HOME, assign_clusters
from nearkin.search.engines import ENGINES
from nearkin.search.engines.scan import quantize
from nearkin.search.engines.scan.axes import contract, principal_axes
from nearkin.search.engines.scan.projected import ProjectedScan
from nearkin.search.engines.scan.targets import TARGET
from nearkin.search.engines.scan.tiles import ERROR, PANEL, STEP
from nearkin.search.rerank import Request

QUANTIZED = [name for name in ALL if name.startswith("int")]


def codes_of(scan):
    """The first panel's codes, in the order of the columns."""
    form = scan.quantizer
    words = np.ascontiguousarray(scan.panels.codes[0].transpose(0, 2, 1)).reshape(PANEL, -1)
    if scan.name == "int16":
        return words.view(np.int16)[:, : scan.width]
    codes = (words.view(np.uint8) - np.uint8(form.offset)).view(np.int8)
    codes = codes.reshape(PANEL, form.blocks, form.block_words, 2, 2).transpose(0, 2, 4, 1, 3)
    return codes.reshape(PANEL, -1)[:, : scan.width]


def rounded_scan(engine, width):
    """A scan, its points in panel order, and what rounding lost of each, rescaled."""
    X = read_only(np.random.default_rng(0).uniform(-1, 1, (PANEL, width)))
    scan = ENGINES[engine](X, L2, 1)
    assert not scan.quantizer.rotated
    points = X[scan.panels.rows]
    coded = codes_of(scan) * scan.panels.terms[0, STEP, :, None].astype(float)
    return scan, X, points, (points - scan.rescaling.origins) * scan.rescaling.scale - coded


def listed_bounds(scan, Q):
    """For each query, every row's number and its lower bound."""
    request, scratch = Request(scan.size, 0.0), Scratch()
    lists = scan.empty_lists(len(Q), request, scratch)
    bounds = scan.fill(lists, read_only(Q), request, scratch)
    assert (lists.counts == scan.size).all()
    places = lists.begins[:, None] + np.arange(scan.size)
    return zip(lists.rows[places], bounds[places].astype(float) / scan.rescaling.scale, strict=True)


def assert_bounds_hold(scan, X, Q):
    for query, (rows, bounds) in zip(Q, listed_bounds(scan, Q), strict=True):
        assert (bounds <= distances(X[rows], query, "euclidean")).all()


@pytest.mark.parametrize("engine", QUANTIZED)
@pytest.mark.parametrize("width", [5, 200])
def test_a_points_error_bounds_what_rounding_lost_and_little_more(engine, width):
    scan, _, _, lost = rounded_scan(engine, width)
    shares = np.linalg.norm(lost, axis=1) / scan.panels.terms[0, ERROR]
    assert shares.max() <= 1
    assert np.median(shares) > (0.9 if engine == "int8" else 0.8)  # Float32's own share is larger.


@pytest.mark.parametrize("engine", QUANTIZED)
@pytest.mark.parametrize("width", [5, 200])
@pytest.mark.parametrize("stretch", [0.5, 5, 500, 5000, 1e6, 1e9])
def test_no_lower_bound_exceeds_its_distance(engine, width, stretch):
    scan, X, points, lost = rounded_scan(engine, width)
    assert_bounds_hold(scan, X, read_only(points + stretch * lost / scan.rescaling.scale))


def longest_rows(width):
    """Rows and their opposites, of equal values in some columns: all their codes round one way.

    With any stride, those columns fall to a few of the tile's sums or to all.
    """
    rng = np.random.default_rng(width)
    strides = rng.choice([1, 2, 3, 4, 6, 16], (PANEL // 2, 1))
    lengths = rng.integers(width // 2, width + 1, (PANEL // 2, 1))
    columns = np.arange(width)
    rows = (columns % strides == 0) * (columns < lengths) * rng.uniform(1, 2, (PANEL // 2, 1))
    rows[::2] *= rng.choice([-1, 1], width)
    return read_only(np.vstack([rows, -rows]))


@pytest.mark.parametrize("engine", QUANTIZED)
@pytest.mark.parametrize("width", [8, 31, 64, 127, 128, 129, 256, 500])
@pytest.mark.parametrize("long_blocks", [False, True])
def test_no_sum_overflows_between_a_row_and_itself_or_its_opposite(
    engine, width, long_blocks, monkeypatch
):
    monkeypatch.setattr(quantize, "LONG_BLOCK_ROWS", 0 if long_blocks else PANEL + 1)
    monkeypatch.setattr(quantize.Quantizer, "with_rotation", lambda self: self)
    X = longest_rows(width)
    scan = ENGINES[engine](X, L2, 1)
    assert_bounds_hold(scan, X, X)
    if engine == "int16" or TARGET.has_short_sums:
        sums, room = (1, 2**31) if engine == "int16" else (2 * scan.quantizer.blocks, 2**15)
        squares = codes_of(scan).astype(np.int64) ** 2
        largest = max(squares[:, part::sums].sum(axis=1).max() for part in range(sums))
        assert 0.9 * room < largest < room


@pytest.mark.parametrize("width", [31, 32, 33, 255, 256, 257, 1000])
def test_no_sum_of_minima_overflows_at_the_highest_level(width):
    X = np.repeat(np.linspace(-1, 1, 100)[:, None], width, axis=1)
    X[-20:] *= np.arange(2, 22)[:, None]
    Q = np.vstack([X[::9], X[-3:] + 0.25])
    assert_nearest(X, Q, agreed_answer(X, Q, 7, "manhattan"), "manhattan")


@pytest.mark.parametrize("engine", [name for name in ALL if name in ("int16", "float32")])
@pytest.mark.parametrize("width", [1, 31, 33, 300])
@pytest.mark.parametrize("queries", [1, 6, 20])
def test_manhattan_bounds_stay_tight_when_columns_of_zeros_are_skipped(engine, width, queries):
    rng = np.random.default_rng(0)
    X, Q = ((rng.random((rows, width)) < 0.05) * 1.0 for rows in (200, queries))
    X[150, width // 2], X[151, width // 3] = -1, -1  # No query has these, yet they count.
    Q[0] = 0
    scan = ENGINES[engine](read_only(X), METRICS["manhattan"].formula, 1)
    for query, (rows, bounds) in zip(Q, listed_bounds(scan, Q), strict=True):
        gaps = distances(X[rows], query, "manhattan") - bounds
        assert 0 <= gaps.min() <= gaps.max() < 0.2


@pytest.mark.skipif("int8" not in ALL, reason="this processor has no 8-bit tile")
@pytest.mark.parametrize("width", [12, 48, 64, 200])
def test_rows_with_a_few_large_values_are_rotated_and_keep_their_bounds(width):
    X = np.random.default_rng(0).normal(size=(2 * PANEL, width))
    X[:, width // 2] *= 30
    scan = ENGINES["int8"](read_only(X), L2, 1)
    assert scan.quantizer.rotated
    assert_bounds_hold(scan, X, read_only(np.vstack([X, -X, X * 1.01, X * 100])))


@pytest.mark.parametrize("zeros", [0, 3])
def test_cosine_is_exact_with_rows_of_zeros_and_for_a_query_of_zeros(zeros):
    X, Q = draw("gaussian", 900, 64)
    X[100 : 100 + zeros], Q[5] = 0, 0
    assert_nearest(X, Q, agreed_answer(X, Q, 5, "cosine"), "cosine")


@pytest.mark.parametrize("size", [1e-158, 1e-162, 1e-170])
def test_every_engine_finds_the_rows_whose_cosine_distances_underflow(size):
    X, Q = (rows * size for rows in draw("gaussian", 400, 20))
    X[:, 0] = Q[:, 0] = 1
    agreed_answer(X, Q, 3, "cosine")
    direct = NeighborIndex(X, "cosine", engine="direct").query_radius_csr(Q, 0)
    for engine in ALL:
        assert_same(NeighborIndex(X, "cosine", engine=engine).query_radius_csr(Q, 0), direct)


def test_contracted_axes_lengthen_no_vector_and_orthonormal_ones_lose_little():
    rng = np.random.default_rng(0)
    skewed = rng.normal(size=(90, 30)) + 3
    for axes in skewed, np.ones((90, 30)) / 7, np.linalg.qr(skewed)[0]:
        assert 0.9 < np.linalg.norm(contract(axes).astype(float), 2) <= 1
    assert np.linalg.svd(contract(axes))[1].min() > 0.99999


@pytest.mark.parametrize("apart", [1, 1e3, 1e5, 1e7])
def test_a_projection_loses_no_point_at_the_radius_when_rows_differ_only_along_its_axes(apart):
    """The bound is then tight, and rows far out across the axes leave only rounding to cover it."""
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(80, 80)))[0]
    across = np.outer(np.repeat([apart, -apart], 150), basis[:, -1])
    X = read_only(rng.normal(size=(300, 16)) @ basis[:, :16].T + across)
    scan = ProjectedScan(X, L2, 1, axes=basis[:, :16])
    for row, query in enumerate(X[::10]):
        true = distances(X, query, "euclidean")
        radius = np.sort(true)[1 + row]
        for request in Request(32, 0.0, radius=radius), Request(2 + row, 0.0):
            lists = scan.shortlist(read_only(query[None]), request, Scratch())
            listed = set(lists.rows[: lists.counts[0]].tolist())
            assert set(np.flatnonzero(true <= lists.radii[0]).tolist()) <= listed
            assert lists.radii[0] >= radius or (apart > 1 and request.radius is None)


@pytest.mark.parametrize("engine", ALL)
def test_a_subnormal_radius_holds_the_rows_that_round_to_it(engine):
    X = np.array([[0, 0], [5e-324, 5e-324], *([at * 1e-322, 1e-321] for at in range(300))])
    assert NeighborIndex(X, engine=engine).query_radius(X[:1], 5e-324)[1][0].tolist() == [0, 1]


@pytest.mark.parametrize("conservative", [False, True])
def test_a_list_that_falls_short_of_its_radius_is_scanned_again(conservative):
    """Every third query is off the axes, so far more rows are within its radius than expected."""
    rng = np.random.default_rng(0)
    X = read_only(rng.normal(size=(3000, 20)) * ([1] * 16 + [0.01] * 4))
    Q = rng.normal(size=(30, 20)) * ([1] * 16 + [0.01] * 4)
    Q[::3, -1] = 2.5
    scan = ProjectedScan(X, L2, 1, axes=np.eye(20, 16), excess=1)
    lists = scan.shortlist(read_only(Q), Request(5, 0.0, conservative), Scratch())
    assert lists.counts[::3].min() > 4 * 5 > lists.counts[1::3].max()
    for query, begin, count, radius in zip(Q, *lists[1:], strict=True):
        within = np.flatnonzero(distances(X, query, "euclidean") <= radius)
        assert len(within) >= 5
        assert np.isin(within, lists.rows[begin : begin + count]).all()


@pytest.mark.parametrize("rank", [0, 1, 5, 40])
def test_axes_of_rows_that_span_few_directions_keep_their_lengths(rank):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(500, rank)) @ rng.normal(size=(rank, 90))).astype(np.float32)
    lengths = np.linalg.norm(rows @ contract(principal_axes(rows, 48, 2)), axis=1)
    np.testing.assert_allclose(lengths, np.linalg.norm(rows, axis=1), rtol=0.01)


def test_a_projection_answers_a_radius_of_0_by_itself():
    X = read_only(draw("few axes", 500, 80)[0])
    lists = ProjectedScan(X, L2, 1).shortlist(X[:9], Request(32, 0.0, radius=0.0), Scratch())
    assert (lists.radii >= 0).all()
    np.testing.assert_array_equal(lists.rows[lists.begins], np.arange(9))


def test_queries_that_the_axes_cannot_rank_still_get_their_answers():
    X, Q = draw("few axes", 8000, 300, queries=40)
    Q[::2] = np.random.default_rng(1).normal(size=Q[::2].shape) * 50
    index = NeighborIndex(X)
    index._searcher.expect_many()
    with one_blas_thread():  # The axes are found under this lock, unless a caller holds it.
        assert_nearest(X, Q, index.query(Q, 5))
    assert "pca" in [choice.name for choice in index._searcher.pool.built]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("kind", [*KINDS, "subnormal squares"])
@pytest.mark.parametrize("width", [1, 3, 30])
def test_no_cell_is_further_than_a_point_in_it(width, kind, metric):
    """In one column the bound is tight: the nearest point of a cell is on the edge of its box."""
    X, Q = draw(kind if kind in KINDS else "gaussian", 700, width)
    if kind not in KINDS:
        X, Q = X * 1e-161, Q * 1e-161
    cells = make_cells(read_only(X), METRICS[metric].formula.norm, 40, 1)
    bounds = cells.visits(read_only(Q))[:, : len(Q)]
    assert ((bounds == HOME).sum(axis=0) == 1).all()
    for query, own in zip(Q, bounds.T, strict=True):
        assert (own[cells.labels] <= distances(X, query, metric)).all()
    if kind == "gaussian":
        assert (bounds > 0).mean() > 0.7


@pytest.mark.parametrize("size", [1, 63, 64, 65, 127, 128, 191, 192, 256, 4096, 5000])
def test_a_flat_scan_holds_every_row_once(size):
    scan = ENGINES["float32"](read_only(np.arange(size, dtype=float)[:, None]), L2, 1)
    np.testing.assert_array_equal(np.sort(scan.panels.rows[:size]), np.arange(size))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_point_joins_its_nearest_centre_even_when_the_guess_is_wrong(kind, metric):
    X = draw(kind, 300, 60)[0]
    centres = X[:35] * 0.999
    clusters = assign_clusters(X, METRICS[metric].formula.norm, centres, 1)
    table = np.array([distances(X, centre, metric) for centre in centres])
    own = table[clusters.labels, np.arange(len(X))]
    np.testing.assert_allclose(own, table.min(axis=0), rtol=1e-12)
    assert (own <= clusters.radii[clusters.labels] * (1 + 1e-12)).all()
