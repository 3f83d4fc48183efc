import numpy as np
import pytest
from scipy.optimize import approx_fprime

from nearkin.learn.distances import nca
from nearkin.learn.distances.nca_gradient import ROOT_FLOOR, SHARE_FLOOR
from nearkin.learn.samples import UniqueSamples

COUNT = 40
OUTPUTS = np.array([0, 0, 1, 2, 3])


def naive_loss(log_scales, features, samples, euclidean, regression):
    """The mean loss when every sample outside a query's group votes with exp(-distance)."""
    scales = np.exp(log_scales)
    direct = (features.encoded * scales[:5]) @ np.eye(4)[OUTPUTS]
    points = np.hstack([direct, features.projections * scales[5:]])
    queries = np.hstack([direct, (features.projections + features.shifts) * scales[5:]])
    differences = queries[:, None] - points
    distances = np.abs(differences).sum(axis=2)
    if euclidean:
        distances = np.sqrt((differences**2).sum(axis=2) + ROOT_FLOOR)
    weights = samples.effective_weights() / samples.effective_weights().mean()
    votes = np.exp(-distances) * weights * (samples.cv_groups[:, None] != samples.cv_groups)
    votes /= votes.sum(axis=1, keepdims=True)
    y = samples.targets
    if regression:
        y = (y - y.mean()) / y.std()
        return np.mean(weights * (votes @ y - y) ** 2)
    return -np.mean(weights * np.log((votes * (y[:, None] == y)).sum(axis=1) + SHARE_FLOOR))


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("euclidean", [False, True])
def test_the_gradient_agrees_with_finite_differences(euclidean, regression):
    random = np.random.default_rng(0)
    encoded, projections, shifts = (random.normal(size=(COUNT, n)) * 0.3 for n in (5, 2, 2))
    signal = encoded[:, 0] + projections[:, 0]
    targets = signal if regression else (signal > 0).astype(float)
    groups = np.arange(COUNT) // 2
    samples = UniqueSamples(np.arange(COUNT), targets, random.uniform(1, 2, COUNT), groups)
    features = nca.Features(encoded, OUTPUTS, OUTPUTS, projections, shifts)
    log_scales, problem = random.normal(0, 0.3, 7), (features, samples, euclidean, regression)
    found = nca._Objective(*problem).gradient(np.exp(log_scales), np.arange(COUNT))
    expected = approx_fprime(log_scales, naive_loss, 1e-6, *problem)
    # The kernel takes (1 - x / 32) ** 32 for exp(-x), which is a few per cent steeper.
    np.testing.assert_allclose(found, expected, atol=0.05 * np.abs(expected).max())
