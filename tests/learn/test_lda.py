import numpy as np

from nearkin.learn.distances.lda import _groups_by_size, _left_out_errors, fit_discriminants
from nearkin.learn.samples import UniqueSamples


def test_the_left_out_errors_are_those_of_fitting_again():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30, 4)), random.normal(size=(30, 1))
    weights, cv_groups = (
        random.uniform(1, 3, 30),
        np.append(np.arange(10), random.integers(10, 16, 20)),
    )

    def slopes(kept):
        return np.linalg.solve((X.T * weights * kept) @ X + np.eye(4), (X.T * weights * kept) @ y)

    spreads, axes = np.linalg.eigh((X.T * weights) @ X)
    found = _left_out_errors(
        X @ axes, 1 / (spreads + 1), y - X @ slopes(1), weights, _groups_by_size(cv_groups)
    )
    np.testing.assert_allclose(
        found, [y[i] - X[i] @ slopes(cv_groups != cv_groups[i]) for i in range(30)]
    )


def discriminants_of(X, y):
    samples = UniqueSamples(
        np.arange(len(y)), y.astype(float), np.ones(len(y)), -1 - np.arange(len(y))
    )
    return fit_discriminants(X, np.ones(X.shape[1]), samples, regression=False)


def test_lda_finds_the_direction_of_the_label():
    X = np.random.default_rng(0).normal(size=(500, 3))
    (components,) = discriminants_of(X, X[:, 0] > X[:, 1]).components.T
    assert abs(components @ [1, -1, 0]) / np.linalg.norm(components) / np.sqrt(2) > 0.99


def test_noise_gives_no_axis():
    random = np.random.default_rng(0)
    assert discriminants_of(
        random.normal(size=(80, 60)), random.random(80) < 0.5
    ).components.shape == (60, 0)
