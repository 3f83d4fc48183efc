import numpy as np

from nearkin.search import distinct_rows, row_hashes, rows

OTHER_NAN = np.array(-1).view(np.float64)


def test_distinct_rows_are_numbered_in_the_order_that_they_first_appear():
    X = np.random.default_rng(0).integers(9, size=(5000, 3)).astype(float)
    seen = {}
    expected = [seen.setdefault(tuple(row), len(seen)) for row in X.tolist()]
    first, inverse = distinct_rows(X)
    assert inverse.tolist() == expected
    assert first.tolist() == [expected.index(number) for number in range(len(seen))]


def test_all_nans_are_equal_and_so_are_both_zeros():
    X = np.array([[np.nan, 0.0], [OTHER_NAN, -0.0], [0.0, np.nan], [np.nan, 5e-324]])
    assert distinct_rows(X)[1].tolist() == [0, 0, 1, 2]
    assert len(set(row_hashes(X, 3).tolist())) == 3


def test_rows_with_the_same_hash_are_still_told_apart(monkeypatch):
    monkeypatch.setattr(rows, "row_hashes", lambda X: np.full(len(X), 2**64 - 1, np.uint64))
    assert distinct_rows(np.array([[1.0], [2.0], [1.0], [3.0]]))[1].tolist() == [0, 1, 0, 2]


def test_no_rows_and_no_columns_are_handled():
    assert [len(part) for part in distinct_rows(np.empty((0, 3)))] == [0, 0]
    assert distinct_rows(np.empty((3, 0)))[1].tolist() == [0, 0, 0]


def test_a_hash_depends_on_content_and_seed_alone_and_every_bit_is_fair():
    X = np.indices((30, 30, 30)).reshape(3, -1).T.astype(float)
    hashes = row_hashes(X, 1)
    np.testing.assert_array_equal(row_hashes(X[::-1], 1), hashes[::-1])
    assert len(np.union1d(hashes, row_hashes(X, 2))) == 2 * len(X)
    for words in (hashes, hashes ^ row_hashes(X, 2), hashes[1:] ^ hashes[:-1]):
        bits = np.unpackbits(words.view(np.uint8)).reshape(-1, 64)
        assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.015
